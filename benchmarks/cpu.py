"""On the CPU, against Numba with `parallel` and `fastmath`, in the same precision."""

import platform
import time

import numba
import numpy as np

from benchmarks import kernels
from benchmarks.harness import Benchmark

f32 = np.float32
jit = numba.njit(parallel=True, fastmath=True)
to_numpy = np.asarray


def describe():
    return f"{platform.machine()}, {numba.get_num_threads()} threads, Numba {numba.__version__}"


def seconds(contender, arguments):
    start = time.perf_counter()
    contender(*arguments)
    return time.perf_counter() - start


def random(shape, seed):
    return np.random.default_rng(seed).random(shape, f32)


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
]
