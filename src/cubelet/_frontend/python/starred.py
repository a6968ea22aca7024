"""Unpacks `*view` in a call, where the view's length is known only at run time.

The number of items is deduced from the slice as written, or from the callee's parameters, and is
checked at run time.
"""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from cubelet._frontend.building import sizes
from cubelet._frontend.building.values import ArrayValue, KernelObject, Method, Object
from cubelet._frontend.python import iteration
from cubelet._frontend.python.context import Closure, Context
from cubelet._frontend.source import hints
from cubelet._ir import ops
from cubelet._ir.nodes import Constant, Value
from cubelet._ir.reports import Fault, Field, Message
from cubelet._records import dataclass

_DEPTH = 16
"""How many operations back a length is followed."""


@dataclass(frozen=True, eq=False, slots=True)
class Spread(KernelObject):
    """All the items of a view, as arguments of a function that can loop over them."""

    view: ArrayValue


def arguments(
    context: Context, call: ast.Call, function: Object, items: Object
) -> Sequence[Object]:
    """Give the arguments that `*items` passes in a call of `function`."""
    if _has_run_time_length(items) and (function is min or function is max):
        return [Spread(items)]
    items = with_written_length(context, items)
    if _has_run_time_length(items) and (count := _missing_arguments(call, function)):
        items = _with_length(context, items, count)
    return iteration.unpack(context, items)


def with_written_length(context: Context, items: Object) -> Object:
    """Give a slice such as `x[i : i + 3]` its written length, and check that at run time."""
    if _has_run_time_length(items):
        terms = _unclamped(items.shape[0], _DEPTH)
        if (count := terms.pop(None, 0)) > 0 and not any(terms.values()):
            return _with_length(context, items, count)
    return items


def _has_run_time_length(items: Object) -> bool:
    return isinstance(items, ArrayValue) and bool(items.shape) and isinstance(items.shape[0], Value)


def _with_length(context: Context, view: ArrayValue, count: int) -> ArrayValue:
    length, *others = view.shape
    fits = sizes.test(context, ops.eq, length, count)
    text = f"this takes {count} items of `{view.name}`, but there are ", Field()
    context.report(fits, Fault("bounds", Message(text)), length)
    guard = sizes.both(context, view.guard, fits) if context.options.checked else view.guard
    return replace(view, shape=(count, *others), guard=guard)


def _unclamped(value: Value, depth: int) -> Counter[object]:
    """Express a length as a linear combination, ignoring clamps. The constant's key is None."""
    if isinstance(value, Constant):
        return Counter({None: value.value})
    op = value.source
    if op is None or not depth or not value.type.is_integer or value.type.is_vector:
        return Counter({value: 1})
    if op.code in (ops.min_, ops.max_, ops.cast):
        return _unclamped(op.operands[0], depth - 1)
    if op.code not in (ops.add, ops.sub, ops.mul, ops.floor_div):
        return Counter({value: 1})
    a, b = (_unclamped(each, depth - 1) for each in op.operands)
    if op.code in (ops.add, ops.sub):
        (a.update if op.code is ops.add else a.subtract)(b)
        return Counter({key: count for key, count in a.items() if count})
    if op.code is ops.mul:
        for terms, factor in ((a, b), (b, a)):
            if factor.keys() <= {None}:
                return Counter({key: count * factor[None] for key, count in terms.items()})
    elif {*a, *b} <= {None} and b[None]:
        return Counter({None: a[None] // b[None]})
    return Counter({(op.code, frozenset(a.items()), frozenset(b.items())): 1})


def _missing_arguments(call: ast.Call, function: Object) -> int | None:
    """Count the items that the call's one starred argument must give, if that is determined."""
    given = len(call.args) - 1
    if sum(isinstance(each, ast.Starred) for each in call.args) > 1:
        return None
    if isinstance(function, Method):
        function, given = function.function, given + 1
    if isinstance(function, Closure):
        taken = function.node.args
        names = [each.arg for each in (*taken.posonlyargs, *taken.args)]
        optional = names[len(names) - len(function.defaults) :] + ["*"] * bool(taken.vararg)
    else:
        try:
            parameters = hints.signature(function).parameters.values()
        except (TypeError, ValueError):
            return None
        positional = [each for each in parameters if each.kind < each.KEYWORD_ONLY]
        names = [each.name for each in positional]
        optional = [
            each.name
            for each in positional
            if each.default is not each.empty or each.kind is each.VAR_POSITIONAL
        ]
    named = {each.arg for each in call.keywords}
    if None in named or set(optional) - named:
        return None
    return max(0, len(set(names) - named) - given)
