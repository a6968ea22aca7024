"""Writes gathers and scatters in LLVM: accesses in which each lane has an offset of its own."""

from __future__ import annotations

from cubelet._codegen.llvm import vectors
from cubelet._codegen.llvm.conversion import cast
from cubelet._codegen.llvm.memory import (
    Addresses,
    Place,
    copy_lanes,
    is_true,
    lane_addresses,
    load,
    spill,
    store,
)
from cubelet._codegen.llvm.writer import Term, Writer
from cubelet._ir import types
from cubelet._ir.nodes import Buffer, Space
from cubelet._ir.types import Type


def gather(w: Writer, place: Place, type: Type, offsets: Term, guards: Term) -> Term:
    count, stored = offsets.type.lanes, type.stored
    piece = _piece(stored, count)
    if not is_true(guards) and not place.has_free_guards:
        if piece.is_vector:
            return cast(w, _gather_some(w, place, stored, offsets, guards), type)
        # The first element is always there to read, and costs less than a branch.
        offsets = w.select(w.test(guards), offsets, w.zero(offsets.type))
    parts = [load(w, place, piece, *_one_unit(w, place, offsets, guards, k)) for k in range(count)]
    value = (
        vectors.concatenate(w, parts) if piece.is_vector else vectors.construct(w, stored, parts)
    )
    if not is_true(guards) and not place.has_free_guards:
        value = w.select(w.test(guards), value, w.zero(stored))
    return cast(w, value, type)


def _one_unit(w: Writer, place: Place, offsets: Term, guards: Term, unit: int) -> tuple[Term, Term]:
    """One unit's offset and guard. The guard is true if the caller applies the mask itself."""
    is_guarded = place.has_free_guards and not is_true(guards)
    guard = vectors.extract(w, guards, unit) if is_guarded else w.constant(types.boolean, True)
    return vectors.extract(w, offsets, unit), guard


def _gather_some(w: Writer, place: Place, type: Type, offsets: Term, guards: Term) -> Term:
    piece, slot = _piece(type, offsets.type.lanes), spill(w, w.zero(type))
    copy_lanes(
        w, guards, piece, _scattered(w, place, offsets), lane_addresses(w, slot, type, piece.lanes)
    )
    return w.value(type, f"load {w.spell(type)}, {slot}")


def scatter(w: Writer, place: Place, offsets: Term, guards: Term, value: Term) -> None:
    value, count = cast(w, value, value.type.stored), offsets.type.lanes
    piece = _piece(value.type, count)
    if not is_true(guards) and not place.has_free_guards:
        source = lane_addresses(w, spill(w, value), value.type, piece.lanes)
        copy_lanes(w, guards, piece, source, _scattered(w, place, offsets))
        return
    for k in range(count):
        lanes = range(k * piece.lanes, (k + 1) * piece.lanes)
        part = (
            vectors.pick(w, value, None, lanes) if piece.is_vector else vectors.extract(w, value, k)
        )
        store(w, place, *_one_unit(w, place, offsets, guards, k), part)


def permute(w: Writer, vector: Term, positions: Term) -> Term:
    """Gather from a copy on the stack, since no single instruction permutes so many lanes."""
    type = vector.type
    stored = cast(w, vector, type.stored)
    table = Buffer("lanes", stored.type.scalar, Space.LOCAL)
    place = Place(table, "ptr", spill(w, stored).removeprefix("ptr "), stored.type.size, False)
    everyone = w.constant(type.of(types.boolean), True)
    positions = w.binary("and", positions, type.lanes - 1)
    return cast(w, _gather_some(w, place, stored.type, positions, everyone), type)


def _piece(type: Type, count: int) -> Type:
    return type.scalar if type.lanes == count else type.vector(type.lanes // count)


def _scattered(w: Writer, place: Place, offsets: Term) -> Addresses:
    spilled, type = lane_addresses(w, spill(w, offsets), offsets.type), offsets.type.scalar
    return lambda lane: place.address(w, w.value(type, f"load {w.spell(type)}, {spilled(lane)}"))
