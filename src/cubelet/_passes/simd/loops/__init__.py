"""Vectorises each of a kernel's loops in the way that `choosing` estimates to be the fastest."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import replace

from cubelet._ir import machine, ops
from cubelet._ir.builder import Builder
from cubelet._ir.nodes import Kernel, Op, Undefined, Value
from cubelet._ir.rewriting import rewrite
from cubelet._passes.analysis.uniformity import Uniformity
from cubelet._passes.simd import form_gangs, serial
from cubelet._passes.simd.control import Iteration, Vectoriser
from cubelet._passes.simd.lanes import Lanes, Varying
from cubelet._passes.simd.loops.along import AlongRows, emit_along_rows
from cubelet._passes.simd.loops.choosing import FEWEST_TRANSPOSED, Choice, Chooser, Scalar, loops_in
from cubelet._passes.simd.loops.squares import emit_squares, side_of_squares
from cubelet._passes.simd.loops.transposed import Transposed, emit_transposed, forget_panels


def form_gangs_by_plan(kernel: Kernel, register_bits: int) -> None:
    if kernel.gang > 1:
        form_gangs(kernel, functools.partial(_Planned, register_bits=register_bits))
        return
    chooser = Chooser(kernel, Uniformity(kernel), None, register_bits)
    plans: dict[Op, AlongRows] = {}
    for gang in (op for op in kernel.walk() if op.code is machine.gang):
        for loop in loops_in(gang.regions[0]):
            plans |= chooser.scalar(loop).along
    current: dict[Value, Value] = {}

    def rule(builder: Builder, op: Op) -> Sequence[Value] | None:
        if op not in plans:
            return None
        results = emit_along_rows(plans[op], builder, lambda value: current.get(value, value))
        current.update(zip(op.results, results, strict=True))
        return results

    rewrite(kernel, rule)
    form_gangs(kernel)


class _Planned(Vectoriser):
    def __init__(
        self, kernel: Kernel, builder: Builder, uniformity: Uniformity, register_bits: int
    ) -> None:
        super().__init__(kernel, builder, uniformity)
        self.chooser = Chooser(kernel, uniformity, self.lanes.usual_strides, register_bits)
        self.choices: dict[Op, Choice] = {}

    def gang(self, op: Op) -> None:
        self.choices = self.chooser.choices(op.regions[0])
        for choice in self.choices.values():
            if choice.transposed:
                forget_panels(self.lanes, choice.transposed)
        super().gang(op)

    def loop(self, op: Op) -> Sequence[Value]:
        if (choice := self.choices.get(op)) is None:
            return super().loop(op)
        gang = self.lanes
        if choice.shared:
            return emit_along_rows(
                choice.shared, self.builder, lambda value: gang.first(gang[value])
            )
        if choice.scalar is None:
            assert choice.transposed is not None
            return self.transposed(op, choice.transposed, choice.may_be_short)
        if choice.most_units >= gang.width and not choice.may_be_short:
            return serial.unit_by_unit(gang, [op], op.results, _special(choice.scalar))
        return self.until_few(op, choice, choice.scalar)

    def transposed(self, op: Op, plan: Transposed, may_be_short: bool) -> Sequence[Value]:
        gang = self.lanes
        is_even = self.uniformity.is_uniform(op.regions[0].terminator.operands[0])
        if is_even and may_be_short:
            trips = plan.loop.trips(self.builder, lambda value: gang.first(gang[value]))
            return self.builder.branch(
                gang.emit(ops.lt, trips, FEWEST_TRANSPOSED // 2),
                lambda: Vectoriser.loop(self, op),
                lambda: self.transposed(op, plan, False),
            )
        if is_even and (side := side_of_squares(plan, gang.width, self.chooser.register_bits)):
            return emit_squares(plan, self, side)
        return emit_transposed(plan, self, *self.loop_parts(op))[-1]

    def until_few(self, op: Op, choice: Choice, scalar: Scalar) -> Sequence[Value]:
        """Run the loop as a gang while many units are in it. The rest finish one by one."""
        gang, builder, parameters = self.lanes, self.builder, op.regions[0].parameters
        few = choice.most_units

        def are_many(lanes: Lanes) -> Value:
            return gang.emit(ops.gt, gang.emit(ops.count_ones, gang.bits(lanes)), few)

        if self.uniformity.is_uniform(op.regions[0].terminator.operands[0]):
            return builder.branch(
                are_many(gang.mask),
                lambda: Vectoriser.loop(self, op),
                lambda: serial.unit_by_unit(gang, [op], op.results, _special(scalar)),
            )

        def iteration(*state: Value) -> Iteration:
            _, carried, _ = self.divergent_iteration(op, *state)
            return are_many(Varying(carried[0])), carried, carried

        unset = [Undefined(gang.widened(result.type)) for result in op.results]
        initial = [gang.vector(gang.mask), *self.send(op.operands, parameters), *unset]
        if choice.transposed:
            left, *state = emit_transposed(choice.transposed, self, initial, iteration, few)[0]
        elif few >= gang.width:
            left, *state = iteration(*initial)[1]
        else:
            left, *state = builder.branch(
                are_many(gang.mask), lambda: builder.loop(initial, iteration), lambda: initial
            )
        self.receive(parameters, state[: len(parameters)])
        resumed = Op(ops.loop, [Value(each.type) for each in parameters], regions=op.regions)
        resumed.results, resumed.location = op.results, op.location
        gang.held.update(zip(resumed.operands, [gang[each] for each in parameters], strict=True))
        kept = state[len(parameters) :]

        def finish() -> list[Value]:
            outer, gang.mask = gang.mask, Varying(left)
            special = _special(scalar)
            if op in scalar.along:
                special[resumed] = _resumed(scalar.along[op], resumed)
            found = serial.unit_by_unit(gang, [resumed], op.results, special)
            gang.mask = outer
            return [self.blend(Varying(left), *pair) for pair in zip(found, kept, strict=True)]

        return builder.branch(gang.anywhere(Varying(left)), finish, lambda: kept)


def _special(scalar: Scalar) -> dict[Op, serial.Special]:
    return {
        op: serial.Special(functools.partial(emit_along_rows, plan), plan.loop.atoms)
        for op, plan in scalar.along.items()
    }


def _resumed(plan: AlongRows, resumed: Op) -> serial.Special:
    """The same plan, for the loop as it goes on from the operands of `resumed`."""
    plan = replace(plan, loop=plan.loop.resumed(resumed.operands))
    return serial.Special(functools.partial(emit_along_rows, plan), plan.loop.atoms)
