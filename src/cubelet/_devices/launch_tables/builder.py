"""Builds a launch table. A value that a step has fetched is known by its register's number."""

from __future__ import annotations

import ctypes
import struct
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

from cubelet._devices.launch_tables import UnsuitableError, steps
from cubelet._devices.view import View
from cubelet._errors import LaunchError

INPUTS = 3
"""A table starts with a launch's grid, arguments and keywords in consecutive registers."""

_WORD_MASK = 2**64 - 1
_MAX_ADDRESS = 2**63 - 1

_MISSES = (
    *(UnsuitableError, LaunchError, ArithmeticError, AttributeError, BufferError),
    *(LookupError, RuntimeError, TypeError, ValueError),
)
"""What a guard may raise about a different argument. The general path then reports the error."""


class LaunchTable(bytes):
    """A header of four words, then the steps.

    The words are the number of registers, the most references that the steps hold, the register
    of the first input, and the exceptions that count as a miss.
    """

    objects: list[object]
    """The objects whose addresses are in the steps, which must stay alive."""


class ExampleArray(NamedTuple):
    """An array of the launch that a table is modelled on."""

    source: int
    """The register that will hold the corresponding argument of a later launch."""
    slot: int
    """The register for its address. Its lengths and then its strides follow."""
    value: Any
    view: View
    alignment: int
    lanes: int | None
    is_written: bool


class StoragePath(NamedTuple):
    """The positions, in words, of the fields that lead from a tensor to its storage's bounds."""

    inner: int
    """Of the pointer to a C++ object, in the Python object."""
    storage: int
    """Of the pointer to the storage, in that C++ object."""
    address: int
    size: int


class TableBuilder:
    def __init__(self, slots: int) -> None:
        self.slots = slots
        """How many of the first registers are the kernel's slots."""
        self._registers = slots
        self._words: list[int] = []
        self._objects: list[object] = []
        self._references = 0
        self.arrays: list[int] = []
        """The register of each array argument."""
        self.has_tensors = False
        self.written_tensors: list[int] = []
        """The registers of the PyTorch tensors that the kernel writes."""
        self.grid, self.arguments, self.keywords = (self.reserve() for _ in range(INPUTS))

    def finish(self) -> LaunchTable:
        words = [self._registers, self._references, self.grid, id(_MISSES), *self._words]
        table = LaunchTable(struct.pack(f"{len(words)}Q", *[word & _WORD_MASK for word in words]))
        table.objects = self._objects
        return table

    def reserve(self, count: int = 1) -> int:
        self._registers += count
        return self._registers - count

    def keep(self, value: object) -> int:
        """The address of an object, which will live as long as the table."""
        self._objects.append(value)
        return id(value)

    def add(self, step: Callable[..., None], *operands: int) -> None:
        assert len(operands) == step.__code__.co_argcount - 1
        self._words += (steps.STEPS.index(step), *operands)

    def fetch(self, step: Callable[..., None], *operands: int, registers: int = 1) -> int:
        """Add a step that writes to new registers, and give the first of them."""
        into = self.reserve(registers)
        self.add(step, into, *operands)
        return into

    def fixed(self, value: object) -> int:
        """A register that always holds this object."""
        return self.fetch(steps.put, self.keep(value))

    def item(self, source: int, index: int) -> int:
        return self.fetch(steps.item, source, index)

    def attribute(self, source: int, *names: str) -> int:
        for name in names:
            self._references += 1
            source = self.fetch(steps.attribute, source, self.keep(sys.intern(name)))
        return source

    def look_up(self, source: int, key: object, is_present: bool = True) -> int:
        return self.fetch(steps.look_up, source, self.keep(key), is_present)

    def call(self, function: Callable[..., object], source: int | None = None) -> int:
        self._references += 1
        source = self.fetch(steps.put, 0) if source is None else source
        return self.fetch(steps.call, self.keep(function), source)

    def tuple_of(self, source: int) -> int:
        self._references += 1
        return self.fetch(steps.tuple_of, source)

    def natural(self, source: int) -> int:
        """The value of a Python int that is not negative, such as an address."""
        return self.fetch(steps.integer, source, 0, _MAX_ADDRESS)

    def words_at(self, source: int, offset: int, count: int) -> int:
        """Load words from `offset` bytes after the address in a register."""
        return self.fetch(steps.peek, source, offset, count, registers=count)

    def describe_tensor(self, source: int, function: int) -> range:
        """The registers of a `DLTensor`'s address, device, rank, shape and strides."""
        first = self.fetch(steps.describe_tensor, source, function, registers=6)
        return range(first, first + 5)

    def fill_from_words(self, array: ExampleArray, address: int, shape: int, strides: int) -> None:
        """Fill an array's slots from an address and pointers to two C arrays."""
        slot, rank = array.slot, len(array.view.layout.shape)
        self.add(steps.copy, slot, address)
        self.add(steps.peek, slot + 1, shape, 0, rank)
        self.add(steps.peek, slot + 1 + rank, strides, 0, rank)

    def fill_from_objects(self, array: ExampleArray, address: int, axes: int) -> None:
        """Fill an array's slots from a Python int, and an object with `shape` and `strides`."""
        slot, rank = array.slot, len(array.view.layout.shape)
        self.add(steps.integer, slot, address, 0, _MAX_ADDRESS)
        self.add(steps.integers, slot + 1, self.attribute(axes, "shape"), rank)
        self.add(steps.integers, slot + 1 + rank, self.attribute(axes, "strides"), rank)

    def require_layout(self, array: ExampleArray, *, strides_in_bytes: bool = True) -> int:
        """Check that filled slots suit the example's code. Two registers get their byte bounds."""
        layout = array.view.layout
        shift = layout.element.size.bit_length() - 1
        return self.fetch(
            steps.array,
            array.slot,
            len(layout.shape),
            shift,
            shift if strides_in_bytes else 0,
            -1 if layout.unit_axis is None else layout.unit_axis,
            array.alignment,
            array.lanes or 0,
            registers=2,
        )

    def require_room(self, array: ExampleArray, bounds: int, path: StoragePath) -> None:
        """Check that a tensor fits in its storage."""
        self.add(steps.fits_in, array.source, bounds, *path)

    def require_at_most(self, source: int, limit: int) -> None:
        self.add(steps.at_most, source, limit)

    def require_bits(self, source: int, mask: int, bits: int) -> None:
        self.add(steps.has_bits, source, mask, bits)

    def require_identity(self, source: int, value: object) -> None:
        self.require_bits(source, -1, self.keep(value))

    def require_type(self, source: int, kind: type) -> None:
        self.add(steps.has_type, source, self.keep(kind))

    def require_equal(self, source: int, value: object) -> None:
        self.add(steps.equals, source, self.keep(value))

    def launch(self, write: Callable[..., None], *operands: int, registers: int) -> None:
        """End the table with a target's step, which gets so many registers for its own use."""
        assert len(operands) == write.__code__.co_argcount - 2
        words = (ctypes.c_int64 * len(operands))(*operands)
        self.keep(words)
        function = steps.link_launcher(write)
        self.fetch(steps.launch, function, ctypes.addressof(words), registers=registers)
