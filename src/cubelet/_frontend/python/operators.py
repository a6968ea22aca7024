"""Applies Python's operators to any values: numbers, constants, tuples and users' classes."""

from __future__ import annotations

import ast
import dataclasses
import operator
from collections.abc import Callable, Sequence
from functools import partial
from types import MappingProxyType

from cubelet._frontend.building import arithmetic, comparisons, merge_types, sizes
from cubelet._frontend.building.promotion import dtype_typing, from_truth, known_integer
from cubelet._frontend.building.values import (
    ArrayValue,
    KernelObject,
    Method,
    Number,
    Object,
    Text,
    Truth,
    describe,
    is_constant,
    is_numeric,
    is_vector,
    one_element,
    to_python,
)
from cubelet._frontend.python import calls, dependencies, expressions, iteration, overloads
from cubelet._frontend.python.context import Context
from cubelet._frontend.python.ranges import Range
from cubelet._ir import ops
from cubelet._ir.opcode import Opcode
from cubelet._lang.dtypes import from_name, scalar_type
from cubelet._lang.structs import fields_of, is_frozen_dataclass

_MOST_LITERAL_BITS = 1 << 16
_COMPARED_BY_CONTENT = (Text | str, Range | range, MappingProxyType, Method)

Lowering = Callable[[Context, Object, Object], Number]


def _by(function: Callable[..., Number], code: Opcode) -> Lowering:
    return lambda context, a, b: function(context, code, a, b)


# The symbol, the name in `operator` and in special methods, and the meaning on numbers.
BINARY: dict[type[ast.AST], tuple[str, str, Lowering | None]] = {
    ast.Add: ("+", "add", _by(arithmetic.plain, ops.add)),
    ast.Sub: ("-", "sub", _by(arithmetic.plain, ops.sub)),
    ast.Mult: ("*", "mul", _by(arithmetic.plain, ops.mul)),
    ast.Div: ("/", "truediv", _by(arithmetic.floating, ops.div)),
    ast.FloorDiv: ("//", "floordiv", _by(arithmetic.divide, ops.floor_div)),
    ast.Mod: ("%", "mod", _by(arithmetic.divide, ops.floor_mod)),
    ast.Pow: ("**", "pow", arithmetic.power),
    ast.LShift: ("<<", "lshift", _by(arithmetic.shift, ops.shift_left)),
    ast.RShift: (">>", "rshift", _by(arithmetic.shift, ops.shift_right)),
    ast.BitAnd: ("&", "and", _by(arithmetic.bitwise, ops.and_)),
    ast.BitOr: ("|", "or", _by(arithmetic.bitwise, ops.or_)),
    ast.BitXor: ("^", "xor", _by(arithmetic.bitwise, ops.xor)),
    ast.MatMult: ("@", "matmul", None),
}
UNARY: dict[type[ast.AST], tuple[str, str, Callable[[Context, Object], Number]]] = {
    ast.USub: ("-", "neg", lambda context, a: arithmetic.plain(context, ops.neg, a)),
    ast.UAdd: ("+", "pos", arithmetic.positive),
    ast.Invert: ("~", "invert", arithmetic.invert),
}
_DIVISIONS = (ast.FloorDiv, ast.Mod)
_OF_INTEGERS = {
    kind: getattr(operator, f"__{BINARY[kind][1]}__")
    for kind in (ast.Add, ast.Sub, ast.Mult, ast.BitAnd, ast.BitOr, ast.BitXor, *_DIVISIONS)
}
"""The operators that always give an `int` for two of them, unless they divide by zero."""
COMPARISONS: dict[type[ast.AST], Opcode] = {
    ast.Eq: ops.eq,
    ast.NotEq: ops.ne,
    ast.Lt: ops.lt,
    ast.LtE: ops.le,
    ast.Gt: ops.gt,
    ast.GtE: ops.ge,
}


def _are_typed_numbers(a: Object, b: Object) -> bool:
    return is_numeric(a) and is_numeric(b) and (isinstance(a, Number) or isinstance(b, Number))


def binary(
    context: Context, kind: type[ast.AST], a: Object, b: Object, *, in_place: bool = False
) -> Object:
    if type(a) is int and type(b) is int and kind in _OF_INTEGERS and (b or kind not in _DIVISIONS):
        return _OF_INTEGERS[kind](a, b)  # this is most of the work in unrolled code
    symbol, name, lowering = BINARY[kind]
    result = overloads.binary(context, name, a, b, in_place)
    if result is not NotImplemented:
        return result
    if lowering and _are_typed_numbers(a, b):
        return lowering(context, a, b)
    if isinstance(a, tuple) and overloads.defines(context, a, name):
        raise context.error(
            f"`{symbol}` cannot combine {describe(a)} with {describe(b)}: its `__{name}__` "
            "returns NotImplemented."
        )
    if kind is ast.Add and isinstance(a, tuple) and isinstance(b, tuple):
        return (*a, *b)
    if (
        kind is ast.Add
        and isinstance(a, Text | str)
        and isinstance(b, Text | str)
        and not is_constant((a, b))
    ):
        return Text(
            tuple(
                part
                for each in (a, b)
                for part in (each.parts if isinstance(each, Text) else [each])
            )
        )
    for items, count in ((a, b), (b, a)):
        if (
            kind is ast.Mult
            and isinstance(items, tuple | str)
            and (times := known_integer(count)) is not None
        ):
            if advice := overloads.missing_reflection(context, name, a, b):
                raise context.error(f"In Python this repeats {describe(b)} as a tuple.{advice}")
            times = max(0, times) if items else 0
            context.count_copies(len(items) * times)
            return tuple.__mul__(items, times) if isinstance(items, tuple) else items * times
    remedy = "" if is_numeric(b) else overloads.missing_reflection(context, name, a, b)
    is_refused = remedy and is_numeric(a)
    if (
        is_refused
        or not is_constant((a, b))
        or isinstance(a, ArrayValue)
        or isinstance(b, ArrayValue)
    ):
        if isinstance(a, ArrayValue) or isinstance(b, ArrayValue):
            example = one_element(a, b)
            remedy = f" A kernel computes one element at a time: index the array, as in {example}."
            if is_vector(a) or is_vector(b):
                remedy = " To read a row as a vector, use cb.as_vectors(x, width)[i, 0]."
        elif a is None or b is None:
            remedy = " If None comes from a helper, that may lack a `return`."
        elif isinstance(a, str):
            remedy = " Use an f-string."
        raise context.error(f"`{symbol}` cannot combine {describe(a)} with {describe(b)}.{remedy}")
    if isinstance(a, int) and isinstance(b, int) and a and kind in (ast.Pow, ast.LShift):
        bits = b * (abs(a).bit_length() - 1) if kind is ast.Pow else b
        if bits > _MOST_LITERAL_BITS:
            raise context.limit(f"This integer would have more than {_MOST_LITERAL_BITS:,} bits.")
    return calls.run_python(
        context, partial(getattr(operator, f"__{name}__"), to_python(a), to_python(b))
    )


def unary(context: Context, kind: type[ast.AST], operand: Object) -> Object:
    symbol, name, lowering = UNARY[kind]
    if method := calls.special_method(context, operand, f"__{name}__"):
        return calls.call(context, method, [])
    if isinstance(operand, Number) or (kind is ast.Invert and isinstance(operand, bool)):
        return lowering(context, operand)
    if not is_constant(operand):
        raise context.error(f"`{symbol}` needs a number, not {describe(operand)}.")
    return calls.run_python(context, partial(getattr(operator, name), operand))


def relate(context: Context, kind: type[ast.AST], a: Object, b: Object) -> Object:
    """Evaluate one operator of a chained comparison."""
    if kind in COMPARISONS:
        return compare(context, COMPARISONS[kind], a, b)
    holds = _identical(context, a, b) if kind in (ast.Is, ast.IsNot) else _contains(context, b, a)
    return from_truth(sizes.negate(context, holds) if kind in (ast.IsNot, ast.NotIn) else holds)


def _same_dtype(context: Context, a: Object, b: Object) -> bool | None:
    """Whether two dtypes name one type, however spelled; None unless that is the question."""
    if scalar_type(a) or scalar_type(b):  # as in NumPy, a dtype equals its name
        a, b = from_name(a), from_name(b)
    first, second = dtype_typing(context, a), dtype_typing(context, b)
    if first is None or second is None:
        return None
    return first[0] is second[0]


def compare(context: Context, code: Opcode, a: Object, b: Object) -> Object:
    if type(a) is int and type(b) is int:
        return comparisons.PYTHON[code](a, b)
    is_equality = code in (ops.eq, ops.ne)
    mirrored = comparisons.MIRRORED.get(code, code)
    result = overloads.comparison(context, code.name, mirrored.name, a, b)
    if result is not NotImplemented:
        return result
    if _are_typed_numbers(a, b):
        return comparisons.compare(context, code, a, b)
    if isinstance(a, ArrayValue) or isinstance(b, ArrayValue):
        example = one_element(a, b)
        raise context.error(f"Arrays cannot be compared. Compare elements, as in {example} < 1.")
    if is_equality and (same := _same_dtype(context, a, b)) is not None:
        return same == (code is ops.eq)
    if is_constant((a, b)):
        if type(a) is type(b) and a is not b:
            dependencies.track_whole(context, (a, b), ["__eq__"])
        return calls.run_python(
            context, partial(comparisons.PYTHON[code], to_python(a), to_python(b))
        )
    if isinstance(a, tuple) and isinstance(b, tuple):
        return from_truth(_compare_tuples(context, code, a, b))
    if type(a) is type(b) and is_frozen_dataclass(type(a)):
        parameters = a.__dataclass_params__
        if parameters.eq if is_equality else parameters.order:
            compared = [field.name for field in dataclasses.fields(a) if field.compare]
            left, right = ([getattr(each, name) for name in compared] for each in (a, b))
            return from_truth(_compare_tuples(context, code, left, right))
    elif is_equality and not any(
        isinstance(a, kinds) and isinstance(b, kinds) for kinds in _COMPARED_BY_CONTENT
    ):
        return (a is b) == (code is ops.eq)
    raise context.error(f"Cannot compare {describe(a)} with {describe(b)}.")


def _compare_tuples(
    context: Context, code: Opcode, a: Sequence[Object], b: Sequence[Object]
) -> Truth:
    """Compare lexicographically: the first pair that differs decides, or else the lengths do."""
    result: Truth = comparisons.PYTHON[code](len(a), len(b))
    is_equality = code in (ops.eq, ops.ne)
    if is_equality and len(a) != len(b):
        return result
    for x, y in reversed(list(zip(a, b, strict=False))):
        equal = expressions.truth(context, compare(context, ops.eq, x, y))
        if code is ops.eq:
            result = sizes.both(context, equal, result)
        elif equal is not True:
            decided = is_equality or expressions.truth(context, compare(context, code, x, y))
            result = expressions.truth(
                context, merge_types.choose(context, equal, from_truth(result), from_truth(decided))
            )
    return result


def _identical(context: Context, a: Object, b: Object) -> Truth:
    for value, other in ((a, b), (b, a)):
        if isinstance(value, Number) and value.type.is_bool and isinstance(other, bool):
            return expressions.truth(context, comparisons.compare(context, ops.eq, value, other))
    if a is not b and all(isinstance(each, KernelObject | int | float) for each in (a, b)):
        if any(isinstance(each, Number | ArrayValue) for each in (a, b)) and not any(
            isinstance(each, bool) for each in (a, b)
        ):
            raise context.error(
                "`is` cannot tell run-time values apart. Compare numbers with `==`."
            )
    if a is not b and type(a) is type(b) and fields_of(a) and not is_constant((a, b)):
        raise context.error("`is` cannot tell run-time values apart. Compare them with `==`.")
    return a is b


def _contains(context: Context, container: Object, item: Object) -> Truth:
    def equals(other: Object) -> Object:
        return compare(context, ops.eq, item, other)

    if method := calls.special_method(context, container, "__contains__"):
        return expressions.truth(context, calls.call(context, method, [item]))
    if isinstance(container, str | bytes | range | MappingProxyType) and is_constant(item):
        return bool(calls.run_python(context, lambda: to_python(item) in container))
    is_integer = isinstance(item, int) or (isinstance(item, Number) and item.type.is_integer)
    if isinstance(container, range | Range) and is_integer and container.step == 1:
        above = expressions.truth(context, compare(context, ops.ge, item, container.start))
        return sizes.both(
            context,
            above,
            expressions.truth(context, compare(context, ops.lt, item, container.stop)),
        )
    if not isinstance(container, tuple | frozenset):
        return expressions.truth(context, iteration.search(context, container, equals))
    found: Truth = False

    def visit(other: Object) -> None:
        nonlocal found
        found = sizes.either(context, found, expressions.truth(context, equals(other)))

    iteration.repeat(context, iteration.unpack(context, container), visit)
    return found
