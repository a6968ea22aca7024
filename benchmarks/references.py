"""The expected results, from PyTorch tensors on any device."""

import torch


def gelu(x, out):
    return torch.nn.functional.gelu(x.float())


def silu(x, out):
    return torch.nn.functional.silu(x.float())


def stencil(u, out):
    result = out.clone()
    result[1:-1, 1:-1] = 0.2 * (
        u[1:-1, 1:-1] + u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]
    )
    return result


def histogram(x, out):
    return torch.bincount(x.int(), minlength=len(out))


def mandelbrot(limit, out):
    height, width = out.shape
    places = torch.arange(height * width, device=out.device)
    real, imaginary = 3 * (places % width) / width - 2, 3 * (places // width) / height - 1.5
    x, y = torch.zeros_like(real), torch.zeros_like(real)
    counts = torch.full_like(places, limit)
    for count in range(limit):
        inside = x * x + y * y <= 4
        counts[places[~inside]] = count
        kept = inside.nonzero()[:, 0]
        x, y, real, imaginary, places = (each[kept] for each in (x, y, real, imaginary, places))
        x, y = x * x - y * y + real, 2 * x * y + imaginary
    return counts.reshape(height, width)


def nbody(positions, masses, out):
    positions, parts = positions.double(), []
    for some in positions.split(512):  # all pairs at once would not fit in memory
        offsets = positions - some[:, None]
        pulls = masses * (offsets.square().sum(2) + 0.01) ** -1.5
        parts.append((offsets * pulls[..., None]).sum(1))
    return torch.cat(parts)


def matmul(a, b, out):
    return a.double() @ b.double()
