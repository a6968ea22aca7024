"""Allocates tiles in shared memory, and translates what a kernel does with one."""

from __future__ import annotations

from dataclasses import replace

from cubelet._frontend.building import memory
from cubelet._frontend.building.values import ArrayValue, Number, Object, is_constant
from cubelet._frontend.intrinsics.matrices.arguments import (
    implements,
    new_code,
    origin,
    to_array,
    to_ir,
)
from cubelet._frontend.python.context import Context
from cubelet._ir import matrices
from cubelet._ir.expressions import Code, Expr, Int
from cubelet._ir.matrices import Counter, TileElement, operands, places
from cubelet._ir.nodes import Space
from cubelet._ir.types import Type
from cubelet._lang.dtypes import dtype_class
from cubelet._matrix.tiles import Tile

_PANEL = 32
"""Without swizzles, a panel has the columns of one plane, which then reads it from end to end."""
_SWIZZLED_LINES = 8
"""A swizzle repeats after this many lines."""


def allocate(
    context: Context, name: str, space: Space, shape: Object, element: Type, alignment: int = 16
) -> ArrayValue:
    """A new array, which messages call `name`."""
    outer, context.naming = context.naming, name
    try:
        return memory.allocate(context, space, shape, dtype_class(element), alignment)
    finally:
        context.naming = outer


def new_tiles(
    context: Context, name: str, shape: tuple[int, int], element: Type, inner: int, count: int
) -> Tile:
    """The first of `count` tiles in a new shared array."""
    length, lines = shape[inner], shape[1 - inner]
    swizzles = context.target.capabilities.swizzle_bytes
    fitting = [each for each in swizzles if length * element.size % each == 0]
    if is_swizzled := bool(fitting) and lines % _SWIZZLED_LINES == 0:
        span = fitting[0] // element.size
    else:
        span = _PANEL if not swizzles and length % _PANEL == 0 else length
    alignment = swizzles[0] * _SWIZZLED_LINES if swizzles else 16
    cells = allocate(context, name, Space.SHARED, count * length * lines, element, alignment)
    return Tile(shape, cells, 0, inner, span, is_swizzled)


def to_tile(context: Context, code: Code, tile: Tile, *, is_written: bool = False) -> places.Tile:
    rows, columns = (to_ir(code, each) for each in tile.shape)
    layout = (to_ir(code, each) for each in (tile._start, tile._inner, tile._span))
    start, inner, span = layout
    cells = to_array(context, code, tile._cells, is_written=is_written)
    return places.Tile(cells, (rows, columns), start, inner, span, to_ir(code, tile._is_swizzled))


def to_number(size: Int) -> Object:
    return Number(size.value, is_int=True) if isinstance(size, Expr) else size


def require_ready(context: Context, code: Code, tile: Tile) -> None:
    """A pipeline's tile may be read only between the wait for it and the next wait."""
    if tile._copy is None or not context.options.checked:
        return
    number, counters = to_ir(code, tile._copy[0]), tile._copy[1]
    counter = replace(counters, offset=Counter.WAITED.value, shape=(), strides=())
    waited = to_ir(code, memory.load(context, counter))
    with code.when(number + 1 != waited):
        code.require(number < waited, "race", "this reads a tile before the wait for its copy")
        code.require(False, "race", "this reads a tile after a later wait gave up its stage")


@implements(Tile.dtype, Tile)
def _dtype(context: Context, tile: Tile) -> Object:
    return dtype_class(tile._cells.element)


@implements(Tile.T, Tile)
def _transposed(context: Context, tile: Tile) -> Tile:
    inner = to_number(1 - to_ir(new_code(context), tile._inner))
    return replace(tile, shape=(tile.shape[1], tile.shape[0]), _inner=inner)


@implements(Tile.__getitem__, Tile)
def _element(context: Context, tile: Tile, index: Object) -> Number:
    if not isinstance(index, tuple) or len(index) != 2:
        raise context.error("A tile takes two indices, as in tile[row, column].")
    code = new_code(context)
    at, source = origin(context, code, index, 2, "A tile"), to_tile(context, code, tile)
    subject = f"a tile of {tile.shape}" if is_constant(tile.shape) else "a tile"
    code.require(source.has(*at), "bounds", f"an index is out of bounds for {subject}")
    require_ready(context, code, tile)
    detail = TileElement(source, at)
    return Number(operands.emit(code, matrices.tile_read, detail, (), [source.element])[0])
