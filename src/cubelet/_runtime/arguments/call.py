"""Splits a launch's arguments into what the kernel is specialised on and what it is passed.

The values that are passed go into 8-byte *slots*. What the code depends on, such as an array's
dtype and rank, is the argument's *form*, which is cheap to build and to hash. Only a new
combination of forms is turned into a `Signature` for the compiler.
"""

from __future__ import annotations

from typing import Any, NamedTuple, TypeVar

import numpy as np

from cubelet._devices.short_axes import FEWEST_ROWS, short_positions
from cubelet._devices.view import EMPTY_ADDRESS, MAX_ALIGNMENT, SAFE_REACH, View
from cubelet._errors import LaunchError
from cubelet._ir import types
from cubelet._ir.types import Type
from cubelet._passes.analysis.plans import Plan, is_forced
from cubelet._runtime.arguments.constants import constant_key
from cubelet._runtime.arguments.grid import Grid
from cubelet._runtime.arguments.scalars import describe
from cubelet._signature import ConstantArgument, KnownSizes
from cubelet._target import Target
from cubelet._targets import platform

INT32_MAX = types.i32.maximum


class StructForm(NamedTuple):
    kind: type
    fields: tuple[Form, ...]
    shadowed: tuple[str, ...] = ()


ArrayForm = tuple[Type, int, int | None, int, int, int | None]
"""The fields of an `ArrayArgument` in order, without its alias group."""

Form = type[int] | type[float] | Type | ArrayForm | StructForm | ConstantArgument


class Call:
    """The values of one launch's arguments, which the rules add one by one."""

    __slots__ = (
        "address_slots",
        "floats",
        "has_alternatives",
        "has_f64",
        "names",
        "slots",
        "too_wide",
        "variables",
        "views",
    )

    def __init__(self, extents: tuple[int, ...]) -> None:
        self.slots: list[Any] = [*extents]
        self.views: list[View] = []
        self.names: list[str] = []  # of the views
        self.address_slots: list[int] = []
        self.floats: list[tuple[str, float]] = []
        self.variables: dict[TypeVar, tuple[Type, str]] = {}  # with the argument that bound each
        self.too_wide: str | None = None  # why `int` cannot be i32
        self.has_f64 = False
        self.has_alternatives = False  # whether an earlier member of a union was refused

    def add_int(self, value: int, name: str) -> Form:
        if not -INT32_MAX - 1 <= value <= INT32_MAX:
            if not types.i64.minimum <= value <= types.i64.maximum:
                raise LaunchError(
                    f"{name} is {describe(value)}, which does not fit in an int of 64 bits. "
                    "Annotate it cb.u64 or float, or make it a cb.Const."
                )
            self.too_wide = f"{name} is {value}"
        self.slots.append(value)
        return int

    def add_float(self, value: float, name: str) -> Form:
        self.slots.append(value)
        self.floats.append((name, value))
        return float

    def add_sized(self, value: np.generic, type: Type) -> Form:
        if type is types.f64:
            self.has_f64 = True
        self.slots.append(value.tobytes())
        return type

    def add_constant(self, value: object, name: str) -> Form:
        return ConstantArgument(value, constant_key(value, name))

    def add_array(self, view: View, name: str, lanes: int | None = None) -> Form:
        layout, slots = view.layout, self.slots
        element = layout.element
        address = view.address if layout.size else EMPTY_ADDRESS
        self.views.append(view)
        self.names.append(name)
        self.address_slots.append(len(slots))
        slots.append(address)
        slots += layout.slots
        if layout.reach > INT32_MAX:
            self.too_wide = f"{name} reaches {layout.reach:,} elements"
        if element is types.f64:
            self.has_f64 = True
        # The code depends only on whether it is aligned to 16 bytes, to an element, or to neither.
        bits = address | layout.stride_bits
        alignment = MAX_ALIGNMENT
        if bits % MAX_ALIGNMENT:
            alignment = 1 if bits % element.size else element.size
        return element, len(layout.shape), layout.unit_axis, alignment, layout.step, lanes

    def short_sizes(self, grid: Grid, target: Target) -> KnownSizes:
        """The slots whose values are worth compiling for: the sizes of short rows."""
        if not platform(target.kind).compiles_for_short_rows:
            return ()
        extents, cube_dim, _ = grid
        fewest = 1 if is_forced(Plan.SHORT_ROWS) else FEWEST_ROWS
        slots = []
        if len(extents) > 1 and cube_dim is None:
            slots += short_positions(extents, (), None, fewest)
        for address, view in zip(self.address_slots, self.views, strict=True):
            layout, rank = view.layout, len(view.layout.shape)
            if layout.size < fewest or (rank == 1 and layout.unit_axis == 0):
                continue
            # The strides of an array whose offsets nearly overflow an i32 must stay unknown.
            if layout.step == layout.element.size and not SAFE_REACH < layout.reach < 2**31:
                found = short_positions(layout.shape, layout.slots[rank:], layout.unit_axis, fewest)
                slots += [address + 1 + position for position in found]
        return tuple([(slot, self.slots[slot]) for slot in slots])
