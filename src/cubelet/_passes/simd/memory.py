"""Vectorises loads and stores.

An access is one wide load or store if its lanes are adjacent in memory and all active. Otherwise
it is a masked access, a gather or a scatter. A branch chooses where that is not known statically.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from cubelet._ir import machine, ops, types
from cubelet._ir.builder import TRUE, constant, zero
from cubelet._ir.nodes import Buffer, Flag, Kernel, Op, Space, Value
from cubelet._ir.types import Type
from cubelet._locks import unforked
from cubelet._passes.simd.arithmetic import column, interleaved
from cubelet._passes.simd.lanes import (
    EVERYONE,
    Gang,
    Lanes,
    Linear,
    Varying,
    is_certain,
    is_uniform,
)
from cubelet._passes.simd.lookups import look_up

# Up to this stride, a load reads the whole span and picks its elements with a shuffle.
_WIDEST_STRIDE = 4

_Access = Callable[[Lanes, Lanes], Sequence[Value] | None]
"""Loads or stores, given offsets and guards."""


class Memory:
    def __init__(self, kernel: Kernel, gang: Gang) -> None:
        self.gang = gang
        self.reloads_indices = kernel.registers.bits and not kernel.registers.has_gathers
        self.records = None
        if kernel.registers.bits and any(map(self._is_strided, kernel.walk())):
            with unforked():
                from cubelet._passes.simd.records import Records

            self.records = Records(kernel, gang)

    def _is_strided(self, op: Op) -> bool:
        is_access = op.code is ops.load or op.code is ops.store
        return is_access and self.gang.uniformity.stride(op.operands[0]) not in (-1, 0, 1)

    def load(self, op: Op) -> Lanes:
        if self.records and (merged := self.records.load(op)):
            return Varying(merged)
        gang, type = self.gang, op.result.type
        offset, guard = (gang[operand] for operand in op.operands)
        if op.buffer.space is not Space.LOCAL:
            if places := self._evenly_spaced(op, type):
                return Varying(self._load_each(op, places))
            if guess := self._guess_offsets(op):
                return Varying(
                    *self._speculate(
                        op, guess, lambda at, test: [self._load(op.buffer, type, at, test)]
                    )
                )
            if self.reloads_indices and (found := look_up(gang, op)):
                return Varying(found)
            # A misaligned load of a whole vector would defeat store-to-load forwarding.
            is_aligned = gang.multiples[op.operands[0]] % gang.width == 0
            return Varying(self._load(op.buffer, type, offset, guard, keeps_mask=not is_aligned))
        buffer, offsets = self._local(op.buffer, offset, type)
        columns = [self._load(buffer, type.scalar, each, guard) for each in offsets]
        return Varying(interleaved(gang, columns))

    def store(self, op: Op) -> None:
        if self.records and self.records.store(op):
            return
        gang, type = self.gang, op.accessed_type
        offset, guard, value = (gang[operand] for operand in op.operands)
        if op.buffer.space is not Space.LOCAL:
            if places := self._evenly_spaced(op, type):
                self._store_each(op, places)
            elif guess := self._guess_offsets(op):
                self._speculate(
                    op, guess, lambda at, test: self._store(op.buffer, type, at, test, value)
                )
            else:
                self._store(op.buffer, type, offset, guard, value)
            return
        buffer, offsets = self._local(op.buffer, offset, type)
        for lane, each in enumerate(offsets):
            part = Varying(column(gang, gang.vector(value), lane))
            self._store(buffer, type.scalar, each, guard, part)

    def _guess_offsets(self, op: Op) -> Linear | None:
        """A guess at linear offsets that holds in most gangs, if it would allow a wide access."""
        gang, offset, lanes = self.gang, self.gang[op.operands[0]], op.accessed_type.lanes
        stride = gang.usual_strides[op.operands[0]]
        if stride is None or isinstance(offset, Linear):
            return None
        wide = range(-lanes, _WIDEST_STRIDE * lanes + 1) if op.code is ops.load else (lanes,)
        guess = Linear(gang.at(offset, constant(0, types.i32)), stride)
        return guess if _stride_in_elements(op.buffer, guess) in wide else None

    def _speculate(self, op: Op, guess: Linear, access: _Access) -> Sequence[Value]:
        gang, mask = self.gang, self.gang.mask
        offset, guard = (gang[operand] for operand in op.operands[:2])

        def everyone() -> Sequence[Value] | None:
            gang.mask = EVERYONE
            values = access(guess, EVERYONE)
            gang.mask = mask
            return values

        is_right = Varying(gang.emit(ops.eq, gang.vector(offset), gang.vector(guess)))
        is_whole = gang.emit(ops.and_, *map(gang.everywhere, (is_right, gang.both(mask, guard))))
        return gang.builder.branch(is_whole, everyone, lambda: access(offset, guard), Flag.LIKELY)

    def _evenly_spaced(self, op: Op, type: Type) -> tuple[Value, Value] | None:
        """The first offset and the step of a strided access, if the step is uniform.

        Scalar additions then give each lane's offset more cheaply than extracting it would.
        """
        offset = self.gang[op.operands[0]]
        stride = _stride_in_elements(op.buffer, offset)
        at_once = range(-_WIDEST_STRIDE, _WIDEST_STRIDE + 1) if op.code is ops.load else (0, 1)
        if type.is_vector or stride in at_once:
            return None
        return self._progression(op.operands[0], 4)

    def _progression(self, value: Value, depth: int) -> tuple[Value, Value] | None:
        emit, lanes, op = self.gang.emit, self.gang[value], value.source
        if isinstance(lanes, Linear):
            return lanes.base, constant(lanes.stride, value.type)
        if not depth or op is None or op.code not in (ops.add, ops.sub, ops.mul):
            return None
        left, right = (self._progression(operand, depth - 1) for operand in op.operands)
        if left is None or right is None:
            return None
        first = emit(op.code, left[0], right[0])
        if op.code is not ops.mul:
            return first, emit(op.code, left[1], right[1])
        for factor, moving in zip(op.operands, (right, left), strict=True):
            if is_uniform(self.gang[factor]):
                return first, emit(ops.mul, moving[1], self.gang.first(self.gang[factor]))
        return None

    def _offsets(self, first: Value, step: Value) -> Iterator[Value]:
        for _ in range(self.gang.width):
            yield first
            first = self.gang.emit(ops.add, first, step)

    def _load_each(self, op: Op, places: tuple[Value, Value]) -> Value:
        gang, (offset, guard) = self.gang, (self.gang[operand] for operand in op.operands)

        def everyone() -> list[Value]:
            lanes = [
                gang.emit(ops.load, at, TRUE, detail=op.buffer, flags=Flag.SCATTERED)
                for at in self._offsets(*places)
            ]
            return [gang.emit(ops.vector, *lanes, type=gang.widened(op.result.type))]

        def some() -> list[Value]:
            return [self._load(op.buffer, op.result.type, offset, guard)]

        is_whole = gang.everywhere(gang.both(gang.mask, guard))
        return gang.builder.branch(is_whole, everyone, some, Flag.LIKELY)[0]

    def _store_each(self, op: Op, places: tuple[Value, Value]) -> None:
        gang, (offset, guard, value) = self.gang, (self.gang[operand] for operand in op.operands)

        def everyone() -> None:
            for lane, at in enumerate(self._offsets(*places)):
                one = gang.at(value, constant(lane, types.i32))
                gang.builder.do(ops.store, at, TRUE, one, detail=op.buffer).flags = Flag.SCATTERED

        def some() -> None:
            self._store(op.buffer, op.accessed_type, offset, guard, value)

        gang.builder.branch(
            gang.everywhere(gang.both(gang.mask, guard)), everyone, some, Flag.LIKELY
        )

    def _local(self, buffer: Buffer, offset: Lanes, type: Type) -> tuple[Buffer, list[Lanes]]:
        """The units' local arrays are interleaved, so that a uniform index reads one vector."""
        gang, width = self.gang, self.gang.width
        offsets: list[Lanes] = []
        for lane in range(type.lanes):
            if isinstance(offset, Linear):
                base = gang.emit(ops.mul, gang.emit(ops.add, offset.base, lane), width)
                offsets.append(Linear(base, offset.stride * width + 1))
            else:
                rows = gang.emit(ops.mul, gang.vector(offset), width)
                units = gang.vector(Linear(constant(lane * width, rows.type.scalar), 1))
                offsets.append(Varying(gang.emit(ops.add, rows, units)))
        return gang.interleaved(buffer), offsets

    def _load(
        self, buffer: Buffer, type: Type, offset: Lanes, guard: Lanes, keeps_mask: bool = False
    ) -> Value:
        gang, emit, wide = self.gang, self.gang.emit, self.gang.widened(type)
        stride = _stride_in_elements(buffer, offset)
        if _may_ignore_mask(buffer, type, stride, guard) and not keeps_mask:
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
            # Code with effects runs only while some lane is active.
            is_wanted = gang.first(guard) if is_uniform(guard) else gang.anywhere(wanted)
            builder.do(ops.store, gang.first(offset), is_wanted, one, detail=buffer)
            return
        vector = gang.vector(value)
        if stride != type.lanes:
            offsets = gang.vector(offset)

            def scatter(guards: Lanes) -> None:
                builder.do(machine.scatter, offsets, gang.vector(guards), vector, detail=buffer)

            # A scatter of all lanes is straight-line code, where a masked one is a loop.
            is_whole = gang.everywhere(wanted)
            builder.branch(
                is_whole, lambda: scatter(EVERYONE), lambda: scatter(wanted), Flag.LIKELY
            )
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
    """Whether inactive lanes may be accessed too, because they fall in the thread's own memory.

    They are in their own local arrays, or near an active lane in a shared array, which is padded.
    """
    is_own = buffer.space in (Space.LOCAL, Space.SHARED)
    return is_own and stride == 1 and not type.is_vector and isinstance(guard, Linear)


def _stride_in_elements(buffer: Buffer, offset: Lanes) -> int | None:
    if not isinstance(offset, Linear):
        return None
    elements, remainder = divmod(offset.stride * buffer.step, buffer.element.size)
    return None if remainder else elements
