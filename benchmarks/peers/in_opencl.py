"""Launch kernels.cl on PoCL, on NumPy's own memory."""

from functools import cache
from pathlib import Path

import numpy as np
import pyopencl as cl


def pocl():
    try:
        platforms = cl.get_platforms()
    except cl.LogicError:  # how OpenCL says that it has no platform at all
        return None
    return next((each for each in platforms if each.name == "Portable Computing Language"), None)


def version():
    return (
        platform.version.split("PoCL ")[1].split()[0] if (platform := pocl()) else "not installed"
    )


@cache
def build():
    context = cl.Context(pocl().get_devices(cl.device_type.CPU)[:1])
    program = cl.Program(context, Path(__file__).with_name("kernels.cl").read_text()).build()
    return cl.CommandQueue(context), {each.function_name: each for each in program.all_kernels()}


def launcher(name, group):
    """Pass the arrays and then `n`, the first one's length, with `n` work items each way."""

    def launch(*arrays):
        queue, kernels = build()
        n, out = len(arrays[0]), arrays[-1]
        flags = cl.mem_flags.READ_WRITE | cl.mem_flags.USE_HOST_PTR
        buffers = [cl.Buffer(queue.context, flags, hostbuf=array) for array in arrays]
        kernels[name](queue, (n,) * len(group), group, *buffers, np.int32(n))
        # Mapping waits for the kernel, and is what makes its result visible in `out`.
        mapped, _ = cl.enqueue_map_buffer(
            queue, buffers[-1], cl.map_flags.READ, 0, out.shape, out.dtype
        )
        mapped.base.release().wait()

    return launch
