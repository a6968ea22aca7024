"""The transposed plan for a short loop that only reads its rows, with the panels in registers.

The loop is unrolled over a square of iterations, so one square's shuffles overlap the arithmetic
on the last. The iterations after the last whole square gather.
"""

from __future__ import annotations

from collections.abc import Sequence

from cubelet._ir import machine, ops, types
from cubelet._ir.builder import constant
from cubelet._ir.nodes import Flag, Op, Undefined, Value
from cubelet._passes.simd.control import Iteration, Vectoriser
from cubelet._passes.simd.lanes import Lanes, Linear, Varying
from cubelet._passes.simd.loops.transposed import Transposed, next_rows, unpacked

_MOST_UNROLLED = 200
_MOST_PANELS = 2


def side_of_squares(plan: Transposed, width: int, register_bits: int) -> int | None:
    """The iterations in a square, if a loop that all units run for the same length suits this."""
    words, every = {panel.buffer.element for panel in plan.panels}, plan.loop.every
    side = min(width, register_bits // max(word.bits for word in words))
    is_simple = all(
        panel.direction > 0
        and not panel.is_kept
        and [op.code for op in panel.columns] == [ops.load]
        for panel in plan.panels
    )
    is_short = side * len(every) <= _MOST_UNROLLED and not any(op.regions for op in every)
    fits = len(plan.panels) <= _MOST_PANELS and len(words) == 1 and width <= 16
    return side if is_simple and is_short and fits and side >= 4 else None


def emit_squares(plan: Transposed, vectoriser: Vectoriser, side: int) -> Sequence[Value]:
    gang, builder, loop = vectoriser.lanes, vectoriser.builder, plan.loop
    emit = builder.emit
    trips = loop.trips(builder, lambda value: gang.first(gang[value]))
    whole = emit(ops.and_, trips, trips.type.wrap(-side))
    rows, afters = [], []
    for panel in plan.panels:
        type = gang.widened(panel.offset_type)
        starts = loop.evaluate(builder, panel.first, type, lambda value: gang.vector(gang[value]))
        afters.append(builder.cast(next_rows(gang, panel, starts), types.i64))
        # An inactive lane reads the row of an active one.
        spare = gang.vector(
            Linear(emit(ops.extract, starts, gang.first_lane(gang.bits(gang.mask))))
        )
        starts = builder.cast(emit(ops.select, gang.vector(gang.mask), starts, spare), types.i64)
        rows.append([emit(ops.extract, starts, lane) for lane in range(gang.width)])
    initial, iteration = vectoriser.loop_parts(loop.loop)
    current: dict[Op, Lanes] = {}
    loads = [op for panel in plan.panels for op in panel.columns]
    vectoriser.redirected |= dict.fromkeys(loads, current.__getitem__)

    def square(done: Value, *state: Value) -> Iteration:
        columns = []
        for panel, starts, after in zip(plan.panels, rows, afters, strict=True):
            ahead = emit(ops.add, after, emit(ops.mul, done, gang.width))
            ahead = emit(ops.select, emit(ops.eq, after, 0), after, ahead)
            words = [gang.widened(panel.buffer.element)] * side
            load = Op(machine.load_square, [done, ahead, *starts], words, panel.source)
            columns.append(builder.append(load))
        for found in zip(*columns, strict=True):
            for panel, column in zip(plan.panels, found, strict=True):
                current[next(iter(panel.columns))] = Varying(unpacked(gang, panel, column))
            _, carried, finals = iteration(*state)
            state = tuple(carried)
        done = emit(ops.add, done, side)
        return emit(ops.lt, done, builder.cast(whole, types.i64)), [done, *state], [*state, *finals]

    results = loop.loop.results
    unset = vectoriser.send([Undefined(result.type) for result in results], results)
    found = builder.branch(
        emit(ops.ne, whole, 0),
        lambda: builder.loop([constant(0, types.i64), *initial], square),
        lambda: [*initial, *unset],
    )
    for op in loads:
        del vectoriser.redirected[op]
    state, finals = found[: len(initial)], found[len(initial) :]
    is_done = emit(ops.eq, whole, trips)
    return builder.branch(
        is_done, lambda: finals, lambda: builder.loop(state, iteration), Flag.LIKELY
    )
