"""Unroll-and-jam: a gang does several rows of an `.over` launch in one pass through its loops.

In a product or a table of distances, the rows then share each vector that is loaded, and their
sums hide each other's latency. Rows form blocks. In each column, one row's unit does the work of
the whole block, and the others do nothing. That row changes along the columns, so that any range of
tasks holds an even share of the work.

Past the last row, the copies repeat that row. They compute and store the same values as it does,
because all copies finish one operation before any starts the next.
"""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence

from cubelet._ir import machine, ops
from cubelet._ir.builder import FALSE, Builder, constant
from cubelet._ir.nodes import Buffer, Flag, Kernel, Op, Region, Space, Undefined, Value
from cubelet._ir.opcode import Effect
from cubelet._ir.rewriting import clone_op
from cubelet._passes.analysis.cost import cost, usual_path
from cubelet._passes.analysis.fixed_point import Dependencies, deciding_condition
from cubelet._passes.analysis.plans import Plan, is_forced
from cubelet._passes.simd.axis import strides_along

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
        differing, gain, bits = _differing(kernel, axis), is_told / 2, 1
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
        _Jammer(kernel, *best).run(_PASSES if most >= 1 else 1, width)


def _may_repeat(op: Op) -> bool:
    """Whether rows that repeat another may run it, and whether one copy of it is all they need."""
    if isinstance(op.detail, Buffer):
        return op.code in (ops.load, ops.store) and op.buffer.space is not Space.LOCAL
    is_quiet = op.code.effect in (Effect.NONE, Effect.CONTROL)
    return is_quiet or op.code in (ops.require, machine.poll, machine.unanimous)


def _differing(kernel: Kernel, axis: int) -> set[Value]:
    """The values that may differ between neighbours along the axis."""
    dependencies, found = Dependencies(kernel), set[Value]()

    def update(value: Value) -> bool:
        op, sources = value.source, dependencies.incoming.get(value, [])
        if op is not None:
            sources = [*sources, deciding_condition(op)] if op.regions else op.operands
        is_index = op is not None and op.code is ops.index and op.axis == axis
        if value in found or (found.isdisjoint(sources) and not is_index):
            return False
        found.add(value)
        return True

    dependencies.solve(update)
    return found


def _inner_loops(region: Region, differing: set[Value]) -> Iterator[Op]:
    """The innermost loops on the usual path that all rows would run together."""
    for op in region.ops:
        if op.code is ops.loop and deciding_condition(op) not in differing:
            is_innermost = all(each.code is not ops.loop for each in op.regions[0].walk())
            yield from [op] if is_innermost else _inner_loops(op.regions[0], differing)
        elif op.code is ops.if_:
            for inner in op.regions[:1] if op.flags & Flag.LIKELY else op.regions:
                yield from _inner_loops(inner, differing)


class _Jammer:
    def __init__(self, kernel: Kernel, axis: int, rows: int, differing: set[Value]) -> None:
        self.kernel, self.axis, self.differing = kernel, axis, differing
        self.copies: list[dict[Value, Value]] = [{} for _ in range(rows)]
        self.builder = Builder(Region(), kernel.int_type)

    def run(self, passes: int, width: int) -> None:
        """A block has `passes` times the jammed rows."""
        kernel, builder, emit, rows = self.kernel, self.builder, self.builder.emit, len(self.copies)
        builder.location = kernel.location
        self.unit = [emit(ops.index, type=kernel.int_type, detail=k) for k in range(kernel.rank)]
        own, column = (
            builder.cast(self.unit[k], kernel.int_type.unsigned) for k in (self.axis, kernel.axis)
        )
        place = builder.cast(emit(ops.trunc_mod, own, rows * passes), kernel.int_type)
        start = emit(ops.sub, self.unit[self.axis], place)
        height = emit(ops.min_, emit(ops.sub, kernel.extents[self.axis], start), rows * passes)
        turn = emit(
            ops.trunc_mod, emit(ops.trunc_div, column, width * _GANGS_IN_A_TURN), rows * passes
        )
        leader = emit(ops.min_, builder.cast(turn, place.type), emit(ops.sub, height, 1))

        def one_pass(done: Value) -> tuple[Value, list[Value], list[Value]]:
            first = emit(ops.add, start, done)
            self.count = emit(ops.min_, emit(ops.sub, height, done), rows)
            last = emit(ops.sub, self.count, 1)
            self.rows = [
                first,
                *(emit(ops.add, first, emit(ops.min_, last, k)) for k in range(1, rows)),
            ]
            self.region(kernel.body, [])
            builder.location = kernel.location
            done = emit(ops.add, done, rows)
            return emit(ops.lt, done, height) if passes > 1 else FALSE, [done], []

        builder.branch(
            emit(ops.eq, place, leader), lambda: builder.loop([constant(0, place.type)], one_pass)
        )
        builder.do(ops.yield_)
        kernel.body = builder.region

    def region(self, region: Region, destinations: Sequence[Value]) -> list[Value]:
        for op in region.ops[:-1]:
            self.builder.location = op.location
            if not op.regions:
                self.plain(op)
            elif deciding_condition(op) not in self.differing:
                self.receive(op.results, self.together(op))
            else:
                self.receive(op.results, self.apart(op))
        return self.send(region.terminator.operands[-len(destinations) :], destinations)

    def send(self, values: Sequence[Value], destinations: Sequence[Value]) -> list[Value]:
        return [
            copy.get(value, value)
            for value, destination in zip(values, destinations, strict=False)
            for copy in (self.copies if destination in self.differing else self.copies[:1])
        ]

    def receive(self, destinations: Sequence[Value], values: Sequence[Value]) -> None:
        remaining = iter(values)
        for destination in destinations:
            value = next(remaining)
            for number, copy in enumerate(self.copies):
                value = next(remaining) if number and destination in self.differing else value
                copy[destination] = value

    def plain(self, op: Op) -> None:
        if op.code is machine.unanimous and op.result in self.differing:
            return  # `apart` takes one vote for all the rows.
        if self.differing.isdisjoint((*op.operands, *op.results)):
            self.copy(op, self.copies[0], self.rows[0])
            for copy in self.copies[1:]:
                copy.update({result: self.copies[0][result] for result in op.results})
        else:
            for copy, row in zip(self.copies, self.rows, strict=True):
                self.copy(op, copy, row)

    def copy(self, op: Op, mapping: dict[Value, Value], row: Value) -> None:
        """Append an operation as it is for one row."""
        holder = Region()
        holder.ops = [clone_op(op, mapping)]
        for each in holder.walk():
            if each.code is ops.index and each.axis == self.axis:
                each.code, each.detail, each.operands = ops.add, None, [row, constant(0, row.type)]
            elif each.code is ops.require:
                end = len(each.operands) - self.kernel.folded_axes
                each.operands[end:end] = *self.unit[: self.axis], row, *self.unit[self.axis + 1 :]
                each.flags |= Flag.NAMES_UNIT
        self.builder.region.ops += holder.ops

    def together(self, op: Op) -> Sequence[Value]:
        """A branch or loop that all rows take alike."""
        if op.code is ops.if_:
            then, otherwise = (functools.partial(self.region, r, op.results) for r in op.regions)
            condition = self.copies[0].get(op.operands[0], op.operands[0])
            return self.builder.branch(condition, then, otherwise, op.flags)
        (body,) = op.regions
        again, *passed = body.terminator.operands

        def iteration(*state: Value) -> tuple[Value, list[Value], list[Value]]:
            self.receive(body.parameters, state)
            finals = self.region(body, op.results)
            self.builder.location = op.location
            return self.copies[0].get(again, again), self.send(passed, body.parameters), finals

        return self.builder.loop(self.send(op.operands, body.parameters), iteration)

    def apart(self, op: Op) -> Sequence[Value]:
        """The rows may take different paths. They stay together if all take a side with a loop."""
        emit = self.builder.emit
        if op.code is ops.loop:
            return self.row_by_row([op], op.results)
        vote = op.operands[0].source
        if vote is not None and vote.code is machine.unanimous:
            passes = functools.reduce(
                functools.partial(emit, ops.and_), self.send(vote.operands, vote.results)
            )
            test = emit(machine.unanimous, passes, type=passes.type, detail=vote.detail)
            *checked, end = op.regions[1].ops
            return self.builder.branch(
                test,
                lambda: self.region(op.regions[0], op.results),
                lambda: self.row_by_row(checked, end.operands),
                op.flags,
            )
        for side, truth in zip(op.regions, (True, False), strict=True):
            if any(_inner_loops(side, self.differing)):
                tests = self.send(op.operands, op.operands)
                tests = tests if truth else [emit(ops.not_, each) for each in tests]
                return self.builder.branch(
                    functools.reduce(functools.partial(emit, ops.and_), tests),
                    functools.partial(self.region, side, op.results),
                    lambda: self.row_by_row([op], op.results),
                )
        return self.row_by_row([op], op.results)

    def row_by_row(self, sequence: Sequence[Op], wanted: Sequence[Value]) -> Sequence[Value]:
        """Run the operations in a loop over the real rows. Gives each wanted value for each row."""
        builder, emit, inside = self.builder, self.builder.emit, Region()
        inside.ops = list(sequence)
        made = {result for op in inside.walk() for result in op.results}
        made.update(v for op in inside.walk() for region in op.regions for v in region.parameters)
        used = dict.fromkeys((*(v for op in inside.walk() for v in op.operands), *wanted))
        rows = len(self.copies)

        def one(number: Value, *found: Value) -> tuple[Value, list[Value], list[Value]]:
            def pick(values: Sequence[Value]) -> Value:
                chosen = values[0]
                for place, value in enumerate(values[1:], 1):
                    chosen = emit(ops.select, emit(ops.eq, number, place), value, chosen)
                return chosen

            mapping = {
                v: pick(self.send([v], [v])) for v in used if v in self.copies[0] and v not in made
            }
            row = emit(ops.add, self.rows[0], number)
            for op in sequence:
                self.copy(op, mapping, row)
            kept = [
                emit(ops.select, emit(ops.le, number, place % rows), mapping.get(value, value), old)
                for place, old in enumerate(found)
                for value in [wanted[place // rows]]
            ]
            following = emit(ops.add, number, 1)
            return emit(ops.lt, following, self.count), [following, *kept], kept

        unset = [Undefined(value.type) for value in wanted for _ in range(rows)]
        return builder.loop([constant(0, self.count.type), *unset], one)
