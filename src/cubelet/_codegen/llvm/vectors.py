"""The LLVM spelling of the operations that build vectors and move their lanes."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

from cubelet._codegen.llvm.writer import Term, Writer
from cubelet._ir import types
from cubelet._ir.types import Type


def pick(w: Writer, first: Term, second: Term | None, lanes: Iterable[int | None]) -> Term:
    """Write a `shufflevector`. None stands for a lane that nothing reads."""
    order = ["i32 poison" if lane is None else f"i32 {lane}" for lane in lanes]
    other = second or f"{first.spelling} poison"
    mask = f"<{len(order)} x i32> <{', '.join(order)}>"
    return w.value(first.type.vector(len(order)), f"shufflevector {first}, {other}, {mask}")


def shuffle(w: Writer, parts: Sequence[Term], lanes: tuple[int, ...]) -> Term:
    if len(parts) == 2 and parts[0].type is parts[1].type:
        return pick(w, parts[0], parts[1], lanes)
    return pick(w, concatenate(w, parts), None, lanes)


def concatenate(w: Writer, parts: Sequence[Term]) -> Term:
    if len(parts) == 1:
        return parts[0]
    half = (len(parts) + 1) // 2
    left, right = concatenate(w, parts[:half]), concatenate(w, parts[half:])
    counts = left.type.lanes, right.type.lanes
    widest = max(counts)
    left, right = (
        part
        if count == widest
        else pick(w, part, None, [*range(count), *[None] * (widest - count)])
        for part, count in zip((left, right), counts, strict=True)
    )
    return pick(w, left, right, [*range(counts[0]), *range(widest, widest + counts[1])])


def _as_lane(w: Writer, scalar: Term) -> str:
    if scalar.type.is_bool and w.mask_bits > 1:
        return f"i{w.mask_bits} {w.raw(f'sext {scalar} to i{w.mask_bits}')}"
    return str(scalar)


def construct(w: Writer, type: Type, lanes: Sequence[Term]) -> Term:
    vector = w.term(type, "poison")
    for number, lane in enumerate(lanes):
        vector = w.value(type, f"insertelement {vector}, {_as_lane(w, lane)}, i32 {number}")
    return vector


def splat(w: Writer, type: Type, scalar: Term) -> Term:
    first, mask = construct(w, type, [scalar]), f"<{type.lanes} x i32> zeroinitializer"
    return w.value(type, f"shufflevector {first}, {first.spelling} poison, {mask}")


def extract(w: Writer, vector: Term, lane: Term | int) -> Term:
    count = vector.type.lanes
    if not isinstance(lane, Term):
        lane = w.constant(types.i32, lane)
    elif count.bit_count() == 1:
        lane = w.binary("and", w.resize(lane, types.u32), count - 1)
    else:
        lane = w.intrinsic("umin", w.resize(lane, types.u32), f"i32 {count - 1}")
    if vector.type.is_bool and w.mask_bits > 1:
        bits = w.raw(f"extractelement {vector}, {lane}")
        return w.value(types.boolean, f"icmp slt i{w.mask_bits} {bits}, 0")
    return w.value(vector.type.scalar, f"extractelement {vector}, {lane}")


def scalars(w: Writer, value: Term) -> list[Term]:
    return (
        [extract(w, value, k) for k in range(value.type.lanes)] if value.type.is_vector else [value]
    )


def lane_by_lane(w: Writer, value: Term, function: Callable[[Term], Term]) -> Term:
    results = [function(lane) for lane in scalars(w, value)]
    return (
        construct(w, value.type.of(results[0].type), results)
        if value.type.is_vector
        else results[0]
    )


def insert(w: Writer, vector: Term, lane: Term, scalar: Term) -> Term:
    type = vector.type
    if lane.name.isdigit() and int(lane.name) < type.lanes:
        return w.value(type, f"insertelement {vector}, {_as_lane(w, scalar)}, {lane}")
    positions = w.constant(lane.type.vector(type.lanes), tuple(range(type.lanes)))
    is_here = w.compare("icmp eq", splat(w, positions.type, lane), positions)
    return w.select(is_here, splat(w, type, scalar), vector)


def packed(w: Writer, mask: Term) -> str:
    """Pack a bool vector into an integer with one bit a lane, and give its type and name."""
    integer = f"i{mask.type.lanes}"
    return f"{integer} {w.raw(f'bitcast {w.test(mask)} to {integer}')}"


def mask_bits(w: Writer, mask: Term) -> Term:
    instruction = "zext" if mask.type.lanes < 64 else "bitcast"
    return w.value(types.u64, f"{instruction} {packed(w, mask)} to i64")
