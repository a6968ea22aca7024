"""Index-set splitting: cuts each row of a loop-free `.over` kernel into segments.

A *segment* is a range of indices along the gangs' axis, in which every test like `j > 0` has one
answer, and every index like `min(j + 1, n - 1)` or `(j + 1) % n` is linear. One test then decides
a segment's bounds checks, and its gangs run a copy of the body that has no masks and no gathers for
any of these. So the interior of a stencil's row is one segment, and each of its edges is another.

A *band* is a few consecutive rows, which differ only in the last of the other indices.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

from cubelet._ir import machine, ops, types
from cubelet._ir.builder import TRUE, Builder, constant
from cubelet._ir.nodes import Buffer, Constant, Flag, Kernel, Op, Region, Space, Undefined, Value
from cubelet._ir.opcode import Effect
from cubelet._ir.rewriting import Replacement, Rewriter, clone
from cubelet._passes.analysis.counters import Counter
from cubelet._passes.analysis.plans import Plan, is_forced
from cubelet._passes.analysis.uniformity import linear_stride
from cubelet._passes.optimise.early_checks import plan as early
from cubelet._passes.simd.row_tests import RowTests

# Segments take longer to compile, and pay only while memory accesses are much of a kernel's cost.
_MOST_OPERATIONS = 600
_MOST_OPERATIONS_IF_FOLDED = 200
_MOST_FOR_EACH_ACCESS = 32
_MOST_FOR_EACH_ACCESS_IF_LIGHT = 14
_MANY_ACCESSES = 12
_NARROWEST = 16
_LINE_BYTES = 64
_MOST_CUTS = 32
# With a shorter period, a division for each lane is cheaper than a new segment for each period.
_SHORTEST_PERIOD = 20
_MOST_SEGMENTS_IN_A_PERIOD = 3
# With a shorter constant period that is a multiple of the width, aligned gangs do better.
_SHORTEST_ALIGNED_PERIOD = 256
_LONGEST_STRIDE = 1 << 10

_MIRRORED = {ops.lt: ops.gt, ops.le: ops.ge, ops.gt: ops.lt, ops.ge: ops.le}
_MIRRORED |= {ops.eq: ops.eq, ops.ne: ops.ne}
_QUOTIENTS, _REMAINDERS = ops.QUOTIENTS | {ops.shift_right}, ops.REMAINDERS | {ops.and_}


class Stream(NamedTuple):
    """An access that moves forwards through a global array, which no other row visits again."""

    buffer: Buffer
    first: Value
    """Its offset for the first unit of the segment."""
    stride: int
    is_store: bool


class Segment(NamedTuple):
    """The first segment of the run of indices that `machine.run_bound` gives."""

    header: Sequence[Op]
    """Computes the values below, and those that `fast` uses."""
    end: Value | None
    """The index after its last, or None if it is always the whole run."""
    differs_by_row: bool
    """Whether `end` may differ between the rows of a band."""
    is_ever_needed: Value
    """The same in all rows, and false only if `is_needed` is false in all."""
    is_needed: Value
    """False only if its units do nothing."""
    is_linear: Value
    """Whether its clamped and periodic indices are as `fast` assumes."""
    is_safe: Value
    """Whether that is so, and none of the checks that `fast` lacks can fail."""
    is_safe_between: Value
    """If it is true in two rows of a band, `is_safe` is true in them and in all between."""
    fast: Region
    general: Region
    streams: Sequence[Stream]
    width: int
    """The units in a gang."""
    is_light: bool
    """Whether wide accesses are most of the work, so that masking them would show."""


def split_rows(kernel: Kernel, width: int) -> Segment | None:
    """Version the body for a segment, or else leave the kernel as it is and give None."""
    every = list(kernel.walk())
    sizes = [op.buffer.element.size for op in every if op.code in (ops.load, ops.store)]
    if not (kernel.rank and sizes and all(map(_is_splittable, every))) or width == 1:
        return None
    is_wanted = is_forced(Plan.SEGMENTS)
    most = _MOST_OPERATIONS_IF_FOLDED if kernel.folded_axes else _MOST_OPERATIONS
    if len(every) > min(most, _MOST_FOR_EACH_ACCESS * len(sizes)) and not is_wanted:
        return None
    is_short = (kernel.extents[kernel.axis].known or math.inf) <= width
    is_light = len(every) <= _MOST_FOR_EACH_ACCESS_IF_LIGHT * len(sizes)
    if is_light or len(sizes) >= _MANY_ACCESSES:  # Two registers for each then go fastest.
        width = min(width, max(_NARROWEST, 2 * kernel.registers.bits // 8 // max(sizes)))
    general, fast = kernel.body, clone(kernel.body, {})
    splitter = _Splitter(kernel, fast, width)
    splitter.region(fast)
    fast.ops.insert(0, splitter.position)
    # One masked gang is quicker than the segments of a short row, unless it would have to gather.
    # Nor do they help a kernel that gathers, unless they make some of its indices linear.
    is_useless = (is_short or splitter.gathers) and not splitter.straightens
    if (is_useless or splitter.needs_aligned_gangs) and not is_wanted:
        return None
    is_light &= not splitter.gathers
    if is_light and max(sizes) == 1 and 2 * width == _LINE_BYTES:
        width = _LINE_BYTES
    header = splitter.header
    header.location = kernel.location
    end, guard = splitter.end(), splitter.unwrap(fast)
    index = splitter.position.result
    counters = {index: Counter(index, splitter.start, end, constant(1, kernel.int_type))}
    checks = early.Plan(fast.ops[:-1], kernel.int_type, counters)
    is_safe = header.emit(ops.and_, splitter.is_linear, checks.emit_test(header))
    is_needed = header.emit(ops.or_, guard, header.emit(ops.not_, splitter.is_linear))
    rows = RowTests(kernel, header)
    is_safe_between = rows.convex(is_safe)
    is_ever_needed = rows.in_some_row(is_needed)
    checks.remove_checks(fast)

    def versions() -> None:
        header.append(
            Op(ops.if_, [is_safe], (), None, Flag.LIKELY, header.location, (fast, general))
        )

    shared, kernel.body = list(header.region.ops), header.region
    header.branch(is_needed, versions)
    header.do(ops.yield_)
    return Segment(
        shared,
        end if splitter.reaches else None,
        rows.varies(end),
        is_ever_needed,
        is_needed,
        splitter.is_linear,
        is_safe,
        is_safe_between,
        fast,
        general,
        splitter.streams,
        width,
        is_light,
    )


def _is_splittable(op: Op) -> bool:
    if op.code is ops.load or op.code is ops.store:
        return op.buffer.space is not Space.LOCAL
    return op.code.effect is Effect.NONE or op.code in (ops.if_, ops.yield_, ops.require)


class _Splitter(Rewriter):
    """Rewrites the body for a segment, and moves what is the same throughout one to its header."""

    def __init__(self, kernel: Kernel, body: Region, width: int) -> None:
        super().__init__(kernel)
        self.width, self.type = width, kernel.int_type
        self.header = Builder(Region(), self.type)
        self.header.location = kernel.location
        self.start, self.limit = (
            self.header.emit(machine.run_bound, type=self.type, detail=k) for k in (0, 1)
        )
        self.position = Op(
            ops.index, [], [self.type], kernel.axis % kernel.rank, 0, kernel.location
        )
        self.strides: dict[Value, int | None] = {self.position.result: 1}
        """For the body's values: the step from unit to unit, or None if it is not constant."""
        self.firsts: dict[Value, Value] = {self.position.result: self.start}
        """For those that have a stride: their value for the segment's first unit."""
        self.axes: dict[Value, frozenset[int]] = {}
        """The indices on which a value depends."""
        self.reaches: list[Value] = []
        """For each cut, unsigned: how many units after the first are on the same side of it."""
        self.is_linear: Value = TRUE
        self.periods: list[Value] = []
        """The divisors that are known only at run time."""
        self.comparisons = 0
        self.streams: list[Stream] = []
        self.needs_aligned_gangs = False
        self.gathers = False
        self.straightens = False
        """Whether some index is linear only within a segment."""
        self.in_offsets = _in_offsets(body)

    def stride(self, value: Value) -> int | None:
        return None if isinstance(value, Undefined) else self.strides.get(value, 0)

    def first(self, value: Value) -> Value:
        return self.firsts.get(value, value)

    def end(self) -> Value:
        """Where the segment ends. With too short a period it is the whole run, and not linear."""
        if not self.reaches:
            return self.limit
        emit, cast = self.header.emit, self.header.cast
        rest = cast(emit(ops.add, emit(ops.sub, self.limit, self.start), -1), self.type.unsigned)
        reach = functools.reduce(functools.partial(emit, ops.min_), self.reaches, rest)
        end = emit(ops.add, emit(ops.add, self.start, cast(reach, self.type)), 1)
        if not self.periods:
            return end
        # A short period will do in a short run, which it cuts only a few times.
        half = emit(ops.max_, emit(ops.shift_right, emit(ops.sub, self.limit, self.start), 1), 1)
        shortest = _SHORTEST_PERIOD * min(1 + self.comparisons, _MOST_SEGMENTS_IN_A_PERIOD)
        least = emit(ops.min_, half, 1 if is_forced(Plan.SEGMENTS) else shortest)
        tests = [emit(ops.ge, period, cast(least, period.type)) for period in self.periods]
        are_long = functools.reduce(functools.partial(emit, ops.and_), tests)
        self.assume(are_long)
        return emit(ops.select, are_long, end, self.limit)

    def unwrap(self, body: Region) -> Value:
        """Remove the uniform tests that enclose all the body's effects, and give their product."""
        guard: Value = TRUE
        while len(acting := [op for op in body.ops if _acts(op)]) == 1:
            (op,) = acting
            sides = [side for side in op.regions if any(map(_acts, side.ops))]
            if len(sides) != 1 or self.stride(condition := op.operands[0]) != 0:
                break
            if sides[0] is not op.regions[0]:
                condition = self.header.emit(ops.not_, condition)
            guard = self.header.emit(ops.and_, guard, condition)
            body.ops[body.ops.index(op) :] = [*sides[0].ops[:-1], body.terminator]
        return guard

    def rule(self, op: Op) -> Replacement:
        self.strides.update(dict.fromkeys(op.results))
        if op.code is ops.load or op.code is ops.store:
            self.note_stream(op)
        if op.code.effect is not Effect.NONE or len(op.results) != 1:
            return None
        self.header.location = op.location
        axes = frozenset[int]().union(*(self.axes.get(each, ()) for each in op.operands))
        if op.code is ops.index:
            axes = frozenset({op.detail_as(int)})
        value = self.evaluate(op)
        self.axes[value or op.result] = self.axes.get(value or op.result, frozenset()) | axes
        return value

    def note_stream(self, op: Op) -> None:
        offset, buffer = op.operands[0], op.buffer
        self.gathers |= self.stride(offset) is None
        stride = self.stride(offset) or 0
        is_everywhere = len(self.axes.get(offset, ())) == self.kernel.rank
        if stride > 0 and is_everywhere and buffer.space is Space.GLOBAL:
            self.streams.append(Stream(buffer, self.first(offset), stride, op.code is ops.store))

    def evaluate(self, op: Op) -> Value | None:
        """The replacement of a pure operation, if it has one."""
        type = op.result.type
        if op.code is ops.index and op.detail == self.position.detail:
            return self.position.result
        strides = [stride for each in op.operands if (stride := self.stride(each)) is not None]
        if len(strides) < len(op.operands) or type.is_vector or type.is_float:
            return None
        if not any(strides):
            return self.at_first(op)
        if op.code is ops.cast:
            self.needs_aligned_gangs |= type.bits > self.type.bits
            if type.bits == self.type.bits:
                return self.progression(self.at_first(op), strides[0])
        elif (stride := linear_stride(op, strides)) is not None:
            if 0 < abs(stride) <= _LONGEST_STRIDE:
                self.strides[op.result], self.firsts[op.result] = stride, self.at_first(op)
            return None if stride else self.at_first(op)
        elif len(self.reaches) < _MOST_CUTS:
            value = self.cut(op, strides)
            self.straightens |= value is not None and not type.is_bool
            return value
        return None

    def cut(self, op: Op, strides: list[int]) -> Value | None:
        """End the segment where the operation stops being uniform or linear."""
        code, emit = op.code, self.header.emit
        if code in _QUOTIENTS or code in _REMAINDERS:
            return self.divide(op) if strides == [1, 0] else None
        if code is ops.select:
            return self.choose(op, strides) if op.result in self.in_offsets else None
        if len(strides) != 2 or all(strides):
            return None
        side = 0 if strides[0] else 1
        moving, fixed = op.operands[side], op.operands[1 - side]
        if code in _MIRRORED:
            self.comparisons += 1
            self.cut_at(moving, _MIRRORED[code] if side else code, fixed)
            return self.at_first(op)
        if code in (ops.min_, ops.max_) and op.result in self.in_offsets:
            test = ops.le if code is ops.min_ else ops.ge
            self.cut_at(moving, test, fixed)
            self.assume(emit(test, self.first(moving), fixed))
            return moving
        return None

    def cut_at(self, moving: Value, test: object, bound: Value) -> None:
        """End the segment before `moving` wraps, or its test against `bound` changes."""
        emit, x, stride = self.header.emit, self.first(moving), self.stride(moving)
        assert stride
        before, until, step = (ops.lt, ops.le, 1) if stride > 0 else (ops.gt, ops.ge, -1)
        last: Value = constant(x.type.maximum if stride > 0 else x.type.minimum, x.type)
        is_equality = test in (ops.eq, ops.ne)
        changes_at_bound = (test in (ops.lt, ops.ge)) == (stride > 0)
        if is_equality or not changes_at_bound:
            last = emit(ops.select, emit(until, x, bound), bound, last)
        if is_equality or changes_at_bound:
            last = emit(ops.select, emit(before, x, bound), emit(ops.sub, bound, step), last)
        distance = emit(ops.sub, *((last, x) if stride > 0 else (x, last)))
        unsigned = self.header.cast(distance, self.type.unsigned)
        self.reaches.append(emit(ops.trunc_div, unsigned, abs(stride)))

    def choose(self, op: Op, strides: list[int]) -> Value | None:
        """A choice by a uniform condition is linear, if it picks an operand that is."""
        _, first, second = strides
        condition, stride = op.operands[0], first or second
        if first != second:
            self.assume(condition if first else self.header.emit(ops.not_, condition))
        return self.progression(self.at_first(op), stride)

    def divide(self, op: Op) -> Value | None:
        emit, (dividend, period) = self.header.emit, op.operands
        type = dividend.type
        if type.is_signed and op.code in (ops.trunc_div, ops.trunc_mod):
            return None
        shortest = 1 if is_forced(Plan.SEGMENTS) else _SHORTEST_PERIOD
        if isinstance(period, Constant):
            if not (length := _period_of(op, int(period.value), type.maximum)):
                self.needs_aligned_gangs |= op.code is ops.and_
                return None
            if length % self.width == 0 and length < _SHORTEST_ALIGNED_PERIOD and shortest > 1:
                self.needs_aligned_gangs = True
            row = self.kernel.extents[self.kernel.axis].known or math.inf
            if length < min(shortest, row / 2):
                return None
            period = constant(length, type)
        elif op.code not in (ops.shift_right, ops.and_):
            self.periods.append(period)
        else:
            return None
        x = self.first(dividend)
        quotient = emit(ops.floor_div, x, period)
        remainder = emit(ops.sub, x, emit(ops.mul, quotient, period))
        to_wrap = emit(ops.sub, type.maximum, x)
        for distance in (emit(ops.add, emit(ops.sub, period, remainder), -1), to_wrap):
            self.reaches.append(self.header.cast(distance, self.type.unsigned))
        return quotient if op.code in _QUOTIENTS else self.progression(remainder, 1)

    def assume(self, condition: Value) -> None:
        self.is_linear = self.header.emit(ops.and_, self.is_linear, condition)

    def at_first(self, op: Op) -> Value:
        operands = map(self.first, op.operands)
        return self.header.emit(
            op.code, *operands, type=op.result.type, detail=op.detail, flags=op.flags
        )

    def progression(self, first: Value, stride: int) -> Value:
        """The value that is `first` for the segment's first unit, and grows by `stride`."""
        emit, index, header = self.builder.emit, self.position.result, self.header
        origin = header.emit(
            ops.sub, header.cast(first, self.type), header.emit(ops.mul, self.start, stride)
        )
        value = emit(ops.add, index if stride == 1 else emit(ops.mul, index, stride), origin)
        value = self.builder.cast(value, first.type)
        self.strides[value], self.firsts[value] = stride, first
        return value


def _acts(op: Op) -> bool:
    inner = (each for region in op.regions for each in region.ops)
    return op.code is ops.store or op.code is ops.require or any(map(_acts, inner))


def _period_of(op: Op, operand: int, most: int) -> int | None:
    """The positive number by which an operation with this constant operand divides, if any."""
    length = operand
    if op.code is ops.shift_right:
        length = 1 << operand if 0 <= operand < 64 else 0
    elif op.code is ops.and_:
        length = 0 if operand & operand + 1 else operand + 1
    return length if 0 < length <= most else None


def _in_offsets(body: Region) -> set[Value]:
    """The values from which arithmetic computes the offset of some access."""
    found: set[Value] = set()
    for op in reversed(list(body.walk())):
        if op.code is ops.load or op.code is ops.store:
            found.add(op.operands[0])
        elif op.code.effect is Effect.NONE and op.results[0] in found:
            found.update(each for each in op.operands if each.type is not types.boolean)
    return found
