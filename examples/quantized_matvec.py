"""A product of a 4-bit matrix and a vector, which dequantises each weight as it is read."""

import argparse
import timeit

import numpy as np

import cubelet as cb
from cubelet import ops

BLOCK = 32  # weights that share a scale
ROWS = 4  # in a cube, where each has a plane


@cb.kernel
def multiply(matrix, x, by_place, out):
    """A plane takes a row, and each of its units reads a block of codes at a time."""
    row = cb.CUBE_POS * cb.PLANE_COUNT + cb.PLANE_POS
    if row >= len(out):
        return
    blocks = by_place.shape[1]
    codes = cb.as_vectors(matrix.codes[row, : blocks * BLOCK // 2], BLOCK // 2)
    total = 0.0
    for i in range(cb.UNIT_POS_IN_PLANE, blocks, cb.PLANE_DIM):
        # The codes run from the low bits up, and each is stored with 8 added.
        words = cb.reinterpret(codes[i], cb.i32)
        weights = (float((words[k // 8] >> k % 8 * 4 & 15) - 8) for k in range(BLOCK))
        total += matrix.scales[row, i] * sum(w * by_place[k, i] for k, w in enumerate(weights))
    for j in range(blocks * BLOCK + cb.UNIT_POS_IN_PLANE, len(x), cb.PLANE_DIM):
        total += matrix.at(row, j) * x[j]
    total = cb.plane.sum(total)
    if cb.plane.elect():
        out[row] = total


def matvec(matrix: ops.Quantized, x: cb.Array) -> cb.Array:
    """`matrix @ x`, for a matrix from `ops.quantize(..., "int4", BLOCK)`."""
    if (matrix.codes.dtype, matrix.block, matrix.length) != (cb.u8, BLOCK, len(x)):
        raise ValueError(f"The matrix must be int4 in blocks of {BLOCK}, with {len(x)} columns.")
    out = cb.empty(len(matrix.codes), device=x.device)
    # With a row for each place in a block, neighbouring units read neighbouring inputs.
    by_place = ops.contiguous(x[: len(x) // BLOCK * BLOCK].reshape(len(x) // BLOCK, BLOCK).T)
    launch = multiply[(len(out) + ROWS - 1) // ROWS, ROWS * cb.device_for(x).plane_dim]
    launch(matrix, x, by_place, out)
    return out


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--size", type=int, default=4096)
    options = parser.parse_args()
    random = np.random.default_rng(0)
    weights = random.standard_normal((options.size, options.size), np.float32)
    vector = random.standard_normal(options.size, np.float32)

    matrix = ops.quantize(cb.asarray(weights, device=options.device), "int4", BLOCK)
    x = cb.asarray(vector, device=options.device)
    error = abs(matvec(matrix, x).numpy() - ops.dequantize(matrix).numpy() @ vector).max()
    seconds = min(timeit.repeat(lambda: matvec(matrix, x).numpy(), number=1))
    print(f"{1000 * seconds:.3f} ms, and at most {error:.1e} from NumPy on the dequantised matrix")


if __name__ == "__main__":
    main()
