"""Launch kernels.cu through CuPy, on PyTorch's tensors. Both libraries use the default stream."""

from functools import cache
from pathlib import Path

import cupy
import numpy as np


@cache
def kernel(name):
    return cupy.RawKernel(Path(__file__).with_name("kernels.cu").read_text(), name)


def launcher(name, block, grid=None):
    """Pass the arguments and then `n`, the first array's length. By default cover `n` each way."""

    def launch(*arguments):
        n = next(len(each) for each in arguments if not isinstance(each, int))
        values = [
            np.int32(each) if isinstance(each, int) else np.uint64(each.data_ptr())
            for each in (*arguments, n)
        ]
        kernel(name)(grid or tuple(-(-n // side) for side in block), block, tuple(values))

    return launch


def with_blocks(name, *blocks):
    """A peer for each block shape, for kernels whose shape Cubelet chooses by itself."""
    return {f"CUDA C {'x'.join(map(str, block))}": launcher(name, block) for block in blocks}
