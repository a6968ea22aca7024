"""Evaluates expressions, by dispatching on the type of each syntax node."""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence
from types import MappingProxyType
from typing import Any

from cubelet._frontend.building import arithmetic, sizes
from cubelet._frontend.building.promotion import from_truth
from cubelet._frontend.building.values import (
    ArrayValue,
    KernelObject,
    Method,
    Number,
    Object,
    Partial,
    Truth,
    Unusable,
    describe,
    is_constant,
    to_python,
)
from cubelet._frontend.python import (
    assignment,
    attributes,
    calls,
    control,
    global_values,
    iteration,
    operators,
    starred,
    subscripts,
    text,
)
from cubelet._frontend.python.context import Closure, Context
from cubelet._frontend.python.ranges import Counter, Range
from cubelet._ir.nodes import Constant


def evaluate(context: Context, node: ast.expr) -> Object:
    context.at(node)
    if type(node) is ast.Name:  # half of all expressions
        return global_values.look_up(context, node.id)
    handler = _HANDLERS.get(type(node))
    if handler is None:
        raise context.error(
            "This kind of expression cannot be used in a kernel. If all its inputs are "
            "compile-time values, wrap it in cb.comptime(...)."
        )
    return handler(context, node)


def usable(context: Context, value: Object) -> Object:
    if isinstance(value, Unusable):
        raise context.error(f"The result here {value.problem}")
    return value


def truth(context: Context, value: Object) -> Truth:
    if type(value) is bool:
        return value
    if isinstance(value, Number):
        if value.type.is_vector:
            raise context.error(
                "A vector is neither true nor false. Use .any() or .all(), or choose lane by "
                "lane with cb.select."
            )
        if isinstance(value.value, Constant):
            return bool(value.value.value)
        return arithmetic.nonzero(context, value)
    for name in ("__bool__", "__len__"):
        if method := calls.special_method(context, value, name):
            return truth(context, calls.call(context, method, []))
    if isinstance(value, Range):
        return Counter(context, value).is_nonempty()
    if isinstance(value, KernelObject) and not isinstance(value, Closure | Method | Partial):
        remedy = (
            " Test an element, len(x), or `x is not None`." if isinstance(value, ArrayValue) else ""
        )
        raise context.error(f"Cannot tell whether {describe(value)} is true.{remedy}")
    return bool(value)


def condition(context: Context, node: ast.expr) -> Truth:
    """Give an expression's truth. The operands of `and` and `or` may differ in type here."""
    if isinstance(node, ast.BoolOp):
        value = _short_circuit(context, node, lambda each: from_truth(condition(context, each)))
    else:
        value = evaluate(context, node)
    context.at(node)
    return truth(context, value)


def sequence(context: Context, nodes: Sequence[ast.expr]) -> list[Object]:
    values: list[Object] = []
    for node in nodes:
        if isinstance(node, ast.Starred):
            spread = starred.with_written_length(context, evaluate(context, node.value))
            values += iteration.unpack(context, spread)
        else:
            values.append(evaluate(context, node))
    return values


def closure(context: Context, node: ast.Lambda | ast.FunctionDef) -> Closure:
    pairs = zip(node.args.kwonlyargs, node.args.kw_defaults, strict=True)
    defaults = tuple(sequence(context, node.args.defaults))
    keywords = {each.arg: evaluate(context, default) for each, default in pairs if default}
    return Closure(node, context.frame, defaults, keywords)


def _constant(context: Context, node: ast.Constant) -> Object:
    if isinstance(node.value, complex):
        raise context.error(
            "Kernels have no complex numbers. Use a pair of floats, in a NamedTuple."
        )
    return node.value


def _binary(context: Context, node: ast.BinOp) -> Object:
    # A long sum is a left-deep tree, which may be deeper than Python's recursion limit.
    spine = [node]
    while isinstance(spine[-1].left, ast.BinOp):
        spine.append(spine[-1].left)
    value = evaluate(context, spine[-1].left)
    for each in reversed(spine):
        right = evaluate(context, each.right)
        context.at(each)
        value = operators.binary(context, type(each.op), value, right)
    return value


def _unary(context: Context, node: ast.UnaryOp) -> Object:
    if isinstance(node.op, ast.Not):
        return from_truth(sizes.negate(context, condition(context, node.operand)))
    operand = evaluate(context, node.operand)
    context.at(node)
    return operators.unary(context, type(node.op), operand)


def _unless_decided(
    context: Context, value: Object, deciding: bool, rest: Callable[[], Object]
) -> Object:
    """Short-circuit: give `value` if its truth is `deciding`, and otherwise `rest()`."""
    holds = truth(context, value)
    is_bool = isinstance(value, Number) and value.type.is_bool
    arms = [lambda: deciding if is_bool else value, rest]
    return control.expression_branch(context, holds, *(arms if deciding else arms[::-1]))


def _short_circuit(
    context: Context, node: ast.BoolOp, operand: Callable[[ast.expr], Object]
) -> Object:
    def chain(nodes: Sequence[ast.expr]) -> Object:
        if len(nodes) == 1:
            return operand(nodes[0])
        split = 1 if len(nodes) <= control.MOST_NESTED else len(nodes) // 2
        value = chain(nodes[:split])
        context.at(node)
        return _unless_decided(
            context, value, isinstance(node.op, ast.Or), lambda: chain(nodes[split:])
        )

    return chain(node.values)


def _compare(context: Context, node: ast.Compare) -> Object:
    def link(position: int, left: Object) -> Object:
        other = node.comparators[position]
        right = left if position == 0 and _repeats(node.left, other) else evaluate(context, other)
        context.at(node)
        result = operators.relate(context, type(node.ops[position]), left, right)
        if position + 1 == len(node.ops):
            return result
        return _unless_decided(context, result, False, lambda: link(position + 1, right))

    return link(0, evaluate(context, node.left))


def _repeats(first: ast.expr, second: ast.expr) -> bool:
    """Whether a comparison is of one element with itself, as in the NaN test `x[i] != x[i]`."""
    return (
        isinstance(first, ast.Subscript)
        and isinstance(second, ast.Subscript)
        and ast.dump(first) == ast.dump(second)
        and not any(isinstance(each, ast.Call | ast.NamedExpr) for each in ast.walk(first))
    )


def _conditional(context: Context, node: ast.IfExp) -> Object:
    holds = condition(context, node.test)
    context.at(node)
    return control.expression_branch(
        context, holds, lambda: evaluate(context, node.body), lambda: evaluate(context, node.orelse)
    )


def _named(context: Context, node: ast.NamedExpr) -> Object:
    value = evaluate(context, node.value)
    with context.entering(context.frame.scope):
        assignment.bind(context, node.target.id, value)
    return value


def _attribute(context: Context, node: ast.Attribute) -> Object:
    owner = evaluate(context, node.value)
    context.at(node)
    return attributes.get_attribute(context, owner, attributes.mangled(context, node.attr))


def _subscript(context: Context, node: ast.Subscript) -> Object:
    owner = evaluate(context, node.value)
    key = subscripts.evaluate_key(context, node.slice)
    context.at(node)
    return subscripts.get_item(context, owner, key)


def _key(context: Context, node: ast.expr) -> Object:
    key = evaluate(context, node)
    if not is_constant(key):
        raise context.not_constant("A key", key)
    try:
        hash(converted := to_python(key))
    except TypeError:
        raise context.error(
            f"A key or an item of a set cannot be {describe(key)}, which has no hash. Use a "
            "number, a string or a tuple of those."
        ) from None
    return converted


def _dictionary(context: Context, node: ast.Dict) -> Object:
    entries: dict[Object, Object] = {}
    for key, value in zip(node.keys, node.values, strict=True):
        entries.update(
            {_key(context, key): evaluate(context, value)} if key else calls.mapping(context, value)
        )
    return MappingProxyType(entries)


def _comprehension(context: Context, node: ast.ListComp) -> Object:
    return tuple(iteration.unpack(context, iteration.generator(context, node)))


_HANDLERS: dict[type[ast.expr], Callable[[Context, Any], Object]] = {
    ast.Constant: _constant,
    ast.BinOp: _binary,
    ast.UnaryOp: _unary,
    ast.BoolOp: lambda context, node: _short_circuit(
        context, node, lambda each: evaluate(context, each)
    ),
    ast.Compare: _compare,
    ast.IfExp: _conditional,
    ast.NamedExpr: _named,
    ast.Attribute: _attribute,
    ast.Subscript: _subscript,
    ast.Call: lambda context, node: usable(context, calls.call_expression(context, node)),
    ast.Lambda: closure,
    ast.Tuple: lambda context, node: tuple(sequence(context, node.elts)),
    ast.List: lambda context, node: tuple(sequence(context, node.elts)),
    ast.Set: lambda context, node: frozenset(_key(context, each) for each in node.elts),
    ast.Dict: _dictionary,
    ast.ListComp: _comprehension,
    ast.GeneratorExp: lambda context, node: iteration.once(
        context, iteration.generator(context, node)
    ),
    ast.JoinedStr: lambda context, node: text.formatted(context, node),
}
