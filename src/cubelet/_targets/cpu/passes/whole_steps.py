"""Splits the loop in which a cube strides over a range into whole steps and a last, partial one.

In `range(start + unit, stop, step)`, the units differ by at most one iteration if the step is at
least the cube's size. The iterations that all of them run then form a loop whose counter is the
same for the whole cube, so that it needs no masks, and its gangs need no counters of their own.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from cubelet._ir import ops
from cubelet._ir.builder import Builder, constant
from cubelet._ir.nodes import Constant, Flag, Kernel, Op, Value
from cubelet._ir.opcode import Effect
from cubelet._ir.rewriting import Replacement, Rewriter, clone_op
from cubelet._passes.analysis.cost import straight_cost
from cubelet._passes.analysis.counters import Counter, find_counter

# A longer body hides the cost of its masks, and its copy would slow compiling.
_MOST_COST = 40


class _Strided(NamedTuple):
    """`if start + unit < stop: loop`, where the `if` holds nothing else but arithmetic."""

    branch: Op
    loop: Op
    counter: Counter
    start: Value
    unit: Value


def split_whole_steps(kernel: Kernel) -> None:
    """Runs before `early_checks`, on a kernel with cubes."""
    if math.prod(kernel.cube_dim or ()) > 1:
        _Splitter(kernel).run()


class _Splitter(Rewriter):
    def rule(self, op: Op) -> Replacement:
        if op.code is not ops.if_:
            return None
        self.keep(op)  # which brings the operands in its regions up to date
        units = math.prod(self.kernel.cube_dim or ())
        if not (found := _match(self.kernel, op, units)):
            return op.results
        self.builder.region.ops.pop()
        self.builder.location, self.builder.flags = op.location, 0
        return _split(self.builder, found, units)


def _match(kernel: Kernel, branch: Op, units: int) -> _Strided | None:
    then, otherwise = branch.regions
    acting = [op for op in then.ops[:-1] if op.code.effect is not Effect.NONE]
    if len(otherwise.ops) > 1 or acting != then.ops[-2:-1] or not acting:
        return None
    (loop,) = acting
    if loop.code is not ops.loop or not (counter := find_counter(loop)):
        return None
    body, test = loop.regions[0], branch.operands[0].source
    if not (test and test.code is ops.lt and test.operands[0] is counter.low):
        return None
    is_stop = test.operands[1] is counter.high or _are_equal(test.operands[1], counter.high)
    cost = straight_cost(body)
    if not is_stop or cost is None or cost > _MOST_COST or _least(counter.step) < units:
        return None
    if any(op.code.effect in (Effect.CONVERGENT, Effect.ORDER) for op in body.walk()):
        return None
    if counter.step.source in body.ops or not counter.low.type.is_signed:
        return None
    first = counter.low.source
    if first and _is_unit(kernel, first):
        return _Strided(branch, loop, counter, constant(0, counter.low.type), counter.low)
    match first:
        # These starts are far enough from the largest integer for a unit's not to wrap.
        case Op(ops.add, [start, Value(source=Op() as own) as unit]) if _is_unit(kernel, own):
            if _least(start) >= 0 and _greatest(start) + units <= start.type.maximum + 1:
                return _Strided(branch, loop, counter, start, unit)
    return None


def _are_equal(first: Value, second: Value) -> bool:
    return (
        isinstance(first, Constant) and isinstance(second, Constant) and first.value == second.value
    )


def _is_unit(kernel: Kernel, op: Op) -> bool:
    assert kernel.cube_dim is not None
    is_flat = op.detail is None or (op.detail == 0 and kernel.cube_dim[1:] == (1, 1))
    return op.code is ops.unit_position and is_flat


def _limits(value: Value) -> tuple[float, float]:
    match value:
        case Constant(number):
            return number, number
        case Value(source=Op(ops.within, [_, Constant(low), Constant(high)])):
            return low, high - 1
        case Value(source=Op(ops.mul, [inner, Constant(factor)])) if factor > 0:
            low, high = _limits(inner)
            if low >= 0 and high * factor <= value.type.maximum:
                return low * factor, high * factor
    return -math.inf, math.inf


def _least(value: Value) -> float:
    return _limits(value)[0]


def _greatest(value: Value) -> float:
    return _limits(value)[1]


def _split(builder: Builder, found: _Strided, units: int) -> list[Value]:
    branch, loop, counter, start, unit = found
    (then, otherwise), (body,) = branch.regions, loop.regions
    builder.region.ops += then.ops[:-2]
    emit, stop, step, unsigned = builder.emit, counter.high, counter.step, start.type.unsigned
    assert counter.value.source is not None
    place = body.parameters.index(counter.value.source.operands[0])
    count = len(body.parameters)

    def exceeds(first: Value, end: Value, distance: Value, flags: int = 0) -> Value:
        left = emit(ops.sub, builder.cast(end, unsigned), builder.cast(first, unsigned))
        return emit(ops.gt, left, builder.cast(distance, unsigned), flags=flags)

    def iterate(index: Value, state: list[Value]) -> tuple[list[Value], list[Value]]:
        """Emit the body. It gives the next state, and what the `if` yields if the loop ends."""
        state = [*state[:place], index, *state[place:]]
        copies = dict(zip(body.parameters, state, strict=True)) | {counter.value: index}
        for op in body.ops[:-1]:
            if op is not counter.value.source:
                builder.append(clone_op(op, copies))
        given = [copies.get(each, each) for each in body.terminator.operands[1:]]
        finals = dict(zip(loop.results, given[count:], strict=True))
        following = [*given[:place], *given[place + 1 : count]]
        return following, [finals.get(each, each) for each in then.terminator.operands]

    def whole_steps() -> list[Value]:
        def iteration(raw: Value, *state: Value) -> tuple[Value, list[Value], list[Value]]:
            base = emit(ops.within, raw, start, end)
            following, results = iterate(emit(ops.add, base, unit), list(state))
            again = exceeds(base, end, step, Flag.LAST_TEST)
            return again, [emit(ops.add, base, step), *following], [base, *following, *results]

        return list(builder.loop([start, *initial], iteration))

    initial = [*loop.operands[:place], *loop.operands[place + 1 :]]
    # The first unit's index is under this while the last unit's is under `stop`.
    end = emit(ops.sub, emit(ops.max_, stop, 0), units - 1)
    has_whole = emit(ops.lt, start, end)
    last, *rest = builder.branch(
        has_whole, whole_steps, lambda: [start, *initial, *otherwise.terminator.operands]
    )
    state, results = rest[: len(initial)], rest[len(initial) :]
    skipped = emit(ops.select, has_whole, step, 0)
    # The units with an iteration left. Neither difference can wrap, since no term is negative.
    left = emit(ops.sub, emit(ops.max_, stop, 0), last)
    left = emit(ops.sub, emit(ops.max_, left, skipped), skipped)
    index = emit(ops.add, emit(ops.add, last, skipped), unit)
    return list(
        builder.branch(emit(ops.lt, unit, left), lambda: iterate(index, state)[1], lambda: results)
    )
