"""Lowers barriers, plane operations and atomics."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence

from cubelet._frontend.building import arithmetic, memory, positions, sizes, views
from cubelet._frontend.building.promotion import (
    from_truth,
    integer_scalar,
    not_a_number,
    stored,
    typed,
)
from cubelet._frontend.building.values import ArrayValue, Number, Object, describe, is_constant
from cubelet._frontend.intrinsics.registry import lowers
from cubelet._frontend.python import control, expressions
from cubelet._frontend.python.context import Context
from cubelet._ir import ops, types
from cubelet._ir.builder import constant
from cubelet._ir.nodes import Buffer, Flag, Space, Value
from cubelet._ir.opcode import Opcode
from cubelet._lang import atomic, plane
from cubelet._lang import control as barriers
from cubelet._lang.host import public_name
from cubelet._lang.structs import assemble, fields_of

Lower = Callable[..., Object]


def _in_cubes(signature: Callable[..., object], lower: Lower) -> None:
    """Register a lowering that needs cubes and planes to exist."""

    @functools.wraps(lower)
    def checked(context: Context, *arguments: Object, **keywords: Object) -> Object:
        positions.cube_dim(context, public_name(signature))
        return lower(context, *arguments, **keywords)

    lowers(signature)(checked)


def _order(code: Opcode) -> Lower:
    def lower(context: Context) -> None:
        context.do(code)

    return lower


def _count(context: Context, flag: Object) -> Value:
    return context.emit(ops.sync_count, expressions.truth(context, flag), type=types.i32)


def _ballot(context: Context, flag: Object) -> Value:
    return context.emit(ops.plane_ballot, expressions.truth(context, flag), type=types.u64)


def _any(vote: Callable[[Context, Object], Value]) -> Lower:
    return lambda context, flag: Number(context.emit(ops.ne, vote(context, flag), 0))


def _all(vote: Callable[[Context, Object], Value]) -> Lower:
    def lower(context: Context, flag: Object) -> Number:
        against = from_truth(sizes.negate(context, expressions.truth(context, flag)))
        return Number(context.emit(ops.eq, vote(context, against), 0))

    return lower


def _ballot32(context: Context, flag: Object) -> Number:
    if context.target.plane_dim > 32:
        raise context.error(
            f"Planes have {context.target.plane_dim} units here. Use cb.plane.ballot."
        )
    return Number(context.cast(_ballot(context, flag), types.u32))


def _own_position(context: Context) -> Value:
    position = positions.topology(context, "UNIT_POS_IN_PLANE")
    assert isinstance(position, Number)
    return context.cast(position.value, types.i32, Flag.IMPLICIT)


def _elect(context: Context) -> Number:
    lowest = context.cast(context.emit(ops.trailing_zeros, _ballot(context, True)), types.i32)
    return Number(context.emit(ops.eq, lowest, _own_position(context)))


def _per_lane(context: Context, number: Number, build: Callable[[Value], Value]) -> Number:
    value = number.value
    if not value.type.is_vector:
        return Number(build(value), number.is_int)
    lanes = [build(context.emit(ops.extract, value, lane)) for lane in range(value.type.lanes)]
    return Number(context.emit(ops.vector, *lanes, type=value.type), number.is_int)


def _combining(code: Opcode, of_floats: object, of_integers: object = None) -> Lower:
    def lower(context: Context, value: Object) -> Number:
        number = arithmetic.positive(context, typed(context, value))
        detail = of_floats if number.type.is_float else of_integers or of_floats
        flags = Flag.INT if number.is_int and of_integers is None else 0  # min and max cannot wrap
        return _per_lane(
            context, number, lambda lane: context.emit(code, lane, detail=detail, flags=flags)
        )

    return lower


def _shuffle(context: Context, value: Object, amount: Object, combine: Opcode | None) -> Object:
    """Move a value from the unit at `amount`, or at `combine(own position, amount)`."""
    amount = integer_scalar(context, amount, "A position in a plane")
    far = 1 << 16  # outside any plane, in any direction, and with no risk of wrapping
    if isinstance(amount, int):
        source: Value = constant(min(max(amount, -far), far), types.i32)
    else:
        source = amount.value
        if source.type.maximum > types.i32.maximum:
            source = context.emit(ops.min_, source, far)
        if source.type.minimum < types.i32.minimum:
            source = context.emit(ops.max_, source, -far)
        source = context.cast(source, types.i32, Flag.IMPLICIT)
    if combine is not None:
        source = context.emit(combine, _own_position(context), source)

    def move(part: Object) -> Object:
        if is_constant(part):
            return part
        if isinstance(part, Number):
            return _per_lane(
                context, part, lambda lane: context.emit(ops.plane_shuffle, lane, source)
            )
        fields = fields_of(part)
        if fields is None:
            raise not_a_number(context, part)
        return assemble(type(part), [move(field) for field in fields])

    return move(value)


lowers(barriers.fence)(_order(ops.fence))
_in_cubes(barriers.sync_cube, _order(ops.sync_cube))
_in_cubes(barriers.sync_plane, _order(ops.sync_plane))
_in_cubes(barriers.sync_any, _any(_count))
_in_cubes(barriers.sync_all, _all(_count))
_in_cubes(
    barriers.sync_count,
    lambda context, flag: Number(context.cast(_count(context, flag), context.int_type), True, True),
)
_in_cubes(plane.any, _any(_ballot))
_in_cubes(plane.all, _all(_ballot))
_in_cubes(plane.ballot, lambda context, flag: Number(_ballot(context, flag)))
_in_cubes(plane.ballot32, _ballot32)
_in_cubes(plane.elect, _elect)
_in_cubes(plane.sum, _combining(ops.plane_reduce, ops.add))
_in_cubes(plane.prod, _combining(ops.plane_reduce, ops.mul))
_in_cubes(plane.min, _combining(ops.plane_reduce, ops.minimum, ops.min_))
_in_cubes(plane.max, _combining(ops.plane_reduce, ops.maximum, ops.max_))
_in_cubes(plane.inclusive_sum, _combining(ops.plane_scan, ops.Scan(ops.add, False)))
_in_cubes(plane.exclusive_sum, _combining(ops.plane_scan, ops.Scan(ops.add, True)))
_in_cubes(plane.inclusive_prod, _combining(ops.plane_scan, ops.Scan(ops.mul, False)))
_in_cubes(plane.exclusive_prod, _combining(ops.plane_scan, ops.Scan(ops.mul, True)))
_in_cubes(plane.broadcast, lambda context, value, source=0: _shuffle(context, value, source, None))
_in_cubes(plane.shuffle, lambda context, value, source: _shuffle(context, value, source, None))
_in_cubes(plane.shuffle_xor, lambda context, value, mask: _shuffle(context, value, mask, ops.xor))
_in_cubes(plane.shuffle_up, lambda context, value, delta: _shuffle(context, value, delta, ops.sub))
_in_cubes(
    plane.shuffle_down, lambda context, value, delta: _shuffle(context, value, delta, ops.add)
)


def _atomic(
    context: Context, code: Opcode, array: Object, index: Object, *operands: Object
) -> Number | None:
    if not isinstance(array, ArrayValue):
        raise context.error(
            "An atomic takes an array and an index, as in cb.atomic.add(x, i, 1), but its "
            f"first argument is {describe(array)}."
        )
    element = array.element
    if array.space not in (Space.GLOBAL, Space.SHARED) or element.is_vector or element.bits < 16:
        raise context.error(
            "Atomics need a global or shared array of scalars of 16 bits or more, but "
            f"`{array.name}` is {describe(array)}."
        )
    if element.is_float and code in (ops.atomic_and, ops.atomic_or, ops.atomic_xor):
        raise context.error(
            f"This atomic needs an array of integers, but `{array.name}` holds {element}."
        )
    values = [stored(context, operand, element, f"`{array.name}`") for operand in operands]
    view = views.subscript(context, array, index)
    if view.shape:
        raise context.error(
            f"`{array.name}` is {describe(array)}, so an atomic needs a tuple of "
            f"{len(array.shape)} indices."
        )
    control.end_unit_unless(context, view.guard)

    def build(buffer: Buffer) -> Sequence[Value]:
        if code.result is None:
            return context.do(code, view.offset, *values, detail=buffer).results
        return [context.emit(code, view.offset, *values, detail=buffer)]

    old = memory.access(context, view, build)
    return Number(old[0], memory.holds_int(context, view)) if old else None


def _updating(code: Opcode) -> Lower:
    return lambda context, array, index, value: _atomic(context, code, array, index, value)


for _name in ("add", "sub", "min", "max", "and_", "or_", "xor", "exchange", "store"):
    lowers(getattr(atomic, _name))(_updating(getattr(ops, f"atomic_{_name.rstrip('_')}")))
lowers(atomic.load)(lambda context, array, index: _atomic(context, ops.atomic_load, array, index))
lowers(atomic.compare_exchange)(
    lambda context, array, index, expected, desired: _atomic(
        context, ops.atomic_compare_exchange, array, index, expected, desired
    )
)
