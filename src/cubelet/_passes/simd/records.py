"""Vectorises a unit's accesses to neighbouring elements together, as the fields of a record.

If the units' records are consecutive, or nearly so, the gang accesses all of them with wide loads
or stores and shuffles. Otherwise each unit has one short access for several fields.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from cubelet._ir import machine, ops, types
from cubelet._ir.builder import TRUE
from cubelet._ir.nodes import Constant, Flag, Kernel, Op, Region, Value
from cubelet._ir.types import Type
from cubelet._passes.analysis.places import MOST_FIELDS, place_of
from cubelet._passes.simd.arithmetic import pick
from cubelet._passes.simd.interleaving import Network
from cubelet._passes.simd.lanes import EVERYONE, Gang, Lanes, Linear, Varying, is_certain
from cubelet._passes.simd.neighbours import Neighbours, find_neighbours
from cubelet._passes.simd.scattered_records import ScatteredRecords
from cubelet._passes.simd.slabs import Loaded, Slabs


class _Record(NamedTuple):
    accesses: Neighbours
    """Each with the number of its field, of which the least is 0."""
    stride: int | None
    """The distance between the units' records, if wide accesses are to be tried."""
    is_rare: bool = False
    """Whether it is in the code that keeps its checks, where gangs are seldom full."""

    repeats: int = 1
    """How many neighbouring units read each record, as two do in `x[i // 2]`."""

    @property
    def fields(self) -> list[int]:
        return sorted(set(self.accesses.values()))


class Records:
    def __init__(self, kernel: Kernel, gang: Gang) -> None:
        self._gang, self._registers = gang, kernel.registers
        self._scattered = ScatteredRecords(gang, self._network, kernel.registers.has_masks)
        self._records: dict[Op, _Record] = {}
        self._columns: dict[Op, Value] = {}
        """The results of loads that were made together with an earlier one."""
        self._loaded: Loaded = {}
        self._find(kernel.body, False)

    def _find(self, region: Region, is_rare: bool) -> None:
        for neighbours in find_neighbours(region):
            for record in self._divide(neighbours):
                self._records |= dict.fromkeys(record.accesses, record._replace(is_rare=is_rare))
        for op in region.ops:
            for number, inner in enumerate(op.regions):
                vote = op.operands[0].source if number else None
                self._find(inner, is_rare or (vote is not None and vote.code is machine.unanimous))

    def _divide(self, neighbours: Neighbours) -> Iterator[_Record]:
        """Divide neighbours into records that do not overlap those of the next unit."""
        op = next(iter(neighbours))
        stride = self._gang.usual_strides[op.operands[0]]
        if stride in (-1, 0, 1):
            return
        repeats = 1
        if stride is None and op.code is ops.load:
            stride, repeats = self._repeated_stride(op) or (None, 1)
        span = min(abs(stride or MOST_FIELDS), MOST_FIELDS)
        left = sorted(set(neighbours.values())) if not op.buffer.element.is_bool else []
        while left:
            lowest, fields = left[0], {each for each in left if each < left[0] + span}
            left = left[len(fields) :]
            accesses = {each: at - lowest for each, at in neighbours.items() if at in fields}
            if stride and self._is_dense_enough(op, stride, len(fields)):
                yield _Record(accesses, stride, repeats=repeats)
            elif len(fields) > 1:
                yield _Record(accesses, None)

    def _repeated_stride(self, op: Op) -> tuple[int, int] | None:
        """The stride and the repeats of an offset like `3 * (i // 2)`, for a power of two."""
        strides, place = self._gang.usual_strides, place_of(op)
        assert place is not None
        match [(term.source, factor) for term, factor in place.row.terms if strides[term] != 0]:
            case [(Op(ops.shift_right, [index, Constant(int(bits))]), factor)]:
                if strides[index] == 1 and 0 < bits < self._gang.width.bit_length() - 1:
                    return factor, 1 << bits
        return None

    def _is_dense_enough(self, op: Op, stride: int, fields: int) -> bool:
        lanes = self._network(op.buffer.element).lanes
        if op.code is ops.load:
            longest = max(4, fields * max(1, lanes // 2))
        else:  # the gaps must be left alone
            longest = fields * max(1, min(4, lanes // 2)) if self._registers.has_masks else fields
        return 0 < stride <= min(longest, MOST_FIELDS)

    def _network(self, type: Type, repeats: int = 1) -> Network:
        width = self._gang.width // repeats
        return Network(
            self._gang.builder, width, min(width, self._registers.bits // 8 // type.size)
        )

    def load(self, op: Op) -> Value | None:
        """The result of a load, or None if it is in no record."""
        record = self._records.get(op)
        if record and op is next(iter(record.accesses)):
            if record.repeats > 1:
                found = self._load_repeated(op, record)
            else:
                found = self._access(op, record, self._load_slabs, self._load_short)
            columns = dict(zip(record.fields, found, strict=True))
            self._columns |= {each: columns[field] for each, field in record.accesses.items()}
        return self._columns.pop(op, None)

    def store(self, op: Op) -> bool:
        """Whether a store is in a record, whose last store then writes all its fields."""
        record = self._records.get(op)
        if record and op is next(reversed(record.accesses)):
            self._access(op, record, self._store_slabs, self._store_short)
        return record is not None

    def _access(
        self,
        op: Op,
        record: _Record,
        wide: Callable[[Op, _Record, Value, Lanes], Sequence[Value]],
        short: Callable[[Op, _Record], Sequence[Value]],
    ) -> Sequence[Value]:
        if record.stride is None:
            return short(op, record)
        gang = self._gang
        offset, wanted = gang[op.operands[0]], gang.both(gang.mask, gang[op.operands[1]])
        guess = Linear(gang.at(offset, Constant(0, types.i32)), record.stride)
        start = gang.emit(ops.sub, guess.base, record.accesses[op])
        if isinstance(offset, Linear):
            return wide(op, record, start, wanted)
        is_right = Varying(gang.emit(ops.eq, gang.vector(offset), gang.vector(guess)))
        return gang.builder.branch(
            gang.emit(ops.and_, gang.everywhere(is_right), gang.everywhere(wanted)),
            lambda: wide(op, record, start, EVERYONE),
            lambda: short(op, record),
            Flag.LIKELY,
        )

    def _masked_unless_whole(
        self, record: _Record, wanted: Lanes, access: Callable[[Lanes], Sequence[Value]]
    ) -> Sequence[Value]:
        if is_certain(wanted) or record.is_rare:
            return access(wanted)
        is_whole = self._gang.everywhere(wanted)
        return self._gang.builder.branch(
            is_whole, lambda: access(EVERYONE), lambda: access(wanted), Flag.LIKELY
        )

    def _masks(self, record: _Record, wanted: Lanes) -> Iterator[Value]:
        """For each slab, which of its lanes hold the wanted units' fields."""
        gang, stride, fields = self._gang, record.stride or 1, record.fields
        units = None if is_certain(wanted) else gang.vector(wanted)
        for start in range(0, stride * gang.width, gang.width):
            elements = range(start, start + gang.width)
            is_field = tuple(each % stride in fields for each in elements)
            mask: Value = TRUE if all(is_field) else Constant(is_field, gang.widened(types.boolean))
            if units is not None:
                spread = pick(gang.emit, [units], (each // stride for each in elements))
                mask = spread if mask is TRUE else gang.emit(ops.and_, spread, mask)
            yield mask

    def _load_slabs(self, op: Op, record: _Record, start: Value, wanted: Lanes) -> list[Value]:
        gang, stride, width = self._gang, record.stride or 1, self._gang.width // record.repeats
        type, end = op.result.type.vector(width), stride * (width - 1) + record.fields[-1] + 1

        def load(position: int, mask: Value) -> Value:
            offset = gang.emit(ops.add, start, position)
            return gang.emit(ops.load, offset, mask, type=type, detail=op.buffer)

        def load_all(wanted: Lanes) -> list[Value]:
            if not is_certain(wanted):
                return [load(k * width, mask) for k, mask in enumerate(self._masks(record, wanted))]
            slabs = []
            for position in range(0, stride * width, width):
                excess = max(0, position + width - end)  # the array may end at the last field
                lanes = (min(lane + excess, width - 1) for lane in range(width))
                slabs.append(pick(gang.emit, [load(position - excess, TRUE)], lanes))
            return slabs

        slabs = self._masked_unless_whole(record, wanted, load_all)
        columns = self._network(type, record.repeats).columns(slabs)
        self._loaded |= {column: (slabs, field) for field, column in enumerate(columns)}
        return [columns[field] for field in record.fields]

    def _load_repeated(self, op: Op, record: _Record) -> Sequence[Value]:
        """A gang that starts amid a record's repeats spans one more record than it would otherwise.

        So one run of records starts with the first lane's, and another ends with the last lane's.
        """
        gang, emit, stride = self._gang, self._gang.emit, record.stride or 1
        offsets, wanted = (
            gang.vector(gang[op.operands[0]]),
            gang.both(gang.mask, gang[op.operands[1]]),
        )
        units = [lane // record.repeats for lane in range(gang.width)]
        steps = Constant(tuple(unit * stride for unit in units), offsets.type)
        last = emit(ops.extract, offsets, gang.width - 1)
        starts = emit(ops.extract, offsets, 0), emit(ops.sub, last, units[-1] * stride)
        is_early, is_late = (
            emit(ops.eq, offsets, emit(ops.add, gang.vector(Linear(start)), steps))
            for start in starts
        )

        def from_runs() -> list[Value]:
            firsts = (emit(ops.sub, start, record.accesses[op]) for start in starts)
            runs = [self._load_slabs(op, record, first, EVERYONE) for first in firsts]
            return [
                emit(ops.select, is_early, *(pick(emit, [column], units) for column in pair))
                for pair in zip(*runs, strict=True)
            ]

        # Runs at most one record apart lie wholly between the first lane's record and the last's.
        apart = emit(ops.in_bounds, emit(ops.sub, starts[1], starts[0]), stride + 1)
        is_right = gang.both(Varying(emit(ops.or_, is_early, is_late)), wanted)
        return gang.builder.branch(
            emit(ops.and_, apart, gang.everywhere(is_right)),
            from_runs,
            lambda: self._load_short(op, record),
            Flag.LIKELY,
        )

    def _stored(self, record: _Record) -> dict[int, Value]:
        gang = self._gang
        return {field: gang.vector(gang[op.operands[2]]) for op, field in record.accesses.items()}

    def _store_slabs(self, op: Op, record: _Record, start: Value, wanted: Lanes) -> list[Value]:
        gang, columns = self._gang, self._stored(record)
        maker = Slabs(self._network, self._loaded, record.stride or 1, list(columns))
        slabs = maker.of(tuple(columns.values()))

        def store_all(wanted: Lanes) -> list[Value]:
            for k, pair in enumerate(zip(self._masks(record, wanted), slabs, strict=True)):
                offset = gang.emit(ops.add, start, k * gang.width)
                gang.builder.do(ops.store, offset, *pair, detail=op.buffer)
            return []

        self._masked_unless_whole(record, wanted, store_all)
        return []

    def _load_short(self, op: Op, record: _Record) -> Sequence[Value]:
        return self._scattered.load(op, record.accesses[op], record.fields)

    def _store_short(self, op: Op, record: _Record) -> Sequence[Value]:
        return self._scattered.store(op, record.accesses[op], self._stored(record))
