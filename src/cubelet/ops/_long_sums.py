"""Divides the very long sums of a small product between cubes, as a batch of shorter products."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import cubelet as cb
from cubelet.ops._arrays import Array, ceil_div, scratch
from cubelet.ops._epilogues import Epilogue
from cubelet.ops._folding import Fold, fold_last_axis
from cubelet.ops._tiling import total_type

_SHORTEST_SUM = 1 << 15
_SHORTEST_PART = 1 << 11
_TILE = 64
"""Roughly the side of a cube's share of a result."""


def part_length(device: cb.Device, out: Array, depth: int) -> int:
    """`depth` itself, unless the result alone would leave most of the device idle."""
    if out.ndim > 2 or depth < _SHORTEST_SUM * (4 if device.kind == "cpu" else 1):
        return depth
    tiles = ceil_div(out.shape[0], _TILE) * ceil_div(out.shape[1], _TILE)
    # The CPU's number is fixed, so that a result does not depend on its threads.
    cubes = {"cpu": 16, "cuda": 4 * device.processors}.get(device.kind, 64)
    parts = cubes // tiles
    if parts < (2 if device.kind == "cpu" else 8):
        return depth
    return int(ceil_div(depth, parts * _SHORTEST_PART) * _SHORTEST_PART)


def multiply(
    like: Any,
    a: Array,
    b: Array,
    out: Array,
    finish: Epilogue,
    length: int,
    multiply_parts: Callable[[Array, Array, Array, Epilogue], None],
) -> None:
    (rows, columns), total = out.shape, total_type(a.dtype)
    whole, rest = divmod(len(b), length)
    end, plain = whole * length, Epilogue(None)
    parts = scratch(like, (whole + bool(rest), rows, columns), total)
    lefts = a[:, :end].reshape(rows, whole, length).transpose(1, 0, 2)
    multiply_parts(lefts, b[:end].reshape(whole, length, columns), parts[:whole], plain)
    if rest:
        multiply_parts(a[:, end:], b[end:], parts[whole], plain)
    totals = scratch(like, out.shape, total)
    fold_last_axis(like, parts.transpose(1, 2, 0), totals, Fold(operator.add, 0, total))
    _finish.over(out.shape)(totals, out, finish)


@cb.kernel
def _finish(totals: Any, out: Any, finish: Epilogue) -> None:
    row, column = cb.index(0), cb.index(1)
    out[row, column] = finish.apply(totals[row, column], row, column, out.dtype)
