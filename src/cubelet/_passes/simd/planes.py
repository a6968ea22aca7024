"""Vectorises plane operations and votes. In a kernel that uses planes, a gang is one plane."""

from __future__ import annotations

from cubelet._ir import machine, ops, types
from cubelet._ir.builder import TRUE
from cubelet._ir.nodes import Flag, Op, Value
from cubelet._ir.opcode import Opcode
from cubelet._passes.simd.lanes import Gang, Lanes, Linear, Varying, is_uniform


def ballot(gang: Gang, op: Op) -> Lanes:
    return Linear(gang.bits(gang.both(gang.mask, gang[op.operands[0]])))


def reduce(gang: Gang, op: Op) -> Lanes:
    return Linear(reduce_active(gang, op.detail_as(Opcode), gang[op.operands[0]]))


def reduce_active(gang: Gang, code: Opcode, lanes: Lanes, flags: int = 0) -> Value:
    vector = gang.vector(lanes)
    identity = ops.identity(code, vector.type)
    filled = gang.emit(ops.select, gang.vector(gang.mask), vector, identity)
    return gang.emit(ops.reduce, filled, detail=code, flags=flags)


def shuffle(gang: Gang, op: Op) -> Lanes:
    emit, own, source = gang.emit, gang.vector(gang[op.operands[0]]), gang[op.operands[1]]
    if is_uniform(source):
        lane = gang.first(source)
        bit = emit(ops.and_, emit(ops.shift_right, gang.bits(gang.mask), lane), 1)
        is_present = emit(ops.ne, bit, 0)
        moved = emit(ops.splat, emit(ops.extract, own, lane), type=own.type)
    else:
        lanes = gang.vector(source)
        is_active = emit(machine.permute, gang.vector(gang.mask), lanes)
        is_present = emit(ops.and_, emit(ops.in_bounds, lanes, gang.width), is_active)
        moved = emit(machine.permute, own, lanes)
    return Varying(emit(ops.select, is_present, moved, own))


def count_votes(gang: Gang, op: Op) -> Lanes:
    """Lower `sync_count`: the gang brings its own count to the barrier, which sums the counts."""
    votes = gang.emit(ops.count_ones, gang.first(ballot(gang, op)))
    return Linear(gang.emit(machine.pause, gang.builder.cast(votes, types.i32), type=types.i32))


def unanimous(gang: Gang, op: Op) -> Lanes:
    """Whether an early bounds test passed in all active lanes, or in all lanes of a full gang."""
    emit, flag = gang.emit, gang[op.operands[0]]
    is_whole = op.detail is not machine.Quorum.ACTIVE
    quick = gang.everywhere(gang.both(gang.mask, flag) if is_whole else flag)
    if is_whole or isinstance(flag, Linear):
        return Linear(quick)

    def exact() -> list[Value]:
        return [emit(ops.not_, gang.anywhere(gang.both(gang.mask, gang.negated(flag))))]

    return Linear(gang.builder.branch(quick, lambda: [TRUE], exact, Flag.LIKELY)[0])
