"""Formats strings that contain run-time values, for `print`, `assert` and f-strings."""

from __future__ import annotations

import ast
import dataclasses
from collections.abc import Iterable, Sequence

from cubelet._frontend.building.values import (
    ArrayValue,
    Number,
    Object,
    Text,
    describe,
    is_constant,
    to_python,
)
from cubelet._frontend.python import calls, dependencies, expressions, iteration
from cubelet._frontend.python.context import Context
from cubelet._ir.nodes import Value
from cubelet._ir.reports import Field, Message
from cubelet._lang.structs import field_names, fields_of, is_frozen_dataclass

MAX_FIELDS = 250

Part = str | tuple[Value, str]


def show(
    context: Context, value: Object, specification: str = "", *, quoted: bool = False
) -> list[Part]:
    """Format a value as `format` does, or as `repr` does if `quoted`."""
    if isinstance(value, Number):
        if value.type.is_vector:
            lanes = [
                show(context, lane, specification) for lane in iteration.unpack(context, value)
            ]
            return ["[", *joined(lanes, ", "), "]"]
        if specification.endswith("c"):
            raise context.error("A run-time number cannot be shown as a character. Drop the `c`.")
        sample = value.type.dtype.type(1).item()
        calls.run_python(context, lambda: format(sample, specification))
        return [(value.value, specification)]
    if isinstance(value, Text) and not specification:
        return list(value.parts)
    for name in ("__repr__",) if quoted else ("__str__", "__repr__"):
        if fields_of(value) is not None and (method := calls.special_method(context, value, name)):
            return show(context, calls.call(context, method, []), specification)
    fields = fields_of(value)
    if fields is not None and not specification:
        names = [f"{name}=" for name in field_names(type(value)) or ()] or [""] * len(fields)
        declared = dataclasses.fields(value) if is_frozen_dataclass(type(value)) else ()
        hidden = [f"{each.name}=" for each in declared if not each.repr]
        shown = [
            [name, *show(context, each, quoted=True)]
            for name, each in zip(names, fields, strict=True)
            if name not in hidden
        ]
        is_plain = type(value) is tuple
        opening = "(" if is_plain else f"{type(value).__name__}("
        return [opening, *joined(shown, ", "), ",)" if is_plain and len(fields) == 1 else ")"]
    if not is_constant(value) or isinstance(value, ArrayValue):
        remedy = " Show its elements one by one." if isinstance(value, ArrayValue) else ""
        raise context.error(f"Cannot show {describe(value)} as text here.{remedy}")
    dependencies.track_whole(context, [value], ["__repr__", "__str__"])
    return [
        calls.run_python(
            context, lambda: format(repr(value) if quoted else to_python(value), specification)
        )
    ]


def joined(groups: Iterable[Sequence[Part]], separator: str) -> list[Part]:
    return [part for group in groups for part in (separator, *group)][1:]


def formatted(context: Context, node: ast.JoinedStr) -> str | Text:
    parts: list[Part] = []
    for piece in node.values:
        if not isinstance(piece, ast.FormattedValue):
            parts.append(expressions.evaluate(context, piece))
            continue
        value = expressions.evaluate(context, piece.value)
        specification = (
            expressions.evaluate(context, piece.format_spec) if piece.format_spec else ""
        )
        context.at(node)
        if not isinstance(specification, str):
            raise context.not_constant("A format specification", specification)
        if piece.conversion > 0:
            value = _converted(context, value, chr(piece.conversion))
        if isinstance(value, Text) and specification:
            raise context.error(
                "Text with run-time values takes no format specification. Format each number "
                "instead, as in f'{x:>8}'."
            )
        parts += show(context, value, specification)
    return as_text(parts)


def _converted(context: Context, value: Object, conversion: str) -> str | Text:
    """Apply the conversion `!s`, `!r` or `!a`."""
    parts = show(context, value, quoted=conversion != "s")
    if conversion == "a":
        parts = [
            each.encode("ascii", "backslashreplace").decode() if isinstance(each, str) else each
            for each in parts
        ]
    return as_text(parts)


def as_text(parts: Sequence[Part]) -> str | Text:
    strings = [part for part in parts if isinstance(part, str)]
    return "".join(strings) if len(strings) == len(parts) else Text(tuple(parts))


def message(context: Context, parts: Sequence[Part]) -> tuple[Message, list[Value]]:
    values = [part[0] for part in parts if not isinstance(part, str)]
    if len(values) > MAX_FIELDS:
        raise context.limit(
            f"One message can show {MAX_FIELDS} run-time numbers, and this has {len(values)}. "
            "Split it up."
        )
    # As plain strings: another process reads them from the cache, without the user's classes.
    plain = [str.__str__(part) if isinstance(part, str) else Field(part[1]) for part in parts]
    return Message(tuple(filter(None, plain))), values
