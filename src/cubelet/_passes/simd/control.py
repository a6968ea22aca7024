"""Vectorises a region, turning its divergent branches and loops into masked code.

A branch or loop is *divergent* if the units of one gang may take different paths through it.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence

from cubelet._ir import flow, machine, ops
from cubelet._ir.builder import FALSE, TRUE, Builder, constant
from cubelet._ir.calls import call
from cubelet._ir.nodes import Constant, Flag, Kernel, Op, Region, Undefined, Value
from cubelet._ir.opcode import Effect
from cubelet._passes.analysis.cost import speculation_cost
from cubelet._passes.analysis.uniformity import Uniformity
from cubelet._passes.simd import arithmetic, atomics, planes, serial
from cubelet._passes.simd.calls import Calls
from cubelet._passes.simd.lanes import EVERYONE, Gang, Lanes, Linear, Test, Varying
from cubelet._passes.simd.memory import Memory

# A branch this cheap runs unconditionally, since testing for an active lane would cost as much.
_CHEAPER_THAN_A_TEST = 16

Iteration = tuple[Value, list[Value], list[Value]]

_COLLECTIVES = {
    ops.plane_ballot: planes.ballot,
    ops.plane_reduce: planes.reduce,
    ops.plane_shuffle: planes.shuffle,
    ops.sync_count: planes.count_votes,
    machine.unanimous: planes.unanimous,
}


def _vectorise_body(
    function: Kernel,
    builder: Builder,
    uniformity: Uniformity,
    arguments: dict[Value, Lanes],
    mask: Lanes,
) -> list[Value]:
    vectoriser = Vectoriser(function, builder, uniformity)
    gang = vectoriser.lanes
    gang.held.update(arguments)
    vectoriser.region(function.body, mask)
    return [gang.vector(gang[result]) for result in function.body.terminator.operands]


class Vectoriser:
    def __init__(self, kernel: Kernel, builder: Builder, uniformity: Uniformity) -> None:
        self.builder = builder
        self.uniformity = uniformity
        self.lanes = Gang(kernel, builder, uniformity)
        self.memory = Memory(kernel, self.lanes)
        self.calls = Calls(self.lanes, _vectorise_body)
        self.used = kernel.used_values()
        self.redirected: dict[Op, Callable[[Op], Lanes | None]] = {}
        """The loads and stores for which a plan has a faster way than through their own buffer."""

    def gang(self, op: Op) -> None:
        gang, (count,) = self.lanes, op.operands
        mask: Lanes = EVERYONE
        if not (isinstance(count, Constant) and count.value >= gang.width):
            lane, limit = Linear(constant(0, count.type), 1), Linear(count)
            mask = Test(
                lambda: gang.emit(ops.lt, gang.vector(lane), gang.vector(limit)),
                FALSE if op.detail else gang.emit(ops.ge, count, gang.width),
                TRUE if op.detail else None,
            )
        self.region(op.regions[0], mask)

    def region(self, region: Region, mask: Lanes) -> None:
        gang = self.lanes
        outer, gang.mask = gang.mask, mask
        for op in region.ops:
            if gang.scattered_updates:
                atomics.finish_updates(gang, op, self.used)
            if op is region.ops[-1]:
                break
            self.builder.location, self.builder.flags = op.location, op.flags & Flag.FAST
            if op.regions:
                values = self.branch(op) if op.code is ops.if_ else self.loop(op)
                self.receive(op.results, values)
            elif op.code is call:
                is_uniform = self.uniformity.is_uniform(op.result)
                self.receive(op.results, self.calls.call(op, is_uniform))
            elif (lanes := self.operation(op)) is not None:
                gang.held[op.result] = lanes
        gang.mask = outer

    def send(self, values: Sequence[Value], destinations: Sequence[Value]) -> list[Value]:
        """Convert values that flow into merges: to a vector if varying, else to the first lane."""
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
        if op in self.redirected:
            return self.redirected[op](op)
        if code in _COLLECTIVES:
            return _COLLECTIVES[code](gang, op)
        if code in ops.ATOMICS:
            return atomics.atomic(gang, op, any(result in self.used for result in op.results))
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
            assert code in (ops.sync_cube, ops.fence, machine.poll), f"no gang form of {code}"
            self.builder.do(code, detail=op.detail)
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
            # The checked copy can run unit by unit only if all its results are varying, since
            # a single unit may leave a uniform one undefined.
            is_serial = all(self.uniformity.stride(result) is None for result in op.results)
            is_serial &= vote.detail is not machine.Quorum.RUN
            is_serial &= all(map(serial.is_scalarisable, otherwise.walk()))
            return self.builder.branch(
                gang.first(condition),
                lambda: run(then, gang.mask if vote.detail is machine.Quorum.ACTIVE else EVERYONE),
                lambda: self.unit_by_unit(otherwise) if is_serial else run(otherwise, gang.mask),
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

    def unit_by_unit(self, region: Region) -> Sequence[Value]:
        *body, end = region.ops
        return serial.unit_by_unit(self.lanes, body, end.operands, {})

    def run(self, op: Op, region: Region, mask: Lanes) -> list[Value]:
        """Vectorise one side of an `if`, and give what it yields."""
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
                # The `else` is empty, so a gang that skips the branch can skip the blends too.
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
        return self.builder.loop(*self.loop_parts(op))

    def loop_parts(self, op: Op) -> tuple[list[Value], Callable[..., Iteration]]:
        """The first state of the gang's loop, and the function that emits one iteration."""
        gang, again = self.lanes, flow.loop_parts(op)[0]
        initial = self.send(op.operands, op.regions[0].parameters)
        if self.uniformity.is_uniform(again):
            return initial, functools.partial(self.uniform_iteration, op)
        initial += [Undefined(gang.widened(result.type)) for result in op.results]
        if again.source and again.source.flags & Flag.LAST_TEST:
            masks = gang.everywhere(gang.mask), gang.vector(gang.mask)
            return [*masks, *initial], functools.partial(self.range_iteration, op)
        return [gang.vector(gang.mask), *initial], functools.partial(self.divergent_iteration, op)

    def iterate(self, op: Op, mask: Lanes, state: Sequence[Value]) -> tuple[Lanes, Sequence[Value]]:
        """Vectorise a loop's body. Gives the lanes that repeat, and the rest of `state`."""
        (body,) = op.regions
        self.receive(body.parameters, state[: len(body.parameters)])
        self.region(body, mask)
        return self.lanes[flow.loop_parts(op)[0]], state[len(body.parameters) :]

    def carried(self, op: Op) -> list[Value]:
        return self.send(flow.loop_parts(op)[1], op.regions[0].parameters)

    def finals(self, op: Op) -> list[Value]:
        return self.send(flow.loop_parts(op)[2], op.results)

    def save_results(self, op: Op, mask: Lanes, kept: Sequence[Value]) -> list[Value]:
        return [self.blend(mask, *pair) for pair in zip(self.finals(op), kept, strict=True)]

    def uniform_iteration(self, op: Op, *state: Value) -> Iteration:
        again, _ = self.iterate(op, self.lanes.mask, state)
        return self.lanes.first(again), self.carried(op), self.finals(op)

    def divergent_iteration(self, op: Op, active: Value, *state: Value) -> Iteration:
        """A lane that has left the loop keeps computing, but its results were saved as it left."""
        gang, mask = self.lanes, Varying(active)
        again, kept = self.iterate(op, mask, state)
        finals, staying = self.save_results(op, mask, kept), gang.both(mask, again)
        carried = [gang.vector(staying), *self.carried(op), *finals]
        return gang.anywhere(staying), carried, finals

    def range_iteration(self, op: Op, is_full: Value, active: Value, *state: Value) -> Iteration:
        """Lanes usually leave a `range` together, so a scalar test avoids most updates of masks."""
        gang, mask = self.lanes, Test(lambda: active, is_full)
        again, kept = self.iterate(op, mask, state)
        staying = gang.both(mask, again)

        def some_leave() -> list[Value]:
            rest = Varying(gang.vector(staying))
            tests = gang.anywhere(rest), gang.everywhere(rest)
            return [*tests, rest.vector, *self.save_results(op, mask, kept)]

        more, *masks = self.builder.branch(
            gang.everywhere(staying), lambda: [TRUE, TRUE, active, *kept], some_leave, Flag.LIKELY
        )
        return more, [*masks[:2], *self.carried(op), *masks[2:]], masks[2:]
