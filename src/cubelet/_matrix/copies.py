"""Copies of a block of an array to a tile by all the units of a cube, with zeros past its edges."""

from __future__ import annotations

from typing import Any

from cubelet import _lang as cb
from cubelet._lang import internal
from cubelet._matrix import tiles
from cubelet._matrix.tiles import Tile
from cubelet._matrix.windows import Window

PIECE_BYTES = 16


def _position(tile: Tile, number: Any) -> tuple[Any, Any]:
    """The row and column of an element, counted along the tile's lines."""
    line, along = divmod(number, tile.shape[tile._inner])
    return (line, along) if tile._inner == 1 else (along, line)


def _copy_lines(tile: Tile, window: Window) -> None:
    """A plane to each row, so that on a CPU its lanes are one wide load and one wide store."""
    array, lane, left = window.array, cb.UNIT_POS_IN_PLANE, window.at[-1]
    is_whole = (left >= 0) & (left <= array.shape[-1] - tile.shape[1])
    for row in range(cb.PLANE_POS, tile.shape[0], cb.PLANE_COUNT):
        outer = window.row(row)
        has_row = window.has_row(outer)
        for is_guarded in (False, True):
            if is_guarded != (has_row & is_whole):
                for start in range(0, tile.shape[1], cb.PLANE_DIM):
                    last = left + start + lane
                    is_inside = not is_guarded or has_row & window.has_column(last)
                    value = internal.peek(array, (*outer, last), is_inside)
                    internal.poke(tile._cells, (tiles.offset(tile, row, start) + lane,), value)


def copy_elements(tile: Tile, window: Window) -> None:
    if cb.target().kind == "cpu" and cb.CUBE_DIM % cb.PLANE_DIM == tile._span % cb.PLANE_DIM == 0:
        _copy_lines(tile, window)
        return
    for number in range(cb.UNIT_POS, tile.shape[0] * tile.shape[1], cb.CUBE_DIM):
        row, column = _position(tile, number)
        outer, last = window.row(row), window.at[-1] + column
        is_inside = window.has_row(outer) & window.has_column(last)
        tiles.write(tile, row, column, internal.peek(window.array, (*outer, last), is_inside))


def source_axis(tile: Tile, array: Any) -> int:
    """The array's axis that a tile's lines run along."""
    rank: int = array.ndim
    return rank - 2 + tile._inner


def has_pieces(tile: Tile, array: Any) -> bool:
    """Whether `cp.async` might serve."""
    is_dense = internal.unit_axis(array) == source_axis(tile, array)
    is_whole = tiles.line_bytes(tile) % PIECE_BYTES == 0
    return (
        cb.target().compute_capability >= 80 and internal.is_global(array) and is_dense and is_whole
    )


def starts_on_a_piece(tile: Tile, window: Window) -> Any:
    return window.at[source_axis(tile, window.array)] % (PIECE_BYTES // tile.dtype.itemsize) == 0


def copy_pieces(tile: Tile, window: Window) -> None:
    """Start copies of 16 bytes each, unless the array's lines lie off such boundaries."""
    array, size = window.array, tile.dtype.itemsize
    axis, piece = source_axis(tile, array), PIECE_BYTES // size
    base = internal.address(array, (0,) * array.ndim)
    is_aligned = starts_on_a_piece(tile, window) & (base % PIECE_BYTES == 0)
    for stride in array.strides[:axis] + array.strides[axis + 1 :]:
        is_aligned &= stride % piece == 0
    if not is_aligned:
        copy_elements(tile, window)
        return
    for number in range(cb.UNIT_POS, tile.shape[0] * tile.shape[1] // piece, cb.CUBE_DIM):
        row, column = _position(tile, number * piece)
        index = (*window.row(row), window.at[-1] + column)
        is_inside = window.has_row(index[:-1]) & window.has_column(index[-1])
        count = min(array.shape[axis] - index[axis], piece) if is_inside else 0
        source = cb.select(is_inside, internal.address(array, index), base)
        internal.instruction(
            "cp.async.cg.shared.global [$0], [$1], 16, $2;",
            (tiles.address(tile, row, column), source, cb.u32(count * size)),
        )
