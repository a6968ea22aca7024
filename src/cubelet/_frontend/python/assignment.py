"""Assigns to a target: a name, a tuple of targets, or an element, row or lane."""

from __future__ import annotations

import ast
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from cubelet._frontend.building import memory, sizes, views
from cubelet._frontend.building.promotion import stored
from cubelet._frontend.building.values import ArrayValue, Number, Object, describe, is_vector
from cubelet._frontend.python import calls, expressions, iteration, subscripts
from cubelet._frontend.python.context import Context
from cubelet._ir import ops
from cubelet._ir.nodes import Constant
from cubelet._ir.reports import Fault, Field, Message


class Place(NamedTuple):
    """A target whose indices have been evaluated and checked, once."""

    get: Callable[[], Object]
    set: Callable[[Object], object]


def bind(context: Context, name: str, value: Object) -> None:
    if isinstance(value, Number) and not value.value.name and not isinstance(value.value, Constant):
        value.value.name = name
    context.frame.variables[name] = value


def assign(context: Context, target: ast.expr, value: Object) -> None:
    if isinstance(target, ast.Name):
        bind(context, target.id, value)
    elif isinstance(target, (ast.Tuple, ast.List)):
        context.at(target)
        _unpack(context, target.elts, value)
    else:
        found = place(context, target)
        context.at(target)
        found.set(value)


def _unpack(context: Context, targets: list[ast.expr], value: Object) -> None:
    starred = next((at for at, each in enumerate(targets) if isinstance(each, ast.Starred)), None)
    if starred is None and isinstance(value, ArrayValue) and value.shape:
        value = _rows(context, value, len(targets))
    items = list(iteration.unpack(context, value))
    spare = len(items) - len(targets) + 1
    if starred is not None and spare >= 0:
        items[starred : starred + spare] = [tuple(items[starred : starred + spare])]
    if len(items) != len(targets):
        raise context.error(f"Cannot unpack {len(items)} values into {len(targets)} targets.")
    for target, item in zip(targets, items, strict=True):
        assign(context, target.value if isinstance(target, ast.Starred) else target, item)


def _rows(context: Context, view: ArrayValue, count: int) -> Object:
    """Give the items that `a, b, c = x[i]` unpacks."""
    if isinstance(view.shape[0], int):
        return view
    text = "cannot unpack ", Field(), f" items of `{view.name}` into {count} targets"
    rows = _counted_rows(context, view, count, Message(text))
    return tuple(memory.element_or_view(context, row) for row in rows)


def _counted_rows(
    context: Context, view: ArrayValue, count: int, message: Message
) -> list[ArrayValue]:
    """Give the first `count` rows of a view, and check at run time that it has just that many."""
    length = view.shape[0]
    if not isinstance(length, int):
        fits = sizes.test(context, ops.eq, length, count)
        context.report(fits, Fault("bounds", message), length)
        if context.options.checked:
            view = replace(view, guard=sizes.both(context, view.guard, fits))
    return [views.row(context, view, at) for at in range(count)]


def _store(context: Context, view: ArrayValue, value: Object) -> None:
    """Store an element, or a row from a tuple or a vector, as in `x[i] = a, b, c`."""
    is_spread = is_vector(value) and len(view.shape) == 1 and not view.lanes
    if not (view.shape and (isinstance(value, tuple) or is_spread)):
        memory.store(context, view, value)
        return
    items, length = iteration.unpack(context, value), view.shape[0]
    if isinstance(length, int) and length != len(items):
        raise context.error(f"Cannot store {len(items)} values in {length} items of `{view.name}`.")
    text = f"cannot store {len(items)} values in ", Field(), f" items of `{view.name}`"
    rows = _counted_rows(context, view, len(items), Message(text))
    for row, item in zip(rows, items, strict=True):
        _store(context, row, item)


def place(context: Context, target: ast.expr) -> Place:
    if isinstance(target, ast.Name):
        return Place(
            lambda: expressions.evaluate(context, target), lambda new: bind(context, target.id, new)
        )
    if not isinstance(target, ast.Subscript):
        context.at(target)
        raise context.error(
            "Attributes cannot be assigned in a kernel, where objects are values. Make a new one, "
            "with its class, `_replace` or dataclasses.replace."
        )
    owner, is_element = _owner(context, target.value)
    key = subscripts.evaluate_key(context, target.slice)
    context.at(target)
    if isinstance(owner, ArrayValue):
        view = (views.lane if is_element else views.subscript)(context, owner, key)
        return Place(
            lambda: memory.element_or_view(context, view),
            lambda new: _store(context, view, new),
        )
    if is_vector(owner):
        return _lane(context, target.value, owner, key)
    if method := calls.special_method(context, owner, "__setitem__"):
        return Place(
            lambda: subscripts.get_item(context, owner, key),
            lambda new: calls.call(context, method, [subscripts.unmarked(key), new]),
        )
    remedy = (
        " For a small array that changes, use cb.local(shape, dtype)."
        if isinstance(owner, tuple)
        else ""
    )
    kind = "a tuple or a list" if type(owner) is tuple else describe(owner)
    raise context.error(f"Cannot assign to an item of {kind}.{remedy}")


def _owner(context: Context, node: ast.expr) -> tuple[Object, bool]:
    """Give what a target subscripts, and whether that is a vector in memory, as in `xv[i][k]`."""
    if not isinstance(node, ast.Subscript):
        return expressions.evaluate(context, node), False
    outer = expressions.evaluate(context, node.value)
    key = subscripts.evaluate_key(context, node.slice)
    context.at(node)
    if isinstance(outer, ArrayValue) and outer.lanes:
        view = views.subscript(context, outer, key)
        return view, not view.shape
    return subscripts.get_item(context, outer, key), False


def _lane(context: Context, node: ast.expr, vector: Number, key: Object) -> Place:
    frame = context.frame
    if not isinstance(node, ast.Name) or node.id not in frame.liveness.locals:
        raise context.error(
            "Vectors are values, so only a lane of one of the function's own variables can be "
            "assigned. Copy the vector to a variable first."
        )
    name = node.id
    if name in frame.arguments and (
        name not in frame.liveness.rebound or frame.arguments[name] is vector
    ):
        raise context.error(
            f"Vectors are values, so the caller would not see this change to the parameter "
            f"`{name}`. Copy it to another variable, change that, and return it."
        )
    position, holds = subscripts.position_in(context, key, vector.type.lanes, "vector")

    def set(new: Object) -> None:
        lane = stored(context, new, vector.type.scalar, f"a lane of `{name}`")
        # A wide index may have wrapped into range when it was narrowed.
        at = (
            position
            if holds is True
            else context.emit(ops.select, holds, position, -1, type=context.int_type)
        )
        bind(context, name, Number(context.emit(ops.insert, vector.value, at, lane), vector.is_int))

    return Place(lambda: subscripts.lane_at(context, vector, position, holds), set)
