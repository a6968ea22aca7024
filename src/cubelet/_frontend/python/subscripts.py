"""Evaluates `a[key]` on arrays, vectors, tuples and constants."""

from __future__ import annotations

import ast
from types import MappingProxyType

from cubelet._frontend.building import memory, merge_types, selection, views
from cubelet._frontend.building.promotion import integer_scalar, known_integer
from cubelet._frontend.building.values import (
    NOTHING,
    ArrayValue,
    Number,
    Object,
    Size,
    Truth,
    describe,
    is_constant,
    is_vector,
    spelled,
    to_python,
)
from cubelet._frontend.building.views import FromEnd
from cubelet._frontend.python import calls, expressions
from cubelet._frontend.python.context import Context
from cubelet._ir import ops


def evaluate_key(context: Context, node: ast.expr | None) -> Object:
    """Evaluate a subscript. A number that is written with a minus sign becomes a `FromEnd`."""
    if type(node) is ast.Name:
        return expressions.evaluate(context, node)
    match node:
        case None:
            return None
        case ast.Tuple(elements) if not any(isinstance(each, ast.Starred) for each in elements):
            return tuple(evaluate_key(context, each) for each in elements)
        case ast.List() | ast.ListComp():  # NumPy would pick several items, not one of each axis
            context.at(node)
            raise context.error("A list is not an index in a kernel. For an element write x[i, j].")
        case ast.Slice(lower, upper, step):
            bounds = evaluate_key(context, lower), evaluate_key(context, upper)
            return slice(*bounds, step and expressions.evaluate(context, step))
    value = expressions.evaluate(context, node)
    number = known_integer(value) if _is_negated(node) else None
    return FromEnd(number) if number is not None and number < 0 else value


def _is_negated(node: ast.expr) -> bool:
    """Whether it is written like `-r` or `-2 * r`. A negative `-1 + k` is just out of bounds."""
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult):
        return _is_negated(node.left)
    return isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub)


def unmarked(key: Object) -> Object:
    if type(key) is tuple:
        return tuple(map(unmarked, key))
    if isinstance(key, slice):
        return slice(*(to_python(unmarked(each)) for each in (key.start, key.stop, key.step)))
    return key.number if isinstance(key, FromEnd) else key


def get_item(context: Context, owner: Object, key: Object) -> Object:
    if type(owner) is tuple and type(key) is int and 0 <= key < len(owner):
        return owner[key]
    if isinstance(owner, ArrayValue):
        return memory.element_or_view(context, views.subscript(context, owner, key))
    key = unmarked(key)
    if method := calls.special_method(context, owner, "__getitem__"):
        return calls.call(context, method, [key])
    if is_vector(owner):
        return _lanes(context, owner, key)
    if isinstance(owner, tuple) and not isinstance(key, slice):
        position, holds = position_in(context, key, len(owner), "tuple")
        item = tuple_item(context, owner, position)
        return (
            item if isinstance(position, int) else merge_types.choose(context, holds, item, NOTHING)
        )
    if not (isinstance(owner, tuple | MappingProxyType) or is_constant(owner)) or isinstance(
        owner, Number | int | float
    ):
        raise context.error(
            f"Cannot index {describe(owner)}: only arrays, vectors and tuples take an index."
        )
    if not is_constant(key):
        raise context.not_constant(f"This subscript of {describe(owner)}", key)
    return calls.run_python(context, lambda: owner[to_python(key)])


def position_in(context: Context, key: Object, length: int, kind: str) -> tuple[Size, Truth]:
    """Give an index of a tuple or a vector, and whether it is valid. A constant may be negative."""
    key = integer_scalar(context, unmarked(key), f"The index of a {kind}")
    if isinstance(key, int):
        if not -length <= key < length:
            raise context.error(f"Index {spelled(key)} is out of range for a {kind} of {length}.")
        return key % length, True
    position, holds, shown = views.check_index(context, key, length)
    views.report_bounds(context, holds, f"a {kind}", [shown], [length])
    return position, holds


def tuple_item(context: Context, items: tuple[Object, ...], position: Size) -> Object:
    if isinstance(position, int):
        return items[position]
    return selection.item_at(context, items, position)


def _lanes(context: Context, vector: Number, key: Object) -> Number:
    count = vector.type.lanes
    if isinstance(key, slice):
        if not is_constant(key):
            raise context.not_constant("A slice of a vector", key)
        picked = calls.run_python(context, lambda: tuple(range(count)[key]))
        if not picked:
            raise context.error("This slice has no lanes, and a vector needs at least one.")
        type = vector.type.vector(len(picked))
        return Number(
            context.emit(ops.shuffle, vector.value, type=type, detail=picked), vector.is_int
        )
    return lane_at(context, vector, *position_in(context, key, count, "vector"))


def lane_at(context: Context, vector: Number, position: Size, holds: Truth) -> Number:
    value = context.emit(ops.extract, vector.value, position)
    return Number(
        value if holds is True else context.emit(ops.select, holds, value, 0), vector.is_int
    )
