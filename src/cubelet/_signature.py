"""What a kernel is specialised on: everything about a launch except its data and most sizes.

The runtime describes a launch with these, and the front end compiles for the description.
Both flatten a launch to the same *slots*, which are `Kernel.parameters` in order:

1. the extents: one `int` for each axis under `.over`, or else the cube counts x, y, z;
2. each argument, depth first. A constant has no slot and a scalar has one. An array has its
   address, then `ndim` lengths, then `ndim` strides, whether or not the kernel needs them.
"""

from __future__ import annotations

from dataclasses import field

from cubelet._ir.types import Type
from cubelet._records import dataclass


@dataclass(frozen=True, slots=True)
class ScalarArgument:
    type: Type
    is_python: bool
    """Whether the type is the launch's `int` or `float`, as opposed to a sized one."""


@dataclass(frozen=True, slots=True)
class ArrayArgument:
    """An array of scalars. Its slots never count vectors, even when `lanes` is set."""

    element: Type
    ndim: int
    unit_axis: int | None
    """An axis whose stride is known to be one element."""
    alignment: int
    """A power of two up to 16 that divides the address and, in bytes, every other stride."""
    step: int
    """Bytes in one unit of stride: the element's size, or 1 if that does not divide a stride."""
    group: int
    """Arrays of different groups share no memory that the kernel writes."""
    lanes: int | None = None
    """The width that `cb.as_vectors` gave it on the host."""


@dataclass(frozen=True, slots=True)
class ConstantArgument:
    value: object = field(compare=False)
    key: object
    """Hashable, and equal only for values of the same type and bits."""


@dataclass(frozen=True, slots=True)
class StructArgument:
    """A tuple, a named tuple or a frozen dataclass, with its fields in their declared order."""

    kind: type
    fields: tuple[Argument, ...]
    shadowed: tuple[str, ...] = ()
    """The class variables that this instance has its own values of, which are not passed."""


Argument = ScalarArgument | ArrayArgument | ConstantArgument | StructArgument

KnownSizes = tuple[tuple[int, int], ...]
"""Slots that hold short lengths, strides or extents, each with its value."""


@dataclass(frozen=True, slots=True)
class Signature:
    arguments: tuple[Argument, ...]
    """One for each parameter of the function, in order, with defaults filled in."""
    rank: int
    """The number of axes under `.over`; unused when there is a `cube_dim`."""
    cube_dim: tuple[int, int, int] | None
    int_type: Type
    float_type: Type
    known_sizes: KnownSizes = ()
    """The optimiser may rely on these. To the front end they are run-time values."""
