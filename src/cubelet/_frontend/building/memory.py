"""Emits loads and stores through views, and allocates shared, local and constant arrays."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from cubelet._frontend.building import sizes, views
from cubelet._frontend.building.promotion import (
    constant_integer,
    dtype_typing,
    require_dtype,
    stored,
)
from cubelet._frontend.building.typed_builder import TypedBuilder
from cubelet._frontend.building.values import ArrayValue, Literals, Number, Object, Size, spelled
from cubelet._ir import ops, types
from cubelet._ir.builder import constant
from cubelet._ir.conversion import convert
from cubelet._ir.nodes import Buffer, Flag, Space, Value
from cubelet._lang.arrays import Table
from cubelet._target import MAX_LOCAL_BYTES

_MOST_UNROLLED_ZEROS = 64


def access(
    builder: TypedBuilder, view: ArrayValue, build: Callable[[Buffer], Sequence[Value]]
) -> Sequence[Value]:
    """Build an access for each buffer that a view may be in, and choose by a binary search."""

    def among(buffers: Sequence[Buffer]) -> Sequence[Value]:
        if len(buffers) == 1:
            return build(buffers[0])
        lower, upper = buffers[: len(buffers) // 2], buffers[len(buffers) // 2 :]
        is_lower = sizes.test(builder, ops.lt, view.selector, builder.selector(upper[0]))
        assert isinstance(is_lower, Value)
        return builder.branch(is_lower, lambda: among(lower), lambda: among(upper), Flag.EXPRESSION)

    return among(sorted(view.buffers, key=builder.selector))


def _lane_offsets(builder: TypedBuilder, view: ArrayValue, buffer: Buffer) -> list[Size] | None:
    """Give the offset of each lane of an element, or None if the lanes are contiguous."""
    if view.lanes is None or view.lane_stride == buffer.element.size // buffer.step:
        return None
    steps = (sizes.multiply(builder, view.lane_stride, lane) for lane in range(view.lanes))
    return [sizes.add(builder, view.offset, step) for step in steps]


def load(builder: TypedBuilder, view: ArrayValue) -> Number:
    def build(buffer: Buffer) -> Sequence[Value]:
        offsets = _lane_offsets(builder, view, buffer)
        if offsets is None:
            return [
                builder.emit(ops.load, view.offset, view.guard, type=view.element, detail=buffer)
            ]
        lanes = [builder.emit(ops.load, offset, view.guard, detail=buffer) for offset in offsets]
        return [builder.emit(ops.vector, *lanes, type=view.element)]

    return Number(access(builder, view, build)[0], holds_int(builder, view))


def holds_int(builder: TypedBuilder, view: ArrayValue) -> bool:
    return builder.int_buffers.issuperset(view.buffers)


def element_or_view(builder: TypedBuilder, view: ArrayValue) -> Number | ArrayValue:
    return view if view.shape else load(builder, view)


def store(builder: TypedBuilder, view: ArrayValue, operand: Object) -> None:
    if view.shape:
        raise builder.error(
            f"This assigns to {'a row' if len(view.shape) == 1 else 'a block'} of `{view.name}`, "
            "but a kernel stores one element at a time, or a tuple of them. Give an index for "
            "every axis, in a loop if need be."
        )
    if view.space is Space.TABLE:
        raise builder.error("A cb.table is frozen. Pass an array as an argument, or use cb.local.")
    value = stored(builder, operand, view.element, f"`{view.name}`")
    if view.lanes and value.type is types.literal:
        value = constant(operand, view.element)  # a bare literal has no lane count

    def build(buffer: Buffer) -> Sequence[Value]:
        offsets = _lane_offsets(builder, view, buffer)
        if offsets is None:
            builder.do(ops.store, view.offset, view.guard, value, detail=buffer)
        for lane, offset in enumerate(offsets or ()):
            builder.do(
                ops.store, offset, view.guard, builder.emit(ops.extract, value, lane), detail=buffer
            )
        return ()

    access(builder, view, build)


def allocate(
    builder: TypedBuilder, space: Space, shape: Object, dtype: Object, alignment: int = 16
) -> ArrayValue:
    what = f"The shape of cb.{space.value}"
    lengths = [
        constant_integer(builder, each, what)
        for each in (shape if isinstance(shape, tuple) else (shape,))
    ]
    if min(lengths, default=0) < 0:
        raise builder.error(f"{what} cannot be negative, but has {spelled(min(lengths))}.")
    element, is_int = require_dtype(builder, dtype)
    # Each pass over a loop's body must get the same buffer, or type inference would not converge.
    key = builder.loop_state.key((builder.location, element, *lengths))
    fresh = Buffer(
        builder.naming or space.value,
        element,
        space,
        math.prod(lengths),
        alignment,
        shape=tuple(lengths),
    )
    buffer: Buffer = builder.loop_state.known.setdefault(key, fresh)
    builder.allocated.append(buffer)
    if is_int:
        builder.int_buffers.add(buffer)
    _check_room(builder, space)
    if space is Space.LOCAL:
        _zero(builder, buffer)
    return views.contiguous(builder, buffer, lengths)


def _check_room(builder: TypedBuilder, space: Space) -> None:
    used = sum(
        -(-each.length * each.element.size // each.alignment) * each.alignment
        for each in builder.allocated
        if each.space is space
    )
    if space is Space.SHARED:
        limit, owner = builder.target.max_shared_bytes, f"a cube on {builder.target.name}"
    else:
        limit, owner = MAX_LOCAL_BYTES, "a unit"
    if used > limit:
        raise builder.limit(
            f"The kernel's {space.value} arrays take {spelled(used, ',')} bytes with this one, "
            f"but {owner} may use {limit:,}. Make them smaller, or pass an array as an "
            "argument."
        )


def _zero(builder: TypedBuilder, buffer: Buffer) -> None:
    zero = constant(0, buffer.element)
    if buffer.length <= _MOST_UNROLLED_ZEROS:
        for offset in range(buffer.length):
            builder.do(ops.store, offset, True, zero, detail=buffer)
        return

    def body(counter: Value) -> tuple[Value, Sequence[Value], Sequence[Value]]:
        offset = builder.emit(ops.within, counter, 0, buffer.length)
        builder.do(ops.store, offset, True, zero, detail=buffer)
        following = builder.emit(ops.add, offset, 1)
        return builder.emit(ops.lt, following, buffer.length), [following], []

    builder.loop([constant(0, builder.int_type)], body)


def table_view(builder: TypedBuilder, table: Table, name: str) -> ArrayValue:
    values = table.values
    element, is_int = dtype_typing(builder, table.dtype) or (table.dtype, False)
    if (
        is_int
        and values.size
        and not Literals(int(values.min()), int(values.max()), False).fit(element)
    ):
        element, is_int = types.i64, False
    buffer = Buffer(
        name, element, Space.TABLE, values.size, data=convert(element, values).tobytes()
    )
    if is_int:
        builder.int_buffers.add(buffer)
    view = views.contiguous(builder, buffer, values.shape)
    return ArrayValue(name, view.buffers, view.selector, 0, view.shape, view.strides, table=table)
