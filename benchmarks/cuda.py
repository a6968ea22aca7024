"""On an NVIDIA GPU, against PyTorch, on PyTorch's tensors and stream."""

import torch

from benchmarks import kernels
from benchmarks.harness import Benchmark

BATCH = 10


def describe():
    return f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}"


def to_numpy(argument):
    return argument.cpu().numpy() if isinstance(argument, torch.Tensor) else argument


def seconds(contender, arguments):
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    contender(*arguments)  # keeps the GPU busy while the first timed launch is prepared
    start.record()
    for _ in range(BATCH):
        contender(*arguments)
    end.record()
    end.synchronize()
    return start.elapsed_time(end) / 1000 / BATCH


def random(shape, seed):
    return torch.rand(shape, device="cuda", generator=torch.Generator("cuda").manual_seed(seed))


BENCHMARKS = [
    Benchmark(
        "saxpy",
        "128M f32",
        arguments=lambda: (2.0, random(1 << 27, 0), random(1 << 27, 1)),
        expected=lambda a, x, y: a * x + y,
        cubelet=lambda a, x, y: kernels.saxpy.over(len(x))(a, x, y),
        peers={"PyTorch": lambda a, x, y: y.add_(x, alpha=a)},
    ),
]
