"""Loads and stores of a gang: one wide access where the lanes are neighbours and all active."""

from __future__ import annotations

from dataclasses import replace

from cubelet._ir import machine, ops
from cubelet._ir.builder import TRUE, constant, zero
from cubelet._ir.nodes import Buffer, Flag, Op, Space, Value
from cubelet._ir.types import Type
from cubelet._passes.gang.arithmetic import column, interleaved
from cubelet._passes.gang.lanes import Gang, Lanes, Linear, Varying, is_certain, is_uniform

# Up to this many times the wanted elements are read at once and sorted out by a shuffle.
_WIDEST_STRIDE = 4


class Memory:
    def __init__(self, gang: Gang) -> None:
        self.gang = gang
        self.local_buffers: dict[Buffer, Buffer] = {}

    def load(self, op: Op) -> Lanes:
        gang, type = self.gang, op.result.type
        offset, guard = (gang[operand] for operand in op.operands)
        if op.detail.space is not Space.LOCAL:
            return Varying(self._load(op.detail, type, offset, guard))
        buffer, offsets = self._local(op.detail, offset, type)
        columns = [self._load(buffer, type.scalar, each, guard) for each in offsets]
        return Varying(interleaved(gang, columns))

    def store(self, op: Op) -> None:
        gang, type = self.gang, op.operands[2].type
        offset, guard, value = (gang[operand] for operand in op.operands)
        if op.detail.space is not Space.LOCAL:
            self._store(op.detail, type, offset, guard, value)
            return
        buffer, offsets = self._local(op.detail, offset, type)
        for lane, each in enumerate(offsets):
            part = Varying(column(gang, gang.vector(value), lane))
            self._store(buffer, type.scalar, each, guard, part)

    def _local(self, buffer: Buffer, offset: Lanes, type: Type) -> tuple[Buffer, list[Lanes]]:
        """Element k of every unit's array lies together, so that a uniform index is one vector."""
        gang, width = self.gang, self.gang.width
        if buffer not in self.local_buffers:
            self.local_buffers[buffer] = replace(buffer, length=buffer.length * width)
        offsets: list[Lanes] = []
        for lane in range(type.lanes):
            if isinstance(offset, Linear):
                base = gang.emit(ops.mul, gang.emit(ops.add, offset.base, lane), width)
                offsets.append(Linear(base, offset.stride * width + 1))
            else:
                rows = gang.emit(ops.mul, gang.vector(offset), width)
                units = gang.vector(Linear(constant(lane * width, rows.type.scalar), 1))
                offsets.append(Varying(gang.emit(ops.add, rows, units)))
        return self.local_buffers[buffer], offsets

    def _load(self, buffer: Buffer, type: Type, offset: Lanes, guard: Lanes) -> Value:
        gang, emit, wide = self.gang, self.gang.emit, self.gang.widened(type)
        stride = _stride_in_elements(buffer, offset)
        if _may_ignore_mask(buffer, type, stride, guard):
            return emit(ops.load, gang.first(offset), gang.first(guard), type=wide, detail=buffer)
        wanted = gang.both(gang.mask, guard)
        if stride == 0:
            one = emit(
                ops.load, gang.first(offset), gang.anywhere(wanted), type=type, detail=buffer
            )
            passed = gang.spread(gang.vector(guard), type.lanes)
            return emit(ops.select, passed, gang.vector(Linear(one)), zero(wide))

        def some() -> list[Value]:
            if stride == type.lanes:
                lanes = gang.spread(gang.vector(wanted), type.lanes)
                return [emit(ops.load, gang.first(offset), lanes, type=wide, detail=buffer)]
            operands = gang.vector(offset), gang.vector(wanted)
            return [emit(machine.gather, *operands, type=wide, detail=buffer)]

        if stride is None or abs(stride) > _WIDEST_STRIDE * type.lanes:
            return some()[0]

        def everyone() -> list[Value]:
            order = [unit * stride + k for unit in range(gang.width) for k in range(type.lanes)]
            lowest = min(order)
            start = emit(ops.add, gang.first(offset), lowest * buffer.element.size // buffer.step)
            span = type.vector(max(order) - lowest + 1)
            loaded = emit(ops.load, start, TRUE, type=span, detail=buffer)
            return [emit(ops.shuffle, loaded, type=wide, detail=tuple(k - lowest for k in order))]

        return gang.builder.branch(gang.everywhere(wanted), everyone, some, Flag.LIKELY)[0]

    def _store(self, buffer: Buffer, type: Type, offset: Lanes, guard: Lanes, value: Lanes) -> None:
        gang, builder = self.gang, self.gang.builder
        stride, wanted = _stride_in_elements(buffer, offset), gang.both(gang.mask, guard)
        if stride == 0 and (is_uniform(value) or not type.is_vector):
            one = gang.at(value, gang.first_lane(gang.bits(wanted)))
            builder.do(ops.store, gang.first(offset), gang.anywhere(wanted), one, detail=buffer)
            return
        vector = gang.vector(value)
        if stride != type.lanes:
            operands = gang.vector(offset), gang.vector(wanted), vector
            builder.do(machine.scatter, *operands, detail=buffer)
            return

        def store(guard: Value, vector: Value) -> None:
            builder.do(ops.store, gang.first(offset), guard, vector, detail=buffer)

        def some() -> None:
            store(gang.spread(gang.vector(wanted), type.lanes), vector)

        if _may_ignore_mask(buffer, type, stride, guard) and not is_certain(gang.mask):
            # No other thread sees this memory, so a blend can stand in for a masked store.
            old = self._load(buffer, type, offset, guard)
            store(gang.first(guard), gang.emit(ops.select, gang.vector(gang.mask), vector, old))
        else:
            builder.branch(gang.everywhere(wanted), lambda: store(TRUE, vector), some, Flag.LIKELY)


def _may_ignore_mask(buffer: Buffer, type: Type, stride: int | None, guard: Lanes) -> bool:
    """Whether inactive lanes too fall in the thread's own memory: in their own local arrays, or
    beside an active lane in a shared array, which the back end pads."""
    is_own = buffer.space in (Space.LOCAL, Space.SHARED)
    return is_own and stride == 1 and not type.is_vector and isinstance(guard, Linear)


def _stride_in_elements(buffer: Buffer, offset: Lanes) -> int | None:
    if not isinstance(offset, Linear):
        return None
    elements, remainder = divmod(offset.stride * buffer.step, buffer.element.size)
    return None if remainder else elements
