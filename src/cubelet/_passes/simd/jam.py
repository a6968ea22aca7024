"""Makes a gang do several rows of an `.over` launch in one pass through its loops.

In a product or a table of distances, the rows then share each vector that is loaded, and their
sums hide each other's latency. Rows form blocks. In each column, one row's unit does the work of
the whole block, and the others do nothing. That row changes along the columns, so that any range of
tasks holds an even share of the work.

Past the last row, the copies repeat that row. They compute and store the same values as it does,
because all copies finish one operation before any starts the next.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce

from cubelet._ir import machine, ops
from cubelet._ir.builder import FALSE, Builder, constant
from cubelet._ir.nodes import Buffer, Flag, Kernel, Op, Region, Space, Undefined, Value
from cubelet._ir.opcode import Effect
from cubelet._passes.analysis.cost import cost, usual_path
from cubelet._passes.analysis.fixed_point import deciding_condition
from cubelet._passes.analysis.plans import Plan, is_forced
from cubelet._passes.simd.axis import strides_along
from cubelet._passes.simd.merged_units import Indices, MergedUnits, differing_along, name_unit

_MOST_ROWS = 4
# Where rows share their loads, a block takes several passes, and the later ones find those cached.
_PASSES = 8
_GANGS_IN_A_TURN = 4
# The most that a loop's body may cost. A longer one hides its own latency.
_LIGHT = 32
# The most that one unit's usual code may cost, since it is compiled once for each row.
_LARGEST = 250


def jam_rows(kernel: Kernel, width: int, register_file_bits: int) -> None:
    if kernel.cube_dim or kernel.rank < 2 or not all(map(_may_repeat, kernel.walk())):
        return
    is_told = is_forced(Plan.JAMMED)
    if sum(map(cost, usual_path(kernel.body))) > _LARGEST and not is_told:
        return
    across, best, most = strides_along(kernel, kernel.axis), None, 0.0
    for axis in range(kernel.rank):
        if axis == kernel.axis % kernel.rank or kernel.extents[axis].known == 1:
            continue
        differing, gain, bits = differing_along(kernel, [axis]), is_told / 2, 1
        for loop in _inner_loops(kernel.body, differing):
            (body,) = loop.regions
            inside = list(usual_path(body))
            sums = [each for each in body.parameters if each in differing and each.type.is_float]
            shared = [
                op
                for op in inside
                if op.code is ops.load
                and op.result not in differing
                and not across.is_uniform(op.result)
            ]
            is_plain = not any(op.regions and op.operands[0] in differing for op in inside)
            if is_plain and sum(map(cost, inside)) <= _LIGHT:
                # Rows that each gather their own data would only crowd the caches.
                is_dense = all(
                    across.stride(op.operands[0]) is not None
                    for op in inside
                    if op.code is ops.load
                )
                gain = max(gain, len(shared) + (bool(sums) and is_dense) / 2)
                carried = (each.type for each in body.parameters if each in differing)
                bits = max(bits, width * sum(type.bits * type.lanes for type in carried))
        # Half of the registers may hold sums.
        rows = min(_MOST_ROWS, max(register_file_bits // 2 // bits, 3 * is_told))
        if rows > 1 and gain and gain >= most:
            best, most = (axis, rows, differing), gain
    if best:
        _jam(kernel, *best, _PASSES if most >= 1 else 1, width)


def _may_repeat(op: Op) -> bool:
    """Whether rows that repeat another may run it, and whether one copy of it is all they need."""
    if isinstance(op.detail, Buffer):
        return op.code in (ops.load, ops.store) and op.buffer.space is not Space.LOCAL
    is_quiet = op.code.effect in (Effect.NONE, Effect.CONTROL)
    return is_quiet or op.code in (ops.require, machine.poll, machine.unanimous)


def _inner_loops(region: Region, differing: set[Value]) -> Iterator[Op]:
    """The innermost loops on the usual path that all rows would run together."""
    for op in region.ops:
        if op.code is ops.loop and deciding_condition(op) not in differing:
            is_innermost = all(each.code is not ops.loop for each in op.regions[0].walk())
            yield from [op] if is_innermost else _inner_loops(op.regions[0], differing)
        elif op.code is ops.if_:
            for inner in op.regions[:1] if op.flags & Flag.LIKELY else op.regions:
                yield from _inner_loops(inner, differing)


def _jam(
    kernel: Kernel, axis: int, rows: int, differing: set[Value], passes: int, width: int
) -> None:
    builder, block = Builder(Region(), kernel.int_type), rows * passes
    builder.location, emit, unsigned = kernel.location, builder.emit, kernel.int_type.unsigned
    unit = [emit(ops.index, type=kernel.int_type, detail=k) for k in range(kernel.rank)]
    place = builder.cast(
        emit(ops.trunc_mod, builder.cast(unit[axis], unsigned), block), kernel.int_type
    )
    start = emit(ops.sub, unit[axis], place)
    height = emit(ops.min_, emit(ops.sub, kernel.extents[axis], start), block)
    turn = emit(ops.trunc_div, builder.cast(unit[kernel.axis], unsigned), width * _GANGS_IN_A_TURN)
    turn = builder.cast(emit(ops.trunc_mod, turn, block), place.type)
    leader = emit(ops.min_, turn, emit(ops.sub, height, 1))

    def one_pass(done: Value) -> tuple[Value, list[Value], list[Value]]:
        first, count = emit(ops.add, start, done), emit(ops.min_, emit(ops.sub, height, done), rows)
        later = [
            emit(ops.add, first, emit(ops.min_, emit(ops.sub, count, 1), k)) for k in range(1, rows)
        ]
        indices = [{axis: row} for row in (first, *later)]
        jammer = _Jammer(indices, differing, partial(name_unit, kernel, unit), count)
        builder.region.ops += jammer.region(kernel.body, []).ops[:-1]
        done = emit(ops.add, done, rows)
        return emit(ops.lt, done, height) if passes > 1 else FALSE, [done], []

    zero = constant(0, place.type)
    builder.branch(emit(ops.eq, place, leader), lambda: builder.loop([zero], one_pass))
    builder.do(ops.yield_)
    kernel.body = builder.region


class _Jammer(MergedUnits):
    """Only the first `count` rows are real. Where rows part, a loop runs just those."""

    def __init__(
        self,
        indices: Sequence[Indices],
        differing: set[Value],
        name_unit: Callable[[Op, Indices], None],
        count: Value,
    ) -> None:
        super().__init__(indices, differing, name_unit)
        self.count = count

    def apart(self, op: Op) -> list[Op]:
        """The rows stay together if they all pass their checks, or all take a side with a loop."""
        if not op.regions:
            return super().apart(op)
        builder = Builder(Region(), self.count.type)
        builder.location, emit = op.location, builder.emit
        every = partial(reduce, partial(emit, ops.and_))

        def unless(
            agree: Value, side: Region, rest: Sequence[Op], wanted: Sequence[Value]
        ) -> Sequence[Value]:
            def together() -> list[Value]:
                *body, end = self.region(side, op.results).ops
                builder.region.ops += body
                return end.operands

            return builder.branch(
                agree, together, lambda: self.row_by_row(builder, rest, wanted), op.flags
            )

        vote = op.operands[0].source if op.code is ops.if_ else None
        sides = [
            side
            for side in op.regions
            if op.code is ops.if_ and any(_inner_loops(side, self.differing))
        ]
        if vote is not None and vote.code is machine.unanimous:
            passes = every(self.send(vote.operands, vote.results))
            agree = emit(machine.unanimous, passes, type=passes.type, detail=vote.detail)
            *checked, end = op.regions[1].ops
            results = unless(agree, op.regions[0], checked, end.operands)
        elif sides:
            tests = self.send(op.operands, op.operands)
            tests = tests if sides[0] is op.regions[0] else [emit(ops.not_, each) for each in tests]
            results = unless(every(tests), sides[0], [op], op.results)
        else:
            results = self.row_by_row(builder, [op], op.results)
        for number, copy in enumerate(self.copies):
            copy.update(zip(op.results, results[number :: len(self.copies)], strict=True))
        return builder.region.ops

    def row_by_row(
        self, builder: Builder, sequence: Sequence[Op], wanted: Sequence[Value]
    ) -> Sequence[Value]:
        """Run the operations in a loop over the real rows. Gives each wanted value for each row."""
        emit, inside, rows = builder.emit, Region(), len(self.copies)
        inside.ops = list(sequence)
        made = {result for op in inside.walk() for result in op.results}
        made.update(v for op in inside.walk() for region in op.regions for v in region.parameters)
        used = dict.fromkeys((*(v for op in inside.walk() for v in op.operands), *wanted))

        def one(number: Value, *found: Value) -> tuple[Value, list[Value], list[Value]]:
            def pick(value: Value) -> Value:
                chosen, *others = self.send([value], [value])
                for place, other in enumerate(others, 1):
                    chosen = emit(ops.select, emit(ops.eq, number, place), other, chosen)
                return chosen

            copies = {value: pick(value) for value in used if value not in made}
            index = {axis: emit(ops.add, row, number) for axis, row in self.indices[0].items()}
            for op in sequence:
                builder.region.ops += self.copy(op, copies, index)
            # A row that repeats the last real one takes its results.
            kept = [
                emit(
                    ops.select,
                    emit(ops.le, number, place % rows),
                    copies[wanted[place // rows]],
                    old,
                )
                for place, old in enumerate(found)
            ]
            following = emit(ops.add, number, 1)
            return emit(ops.lt, following, self.count), [following, *kept], kept

        unset = [Undefined(value.type) for value in wanted for _ in range(rows)]
        return builder.loop([constant(0, self.count.type), *unset], one)
