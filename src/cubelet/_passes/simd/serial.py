"""Scalarises what the units of a gang must do one at a time: faults, printing and rare code."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from cubelet._ir import machine, ops
from cubelet._ir.builder import TRUE, Builder
from cubelet._ir.nodes import Buffer, Flag, Op, Region, Space, Value
from cubelet._ir.opcode import Effect
from cubelet._ir.types import Type
from cubelet._passes.simd.lanes import Gang, Lanes, Test, Varying


class Special(NamedTuple):
    """A way of its own to emit one unit's operation, given that unit's copy of each value."""

    emit: Callable[[Builder, Callable[[Value], Value]], Sequence[Value]]
    needs: Sequence[Value]
    """What it reads besides the operands."""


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


def is_scalarisable(op: Op) -> bool:
    """Whether `unit_by_unit` can run it. In a local array, a vector's lanes are not adjacent."""
    if isinstance(op.detail, Buffer) and op.buffer.space is Space.LOCAL:
        return not op.accessed_type.is_vector
    return op.code is machine.unanimous or op.code.effect not in (Effect.CONVERGENT, Effect.ORDER)


def unit_by_unit(
    gang: Gang, sequence: Sequence[Op], wanted: Sequence[Value], special: Mapping[Op, Special]
) -> Sequence[Value]:
    """Run operations as scalar code for each active unit, and give the `wanted` values as vectors.

    The units' values pass through memory, since reading or replacing a lane that is chosen at run
    time would copy the whole vector each time.
    """
    inside = Region()
    inside.ops = list(sequence)
    every = list(inside.walk())
    defined = {result for op in every for result in op.results}
    defined.update(value for op in every for region in op.regions for value in region.parameters)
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

    needs = [value for each in special.values() for value in each.needs]
    for value in (*(operand for op in every for operand in op.operands), *needs, *wanted):
        if value not in defined:
            need(value)
    inputs = {
        value: _Slots(gang, value.type)
        for value, lanes in given.items()
        if isinstance(lanes, Varying)
    }
    for value, slots in inputs.items():
        slots.write(gang.vector(gang[value]))
    outputs = [_Slots(gang, value.type) for value in wanted]

    def one(lane: Value) -> Sequence[Value]:
        scalars = {
            value: inputs[value].read(lane) if value in inputs else gang.at(lanes, lane)
            for value, lanes in given.items()
            if not isinstance(lanes, Test)
        }
        copier = _Copier(gang, scalars, special, lane)
        copier.copy([*redone, *sequence])
        for slots, value in zip(outputs, wanted, strict=True):
            slots.write(copier[value], lane)
        return ()

    each_unit(gang, one, [])
    return [slots.read() for slots in outputs]


class _Slots:
    """Memory for one value of each unit. Without a `lane`, an access is of the whole vector."""

    def __init__(self, gang: Gang, type: Type) -> None:
        self.gang, self.type = gang, type
        self.buffer = Buffer("lanes", type.scalar, Space.LOCAL, type.lanes * gang.width, 64)

    def _offset(self, lane: Value | None) -> Value | int:
        return 0 if lane is None else self.gang.emit(ops.mul, lane, self.type.lanes)

    def read(self, lane: Value | None = None) -> Value:
        type = self.gang.widened(self.type) if lane is None else self.type
        return self.gang.emit(ops.load, self._offset(lane), TRUE, type=type, detail=self.buffer)

    def write(self, value: Value, lane: Value | None = None) -> None:
        self.gang.builder.do(ops.store, self._offset(lane), TRUE, value, detail=self.buffer)


class _Copier:
    """Copies operations for one unit. `copier[value]` is the copy of a value."""

    def __init__(
        self, gang: Gang, scalars: dict[Value, Value], special: Mapping[Op, Special], lane: Value
    ) -> None:
        self.gang, self.scalars, self.special, self.lane = gang, scalars, special, lane

    def __getitem__(self, value: Value) -> Value:
        return self.scalars.get(value, value)

    def copy(self, sequence: Sequence[Op]) -> None:
        builder = self.gang.builder
        for op in sequence:
            operands = [self[operand] for operand in op.operands]
            builder.location, builder.flags = op.location, 0
            if op.code is machine.unanimous:
                results: Sequence[Value] = operands
            elif _is_short_version(op):
                *checked, end = op.regions[1].ops
                self.copy(checked)
                results = [self[value] for value in end.operands]
            elif op in self.special:
                results = self.special[op].emit(builder, self.__getitem__)
            else:
                result_types = [result.type for result in op.results]
                regions = [self._region(region) for region in op.regions]
                copy = Op(
                    op.code, operands, result_types, op.detail, op.flags, op.location, regions
                )
                if isinstance(op.detail, Buffer) and op.buffer.space is Space.LOCAL:
                    row = builder.emit(ops.mul, operands[0], self.gang.width)
                    operands[0] = builder.emit(ops.add, row, builder.cast(self.lane, row.type))
                    copy.detail = self.gang.interleaved(op.buffer)
                results = builder.append(copy)
            self.scalars.update(zip(op.results, results, strict=True))

    def _region(self, region: Region) -> Region:
        copy = Region([Value(value.type, None, value.name) for value in region.parameters])
        self.scalars.update(zip(region.parameters, copy.parameters, strict=True))
        with self.gang.builder.inside(copy):
            self.copy(region.ops)
        return copy


def _is_short_version(op: Op) -> bool:
    """Whether it chooses a version without a loop. One unit tests as much to choose as to check."""
    vote = op.operands[0].source if op.code is ops.if_ else None
    if vote is None or vote.code is not machine.unanimous:
        return False
    return all(each.code is not ops.loop for each in op.regions[0].walk())


def each_unit(
    gang: Gang, body: Callable[..., Sequence[Value]], carried: Sequence[Value]
) -> Sequence[Value]:
    """Run `body(lane, *carried)` for each active unit in order."""

    def iteration(left: Value, *values: Value) -> tuple[Value, list[Value], Sequence[Value]]:
        results = body(gang.first_lane(left), *values)
        left = gang.emit(ops.and_, left, gang.emit(ops.sub, left, 1))
        return gang.emit(ops.ne, left, 0), [left, *results], results

    return gang.builder.loop([gang.bits(gang.mask), *carried], iteration)
