"""On the CPU, against NumPy, PyTorch, Numba and PoCL, and against Cubelet's other 16-bit modes."""

import math
import time

import numpy as np

from benchmarks import grids, harness, kernels, latency
from benchmarks.harness import OURS, Latency, Throughput, launcher, optional
from benchmarks.peers import in_numpy
from benchmarks.report import PRECISION_MODES

in_numba, in_torch = optional("benchmarks.peers.in_numba"), optional("benchmarks.peers.in_torch")
in_opencl = optional("benchmarks.peers.in_opencl")

f16, f32 = np.float16, np.float32
LARGE = 1 << 24
LIBRARIES = {"NumPy": in_numpy, "PyTorch": in_torch, "Numba": in_numba}

hardware = harness.processor


def versions():
    found = harness.versions({"PyTorch": optional("torch"), "Numba": optional("numba")})
    return found | {"PoCL": in_opencl.version() if in_opencl else "not installed"}


def seconds(contender, arguments):
    start = time.perf_counter()
    contender(*arguments)
    return time.perf_counter() - start


def random(shape, seed):
    return np.random.default_rng(seed).random(shape, f32)


def normal(shape, seed):
    return np.random.default_rng(seed).standard_normal(shape, f32)


def zeros(shape, dtype=f32):
    return np.zeros(shape, dtype)


def arange(n):
    return np.arange(n, dtype=f32)


def libraries(job, names=tuple(LIBRARIES)):
    return {name: getattr(LIBRARIES[name], job) for name in names if LIBRARIES[name]}


def on_pocl(name, group):
    return {"PoCL": in_opencl.launcher(name, group)} if in_opencl and in_opencl.pocl() else {}


def with_numba(name, contender):
    return {name: contender} if in_numba else {}


def in_f64(job):
    """What NumPy's version of a job gives when its floats have 64 bits."""

    def expected(*arguments):
        wide = [x.astype(float) if np.asarray(x).dtype == f32 else x for x in arguments]
        job(*wide)
        return wide[-1]

    return expected


def gelu(x, out):
    x = x.astype(float)
    return 0.5 * x * (1 + np.fromiter(map(math.erf, x / math.sqrt(2)), float, len(x)))


def in_mode(kernel, precision):
    return {precision: launcher(kernel.with_options(precision=precision), grids.each_result)}


BENCHMARKS = [
    Throughput(
        "saxpy",
        "16M f32",
        arguments=lambda: (2.0, random(LARGE, 0), random(LARGE, 1)),
        expected=lambda a, x, y: a * x + y,
        kernel=kernels.saxpy,
        grid=grids.each_result,
        peers=libraries("saxpy"),
    ),
    Throughput(
        "stencil",
        "4096x4096",
        arguments=lambda: (random((4096, 4096), 0), zeros((4096, 4096))),
        expected=in_f64(in_numpy.stencil),
        kernel=kernels.stencil,
        grid=grids.interior,
        peers=libraries("stencil"),
    ),
    Throughput(
        "sum",
        "16M f32",
        arguments=lambda: (random(LARGE, 0), zeros(1)),
        expected=lambda x, out: x.sum(dtype=np.float64),
        kernel=kernels.total,
        grid=grids.cubes(LARGE // 1024, 256),
        peers=libraries("total"),
        tolerance=1e-4,
    ),
    Throughput(
        "histogram",
        "16M u8",
        arguments=lambda: ((random(LARGE, 0) * 256).astype(np.uint8), zeros(256, np.int32)),
        expected=in_f64(in_numpy.histogram),
        kernel=kernels.histogram,
        grid=grids.cubes(1024, 256),
        peers=libraries("histogram"),
        tolerance=0,
    ),
    Throughput(
        "mandelbrot",
        "1024x1024x256",
        arguments=lambda: (256, zeros((1024, 1024), np.int32)),
        expected=in_f64(in_numpy.mandelbrot),
        kernel=kernels.mandelbrot,
        grid=grids.each_result,
        peers=libraries("mandelbrot", ["NumPy", "Numba"]),
        outliers=0.005,
    ),
    Throughput(
        "nbody",
        "4096",
        arguments=lambda: (random((4096, 3), 0), random(4096, 1) / 4096, zeros((4096, 3))),
        expected=in_f64(in_numpy.nbody),
        kernel=kernels.nbody,
        grid=grids.each_row,
        peers=libraries("nbody")
        | with_numba("Numba, columns", lambda *arrays: in_numba.nbody_by_columns(*arrays)),
        tolerance=1e-4,
    ),
    Throughput(
        "softmax",
        "4096x1024",
        arguments=lambda: (normal((4096, 1024), 0), zeros((4096, 1024))),
        expected=in_f64(in_numpy.softmax),
        kernel=kernels.softmax,
        grid=grids.cubes(4096, 32),
        peers=libraries("softmax"),
        tolerance=1e-6,
    ),
    Throughput(
        "tree_sum",
        "16M f32",
        arguments=lambda: (random(LARGE, 0), zeros(LARGE // 256)),
        expected=lambda x, out: x.reshape(-1, 256).sum(axis=1, dtype=np.float64),
        kernel=kernels.tree_sum,
        grid=grids.cubes(LARGE // 256, 256),
        peers=on_pocl("tree_sum", group=(256,)),
    ),
    Throughput(
        "matmul",
        "512x512",
        arguments=lambda: (random((512, 512), 0), random((512, 512), 1), zeros((512, 512))),
        expected=lambda a, b, out: a.astype(float) @ b,
        kernel=kernels.matmul,
        grid=grids.tiles,
        peers=on_pocl("matmul", group=(16, 16)),
    ),
    Throughput(
        "gelu_f32",
        "16M f32",
        arguments=lambda: (normal(LARGE, 0), zeros(LARGE)),
        expected=gelu,
        kernel=kernels.gelu,
        grid=grids.each_result,
        peers=libraries("gelu", ["PyTorch"]),
    ),
    Throughput(
        "gelu_f16",
        "16M f16",
        arguments=lambda: (normal(LARGE, 0).astype(f16), zeros(LARGE, f16)),
        expected=gelu,
        kernel=kernels.gelu,
        grid=grids.each_result,
        peers=libraries("gelu", ["PyTorch"]),
        tolerance=1e-3,
    ),
    Throughput(
        "chain",
        "16M f16",
        arguments=lambda: (random(LARGE, 0).astype(f16), zeros(LARGE, f16)),
        expected=lambda x, out: kernels.polynomial(x.astype(f32)),
        kernel=kernels.chain,
        grid=grids.each_result,
        peers=in_mode(kernels.chain, "per_operation"),
        tolerance=5e-3,
        group=PRECISION_MODES,
    ),
    Throughput(
        "accumulators",
        "2048x256x32 f16",
        arguments=lambda: (random((2048, 256, 32), 0).astype(f16), zeros((2048, 32), f16)),
        expected=lambda x, out: x.sum(axis=1, dtype=f32),
        kernel=kernels.column_sums.with_options(precision="accumulators"),
        grid=grids.each_result,
        peers=in_mode(kernels.column_sums, "chain"),
        tolerance=2e-2,  # for "chain", which rounds every partial sum
        group=PRECISION_MODES,
    ),
    Latency(
        "launch",
        "3 x 256 f32",
        {
            OURS: lambda: latency.warm_launch("k.over(n)(a, b, c)", kernels.add, arange),
            **with_numba("Numba", lambda: latency.warm_launch("k(a, b, c)", in_numba.add, arange)),
        },
    ),
    Latency(
        "first_result",
        "a new process",
        {
            OURS: lambda: latency.new_process(latency.FIRST_RESULT),
            **with_numba("Numba", lambda: latency.new_process(in_numba.FIRST_RESULT)),
        },
    ),
    Latency(
        "import",
        "after NumPy",
        {
            OURS: lambda: latency.importing("cubelet"),
            **with_numba("Numba", lambda: latency.importing("numba")),
        },
    ),
]
