"""On an NVIDIA GPU, against PyTorch, Triton and CUDA C, all on PyTorch's tensors and stream."""

import torch

import cubelet as cb
from benchmarks import grids, harness, kernels, latency, references
from benchmarks.harness import OURS, Latency, Throughput, optional

cupy, in_cuda_c = optional("cupy"), optional("benchmarks.peers.in_cuda_c")
triton, in_triton = optional("triton"), optional("benchmarks.peers.in_triton")

BATCH = 10
LARGE = 1 << 27
BODIES = 1 << 16
CUDA_C = "the same kernels in CUDA C"
wait = torch.cuda.synchronize


def hardware(device):
    return torch.cuda.get_device_name()


def versions():
    peers = {"PyTorch": torch, "Triton": triton, "CuPy": cupy}
    return {"CUDA": torch.version.cuda, **harness.versions(peers)}


def seconds(contender, arguments):
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    contender(*arguments)  # keeps the GPU busy while the first timed launch is prepared
    start.record()
    for _ in range(BATCH):
        contender(*arguments)
    end.record()
    end.synchronize()
    cb.synchronize()  # raises a kernel's fault in its own row
    return start.elapsed_time(end) / 1000 / BATCH


def random(shape, seed):
    return torch.rand(shape, device="cuda", generator=torch.Generator("cuda").manual_seed(seed))


def zeros(shape, dtype=torch.float32):
    return torch.zeros(shape, dtype=dtype, device="cuda")


def arange(n):
    return torch.arange(n, dtype=torch.float32, device="cuda")


def activations(dtype):
    generator = torch.Generator("cuda").manual_seed(0)
    return torch.randn(LARGE, dtype=dtype, device="cuda", generator=generator), zeros(LARGE, dtype)


def with_triton(name):
    return {"Triton": in_triton.tuned(getattr(in_triton, name))} if triton else {}


def with_blocks(name, *blocks):
    return in_cuda_c.with_blocks(name, *blocks) if cupy else {}


def with_cuda_c(name, **shape):
    return {"CUDA C": in_cuda_c.launcher(name, **shape)} if cupy else {}


def installed(contenders):
    missing = {"Triton": not triton, "CuPy": not cupy}
    return {name: each for name, each in contenders.items() if not missing.get(name)}


BENCHMARKS = [
    Throughput(
        "add",
        "128M f32",
        arguments=lambda: (random(LARGE, 0), random(LARGE, 1), zeros(LARGE)),
        expected=lambda a, b, out: a + b,
        kernel=kernels.add,
        grid=grids.each_result,
        peers={
            "PyTorch": lambda a, b, out: torch.add(a, b, out=out),
            **with_triton("add"),
        },
    ),
    Throughput(
        "gelu",
        "128M f16",
        arguments=lambda: activations(torch.float16),
        expected=references.gelu,
        kernel=kernels.gelu,
        grid=grids.each_result,
        peers={
            "PyTorch": lambda x, out: torch.ops.aten.gelu.out(x, out=out),
            **with_triton("gelu"),
        },
        tolerance=1e-3,
    ),
    Throughput(
        "silu",
        "128M bf16",
        arguments=lambda: activations(torch.bfloat16),
        expected=references.silu,
        kernel=kernels.silu,
        grid=grids.each_result,
        peers={
            "PyTorch": lambda x, out: torch.ops.aten.silu.out(x, out=out),
            **with_triton("silu"),
        },
        tolerance=8e-3,
    ),
    Throughput(
        "stencil",
        "8192x8192",
        arguments=lambda: (random((8192, 8192), 0), zeros((8192, 8192))),
        expected=references.stencil,
        kernel=kernels.stencil,
        grid=grids.interior,
        peers=with_blocks("stencil", (32, 8), (128, 2)),
        group=CUDA_C,
    ),
    Throughput(
        "nbody",
        "65536",
        arguments=lambda: (random((BODIES, 3), 0), random(BODIES, 1) / BODIES, zeros((BODIES, 3))),
        expected=references.nbody,
        kernel=kernels.nbody,
        grid=grids.each_row,
        peers=with_blocks("nbody", (128,), (256,)),
        tolerance=1e-3,
        group=CUDA_C,
    ),
    Throughput(
        "mandelbrot",
        "4096x4096x256",
        arguments=lambda: (256, zeros((4096, 4096), torch.int32)),
        expected=references.mandelbrot,
        kernel=kernels.mandelbrot,
        grid=grids.each_result,
        peers=with_blocks("mandelbrot", (32, 8), (8, 16)),
        outliers=0.005,
        group=CUDA_C,
    ),
    Throughput(
        "histogram",
        "128M u8",
        arguments=lambda: ((random(LARGE, 0) * 256).to(torch.uint8), zeros(256, torch.int32)),
        expected=references.histogram,
        kernel=kernels.histogram,
        grid=grids.cubes(1024, 256),
        peers=with_cuda_c("histogram", block=(256,), grid=(1024,)),
        tolerance=0,
        group=CUDA_C,
    ),
    Throughput(
        "matmul",
        "2048x2048",
        arguments=lambda: (random((2048, 2048), 0), random((2048, 2048), 1), zeros((2048, 2048))),
        expected=references.matmul,
        kernel=kernels.matmul,
        grid=grids.tiles,
        peers=with_cuda_c("matmul", block=(16, 16)),
        tolerance=1e-4,
        group=CUDA_C,
    ),
    Latency(
        "launch",
        "3 x 256 f32",
        installed(
            {
                OURS: lambda: latency.warm_launch("k.over(n)(a, b, c)", kernels.add, arange, wait),
                "Triton": lambda: latency.warm_launch(
                    "k[((n + 255) // 256,)](a, b, c, n, BLOCK=256)", in_triton.add, arange, wait
                ),
                "CuPy": lambda: latency.warm_launch(
                    "k(((n + 255) // 256,), (256,), (a, b, c, n))",
                    in_cuda_c.kernel("add"),
                    arange,
                    wait,
                    view=cupy.from_dlpack,
                ),
            }
        ),
    ),
]
