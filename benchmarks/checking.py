"""The CPU time that `check` takes, with compilation: `python -m benchmarks.checking`."""

import time

import numpy as np

import cubelet as cb
from benchmarks.kernels import saxpy

TILE = 16


@cb.kernel
def matmul(a, b, out):
    left, right = cb.shared((TILE, TILE), float), cb.shared((TILE, TILE), float)
    x, y, total = cb.UNIT_POS_X, cb.UNIT_POS_Y, 0.0
    for start in range(0, len(b), TILE):
        left[y, x] = a[cb.ABSOLUTE_POS_Y, start + x]
        right[y, x] = b[start + y, cb.ABSOLUTE_POS_X]
        cb.sync_cube()
        for k in range(TILE):
            total += left[y, k] * right[k, x]
        cb.sync_cube()
    out[cb.ABSOLUTE_POS_Y, cb.ABSOLUTE_POS_X] = total


def report(name, launch, arguments, expected):
    start = time.process_time()
    with cb.use("check"):
        launch(*arguments)
    print(f"{name}: {time.process_time() - start:.2f} s")
    np.testing.assert_array_equal(arguments[-1], expected)


if __name__ == "__main__":
    x, y = np.ones((2, 1_000_000), np.float32)
    report("saxpy, a million units", saxpy.over(len(x)), (2.0, x, y), 3)
    matrices = np.ones((3, 128, 128), np.float32)
    report("tiled matmul, 128 x 128", matmul[(8, 8), (TILE, TILE)], matrices, 128)
