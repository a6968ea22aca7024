"""Vectorises atomics.

Atomics have no fixed order, so units that update one element combine their amounts first. In memory
that a thread has to itself, a gang updates adjacent elements as a vector, and others in a tight
loop. What is left is done one unit at a time.
"""

from __future__ import annotations

from collections.abc import Sequence

from cubelet._ir import machine, ops, types
from cubelet._ir.builder import TRUE, constant
from cubelet._ir.nodes import Buffer, Flag, Op, Space, Value
from cubelet._ir.opcode import Opcode
from cubelet._passes.simd.lanes import Gang, Lanes, Linear, Varying, is_certain, is_uniform
from cubelet._passes.simd.planes import reduce_active
from cubelet._passes.simd.serial import each_unit

_UNROLLED = 8
_PLAIN_EXTREMES = {ops.minimum: ops.min_, ops.maximum: ops.max_}
"""Single instructions that give the same, unless the amount is a zero or a NaN."""


def atomic(gang: Gang, op: Op, is_result_used: bool) -> Lanes | None:
    offset, element = gang[op.operands[0]], op.buffer.element
    update = ops.atomic_update(op.code, element)
    if update and is_uniform(offset):
        if not is_result_used:
            total = reduce_active(gang, _total_by(update), gang[op.operands[1]], Flag.UNORDERED)
            gang.emit(op.code, gang.first(offset), total, detail=op.detail)
            return None
        if element.is_integer:
            return _drawn_together(gang, op, update)
    if not update or is_result_used:
        olds = _one_by_one(gang, op, is_result_used)
        return Varying(olds[0]) if olds else None

    builder, buffer = gang.builder, op.buffer
    is_adjacent = isinstance(offset, Linear) and offset.stride * buffer.step == element.size
    is_quick = TRUE if is_adjacent else gang.everywhere(gang.mask)
    if not is_adjacent and update in _PLAIN_EXTREMES:
        sizes = gang.emit(ops.abs_, gang.vector(gang[op.operands[1]]))
        is_ordinary = gang.everywhere(Varying(gang.emit(ops.gt, sizes, 0)))
        is_quick, update = gang.emit(ops.and_, is_quick, is_ordinary), _PLAIN_EXTREMES[update]
    if buffer.space is Space.GLOBAL:
        is_private = gang.emit(machine.is_private, type=types.boolean, detail=gang.slot_of(buffer))
        is_quick = gang.emit(ops.and_, is_quick, is_private)

    def quickly() -> None:
        (_update_adjacent if is_adjacent else _update_scattered)(gang, op, update)

    builder.branch(is_quick, quickly, lambda: _one_by_one(gang, op, False), Flag.LIKELY)
    return None


def _total_by(update: Opcode) -> Opcode:
    return ops.add if update is ops.sub else update


def _drawn_together(gang: Gang, op: Op, update: Opcode) -> Lanes:
    """Do one atomic for the gang, and give each unit the value that it would have seen in turn."""
    emit, code, amounts = gang.emit, _total_by(update), gang.vector(gang[op.operands[1]])
    type, width = amounts.type, gang.width
    nothing = constant(ops.identity(code, type), type)

    def moved_up(vector: Value, distance: int) -> Value:
        order = tuple(lane - distance if lane >= distance else width for lane in range(width))
        return emit(ops.shuffle, vector, nothing, type=type, detail=order)

    scanned = emit(ops.select, gang.vector(gang.mask), amounts, nothing)
    for step in range((width - 1).bit_length()):
        scanned = emit(code, scanned, moved_up(scanned, 1 << step))
    total = emit(ops.extract, scanned, constant(width - 1, types.i32))
    old = emit(op.code, gang.first(gang[op.operands[0]]), total, detail=op.detail)
    return Varying(emit(update, gang.vector(Linear(old)), moved_up(scanned, 1)))


def _update_adjacent(gang: Gang, op: Op, update: Opcode) -> None:
    first, amounts = gang.first(gang[op.operands[0]]), gang.vector(gang[op.operands[1]])

    def whole() -> None:
        _count(gang, op, constant(gang.width, types.u64))
        _update(gang, op, update, first, TRUE, amounts)

    def masked() -> None:
        _count(gang, op, gang.emit(ops.count_ones, gang.bits(gang.mask)))
        _update(gang, op, update, first, gang.vector(gang.mask), amounts)

    gang.builder.branch(gang.everywhere(gang.mask), whole, masked, Flag.LIKELY)


def _update_scattered(gang: Gang, op: Op, update: Opcode) -> None:
    offsets, amounts = _spilled(gang, op)
    count = min(_UNROLLED, gang.width)
    _count(gang, op, constant(gang.width, types.u64))

    def iteration(first: Value) -> tuple[Value, list[Value], list[Value]]:
        for number in range(count):
            lane = gang.emit(ops.add, first, number)
            _update(gang, op, update, offsets.at(lane), TRUE, amounts.at(lane))
        following = gang.emit(ops.add, first, count)
        return gang.emit(ops.lt, following, gang.width), [following], []

    gang.builder.loop([constant(0, types.i64)], iteration)


def _update(gang: Gang, op: Op, code: Opcode, offset: Value, guard: Value, amount: Value) -> None:
    old = gang.emit(ops.load, offset, guard, type=amount.type, detail=op.detail)
    gang.builder.do(ops.store, offset, guard, gang.emit(code, old, amount), detail=op.detail)


def _count(gang: Gang, op: Op, updates: Value) -> None:
    if op.buffer.space is Space.GLOBAL:
        gang.builder.do(machine.count_updates, updates, detail=gang.slot_of(op.buffer))


def _one_by_one(gang: Gang, op: Op, is_result_used: bool) -> Sequence[Value]:
    given, builder = _spilled(gang, op), gang.builder
    result_types = [result.type for result in op.results]
    olds = _stack_array(gang, op.result, "olds") if is_result_used else None

    def one(lane: Value) -> Sequence[Value]:
        operands = [each.at(lane) for each in given]
        old = builder.append(Op(op.code, operands, result_types, op.detail, 0, op.location))
        if olds:
            builder.do(ops.store, lane, TRUE, old[0], detail=olds)
        return ()

    each_unit(gang, one, [])
    if not olds:
        return ()
    return [gang.emit(ops.load, 0, TRUE, type=gang.widened(op.result.type), detail=olds)]


class _Spilled:
    """A value in memory, from which a unit's part is cheaper to load than to extract.

    Its own array is the best place, since a load waits for the vector that was just stored.
    """

    def __init__(self, gang: Gang, value: Value, role: str) -> None:
        self.gang, self.lanes = gang, gang[value]
        self.type, self.load = value.type, _load_behind(gang, value)
        is_at_hand = isinstance(self.lanes, Linear) or self.load
        self.array = None if is_at_hand else _stack_array(gang, value, role)
        if self.array:
            gang.builder.do(ops.store, 0, TRUE, gang.vector(self.lanes), detail=self.array)

    def at(self, lane: Value) -> Value:
        if self.array:
            return self.gang.emit(ops.load, lane, TRUE, detail=self.array)
        if self.load:
            offset = self.gang.at(self.gang[self.load.operands[0]], lane)
            again = self.gang.emit(ops.load, offset, TRUE, detail=self.load.detail)
            return self.gang.builder.cast(again, self.type)
        return self.gang.at(self.lanes, lane)


def _load_behind(gang: Gang, value: Value) -> Op | None:
    """The load of evenly spaced elements that gave a value, if they are still there to read."""
    match value.source:
        case Op(ops.cast, [inner]) if inner.type.is_integer and value.type.is_integer:
            load = inner.source
        case load:
            pass
    if not load or load.code is not ops.load or load.buffer.space is not Space.GLOBAL:
        return None
    offset, guard = (gang[operand] for operand in load.operands)
    is_there = load.buffer.alias_key not in gang.written and is_certain(guard)
    is_spaced = isinstance(offset, Linear) and offset.stride != 0
    return load if is_there and is_spaced else None


def _spilled(gang: Gang, op: Op) -> list[_Spilled]:
    roles = "offsets", "operands", "replacements"
    return [_Spilled(gang, *pair) for pair in zip(op.operands, roles, strict=False)]


def _stack_array(gang: Gang, value: Value, role: str) -> Buffer:
    """An array with an element for each lane, which all atomics of the kernel share."""
    fresh = Buffer(role, value.type, Space.LOCAL, gang.width, 64, is_per_thread=True)
    return gang.stack_arrays.setdefault((role, value.type), fresh)
