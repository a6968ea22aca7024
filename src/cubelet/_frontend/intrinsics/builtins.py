"""Lowers Python's builtins, and parts of `operator`, `functools` and `dataclasses`."""

from __future__ import annotations

import ast
import dataclasses
import functools
import math
import operator
import typing
from collections.abc import Callable
from types import MappingProxyType

from cubelet._frontend.building import arithmetic, merge_types, sizes
from cubelet._frontend.building.promotion import convert, from_size, from_truth, integer_scalar
from cubelet._frontend.building.values import (
    NOTHING,
    ArrayValue,
    KernelObject,
    Number,
    Object,
    Partial,
    Size,
    describe,
    is_constant,
    is_numeric,
    is_vector,
    one_element,
)
from cubelet._frontend.captures import ABSENT
from cubelet._frontend.intrinsics.registry import lowers
from cubelet._frontend.python import (
    attributes,
    calls,
    expressions,
    iteration,
    operators,
    overloads,
    ranges,
    starred,
    structs,
    subscripts,
    text,
)
from cubelet._frontend.python.context import Context
from cubelet._frontend.python.iteration import Items
from cubelet._ir import ops
from cubelet._ir.nodes import Flag
from cubelet._ir.opcode import Opcode
from cubelet._lang.dtypes import dtype_class

lowers(super)(attributes.make_super)
lowers(range)(ranges.make_range)
lowers(isinstance)(structs.is_instance)
lowers(dataclasses.replace)(structs.replace_fields)
lowers(object.__setattr__)(structs.set_field)
lowers(typing.cast)(lambda context, kind, value, /: value)


def _unless_typed(context: Context, function: Callable[..., Object], value: Object) -> Object:
    """Call a builtin of one argument on anything but a typed number."""
    if method := calls.special_method(context, value, f"__{function.__name__}__"):
        return calls.call(context, method, [])
    if not is_constant(value):
        remedy = (
            f" Index it first, as in {one_element(value)}." if isinstance(value, ArrayValue) else ""
        )
        raise context.error(f"{function.__name__}() cannot take {describe(value)}.{remedy}")
    return calls.python_call(context, function, [value])


@lowers(int)
def _int(context: Context, value: Object = 0, /) -> Object:
    if isinstance(value, float) and not math.isfinite(value):
        return convert(context, value, (context.int_type, True))
    if isinstance(value, Number):
        return convert(context, value, (context.int_type, True))
    return _unless_typed(context, int, value)


@lowers(float)
def _float(context: Context, value: Object = 0.0, /) -> Object:
    if isinstance(value, Number):
        return convert(context, value, (context.float_type, False))
    return _unless_typed(context, float, value)


@lowers(bool)
def _bool(context: Context, value: Object = False, /) -> Object:
    if is_vector(value):
        return Number(arithmetic.nonzero(context, value))
    return from_truth(expressions.truth(context, value))


@lowers(abs)
def _abs(context: Context, value: Object, /) -> Object:
    if isinstance(value, Number):
        return arithmetic.plain(context, ops.abs_, value)
    return _unless_typed(context, abs, value)


def to_integer(context: Context, rounding: Opcode, number: Object) -> Number:
    if isinstance(number, Number) and not number.type.is_float:
        return arithmetic.positive(context, number)
    return convert(
        context, arithmetic.floating(context, rounding, number), (context.int_type, True)
    )


@lowers(divmod)
def _divmod(context: Context, a: Object, b: Object, /) -> Object:
    result = overloads.binary(context, "divmod", a, b, in_place=False)
    if result is not NotImplemented:
        return result
    return operators.binary(context, ast.FloorDiv, a, b), operators.binary(context, ast.Mod, a, b)


@lowers(pow)
def _pow(context: Context, base: Object, exp: Object, mod: Object = None) -> Object:
    if mod is None:
        return operators.binary(context, ast.Pow, base, exp)
    if method := calls.special_method(context, base, "__pow__"):
        return calls.call(context, method, [exp, mod])
    if not is_constant((base, exp, mod)):
        raise context.not_constant("Each argument of pow with a modulus", (base, exp, mod))
    return calls.python_call(context, pow, [base, exp, mod])


@lowers(len)
def _len(context: Context, value: Object, /) -> Object:
    if method := calls.special_method(context, value, "__len__"):
        return calls.call(context, method, [])
    if isinstance(value, tuple | MappingProxyType):
        return len(value)
    if (
        (isinstance(value, ArrayValue) and value.shape)
        or is_vector(value)
        or isinstance(value, ranges.Range)
    ):
        return from_size(iteration.items(context, value).count)
    if isinstance(value, KernelObject):
        raise context.error(f"len() cannot take {describe(value)}, which has no length.")
    return _unless_typed(context, len, value)


def _extreme(code: Opcode, better: Opcode) -> Callable[..., Object]:
    def lower(
        context: Context,
        first: Object,
        /,
        *others: Object,
        key: Object = None,
        default: Object = NOTHING,
    ) -> Object:
        def keyed(item: Object) -> tuple[Object, ...]:
            return (item,) if key is None else (item, calls.call(context, key, [item]))

        def pick(best: tuple[Object, ...], item: tuple[Object, ...]) -> Object:
            pair = best[0], item[0]
            if (
                key is None
                and all(map(is_numeric, pair))
                and any(isinstance(each, Number) for each in pair)
                and not any(
                    overloads.defines(context, x, name) for x in pair for name in ("lt", "gt")
                )
            ):
                return (arithmetic.plain(context, code, *pair),)
            wins = expressions.truth(
                context, operators.compare(context, better, item[-1], best[-1])
            )
            return merge_types.choose(context, wins, item, best)

        def step(state: Object, item: Object) -> Object:
            seen, best = state
            item = keyed(item)
            if seen is False:
                return True, item
            return True, merge_types.choose(
                context, expressions.truth(context, seen), pick(best, item), item
            )

        given = first, *others
        if any(isinstance(each, starred.Spread) for each in given):
            iterables = [
                each.view if isinstance(each, starred.Spread) else (each,) for each in given
            ]
        elif others:
            return functools.reduce(pick, map(keyed, others), keyed(first))[0]
        else:
            iterables = [first]
        state: Object = False, NOTHING
        for iterable in iterables:
            state = iteration.fold(context, iterable, state, step)
        seen, best = state
        seen = expressions.truth(context, seen)
        if default is not NOTHING:
            return default if seen is False else merge_types.choose(context, seen, best[0], default)
        if seen is False:
            raise context.error(f"{code.name}() needs at least one item, or a default.")
        context.require(seen, "bounds", f"{code.name}() of no items")
        return best[0]

    return lower


lowers(min)(_extreme(ops.min_, ops.lt))
lowers(max)(_extreme(ops.max_, ops.gt))


def _accumulate(context: Context, kind: type[ast.AST], iterable: Object, start: Object) -> Object:
    def step(total: Object, item: Object) -> Object:
        if isinstance(total, int | float) and isinstance(item, Number):
            # The literal widens a narrow item, as it would a variable in a loop.
            merge_type = merge_types.widen(
                context, merge_types.Fixed(int(total) if isinstance(total, bool) else total), item
            )
            if isinstance(merge_type, merge_types.Numeric):
                type, is_int = merge_types.resolve(context, merge_type)
                item = Number(context.cast(item.value, type, Flag.IMPLICIT), is_int)
        return operators.binary(context, kind, total, item)

    return iteration.fold(context, iterable, start, step)


lowers(sum)(lambda context, iterable, /, start=0: _accumulate(context, ast.Add, iterable, start))
lowers(math.prod)(
    lambda context, iterable, /, *, start=1: _accumulate(context, ast.Mult, iterable, start)
)


@lowers(functools.partial)
def _partial(
    context: Context, function: Object, /, *arguments: Object, **keywords: Object
) -> Object:
    if is_constant((function, *arguments, *keywords.values())):
        return calls.python_call(context, functools.partial, [function, *arguments], keywords)
    return Partial(function, arguments, keywords)


@lowers(functools.reduce)
def _reduce(
    context: Context, function: Object, iterable: Object, initial: Object = NOTHING, /
) -> Object:
    if initial is NOTHING and isinstance(iterable, ArrayValue):
        initial = subscripts.get_item(context, iterable, 0)
        iterable = subscripts.get_item(context, iterable, slice(1, None))
    elif initial is NOTHING:
        initial, *rest = iteration.unpack(context, iterable) or [NOTHING]
        if initial is NOTHING:
            raise context.error("reduce() needs at least one item, or an initial value.")
        iterable = tuple(rest)
    return iteration.fold(
        context, iterable, initial, lambda *pair: calls.call(context, function, pair)
    )


@lowers(any)
def _any(context: Context, iterable: Object, /) -> Object:
    return iteration.search(context, iterable, lambda item: item)


@lowers(all)
def _all(context: Context, iterable: Object, /) -> Object:
    def negated(item: Object) -> Object:
        return from_truth(sizes.negate(context, expressions.truth(context, item)))

    return negated(iteration.search(context, iterable, negated))


@lowers(tuple, list)
def _tuple(context: Context, iterable: Object = (), /) -> Object:
    return tuple(iteration.unpack(context, starred.with_written_length(context, iterable)))


@lowers(iter)
def _iter(context: Context, iterable: Object, /) -> Object:
    return iteration.once(context, iteration.items(context, iterable))


@lowers(enumerate)
def _enumerate(context: Context, iterable: Object, start: Object = 0) -> Object:
    inner, start = (
        iteration.items(context, iterable),
        integer_scalar(context, start, "The start of enumerate"),
    )

    def item(at: Size) -> Object:
        position = from_size(at)
        return position if start == 0 else operators.binary(
            context, ast.Add, position, start
        ), inner.item(at)

    return iteration.once(context, Items(inner.count, item, inner.unrolls))


@lowers(zip)
def _zip(context: Context, *iterables: Object, strict: Object = False) -> Object:
    parts = [iteration.items(context, each) for each in iterables]
    for part in parts[1:] if strict is not False else ():
        agree = sizes.test(context, ops.eq, parts[0].count, part.count)
        if agree is False:
            raise context.error(f"zip is strict, but has {parts[0].count} items and {part.count}.")
        context.require(agree, "bounds", "the lengths of a strict zip differ")
    return iteration.once(context, iteration.zipped(context, parts))


@lowers(map)
def _map(context: Context, function: Object, first: Object, /, *others: Object) -> Object:
    inner = iteration.zipped(context, [iteration.items(context, each) for each in (first, *others)])
    return iteration.once(
        context,
        Items(inner.count, lambda at: calls.call(context, function, inner.item(at)), inner.unrolls),
    )


@lowers(reversed)
def _reversed(context: Context, iterable: Object, /) -> Object:
    if isinstance(iterable, range):
        return iterable[::-1]
    if method := calls.special_method(context, iterable, "__reversed__"):
        return calls.call(context, method, [])
    inner = iteration.items(context, iterable)
    last = sizes.subtract(context, inner.count, 1)
    return iteration.once(
        context,
        Items(inner.count, lambda at: inner.item(sizes.subtract(context, last, at)), inner.unrolls),
    )


@lowers(type)
def _type(context: Context, value: Object, /) -> Object:
    if isinstance(value, Number):
        return int if value.is_int else dtype_class(value.type)
    if isinstance(value, KernelObject):
        raise context.error(f"type() cannot take {describe(value)}. An array has `.dtype`.")
    return type(value)


@lowers(getattr)
def _getattr(context: Context, owner: Object, name: Object, default: Object = NOTHING, /) -> Object:
    if not isinstance(name, str):
        raise context.error(
            f"The name of an attribute must be a constant string, not {describe(name)}."
        )
    value = attributes.find_attribute(context, owner, name)
    if value is not ABSENT:
        return value
    return attributes.get_attribute(context, owner, name) if default is NOTHING else default


lowers(hasattr)(
    lambda context, owner, name, /: _getattr(context, owner, name, ABSENT) is not ABSENT
)
lowers(repr)(lambda context, value, /: text.as_text(text.show(context, value, quoted=True)))
lowers(str)(lambda context, value="", /: text.as_text(text.show(context, value)))


@lowers(print)
def _print(
    context: Context, *values: Object, sep: Object = None, end: Object = None, flush: Object = False
) -> None:
    sep, end = " " if sep is None else sep, "\n" if end is None else end
    if not isinstance(sep, str) or not isinstance(end, str):
        raise context.error("The `sep` and `end` of print must be constant strings.")
    message, shown = text.message(
        context, [*text.joined([text.show(context, each) for each in values], sep), end]
    )
    context.do(ops.print_, *shown, detail=message)


def binary(kind: type[ast.AST]) -> Callable[..., Object]:
    if kind in operators.COMPARISONS:
        return lambda context, a, b, /: operators.relate(context, kind, a, b)
    return lambda context, a, b, /: operators.binary(context, kind, a, b)


def unary(kind: type[ast.AST]) -> Callable[..., Object]:
    return lambda context, a, /: operators.unary(context, kind, a)


def _in_place(kind: type[ast.AST]) -> Callable[..., Object]:
    return lambda context, a, b, /: operators.binary(context, kind, a, b, in_place=True)


for _kind, (_symbol, _name, _lowering) in operators.BINARY.items():
    lowers(getattr(operator, f"__{_name}__"))(binary(_kind))
    lowers(getattr(operator, f"__i{_name}__"))(_in_place(_kind))
for _kind, _code in operators.COMPARISONS.items():
    lowers(getattr(operator, _code.name))(binary(_kind))
for _kind, _entry in operators.UNARY.items():
    lowers(getattr(operator, _entry[1]))(unary(_kind))
