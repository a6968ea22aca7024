"""Rows for matmul, attention and conv2d."""

from functools import partial

import torch
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

from benchmarks.ops.harness import Case, Row
from cubelet import ops


def normal(shape, device, scale=1.0):
    dtype = torch.bfloat16 if device == "cuda" else torch.float32
    return torch.randn(shape, device=device, dtype=dtype) * scale


def tolerance(device):
    return 3e-2 if device == "cuda" else 1e-4


def matmul(device, rows, depth, columns, is_transposed=False):
    a = normal((rows, depth), device)
    b = normal((columns, depth) if is_transposed else (depth, columns), device, depth**-0.5)
    b = b.T if is_transposed else b
    if device == "cpu":
        a, b = a.numpy(), b.numpy()
    return Case(
        lambda: ops.matmul(a, b),
        {"cuBLAS" if device == "cuda" else "NumPy": lambda: a @ b},
        tolerance=tolerance(device),
        flops=2 * rows * depth * columns if rows > 1 else 0,
        bytes=b.nbytes if rows == 1 else 0,
    )


def attention(device, shape, causal=False, queries=None):
    batch, heads, length, width = shape
    q = normal((batch, heads, queries or length, width), device)
    k, v = normal(shape, device), normal(shape, device)

    def peer(backend):
        with sdpa_kernel(backend):
            return functional.scaled_dot_product_attention(q, k, v, is_causal=causal)

    return Case(
        lambda: ops.attention(q, k, v, causal),
        {"flash": partial(peer, SDPBackend.FLASH_ATTENTION)},
        tolerance=tolerance(device),
        flops=0 if queries else (2 if causal else 4) * q.numel() * length,
        bytes=2 * k.nbytes if queries else 0,
    )


def conv2d(device, shape, filters):
    torch.backends.cudnn.benchmark = True
    x, weight = (
        each.contiguous(memory_format=torch.channels_last)
        for each in (normal(shape, device), normal((filters, shape[1], 3, 3), device, 0.02))
    )
    return Case(
        lambda: ops.conv2d(x, weight, padding=1),
        {
            "cuDNN" if device == "cuda" else "PyTorch": lambda: functional.conv2d(
                x, weight, padding=1
            )
        },
        tolerance=tolerance(device),
        flops=2 * 9 * x.numel() * filters,
    )


def rows(device):
    if device == "cpu":
        yield Row("matmul f32 1024x1024x1024", partial(matmul, device, 1024, 1024, 1024), 0.8)
        yield Row("matmul f32 1x4096x4096", partial(matmul, device, 1, 4096, 4096))
        yield Row("matmul f32 1x4096x4096, b.T", partial(matmul, device, 1, 4096, 4096, True))
        yield Row("attention f32 1x12x512x64", partial(attention, device, (1, 12, 512, 64)))
        yield Row(
            "attention f32, one query", partial(attention, device, (1, 12, 1024, 64), False, 1)
        )
        yield Row("conv2d f32 3x3 4x128x28x28", partial(conv2d, device, (4, 128, 28, 28), 128))
        return
    for *sizes, target in [
        (4096, 4096, 4096, 0.9),
        (8192, 8192, 8192, 0.9),
        (1024, 1024, 1024, 0.7),
        (4097, 4095, 4099, 0.7),
        (1, 4096, 4096, 0.7),
    ]:
        name = "x".join(map(str, sizes))
        yield Row(f"matmul bf16 {name}", partial(matmul, device, *sizes), target)
    yield Row("matmul bf16 1x4096x4096, b.T", partial(matmul, device, 1, 4096, 4096, True), 0.7)
    shape = (4, 16, 4096, 128)
    yield Row("attention bf16 4x16x4096x128", partial(attention, device, shape), 1.0)
    yield Row("attention bf16 4x16x4096x128, causal", partial(attention, device, shape, True))
    yield Row(
        "attention bf16 4x16x4096x128, one query", partial(attention, device, shape, False, 1)
    )
    yield Row("conv2d bf16 3x3 64x256x56x56", partial(conv2d, device, (64, 256, 56, 56), 256), 0.6)
