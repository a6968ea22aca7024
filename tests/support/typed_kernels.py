"""Kernels as users write them. They run, and neither strict mypy nor pyright objects."""

import math
from typing import NamedTuple, TypeVar

import numpy as np

import cubelet as cb
from cubelet import UNIT_POS, Array, Const, atomic, f32, kernel, plane, shared, sync_cube, u32

T = TypeVar("T")
WEIGHTS = cb.table([0.25, 0.5, 0.25], cb.f32)


class Particle(NamedTuple):
    mass: cb.f32
    places: cb.Array[cb.f32]


def lerp(a: f32, b: f32, t: f32) -> f32:
    return a + (b - a) * t


def first(x: Array[float]) -> float:
    value: float = x[0]
    return value


def fill(x: cb.Array[T], value: T) -> None:
    x[cb.UNIT_POS] = value


@cb.kernel
def arithmetic(x: cb.Array[cb.f32], a: cb.f32, bits: cb.u32, n: cb.Const[int] = 3) -> None:
    i = cb.index()
    total: cb.f32 = 0.0
    for k in cb.unroll(range(n)):
        total += WEIGHTS[k] * a**2 / 2
    x[i] += lerp(total, 1.0, 0.5) - math.sqrt(abs(a)) + max(a, 0) + first(x[i:])
    hashed = (bits ^ bits >> 16) * u32(0x45D9F3B) & ~bits
    if -a < 0 <= hashed and cb.target().kind != "webgpu":
        x[i] *= cb.f32(hashed % 7) + float(a) + x.dtype(1) + cb.f32.dtype.itemsize


@kernel(checked=False, fast_math=True)
def cooperation(x: Array, out: Array[f32], side: Const = 4) -> None:
    tile = shared((side, side), f32)
    row, column = divmod(UNIT_POS, side)
    tile[row, column] = x[cb.CUBE_POS * cb.CUBE_DIM + UNIT_POS]
    sync_cube()
    own = cb.local(16, cb.f32)
    fill(own, tile.T[row, column] + first(tile[0]))
    total = plane.sum(sum(own) + sum(v * v for v in tile[row]) / len(tile))
    if plane.elect() and cb.UNIT_POS_IN_PLANE == 0:
        atomic.add(out, 0, total)


@cb.kernel
def vectors(particle: Particle) -> None:
    places = cb.as_vectors(particle.places, 4)
    v = places[cb.index()] * particle.mass + cb.vector(1.0, 2.0, 3.0, 4.0)
    v[0] = cb.dot(v, cb.splat(0.5, 4)) + v.sum()
    a, b, c, d = cb.i32(v)
    places[cb.index()] = cb.select(v > 0, cb.normalize(v), a + b + c + d)


def main() -> None:
    x, out = cb.asarray(np.ones(16, np.float32)), cb.zeros(1, cb.f32)
    arithmetic.over(x.shape)(x, 2.0, 7)
    cooperation[1, 16](x, out)
    vectors.with_options(checked=False).over(4)(Particle(2.0, x))
    assert "cpu" in cb.devices() and x.device == "cpu"
    assert np.isfinite(out.numpy()).all() and np.dtype(cb.f32) == x.dtype
