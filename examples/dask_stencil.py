"""Heat spreads over a plate that is cut into blocks, on the workers of a Dask cluster.

Dask hands each block a halo of its neighbours' cells, and sends the kernel along with the task.
For more machines, give `Client` the address of their scheduler.
"""

from typing import Any

import dask.array
import numpy as np
from distributed import Client
from numpy.typing import NDArray

import cubelet as cb

RATE = 0.2
STEPS = 4


@cb.kernel
def diffuse(old: cb.Array[cb.f64], new: cb.Array[cb.f64]) -> None:
    row, column = cb.index(0), cb.index(1)
    i, j = row + 1, column + 1
    around = old[i - 1, j] + old[i + 1, j] + old[i, j - 1] + old[i, j + 1]
    new[row, column] = old[i, j] + RATE * (around - 4 * old[i, j])


def advance(block: NDArray[np.float64]) -> NDArray[np.float64]:
    """Each step uses up one cell of the halo."""
    for _ in range(STEPS):
        inner = np.empty((block.shape[0] - 2, block.shape[1] - 2))
        diffuse.over(inner.shape)(block, inner)
        block = inner
    return block


def simulate(plate: NDArray[np.float64]) -> Any:
    arrays: Any = dask.array  # which has no type annotations
    blocks = arrays.from_array(plate, chunks=128)
    advanced = blocks.map_overlap(
        advance, depth=STEPS, boundary="periodic", trim=False, chunks=blocks.chunks, meta=plate
    )
    return advanced.compute()


def main() -> None:
    plate = np.random.default_rng(0).random((300, 400))
    with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None):
        result = simulate(plate)

    expected = plate
    for _ in range(STEPS):
        around = sum(np.roll(expected, shift, axis) for shift in (1, -1) for axis in (0, 1))
        expected = expected + RATE * (around - 4 * expected)
    np.testing.assert_allclose(result, expected, rtol=1e-12)
    print(f"The spread of temperatures fell from {plate.std():.6f} to {result.std():.6f}.")


if __name__ == "__main__":
    main()
