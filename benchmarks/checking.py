"""The CPU time that `check` takes, with compilation: `python -m benchmarks.checking`."""

import time

import numpy as np

import cubelet as cb
from benchmarks.kernels import TILE, matmul, saxpy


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
