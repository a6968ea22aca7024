"""PyTorch on the CPU, on NumPy's own memory."""

import numpy as np
import torch


def on_arrays(function):
    """Let a function of tensors take NumPy's arrays, and give one, without a copy."""

    def call(*arguments):
        views = [torch.from_numpy(x) if isinstance(x, np.ndarray) else x for x in arguments]
        result = function(*views)
        return None if result is None else result.numpy()

    return call


@on_arrays
def saxpy(a, x, y):
    y.add_(x, alpha=a)


@on_arrays
def stencil(u, out):
    inner = torch.add(u[1:-1, 1:-1], u[:-2, 1:-1], out=out[1:-1, 1:-1])
    inner.add_(u[2:, 1:-1]).add_(u[1:-1, :-2]).add_(u[1:-1, 2:]).mul_(0.2)


@on_arrays
def total(x, out):
    out += x.sum()


@on_arrays
def histogram(x, out):
    out += torch.bincount(x, minlength=len(out))


@on_arrays
def nbody(positions, masses, out):
    for some, result in zip(positions.split(512), out.split(512), strict=True):
        pulls = torch.cdist(some, positions).square_().add_(0.01).rsqrt_().pow_(3).mul_(masses)
        torch.sub(pulls @ positions, pulls.sum(1, keepdim=True) * some, out=result)


@on_arrays
def softmax(x, out):
    torch.softmax(x, 1, out=out)


@on_arrays
def gelu(x, out):
    torch.ops.aten.gelu.out(x, out=out)
