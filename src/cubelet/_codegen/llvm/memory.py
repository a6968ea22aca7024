"""Writes loads and stores in LLVM: plain ones, guarded ones and masked ones."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from cubelet._codegen.llvm import vectors
from cubelet._codegen.llvm.conversion import cast
from cubelet._codegen.llvm.writer import LIKELY, Term, Writer, mangle
from cubelet._ir import types
from cubelet._ir.nodes import Buffer
from cubelet._ir.types import Type


class Place(NamedTuple):
    """What one access needs to know about its buffer: the pointer, and the known alignment."""

    buffer: Buffer
    pointer_type: str
    base: str
    alignment: int
    has_masked_access: bool
    """Whether the processor has masked accesses. Without them, LLVM branches for each lane."""
    displacement: int = 0
    """A constant part of the offset. Added in 64 bits, it folds into the addressing mode."""
    included: Term | None = None
    """A part of the offset that `base` already includes."""

    @property
    def has_free_guards(self) -> bool:
        """Whether this is a GPU, where guarding an access is free but spilling a vector is slow."""
        return self.pointer_type != "ptr"

    def address(self, w: Writer, offset: Term) -> str:
        if self.included:
            offset = w.binary("sub", offset, self.included)
        if self.displacement:
            offset = w.binary("sub", offset, self.displacement)
        wide = w.resize(offset, types.i64)
        indices = [str(wide)]
        if self.displacement and self.has_free_guards:
            # As a step of its own, so that neighbouring accesses share the first one. Otherwise
            # LLVM's straight-line strength reduction takes a time quadratic in their number.
            indices.append(f"i64 {self.displacement}")
        elif self.displacement:
            indices = [str(w.binary("add", wide, self.displacement))]
        pointer, step = self.base, f"[{self.buffer.step} x i8]"
        for index in indices:
            pointer = w.raw(f"getelementptr {step}, {self.pointer_type} {pointer}, {index}")
        return f"{self.pointer_type} {pointer}"


def is_true(guard: Term) -> bool:
    return guard.name == "-1" or (guard.name.startswith("splat") and "-1" in guard.name)


def load(w: Writer, place: Place, type: Type, offset: Term, guard: Term) -> Term:
    stored, address = type.stored, place.address(w, offset)
    if is_true(guard) or not guard.type.is_vector:
        value = _read(w, stored, address, place.alignment, guard)
    elif place.has_free_guards:
        lanes = _guarded_lanes(w, place, address, stored, guard)
        value = vectors.construct(w, stored, [_read(w, stored.scalar, *lane) for lane in lanes])
    elif place.has_masked_access:
        function = f"llvm.masked.load.{mangle(w.spell(stored))}.p0"
        arguments = address, f"i32 {place.alignment}", w.test(guard), w.zero(stored)
        value = w.value(stored, w.call(w.spell(stored), function, *arguments))
    else:
        slot = spill(w, w.zero(stored))
        copy_lanes(
            w,
            guard,
            stored.scalar,
            lane_addresses(w, address, stored),
            lane_addresses(w, slot, stored),
        )
        value = w.value(stored, f"load {w.spell(stored)}, {slot}")
    return cast(w, value, type)


def store(w: Writer, place: Place, offset: Term, guard: Term, value: Term) -> None:
    value, address = cast(w, value, value.type.stored), place.address(w, offset)
    if is_true(guard) or not guard.type.is_vector:
        _write(w, value, address, place.alignment, guard)
    elif place.has_free_guards:
        for number, lane in enumerate(_guarded_lanes(w, place, address, value.type, guard)):
            _write(w, vectors.extract(w, value, number), *lane)
    elif place.has_masked_access:
        function = f"llvm.masked.store.{mangle(value.spelling)}.p0"
        w.do(w.call("void", function, value, address, f"i32 {place.alignment}", w.test(guard)))
    else:
        type = value.type
        source = lane_addresses(w, spill(w, value), type)
        copy_lanes(w, guard, type.scalar, source, lane_addresses(w, address, type))


def _read(w: Writer, type: Type, address: str, alignment: int, guard: Term) -> Term:
    def read() -> list[Term]:
        return [w.value(type, f"load {w.spell(type)}, {address}, align {alignment}")]

    if is_true(guard):
        return read()[0]
    return w.branch(str(guard), read, lambda: [w.zero(type)], LIKELY)[0]


def _write(w: Writer, value: Term, address: str, alignment: int, guard: Term) -> None:
    def write() -> None:
        w.do(f"store {value}, {address}, align {alignment}")

    if is_true(guard):
        write()
    else:
        w.branch(str(guard), write, weights=LIKELY)


def _guarded_lanes(
    w: Writer, place: Place, start: str, type: Type, guards: Term
) -> Iterator[tuple[str, int, Term]]:
    """The address, alignment and guard of each lane of a vector.

    A GPU gets these in place of a masked access. When LLVM finds a mask constant, NVPTX reads the
    whole vector, even outside the array, and it aborts if the other lanes must be zero.
    """
    address = lane_addresses(w, start, type)
    for lane in range(type.lanes):
        alignment = math.gcd(place.alignment, type.size)
        yield address(w.constant(types.i32, lane)), alignment, vectors.extract(w, guards, lane)


def spill(w: Writer, vector: Term) -> str:
    slot = f"ptr {w.allocate(vector.spelling)}"
    w.do(f"store {vector}, {slot}")
    return slot


Addresses = Callable[[Term], str]
"""From a lane's number to its address."""


def lane_addresses(w: Writer, start: str, type: Type, count: int = 1) -> Addresses:
    pointer_type = start.rsplit(" ", 1)[0]
    step = f"[{type.size * count} x i8]"
    return lambda lane: f"{pointer_type} {w.raw(f'getelementptr {step}, {start}, {lane}')}"


def copy_lanes(w: Writer, mask: Term, type: Type, source: Addresses, target: Addresses) -> None:
    """Copy the active lanes in a loop over the mask's bits, which is short code at any width."""

    def copy_word(first: int) -> None:
        def iteration(left: Term) -> tuple[str, Sequence[Term]]:
            lane = w.binary("add", w.intrinsic("cttz", left, "i1 true"), first)
            value = w.value(type, f"load {w.spell(type)}, {source(lane)}, align 1")
            w.do(f"store {value}, {target(lane)}, align 1")
            left = w.binary("and", left, w.binary("sub", left, 1))
            return w.compare("icmp ne", left, 0), [left]

        lanes = range(first, min(first + 64, mask.type.lanes))
        bits = vectors.mask_bits(w, vectors.pick(w, mask, None, lanes))
        w.branch(w.compare("icmp ne", bits, 0), lambda: w.loop([bits], iteration))

    for first in range(0, mask.type.lanes, 64):
        copy_word(first)
