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
from cubelet._codegen.llvm.writer import Term, Writer, mangle
from cubelet._ir import types
from cubelet._ir.nodes import Buffer, Space
from cubelet._ir.types import Type

# On Zen 5, masked loads alone wait longer for memory, as if they did not start its prefetcher.
_LANES_FOR_EACH_PREFETCH = 8


def gather(w: Writer, place: Place, type: Type, offsets: Term, guards: Term) -> Term:
    count, stored = offsets.type.lanes, type.stored
    piece, everyone = _piece(stored, count), w.constant(types.boolean, True)
    if place.has_free_guards:
        parts = [load(w, place, piece, *_one_unit(w, offsets, guards, k)) for k in range(count)]
        return cast(w, _join(w, parts), type)
    if guards.type.lanes > count:
        mask = vectors.pick(w, guards, None, range(piece.lanes))
        units = _scalars(w, offsets)
        for each in units[::_LANES_FOR_EACH_PREFETCH]:
            w.do(
                w.call(
                    "void", "llvm.prefetch.p0", place.address(w, each), "i32 0", "i32 3", "i32 1"
                )
            )
        return _join(w, [load(w, place, piece, each, mask) for each in units])
    if not is_true(guards):
        if piece.is_vector:
            return cast(w, _gather_some(w, place, stored, offsets, guards), type)
        # The first element is always there to read, and costs less than a branch.
        offsets = w.select(w.test(guards), offsets, w.zero(offsets.type))
    whole = _as_one_lane(piece)
    value = _join(w, [load(w, place, whole, each, everyone) for each in _scalars(w, offsets)])
    value = w.convert("bitcast", value, stored)
    if not is_true(guards):
        value = w.select(w.test(guards), value, w.zero(stored))
    return cast(w, value, type)


def gather_in_hardware(w: Writer, place: Place, type: Type, offsets: Term, guards: Term) -> Term:
    """The same with the processor's own instruction, which takes only 32- and 64-bit lanes."""
    if type.lanes != offsets.type.lanes or type.size < 4 or type.lanes < 4:
        return gather(w, place, type, offsets, guards)
    count, step = type.lanes, f"[{place.buffer.step} x i8]"
    pointers = w.raw(f"getelementptr {step}, ptr {place.base}, {w.resize(offsets, types.i64)}")
    function = f"llvm.masked.gather.{mangle(w.spell(type))}.v{count}p0"
    arguments = f"<{count} x ptr> {pointers}", "i32 1", w.test(guards), w.zero(type)
    return w.value(type, w.call(w.spell(type), function, *arguments))


def _scalars(w: Writer, offsets: Term) -> list[Term]:
    """The lanes of a vector. Moving two at once to a general register halves the slowest step."""
    type = offsets.type
    if type.bits != 32 or type.lanes < 4:
        return vectors.scalars(w, offsets)
    # LLVM 22 can conclude from constant lanes that a pair fits in its low half, and then indexes by
    # the whole pair. It does not reason through a fence.
    fenced = w.convert("bitcast", offsets, types.f64.vector(type.lanes // 2))
    function = f"llvm.arithmetic.fence.{mangle(fenced.spelling)}"
    fenced = w.value(fenced.type, w.call(fenced.spelling, function, fenced))
    pairs = w.convert("bitcast", fenced, fenced.type.of(types.i64))
    return [
        w.resize(half, type.scalar)
        for pair in vectors.scalars(w, pairs)
        for half in (pair, w.binary("ashr", pair, 32))
    ]


def _as_one_lane(piece: Type) -> Type:
    """A scalar of the same size as a tiny vector, which LLVM would otherwise move lane by lane."""
    size = piece.lanes * piece.size
    return types.integer(8 * size, signed=False) if piece.is_vector and size in (2, 4, 8) else piece


def _join(w: Writer, parts: list[Term]) -> Term:
    type = parts[0].type
    if type.is_vector:
        return vectors.concatenate(w, parts)
    return vectors.construct(w, type.vector(len(parts)), parts)


def _one_unit(w: Writer, offsets: Term, guards: Term, unit: int) -> tuple[Term, Term]:
    guard = w.constant(types.boolean, True) if is_true(guards) else vectors.extract(w, guards, unit)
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
    if place.has_free_guards:
        for k in range(count):
            part = _part(w, value, piece, k)
            store(w, place, *_one_unit(w, offsets, guards, k), part)
        return
    whole, everyone = _as_one_lane(piece), w.constant(types.boolean, True)
    if whole is not piece:
        value = w.convert("bitcast", value, whole.vector(count))
    for k, offset in enumerate(_scalars(w, offsets)):
        store(w, place, offset, everyone, _part(w, value, whole, k))


def _part(w: Writer, vector: Term, piece: Type, number: int) -> Term:
    if not piece.is_vector:
        return vectors.extract(w, vector, number)
    return vectors.pick(w, vector, None, range(number * piece.lanes, (number + 1) * piece.lanes))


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
