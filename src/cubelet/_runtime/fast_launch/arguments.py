"""Adds the steps that check each argument against the example's form, and fill its slots."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from cubelet._devices.launch_tables import UnsuitableError, steps
from cubelet._devices.launch_tables.builder import ExampleArray, TableBuilder
from cubelet._devices.view import SAFE_REACH
from cubelet._interop.adapters import adapter_for
from cubelet._ir import types
from cubelet._ir.types import Type
from cubelet._lang import structs
from cubelet._lang.arrays import VectorView
from cubelet._runtime.arguments import constants, rules, scalars
from cubelet._runtime.arguments.call import ArrayForm, Call, Form, StructForm
from cubelet._signature import ConstantArgument

_EXACT_IN_F64 = 2**53


class Fetched(NamedTuple):
    """An argument of the example, and the register that holds that argument in later launches."""

    source: int
    value: Any


class ArgumentSteps:
    def __init__(
        self,
        table: TableBuilder,
        call: Call,
        first_slot: int,
        written: Sequence[int],
        float_type: Type,
    ) -> None:
        self._table, self._call, self._written = table, call, written
        self._slot, self._float_type = first_slot, float_type
        self.bounds: list[int] = []
        """For each array, the first of the two registers with the bounds of its bytes."""

    def add_bound(self, bound: Any, form: Form) -> None:
        """Take what binding gave a parameter: an argument, `*args`, `**kwargs` or a default."""
        if isinstance(bound, Fetched):
            self._add(*bound, form)
        elif type(bound) is tuple and isinstance(form, StructForm):
            for each, field in zip(bound, form.fields, strict=True):
                self.add_bound(each, field)
        elif type(bound) is dict:
            if bound:  # the order of the keywords would matter
                raise UnsuitableError
        else:
            self._add(self._table.fixed(bound), bound, form)

    def _add(self, source: int, value: Any, form: Form) -> None:
        if isinstance(form, ConstantArgument):
            self._add_constant(source, value)
        elif isinstance(form, StructForm):
            self._add_struct(source, value, form)
        elif isinstance(form, tuple):
            self._add_array(source, value, form)
        else:
            self._add_scalar(source, value, form)
            self._slot += 1

    def _add_array(self, source: int, value: Any, form: ArrayForm) -> None:
        table, index = self._table, len(self.bounds)
        if type(value) is VectorView:
            table.require_type(source, VectorView)
            table.require_equal(table.attribute(source, "width"), value.width)
            source, value = table.attribute(source, "array"), value.array
        element, _, _, alignment, step, lanes = form
        view, adapter = self._call.views[index], adapter_for(type(value))
        is_ordinary = step == element.size and view.layout.size and view.layout.reach <= SAFE_REACH
        if adapter is None or view.borrowed or not is_ordinary:
            raise UnsuitableError
        table.require_type(source, type(value))
        table.arrays.append(source)
        is_written = index in self._written
        array = ExampleArray(source, self._slot, value, view, alignment, lanes, is_written)
        self.bounds.append(adapter.add_steps(table, array))
        self._slot += 1 + len(view.layout.slots)

    def _add_struct(self, source: int, value: Any, form: StructForm) -> None:
        table = self._table
        table.require_type(source, type(value))
        if form.kind is not tuple:
            for name in rules.class_variables(form.kind):
                table.look_up(table.attribute(source, "__dict__"), name, name in form.shadowed)
            names = structs.field_names(form.kind) or ()
            for name, field in zip(names, form.fields, strict=True):
                self._add(table.attribute(source, name), getattr(value, name), field)
        elif type(value) is tuple:
            table.add(steps.has_length, source, len(value))
            for index, field in enumerate(form.fields):
                self._add(table.item(source, index), value[index], field)
        else:
            raise UnsuitableError

    def _add_constant(self, source: int, value: Any) -> None:
        table, kind = self._table, type(value)
        key = constants.constant_key(value, "")
        if value is None or kind is bool or constants.is_identity(key):
            table.require_identity(source, value)
            return
        table.require_type(source, kind)
        if kind in (int, str, bytes) or isinstance(value, np.dtype) or (kind is float and value):
            table.require_equal(source, value)
        elif kind is tuple:
            table.add(steps.has_length, source, len(value))
            for index, each in enumerate(value):
                self._add_constant(table.item(source, index), each)
        else:
            table.require_equal(table.call(_key_of, source), key)

    def _add_scalar(self, source: int, value: Any, form: Form) -> None:
        table, slot, kind = self._table, self._slot, type(value)
        is_numpy = isinstance(value, np.generic) and kind is value.dtype.type
        is_integer = kind in (int, bool) or (is_numpy and value.dtype.kind in "iu")
        table.require_type(source, kind)
        wanted = self._float_type if form is float else form
        if form is int and is_integer:
            table.add(steps.integer, slot, source, *_alike_in_width(int(value)))
        elif not isinstance(wanted, Type) or not (is_integer or is_numpy or kind is float):
            raise UnsuitableError
        elif is_integer and not wanted.is_float:
            high = min(wanted.maximum, types.i64.maximum)
            table.add(steps.integer, slot, source, wanted.minimum, high)
        elif wanted in (types.f32, types.f64):
            if is_integer:
                table.add(steps.integer, slot, source, -_EXACT_IN_F64, _EXACT_IN_F64)
            table.add(steps.real, slot, source, wanted is types.f32)
        else:
            bits = table.call(_converter(wanted), source)
            table.add(steps.integer, slot, bits, 0, types.i64.maximum)


def _alike_in_width(value: int) -> tuple[int, int]:
    """The range of ints that make `int` i32 or i64 just as this one does."""
    if value > types.i32.maximum:
        return types.i32.maximum + 1, types.i64.maximum
    if value < types.i32.minimum:
        return types.i64.minimum, types.i32.minimum - 1
    return types.i32.minimum, types.i32.maximum


def _key_of(value: object) -> object:
    return constants.constant_key(value, "")


@functools.cache
def _converter(wanted: Type) -> Any:
    def bits(value: Any) -> int:
        if value != value:  # a conversion might change a NaN's bits
            raise UnsuitableError
        return int.from_bytes(scalars.to_sized(value, "", wanted).tobytes(), "little")

    return bits
