"""Lays out a kernel whose rows are cut into segments, so that it runs at the speed of memory.

A long segment starts with a partial gang, after which its stores are aligned to cache lines. A
launch too large for a core's own caches prefetches. One too large for any cache also writes its
outputs with non-temporal stores, which do not first read the lines that they overwrite.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

from cubelet._ir import machine, ops, types
from cubelet._ir.builder import FALSE, TRUE, constant
from cubelet._ir.nodes import Buffer, Flag, Kernel, Region, Value
from cubelet._ir.rewriting import clone, clone_op
from cubelet._passes.analysis.plans import Plan, is_forced
from cubelet._passes.simd.assign_units import Layout, Range
from cubelet._passes.simd.segments import Segment, Stream
from cubelet._targets.cpu import operations
from cubelet._targets.cpu.operations import LINE_BYTES

_FEWEST_IN_A_GANG = 3
"""A segment with fewer units runs them one at a time."""
_FEWEST_GANGS_TO_ALIGN = 12
_FEWEST_BYTES_TO_PREFETCH = 8 << 20
_BYTES_AHEAD = 4096
_MOST_LINES_PREFETCHED = 48
_UNITS_IN_A_BAND = 16384
"""Rows of about this many units in all stay in a core's own cache between their segments."""


_Iteration = tuple[Value, list[Value], list[Value]]
Row = Sequence[Value]
"""The indices on all the axes but the gangs'."""


class _Band(NamedTuple):
    first: Row
    last: Row
    each_row: Callable[[Callable[[Row], None]], None]
    """Emits a loop over the rows, with the body that its argument emits."""


def lay_out_segments(kernel: Kernel, segment: Segment, cache_bytes: int) -> None:
    """`cache_bytes` is the size of launch from which stores are non-temporal, or 0 for none."""
    _SegmentLayout(kernel, segment, cache_bytes).on_cpu()


class _SegmentLayout(Layout):
    def __init__(self, kernel: Kernel, segment: Segment, cache_bytes: int) -> None:
        self.read = {op.buffer.alias_key for op in kernel.walk() if op.code is ops.load}
        written = {op.buffer.alias_key for op in kernel.walk() if op.code is ops.store}
        super().__init__(kernel, segment.width)
        self.segment, self.emit = segment, self.builder.emit
        self.can_repeat = self.read.isdisjoint(written)
        """Whether to run some units twice, which changes nothing, in place of masking a gang."""
        self.streams: dict[Buffer, list[Stream]] = {}
        for stream in segment.streams:
            if _bytes_of(stream) <= LINE_BYTES:
                self.streams.setdefault(stream.buffer, []).append(stream)
        is_forced_on = is_forced(Plan.SEGMENTS)
        self.fewest_to_align = segment.width * (1 if is_forced_on else _FEWEST_GANGS_TO_ALIGN)
        self.is_large = TRUE if is_forced_on else self.touches(_FEWEST_BYTES_TO_PREFETCH)
        self.is_huge: Value = FALSE
        if cache_bytes and any(map(self.is_output, segment.streams)):
            self.is_huge = TRUE if is_forced_on else self.touches(cache_bytes)

    def is_output(self, stream: Stream) -> bool:
        return stream.is_store and stream.buffer.alias_key not in self.read

    def touches(self, size: int) -> Value:
        """Whether the launch's streams cover this many bytes."""
        if not (each := sum(_bytes_of(streams[0]) for streams in self.streams.values())):
            return FALSE
        extents = [self.builder.cast(extent, types.i64) for extent in self.kernel.extents]
        units = functools.reduce(functools.partial(self.emit, ops.mul), extents[: self.kernel.rank])
        return self.emit(ops.ge, units, size // each)

    def header(self, row: Row, indices: Range, *wanted: Value) -> list[Value]:
        """Compute some of the header's values, for the first segment of a row's `indices`.

        Each use has its own copy, so that nothing is computed before the branch that needs it.
        """
        needed, chosen = set(wanted), []
        for op in reversed(self.segment.header):
            if op.result in needed:
                needed.update(op.operands)
                chosen.append(op)
        self.place_in_row(row, indices[0])
        self.positions |= {(machine.run_bound, k): index for k, index in enumerate(indices)}
        copies: dict[Value, Value] = {}
        self.visit([clone_op(op, copies) for op in reversed(chosen)])
        self.builder.location, self.builder.flags = self.kernel.location, 0
        found = [copies.get(value, value) for value in wanted]
        return [self.replaced.get(value, value) for value in found]

    def until(self, start: Value, end: Value, body: Callable[[Value], Value]) -> None:
        """Run `body`, which gives the next index, at least once and while that is below `end`."""

        def iteration(at: Value) -> _Iteration:
            following = body(at)
            self.builder.location = self.kernel.location
            return self.emit(ops.lt, following, end), [following], []

        self.builder.loop([start], iteration)

    def part_of_row_on_cpu(self, row: Row, first: Value, end: Value) -> None:
        start, limit = self.bounds_of_run(first, end)
        self.segments(_Band(row, row, lambda run: run(row)), start, limit)

    def block_on_cpu(self, outer: Row, rows: Range, columns: Range) -> None:
        """Run a band of rows at a time, segment by segment, so that the rows share their tests."""
        if self.segment.differs_by_row:
            return super().block_on_cpu(outer, rows, columns)
        emit, cast, type = self.emit, self.builder.cast, self.kernel.int_type
        start, limit = self.bounds_of_run(*columns)
        first, end = (cast(each, type) for each in rows)
        length = cast(emit(ops.sub, limit, start), type.unsigned)
        most = emit(ops.add, cast(emit(ops.trunc_div, _UNITS_IN_A_BAND, length), type), 1)

        def band(top: Value) -> Value:
            bottom = emit(ops.add, top, emit(ops.min_, emit(ops.sub, end, top), most))

            def each_row(run: Callable[[Row], None]) -> None:
                def one(row: Value) -> Value:
                    run([*outer, row])
                    return emit(ops.add, row, 1)

                self.until(top, bottom, one)

            last = emit(ops.sub, bottom, 1)
            self.segments(_Band([*outer, top], [*outer, last], each_row), start, limit)
            return bottom

        return self.until(first, end, band)

    def segments(self, band: _Band, start: Value, limit: Value) -> None:
        segment = self.segment

        def one(at: Value) -> Value:
            end = self.header(band.first, (at, limit), segment.end)[0] if segment.end else limit
            (is_needed,) = self.header(band.first, (at, end), segment.is_ever_needed)
            self.builder.branch(is_needed, lambda: self.segment_of_band(band, (at, end)))
            return end

        if segment.end:
            self.until(start, limit, one)
        else:
            one(start)

    def segment_of_band(self, band: _Band, indices: Range) -> None:
        builder, segment, emit = self.builder, self.segment, self.emit
        leads = {buffer: self.lead(band, indices, each) for buffer, each in self.streams.items()}
        is_wide: Value = TRUE
        if segment.end:
            is_wide = emit(ops.ge, emit(ops.sub, *indices[::-1]), _FEWEST_IN_A_GANG)
        are_all_fast: Value = FALSE
        if band.first is not band.last:
            ends = [self.header(row, indices, segment.is_safe_between)[0] for row in band[:2]]
            are_all_fast = emit(ops.and_, is_wide, emit(ops.and_, *ends))

        def one(row: Row) -> None:
            def test() -> Sequence[Value]:
                return builder.branch(
                    is_wide,
                    lambda: self.header(row, indices, segment.is_safe),
                    lambda: [FALSE],
                    Flag.LIKELY,
                )

            def versions() -> None:
                builder.branch(
                    builder.branch(are_all_fast, lambda: [TRUE], test, Flag.LIKELY)[0],
                    lambda: self.fast_gangs(row, indices, leads),
                    lambda: self.general(row, indices, is_wide),
                    Flag.LIKELY,
                )

            builder.branch(self.header(row, indices, segment.is_needed)[0], versions)

        band.each_row(one)

    def lead(self, band: _Band, indices: Range, streams: Sequence[Stream]) -> Value:
        """How far the foremost of an array's streams is ahead of the first.

        Only that one is prefetched, since a stencil's other rows were read on earlier visits.
        """
        alike = {each.first: None for each in streams if each.stride == streams[0].stride}
        if len(alike) == 1:
            return constant(0, self.kernel.int_type)
        firsts = self.header(band.first, indices, *alike)
        foremost = functools.reduce(functools.partial(self.emit, ops.max_), firsts)
        return self.emit(ops.sub, foremost, firsts[0])

    def general(self, row: Row, indices: Range, is_wide: Value) -> None:
        builder, emit, width = self.builder, self.emit, self.kernel.gang
        (start, end), body = indices, self.segment.general

        def unit(index: Value) -> Value:
            self.place_in_row(row, index)
            self.visit(clone(body, {}).ops[:-1])
            return emit(ops.add, index, 1)

        def gang(at: Value, count: Value) -> None:
            self.gang_at(clone(body, {}), row, at, count)

        def whole(at: Value) -> Value:
            gang(at, constant(width, at.type))
            return emit(ops.add, at, width)

        def units(first: Value) -> None:
            self.until(first, end, unit)

        if self.segment.is_linear is TRUE:  # so a wide segment is here only to report a fault
            units(start)
        elif self.segment.is_light:  # A masked gather would be no quicker than single units.
            tail = emit(ops.sub, end, emit(ops.and_, emit(ops.sub, end, start), width - 1))
            builder.branch(emit(ops.lt, start, tail), lambda: self.until(start, tail, whole))
            builder.branch(emit(ops.lt, tail, end), lambda: units(tail))
        else:
            builder.branch(is_wide, lambda: self.any_gangs(start, end, gang), lambda: units(start))

    def gang_at(
        self, body: Region, row: Row, at: Value, count: Value, is_partial: bool = False
    ) -> None:
        self.body = body
        self.gang(count, lambda lane: self.place_in_row(row, self.emit(ops.add, at, lane)))
        self.builder.region.ops[-1].detail = is_partial

    def fast_gangs(self, row: Row, indices: Range, leads: dict[Buffer, Value]) -> None:
        """Run the units as one piece, or in a long segment as two, of which the first aligns."""
        builder, emit, (start, end) = self.builder, self.emit, indices
        used = {operand for op in self.segment.fast.walk() for operand in op.operands}
        used.update(each.first for each in self.segment.streams)
        wanted = [op.result for op in self.segment.header if op.result in used]
        known = dict(zip(wanted, self.header(row, indices, *wanted), strict=True))
        is_long = emit(ops.ge, emit(ops.sub, end, start), self.fewest_to_align)
        is_streamed = emit(ops.and_, self.is_huge, is_long)

        def aligned() -> list[Value]:
            head = self.units_to_alignment(known)
            return [emit(ops.select, emit(ops.eq, head, 0), end, emit(ops.add, start, head))]

        def prefetch(at: Value) -> None:
            def offset(stream: Stream) -> Value:
                origin = emit(ops.sub, known[stream.first], emit(ops.mul, start, stream.stride))
                ahead = emit(ops.add, origin, leads[stream.buffer])
                return emit(ops.add, ahead, emit(ops.mul, at, stream.stride))

            builder.branch(self.is_large, lambda: self.prefetch(offset, is_streamed))

        def gang(at: Value, count: Value, is_partial: bool = False) -> None:
            prefetch(at)
            if self.is_huge is not FALSE and not is_partial:
                builder.do(operations.stream_stores, is_streamed)
            self.gang_at(clone(self.segment.fast, dict(known)), row, at, count, is_partial)

        def piece(at: Value, stop: Value) -> _Iteration:
            if self.segment.is_light:
                self.whole_gangs_first(at, stop, gang, emit(ops.not_, is_streamed))
            else:
                self.any_gangs(at, stop, gang)
            return emit(ops.lt, stop, end), [stop, end], []

        is_short = emit(ops.not_, is_long)
        builder.loop([start, *builder.branch(is_short, lambda: [end], aligned, Flag.LIKELY)], piece)

    def any_gangs(self, start: Value, end: Value, gang: Callable[[Value, Value], None]) -> None:
        """Cover the range with one copy of the body, which tests whether its gang is whole."""

        def one(at: Value) -> Value:
            count = self.emit(ops.min_, self.emit(ops.sub, end, at), self.kernel.gang)
            gang(at, count)
            return self.emit(ops.add, at, count)

        self.until(start, end, one)

    def whole_gangs_first(
        self, start: Value, end: Value, gang: Callable[..., None], may_overlap: Value
    ) -> None:
        """Cover the range with a copy of the body for whole gangs, and one for a partial gang."""
        builder, emit, width = self.builder, self.emit, self.kernel.gang
        count = emit(ops.sub, end, start)
        has_whole, rest = emit(ops.ge, count, width), emit(ops.and_, count, width - 1)
        if self.can_repeat:  # The last gang can overlap the one before, and so needs no mask.
            rest = emit(ops.select, emit(ops.and_, has_whole, may_overlap), 0, rest)
        tail = emit(ops.sub, end, rest)
        last = emit(ops.sub, tail, width)

        def whole(at: Value) -> _Iteration:
            gang(at, constant(width, at.type))
            following = emit(ops.add, at, width)
            if self.can_repeat:
                following = emit(ops.min_, following, last)
            return emit(ops.lt, at, last), [following], []

        builder.branch(has_whole, lambda: builder.loop([start], whole))
        builder.branch(emit(ops.ne, rest, 0), lambda: gang(tail, rest, is_partial=True))

    def units_to_alignment(self, known: dict[Value, Value]) -> Value:
        """How many units come before the first whose store starts a line, or a gang's share."""
        emit, type = self.emit, self.kernel.int_type
        dense = [
            each for each in self.segment.streams if _bytes_of(each) == each.buffer.element.size
        ]
        if not dense:
            return constant(0, type)
        stream = max(dense, key=lambda each: (each.is_store, each.buffer.element.size))
        size = stream.buffer.element.size
        first = known[stream.first]
        address = emit(ops.address, first, type=types.u64, detail=stream.buffer)
        gap = emit(
            ops.and_, emit(ops.sub, 0, address), min(LINE_BYTES, size * self.kernel.gang) - 1
        )
        return self.builder.cast(emit(ops.trunc_div, gap, size), type)

    def prefetch(self, offset_of: Callable[[Stream], Value], is_streamed: Value) -> None:
        def fetch(is_read: bool) -> None:
            lines = 0
            for buffer, (stream, *_) in self.streams.items():
                span = self.kernel.gang * _bytes_of(stream)
                lines += -(-span // LINE_BYTES)
                if (buffer.alias_key in self.read) == is_read and lines <= _MOST_LINES_PREFETCHED:
                    here = offset_of(stream)
                    for distance in range(_BYTES_AHEAD, _BYTES_AHEAD + span, LINE_BYTES):
                        offset = self.emit(ops.add, here, distance // buffer.step)
                        self.builder.do(operations.prefetch_near, offset, detail=buffer)

        fetch(is_read=True)
        self.builder.branch(is_streamed, tuple, lambda: fetch(is_read=False))


def _bytes_of(stream: Stream) -> int:
    return stream.stride * stream.buffer.step
