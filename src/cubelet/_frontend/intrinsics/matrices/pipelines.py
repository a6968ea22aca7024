"""`cb.pipeline`, `cb.copy_async` and `Pipeline.wait`."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple

from cubelet._frontend.building.promotion import known_integer
from cubelet._frontend.building.values import (
    ArrayValue,
    Number,
    Object,
    Size,
    describe,
    is_constant,
)
from cubelet._frontend.intrinsics.matrices import arguments, tiles
from cubelet._frontend.intrinsics.matrices.arguments import implements, to_array, to_ir
from cubelet._frontend.python.context import Context
from cubelet._ir import matrices, ops, types
from cubelet._ir.assembly import TensorMap
from cubelet._ir.collectives import Action
from cubelet._ir.expressions import Code, Expr
from cubelet._ir.matrices import MAX_STAGES, Copy, Counter, Queue, Transfer, operands
from cubelet._ir.matrices.places import Array, Block, axes_from_innermost
from cubelet._ir.nodes import Parameter, Space, Value
from cubelet._matrix import pipelines as public
from cubelet._matrix.pipelines import Pipeline
from cubelet._matrix.tiles import Tile
from cubelet._target import TENSOR_MAPS, UNFIT_TENSOR_MAPS


class _Source(NamedTuple):
    array: ArrayValue
    shape: tuple[Any, ...]
    """That of a block, with a length for each axis of the array."""
    tile: Tile
    """That of the first stage."""
    tensor_map: Number | None


@implements(public.pipeline)
def _pipeline(context: Context, *sources: Object, stages: Object) -> Pipeline:
    count = known_integer(stages)
    if count is None or not 1 <= count <= MAX_STAGES:
        raise context.error(
            f"A pipeline has a constant 1 to {MAX_STAGES} stages, not {describe(stages)}."
        )
    if len(sources) == 0:
        raise context.error("A pipeline needs a source, as in cb.pipeline((x, (64, 64))).")
    # The counters are zeroed as the unit starts, since a reset in a loop reads the old ones.
    with context.inside(context.prologue):
        counters = tiles.allocate(context, "counters", Space.LOCAL, len(Counter), types.u32)
    code = arguments.new_code(context)
    found = tuple(_source(context, code, each, count) for each in sources)
    barriers = None
    if all(each.tensor_map for each in found):
        barriers = tiles.allocate(context, "barriers", Space.SHARED, (count, 2), types.u64)
    pipe = Pipeline(found, count, counters, barriers)
    operands.emit(code, matrices.pipeline_reset, _queue(context, code, pipe))
    return pipe


def _source(context: Context, code: Code, pair: Object, stages: int) -> _Source:
    if not isinstance(pair, tuple) or len(pair) != 2:
        raise context.error(
            f"A pipeline's source is (array, shape of a block), not {describe(pair)}."
        )
    view, block = pair[0], arguments.constant_shape(context, pair[1], "The shape of a block")
    shape = arguments.block_shape(context, view, block, "cb.pipeline")
    flat, array = arguments.flattened(shape), to_array(context, code, view)
    # Asynchronous copies cannot transpose, but tensor cores can, so the tile follows the array.
    is_by_columns = len(shape) > 1 and array.unit_axis == len(shape) - 2 and flat[0] == shape[-2]
    inner = 0 if is_by_columns and context.target.capabilities.tensor_core_types else 1
    tile = tiles.new_tiles(context, "tiles", flat, view.element, inner, stages)
    if {TENSOR_MAPS, UNFIT_TENSOR_MAPS}.isdisjoint(context.target.features):
        return _Source(view, shape, tile, None)
    if obstacle := _obstacle_to_tma(context, code, view, array, shape, tile):
        context.do(
            ops.remark, detail=ops.Note("copy", f"this pipeline uses no TMA, since {obstacle}")
        )
        return _Source(view, shape, tile, None)
    return _Source(view, shape, tile, _tensor_map(context, view, shape, tile))


def _obstacle_to_tma(
    context: Context, code: Code, view: ArrayValue, array: Array, shape: tuple[int, ...], tile: Tile
) -> str | None:
    """Why the copy engine cannot fill these tiles, and the cure."""
    name, (first, *others) = f"`{view.name}`", axes_from_innermost(len(shape), tile._inner)
    sizes = [*view.shape, *(view.strides[axis] for axis in others)]
    is_argument = array.is_global and view.offset == 0
    if code.cube_dim % code.plane_dim:
        return f"the cube has a partial plane. Give it a multiple of {code.plane_dim} units"
    if view.strides[first] != 1 or view.buffers[0].alignment != 16:
        return (
            f"the lines of {name} are not contiguous and aligned to 16 bytes. Copy it to an array "
            "whose rows are padded"
        )
    if not (is_argument and all(isinstance(each, Parameter) for each in sizes)):
        return (
            f"{name} is not a whole argument. Pass the part as one, or offset the copies' indices"
        )
    if len(shape) > TensorMap.MOST_AXES:
        return f"{name} has over {TensorMap.MOST_AXES} axes. Merge some"
    if not tile._is_swizzled:
        return f"the block of {name} is uneven. Give it a multiple of 8 lines of 32 bytes"
    if max(tile._span, *(shape[axis] for axis in others), 0) > TensorMap.LONGEST_BOX_SIDE:
        return f"the block of {name} is over {TensorMap.LONGEST_BOX_SIDE} long. Split it"
    if TENSOR_MAPS not in context.target.features:
        return (
            "the kernel writes an array that a pipeline reads, or one is empty or has a stride "
            "that is not positive. Pass a separate, contiguous copy"
        )
    return None


def _tensor_map(context: Context, view: ArrayValue, shape: tuple[int, ...], tile: Tile) -> Number:
    """The address of a descriptor for copying one panel."""
    buffer, slots = view.buffers[0], context.kernel.parameters
    order = axes_from_innermost(len(shape), tile._inner)
    box = (tile._span, *[shape[axis] for axis in order[1:]])
    lengths = [view.shape[axis] for axis in order]
    strides = [view.strides[axis] for axis in order[1:]]

    def numbered(parameters: list[Size]) -> tuple[int, ...]:
        return tuple(slots.index(each) for each in parameters if isinstance(each, Parameter))

    size = buffer.element.size
    description = TensorMap(
        slots.index(buffer), numbered(lengths), numbered(strides), size, box, tile._span * size
    )
    return Number(context.emit(ops.tensor_map, type=types.u64, detail=description))


def _queue(context: Context, code: Code, pipe: Pipeline) -> Queue:
    counters = to_array(context, code, pipe._counters, is_written=True)
    barriers = pipe._barriers and to_array(context, code, pipe._barriers, is_written=True)
    return Queue(to_ir(code, pipe._stages), counters, barriers)


def _tiles(context: Context, code: Code, pipe: Pipeline, number: Value) -> tuple[Tile, ...]:
    """Those that the copy of this number fills."""

    def filled(first: Tile) -> Tile:
        stages = to_ir(code, pipe._stages)
        start = tiles.to_tile(context, code, first).for_copy(code, Expr(code, number), stages).start
        return replace(first, _start=tiles.to_number(start), _copy=(Number(number), pipe._counters))

    return tuple(filled(each.tile) for each in pipe._sources)


@implements(public.copy_async)
def _copy(context: Context, pipe: Object, *origins: Object) -> tuple[Tile, ...]:
    if not isinstance(pipe, Pipeline):
        raise context.error(f"cb.copy_async takes a cb.pipeline first, not {describe(pipe)}.")
    if len(origins) != len(pipe._sources):
        raise context.error(
            f"This pipeline has {len(pipe._sources)} sources, so cb.copy_async needs as many "
            f"indices, not {len(origins)}."
        )
    if not is_constant(pipe._stages):
        raise context.not_constant("The number of a pipeline's stages", pipe._stages)
    arguments.mark_collective(context, Action.COPY, "cube")
    code, transfers = arguments.new_code(context), []
    for source, at in zip(pipe._sources, origins, strict=True):
        at = arguments.origin(context, code, at, len(source.shape), "cb.copy_async")
        shape = tuple(to_ir(code, each) for each in source.shape)
        block = Block(to_array(context, code, source.array), at, shape)
        tile = tiles.to_tile(context, code, source.tile, is_written=True)
        if pipe._barriers and not (tile.has_known_layout and isinstance(tile.line_length, int)):
            raise context.error(
                "This pipeline is chosen at run time from some whose tiles are laid out "
                "differently. Call cb.copy_async in each branch, or give them like arrays."
            )
        transfers.append(Transfer(block, tile, to_ir(code, source.tensor_map)))
    detail = Copy(_queue(context, code, pipe), tuple(transfers))
    (number,) = operands.emit(code, matrices.pipeline_copy, detail, (), [types.u32])
    return _tiles(context, code, pipe, number)


@implements(Pipeline.wait, Pipeline)
def _wait(context: Context, pipe: Pipeline) -> tuple[Tile, ...]:
    code = arguments.new_code(context)
    queue = _queue(context, code, pipe)
    (number,) = operands.emit(code, matrices.pipeline_wait, queue, (), [types.u32])
    return _tiles(context, code, pipe, number)
