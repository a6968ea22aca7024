"""On the CPU, against Numba with `parallel` and `fastmath`, PyTorch, and other 16-bit modes."""

import platform
import time

import numba
import numpy as np
import torch

from benchmarks import kernels
from benchmarks.harness import Benchmark

f16, f32 = np.float16, np.float32
jit = numba.njit(parallel=True, fastmath=True)
to_numpy = np.asarray


def describe():
    peers = f"Numba {numba.__version__}, PyTorch {torch.__version__}"
    return f"{platform.machine()}, {numba.get_num_threads()} threads, {peers}"


def seconds(contender, arguments):
    start = time.perf_counter()
    contender(*arguments)
    return time.perf_counter() - start


def random(shape, seed):
    return np.random.default_rng(seed).random(shape, f32)


def normal(shape, seed):
    return np.random.default_rng(seed).standard_normal(shape, f32)


@jit
def numba_saxpy(a, x, y):
    for i in numba.prange(len(x)):
        y[i] += f32(a) * x[i]


@jit
def numba_mandelbrot(limit, out):
    height, width = out.shape
    for row in numba.prange(height):
        for column in range(width):
            real = f32(-2) + f32(3) * f32(column) / f32(width)
            imaginary = f32(-1.5) + f32(3) * f32(row) / f32(height)
            x, y, count = f32(0), f32(0), 0
            while count < limit and x * x + y * y <= f32(4):
                x, y = x * x - y * y + real, f32(2) * x * y + imaginary
                count += 1
            out[row, column] = count


def numpy_mandelbrot(limit, out):
    rows, columns = np.indices(out.shape, f32).reshape(2, -1)
    c = (3 * columns / out.shape[1] - 2) + 1j * (3 * rows / out.shape[0] - 1.5)
    z, places, counts = np.zeros_like(c), np.arange(out.size), np.zeros(out.size, out.dtype)
    for _ in range(limit):
        inside = z.real**2 + z.imag**2 <= 4
        z, c, places = z[inside], c[inside], places[inside]
        z = z * z + c
        counts[places] += 1
    return counts.reshape(out.shape)


def torch_gelu(x, out):
    torch.ops.aten.gelu.out(torch.from_numpy(x), out=torch.from_numpy(out))


def gelu(name, dtype, tolerance):
    return Benchmark(
        f"gelu_{name}",
        f"16M {name}",
        arguments=lambda: (normal(1 << 24, 0).astype(dtype), np.zeros(1 << 24, dtype)),
        expected=lambda x, out: torch.nn.functional.gelu(torch.from_numpy(x).double()).numpy(),
        cubelet=lambda x, out: kernels.gelu.over(len(x))(x, out),
        peers={"PyTorch": torch_gelu},
        tolerance=tolerance,
    )


def in_mode(kernel, precision):
    kernel = kernel.with_options(precision=precision)
    return lambda x, out: kernel.over(out.shape)(x, out)


BENCHMARKS = [
    Benchmark(
        "saxpy",
        "16M f32",
        arguments=lambda: (2.0, random(1 << 24, 0), random(1 << 24, 1)),
        expected=lambda a, x, y: a * x + y,
        cubelet=lambda a, x, y: kernels.saxpy.over(len(x))(a, x, y),
        peers={"Numba": numba_saxpy},
    ),
    Benchmark(
        "mandelbrot",
        "1024x1024x256",
        arguments=lambda: (256, np.zeros((1024, 1024), np.int32)),
        expected=numpy_mandelbrot,
        cubelet=lambda limit, out: kernels.mandelbrot.over(out.shape)(limit, out),
        peers={"Numba": numba_mandelbrot},
        outliers=0.005,
    ),
    gelu("f32", f32, 1e-5),
    gelu("f16", f16, 1e-3),
    Benchmark(
        "chain",
        "16M f16",
        arguments=lambda: (random(1 << 24, 0).astype(f16), np.zeros(1 << 24, f16)),
        expected=lambda x, out: kernels.polynomial(x.astype(f32)),
        cubelet=in_mode(kernels.chain, "chain"),
        peers={"per_operation": in_mode(kernels.chain, "per_operation")},
        tolerance=5e-3,
    ),
    Benchmark(
        "accumulators",
        "2048x256x32 f16",
        arguments=lambda: (random((2048, 256, 32), 0).astype(f16), np.zeros((2048, 32), f16)),
        expected=lambda x, out: x.sum(axis=1, dtype=f32),
        cubelet=in_mode(kernels.column_sums, "accumulators"),
        peers={"chain": in_mode(kernels.column_sums, "chain")},
        tolerance=2e-2,  # for "chain", which rounds every partial sum
    ),
]
