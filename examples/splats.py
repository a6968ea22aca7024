"""Draw 3D Gaussian splats: list the tiles that each one touches, sort by depth, and blend."""

import argparse
import math
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

import cubelet as cb
from cubelet import ops

TILE = 16
REACH = 3.0  # a splat fades to nothing at this many standard deviations
OPAQUE = 1e-4  # a pixel is finished once it lets less light than this through
BACKGROUND = (0.004, 0.005, 0.016)


class Scene(NamedTuple):
    """The camera is at the origin and looks along z, with y downwards."""

    centres: Any  # (n, 3)
    axes: Any  # (n, 3, 3): each row is one standard deviation along an axis
    colours: Any  # (n, 4): red, green, blue and opacity


class Ellipse(NamedTuple):
    """A splat on the screen: its centre and covariance, in pixels."""

    x: float
    y: float
    xx: float
    xy: float
    yy: float

    def tiles(self, across, down):
        """The columns and rows of tiles that it may touch."""

        def span(centre, variance, count):
            radius = REACH * cb.sqrt(variance)
            first, stop = (centre - radius) / TILE, (centre + radius) / TILE + 1
            return int(cb.clamp(first, 0, count)), int(cb.clamp(stop, 0, count))

        return span(self.x, self.xx, across), span(self.y, self.yy, down)

    def weight(self, x, y):
        dx, dy = x - self.x, y - self.y
        square = self.yy * dx * dx - 2 * self.xy * dx * dy + self.xx * dy * dy
        scale = -0.5 / (self.xx * self.yy - self.xy**2)
        return max(cb.exp(square * scale) - math.exp(-0.5 * REACH**2), 0)


@cb.kernel
def project(scene, width, height, across, down, ellipses, counts):
    i = cb.index()
    x, y, z = scene.centres[i]
    if z < 0.1:  # behind the camera, so its count stays 0
        return
    zoom, axes = 2 * height / z, scene.axes[i]
    u = cb.vector(*[zoom * (axes[k, 0] - axes[k, 2] * x / z) for k in range(3)])
    v = cb.vector(*[zoom * (axes[k, 1] - axes[k, 2] * y / z) for k in range(3)])
    covariance = cb.dot(u, u) + 0.3, cb.dot(u, v), cb.dot(v, v) + 0.3  # never under a pixel
    ellipses[i] = ellipse = Ellipse(width / 2 + zoom * x, height / 2 + zoom * y, *covariance)
    (left, right), (top, bottom) = ellipse.tiles(across, down)
    counts[i] = (right - left) * (bottom - top)


@cb.kernel
def list_tiles(scene, ellipses, counts, ends, across, down, keys, owners):
    """Keys sort by tile and then by depth, since positive floats are ordered as their bits are."""
    i = cb.index()
    x, y, xx, xy, yy = ellipses[i]
    (left, right), (top, _) = Ellipse(x, y, xx, xy, yy).tiles(across, down)
    for k in range(counts[i]):
        row, column = divmod(k, right - left)
        tile, slot = (top + row) * across + left + column, ends[i] - counts[i] + k
        keys[slot] = cb.i64(tile) << 32 | cb.reinterpret(scene.centres[i, 2], cb.i32)
        owners[slot] = i


def first_of(tile, keys):
    low, high = 0, len(keys)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if keys[middle] >> 32 < tile else (low, middle)
    return low


@cb.kernel
def blend(scene, ellipses, keys, order, owners, image):
    """A cube is a tile and a unit is a pixel. The units fetch splats for each other in batches."""
    batch = cb.shared((cb.CUBE_DIM, 9), cb.f32)
    x, y = cb.ABSOLUTE_POS_X, cb.ABSOLUTE_POS_Y
    is_inside = y < image.shape[0] and x < image.shape[1]
    colour, light = cb.splat(0.0, 3), 1.0 if is_inside else 0.0
    stop = first_of(cb.CUBE_POS + 1, keys)
    for start in range(first_of(cb.CUBE_POS, keys), stop, cb.CUBE_DIM):
        if cb.sync_all(light < OPAQUE):  # it also keeps the last batch until all have read it
            break
        if start + cb.UNIT_POS < stop:
            i = owners[order[start + cb.UNIT_POS]]
            batch[cb.UNIT_POS, :5] = [ellipses[i, k] for k in range(5)]
            batch[cb.UNIT_POS, 5:] = [scene.colours[i, k] for k in range(4)]
        cb.sync_cube()
        for *ellipse, red, green, blue, opacity in batch[: stop - start]:
            if light < OPAQUE:
                break
            alpha = opacity * Ellipse(*ellipse).weight(x + 0.5, y + 0.5)
            colour += light * alpha * cb.vector(red, green, blue)
            light *= 1 - alpha
    if is_inside:
        image[y, x] = colour + light * cb.vector(*BACKGROUND)


def render(scene: Scene, width: int, height: int, device: str) -> np.ndarray:
    scene = Scene(*(cb.asarray(np.asarray(each, np.float32), device=device) for each in scene))
    n, tiles = len(scene.centres), (math.ceil(width / TILE), math.ceil(height / TILE))
    ellipses, counts = cb.zeros((n, 5), device=device), cb.zeros(n, int, device=device)
    project.over(n)(scene, width, height, *tiles, ellipses, counts)
    ends = ops.cumsum(counts, dtype=cb.i32)
    total = int(ends[-1:].numpy().sum())
    keys, owners = cb.empty(total, cb.i64, device=device), cb.empty(total, int, device=device)
    list_tiles.over(n)(scene, ellipses, counts, ends, *tiles, keys, owners)
    keys, order = ops.sort(keys, return_indices=True)
    image = cb.empty((height, width, 3), device=device)
    blend[tiles, (TILE, TILE)](scene, ellipses, keys, order, owners, image)
    return image.numpy()


def knot(n: int) -> Scene:
    """A lit rope of twisted strands, tied in a knot, among faint lights."""
    random = np.random.default_rng(1)
    t, strand = random.uniform(0, 2 * np.pi, n), random.integers(0, 7, n)

    def unit(v):
        return v / np.linalg.norm(v, axis=-1, keepdims=True)

    def curve(t):
        radius, depth = 1 + 0.42 * np.cos(3 * t), np.sin(3 * t) / 2
        return np.c_[1.4 * radius * np.sin(2 * t), -radius * np.cos(2 * t), depth]

    def around(path, t, angle):
        along = unit(path(t + 1e-4) - path(t))
        side = unit(np.cross(along, (0, 0, 1)))
        return np.cos(angle)[:, None] * side + np.sin(angle)[:, None] * np.cross(along, side)

    def fibre(t):
        return curve(t) + 0.19 * around(curve, t, 8 * t + strand * 2 * np.pi / 7)

    along = unit(fibre(t + 1e-4) - fibre(t))
    normal = around(fibre, t, random.uniform(0, 2 * np.pi, n))
    centres = fibre(t) + 0.052 * normal + (0, 0.11, 7)
    axes = np.stack([0.03 * along, 0.005 * np.cross(along, normal), 0.002 * normal], 1)
    lit = ((0.6 * normal + 0.4 * unit(fibre(t) - curve(t))) @ unit((-0.4, -0.6, -0.7))).clip(0)
    hue = ((0.66, 0.56, 0.62) + 0.4 * np.cos((t + 0.12 * strand)[:, None] + (0, 1.2, 2.8))) ** 2.2
    colours = np.c_[hue * (0.04 + lit[:, None] ** 1.5) + 0.7 * lit[:, None] ** 24, np.full(n, 0.8)]
    far = slice(n // 400)
    centres[far] = random.uniform((-6, -3.5, 10), (6, 3.5, 13), (n // 400, 3))
    axes[far] = np.eye(3) * random.lognormal(-3.6, 1, (n // 400, 1, 1))
    colours[far] = np.c_[hue[far], (0.003 / axes[far, 0, 0]).clip(0, 1)]
    return Scene(centres, axes, colours)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--splats", type=int, default=250_000)
    parser.add_argument("--width", type=int, default=1024)
    parser.add_argument("--output", default="splats.png")
    options = parser.parse_args()
    image = render(knot(options.splats), options.width, options.width * 9 // 16, options.device)
    Image.fromarray(np.rint(255 * image.clip(0, 1) ** (1 / 2.2)).astype("u1")).save(options.output)
    print(f"Wrote {options.output}")


if __name__ == "__main__":
    main()
