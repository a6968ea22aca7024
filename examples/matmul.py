"""A tiled matrix product: tensor cores on an NVIDIA GPU, and plain code on any other device."""

from typing import Any, NamedTuple

import numpy as np

import cubelet as cb


class Tiling(NamedTuple):
    rows: int
    columns: int
    depth: int
    stages: int
    units: int


@cb.kernel
def matmul(
    a: cb.Array[Any], b: cb.Array[Any], out: cb.Array[Any], tiling: cb.Const[Tiling]
) -> None:
    rows, columns, depth, stages, _ = tiling
    top, left = cb.CUBE_POS_X * rows, cb.CUBE_POS_Y * columns
    pipe = cb.pipeline((a, (rows, depth)), (b, (depth, columns)), stages=stages)

    def fetch(k: int) -> None:
        if k < a.shape[1]:
            cb.copy_async(pipe, (top, k), (k, left))

    for stage in range(stages - 1):
        fetch(stage * depth)
    total = cb.matrix.fill((rows, columns), 0.0)
    for k in range(0, a.shape[1], depth):
        a_tile, b_tile = pipe.wait()
        total = cb.matrix.mma(a_tile, b_tile, total)
        fetch(k + (stages - 1) * depth)
    total.store(out, (top, left))


def multiply(a: Any, b: Any, out: Any, tiling: Tiling) -> None:
    cubes = -(-a.shape[0] // tiling.rows), -(-b.shape[1] // tiling.columns)
    matmul[cubes, tiling.units](a, b, out, tiling)


if __name__ == "__main__":
    random = np.random.default_rng(0)
    a, b = (random.normal(size=shape).astype(np.float16) for shape in ((300, 200), (200, 136)))
    out = np.empty((300, 136), np.float32)
    multiply(a, b, out, Tiling(rows=64, columns=64, depth=32, stages=3, units=128))
    print("Largest error:", abs(out - a.astype(float) @ b.astype(float)).max())
