"""Loads and stores of a whole matrix, from and to a block of an array or a tile."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from cubelet._ir import ops, types
from cubelet._ir.expressions import Expr, Int, Truth
from cubelet._ir.matrices import BlockAccess, TileAccess
from cubelet._ir.matrices.layouts import Layout
from cubelet._ir.matrices.places import Array, Block
from cubelet._ir.nodes import Buffer, Flag, Space
from cubelet._passes.legalise.matrices.memory import Memory

_FEWEST_IN_A_LOOP = 5

_Rows = list[tuple[tuple[Int, ...], Truth]]
_Columns = list[tuple[Int, Truth]]


def load_block(code: Memory, access: BlockAccess) -> Sequence[Expr]:
    """A block that is wholly inside its array takes a path with no tests of bounds."""
    layout, block = access
    return code.branch(
        block.is_whole(),
        lambda: _load(code, layout, block, is_whole=True),
        lambda: _load(code, layout, block, is_whole=False),
    )


def store_block(code: Memory, access: BlockAccess, elements: Sequence[Expr]) -> None:
    layout, block = access
    code.branch(
        block.is_whole(),
        lambda: _store(code, layout, block, elements, is_whole=True),
        lambda: _store(code, layout, block, elements, is_whole=False),
    )


def load_tile(code: Memory, access: TileAccess) -> Sequence[Expr]:
    layout, tile, at = access
    columns = layout.columns(code)
    return [
        code.read_or_zero(tile, code.checked_add(at[0], row), code.checked_add(at[1], column))
        for row in layout.rows(code)
        for column in columns
    ]


def store_tile(code: Memory, access: TileAccess, elements: Sequence[Expr]) -> None:
    layout, tile, _ = access
    barrier = ops.sync_cube if layout.owner == "cube" else ops.sync_plane
    code.do(barrier)  # in a loop, what the last iteration stored may still be in use
    rows = zip(layout.rows(code), layout.real_rows(code), layout.by_rows(elements), strict=True)
    columns, real_columns = layout.columns(code), layout.real_columns(code)
    for row, has_row, values in rows:
        for column, has_column, value in zip(columns, real_columns, values, strict=True):
            code.write(tile, row, column, value, has_row & has_column & layout.is_writer(code))
    code.publish()
    code.do(barrier)


def _moves_pairs(layout: Layout, array: Array) -> bool:
    """Whether the two neighbouring columns that a unit holds are neighbours in memory too."""
    return layout.is_fragments and layout.shape[1] > 1 and array.has_dense_rows


def _places(code: Memory, layout: Layout, block: Block, is_whole: bool) -> tuple[_Rows, _Columns]:
    """The unit's rows and columns as indices of the array, each with whether it exists there."""
    row_indices = [block.row(code, row) for row in layout.rows(code)]
    rows = list(zip(row_indices, layout.real_rows(code), strict=True))
    column_indices = [block.column(code, column) for column in layout.columns(code)]
    columns = list(zip(column_indices, layout.real_columns(code), strict=True))
    if is_whole:
        return rows, columns
    return (
        [(index, is_real & block.has_row(index)) for index, is_real in rows],
        [(index, is_real & block.has_column(index)) for index, is_real in columns],
    )


def _takes_a_loop(code: Memory, layout: Layout, block: Block, is_whole: bool) -> bool:
    """Masked and scattered accesses of vectors are slow to compile, so a loop holds only one.

    Its elements pass through memory. Beside masked accesses, only a long product hides that cost.
    """
    is_hidden = not block.array.has_dense_rows or (code.has_long_product and not is_whole)
    is_many = layout.height * layout.width >= _FEWEST_IN_A_LOOP and not layout.is_fragments
    return code.target.capabilities.units_are_lanes and is_many and is_hidden


def _held(layout: Layout, array: Array) -> Array:
    """A local array for the unit's elements, which a loop can index."""
    count = layout.height * layout.width
    buffer = Buffer("elements", array.element, Space.LOCAL, count)
    return Array((buffer,), (0,), 0, 0, (count,), (1,), True, True)


def _each_place(
    code: Memory, layout: Layout, block: Block, is_whole: bool
) -> Iterator[tuple[Int, tuple[Int, ...], Truth]]:
    """Run-time loops over the unit's elements: the number, the index, and whether it exists."""
    top, left = layout.rows(code)[0], layout.columns(code)[0]
    for i in code.range(0, layout.height, 1, Flag.ROLLED):
        row = block.row(code, top + i)
        has_row = (layout.has_even_rows or top + i < layout.shape[0]) & (
            is_whole or block.has_row(row)
        )
        for j in code.range(0, layout.width, 1, Flag.ROLLED) if layout.width > 1 else [0]:
            across = left + j * layout.plane_dim
            column = block.column(code, across)
            is_real = layout.has_even_columns or across < layout.shape[1]
            has_column = is_real & (is_whole or block.has_column(column))
            yield i * layout.width + j, (*row, column), has_row & has_column


def _load(code: Memory, layout: Layout, block: Block, *, is_whole: bool) -> list[Expr]:
    if _takes_a_loop(code, layout, block, is_whole):
        held = _held(layout, block.array)
        for number, index, exists in _each_place(code, layout, block, is_whole):
            code.store(held, (number,), code.load(block.array, index, exists))
        return [code.load(held, (number,)) for number in range(layout.height * layout.width)]
    rows, columns = _places(code, layout, block, is_whole)
    if not (is_whole and _moves_pairs(layout, block.array)):
        return [
            code.load(block.array, (*row, column), has_row & has_column)
            for row, has_row in rows
            for column, has_column in columns
        ]
    elements = []
    for row, _ in rows:
        pairs = [code.load(block.array, (*row, column), lanes=2) for column, _ in columns[::2]]
        elements += [code.emit(ops.extract, pair, k) for pair in pairs for k in (0, 1)]
    return elements


def _store(
    code: Memory, layout: Layout, block: Block, elements: Sequence[Expr], *, is_whole: bool
) -> None:
    array, by_rows = block.array, layout.by_rows(elements)
    if _takes_a_loop(code, layout, block, is_whole):
        held = _held(layout, array)
        for position, element in enumerate(elements):
            code.store(held, (position,), element)
        for number, at, exists in _each_place(code, layout, block, is_whole):
            code.store(array, at, code.load(held, (number,)), exists & layout.is_writer(code))
        return
    in_pairs = is_whole and _moves_pairs(layout, array)
    if in_pairs and array.element in types.HALF_FLOATS and layout.shape[1] % 32 == 0:
        indices = [block.row(code, row) for row in layout.rows(code)]
        for index, values in zip(indices, by_rows, strict=True):
            _store_halves(code, array, index, block.at[-1], values)
        return
    rows, columns = _places(code, layout, block, is_whole)
    for (row, has_row), values in zip(rows, by_rows, strict=True):
        for j in range(0, len(columns), 2 if in_pairs else 1):
            column, has_column = columns[j]
            value = _pair(code, array, values[j], values[j + 1]) if in_pairs else values[j]
            code.store(array, (*row, column), value, has_row & has_column & layout.is_writer(code))


def _pair(code: Memory, array: Array, first: Expr, second: Expr) -> Expr:
    """Elements of one type are converted later, as a vector, which is one instruction."""
    if first.type is second.type:
        return code.vector(first, second)
    return code.vector(*(code.cast(each, array.element, Flag.IMPLICIT) for each in (first, second)))


def _store_halves(
    code: Memory, array: Array, row: Sequence[Int], left: Int, values: Sequence[Expr]
) -> None:
    """A row's four units trade pairs until each has 16 adjacent bytes, which fill whole sectors."""
    lane, halves = code.lane % 4, array.element.vector(2)
    for j in range(0, len(values), 8):
        pairs = [
            code.emit(ops.cast, _pair(code, array, *values[k : k + 2]), type=halves)
            for k in range(j, j + 8, 2)
        ]
        a, b, c, d = [code.reinterpret(pair, types.u32) for pair in pairs]
        (a, b), (c, d) = _trade(code, a, b, 1), _trade(code, c, d, 1)
        (a, c), (b, d) = _trade(code, a, c, 2), _trade(code, b, d, 2)
        eight = code.reinterpret(code.vector(a, b, c, d), array.element.vector(8))
        code.store(array, (*row, left + lane * 8 + 4 * j), eight)


def _trade(code: Memory, first: Expr, second: Expr, distance: int) -> tuple[Expr, Expr]:
    """The lower of two units gives its `second` for the `first` of the upper."""
    is_upper = code.lane % 4 & distance != 0
    offered = code.emit(ops.select, is_upper, first, second)
    partner = code.cast(code.lane, types.i32, Flag.IMPLICIT) ^ distance
    given = code.emit(ops.plane_shuffle, offered, partner)
    return (
        code.emit(ops.select, is_upper, given, first),
        code.emit(ops.select, is_upper, second, given),
    )
