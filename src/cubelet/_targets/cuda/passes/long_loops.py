"""Unrolls inner loops, so that a GPU thread has many loads in flight and few branches.

A loop becomes a series of loops, each of which runs *rounds* of several iterations and leaves the
rest to the next:

1. One short round, which brings the counter to a multiple at which loads can be 16 bytes wide.
2. Full rounds, while enough iterations are left.
3. Rounds in which each iteration is predicated, so that even the last few overlap their loads.
4. The original loop, for a round whose checks fail, or for the last few where step 3 would not pay.

`speculation.py` moves each round's loads and checks to its start.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from cubelet._ir import flow, machine, ops
from cubelet._ir.builder import FALSE, TRUE, Builder
from cubelet._ir.nodes import Buffer, Constant, Flag, Kernel, Op, Region, Undefined, Value
from cubelet._ir.opcode import Effect
from cubelet._ir.rewriting import Replacement, Rewriter, clone_op
from cubelet._passes.analysis.cost import usual_path
from cubelet._passes.analysis.counters import find_counter, trip_count
from cubelet._passes.analysis.effects import contains
from cubelet._passes.analysis.multiples import Multiples
from cubelet._passes.analysis.plans import Plan, is_forced
from cubelet._passes.analysis.uniformity import Uniformity
from cubelet._passes.simd.width import power_of_two_within
from cubelet._targets.cuda.passes.loop_accesses import Accesses
from cubelet._targets.cuda.passes.speculation import Speculation, all_of
from cubelet._targets.cuda.statements import prefetch

# The most iterations in a round, the registers that its loads may fill, and its most operations.
_LONGEST = 16
_LOADED_WORDS = 32
_LOADED_WORDS_IN_CUBES = 16
_LARGEST = 400
# The iterations in a predicated round, or in a round that is not bound by memory's latency.
_SHORT = 4
_LARGEST_WITHOUT_LOADS = 224
# A kernel of many loops shares this many operations between their full rounds.
_LARGEST_IN_ALL = 4000
# A prefetch is costly, and pays only for elements this small in a row of this many rounds.
_PREFETCHED_BYTES = 2
_PREFETCHED_ROUNDS = 4
_REPEATABLE = (Effect.NONE, Effect.READ, Effect.WRITE, Effect.CONTROL)

_Iteration = tuple[Value, Sequence[Value], Sequence[Value]]


def unroll_long_loops(kernel: Kernel) -> bool:
    """Gives whether some round now waits for many loads, each thread for its own elements."""
    if not contains(kernel, ops.loop):
        return False
    unroller = _Unroller(kernel)
    unroller.run()
    return unroller.has_many_loads


class _Unroller(Rewriter):
    def __init__(self, kernel: Kernel) -> None:
        super().__init__(kernel)
        self.uniformity, self.has_many_loads = Uniformity(kernel), False
        count = sum(op.code is ops.loop for op in usual_path(kernel.body))
        self.largest = min(_LARGEST, _LARGEST_IN_ALL // max(count, 1))

    def rule(self, op: Op) -> Replacement:
        if op.code is ops.if_ and op.flags & Flag.LIKELY:  # the rare branch should stay small
            self.region(op.regions[0])
            self.substitute(op.regions[1])
            return self.builder.append(op)
        if op.code is not ops.loop or op.flags & Flag.ROLLED:
            return None
        if not all(map(_is_repeatable, op.regions[0].walk())):
            return None
        (body,), is_uniform = op.regions, self.uniformity.is_uniform
        loads = [each for each in usual_path(body) if each.code is ops.load]
        is_divergent = not is_uniform(flow.loop_parts(op)[0])
        streams = is_divergent or not all(is_uniform(each.operands[0]) for each in loads)
        self.substitute(body)
        inner = {*body.parameters, *(result for each in body.walk() for result in each.results)}
        if (counter := find_counter(op)) and inner.isdisjoint(counter[1:]):
            loop = _Loop(
                self.builder, op, Accesses(body, counter, inner), self.kernel, self.largest
            )
            if progress := loop.unrolled(self.uniformity.multiples, is_divergent, streams):
                self.has_many_loads |= streams and loop.hoists_loads and bool(loop.accesses.loads)
                return progress.results
        return None

    def substitute(self, region: Region) -> None:
        for op in region.walk() if self.replaced else ():
            op.operands = [self.replaced.get(value, value) for value in op.operands]


def _is_repeatable(op: Op) -> bool:
    if op.code.effect in _REPEATABLE:
        return op.code is not ops.loop
    return op.code is ops.require or op.code is machine.unanimous


class _Progress(NamedTuple):
    """How far a loop has come."""

    is_running: Value
    parameters: Sequence[Value]
    """Those of the next iteration, if it is running."""
    results: Sequence[Value]
    """The loop's results, if it is not."""

    @property
    def values(self) -> list[Value]:
        return [self.is_running, *self.parameters, *self.results]


class _Loop:
    """A counted loop, as a series of loops that each take over where the one before stopped."""

    def __init__(
        self, builder: Builder, loop: Op, accesses: Accesses, kernel: Kernel, largest: int
    ) -> None:
        self.builder, self.loop, (self.body,) = builder, loop, loop.regions
        self.accesses, self.counter, self.cube_dim = accesses, accesses.counter, kernel.cube_dim
        self.largest, self.hoists_loads = largest, True
        self.independent = accesses.independent()
        assert self.counter.value.source is not None
        self.place = self.body.parameters.index(self.counter.value.source.operands[0])
        """The counter's position among the parameters."""

    def unrolled(self, multiples: Multiples, is_divergent: bool, streams: bool) -> _Progress | None:
        """Emit the new loops, unless the loop is best as it is.

        `streams` says that the threads of a warp load different elements.
        """
        count = trip_count(self.counter) or _LONGEST
        if count < 2 * _SHORT and not is_forced(Plan.ROUNDS):
            return None  # LLVM unrolls it fully, where that pays.
        progress = self.before(self.loop.operands)
        trial = self.round(progress.parameters, 2, is_predicated=False)
        if (length := min(self.length(trial.loaded_words // 2), power_of_two_within(count))) == 1:
            return None
        predicates = bool(trial.loads) and length > 2 and (streams or is_forced(Plan.ROUNDS))
        branches = [op for op in usual_path(self.body) if _is_predicated(op)]
        if branches:  # Each holds one of the few predicate registers for a whole round.
            length = min(length, _SHORT)
        guarded = (each.code for op in branches for side in op.regions for each in side.walk())
        if ops.load in guarded and not (is_divergent or trial.tests or is_forced(Plan.ROUNDS)):
            # These mostly test for an array's edge, in a short loop over cached data.
            predicates = self.hoists_loads = False
        run = self.accesses.widest_run(multiples, min(length, _SHORT))
        multiple = run if multiples[self.loop.operands[self.place]] < run else 1
        progress = self.align(progress, multiple, length) if multiple > 1 else progress
        progress = self.full_rounds(progress, length, multiple)
        if predicates:
            progress = self.predicated_rounds(progress, min(length, _SHORT))
            if not trial.tests:
                return progress
        return progress._replace(results=self.finish(progress))

    def length(self, loaded_words: int) -> int:
        """The iterations in a full round, from the registers that one iteration's loads fill."""
        size = _size(self.body)
        if is_forced(Plan.ROUNDS):
            return _SHORT if size <= _LARGEST else 2
        if not loaded_words:
            return _SHORT if size * _SHORT <= min(self.largest, _LARGEST_WITHOUT_LOADS) else 1
        room = _LOADED_WORDS_IN_CUBES if self.cube_dim else _LOADED_WORDS
        by_registers = max(room // loaded_words, min(2 * room // loaded_words, _SHORT))
        return power_of_two_within(min(_LONGEST, by_registers, self.largest // size))

    def before(self, parameters: Sequence[Value]) -> _Progress:
        """The progress ahead of an iteration. Its results are unused, but share registers."""
        _, following, results = flow.loop_parts(self.loop)
        carried = dict(zip(following, parameters, strict=True))
        return _Progress(TRUE, parameters, [carried.get(v, Undefined(v.type)) for v in results])

    def unpack(self, values: Sequence[Value]) -> _Progress:
        end = 1 + len(self.body.parameters)
        return _Progress(values[0], values[1:end], values[end:])

    def finish(self, start: _Progress) -> Sequence[Value]:
        """Leave the rest to the original loop."""

        def original() -> Sequence[Value]:
            loop, results = self.loop, [each.type for each in self.loop.results]
            rest = Op(ops.loop, [*start.parameters], results, None, 0, loop.location, loop.regions)
            return self.builder.append(rest)

        return self.builder.branch(start.is_running, original, lambda: start.results)

    def has_left(self, builder: Builder, parameters: Sequence[Value], count: int) -> Value:
        """Whether the running loop has at least `count` more iterations."""
        _, low, high, step = self.counter
        emit, at, unsigned = builder.emit, parameters[self.place], step.type.unsigned
        falls = isinstance(step, Constant) and step.value < 0
        stride = builder.cast(emit(ops.neg, step) if falls else step, unsigned)
        left = emit(ops.sub, at, low) if falls else emit(ops.sub, emit(ops.sub, high, 1), at)
        is_too_far = emit(ops.gt, stride, unsigned.maximum // (count - 1))
        span = emit(ops.select, is_too_far, unsigned.maximum, emit(ops.mul, stride, count - 1))
        return emit(ops.ge, builder.cast(left, unsigned), span)

    def is_multiple(self, builder: Builder, parameters: Sequence[Value], multiple: int) -> Value:
        return builder.emit(ops.eq, builder.emit(ops.and_, parameters[self.place], multiple - 1), 0)

    def round(
        self, parameters: Sequence[Value], length: int, is_predicated: bool, until: int = 0
    ) -> Speculation:
        """Code that yields True and the progress. It ends early at a multiple of `until`."""
        builder, independent = Builder(Region(), self.builder.int_type), list[Op | None]()
        builder.location = self.loop.location

        def iterations(given: Sequence[Value], number: int) -> Sequence[Value]:
            copies = dict(zip(self.body.parameters, given, strict=True))
            *code, end = (clone_op(op, copies) for op in self.body.ops)
            builder.region.ops += code
            independent.extend(copies[op.result].source for op in self.independent)
            after = self.unpack(end.operands)
            rest = partial(iterations, after.parameters, number + 1)
            if number == length:
                return after.values
            if not is_predicated:
                return rest()
            if until:
                goes_on = builder.emit(ops.not_, self.is_multiple(builder, after.parameters, until))
            else:
                goes_on = self.has_left(builder, parameters, number + 1)
            return builder.branch(goes_on, rest, lambda: after.values)

        builder.do(ops.yield_, TRUE, *iterations(parameters, 1))
        code = Speculation(builder.region, builder.int_type, {op for op in independent if op})
        if not self.hoists_loads:
            code.loads.clear()
        return code

    def run(self, code: Speculation, parameters: Sequence[Value]) -> tuple[Value, _Progress]:
        """Emit a round. Gives whether its checks passed, and the progress either way."""
        passed, *values = code.emit(self.builder, [FALSE, *self.before(parameters).values])
        return passed, self.unpack(values)

    def align(self, start: _Progress, multiple: int, length: int) -> _Progress:
        builder, given = self.builder, start.parameters

        def one_round() -> Sequence[Value]:
            code = self.round(given, multiple - 1, is_predicated=True, until=multiple)
            return self.run(code, given)[1].values

        is_odd = builder.emit(ops.not_, self.is_multiple(builder, given, multiple))
        is_long = self.has_left(builder, given, length + multiple // 2)
        is_worthwhile = all_of(builder, [is_odd, is_long])
        return self.unpack(builder.branch(is_worthwhile, one_round, lambda: start.values))

    def full_rounds(self, start: _Progress, length: int, multiple: int) -> _Progress:
        builder, first = self.builder, list(start.parameters)
        conditions = [start.is_running, self.has_left(builder, first, length)]
        if multiple > 1:
            conditions.append(self.is_multiple(builder, first, multiple))
            # This changes nothing, but shows the alignment to later passes.
            first[self.place] = builder.emit(ops.and_, first[self.place], -multiple)

        is_long = self.has_left(builder, first, _PREFETCHED_ROUNDS * length)

        def one_round(*given: Value) -> _Iteration:
            has_another = self.has_left(builder, given, 2 * length)
            self.prefetch(given, length, is_long)
            passed, after = self.run(self.round(given, length, is_predicated=False), given)
            return all_of(builder, [passed, has_another]), after.parameters, after.values

        rounds = partial(builder.loop, first, one_round)
        return self.unpack(
            builder.branch(all_of(builder, conditions), rounds, lambda: start.values)
        )

    def predicated_rounds(self, start: _Progress, length: int) -> _Progress:
        builder = self.builder

        def one_round(*given: Value) -> _Iteration:
            passed, after = self.run(self.round(given, length, is_predicated=True), given)
            # Working the counter out afresh saves merging it after each predicated iteration.
            following, stopped = [*after.parameters], [*after.parameters]
            stride = builder.emit(ops.mul, self.counter.step, length)
            following[self.place] = builder.emit(ops.add, given[self.place], stride)
            stopped[self.place] = given[self.place]
            progress = _Progress(builder.emit(ops.not_, passed), stopped, after.results)
            has_more = self.has_left(builder, given, length + 1)
            return all_of(builder, [passed, has_more]), following, progress.values

        rounds = partial(builder.loop, start.parameters, one_round)
        return self.unpack(builder.branch(start.is_running, rounds, lambda: start.values))

    def prefetch(self, given: Sequence[Value], length: int, is_wanted: Value) -> None:
        """Where a cube strides along a row, ask for the elements of the next round.

        A warp's own loads of small elements cover half a cache line, which DRAM serves badly.
        Here each thread takes a run of `length` elements, so a warp asks for whole lines.
        """
        builder, step = self.builder, self.counter.step
        emit, units = builder.emit, math.prod(self.cube_dim or (0,))
        if not (
            isinstance(step, Constant) and step.value == units and step.type is builder.int_type
        ):
            return
        streams = [
            (op, base)
            for op, base in self.accesses.streams()
            if op.buffer.step <= _PREFETCHED_BYTES
        ]
        unit = emit(ops.unit_position, type=builder.int_type)
        distance = emit(ops.add, emit(ops.mul, unit, length - 1), length * units)

        def ask() -> None:
            at = emit(ops.add, given[self.place], distance)
            for op, base in streams:
                builder.do(prefetch, emit(ops.add, base, at) if base else at, detail=op.buffer)

        if streams:
            left = emit(ops.sub, self.counter.high, given[self.place])
            builder.branch(all_of(builder, [is_wanted, emit(ops.lt, distance, left)]), ask)


def _is_predicated(op: Op) -> bool:
    """Whether it is an ordinary branch round some access to memory."""
    if op.code is not ops.if_ or op.flags & (Flag.LIKELY | Flag.GENERAL):
        return False
    return any(isinstance(each.detail, Buffer) for side in op.regions for each in side.walk())


def _size(region: Region) -> int:
    """The operations that an iteration usually runs."""
    size = 0
    for op in region.ops[:-1]:
        is_free = op.code in (ops.within, ops.reinterpret, ops.cast)
        usual = op.regions[:1] if op.flags & Flag.LIKELY else op.regions
        size += (not is_free) + (0 if op.flags & Flag.GENERAL else sum(map(_size, usual)))
    return max(size, 1)
