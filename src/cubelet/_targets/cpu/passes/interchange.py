"""Runs neighbouring gangs in step: at barriers, and in loops that stride through memory.

A loop written for a GPU often steps by a whole grid or row. If each gang ran all of it before the
next began, memory would be read in small scattered pieces. So the loop is strip-mined into
*turns* of a few iterations, and interchanged with the loops over gangs and over a *batch* of tasks.
Each unit still does its operations in its own order.
"""

from __future__ import annotations

import functools
import math
from collections import Counter
from collections.abc import Iterator, Sequence

from cubelet._ir import flow, machine, ops, types
from cubelet._ir.builder import FALSE, TRUE, Builder, constant
from cubelet._ir.nodes import (
    Buffer,
    Constant,
    Flag,
    Kernel,
    Op,
    Parameter,
    Region,
    Space,
    Undefined,
    Value,
)
from cubelet._ir.opcode import Effect
from cubelet._passes.analysis.cost import cost, usual_path
from cubelet._passes.analysis.plans import Plan, is_forced
from cubelet._targets.cpu.passes.distribution import BARRIERS, distribute
from cubelet._targets.cpu.passes.phases import padded_length
from cubelet._targets.cpu.passes.rare_state import move_rare_state
from cubelet._targets.cpu.passes.strides import Strides

_RUN_BYTES = 16 << 10
"""The consecutive memory that the gangs in step should cover, to suit the hardware's prefetcher."""
_STREAMS = 8
"""How many places in memory a gang may touch in one turn."""
_FEWEST_ITERATIONS = 16
_ENDLESS = 1 << 30
_MOST_OWN_BYTES = 64 << 10
"""The limit on the local and shared arrays of a batch."""
_STATE_FOR_A_BYTE, _WORK_FOR_A_BYTE = 4, 16
"""A loop that carries or computes more bytes for each that it accesses is bound by arithmetic."""
_CACHED_BYTES = 512 << 10


class Interchange:
    """Decides after the `cleanup` stage. `apply` then changes the kernel."""

    def __init__(self, kernel: Kernel, may_wait: bool) -> None:
        self.nest = _nest(kernel)
        self.gangs = max(1, -(-math.prod(kernel.cube_dim or ()) // kernel.gang))
        self.loops = {}
        if self.nest and not may_wait:
            self.loops = _strided_loops(kernel, self.nest[-1][1].regions[0])
        self.batch = self._batch(kernel) if self.loops else 1
        """How many consecutive tasks run in step."""
        if self.gangs == self.batch == 1:
            self.loops = {}
        self.is_needed = bool(self.loops) or any(
            op.code is machine.interleave for _, op in self.nest
        )

    def _batch(self, kernel: Kernel) -> int:
        if is_forced(Plan.INTERCHANGED):
            return 3
        if all(found.is_in_cube for found in self.loops.values()):
            return 1
        copies = {Space.LOCAL: self.gangs, Space.SHARED: 1}
        own_bytes = sum(
            padded_length(array) * array.element.size * copies.get(array.space, 0)
            for array in kernel.buffers()
        )
        width = min(found.width for found in self.loops.values()) * self.gangs
        return max(1, min(_RUN_BYTES // width, _MOST_OWN_BYTES // max(own_bytes, 1)))

    def apply(self, kernel: Kernel) -> None:
        region, innermost = self.nest[-1]
        (body,), loops = innermost.regions, list(self.loops)
        before, place = _builder(kernel), kernel.body.ops.index(self.nest[0][1])
        known = {result for op in kernel.body.ops[:place] for result in op.results}
        pays = {loop: _pays(kernel, before, known, loop, self.loops[loop]) for loop in loops}
        any_pays = functools.reduce(
            functools.partial(before.emit, ops.or_), [FALSE, *pays.values()]
        )
        size = before.emit(ops.select, any_pays, self.batch, 1, type=types.i64)
        for inner in [body, *(each for op in body.walk() for each in op.regions)]:
            for loop in [op for op in inner.ops if op in self.loops]:
                move_rare_state(kernel, inner, loop)
                if (turn := self.loops[loop].turn) > 1:
                    length = before.emit(ops.select, pays[loop], turn, _ENDLESS, type=types.i32)
                    _strip_mine(kernel, loop, length)
        kernel.body.ops[place:place] = before.region.ops
        if self.gangs > 1:
            builder, place = _builder(kernel), region.ops.index(innermost)
            loops = distribute(builder, body, constant(self.gangs, types.i64), self.gangs, loops)
            region.ops[place : place + 1] = builder.region.ops
        if self.batch > 1:
            _run_in_batches(
                kernel, self.nest[-2 if self.gangs > 1 else -1][1], size, self.batch, loops
            )


def _pays(kernel: Kernel, builder: Builder, known: set[Value], loop: Op, found: _Strided) -> Value:
    """A test that fails where the array is in the cache, or the loop ends within two turns."""
    (array, offset), emit, aside = next(iter(found.places)), builder.emit, _builder(kernel)
    if is_forced(Plan.INTERCHANGED):
        return TRUE
    span = _span(kernel, builder, array)
    is_large = emit(ops.gt, span, _CACHED_BYTES // array.step)
    stride = Strides(loop).of(offset, aside)
    known = known | {op.result for op in aside.region.ops}
    inputs = [stride, *(each for op in aside.region.ops for each in op.operands)]
    if not all(isinstance(each, int | Constant | Parameter) or each in known for each in inputs):
        return is_large
    assert stride is not None
    builder.region.ops += aside.region.ops
    stride = constant(stride, types.i64) if isinstance(stride, int) else stride
    reach = emit(ops.mul, emit(ops.abs_, builder.cast(stride, types.i64)), 2 * found.turn)
    return emit(ops.and_, is_large, emit(ops.lt, reach, span))


def _builder(kernel: Kernel) -> Builder:
    builder = Builder(Region(), kernel.int_type)
    builder.location = kernel.location
    return builder


def _nest(kernel: Kernel) -> list[tuple[Region, Op]]:
    """The loops that the `layout` stage added, outermost first, each with the region it is in."""
    nest, region = [], kernel.body
    has_gangs = math.prod(kernel.cube_dim or ()) > kernel.gang
    for _ in range(1 + (has_gangs if kernel.cube_dim else kernel.rank > 1)):
        found = [op for op in region.ops if op.code is machine.interleave]
        found += [op for op in region.ops if op.code is ops.loop and op.location is kernel.location]
        if len(found) != 1:
            return []
        nest.append((region, found[0]))
        region = found[0].regions[0]
    return nest


def _span(kernel: Kernel, builder: Builder, array: Buffer) -> Value:
    """Roughly the range of an array's offsets."""
    first, rank = kernel.parameters.index(array) + 1, array.rank or 0
    slots = [k for k in kernel.parameters[first : first + 2 * rank] if isinstance(k, Value)]
    span: Value = constant(0, types.i64)
    for pair in zip(slots[:rank], slots[rank:], strict=True):
        reach = builder.emit(ops.mul, *(builder.cast(each, types.i64) for each in pair))
        span = builder.emit(ops.max_, span, builder.emit(ops.abs_, reach))
    return span


class _Strided:
    """What a loop does with a long stride."""

    def __init__(self) -> None:
        self.places: dict[tuple[Buffer, Value], int] = {}
        self.is_in_cube = True
        """Whether the gangs of one cube cover the whole stride."""

    @property
    def width(self) -> int:
        return max(self.places.values())

    @property
    def turn(self) -> int:
        """The iterations that a gang runs at a time."""
        return 1 if self.is_in_cube else max(1, _STREAMS // len(self.places))


def _strided_loops(kernel: Kernel, body: Region) -> dict[Op, _Strided]:
    """For each wide access, the innermost long loop that moves it, if that skips memory."""
    found: dict[Op, _Strided] = {}
    strides: dict[Op, Strides] = {}
    is_always, units = is_forced(Plan.INTERCHANGED), math.prod(kernel.cube_dim or ())
    for access, loops in _wide_accesses(body, ()):
        size = access.accessed_type.lanes * access.accessed_type.size
        for loop in reversed(loops):
            if loop not in strides:
                strides[loop] = Strides(loop)
            stride = strides[loop].of(access.operands[0], _builder(kernel))
            if not is_always and (stride == 0 or _is_short(loop, strides[loop])):
                continue
            reach = abs(stride) * access.buffer.step if isinstance(stride, int) else math.inf
            if is_always or (stride is not None and reach > 2 * size):
                strided = found.setdefault(loop, _Strided())
                strided.places[access.buffer, _base(access.operands[0])] = size
                strided.is_in_cube &= reach * kernel.gang <= size * units
            break
    # Many rows of one array evict each other from the cache, and such a loop outweighs the rest.
    rows = Counter((loop, array) for loop, each in found.items() for array, _ in each.places)
    if not is_always and max(rows.values(), default=0) > _STREAMS:
        return {}
    return {
        loop: strided
        for loop, strided in found.items()
        if not any(op.code in BARRIERS for op in loop.regions[0].walk())
        if is_always or _is_bound_by_memory(kernel, loop, strided)
    }


def _is_bound_by_memory(kernel: Kernel, loop: Op, strided: _Strided) -> bool:
    # A narrow access waits as long for its cache line, and its arithmetic is usually in 32 bits.
    accessed = sum(max(size, 4 * kernel.gang) for size in strided.places.values())
    work = sum(
        cost(op) * result.type.lanes * result.type.size
        for op in usual_path(loop.regions[0])
        if op.code.effect is Effect.NONE
        for result in op.results
        if result.type.is_vector
    )
    return (
        _carried_bytes(loop) <= _STATE_FOR_A_BYTE * accessed and work <= _WORK_FOR_A_BYTE * accessed
    )


def _wide_accesses(region: Region, loops: tuple[Op, ...]) -> Iterator[tuple[Op, Sequence[Op]]]:
    for op in region.ops:
        if op.code in (ops.load, ops.store):
            if loops and op.buffer.space is Space.GLOBAL and op.accessed_type.is_vector:
                yield op, loops
        for inner in op.regions[:1] if op.flags & Flag.LIKELY else op.regions:
            yield from _wide_accesses(inner, (*loops, op) if op.code is ops.loop else loops)


def _base(offset: Value) -> Value:
    match offset.source:
        case Op(ops.add, [base, Constant()]):
            return base
    return offset


def _carried_bytes(loop: Op) -> int:
    """The size of the vectors that it carries, without the copies that hold its results."""
    pairs = zip(loop.regions[0].parameters, loop.operands, strict=True)
    return sum(
        value.type.lanes * value.type.size
        for value, initial in pairs
        if value.type.is_vector and not value.type.is_bool and not isinstance(initial, Undefined)
    )


def _is_short(loop: Op, strides: Strides) -> bool:
    match flow.loop_parts(loop)[0].source:
        case Op(ops.lt, [Value(source=Op(ops.add, [counter, Constant(step)])), Constant(end)]):
            return counter in strides.steps and end <= _FEWEST_ITERATIONS * step
    return False


def _strip_mine(kernel: Kernel, loop: Op, turn: Value) -> None:
    """Make `loop` an outer loop, each iteration of which runs up to `turn` of the old ones."""
    (body,), (again, following, finals) = loop.regions, flow.loop_parts(loop)
    outer, left = Region([Value(each.type) for each in body.parameters]), Value(types.i32)
    given = [again, *following, *finals]
    builder = Builder(body, kernel.int_type)
    builder.location = body.ops.pop().location
    fewer = builder.emit(ops.add, left, -1)
    goes_on = builder.emit(ops.and_, again, builder.emit(ops.ne, fewer, 0))
    builder.do(ops.repeat, goes_on, *following, fewer, *given)
    body.parameters.append(left)
    operands = [*outer.parameters, turn]
    inner = Op(ops.loop, operands, [each.type for each in given], None, 0, loop.location, [body])
    outer.ops = [inner, Op(ops.repeat, list(inner.results), location=loop.location)]
    loop.regions = [outer]


def _run_in_batches(
    kernel: Kernel, tasks: Op, size: Value, batch: int, loops: Sequence[Op]
) -> None:
    """Make a loop over tasks take `size` at a time, at most `batch`, which run `loops` in step."""
    (body,), again = tasks.regions, flow.loop_parts(tasks)[0]
    assert again.source is not None and again.source.code is ops.lt
    (task,), end = body.parameters, again.source.operands[1]
    first, number = Value(task.type), Value(task.type)
    own = Op(ops.add, [first, number])
    own.results, task.source = [task], own
    body.parameters, body.ops = [number], [own, *body.ops[:-1], Op(ops.yield_, [])]
    builder = _builder(kernel)
    count = builder.emit(ops.min_, builder.emit(ops.sub, end, first), size)
    distribute(builder, body, count, batch, loops, are_tasks=True)
    following = builder.emit(ops.add, first, size)
    builder.do(ops.repeat, builder.emit(ops.lt, following, end), following)
    builder.region.parameters = [first]
    tasks.regions = [builder.region]
