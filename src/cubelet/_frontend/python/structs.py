"""Constructs, copies and tests named tuples and frozen dataclasses inside a kernel."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence
from types import UnionType
from typing import Any, get_args

import numpy as np

from cubelet._frontend.building.values import ArrayValue, Number, Object, describe
from cubelet._frontend.python import calls
from cubelet._frontend.python.context import Context
from cubelet._frontend.python.global_values import from_python
from cubelet._frontend.source import hints
from cubelet._lang.arrays import ArrayType
from cubelet._lang.dtypes import scalar_type
from cubelet._lang.structs import assemble, field_names, is_frozen_dataclass


def is_struct_class(kind: Object) -> bool:
    return isinstance(kind, type) and (
        is_frozen_dataclass(kind) or (issubclass(kind, tuple) and hasattr(kind, "_fields"))
    )


def construct(
    context: Context, kind: Any, arguments: Sequence[Object], keywords: Mapping[str, Object]
) -> Object:
    if issubclass(kind, tuple):
        if calls.is_users(kind.__new__):
            raise context.error(
                f"{kind.__name__} has its own `__new__`, which a kernel cannot run. Use a helper."
            )
        made = calls.run_python(context, lambda: kind(*arguments, **keywords), convert=False)
        return assemble(kind, [from_python(context, field, kind.__name__) for field in made])
    record = object.__new__(kind)
    context.constructing.append((record, context.branching()))
    try:
        if initialise := calls.special_method(context, record, "__init__"):
            calls.call(context, initialise, arguments, keywords)
        else:
            _initialise(context, record, arguments, keywords)
    finally:
        context.constructing.pop()
    return record


def _initialise(
    context: Context, record: Object, arguments: Sequence[Object], keywords: Mapping[str, Object]
) -> None:
    """Do what the `__init__` that `dataclass` generates would do."""
    kind = type(record)
    try:
        bound = hints.signature(kind).bind(*arguments, **keywords)
    except TypeError as error:
        raise context.error(f"Cannot make a {kind.__name__}: {error}.") from None
    given = bound.arguments
    for field in dataclasses.fields(kind):
        if field.name in given:
            value = given[field.name]
        elif field.default_factory is not dataclasses.MISSING:
            value = calls.call(context, field.default_factory, [])
        elif field.default is not dataclasses.MISSING:
            value = from_python(context, field.default, field.name)
        else:
            continue
        object.__setattr__(record, field.name, value)
    if finish := calls.special_method(context, record, "__post_init__"):
        extra = [
            given[name] if name in given else from_python(context, each.default, name)
            for name, each in bound.signature.parameters.items()
            if name not in (field_names(kind) or ())
        ]
        calls.call(context, finish, extra)


def set_field(context: Context, record: Object, name: Object, value: Object) -> None:
    """Lower `object.__setattr__`, with which a frozen dataclass sets its own fields."""
    depths = [depth for each, depth in context.constructing if each is record]
    if not depths:
        raise context.error("A field can be set only while its dataclass is being made.")
    if name not in (field_names(type(record)) or ()):
        raise context.error(
            f"`{name}` is not a field of {type(record).__name__}. Declare it, with "
            "dataclasses.field(init=False)."
        )
    if depths != [context.branching()]:
        raise context.error(
            "A field cannot be set under a run-time condition. Use a conditional expression."
        )
    object.__setattr__(record, name, value)


def replace_fields(context: Context, record: Object, /, **changes: Object) -> Object:
    kind = type(record)
    if not is_struct_class(kind):
        raise context.error(
            "Only a NamedTuple or a frozen dataclass has fields to replace, not "
            f"{describe(record)}."
        )
    names = (
        [each.name for each in dataclasses.fields(kind) if each.init]
        if is_frozen_dataclass(kind)
        else field_names(kind) or ()
    )
    return construct(context, kind, [], {name: getattr(record, name) for name in names} | changes)


def is_instance(context: Context, value: Object, kinds: Object) -> bool:
    if isinstance(kinds, tuple | UnionType):
        return any(is_instance(context, value, each) for each in get_args(kinds) or tuple(kinds))  # type: ignore[arg-type]
    if isinstance(value, ArrayValue):
        if hasattr(kinds, "__dlpack__") and not issubclass(kinds, ArrayType):
            raise context.error(
                "A kernel cannot tell which library an array is from. Use isinstance(x, cb.Array)."
            )
        return isinstance(kinds, type) and (kinds is object or issubclass(kinds, ArrayType))
    if isinstance(value, Number):
        if value.type.is_vector or scalar_type(kinds):
            return scalar_type(kinds) is value.type
        sample = value.type.dtype.type(1)
        is_numpys = isinstance(kinds, type) and issubclass(kinds, np.generic)
        value = sample if is_numpys and not value.is_int else sample.item()
    return bool(calls.run_python(context, lambda: isinstance(value, kinds)))
