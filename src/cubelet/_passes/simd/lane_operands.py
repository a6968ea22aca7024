"""Gives the operands of a gang's atomics to a loop over its lanes.

A unit's part of a vector is cheaper to load from memory than to extract.
"""

from __future__ import annotations

from collections.abc import Callable

from cubelet._ir import ops
from cubelet._ir.builder import TRUE
from cubelet._ir.nodes import Buffer, Constant, Op, Space, Value
from cubelet._ir.types import Type
from cubelet._passes.simd.lanes import Gang, Linear, is_certain, is_uniform

Reader = Callable[[Value], Value]
"""From a lane's number to that unit's value."""


class LaneOperands:
    def __init__(self, gang: Gang) -> None:
        self.gang = gang
        self._readers: dict[object, tuple[Reader, int]] = {}
        self._arrays = 0

    def reader(self, value: Value, is_offset: bool = False) -> Reader:
        """Offsets that differ by a constant share their memory."""
        key, amount = self._split(value, 4) if is_offset else (value, 0)
        if key not in self._readers:
            self._readers[key] = self._reader(value), amount
        read, first = self._readers[key]
        if amount == first:
            return read
        return lambda lane: self.gang.emit(ops.add, read(lane), amount - first)

    def array(self, type: Type) -> Buffer:
        """Memory with an element for each lane, which later atomics of the kernel reuse."""
        self._arrays += 1
        fresh = Buffer("operands", type, Space.LOCAL, self.gang.width, 64, is_per_thread=True)
        return self.gang.stack_arrays.setdefault((self._arrays, type), fresh)

    def _reader(self, value: Value) -> Reader:
        gang, lanes = self.gang, self.gang[value]
        if isinstance(lanes, Linear):
            return lambda lane: gang.at(lanes, lane)
        # The value's own array is best, since a load waits for a vector that was just stored.
        if load := _load_behind(gang, value):
            offsets, source = gang[load.operands[0]], load.buffer
            return lambda lane: gang.builder.cast(
                gang.emit(ops.load, gang.at(offsets, lane), TRUE, detail=source), value.type
            )
        array = self.array(value.type)
        gang.builder.do(ops.store, 0, TRUE, gang.vector(lanes), detail=array)
        return lambda lane: gang.emit(ops.load, lane, TRUE, detail=array)

    def _split(self, value: Value, depth: int) -> tuple[object, int]:
        """A key for the part of a sum that is not constant, and the constant."""
        match value.source if depth and not is_uniform(self.gang[value]) else None:
            case Op(ops.add, [left, Constant(amount)]):
                key, more = self._split(left, depth - 1)
                return key, amount + more
            case Op(ops.add, operands):
                (left_key, first), (right_key, second) = (
                    self._split(each, depth - 1) for each in operands
                )
                return (left_key, right_key), first + second
            case Op(ops.mul, [left, Constant(factor)]):
                key, amount = self._split(left, depth - 1)
                return (key, factor), amount * factor
        return value, 0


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
