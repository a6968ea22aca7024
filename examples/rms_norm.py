"""A fused RMSNorm and its backward pass as a PyTorch operator, in a model that learns a spiral."""

import argparse
import math

import torch
from torch import nn

import cubelet as cb
import cubelet.torch

ROWS = 4  # in a cube, where each has a plane
STRIPES = 64  # partial sums of the weight's gradient, which unlike atomics add in a fixed order


def own_row():
    return cb.CUBE_POS * cb.PLANE_COUNT + cb.PLANE_POS


def own_columns(x):
    return range(cb.UNIT_POS_IN_PLANE, x.shape[1], cb.PLANE_DIM)


@cb.kernel
def forward(x, weight, eps, out, scales):
    row = own_row()
    if row < len(x):
        squares = cb.plane.sum(sum(float(x[row, j]) ** 2 for j in own_columns(x)))
        scale = cb.rsqrt(squares / x.shape[1] + eps)
        for j in own_columns(x):
            out[row, j] = x[row, j] * scale * weight[j]
        if cb.plane.elect():
            scales[row] = scale


@cb.kernel
def input_gradient(grad, x, weight, scales, out):
    row = own_row()
    if row < len(x):
        dot = cb.plane.sum(sum(float(grad[row, j]) * weight[j] * x[row, j] for j in own_columns(x)))
        slope = dot * scales[row] ** 2 / x.shape[1]
        for j in own_columns(x):
            out[row, j] = scales[row] * (float(grad[row, j]) * weight[j] - slope * x[row, j])


@cb.kernel
def weight_gradient(grad, x, scales, out):
    stripe, j = cb.index(0), cb.index(1)
    out[stripe, j] = sum(scales[i] * grad[i, j] * x[i, j] for i in range(stripe, len(x), STRIPES))


def by_rows(kernel, x):
    """A launch with a plane for each row, whose size is the device's."""
    return kernel[(x.shape[0] + ROWS - 1) // ROWS, ROWS * cb.device_for(x).plane_dim]


@cubelet.torch.operator
def normalise(
    x: torch.Tensor, weight: torch.Tensor, eps: float
) -> tuple[torch.Tensor, torch.Tensor]:
    """The normalised rows, and the scale of each, which only the backward pass may use."""
    out = x.new_empty(x.shape)
    scales = x.new_empty(x.shape[0], dtype=torch.promote_types(x.dtype, torch.float32))
    by_rows(forward, x)(x, weight, eps, out, scales)
    return out, scales


@normalise.backward
def _(grad, unused: torch.Tensor | None, x, weight, output):
    scales = output[1]
    grad_x, stripes = x.new_empty(x.shape), scales.new_empty(STRIPES, x.shape[1])
    by_rows(input_gradient, x)(grad, x, weight, scales, grad_x)
    weight_gradient.over(stripes.shape)(grad, x, scales, stripes)
    return grad_x, stripes.sum(0).to(weight.dtype)


class RMSNorm(nn.Module):
    def __init__(self, width: int, eps: float = 1e-6) -> None:
        super().__init__()
        self.weight, self.eps = nn.Parameter(torch.ones(width)), eps

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return normalise(x.reshape(-1, x.shape[-1]), self.weight, self.eps)[0].view(x.shape)


def train(norm, steps: int, points: int = 384, home: str = "cpu") -> list[float]:
    """The loss at each step of learning which of a spiral's three arms a point is on."""
    torch.manual_seed(0)
    arm, radius = torch.arange(points) % 3, torch.rand(points)
    angle = arm * 2 * math.pi / 3 + 5 * radius + 0.15 * torch.randn(points)
    x = torch.stack([radius * angle.cos(), radius * angle.sin()], 1)
    hidden = [nn.Linear(2, 48), norm(48, 1e-6), nn.GELU(), nn.Linear(48, 48), norm(48, 1e-6)]
    model = nn.Sequential(*hidden, nn.GELU(), nn.Linear(48, 3)).to(home)
    x, arm = x.to(home), arm.to(home)
    optimiser, losses = torch.optim.Adam(model.parameters(), lr=0.02), []
    for _ in range(steps):
        optimiser.zero_grad()
        loss = nn.functional.cross_entropy(model(x), arm)
        loss.backward()
        optimiser.step()
        losses.append(loss.item())
    return losses


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--steps", type=int, default=100)
    options = parser.parse_args()
    # PyTorch has no tensors on WebGPU, so there each launch copies them from the host and back.
    home = options.device if cb.device(options.device).kind == "cuda" else "cpu"
    with cb.use(options.device):
        ours = train(RMSNorm, options.steps, home=home)
    theirs = train(nn.RMSNorm, options.steps, home=home)
    for step in range(0, options.steps, 10):
        print(f"step {step:3}: loss {ours[step]:.4f}, and {theirs[step]:.4f} with nn.RMSNorm")


if __name__ == "__main__":
    main()
