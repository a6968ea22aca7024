"""Merges the values that several control-flow paths give a variable, as a phi node does.

A *merge type* describes what those values have in common: their structure, the parts that are the
same on every path, and a type for each number that differs. Merge types form a lattice, in which
`widen` moves up and `Unusable` is the top. Each path passes its value out of its region with
`flatten`, and `rebuild` makes the merged value from the results.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from enum import Enum

from cubelet._frontend.building.promotion import (
    Typing,
    coerce,
    default_typing,
    from_size,
    from_truth,
    promote,
)
from cubelet._frontend.building.typed_builder import TypedBuilder
from cubelet._frontend.building.values import (
    NOTHING,
    ArrayValue,
    Literals,
    Number,
    Object,
    Size,
    Truth,
    Unusable,
    describe,
    is_constant,
    is_numeric,
    run_time_parts,
)
from cubelet._ir import ops, types
from cubelet._ir.builder import constant
from cubelet._ir.nodes import Buffer, Constant, Parameter, Value
from cubelet._lang.structs import assemble, fields_of
from cubelet._records import dataclass


@dataclass(frozen=True, eq=False, slots=True)
class Fixed:
    """A value that is the same on every path."""

    value: Object


@dataclass(frozen=True, slots=True)
class Numeric:
    """A scalar or a vector that differs between paths."""

    typing: Typing | None = None
    """The promoted type of those numbers that have one."""
    literals: Literals | None = None
    lanes: int | None = None
    in_expression: bool = False


@dataclass(frozen=True, eq=False, slots=True)
class Compound:
    """A struct or a view, with a merge type for each of its parts."""

    example: Object
    """A tuple, a dataclass or a view of the right kind."""
    parts: tuple[MergeType, ...]
    buffers: tuple[Buffer, ...] = ()


MergeType = Fixed | Numeric | Compound | Unusable


def _parts(value: Object) -> tuple[Object, ...] | None:
    if not isinstance(value, ArrayValue):
        return fields_of(value)
    sizes = value.selector, value.offset, value.lane_stride, *value.shape, *value.strides
    return from_truth(value.guard), *(from_size(each, is_natural=False) for each in sizes)


def _compound(value: Object, parts: list[MergeType]) -> MergeType:
    for part in parts:
        if isinstance(part, Unusable):
            return part
    return Compound(value, tuple(parts), value.buffers if isinstance(value, ArrayValue) else ())


def _same(a: Object, b: Object) -> bool:
    if isinstance(a, Number) and isinstance(b, Number):
        x, y = a.value, b.value
        if isinstance(x, Constant) and isinstance(y, Constant):
            return x.type is y.type and repr(x.value) == repr(y.value)
        return x is y and a.is_int == b.is_int
    if type(a) is type(b) and isinstance(a, int | float | str | range):
        return repr(a) == repr(b) if isinstance(a, float) else bool(a == b)
    return a is b


def of_region_result(builder: TypedBuilder, value: Object, outside: Object = NOTHING) -> MergeType:
    """Give the type that passes a value out of a region. `outside` is defined before the region."""
    if isinstance(value, Unusable):
        return value
    if _same(value, outside) or is_constant(value):
        return Fixed(value)
    if isinstance(value, Number):
        return Fixed(value) if isinstance(value.value, Parameter) else varying(builder, value)
    parts = _parts(value)
    if parts is not None:
        before = _parts(outside) or ()
        before = before if len(before) == len(parts) else (NOTHING,) * len(parts)
        return _compound(
            value, [of_region_result(builder, *pair) for pair in zip(parts, before, strict=True)]
        )
    if builder.can_leave_region(value):
        return Fixed(value)
    return Unusable(
        f"is {describe(value)}, which cannot leave the run-time branch or loop at line "
        f"{builder.line}. Use it inside, or make it before."
    )


def varying(builder: TypedBuilder, value: Object) -> MergeType:
    """Give the merge type in which every number of a value may change."""
    if is_numeric(value):
        return widen(builder, Numeric(), value)
    fields = fields_of(value)
    return _compound(value, [varying(builder, each) for each in fields]) if fields else Fixed(value)


def widen(
    builder: TypedBuilder, merge_type: MergeType, value: Object, in_expression: bool = False
) -> MergeType:
    """Give the least type that also covers `value`, which is `merge_type` itself if that does."""
    if isinstance(merge_type, Unusable) or (
        isinstance(merge_type, Fixed) and _same(merge_type.value, value)
    ):
        return merge_type
    if isinstance(value, Unusable):
        return value
    if isinstance(merge_type, Fixed):
        first = merge_type.value
        if first is NOTHING:
            return (
                varying(builder, value)
                if is_numeric(value) or fields_of(value)
                else _conflict(builder, None, value)
            )
        if is_numeric(first) and (is_numeric(value) or value is NOTHING):
            return widen(
                builder, widen(builder, Numeric(in_expression=in_expression), first), value
            )
        parts = _parts(first)
        if parts is None:
            return merge_type if value is NOTHING else _conflict(builder, first, value)
        expanded = _compound(first, [Fixed(part) for part in parts])
        widened = widen(builder, expanded, value, in_expression)
        return merge_type if widened is expanded else widened
    if isinstance(merge_type, Numeric):
        return merge_type if value is NOTHING else _widen_numeric(builder, merge_type, value)
    return _widen_compound(builder, merge_type, value, in_expression)


def _widen_numeric(builder: TypedBuilder, merge_type: Numeric, value: Object) -> MergeType:
    typing, literals, lanes = merge_type.typing, merge_type.literals, merge_type.lanes
    if isinstance(value, bool):
        value = Number(constant(value, types.boolean))
    if isinstance(value, int | float):
        literals = Literals.of(value).join(literals)
    elif not isinstance(value, Number):
        return _conflict(builder, _example(builder, merge_type), value)
    elif value.literals:
        literals = value.literals.join(literals)
    else:
        own = value.type.scalar, value.is_int
        typing = promote(builder, typing, own) if typing else own
        if typing is None or (value.type.is_vector and lanes not in (None, value.type.lanes)):
            return _conflict(builder, _example(builder, merge_type), value)
        lanes = value.type.lanes if value.type.is_vector else lanes
    widened = Numeric(typing, literals, lanes, merge_type.in_expression)
    if typing and typing[0] is types.u64 and literals and literals.low < 0:
        return _conflict(builder, Number(Value(types.u64)), literals.low)
    return merge_type if widened == merge_type else widened


def _widen_compound(
    builder: TypedBuilder, merge_type: Compound, value: Object, in_expression: bool
) -> MergeType:
    example = merge_type.example
    parts = (NOTHING,) * len(merge_type.parts) if value is NOTHING else _parts(value)
    if parts is None or len(parts) != len(merge_type.parts):
        return _conflict(builder, example, value)
    buffers = merge_type.buffers
    if value is not NOTHING:
        if type(value) is not type(example):
            return _conflict(builder, example, value)
        if isinstance(value, ArrayValue):
            if value.element is not example.element or value.space is not example.space:
                return _conflict(builder, example, value)
            buffers = tuple(dict.fromkeys(buffers + value.buffers))
    widened = [
        widen(builder, *pair, in_expression) for pair in zip(merge_type.parts, parts, strict=True)
    ]
    if buffers == merge_type.buffers and all(
        a is b for a, b in zip(widened, merge_type.parts, strict=True)
    ):
        return merge_type
    result = _compound(example, widened)
    return replace(result, buffers=buffers) if isinstance(result, Compound) else result


def _example(builder: TypedBuilder, merge_type: Numeric) -> Number:
    type, is_int = resolve(builder, merge_type)
    return Number(Value(type), is_int)


def _conflict(builder: TypedBuilder, a: Object, b: Object) -> Unusable:
    if isinstance(a, ArrayValue) and isinstance(b, ArrayValue):
        remedy = "Arrays can be merged only if their dtype, rank and memory space agree."
    elif is_numeric(a) and is_numeric(b):
        remedy = "No type holds both: cast them to one."
    elif isinstance(a, Enum) and isinstance(b, Enum):
        remedy = "To choose a member at run time, make the class an IntEnum."
    elif a is None or b is None:
        remedy = "Give it a value of the same kind on every path."
    else:
        remedy = "Only numbers, arrays and same-shaped tuples of them can depend on run-time data."
    return Unusable(
        f"is {describe(a)} on one path and {describe(b)} on another, after the run-time branch "
        f"or loop at line {builder.line}. {remedy}"
    )


def resolve(builder: TypedBuilder, merge_type: Numeric) -> Typing:
    """Choose the type of a merged number. If a path has a literal, that has at least 32 bits."""
    typing, literals = merge_type.typing, merge_type.literals
    if literals is not None:
        type = typing[0] if typing else types.boolean
        if type.is_float:
            if type.bits < (16 if merge_type.in_expression else 32):
                typing = builder.float_type, False
        elif literals.has_float or type.bits < 32:
            typing = default_typing(builder, literals)
        elif not literals.fit(type):
            typing = default_typing(
                builder, literals.join(Literals(type.minimum, type.maximum, False))
            )
            if typing[0].bits == type.bits:
                typing = types.i64, False
    assert typing is not None
    return (typing[0].vector(merge_type.lanes) if merge_type.lanes else typing[0]), typing[1]


def flatten(builder: TypedBuilder, merge_type: MergeType, value: Object) -> list[Value]:
    """Give the varying numbers of one path's value, converted to their merged types."""
    if isinstance(merge_type, Numeric):
        return [coerce(builder, 0 if value is NOTHING else value, resolve(builder, merge_type)[0])]
    if not isinstance(merge_type, Compound):
        return []
    parts = _parts(value) or _placeholders(merge_type)
    return [
        each
        for pair in zip(merge_type.parts, parts, strict=True)
        for each in flatten(builder, *pair)
    ]


def _placeholders(merge_type: Compound) -> tuple[Object, ...]:
    """Give the parts of an absent value. An array keeps its constant strides, for wide accesses."""
    strides = merge_type.example.strides if isinstance(merge_type.example, ArrayValue) else ()
    known = [each if isinstance(each, int) else NOTHING for each in strides]
    return *(NOTHING,) * (len(merge_type.parts) - len(known)), *known


def rebuild(
    builder: TypedBuilder, merge_type: MergeType, make: Callable[[types.Type], Value]
) -> Object:
    """Make a value of this type, taking its varying numbers from `make` in `flatten`'s order."""
    if isinstance(merge_type, Numeric):
        type, is_int = resolve(builder, merge_type)
        return Number(
            make(type), is_int, literals=None if merge_type.typing else merge_type.literals
        )
    if not isinstance(merge_type, Compound):
        return merge_type.value if isinstance(merge_type, Fixed) else merge_type
    parts = [rebuild(builder, part, make) for part in merge_type.parts]
    view = merge_type.example
    if not isinstance(view, ArrayValue):
        return assemble(view.__class__, parts)
    guard: Truth = parts[0].value if isinstance(parts[0], Number) else parts[0]
    sizes: list[Size] = [part.value if isinstance(part, Number) else part for part in parts[1:]]
    selector, offset, lane_stride, *axes = sizes
    shape, strides = tuple(axes[: len(view.shape)]), tuple(axes[len(view.shape) :])
    names = list(dict.fromkeys(buffer.name for buffer in merge_type.buffers))
    name = " or ".join(names if len(names) <= 4 else (names[0], "...", names[-1]))
    return ArrayValue(
        name, merge_type.buffers, selector, offset, shape, strides, guard, view.lanes, lane_stride
    )


def types_of(builder: TypedBuilder, merge_type: MergeType) -> list[types.Type]:
    if isinstance(merge_type, Compound):
        return [each for part in merge_type.parts for each in types_of(builder, part)]
    return [resolve(builder, merge_type)[0]] if isinstance(merge_type, Numeric) else []


def buffers_of(merge_type: MergeType) -> Iterator[Buffer]:
    if isinstance(merge_type, Compound):
        yield from merge_type.buffers
        for part in merge_type.parts:
            yield from buffers_of(part)
    elif isinstance(merge_type, Fixed):
        for value in run_time_parts(merge_type.value):
            yield from value.buffers if isinstance(value, ArrayValue) else ()


def choose(builder: TypedBuilder, condition: Truth, a: Object, b: Object) -> Object:
    """Emit `a if condition else b` without a branch, for two values that already exist."""
    if isinstance(condition, bool):
        return a if condition else b
    merge_type = widen(builder, Fixed(a), b, in_expression=True)
    if isinstance(merge_type, Unusable):
        raise builder.error(f"The value chosen here {merge_type.problem}")
    pairs = zip(flatten(builder, merge_type, a), flatten(builder, merge_type, b), strict=True)
    return rebuild(
        builder,
        merge_type,
        lambda type: builder.emit(ops.select, condition, *next(pairs), type=type),
    )
