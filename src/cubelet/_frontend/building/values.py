"""The values that an expression can have while a kernel is translated.

A compile-time value is the Python object itself. A run-time one is a `Number` or an `ArrayValue`.
Tuples, named tuples and frozen dataclasses are real instances, whose fields may be of either kind.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from enum import Enum
from types import MappingProxyType
from typing import Any, NamedTuple

from cubelet._ir.nodes import Buffer, Constant, Space, Value
from cubelet._ir.types import Type
from cubelet._lang.arrays import Table
from cubelet._lang.structs import Opaque, assemble, fields_of
from cubelet._records import dataclass

Object = Any
Size = int | Value
"""An offset, a length or a stride, which may be constant."""
Truth = bool | Value
"""A condition, known while compiling or not."""

_ATOMS = frozenset((int, float, bool, str, type(None)))


class Literals(NamedTuple):
    """What matters about a set of literals when choosing a type for them."""

    low: int
    high: int
    has_float: bool

    @staticmethod
    def of(number: int | float) -> Literals:
        return (
            Literals(0, 0, True) if isinstance(number, float) else Literals(number, number, False)
        )

    def join(self, other: Literals | None) -> Literals:
        other = other or self
        has_float = self.has_float or other.has_float
        return Literals(min(self.low, other.low), max(self.high, other.high), has_float)

    def fit(self, type: Type) -> bool:
        return type.minimum <= self.low and self.high <= type.maximum


class KernelObject(Opaque):
    """Something that exists only while a kernel is translated."""

    __slots__ = ()
    description = "a value"


@dataclass(eq=False, slots=True)
class Number(KernelObject):
    """A scalar or a vector that has a type."""

    value: Value
    is_int: bool = False
    """Whether it is Python's `int`, as opposed to the sized type of the same width."""
    is_natural: bool = False
    """Whether it is a sum or product of positions and lengths, and so cannot be negative."""
    literals: Literals | None = None
    """Set if it is a literal on every path, so that a later merge may still change its type."""

    @property
    def type(self) -> Type:
        return self.value.type


@dataclass(frozen=True, eq=False, slots=True)
class ArrayValue(KernelObject):
    """A strided view of a buffer. Its offset and strides are in units of the buffer's `step`."""

    name: str
    buffers: tuple[Buffer, ...]
    """Each buffer that it may be in. `selector` says which, by `TypedBuilder.selector`'s number."""
    selector: Size
    offset: Size
    shape: tuple[Size, ...]
    strides: tuple[Size, ...]
    guard: Truth = True
    """False if the indices that made the view were out of bounds."""
    lanes: int | None = None
    lane_stride: Size = 0
    table: Table | None = None

    @property
    def element(self) -> Type:
        scalar = self.buffers[0].element
        return scalar.vector(self.lanes) if self.lanes else scalar

    @property
    def space(self) -> Space:
        return self.buffers[0].space


@dataclass(frozen=True, eq=False, slots=True)
class Method(KernelObject):
    function: Object
    receiver: Object
    description = "a method"


@dataclass(frozen=True, eq=False, slots=True)
class Partial(KernelObject):
    """A `functools.partial` that holds something which Python cannot."""

    function: Object
    arguments: tuple[Object, ...]
    keywords: Mapping[str, Object]
    description = "a function"


@dataclass(frozen=True, eq=False, slots=True)
class Text(KernelObject):
    """An f-string that shows run-time scalars, each with its format specification."""

    parts: tuple[str | tuple[Value, str], ...]
    description = "a string with run-time values"


@dataclass(frozen=True, eq=False, slots=True)
class Unusable(KernelObject):
    """The state of a variable that must not be read. The message is its name, then `problem`."""

    problem: str


UNBOUND = Unusable("is read before it is assigned. Give it a value first.")
NOTHING = KernelObject()
"""A placeholder that merges with anything, as zero."""


def is_literal(value: Object) -> bool:
    return isinstance(value, (int, float))


def is_numeric(value: Object) -> bool:
    return isinstance(value, (Number, int, float))


def is_vector(value: Object) -> bool:
    return isinstance(value, Number) and value.type.is_vector


def run_time_parts(value: Object) -> Iterator[KernelObject]:
    """Give the parts of a value that have no equivalent in Python, so are not constant."""
    if isinstance(value, Number):
        if not isinstance(value.value, Constant) or value.type.is_vector:
            yield value
    elif isinstance(value, KernelObject):
        if not (isinstance(value, ArrayValue) and value.table is not None):
            yield value
    elif isinstance(value, slice):
        yield from run_time_parts((value.start, value.stop, value.step))
    else:
        for part in (
            value.values() if isinstance(value, MappingProxyType) else fields_of(value) or ()
        ):
            yield from run_time_parts(part)


def is_constant(value: Object) -> bool:
    if type(value) in _ATOMS:
        return True
    if type(value) is tuple:
        return all(map(is_constant, value))
    return next(run_time_parts(value), None) is None


def to_python(value: Object) -> Object:
    """Convert a constant to the object that Python would have, such as a NumPy scalar."""
    if type(value) in _ATOMS:
        return value
    if isinstance(value, Number) and isinstance(value.value, Constant):
        return value.type.dtype.type(value.value.value)
    if isinstance(value, ArrayValue):
        return value.table
    if isinstance(value, MappingProxyType):
        entries = {key: to_python(each) for key, each in value.items()}
        if any(entries[key] is not each for key, each in value.items()):
            return MappingProxyType(entries)
    if fields := fields_of(value):
        converted = [to_python(field) for field in fields]
        if any(new is not old for new, old in zip(converted, fields, strict=True)):
            return assemble(type(value), converted)
    return value


def describe(value: Object) -> str:
    """Say what kind of thing a value is, for a message."""
    if isinstance(value, Number):
        if value.type.is_vector:
            return f"a vector of {value.type.lanes} {value.type.scalar}"
        return article("int" if value.is_int else value.type.name)
    if isinstance(value, ArrayValue):
        return f"a {len(value.shape)}-d {value.space.value} array of {value.element}"
    if isinstance(value, KernelObject):
        return value.description
    if type(value) is tuple:
        return f"a tuple of {len(value)}"
    if isinstance(value, Enum):
        return f"{type(value).__name__}.{value.name}"
    if isinstance(value, MappingProxyType):
        return "a dictionary"
    if type(value) is int:
        return spelled(value)
    if value is None or isinstance(value, int | float | str):
        return repr(value)[:40]
    if callable(value) and hasattr(value, "__name__"):
        return f"`{value.__name__}`"
    return article(type(value).__name__)


def one_element(*values: Object) -> str:
    """Show how to index the first array among some values, for a message."""
    view = next(each for each in values if isinstance(each, ArrayValue))
    return "x[i]" if view.shape else "x[()]"


def spelled(number: int, specification: str = "") -> str:
    """Format an integer for a message, even one that is too long for Python to print."""
    if number.bit_length() > 128:
        return f"{'-' * (number < 0)}2**{number.bit_length() - 1} or beyond"
    return format(number, specification)


def article(noun: str) -> str:
    sounds_like_vowel = noun[0] in "aeioAEIO" or (noun[0] == "f" and noun[1:2].isdigit())
    return f"{'an' if sounds_like_vowel else 'a'} {noun}"
