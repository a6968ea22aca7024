"""Copies between any two layouts."""

from __future__ import annotations

import math
from typing import Any

import cubelet as cb
from cubelet.ops._arrays import Array, Result, ceil_div, is_dense, merged_axes, unravel, view

_TILE = 64
_SHORTEST_TILED = 16
"""Below this length, most of a tile would be empty."""


def contiguous(x: Any, *, out: Any = None) -> Any:
    """`x` in C order: `x` itself if it already is, or else a copy. `out` always gets a copy."""
    source = view(x)
    if out is None and is_dense(source) and hasattr(x, "__dlpack__"):
        return x
    result = Result(x, source.shape, source.dtype, out, [source])
    copy(source, result.array)
    return result.finish()


def copy(source: Array, out: Array) -> None:
    """Copy between arrays of one shape that do not overlap, converting as a store does."""
    if not out.size:
        return
    strides = out.strides
    order = sorted(range(out.ndim), key=lambda axis: -abs(strides[axis]))
    source, out = source.transpose(order), out.transpose(order)
    shape, (steps, _) = merged_axes(out.shape, source.strides, out.strides)
    source, out = source.reshape(shape or 1), out.reshape(shape or 1)
    if len(shape) <= 1:
        _copy_line.over(out.size)(source, out)
        return
    last = len(shape) - 1
    near = min(range(last), key=lambda axis: abs(steps[axis]) or math.inf)
    is_turned = 0 < abs(steps[near]) < abs(steps[last])
    if not is_turned or min(shape[near], shape[last]) < _SHORTEST_TILED:
        _copy_rows.over((out.size // shape[last], shape[last]))(source, out)
        return
    order = [*(axis for axis in range(last) if axis != near), near, last]
    source, out = source.transpose(order), out.transpose(order)
    tiles = ceil_div(shape[near], _TILE) * ceil_div(shape[last], _TILE)
    tiles *= out.size // (shape[near] * shape[last])
    kind = cb.device_for(source, out).kind
    side = _TILE
    if kind == "webgpu":  # whose shared memory would not hold a full tile of 64-bit elements
        side = _TILE // 2
        tiles = ceil_div(shape[near], side) * ceil_div(shape[last], side)
        tiles *= out.size // (shape[near] * shape[last])
    _copy_tiles[tiles, (32, 8)](source, out, side)


@cb.kernel
def _copy_line(source: Any, out: Any) -> None:
    out[cb.index()] = source[cb.index()]


@cb.kernel
def _copy_rows(source: Any, out: Any) -> None:
    index = (*unravel(cb.index(0), out.shape[:-1]), cb.index(1))
    out[index] = source[index]


@cb.kernel
def _copy_tiles(source: Any, out: Any, side: cb.Const[int]) -> None:
    """The source's neighbours are in its last axis but one, and those of `out` in its last."""
    height, width = out.shape[-2:]
    grid = (*out.shape[:-2], ceil_div(height, side), ceil_div(width, side))
    place = unravel(cb.CUBE_POS, grid)
    top, left = place[-2] * side, place[-1] * side
    tile = cb.shared((side, side + 1), source.dtype)
    spots = [
        (cb.UNIT_POS_Y + y, cb.UNIT_POS_X + x)
        for y in range(0, side, cb.CUBE_DIM_Y)
        for x in range(0, side, cb.CUBE_DIM_X)
    ]
    # Clamped, not skipped, so that no branch keeps the loads from being in flight together.
    values = [
        source[(*place[:-2], min(top + x, height - 1), min(left + y, width - 1))] for y, x in spots
    ]
    for spot, value in zip(spots, values):  # noqa: B905
        tile[spot] = value
    cb.sync_cube()
    for y, x in spots:
        if top + y < height and left + x < width:
            out[(*place[:-2], top + y, left + x)] = tile[x, y]
