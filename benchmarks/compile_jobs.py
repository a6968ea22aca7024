"""The work that `compile_time` times, each job in a process and a folder of its own.

A job checks its result, and gives CPU seconds by the name of a table row. It uses only public
names, since it also runs on older source trees. Libraries are imported as a job needs them,
because a peer may be installed in an environment without Cubelet's dependencies.
"""

import importlib.util
import json
import statistics
import sys
import time
from pathlib import Path

import numpy as np

from benchmarks.harness import require_close

REACTIONS, TEMPERATURES = 150, 1 << 14
SMALL, SMALL_KERNELS = 256, 15

REACTIONS_HEAD = {
    "cubelet": """
import math
import cubelet as cb

def launch(T, w):
    rates.over(len(T))(T, w)

@cb.kernel
def rates(T, w):
    i = cb.index()
    """,
    "numba": """
import math
import numba

@numba.njit
def launch(T, w):
    for i in range(len(T)):
        """,
}

STENCIL = """
import math
import cubelet as cb

@cb.kernel
def blur(x, out):
    i, j = cb.index(0), cb.index(1)
    total = 0.0
    for down in range(-2, 3):
        for across in range(-2, 3):
            total += x[cb.clamp(i + down, 0, len(x) - 1), cb.clamp(j + across, 0, x.shape[1] - 1)]
    out[i, j] = math.tanh(total / 25)

def launch(x, out):
    blur.over(x.shape)(x, out)
"""

SMALL_KERNEL = {
    "cubelet": """
import cubelet as cb

@cb.kernel
def shift_{number}(x, out):
    i = cb.index()
    out[i] = 2 * x[i] + {number}.0

def launch(x, out):
    shift_{number}.over(len(x))(x, out)
""",
    "triton": """
import triton
import triton.language as tl

@triton.jit
def shift_{number}(x, out, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + i, 2 * tl.load(x + i, mask=i < n) + {number}.0, mask=i < n)

def launch(x, out):
    shift_{number}[(triton.cdiv(len(x), 256),)](x, out, len(x), BLOCK=256)
""",
}


class Library:
    """Imports a contender's library, and moves arrays between NumPy and its device."""

    def __init__(self, name, device):
        self.name, self.device, module = name, device, importlib.import_module(name)
        if name == "cubelet":
            self.put, self.get = lambda x: module.asarray(x, device), lambda x: x.numpy()
            self.wait = module.synchronize
        elif name == "triton":
            torch = importlib.import_module("torch")
            self.put, self.get = lambda x: torch.from_numpy(x).to(device), lambda x: x.cpu().numpy()
            self.wait = torch.cuda.synchronize
        else:
            self.put = self.get = np.asarray
            self.wait = lambda: None

    def seconds(self, work):
        self.wait()
        start = cpu_time()
        work()
        self.wait()
        return cpu_time() - start

    def first_launch(self, name, source, *arrays):
        """The seconds to define, compile and run the kernel in `source`, and its module."""
        path = Path(f"{name}.py").resolve()  # the same in the second process, as the cache needs
        path.write_text(source)
        specification = importlib.util.spec_from_file_location(name, path)
        module = sys.modules[name] = importlib.util.module_from_spec(specification)

        def work():
            specification.loader.exec_module(module)
            module.launch(*arrays)

        return self.seconds(work), module


def cpu_time():
    """Of this process and its finished children, since Triton runs its assembler as one."""
    if sys.platform == "win32":
        return time.process_time()
    import resource

    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def first_call(library, name, shape, count, reference):
    """Time an operation of `cubelet.ops` on `count` arrays: f32 on the CPU, f16 on a GPU."""
    operation = getattr(importlib.import_module("cubelet.ops"), name)
    dtype = np.float32 if library.device == "cpu" else np.float16
    given = np.random.default_rng(0).random((count, *shape)).astype(dtype)
    arrays, results = [library.put(each) for each in given], []
    seconds = library.seconds(lambda: results.append(operation(*arrays)))
    require_close(name, library.get(results[0]), reference(*given.astype(np.float64)), 2e-3)
    return {f"The first `ops.{name}`": seconds}


def matmul(library):
    return first_call(library, "matmul", (512, 512), 2, np.matmul)


def attention(library):
    def reference(q, k, v):
        weights = np.exp(q @ k.swapaxes(-1, -2) / np.sqrt(q.shape[-1]))
        return weights / weights.sum(-1, keepdims=True) @ v

    return first_call(library, "attention", (1, 2, 128, 64), 3, reference)


def softmax(library):
    def reference(x):
        return np.exp(x) / np.exp(x).sum(-1, keepdims=True)

    return first_call(library, "softmax", (256, 512), 1, reference)


def sort(library):
    return first_call(library, "sort", (50_000,), 1, np.sort)


def convolution(library):
    def reference(x, weight):
        return np.einsum("nchw,fchw->nf", x, weight)[:, :, None, None]

    return first_call(library, "conv2d", (32, 32, 3, 3), 2, reference)


def stencil(library):
    """A user's own kernel, whose first launch also loads the compiler or the cache."""
    x = np.random.default_rng(0).random((64, 64), np.float32)
    arrays = library.put(x), library.put(np.zeros_like(x))
    seconds, _ = library.first_launch("stencil", STENCIL, *arrays)
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(x, 2, "edge"), (5, 5))
    require_close("The stencil", library.get(arrays[1]), np.tanh(windows.mean((2, 3))), 1e-5)
    return {"The first launch of a stencil": seconds}


def reactions(library):
    """The Arrhenius rates of a chemical mechanism in f64, written out a line for each reaction."""
    generator = np.random.default_rng(0)
    constants = generator.uniform((1, -2, 100), (100, 2, 5000), (REACTIONS, 3))
    head = REACTIONS_HEAD[library.name]
    lines = [
        f"w[{r}, i] = {a} * T[i] ** {b} * math.exp(-{c} / T[i])"
        for r, (a, b, c) in enumerate(constants.tolist())
    ]
    source = head + head[head.rindex("\n") :].join(lines)
    temperatures = generator.uniform(300, 3000, TEMPERATURES)
    arrays = library.put(temperatures), library.put(np.zeros((REACTIONS, TEMPERATURES)))
    first, module = library.first_launch("mechanism", source, *arrays)
    a, b, c = constants.T[:, :, None]
    expected = a * temperatures**b * np.exp(-c / temperatures)
    require_close("The rates", library.get(arrays[1]), expected, 1e-12)
    later = statistics.median(library.seconds(lambda: module.launch(*arrays)) for _ in range(7))
    rows = {f"{REACTIONS} lines of `**` and `exp`, first launch": first}
    # On a GPU, CPU time says nothing about how long a kernel runs.
    return rows | ({"The same kernel, a later launch": later} if library.device == "cpu" else {})


def small(library):
    """The first kernel is not counted, since it loads the compiler."""
    x, times = np.arange(SMALL, dtype=np.float32), []
    for number in range(1, SMALL_KERNELS + 2):
        source = SMALL_KERNEL[library.name].format(number=number)
        arrays = library.put(x), library.put(np.zeros_like(x))
        times.append(library.first_launch(f"small_{number}", source, *arrays)[0])
        require_close("The small kernel", library.get(arrays[1]), 2 * x + number)
    return {"A new small kernel in a warm process": statistics.median(times[1:])}


JOBS = {
    job.__name__: job
    for job in (matmul, attention, softmax, sort, convolution, stencil, reactions, small)
}

if __name__ == "__main__":
    job, name, device = sys.argv[1:]
    print(json.dumps(JOBS[job](Library(name, device))))
