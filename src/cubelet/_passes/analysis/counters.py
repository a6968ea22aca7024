"""Finds the induction variable and the bounds of a loop over a `range`."""

from __future__ import annotations

from typing import NamedTuple

from cubelet._ir import flow, ops
from cubelet._ir.nodes import Constant, Flag, Op, Value


class Counter(NamedTuple):
    """An induction variable in `[low, high)`. With a negative `step` it starts at `high - 1`."""

    value: Value
    low: Value
    high: Value
    step: Value


def find_counter(loop: Op) -> Counter | None:
    """The loop's counter, or None unless the loop always runs to the end of a `range`."""
    (body,), (again, following, _) = loop.regions, flow.loop_parts(loop)
    if not (again.source and again.source.flags & Flag.LAST_TEST):
        return None
    for parameter, value in zip(body.parameters, following, strict=True):
        match value.source:
            case Op(ops.add, [Value(source=Op(ops.within, [raw, low, high])) as counter, step]):
                # An unsigned step this large may be a negative one that wrapped.
                is_wrapped = isinstance(step, Constant) and step.value > step.type.signed.maximum
                if raw is parameter and not is_wrapped:
                    return Counter(counter, low, high, step)
    return None


def depends_on_data(value: Value, depth: int = 3) -> bool:
    """Whether a loop's bound comes from memory, by a few steps of arithmetic at most."""
    if (op := value.source) is None or not depth:
        return False
    return op.code is ops.load or any(depends_on_data(each, depth - 1) for each in op.operands)


def trip_count(counter: Counter) -> int | None:
    """The iterations of a loop that starts, if they are constant, as in `range(i - 2, i + 3)`."""

    def split(value: Value) -> tuple[Value | None, int]:
        if isinstance(value, Constant):
            return None, value.value
        match value.source:
            case Op(ops.add, [base, Constant(int(amount))]):
                return base, amount
        return value, 0

    (first, low), (second, high), step = split(counter.low), split(counter.high), counter.step
    if first is not second or high <= low or not (isinstance(step, Constant) and step.value):
        return None
    return int(-((low - high) // abs(step.value)))
