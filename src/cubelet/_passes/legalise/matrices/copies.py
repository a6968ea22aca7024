"""Copies of a block of an array to a tile by all the units of a cube, with zeros past its edges."""

from __future__ import annotations

from cubelet._ir.expressions import Int, Truth, choose, negated
from cubelet._ir.matrices.places import Block, Tile
from cubelet._ir.nodes import Flag
from cubelet._passes.legalise.matrices.memory import Memory


def position(tile: Tile, number: Int) -> tuple[Int, Int]:
    """The row and column of an element, when elements are counted along the tile's lines."""
    line, along = number // tile.line_length, number % tile.line_length
    return choose(tile.inner == 1, line, along), choose(tile.inner == 1, along, line)


def copy_elements(code: Memory, tile: Tile, block: Block) -> None:
    if code.target.capabilities.units_are_lanes and code.cube_dim % code.plane_dim == 0:
        if (tile.span % code.plane_dim == 0) is True:
            _copy_rows(code, tile, block)
            return
    for number in code.range(code.unit, tile.size, code.cube_dim):
        row, column = position(tile, number)
        outer, last = block.row(code, row), block.column(code, column)
        is_inside = block.has_row(outer) & block.has_column(last)
        code.write(tile, row, column, code.load(block.array, (*outer, last), is_inside))


def _copy_rows(code: Memory, tile: Tile, block: Block) -> None:
    """Each plane takes whole rows, so that its lanes make one wide load and one wide store."""
    array, lane, left = block.array, code.lane, block.at[-1]
    has_columns = (left >= 0) & (left <= array.shape[-1] - tile.shape[1])
    for row in code.range(code.plane, tile.shape[0], code.plane_count):
        outer = block.row(code, row)
        has_row = block.has_row(outer)
        is_whole = has_row & has_columns
        for is_guarded in (False, True):
            # A masked or gathering load takes much longer than the loop's counting.
            flags = Flag.ROLLED if is_guarded or not array.has_dense_rows else 0
            with code.when(negated(is_whole) if is_guarded else is_whole):
                for start in code.range(0, tile.shape[1], code.plane_dim, flags):
                    last = code.checked_add(block.column(code, start), lane)
                    guard: Truth = has_row & block.has_column(last) if is_guarded else True
                    value = code.load(array, (*outer, last), guard)
                    code.store(tile.cells, (code.offset(tile, row, start) + lane,), value)
