"""Indexes and slices views, and emits their bounds checks.

Every subscript gives another view. A single element is a view with no axes.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from cubelet._frontend.building import sizes
from cubelet._frontend.building.promotion import from_size, integer_scalar
from cubelet._frontend.building.typed_builder import TypedBuilder
from cubelet._frontend.building.values import (
    ArrayValue,
    KernelObject,
    Number,
    Object,
    Size,
    Truth,
    describe,
)
from cubelet._ir import ops, types
from cubelet._ir.builder import constant
from cubelet._ir.nodes import Buffer, Flag, Value
from cubelet._ir.reports import Fault, Field, Message
from cubelet._records import dataclass


@dataclass(frozen=True, slots=True)
class FromEnd(KernelObject):
    """An index or slice bound that was written as a negative number."""

    number: int
    description = "a negative index"


def contiguous(builder: TypedBuilder, buffer: Buffer, shape: Sequence[int]) -> ArrayValue:
    strides, stride = [], 1
    for length in reversed(shape):
        strides.append(stride)
        stride *= length
    return ArrayValue(
        buffer.name, (buffer,), builder.selector(buffer), 0, tuple(shape), tuple(strides[::-1])
    )


def check_index(builder: TypedBuilder, index: Object, length: Size) -> tuple[Size, Truth, Value]:
    """Give an index as an `int`, whether it is in bounds, and the value that a fault shows."""
    if isinstance(index, FromEnd):
        position, holds, _ = check_index(builder, -index.number - 1, length)
        last = sizes.subtract(builder, length, 1)
        return sizes.subtract(builder, last, position), holds, _shown(builder, index.number)
    if isinstance(index, bool) or (isinstance(index, Number) and index.type is types.boolean):
        raise builder.error("A bool is not an index. Convert it with int().")
    index = integer_scalar(builder, index, "An index")
    int_type, is_checked = builder.int_type, builder.options.checked
    if isinstance(index, int):
        if not 0 <= index <= int_type.maximum:
            return 0, False, _shown(builder, index)
        return (
            index,
            not is_checked or sizes.test(builder, ops.in_bounds, index, length),
            _shown(builder, index),
        )
    value = index.value
    position = builder.cast(value, int_type, Flag.IMPLICIT)
    if not is_checked:
        return position, True, value
    if value.type.maximum <= int_type.maximum:
        return position, builder.emit(ops.in_bounds, position, length), position
    if isinstance(length, Value):
        length = builder.cast(length, value.type, Flag.IMPLICIT)
    return position, builder.emit(ops.in_bounds, value, length), value


def _shown(builder: TypedBuilder, number: int) -> Value:
    fits = builder.int_type.minimum <= number <= builder.int_type.maximum
    held = min(max(number, types.i64.minimum), types.i64.maximum)
    return constant(held, builder.int_type if fits else types.i64)


def report_bounds(
    builder: TypedBuilder,
    holds: Truth,
    name: str,
    indices: Sequence[Value],
    lengths: Sequence[Size],
) -> None:
    fields: list[str | Field] = [Field(), ", "] * len(indices)
    parts: list[str | Field]
    if len(indices) == 1:
        parts = ["index ", Field(), f" is out of bounds for {name} of length ", Field()]
    else:
        parts = [
            "index (",
            *fields[:-1],
            f") is out of bounds for {name} of shape (",
            *fields[:-1],
            ")",
        ]
    builder.report(holds, Fault("bounds", Message(tuple(parts)), len(indices)), *indices, *lengths)


def subscript(builder: TypedBuilder, view: ArrayValue, key: Object) -> ArrayValue:
    keys = _one_key_per_axis(builder, view, key)
    offset, guard = view.offset, view.guard
    holds: Truth = True
    shape: list[Size] = []
    strides: list[Size] = []
    indices, lengths = [], []
    axes = iter(zip(view.shape, view.strides, strict=True))
    for each in keys:
        if each is None:
            shape.append(1)
            strides.append(0)
            continue
        length, stride = next(axes)
        if isinstance(each, slice):
            position, count, step, is_valid = _slice(builder, view, each, length)
            guard = sizes.both(builder, guard, is_valid)
            shape.append(count)
            strides.append(sizes.multiply(builder, stride, step))
        else:
            position, is_inside, shown = check_index(builder, each, length)
            holds = sizes.both(builder, holds, is_inside)
            indices.append(shown)
            lengths.append(length)
        offset = sizes.add(builder, offset, sizes.multiply(builder, position, stride))
    if indices:
        report_bounds(builder, holds, f"`{view.name}`", indices, lengths)
    guard = sizes.both(builder, guard, holds)
    axes_left = tuple(shape), tuple(strides)
    return ArrayValue(
        view.name,
        view.buffers,
        view.selector,
        offset,
        *axes_left,
        guard,
        view.lanes,
        view.lane_stride,
    )


def row(builder: TypedBuilder, view: ArrayValue, position: Size) -> ArrayValue:
    """Give `view[position]` without a check, for a position that is known to be in bounds."""
    offset = sizes.add(builder, view.offset, sizes.multiply(builder, position, view.strides[0]))
    return replace(view, offset=offset, shape=view.shape[1:], strides=view.strides[1:], table=None)


def _one_key_per_axis(builder: TypedBuilder, view: ArrayValue, key: Object) -> list[Object]:
    keys = list(key) if isinstance(key, tuple) else [key]
    if len(keys) == len(view.shape) and {Number, int}.issuperset(map(type, keys)):
        return keys
    given = sum(each is not None and each is not ... for each in keys)
    if given > len(view.shape):
        remedy = "" if view.shape else f" Read its one element as {view.name}[()]."
        raise builder.error(
            f"`{view.name}` is {describe(view)}, so it cannot take {given} "
            f"{'index' if given == 1 else 'indices'}.{remedy}"
        )
    if sum(each is ... for each in keys) > 1:
        raise builder.error("An index can hold only one `...`. Write `:` for each other axis.")
    rest = next((place for place, each in enumerate(keys) if each is ...), len(keys))
    keys[rest : rest + 1] = [slice(None)] * (len(view.shape) - given)
    return keys


def _slice(
    builder: TypedBuilder, view: ArrayValue, key: slice, length: Size
) -> tuple[Size, Size, Size, Truth]:
    """Give a slice's first position, length and step, and whether its bounds are valid."""
    step, is_valid = _step(builder, key.step)
    descends = isinstance(step, int) and step < 0
    last = sizes.subtract(builder, length, 1) if descends else length
    ends: list[Size] = [last, -1] if descends else [0, last]
    for place, bound in enumerate((key.start, key.stop)):
        if isinstance(bound, FromEnd):
            from_end = sizes.add(builder, length, max(bound.number, builder.int_type.minimum))
            ends[place] = sizes.apply(builder, ops.max_, from_end, -1 if descends else 0)
        elif bound is not None:
            position, is_natural, shown = _saturated(builder, bound, "A slice bound")
            report_bounds(builder, is_natural, f"a slice of `{view.name}`", [shown], [length])
            is_valid = sizes.both(builder, is_valid, is_natural)
            ends[place] = sizes.apply(builder, ops.min_, position, last)
    start, stop = ends
    count = sizes.subtract(builder, *((start, stop) if descends else (stop, start)))
    if start != 0 or descends:
        count = sizes.apply(builder, ops.max_, count, 0)
    distance = abs(step) if isinstance(step, int) else step
    if distance != 1:
        count = sizes.add(
            builder,
            sizes.apply(builder, ops.floor_div, sizes.subtract(builder, count, 1), distance),
            1,
        )
    return start, count, step, is_valid


def _step(builder: TypedBuilder, step: Object) -> tuple[Size, Truth]:
    step = 1 if step is None else integer_scalar(builder, step, "A slice's step")
    if isinstance(step, int):
        if step == 0:
            raise builder.error("A slice's step cannot be zero.")
        return min(max(step, -builder.int_type.maximum), builder.int_type.maximum), True
    size, _, shown = _saturated(builder, step, "A slice's step")
    is_positive = builder.emit(ops.gt, shown, 0)
    builder.require(is_positive, "bounds", "the run-time step of a slice is not positive")
    return sizes.apply(builder, ops.max_, size, 1), is_positive


def _saturated(builder: TypedBuilder, bound: Object, what: str) -> tuple[Size, Truth, Value]:
    """Clamp a bound to the natural `int`s. Also give whether it was not negative, and the bound."""
    bound = integer_scalar(builder, bound, what)
    largest = builder.int_type.maximum
    if isinstance(bound, int):
        return min(max(bound, 0), largest), bound >= 0, _shown(builder, bound)
    value = bound.value
    is_natural: Truth = True
    if value.type.is_signed and builder.options.checked:
        is_natural = builder.emit(ops.ge, value, 0)
        value = builder.emit(ops.max_, value, 0)
    if value.type.maximum > largest:
        value = builder.emit(ops.min_, value, largest)
    return builder.cast(value, builder.int_type, Flag.IMPLICIT), is_natural, bound.value


def as_vectors(
    builder: TypedBuilder, view: ArrayValue, width: int, *, is_known_to_divide: bool = False
) -> ArrayValue:
    if view.lanes or not view.shape:
        raise builder.error(
            f"cb.as_vectors needs an array of scalars with an axis, not {describe(view)}."
        )
    length, stride = view.shape[-1], view.strides[-1]
    if builder.options.checked and not is_known_to_divide and width > 1:
        divides = sizes.test(builder, ops.eq, sizes.apply(builder, ops.floor_mod, length, width), 0)
        text = (
            f"the last axis of `{view.name}`, of length ",
            Field(),
            f", does not divide into vectors of {width}",
        )
        builder.report(divides, Fault("bounds", Message(text)), length)
    return replace(
        view,
        shape=(*view.shape[:-1], sizes.apply(builder, ops.floor_div, length, width)),
        strides=(*view.strides[:-1], sizes.multiply(builder, stride, width)),
        lanes=width,
        lane_stride=stride,
        table=None,
    )


def lane(builder: TypedBuilder, element: ArrayValue, key: Object) -> ArrayValue:
    """Give the view of one lane of a vector in memory."""
    assert element.lanes is not None
    lanes = replace(
        element, shape=(element.lanes,), strides=(element.lane_stride,), lanes=None, lane_stride=0
    )
    return subscript(builder, lanes, key)


def size(builder: TypedBuilder, view: ArrayValue) -> int | Number:
    total: Size = 1
    for length in view.shape:
        total = sizes.multiply(builder, total, length)
    return from_size(total)


def strides_in_elements(builder: TypedBuilder, view: ArrayValue) -> tuple[int | Number, ...]:
    steps: Size = 1
    for position, buffer in enumerate(view.buffers):
        own = buffer.element.size // buffer.step * (view.lanes or 1)
        if position == 0:
            steps = own
        elif own != steps:
            is_this = sizes.test(builder, ops.eq, view.selector, builder.selector(buffer))
            steps = sizes.choose(builder, is_this, own, steps)
    counts = (sizes.apply(builder, ops.floor_div, stride, steps) for stride in view.strides)
    return tuple(from_size(count, is_natural=False) for count in counts)
