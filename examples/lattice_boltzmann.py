"""A vortex street behind a cylinder, by the D2Q9 lattice-Boltzmann method in f64."""

import argparse
import time

import numpy as np

import cubelet as cb

# Each cell holds nine populations, which move (down, across) by a cell in each step.
MOVES = ((0, 0), (0, 1), (1, 0), (0, -1), (-1, 0), (1, 1), (1, -1), (-1, -1), (-1, 1))
WEIGHTS = (4 / 9,) + (1 / 9,) * 4 + (1 / 36,) * 4
OPPOSITE = tuple(MOVES.index((-dy, -dx)) for dy, dx in MOVES)
FLUID, SOLID, HELD = range(3)  # a held cell keeps its first state, as an inlet does
SPEED = 0.1


# These two are plain Python, so they serve on numbers in the kernel and on NumPy arrays outside.
def moments(populations):
    density = sum(populations)
    u = sum(dx * f for (_, dx), f in zip(MOVES, populations, strict=True) if dx) / density
    v = sum(dy * f for (dy, _), f in zip(MOVES, populations, strict=True) if dy) / density
    return density, u, v


def equilibrium(density, u, v):
    rest, along = 1 - 1.5 * (u * u + v * v), [dx * u + dy * v for dy, dx in MOVES]
    return [w * density * (rest + a * (3 + 4.5 * a)) for w, a in zip(WEIGHTS, along, strict=True)]


@cb.kernel
def step(old: cb.Array[cb.f64], cells, rate: cb.f64, new: cb.Array[cb.f64]):
    """Gather what streams into a cell, and relax it towards equilibrium. The edges wrap round."""
    y, x = cb.index(0), cb.index(1)
    height, width = cells.shape
    rows = [old[k, (y - dy) % height] for k, (dy, _) in enumerate(MOVES)]
    if 0 < x < width - 1:  # without `%`, neighbours read adjacent elements, as one vector
        arrived = [rows[k][x - dx] for k, (_, dx) in enumerate(MOVES)]
    else:
        arrived = [rows[k][(x - dx) % width] for k, (_, dx) in enumerate(MOVES)]
    for k, settled in enumerate(equilibrium(*moments(arrived))):
        if cells[y, x] == FLUID:
            new[k, y, x] = arrived[k] + rate * (settled - arrived[k])
        elif cells[y, x] == SOLID:
            new[k, y, x] = arrived[OPPOSITE[k]]


def simulate(start, cells, viscosity: float, steps: int, device: str):
    """The density, u and v that become of those in `start`."""
    populations = np.array(equilibrium(*start))
    old, new = (cb.asarray(populations.copy(), device=device) for _ in range(2))
    cells = cb.asarray(cells, device=device)
    for _ in range(steps):
        step.over(cells.shape)(old, cells, 1 / (3 * viscosity + 0.5), new)
        old, new = new, old
    return moments(old.numpy())


def vortex_street(height: int, reynolds: float, steps: int, device: str):
    """The vorticity, in units of the stream's speed over the diameter, and NaN in the cylinder."""
    y, x = np.indices((height, 3 * height))
    diameter = height / 7
    cells = np.full(x.shape, FLUID, np.int32)
    cells[np.hypot(x - height / 2, y - height / 2) < diameter / 2] = SOLID
    cells[:, 0] = HELD
    nudge = 0.3 * SPEED * np.exp(-((np.hypot(x - 0.7 * height, y - height / 2) / diameter) ** 2))
    start = np.ones(x.shape), SPEED * (cells != SOLID), nudge
    _, u, v = simulate(start, cells, SPEED * diameter / reynolds, steps, device)
    vorticity = (np.gradient(v, axis=1) - np.gradient(u, axis=0)) * diameter / SPEED
    return np.where(cells == SOLID, np.nan, vorticity)


def plot(vorticity, title: str, path: str) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 3.4), layout="constrained")
    axes = figure.add_subplot(title=title, facecolor="0.25")
    image = axes.imshow(vorticity, cmap="RdBu_r", vmin=-3, vmax=3, origin="lower")
    figure.colorbar(image, label="Vorticity times diameter over speed", shrink=0.85)
    figure.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--height", type=int, default=140, help="in cells")
    parser.add_argument("--reynolds", type=float, default=120)
    parser.add_argument("--steps", type=int, default=6000)
    parser.add_argument("--output", default="vortices.png")
    options = parser.parse_args()
    began = time.perf_counter()
    vorticity = vortex_street(options.height, options.reynolds, options.steps, options.device)
    rate = vorticity.size * options.steps / (time.perf_counter() - began)
    plot(vorticity, f"Flow past a cylinder at Re = {options.reynolds:g}", options.output)
    print(f"Wrote {options.output}, at {rate / 1e6:.0f} million cell updates a second")


if __name__ == "__main__":
    main()
