"""Reductions, softmax, norms, copies and histograms."""

from functools import partial

import torch
from torch.nn import functional

from benchmarks.harness import optional
from benchmarks.ops.harness import Case, Row
from cubelet import ops


def reduction(device, name, shape, axis=None):
    x = torch.rand(shape, device=device)
    peer = getattr(torch, "amax" if name == "max" else name)
    axes = () if axis is None else (axis,)
    return Case(
        lambda: getattr(ops, name)(x, axis),
        {"PyTorch": lambda: peer(x, *axes)},
        expected=lambda: peer(x.double(), *axes),
        bytes=x.nbytes,
    )


def softmax(device, shape, dtype, triton=False):
    x = torch.randn(shape, device=device, dtype=dtype)
    peers = {"PyTorch": lambda: x.softmax(-1)}
    if triton and (triton_softmax := optional("benchmarks.peers.triton_softmax")):
        peers = {"Triton": lambda: triton_softmax.softmax(x), **peers}

    def check(result):
        expected = x.softmax(-1, dtype=torch.float32)
        tolerance = max(1e-5, torch.finfo(dtype).eps)
        torch.testing.assert_close(result.float(), expected, rtol=tolerance, atol=1e-7)

    return Case(lambda: ops.softmax(x), peers, check=check, bytes=2 * x.nbytes)


def norm(device, name, shape, dtype):
    x = torch.randn(shape, device=device, dtype=dtype)
    parameters = torch.randn(
        2 if name == "layer_norm" else 1, shape[-1], device=device, dtype=dtype
    )
    arguments = x, shape[-1:], *parameters
    return Case(
        partial(getattr(ops, name), *arguments, eps=1e-5),
        {"PyTorch": partial(getattr(functional, name), *arguments, eps=1e-5)},
        tolerance=max(1e-4, 2 * torch.finfo(dtype).eps),
        bytes=2 * x.nbytes,
    )


def transposed(device, shape):
    x = torch.rand(shape, device=device).T
    return Case(
        lambda: ops.contiguous(x), {"PyTorch": x.contiguous}, tolerance=0, bytes=2 * x.nbytes
    )


def histogram(device, size):
    x = torch.rand(size, device=device)
    return Case(
        lambda: ops.histogram(x, 256, (0, 1))[0],
        {"PyTorch": lambda: torch.histc(x, 256, 0, 1)},
        expected=lambda: torch.bincount((x * 256).int()),
        bytes=x.nbytes,
    )


def rows(device):
    is_gpu = device == "cuda"
    shape = (16384, 8192) if is_gpu else (4096, 4096)
    size, text = shape[0] * shape[1], f"{shape[0]}x{shape[1]} f32"

    def row(name, target, case, *arguments):
        return Row(name, partial(case, device, *arguments), target)

    gpu_or_cpu = 0.98 if is_gpu else 1.0
    cpu_only = None if is_gpu else 1.0
    for name, target in ("sum", gpu_or_cpu), ("argmax", gpu_or_cpu), ("max", cpu_only):
        yield row(f"{name} {size >> 20}M f32", target, reduction, name, (size,))
    yield row(f"sum axis 0 {text}", gpu_or_cpu, reduction, "sum", shape, 0)
    yield row(f"sum axis 1 {text}", cpu_only, reduction, "sum", shape, 1)
    matrix, dtype = ((32768, 4096), torch.float16) if is_gpu else ((4096, 1024), torch.float32)
    label = f"{matrix[0]}x{matrix[1]} f{8 * dtype.itemsize}"
    yield row(f"softmax {label}", 0.97 if is_gpu else 1.0, softmax, matrix, dtype, is_gpu)
    for name in "layer_norm", "rms_norm":
        yield row(f"{name} {label}", 1.2 if is_gpu else 1.0, norm, name, matrix, dtype)
    yield row(f"contiguous of transposed {text}", 2.5 if is_gpu else None, transposed, shape)
    yield row(f"histogram {size >> 20}M f32", None, histogram, size)
