"""Vectorises `table[at[i]]` without taking the indices out of a vector, which is the slow step."""

from __future__ import annotations

from cubelet._ir import ops, types
from cubelet._ir.builder import TRUE, constant
from cubelet._ir.nodes import Flag, Op, Space, Value
from cubelet._passes.simd import serial
from cubelet._passes.simd.lanes import Gang, Linear, is_certain


def look_up(gang: Gang, op: Op) -> Value | None:
    """A load whose offset each lane reads again from memory, or None if it is not of that form."""
    casts, source = [], op.operands[0].source
    while source and source.code is ops.cast and source.operands[0].type.is_integer:
        casts.append(source.result.type)
        source = source.operands[0].source
    if source is None or source.code is not ops.load or op.result.type.is_vector:
        return None
    indices, (place, guard) = source.buffer, (gang[operand] for operand in source.operands)
    is_unchanged = indices.space is Space.GLOBAL and indices.alias_key not in gang.written
    if not (
        is_unchanged and isinstance(place, Linear) and is_certain(guard) and is_certain(gang.mask)
    ):
        return None

    def one(lane: int) -> Value:
        offset = gang.emit(
            ops.load, gang.at(place, constant(lane, types.i32)), TRUE, detail=indices
        )
        for type in reversed(casts):
            offset = gang.builder.cast(offset, type)
        return gang.emit(ops.load, offset, TRUE, detail=op.buffer, flags=Flag.SCATTERED)

    return gang.builder.branch(
        gang.everywhere(gang[op.operands[1]]),
        lambda: [
            gang.emit(ops.vector, *map(one, range(gang.width)), type=gang.widened(op.result.type))
        ],
        lambda: serial.unit_by_unit(gang, [op], op.results, {}),
        Flag.LIKELY,
    )[0]
