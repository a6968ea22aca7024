"""A kernel specialised for one kind of launch on one device, and the general path that runs it.

The compiler driver produces the code. This checks a launch's arrays against what the kernel does to
them, chooses the code for the way that they overlap, and packs the arguments.
"""

from __future__ import annotations

import dataclasses
import functools
import itertools
import math
import struct
from collections.abc import Callable, Iterator, Sequence
from time import perf_counter
from typing import TYPE_CHECKING, NamedTuple

from cubelet._devices.protocol import Backend, Executable, Queued
from cubelet._devices.view import View
from cubelet._driver.compilation import Compilation
from cubelet._errors import LaunchError
from cubelet._frontend import Definition
from cubelet._ir.types import Type
from cubelet._locks import translating
from cubelet._runtime.arguments.call import Call, Form, StructForm
from cubelet._runtime.arrays import transfer
from cubelet._runtime.arrays.interchange import check_untraced, check_writable, note_write
from cubelet._runtime.execution import scope
from cubelet._signature import (
    Argument,
    ArrayArgument,
    ConstantArgument,
    KnownSizes,
    ScalarArgument,
    Signature,
    StructArgument,
)
from cubelet._target import TENSOR_MAPS, UNFIT_TENSOR_MAPS, Options, Target
from cubelet._targets import has_host_memory, platform
from cubelet._targets.interface import Variant

if TYPE_CHECKING:
    from cubelet._compiled import CompiledKernel

Groups = tuple[int, ...] | None
Execute = Callable[[bytes, tuple[int, ...], Sequence[View]], None]

_NO_OVERLAP = Variant(None)


class Key(NamedTuple):
    """All that a launch is specialised on, but for its device and which arrays overlap."""

    forms: tuple[Form, ...]
    rank: int
    cube_dim: tuple[int, int, int] | None
    int_type: Type
    float_type: Type
    axis: int
    known_sizes: KnownSizes

    def signature(self, groups: Groups) -> Signature:
        numbers = itertools.count() if groups is None else iter(groups)
        arguments = tuple(self._argument(form, numbers) for form in self.forms)
        rank = 0 if self.cube_dim else self.rank
        return Signature(
            arguments, rank, self.cube_dim, self.int_type, self.float_type, self.known_sizes
        )

    def _argument(self, form: Form, groups: Iterator[int]) -> Argument:
        if isinstance(form, ConstantArgument):
            return form
        if isinstance(form, Type):
            return ScalarArgument(form, is_python=False)
        if isinstance(form, StructForm):
            fields = tuple(self._argument(field, groups) for field in form.fields)
            return StructArgument(form.kind, fields, form.shadowed)
        if isinstance(form, tuple):
            return ArrayArgument(*form[:5], group=next(groups), lanes=form[5])
        return ScalarArgument(self.int_type if form is int else self.float_type, is_python=True)


def _needs_copies(device: Backend, home: str) -> bool:
    """Whether a device must work on copies of arrays that live at `home`."""
    name = device.device.name
    return name != home and not (has_host_memory(home) and has_host_memory(name))


class Specialisation:
    """Its code is built when first launched, once for each way that its arrays overlap.

    Which overlaps matter depends on what the kernel writes, so it starts by assuming none.
    """

    def __init__(self, definition: Definition, options: Options, key: Key, target: Target) -> None:
        self._platform = platform(target.kind)
        if self._platform.finds_bugs:
            options = dataclasses.replace(options, checked=True)
        self._definition, self._options, self.key, self._target = definition, options, key, target
        self._first = self._start_compilation(_NO_OVERLAP)
        self._interface = interface = self._first.interface
        self.written = interface.written
        self._unaligned_atomics = [k for k in interface.atomic if k in interface.underaligned]
        self.captures = self._first.captures
        self.is_current = self.captures.unchanged
        self.launches = 0
        """The number of launches that took the general path."""
        self.loaded_at = 0.0
        self._executables: dict[Variant, Executable] = {}
        self._phases: dict[int, dict[str, float]] = {}
        """The times that compiling each executable took, by its `id`."""
        self._slots: struct.Struct | None = None

    def prepare(self, call: Call, device: Backend) -> Executable:
        """Check the arrays against what the kernel does to them, and give the code to run."""
        views = call.views
        check_untraced(views, call.names, self.written, self._interface.read)
        for index in self.written:
            check_writable(views[index], call.names[index])
        for index in self._unaligned_atomics:
            raise LaunchError(
                f"{call.names[index]} is used by an atomic, so its address and strides must be "
                f"multiples of {views[index].layout.element.size} bytes. Pass an aligned copy."
            )
        variant = self._variant(views)
        if (executable := self._executables.get(variant)) is None:
            executable = self._load(variant, device)
            self.loaded_at = perf_counter()
        for index in self.written:
            note_write(views[index])
        return executable

    def observed(
        self,
        executable: Executable,
        call: Call,
        extents: tuple[int, ...],
        device: Backend,
        home: str,
    ) -> tuple[scope.Observed, Callable[[], None]]:
        """A launch as observers see it, and the function that runs it."""
        is_staged = _needs_copies(device, home)
        seen = scope.Observed(device, call.views, call.names, self.written, is_staged)
        seen.compile_phases = self._phases[id(executable)]
        seen.steps = lambda: [Queued(executable, self._pack(call), extents, call.views)]

        def execute(slots: bytes, extents: tuple[int, ...], views: Sequence[View]) -> None:
            seen.execute(functools.partial(executable.launch, slots, extents, views), views)

        return seen, functools.partial(self.run, execute, call, extents, device, home)

    def run(
        self, execute: Execute, call: Call, extents: tuple[int, ...], device: Backend, home: str
    ) -> None:
        """Run on `device`, with arrays that live at `home`."""
        views = call.views
        if not _needs_copies(device, home):
            execute(self._pack(call), extents, views)
            return
        staged = transfer.stage(device, views)
        for slot, view in zip(call.address_slots, staged, strict=True):
            call.slots[slot] = view.address
        try:
            execute(self._pack(call), extents, staged)
        finally:  # a fault does not undo what was written
            for index in self.written:
                transfer.unstage(device, staged[index], views[index])
        device.synchronize()

    def inspect(self, call: Call) -> CompiledKernel:
        return self._compilation(self._variant(call.views)).inspect()

    def _variant(self, views: Sequence[View]) -> Variant:
        return self._platform.variant(views, self.written, self._interface.mapped)

    def _load(self, variant: Variant, device: Backend) -> Executable:
        with translating((self, variant)):
            if variant not in self._executables:
                compilation = self._compilation(variant)
                executable = compilation.load(device)
                self.captures.include(compilation.captures)
                self._phases[id(executable)] = compilation.seconds
                self._executables[variant] = executable
            return self._executables[variant]

    def _compilation(self, variant: Variant) -> Compilation:
        return self._first if variant == _NO_OVERLAP else self._start_compilation(variant)

    def _start_compilation(self, variant: Variant) -> Compilation:
        target, signature = self._target, self.key.signature(variant.groups)
        if not variant.has_tensor_maps:
            features = tuple(
                UNFIT_TENSOR_MAPS if each == TENSOR_MAPS else each for each in target.features
            )
            target = dataclasses.replace(target, features=features)
        return Compilation.from_function(
            self._definition, signature, self._options, target, self.key.axis
        )

    def _pack(self, call: Call) -> bytes:
        if self._slots is None:
            self._slots = self._interface.layout(call.slots)
        try:
            return self._slots.pack(*call.slots)
        except OverflowError:
            finite = [pair for pair in call.floats if math.isfinite(pair[1])]
            name, value = max(finite, key=lambda pair: abs(pair[1]))
            raise LaunchError(
                f"{name} is {value}, which does not fit in f32, this launch's float. "
                "Annotate it cb.f64, or set float_bits=64."
            ) from None
