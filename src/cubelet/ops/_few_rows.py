"""Products of a few rows with a matrix, which take as long as reading that matrix does."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import cubelet as cb
from cubelet.ops._arrays import Array, ceil_div, unravel
from cubelet.ops._epilogues import Epilogue, batch_of
from cubelet.ops._tiling import PIECE_BYTES, grid, has_aligned_lines, swapped, total_type

_ROWS_AT_ONCE = 4


class Share(NamedTuple):
    """How a cube divides its columns of `b`."""

    units: tuple[int, int]
    """Along the lines of `b` in memory, and across them."""
    runs: int
    """How many times the units cover the columns."""
    steps: int
    """How far along the summed axis a unit loads before it adds."""


def most_rows(device: cb.Device) -> int:
    """With more, tiles are faster."""
    return 12 if device.kind == "cpu" else _ROWS_AT_ONCE


def multiply(a: Array, b: Array, out: Array, finish: Epilogue) -> None:
    device, (depth, columns) = cb.device_for(out), b.shape[-2:]
    is_by_columns = columns == 1 or (depth > 1 and abs(b.strides[-2]) < abs(b.strides[-1]))
    lines, piece = swapped(b) if is_by_columns else b, PIECE_BYTES // b.dtype.itemsize
    has_pieces = lines.shape[-1] % piece == 0 and has_aligned_lines(lines, -1)
    has_pieces &= not is_by_columns or a.strides[-1] == 1
    _by_lines(
        a, lines, out, finish, is_by_columns, piece if has_pieces and device.kind == "cuda" else 1
    )


def _candidates(
    a: Array, lines: Array, out: Array, finish: Epilogue, is_by_columns: bool, lanes: int
) -> Any:
    device, is_single = cb.device_for(out), out.shape[-2] == 1
    if device.kind == "cpu":
        found = [Share((32, 1), 4 if is_single else 1, 1)]
        found = found if is_by_columns else [Share((32, 1), 8 if is_single else 2, 1)]
    elif device.kind != "cuda":
        found = [Share((32, 2), 1, 1) if is_by_columns else Share((16, 4), 1, 1)]
    elif is_by_columns:
        found = [Share((32, 4), 1, 8), Share((32, 4), 2, 4), Share((32, 8), 1, 4)]
    elif lanes == 1:
        found = [Share((32, 16), 1, 8)]
    else:
        found = [Share((4, 128), 1, 8), Share((2, 128), 1, 8), Share((8, 64), 1, 8)]
    return [{"share": each} for each in found]


@cb.autotune(_candidates, on_demand=True)
def _by_lines(
    a: Array,
    lines: Array,
    out: Array,
    finish: Epilogue,
    is_by_columns: cb.Const[bool],
    lanes: cb.Const[int],
    *,
    share: Share,
) -> None:
    height, width = out.shape[-2:]
    rows = height if height <= 2 else _ROWS_AT_ONCE
    columns = share.runs * (share.units[1] if is_by_columns else share.units[0] * lanes)
    cubes = math.prod(out.shape[:-2]) * ceil_div(height, rows) * ceil_div(width, columns)
    kernel = _dot_columns if is_by_columns else _add_rows
    launch = kernel[grid(cb.device_for(out), cubes), share.units]
    launch(a, lines, out, finish, cubes, rows, lanes, share, total_type(a.dtype))


def _pieces(x: Any, lanes: int) -> Any:
    return x if lanes == 1 else cb.as_vectors(x, lanes)


def _place(out: Any, rows: int, columns: int) -> Any:
    """The cube's batch, first row and first column."""
    height, width = out.shape[-2:]
    place = unravel(
        cb.CUBE_POS, (*out.shape[:-2], ceil_div(width, columns), ceil_div(height, rows))
    )
    return place[:-2], place[-1] * rows, place[-2] * columns


def _summed(term: Any, zeros: Any, first: Any, end: Any, stride: int, steps: int) -> Any:
    """Folds `term(k, totals)` over a range, with no branch among `steps` of them."""
    totals, k = zeros, first
    if steps > 1:
        while k < end - (steps - 1) * stride:
            for step in cb.unroll(range(steps)):
                totals = term(k + step * stride, totals)
            k += steps * stride
    for rest in range(k, end, stride):
        totals = term(rest, totals)
    return totals


@cb.kernel
def _dot_columns(
    a: Any,
    lines: Any,
    out: Any,
    finish: Epilogue,
    cubes: int,
    rows: cb.Const[int],
    lanes: cb.Const[int],
    share: cb.Const[Share],
    total: cb.Const[Any],
) -> None:
    """`lines` is `b` transposed. A row of the cube's units goes along each."""
    if cubes <= cb.CUBE_POS:
        return
    (along, across), runs, steps = share
    height, width = out.shape[-2:]
    batch, top, left = _place(out, rows, across * runs)
    left += cb.UNIT_POS_Y * runs
    lefts = [
        _pieces(a[(*batch_of(a, batch), min(top + i, height - 1))], lanes) for i in range(rows)
    ]
    matrix = lines[batch_of(lines, batch)] if lines.ndim > 2 else lines
    rights = [_pieces(matrix[min(left + j, width - 1)], lanes) for j in range(runs)]

    def term(k: Any, totals: Any) -> Any:
        products = [total(x[k]) * total(y[k]) for x in lefts for y in rights]
        return [totals[n] + products[n] for n in range(rows * runs)]

    zeros = [total(0) if lanes == 1 else cb.splat(total(0), lanes)] * (rows * runs)
    totals = _summed(term, zeros, cb.UNIT_POS_X, len(rights[0]), along, steps)
    totals = [cb.plane.sum(each if lanes == 1 else each.sum()) for each in totals]
    planes = along // cb.PLANE_DIM
    parts = cb.shared((across, rows * runs, planes), total)
    if cb.UNIT_POS_IN_PLANE == 0:
        for n, each in enumerate(totals):
            parts[cb.UNIT_POS_Y, n, cb.UNIT_POS_X // cb.PLANE_DIM] = each
    cb.sync_cube()
    row, column = top + cb.UNIT_POS_X // runs, left + cb.UNIT_POS_X % runs
    if rows * runs > cb.UNIT_POS_X and row < height and column < width:
        value = sum(parts[cb.UNIT_POS_Y, cb.UNIT_POS_X])
        out[(*batch, row, column)] = finish.apply(value, row, column, out.dtype)


@cb.kernel
def _add_rows(
    a: Any,
    b: Any,
    out: Any,
    finish: Epilogue,
    cubes: int,
    rows: cb.Const[int],
    lanes: cb.Const[int],
    share: cb.Const[Share],
    total: cb.Const[Any],
) -> None:
    """Each row of the cube's units takes some of the rows of `b`."""
    if cubes <= cb.CUBE_POS:
        return
    (along, across), runs, steps = share
    height, width = out.shape[-2:]
    columns = along * runs * lanes
    batch, top, left = _place(out, rows, columns)
    lefts = [a[(*batch_of(a, batch), min(top + i, height - 1))] for i in range(rows)]
    matrix = _pieces(b[batch_of(b, batch)] if b.ndim > 2 else b, lanes)
    spots = [left // lanes + j * along + cb.UNIT_POS_X for j in range(runs)]

    def summed(spots: Any) -> Any:
        def term(k: Any, totals: Any) -> Any:
            products = [total(x[k]) * total(matrix[k, spot]) for x in lefts for spot in spots]
            return [totals[n] + products[n] for n in range(rows * runs)]

        zeros = [total(0) if lanes == 1 else cb.splat(total(0), lanes)] * (rows * runs)
        return _summed(term, zeros, cb.UNIT_POS_Y, len(matrix), across, steps)

    if cb.target().kind == "cpu" and left + columns <= width:  # where clamping would mean gathers
        totals = summed(spots)
    else:
        totals = summed([min(spot, matrix.shape[1] - 1) for spot in spots])
    # The rows of units within a plane are added by shuffles, and the rest through memory.
    together = min(max(cb.PLANE_DIM // along, 1), across)
    for level in cb.unroll(range(together.bit_length() - 1)):
        totals = [each + cb.plane.shuffle_xor(each, along << level) for each in totals]
    parts = cb.shared((across // together, rows, columns), total)
    if cb.UNIT_POS_Y % together == 0:
        for n, each in enumerate(totals):
            part = _pieces(parts[cb.UNIT_POS_Y // together, n // runs], lanes)
            part[n % runs * along + cb.UNIT_POS_X] = each
    cb.sync_cube()
    for i in range(min(rows, height - top)):
        for j in range(cb.UNIT_POS, min(columns, width - left), cb.CUBE_DIM):
            value = finish.apply(sum(parts[:, i, j]), top + i, left + j, out.dtype)
            out[(*batch, top + i, left + j)] = value
