"""The loops over instances that `distribution.py` makes, and the values that pass between them."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

from cubelet._ir import ops, types
from cubelet._ir.builder import TRUE, Builder, constant
from cubelet._ir.nodes import Buffer, Constant, Flag, Op, Region, Space, Undefined, Value
from cubelet._ir.opcode import Effect, Opcode, Role
from cubelet._ir.rewriting import clone_op
from cubelet._ir.types import Type
from cubelet._passes.analysis.cost import cost
from cubelet._records import dataclass

_MOST_RECOMPUTED = 5
_LINE_BYTES = 64
_COPY = Opcode("copy", (Role.SAME,), Role.SAME)
"""Marks where a value is read. None is left when the phases are finished."""


class Slot(NamedTuple):
    """Instance k keeps a value at `start + k * step` in an array."""

    array: Buffer
    start: int
    step: int


@dataclass(eq=False)
class _Phase:
    body: Region
    number: Value
    """The instance that is running, as an i64."""
    is_repeated: bool
    defined: set[Value]
    guard: Op | None


class Phases:
    """`builder` emits into the open phase, whose code may use any earlier phase's values."""

    def __init__(self, outer: Builder, parameter: Value, most: int, varying: set[Value]) -> None:
        self.outer, self.parameter, self.most, self.varying = outer, parameter, most, varying
        self.body = Region()
        self.builder = Builder(self.body, outer.int_type)
        self.instance = Value(types.i64)
        self.loop_depth = 0
        self.closed: list[_Phase] = []
        self.defined: set[Value] = set()
        self.frames: dict[Type, Buffer] = {}
        self.commons: set[Buffer] = set()
        self.slots: dict[Value, Slot] = {}
        self.unsaved: set[Value] = set()
        """The values that must be stored in their slots where they are defined."""
        self.costs: dict[Value, int] = {parameter: 0}
        """What it costs to compute a value again, if that is little."""
        self.originals: dict[Op, Op] = {}
        """For each operation that was added, a copy with its operands as they were."""

    @property
    def is_empty(self) -> bool:
        return self.builder.region is self.body and not self.body.ops

    def add(self, op: Op) -> None:
        self.builder.append(op)
        self.defined.update(op.results)
        self.originals[op] = op
        if op.code.effect is Effect.NONE:
            inputs = (each for each in op.operands if each in self.varying)
            total = cost(op) + sum(self.costs.get(each, _MOST_RECOMPUTED) for each in inputs)
            if total <= _MOST_RECOMPUTED:
                self.costs.update(dict.fromkeys(op.results, total))
                self.originals[op] = clone_op(op, {})

    def common(self, array: Buffer) -> Buffer:
        """Note that all instances share this array."""
        self.commons.add(array)
        return array

    def slot(self, value: Value) -> Slot:
        if value not in self.slots:
            type = value.type
            fresh = Buffer("frame", type.scalar, Space.LOCAL, alignment=_LINE_BYTES)
            frame = self.common(self.frames.setdefault(type.scalar, fresh))
            step, line = 1 << (type.lanes - 1).bit_length(), _LINE_BYTES // type.size
            self.slots[value] = Slot(frame, frame.length, step)
            # An odd number of lines, so that the slots of an instance fall in different cache sets.
            frame.length += (-(-step * self.most // line) | 1) * line
        return self.slots[value]

    def suggest(self, value: Value, slot: Slot) -> None:
        """Keep a value where it is going, if it is the result of a distributed branch or loop."""
        op = value.source
        if value in self.varying and value not in self.slots and op and op.regions:
            self.slots[value] = slot
            self.unsaved.add(value)

    def assign(self, pairs: Sequence[tuple[Slot, Value]]) -> None:
        """Store values all at once, since one may still be in the slot that another is going to."""
        builder = self.builder
        moved = [
            (slot, builder.emit(_COPY, value, type=value.type))
            for slot, value in pairs
            if not isinstance(value, Undefined) and self.slots.get(value) != slot
        ]
        self.varying.update(value for _, value in moved)
        for slot, value in moved:
            self._store(builder, slot, self.instance, value)

    def close(self, total: Value, numbers: Buffer | None) -> None:
        """End the open phase, and emit its loop over the instances that take part."""
        outer, body, number = self.outer, self.body, self.instance
        if body.ops:
            self.closed.append(
                _Phase(body, number, self.loop_depth > 0, self.defined, self._falling_guard(body))
            )
            place = Value(types.i64) if numbers else number
            body.parameters = [place]
            if numbers:
                head = Builder(Region(), outer.int_type)
                listed = head.cast(head.emit(ops.load, place, TRUE, detail=numbers), types.i64)
                assert listed.source is not None
                listed.source.results, number.source = [number], listed.source
                body.ops[:0] = head.region.ops
            following = self.builder.emit(ops.add, place, 1)
            self.builder.do(ops.repeat, self.builder.emit(ops.lt, following, total), following)
            outer.append(Op(ops.loop, [constant(0, types.i64)], regions=[body]))
        self.body = self.builder.region = Region()
        self.instance, self.defined = Value(types.i64), set()

    def _falling_guard(self, region: Region) -> Op | None:
        """The `if` that holds all the work, if later instances skip it once one has.

        The steps of a tree reduction have one, so their loops end at the first idle gang.
        """
        acting = [op for op in region.ops if _acts(op)]
        if len(acting) == 1 and acting[0].code is ops.if_ and not acting[0].results:
            (condition,), (_, otherwise) = acting[0].operands, acting[0].regions
            if not any(map(_acts, otherwise.ops)) and self._falls(condition):
                return acting[0]
        return None

    def _falls(self, test: Value) -> bool:
        match test.source:
            case Op(ops.or_ | ops.and_, operands):
                return all(each not in self.varying or self._falls(each) for each in operands)
            case Op(ops.lt | ops.le, [rising, limit]):
                return limit not in self.varying and self._greatest(rising) < 1 << 15
        return False

    def _greatest(self, value: Value) -> float:
        """A bound on a number that is not negative and grows with the instance, or infinity."""
        match value.source:
            case Op(ops.add, [inner, Constant(int(amount))]) if amount >= 0:
                return self._greatest(inner) + amount
            case Op(ops.mul, [inner, Constant(int(amount))]) if amount > 0:
                return self._greatest(inner) * amount
        return self.most if value is self.parameter else math.inf

    def finish(self, own_spaces: Collection[Space]) -> None:
        """Give each phase the values of the others, and each instance its own arrays."""
        users: defaultdict[Buffer, set[_Phase]] = defaultdict(set)
        for phase in self.closed:
            for op in phase.body.walk():
                if isinstance(op.detail, Buffer) and op.buffer.space in own_spaces:
                    users[op.buffer].add(phase)
        self.own = {
            array: replace(array, length=padded_length(array) * self.most)
            for array, found in users.items()
            if not (array in self.commons or array.is_per_thread)
            and (len(found) > 1 or found.pop().is_repeated)
        }
        for phase in self.closed:
            self._connect(phase, phase.body, {})
        for phase in self.closed:
            if not self.unsaved.isdisjoint(phase.defined):
                self._save(phase, phase.body)
            elif phase.guard:
                end = phase.body.terminator
                both = Op(ops.and_, [end.operands[0], *phase.guard.operands], [types.boolean])
                phase.body.ops.insert(-1, both)
                end.operands[0] = both.result

    def _connect(self, phase: _Phase, region: Region, fetched: dict[object, Value]) -> None:
        old, region.ops = region.ops, []
        builder, varying = Builder(region, self.outer.int_type), self.varying
        for op in old:
            builder.location = op.location
            if not varying.isdisjoint(op.operands):
                op.operands = [self._fetch(phase, builder, each, fetched) for each in op.operands]
            if isinstance(op.detail, Buffer) and op.buffer in self.own:
                self._move_to_own(phase, builder, op, fetched)
            for inner in op.regions:
                self._connect(phase, inner, dict(fetched))
            if op.code is _COPY:
                fetched[op.result] = op.operands[0]
            else:
                region.ops.append(op)

    def _fetch(
        self, phase: _Phase, builder: Builder, value: Value, fetched: dict[object, Value]
    ) -> Value:
        if value not in self.varying or value in phase.defined:
            return value
        if value in fetched:
            return fetched[value]
        if value is self.parameter:
            found = builder.cast(phase.number, value.type)
        elif value in self.costs:
            assert value.source is not None
            original = self.originals[value.source]
            given = {each: self._fetch(phase, builder, each, fetched) for each in original.operands}
            found = builder.append(clone_op(original, given))[value.source.results.index(value)]
        else:
            slot = self.slot(value)
            self.unsaved.add(value)
            offset = self._offset(builder, slot, phase.number)
            found = builder.emit(ops.load, offset, TRUE, type=value.type, detail=slot.array)
        fetched[value] = found
        return found

    def _move_to_own(
        self, phase: _Phase, builder: Builder, op: Op, fetched: dict[object, Value]
    ) -> None:
        array, offset = op.buffer, op.operands[0]
        offset = builder.cast(offset, types.i32) if offset.type.bits < 32 else offset
        if (array, offset.type) not in fetched:
            size = padded_length(array) * array.element.size // array.step
            start = builder.emit(ops.mul, builder.cast(phase.number, offset.type.scalar), size)
            if offset.type.is_vector:
                start = builder.emit(ops.splat, start, type=offset.type)
            fetched[array, offset.type] = start
        op.operands[0] = builder.emit(
            ops.add, offset, fetched[array, offset.type], flags=Flag.REBASED
        )
        op.detail = self.own[array]

    def _save(self, phase: _Phase, region: Region) -> None:
        old, region.ops = region.ops, []
        builder = Builder(region, self.outer.int_type)
        for op in old:
            region.ops.append(op)
            if op not in self.originals:
                for inner in op.regions:
                    self._save(phase, inner)
            builder.location = op.location
            for result in op.results:
                if result in self.unsaved:
                    self._store(builder, self.slots[result], phase.number, result)

    def _offset(self, builder: Builder, slot: Slot, number: Value) -> Value:
        return builder.emit(ops.add, builder.emit(ops.mul, number, slot.step), slot.start)

    def _store(self, builder: Builder, slot: Slot, number: Value, value: Value) -> None:
        builder.do(ops.store, self._offset(builder, slot, number), TRUE, value, detail=slot.array)


def _acts(op: Op) -> bool:
    return op.code.effect not in (Effect.NONE, Effect.READ) and op.code not in ops.TERMINATORS


def padded_length(array: Buffer) -> int:
    line = _LINE_BYTES // array.element.size
    return -(-array.length // line) * line
