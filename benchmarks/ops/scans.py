"""Scans, sorts, random numbers and quantisation."""

from functools import partial

import torch

from benchmarks.ops.harness import Case, Row
from cubelet import ops


def cumsum(device, shape, axis):
    x = torch.rand(shape, device=device)
    out = torch.empty_like(x)
    return Case(
        lambda: ops.cumsum(x, axis, out=out),
        {"PyTorch": lambda: torch.cumsum(x, axis, out=out)},
        expected=lambda: torch.cumsum(x, axis, dtype=torch.float64),
        tolerance=1e-5,
        bytes=2 * x.nbytes,
    )


def sort(device, shape, dtype):
    if dtype.is_floating_point:
        x = torch.randn(shape, dtype=dtype, device=device)
    else:
        x = torch.randint(-(1 << 31), 1 << 31, shape, dtype=dtype, device=device)
    return Case(
        lambda: ops.sort(x, return_indices=True),
        {"PyTorch": lambda: tuple(torch.sort(x, stable=True))},
        tolerance=0,
    )


def draw(device, count, name, mean, deviation):
    out = torch.empty(count, device=device)

    def check(x):
        assert abs(x.mean() - mean) < 0.01
        assert abs(x.std() - deviation) < 0.01

    ours = partial(getattr(ops, name), seed=1, out=out)
    return Case(ours, {"PyTorch": getattr(out, f"{name}_")}, check=check, bytes=out.nbytes)


def quantize(device, shape):
    x = torch.randn(shape, dtype=torch.float16, device=device)

    def peer():
        blocks = x.view(len(x), -1, 32).float()
        scales = blocks.abs().amax(-1, keepdim=True) / 127
        return (blocks / scales).round().to(torch.int8), scales

    def check(q):
        torch.testing.assert_close(ops.dequantize(q), x.float(), rtol=0, atol=0.03)

    return Case(lambda: ops.quantize(x), {"PyTorch": peer}, check=check, bytes=x.numel() * 25 // 8)


def rows(device):
    is_gpu = device == "cuda"
    millions, keys = (128, 64) if is_gpu else (16, 1)
    count, height = millions << 20, millions << 8
    yield Row(f"cumsum {millions}M f32", partial(cumsum, device, count, 0), 1.05 if is_gpu else 1)
    for axis in 1, 0:
        case = partial(cumsum, device, (height, 4096), axis)
        yield Row(f"cumsum {height}x4096 f32, axis {axis}", case, None if is_gpu else 1)
    case = partial(sort, device, (keys << 20,), torch.int32)
    yield Row(f"sort {keys}M i32 with indices", case, 0.8 if is_gpu else None)
    for length in 64, 1024:
        shape = (1 << (24 if is_gpu else 20)) // length, length
        yield Row(f"sort {shape[0]}x{length} f32", partial(sort, device, shape, torch.float32))
    yield Row(f"uniform {millions}M f32", partial(draw, device, count, "uniform", 0.5, 12**-0.5))
    yield Row(f"normal {millions}M f32", partial(draw, device, count, "normal", 0, 1))
    yield Row(f"quantize {height}x4096 f16 to int8", partial(quantize, device, (height, 4096)))
