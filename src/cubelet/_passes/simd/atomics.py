"""Vectorises atomics.

Atomics have no fixed order, so units that update one element combine their amounts first. In memory
that a thread has to itself, a gang updates adjacent elements as a vector, and others in a tight
loop. What is left is done one unit at a time.
"""

from __future__ import annotations

import functools
from collections.abc import Container, Iterator, Sequence

from cubelet._ir import machine, ops, types
from cubelet._ir.builder import TRUE, constant
from cubelet._ir.nodes import Flag, Op, Space, Value
from cubelet._ir.opcode import Effect, Opcode
from cubelet._passes.simd.lane_operands import LaneOperands, Reader
from cubelet._passes.simd.lanes import Gang, Lanes, Linear, Varying, is_uniform
from cubelet._passes.simd.planes import reduce_active
from cubelet._passes.simd.serial import each_unit
from cubelet._passes.simd.width import power_of_two_within

_UNROLLED = 8
_MOST_TOGETHER = 32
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
        olds = _one_by_one(gang, [op], is_result_used)
        return Varying(olds[0]) if olds else None
    if not _is_adjacent(gang, op):
        gang.scattered_updates.append(op)
        return None
    gang.builder.branch(
        _are_private(gang, [op]),
        lambda: _update_adjacent(gang, op, update),
        lambda: _one_by_one(gang, [op]),
        Flag.LIKELY,
    )
    return None


def finish_updates(gang: Gang, before: Op, used: Container[Value]) -> None:
    """Do the scattered updates that are waiting, unless they may also wait for `before`.

    One loop over the lanes then does them all, such as the updates of a particle's neighbours.
    """
    waiting, code = gang.scattered_updates, before.code
    if code is ops.load:
        may_wait = all(op.buffer.alias_key != before.buffer.alias_key for op in waiting)
    elif code in ops.ATOMICS and ops.atomic_update(code, before.buffer.element):
        is_scattered = not (is_uniform(gang[before.operands[0]]) or _is_adjacent(gang, before))
        may_wait = is_scattered and before.result not in used and len(waiting) < _MOST_TOGETHER
    else:
        may_wait = code.effect is Effect.NONE
    if may_wait:
        return
    gang.scattered_updates, gang.builder.location = [], waiting[0].location
    tests = [gang.everywhere(gang.mask), _are_private(gang, waiting)]
    for op in waiting:
        if _update_of(op) in _PLAIN_EXTREMES:
            sizes = gang.emit(ops.abs_, gang.vector(gang[op.operands[1]]))
            tests.append(gang.everywhere(Varying(gang.emit(ops.gt, sizes, 0))))
    gang.builder.branch(
        _all(gang, tests),
        lambda: _update_scattered(gang, waiting),
        lambda: _one_by_one(gang, waiting),
        Flag.LIKELY,
    )


def _is_adjacent(gang: Gang, op: Op) -> bool:
    offset = gang[op.operands[0]]
    return isinstance(offset, Linear) and offset.stride * op.buffer.step == op.buffer.element.size


def _are_private(gang: Gang, updates: Sequence[Op]) -> Value:
    slots = sorted({gang.slot_of(op.buffer) for op in updates if op.buffer.space is Space.GLOBAL})
    return _all(gang, [gang.emit(machine.is_private, type=types.boolean, detail=k) for k in slots])


def _all(gang: Gang, tests: Sequence[Value]) -> Value:
    return functools.reduce(functools.partial(gang.emit, ops.and_), tests) if tests else TRUE


def _update_of(op: Op) -> Opcode:
    update = ops.atomic_update(op.code, op.buffer.element)
    assert update is not None
    return update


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


def _update_scattered(gang: Gang, updates: Sequence[Op]) -> None:
    readers = _readers(LaneOperands(gang), updates)
    count = min(power_of_two_within(_UNROLLED // len(updates)), gang.width)
    for op in updates:
        _count(gang, op, constant(gang.width, types.u64))

    def iteration(first: Value) -> tuple[Value, list[Value], list[Value]]:
        for number in range(count):
            lane = gang.emit(ops.add, first, number)
            for op, (offset, amount) in zip(updates, _read(readers, lane), strict=True):
                code = _PLAIN_EXTREMES.get(_update_of(op), _update_of(op))
                _update(gang, op, code, offset, TRUE, amount)
        following = gang.emit(ops.add, first, count)
        return gang.emit(ops.lt, following, gang.width), [following], []

    # In the type of the offsets, each lane's number becomes a displacement.
    gang.builder.loop([constant(0, gang.builder.int_type)], iteration)


def _update(gang: Gang, op: Op, code: Opcode, offset: Value, guard: Value, amount: Value) -> None:
    old = gang.emit(ops.load, offset, guard, type=amount.type, detail=op.detail)
    gang.builder.do(ops.store, offset, guard, gang.emit(code, old, amount), detail=op.detail)


def _count(gang: Gang, op: Op, updates: Value) -> None:
    if op.buffer.space is Space.GLOBAL:
        gang.builder.do(machine.count_updates, updates, detail=gang.slot_of(op.buffer))


def _one_by_one(gang: Gang, atomics: Sequence[Op], is_result_used: bool = False) -> Sequence[Value]:
    """It gives the old values of a single atomic, if they are used."""
    operands, builder = LaneOperands(gang), gang.builder
    readers = _readers(operands, atomics)
    olds = operands.array(atomics[0].result.type) if is_result_used else None

    def one(lane: Value) -> Sequence[Value]:
        for op, given in zip(atomics, _read(readers, lane), strict=True):
            result_types = [result.type for result in op.results]
            old = builder.append(Op(op.code, given, result_types, op.detail, 0, op.location))
            if olds:
                builder.do(ops.store, lane, TRUE, old[0], detail=olds)
        return ()

    each_unit(gang, one, [])
    if not olds:
        return ()
    return [gang.emit(ops.load, 0, TRUE, type=gang.widened(olds.element), detail=olds)]


def _readers(operands: LaneOperands, atomics: Sequence[Op]) -> list[list[Reader]]:
    return [
        [operands.reader(value, is_offset=place == 0) for place, value in enumerate(op.operands)]
        for op in atomics
    ]


def _read(readers: Sequence[Sequence[Reader]], lane: Value) -> Iterator[list[Value]]:
    return ([read(lane) for read in each] for each in readers)
