"""Walks a gang's region, turning branches and loops on which units differ into masks."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from cubelet._ir import flow, machine, ops
from cubelet._ir.builder import TRUE, Builder, constant
from cubelet._ir.nodes import Buffer, Constant, Flag, Kernel, Op, Region, Space, Undefined, Value
from cubelet._ir.opcode import Effect
from cubelet._passes.analysis.cost import speculation_cost
from cubelet._passes.analysis.effects import effects
from cubelet._passes.analysis.uniformity import Uniformity
from cubelet._passes.gang import arithmetic, planes, serial
from cubelet._passes.gang.lanes import EVERYONE, Gang, Lanes, Linear, Test, Varying
from cubelet._passes.gang.memory import Memory

# Arithmetic this cheap is done rather than asking whether any lane wants it.
_CHEAPER_THAN_A_TEST = 16

_Iteration = tuple[Value, list[Value], list[Value]]

_TOGETHER = {
    ops.plane_ballot: planes.ballot,
    ops.plane_reduce: planes.reduce,
    ops.plane_shuffle: planes.shuffle,
    ops.sync_count: planes.count_votes,
    machine.unanimous: planes.unanimous,
}


def _is_local_access(op: Op) -> bool:
    return isinstance(op.detail, Buffer) and op.detail.space is Space.LOCAL


class Vectoriser:
    def __init__(self, kernel: Kernel, builder: Builder, uniformity: Uniformity) -> None:
        self.builder = builder
        self.uniformity = uniformity
        self.lanes = Gang(
            builder, kernel.gang, uniformity.multiples, effects(kernel)[kernel].written
        )
        self.memory = Memory(self.lanes)
        self.used = kernel.used_values()

    def gang(self, op: Op) -> None:
        gang, (count,) = self.lanes, op.operands
        mask: Lanes = EVERYONE
        if not (isinstance(count, Constant) and count.value >= gang.width):
            lane, limit = Linear(constant(0, count.type), 1), Linear(count)
            mask = Test(
                lambda: gang.emit(ops.lt, gang.vector(lane), gang.vector(limit)),
                gang.emit(ops.ge, count, gang.width),
            )
        self.region(op.regions[0], mask)

    def region(self, region: Region, mask: Lanes) -> None:
        gang = self.lanes
        outer, gang.mask = gang.mask, mask
        for op in region.ops[:-1]:
            self.builder.location, self.builder.flags = op.location, op.flags & Flag.FAST
            if op.regions:
                values = self.branch(op) if op.code is ops.if_ else self.loop(op)
                self.receive(op.results, values)
            elif (lanes := self.operation(op)) is not None:
                gang.held[op.result] = lanes
        gang.mask = outer

    def send(self, values: Sequence[Value], destinations: Sequence[Value]) -> list[Value]:
        """Values in the form that their destinations have: a vector, or just the first lane."""
        gang, sent = self.lanes, []
        for value, destination in zip(values, destinations, strict=True):
            is_varying = self.uniformity.stride(destination) is None
            sent.append(gang.vector(gang[value]) if is_varying else gang.first(gang[value]))
        return [
            Undefined(new.type) if isinstance(old, Undefined) else new
            for old, new in zip(values, sent, strict=True)
        ]

    def receive(self, destinations: Sequence[Value], values: Sequence[Value]) -> None:
        for destination, value in zip(destinations, values, strict=True):
            stride = self.uniformity.stride(destination)
            value.name = value.name or destination.name
            self.lanes.held[destination] = (
                Varying(value) if stride is None else Linear(value, stride)
            )

    def operation(self, op: Op) -> Lanes | None:
        gang, code = self.lanes, op.code
        if code in _TOGETHER:
            return _TOGETHER[code](gang, op)
        if code in ops.ATOMICS:
            return serial.atomic(gang, op, any(result in self.used for result in op.results))
        if code.effect is Effect.NONE or code is ops.load:
            stride = self.uniformity.stride(op.result)
            if stride is not None:
                return Linear(self.first_lane(op), stride)
            return self.memory.load(op) if code is ops.load else arithmetic.compute(gang, op)
        if code is ops.store:
            self.memory.store(op)
        elif code is ops.require:
            serial.require(gang, op)
        elif code is ops.print_:
            serial.print_each(gang, op)
        elif code is not ops.sync_plane:  # the lanes are in step already
            assert code in (ops.sync_cube, ops.fence), f"no gang form of {code}"
            self.builder.do(code)
        return None

    def first_lane(self, op: Op) -> Value:
        type, gang = op.result.type, self.lanes
        if op.code is machine.lane:
            return constant(0, type)
        match op:
            # A position in the plane is then a constant vector, and shuffles by it are fixed.
            case Op(ops.and_, [value, Constant(int(mask))]):
                if 0 <= mask < self.uniformity.multiples[value]:
                    return constant(0, type)
        operands = [gang.first(gang[operand]) for operand in op.operands]
        return gang.emit(op.code, *operands, type=type, detail=op.detail, flags=op.flags)

    def branch(self, op: Op) -> Sequence[Value]:
        gang, (then, otherwise), condition = self.lanes, op.regions, self.lanes[op.operands[0]]
        run = functools.partial(self.run, op)
        vote = op.operands[0].source
        if vote is not None and vote.code is machine.unanimous:
            # One unit cannot speak for a uniform result, which it may have left undefined.
            is_serial = all(self.uniformity.stride(result) is None for result in op.results)
            is_serial &= vote.detail is not machine.Quorum.RUN
            is_serial &= not any(map(_is_local_access, otherwise.walk()))
            return self.builder.branch(
                gang.first(condition),
                lambda: run(then, gang.mask if vote.detail is machine.Quorum.ACTIVE else EVERYONE),
                lambda: (
                    serial.unit_by_unit(gang, otherwise) if is_serial else run(otherwise, gang.mask)
                ),
                op.flags,
            )
        if self.uniformity.is_uniform(op.operands[0]):
            return self.builder.branch(
                gang.first(condition),
                lambda: run(then, gang.mask),
                lambda: run(otherwise, gang.mask),
                op.flags,
            )

        return self.divergent_branch(op)

    def run(self, op: Op, region: Region, mask: Lanes) -> list[Value]:
        """One side of an `if`."""
        self.region(region, mask)
        return self.send(region.terminator.operands, op.results)

    def divergent_branch(self, op: Op) -> Sequence[Value]:
        gang, (then, otherwise), condition = self.lanes, op.regions, self.lanes[op.operands[0]]
        run = functools.partial(self.run, op)

        def run_if_wanted(region: Region, test: Lanes) -> Sequence[Value]:
            mask = gang.both(gang.mask, test)
            if speculation_cost(region) <= _CHEAPER_THAN_A_TEST:
                return run(region, mask)
            given: list[Value] = []

            def wanted() -> list[Value]:
                given.extend(run(region, mask))
                return given

            skipped = lambda: [Undefined(value.type) for value in given]  # noqa: E731
            return self.builder.branch(gang.anywhere(mask), wanted, skipped)

        defaults = otherwise.terminator.operands
        if len(otherwise.ops) == 1 and speculation_cost(then) > _CHEAPER_THAN_A_TEST:
            if not any(
                isinstance(each, Undefined) for each in (*then.terminator.operands, *defaults)
            ):
                # With nothing to do otherwise, a gang that skips the branch skips the blends too.
                mask, kept = gang.both(gang.mask, condition), self.send(defaults, op.results)
                return self.builder.branch(
                    gang.anywhere(mask),
                    lambda: [
                        self.blend(condition, *pair)
                        for pair in zip(run(then, mask), kept, strict=True)
                    ],
                    lambda: kept,
                )

        firsts = run_if_wanted(then, condition)
        seconds = run_if_wanted(otherwise, gang.negated(condition))
        merged = []
        for place, (first, second) in enumerate(zip(firsts, seconds, strict=True)):
            if isinstance(then.terminator.operands[place], Undefined):
                merged.append(second)
            elif isinstance(otherwise.terminator.operands[place], Undefined):
                merged.append(first)
            else:
                merged.append(self.blend(condition, first, second))
        return merged

    def blend(self, test: Lanes, first: Value, second: Value) -> Value:
        gang = self.lanes
        chosen = gang.spread(gang.vector(test), first.type.lanes // gang.width)
        return gang.emit(ops.select, chosen, first, second)

    def loop(self, op: Op) -> Sequence[Value]:
        gang, (body,) = self.lanes, op.regions
        again, following, results = flow.loop_parts(op)
        initial = self.send(op.operands, body.parameters)

        def set_aside(mask: Lanes, kept: Sequence[Value]) -> list[Value]:
            latest = zip(self.send(results, op.results), kept, strict=True)
            return [self.blend(mask, new, old) for new, old in latest]

        def together(*parameters: Value) -> _Iteration:
            self.receive(body.parameters, parameters)
            self.region(body, gang.mask)
            carried = self.send(following, body.parameters)
            return gang.first(gang[again]), carried, self.send(results, op.results)

        # Units that have left keep computing, unmasked; their results were put aside as they left.
        def apart(active: Value, *state: Value) -> _Iteration:
            mask, kept = Varying(active), state[len(initial) :]
            self.receive(body.parameters, state[: len(initial)])
            self.region(body, mask)
            finals, staying = set_aside(mask, kept), gang.both(mask, gang[again])
            carried = [gang.vector(staying), *self.send(following, body.parameters), *finals]
            return gang.anywhere(staying), carried, finals

        # Neighbours on a range mostly leave together, which a few scalars can show.
        def mostly_together(is_full: Value, active: Value, *state: Value) -> _Iteration:
            mask, kept = Test(lambda: active, is_full), state[len(initial) :]
            self.receive(body.parameters, state[: len(initial)])
            self.region(body, mask)
            staying = gang.both(mask, gang[again])

            def some_leave() -> list[Value]:
                rest = Varying(gang.vector(staying))
                return [
                    gang.anywhere(rest),
                    gang.everywhere(rest),
                    rest.vector,
                    *set_aside(mask, kept),
                ]

            more, *masks = self.builder.branch(
                gang.everywhere(staying),
                lambda: [TRUE, TRUE, active, *kept],
                some_leave,
                Flag.LIKELY,
            )
            return more, [*masks[:2], *self.send(following, body.parameters), *masks[2:]], masks[2:]

        if self.uniformity.is_uniform(again):
            return self.builder.loop(initial, together)
        unset = [Undefined(gang.widened(result.type)) for result in op.results]
        if again.source and again.source.flags & Flag.LAST_TEST:
            masks = gang.everywhere(gang.mask), gang.vector(gang.mask)
            return self.builder.loop([*masks, *initial, *unset], mostly_together)
        return self.builder.loop([gang.vector(gang.mask), *initial, *unset], apart)
