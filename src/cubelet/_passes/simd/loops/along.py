"""Vectorises one unit's loop, so that consecutive iterations are the lanes of a vector.

The loop advances in steps. A step takes a full vector of iterations, or fewer at the loop's end and
where an iteration would touch what an earlier one of the same step writes.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from cubelet._ir import machine, ops, types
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
from cubelet._ir.opcode import Effect, Opcode
from cubelet._ir.rewriting import clone_op
from cubelet._passes.analysis.induction import Affine, Induction
from cubelet._passes.analysis.reductions import reduction_of
from cubelet._passes.analysis.uniformity import Uniformity
from cubelet._passes.simd.control import Vectoriser
from cubelet._passes.simd.lanes import EVERYONE, Lanes, Linear, Test, Varying
from cubelet._records import dataclass

_IDENTITIES = {ops.add: -0.0, ops.xor: 0, ops.mul: 1}
"""Other reductions are idempotent, so each of their lanes starts from the initial value."""
_MOST_HAZARDS = 12


class _Hazard(NamedTuple):
    """Two accesses that a step must not reorder, which limits its length.

    Iteration `t + distance` would touch what iteration `t` does. If `is_fixed`, one of the two
    offsets does not move, and `distance` counts from the step's first iteration.
    """

    distance: Affine
    type: types.Type
    is_fixed: bool


@dataclass
class AlongRows:
    """A loop that can be vectorised, and its body as the program of a gang."""

    loop: Induction
    reductions: dict[Value, Opcode]
    hazards: list[_Hazard]
    program: Kernel
    inputs: dict[Value, Value]
    """The parameter of `program` for each of the loop's parameters and each value from outside."""
    uniformity: Uniformity


def plan_along_rows(loop: Induction, kernel: Kernel, register_bits: int) -> AlongRows | None:
    if loop.bounds is None or not all(map(_can_be_lanes, loop.every)):
        return None
    reductions = {}
    for parameter in loop.body.parameters:
        if parameter not in loop.steps:
            if (combiner := reduction_of(loop, parameter)) is None:
                return None
            reductions[parameter] = combiner
    floats = [v.type.bits for op in loop.every for v in op.results if v.type.is_float]
    width = 2 * register_bits // max([32, *floats])
    if (hazards := _hazards(loop, width)) is None:
        return None
    program, inputs = _as_program(loop, kernel, width)
    uniformity = Uniformity(program, varying=[inputs[each] for each in reductions])
    return AlongRows(loop, reductions, hazards, program, inputs, uniformity)


def _can_be_lanes(op: Op) -> bool:
    if any(each.type.is_vector for each in (*op.operands, *op.results)):
        return False
    if op.code in (ops.load, ops.store) or op.code in ops.ATOMICS:
        # Local and shared arrays are laid out and padded for the kernel's own gangs.
        return op.buffer.space in (Space.GLOBAL, Space.TABLE)
    allowed = ops.require, machine.poll, machine.unanimous
    return op.code.effect in (Effect.NONE, Effect.CONTROL) or op.code in allowed


def _hazards(loop: Induction, width: int) -> list[_Hazard] | None:
    """What to test at run time, or None if the iterations may depend on each other throughout."""
    accesses = [op for op in loop.every if isinstance(op.detail, Buffer)]
    used = {operand for op in loop.every for operand in op.operands}
    for atomic in (op for op in accesses if op.code in ops.ATOMICS):
        # Updates of one kind commute, and their order on floats is not promised.
        codes = {op.code for op in accesses if op.buffer.alias_key == atomic.buffer.alias_key}
        is_update = ops.atomic_update(atomic.code, atomic.buffer.element) is not None
        if not is_update or len(codes) > 1 or atomic.result in used:
            return None
    in_loops = {each for op in loop.every if op.code is ops.loop for each in op.regions[0].walk()}
    hazards: dict[_Hazard, None] = {}
    for place, store in enumerate(accesses):
        if store.code is not ops.store:
            continue
        buffer, type = store.buffer, store.operands[0].type
        form = loop.affine(store.operands[0])
        stride = (form and loop.stride(form)) or 0
        if form is None or buffer.step != buffer.element.size or not 0 < abs(stride) < 1 << 16:
            return None
        for other_place, other in enumerate(accesses):
            if other is store or other.buffer.alias_key != buffer.alias_key:
                continue
            other_form = loop.affine(other.operands[0])
            if other.buffer is not buffer or other.operands[0].type is not type or not other_form:
                return None
            other_stride = loop.stride(other_form)
            if other_stride not in (0, stride):
                return None
            ahead = Affine().plus(other_form.plus(form, -1), 1 if stride > 0 else -1)
            if not other_stride:
                distances = [ahead]
            elif store in in_loops and other in in_loops:  # Then either may come first.
                distances = [ahead, Affine().plus(ahead, -1)]
            else:
                # A step does each access for all its iterations before it does the next access.
                distances = [Affine().plus(ahead, -1) if other_place < place else ahead]
            for distance in distances:
                if other_stride and not distance.terms:
                    steps, apart = divmod(type.signed.wrap(distance.constant), abs(stride))
                    if not apart and 0 < steps < width:
                        return None
                elif abs(stride) != 1:
                    return None
                else:
                    hazards[_Hazard(distance, type, not other_stride)] = None
    return list(hazards) if len(hazards) <= _MOST_HAZARDS else None


def _as_program(loop: Induction, kernel: Kernel, width: int) -> tuple[Kernel, dict[Value, Value]]:
    """The loop's body for the iteration `lane` of a step. It yields what `repeat` passes on."""
    program = replace(kernel, body=Region(), gang=width)
    outer = [v for op in loop.every for v in op.operands if v not in loop.inner]
    inputs: dict[Value, Value] = {
        value: Parameter(value.type, value.name)
        for value in (*loop.body.parameters, *outer)
        if not isinstance(value, Constant | Undefined)
    }
    builder, copies = Builder(program.body, kernel.int_type), dict(inputs)
    builder.location = loop.loop.location
    for parameter, step in loop.steps.items():
        lane = builder.emit(machine.lane, type=parameter.type)
        moved = builder.emit(ops.mul, lane, inputs.get(step, step))
        copies[parameter] = builder.emit(ops.add, inputs[parameter], moved)
    *body, end = (clone_op(op, copies) for op in loop.body.ops)
    program.body.ops += body
    builder.do(ops.yield_, *end.operands[1:])
    return program, inputs


def emit_along_rows(
    plan: AlongRows, builder: Builder, given: Callable[[Value], Value]
) -> Sequence[Value]:
    """Emit the loop for one unit, whose scalars `given` supplies, and give its results."""
    loop, emit, width = plan.loop, builder.emit, plan.program.gang
    parameters, location = loop.body.parameters, loop.loop.location
    following = {loop.following[parameter]: parameter for parameter in plan.reductions}
    others = [place for place, final in enumerate(loop.finals) if final not in following]

    def initial(parameter: Value) -> Value:
        value = given(loop.initial[parameter])
        if parameter not in plan.reductions:
            return value
        if (identity := _IDENTITIES.get(plan.reductions[parameter])) is not None:
            value = constant(identity, value.type)
        return emit(ops.splat, value, type=value.type.vector(width))

    def run(current: dict[Value, Value], count: Value | None) -> list[Value]:
        """One step of `count` iterations, or a full one. Gives the partial sums, then `others`."""
        vectoriser = Vectoriser(plan.program, builder, plan.uniformity)
        gang = vectoriser.lanes
        for value, parameter in plan.inputs.items():
            kind = Varying if value in plan.reductions else Linear
            gang.held[parameter] = kind(current.get(value) or given(value))
        mask: Lanes = EVERYONE
        last: Value = constant(width - 1, types.i32)
        if count is not None:
            active = emit(
                ops.lt, *map(gang.vector, (Linear(constant(0, types.i32), 1), Linear(count)))
            )
            mask, last = Test(lambda: active, FALSE, TRUE), emit(ops.sub, count, 1)
        vectoriser.region(plan.program.body, mask)
        builder.location = location
        ends = plan.program.body.terminator.operands
        sums = [
            emit(ops.select, gang.vector(mask), gang.vector(gang[end]), current[parameter])
            for parameter, end in zip(parameters, ends, strict=False)
            if parameter in plan.reductions
        ]
        return [*sums, *(gang.at(gang[ends[len(parameters) + place]], last) for place in others)]

    def step(left: Value, *state: Value) -> tuple[Value, list[Value], list[Value]]:
        current = dict(zip(parameters, state, strict=True))
        count = builder.cast(emit(ops.min_, left, width), types.i32)
        for hazard in plan.hazards:
            count = emit(ops.min_, count, _longest_step(plan, hazard, builder, given, current))
        is_full = emit(ops.eq, count, width)
        # A constant count on the usual path keeps the tests above out of the counters' recurrence.
        count, *found = builder.branch(
            is_full,
            lambda: [constant(width, types.i32), *run(current, None)],
            lambda: [count, *run(current, count)],
            Flag.LIKELY,
        )
        current.update(zip(plan.reductions, found, strict=False))
        for parameter, amount in loop.steps.items():
            moved = emit(ops.mul, builder.cast(count, parameter.type), given(amount))
            current[parameter] = emit(ops.add, current[parameter], moved)
        left = emit(ops.sub, left, builder.cast(count, left.type))
        return emit(ops.ne, left, 0), [left, *current.values()], found

    found = builder.loop([loop.trips(builder, given), *map(initial, parameters)], step)
    totals = {}
    for (parameter, combiner), lanes in zip(plan.reductions.items(), found, strict=False):
        totals[parameter] = emit(ops.reduce, lanes, detail=combiner)
        if combiner in _IDENTITIES:
            totals[parameter] = emit(combiner, given(loop.initial[parameter]), totals[parameter])
    rest = iter(found[len(totals) :])
    return [totals[following[final]] if final in following else next(rest) for final in loop.finals]


def _longest_step(
    plan: AlongRows,
    hazard: _Hazard,
    builder: Builder,
    given: Callable[[Value], Value],
    current: dict[Value, Value],
) -> Value:
    emit, width = builder.emit, plan.program.gang
    type = hazard.type.signed
    distance = plan.loop.evaluate(builder, hazard.distance, type, given, current)
    # The iteration that writes a fixed address gets a step to itself.
    tests = emit(ops.ge if hazard.is_fixed else ops.gt, distance, 0), emit(ops.lt, distance, width)
    is_near = functools.reduce(functools.partial(emit, ops.and_), tests)
    return builder.cast(emit(ops.select, is_near, emit(ops.max_, distance, 1), width), types.i32)
