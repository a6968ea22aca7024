"""Scalarises what the units of a gang must do one at a time: faults, printing and rare code."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from cubelet._ir import ops
from cubelet._ir.nodes import Flag, Op, Region, Undefined, Value
from cubelet._ir.rewriting import clone, clone_op
from cubelet._passes.simd.lanes import Gang, Lanes, Test


def require(gang: Gang, op: Op) -> None:
    """Test once for the gang, and only on failure look for the first unit at fault."""
    holds, *shown = (gang[operand] for operand in op.operands)

    def report() -> None:
        failing = gang.bits(gang.both(gang.mask, gang.negated(holds)))
        lane = gang.first_lane(failing)
        values = [gang.at(lanes, lane) for lanes in shown]
        gang.builder.do(ops.require, gang.emit(ops.eq, failing, 0), *values, detail=op.detail)

    gang.builder.branch(gang.everywhere(holds), tuple, report, Flag.LIKELY)


def print_each(gang: Gang, op: Op) -> None:
    def one(lane: Value) -> Sequence[Value]:
        values = [gang.at(gang[operand], lane) for operand in op.operands]
        return gang.builder.do(ops.print_, *values, detail=op.detail).results

    each_unit(gang, one, [])


def unit_by_unit(gang: Gang, region: Region) -> Sequence[Value]:
    """Run a rare region as scalar code, which is short to compile, and gather what it yields."""
    yielded = region.terminator.operands
    given: dict[Value, Lanes] = {}
    redone: list[Op] = []

    def need(value: Value) -> None:
        """Note an input. A `Test` is recomputed for each unit, which avoids building its vector."""
        if value in gang.held and value not in given:
            given[value] = gang[value]
            if isinstance(gang[value], Test) and value.source:
                for operand in value.source.operands:
                    need(operand)
                redone.append(value.source)

    for op in region.walk():
        for operand in op.operands:
            need(operand)

    def one(lane: Value, *vectors: Value) -> Sequence[Value]:
        held = [(value, lanes) for value, lanes in given.items() if not isinstance(lanes, Test)]
        scalars = {value: gang.unit(lanes, lane, value.type) for value, lanes in held}
        gang.builder.region.ops += [clone_op(op, scalars) for op in redone]
        *body, end = clone(region, scalars).ops
        gang.builder.region.ops += body
        return [gang.with_unit(*pair, lane) for pair in zip(vectors, end.operands, strict=True)]

    initial = [Undefined(gang.widened(value.type)) for value in yielded]
    return each_unit(gang, one, initial)


def each_unit(
    gang: Gang, body: Callable[..., Sequence[Value]], carried: Sequence[Value]
) -> Sequence[Value]:
    """Run `body(lane, *carried)` for each active unit in order."""

    def iteration(left: Value, *values: Value) -> tuple[Value, list[Value], Sequence[Value]]:
        results = body(gang.first_lane(left), *values)
        left = gang.emit(ops.and_, left, gang.emit(ops.sub, left, 1))
        return gang.emit(ops.ne, left, 0), [left, *results], results

    return gang.builder.loop([gang.bits(gang.mask), *carried], iteration)
