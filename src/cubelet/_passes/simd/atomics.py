"""Does the atomics of a gang, one unit at a time where they cannot be combined."""

from __future__ import annotations

from collections.abc import Sequence

from cubelet._ir import ops, types
from cubelet._ir.builder import FALSE, constant
from cubelet._ir.nodes import Flag, Op, Space, Undefined, Value
from cubelet._passes.simd.lanes import Gang, Lanes, Linear, Varying, is_certain, is_uniform
from cubelet._passes.simd.planes import reduce_active
from cubelet._passes.simd.serial import each_unit

_COMBINED_BY = {ops.atomic_add: ops.add, ops.atomic_sub: ops.add}


def atomic(gang: Gang, op: Op, is_result_used: bool) -> Lanes | None:
    offset = gang[op.operands[0]]
    if is_uniform(offset) and op.code in _COMBINED_BY and not is_result_used:
        # Atomics have no fixed order, so the gang may sum its amounts and do just one.
        if op.result.type.is_integer or op.result.type.bits >= 32:
            total = reduce_active(gang, _COMBINED_BY[op.code], gang[op.operands[1]])
            gang.emit(op.code, gang.first(offset), total, detail=op.detail)
            return None
    given = [_built(gang, gang[operand]) for operand in op.operands]

    def one(lane: Value, *olds: Value, place: Value | None = None) -> Sequence[Value]:
        operands = [place or gang.at(given[0], lane), *(gang.at(each, lane) for each in given[1:])]
        result_types = [result.type for result in op.results]
        old = gang.builder.append(Op(op.code, operands, result_types, op.detail, 0, op.location))
        return [gang.emit(ops.insert, vector, lane, old[0]) for vector in olds]

    olds = [Undefined(gang.widened(op.result.type))] if is_result_used else []

    def everyone() -> Sequence[Value]:
        carried: Sequence[Value] = olds
        for number in range(gang.width):
            lane = constant(number, types.i32)
            carried = one(lane, *carried, place=_loaded_again(gang, op.operands[0], lane))
        return carried

    # Only shared atomics are unrolled. A global one costs far more than the loop around it.
    is_written_out = gang.everywhere(gang.mask) if op.buffer.space is Space.SHARED else FALSE
    results = gang.builder.branch(
        is_written_out, everyone, lambda: each_unit(gang, one, olds), Flag.LIKELY
    )
    return Varying(results[0]) if results else None


def _loaded_again(gang: Gang, value: Value, lane: Value) -> Value | None:
    """Reload one unit's index from memory, which is cheaper than extracting it from a vector."""
    match value.source:
        case Op(ops.cast, [inner]) if loaded := _loaded_again(gang, inner, lane):
            return gang.builder.cast(loaded, value.type)
        case Op(ops.load, [offset, guard]) as load if load.buffer.alias_key not in gang.written:
            if isinstance(gang[offset], Linear) and is_certain(gang[guard]):
                return gang.emit(ops.load, gang.at(gang[offset], lane), True, detail=load.detail)
    return None


def _built(gang: Gang, lanes: Lanes) -> Lanes:
    return lanes if isinstance(lanes, Linear) else Varying(gang.vector(lanes))
