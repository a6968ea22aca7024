"""Chooses how to run each loop, by comparing estimates of the plans' costs.

Costs are in issue slots, of which a processor has about four in a cycle.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

from cubelet._ir import ops
from cubelet._ir.nodes import Buffer, Constant, Flag, Kernel, Op, Region, Space, Value
from cubelet._ir.opcode import Effect
from cubelet._passes.analysis.counters import depends_on_data
from cubelet._passes.analysis.effects import effects
from cubelet._passes.analysis.induction import Affine, Induction
from cubelet._passes.analysis.plans import Plan, is_forced
from cubelet._passes.analysis.uniformity import Uniformity
from cubelet._passes.analysis.usual_strides import UsualStrides
from cubelet._passes.simd import serial
from cubelet._passes.simd.loops import costs
from cubelet._passes.simd.loops.along import AlongRows, plan_along_rows
from cubelet._passes.simd.loops.transposed import Transposed, plan_transposed

_USUAL_TRIPS, _RAGGED_TRIPS = 128, 32
"""What is assumed of a loop whose length is not known, and of one whose length is in the data."""
FEWEST_TRANSPOSED = 16
_LINE_BYTES = 64
_UNEVEN_RANGE, _UNEVEN_WHILE = 1.4, 2
"""How much longer the longest of a gang's divergent loops is assumed to be than their mean."""
_ENTRY = 16
"""The cost of starting one unit's scalar loop, and of mispredicting its end now and then."""
_MASKING = 8
"""The cost of updating the masks in each iteration of a divergent loop."""
_FORCED = (Plan.UNIT_BY_UNIT, Plan.UNTIL_FEW, Plan.ALONG_ROWS, Plan.TRANSPOSED)
_FEWEST_WORTH_A_COPY = 4
"""A scalar copy of a loop must be better for this many active units, to repay its compile time."""


class Scalar(NamedTuple):
    """The cost of a loop for one unit, and the loops in it that are vectorised along rows."""

    cost: float
    along: dict[Op, AlongRows]


class Choice(NamedTuple):
    """How a gang runs a loop. With nothing but a cost, its units are simply the lanes."""

    cost: float
    shared: AlongRows | None = None
    """All units do the same, so the gang does that once, along the row."""
    transposed: Transposed | None = None
    scalar: Scalar | None = None
    most_units: int = 0
    """With `scalar`, the loop runs unit by unit once no more than this many units are in it."""
    may_be_short: bool = False
    """The plan has a cost to start, so a loop that turns out short runs in plain lanes."""


class Chooser:
    def __init__(
        self,
        kernel: Kernel,
        uniformity: Uniformity,
        guesses: UsualStrides | None,
        register_bits: int,
    ) -> None:
        self.kernel, self.uniformity, self.register_bits = kernel, uniformity, register_bits
        self.vectors = costs.VectorCosts(kernel.gang, uniformity, guesses, register_bits)
        self.written = effects(kernel)[kernel].written
        self._loops: dict[Op, Induction] = {}
        self._scalars: dict[Op, Scalar] = {}
        self._choices: dict[Op, Choice] = {}
        self._around: list[Induction] = []

    def induction(self, loop: Op) -> Induction:
        if loop not in self._loops:
            self._loops[loop] = Induction(loop)
        return self._loops[loop]

    def choices(self, region: Region) -> dict[Op, Choice]:
        """The loops of a gang's region for which some plan beats plain lanes."""
        found = {}
        for loop in filter(self.may_gain, loops_in(region)):
            choice = self.in_gang(loop)
            if choice.shared or choice.transposed or choice.scalar:
                found[loop] = choice
            if not choice.shared and choice.most_units < self.kernel.gang:
                found |= self.choices(loop.regions[0])
        return found

    def may_gain(self, loop: Op) -> bool:
        """A quick test, which spares most loops the estimates."""
        if any(map(is_forced, (Plan.LANES, *_FORCED))):
            return not is_forced(Plan.LANES)
        accesses = [op for op in loop.regions[0].walk() if isinstance(op.detail, Buffer)]
        is_shared = all(self.uniformity.is_uniform(op.operands[0]) for op in accesses)
        return is_shared or any(map(self.vectors.is_scattered, accesses))

    def scalar(self, op: Op) -> Scalar:
        if op not in self._scalars:
            self._scalars[op] = self._scalar(self.induction(op))
        return self._scalars[op]

    def _scalar(self, loop: Induction) -> Scalar:
        each = costs.region_cost(loop.body, costs.scalar_cost, lambda op: self.scalar(op).cost)
        inner = {k: v for op in loops_in(loop.body) for k, v in self.scalar(op).along.items()}
        plain = Scalar(_ENTRY + _trips(loop) * max(each, costs.recurrence(loop)), inner)
        if is_forced(Plan.UNIT_BY_UNIT) or is_forced(Plan.LANES):
            return plain
        if (plan := plan_along_rows(loop, self.kernel, self.register_bits)) is None:
            return plain
        width = plan.program.gang
        vectors = costs.VectorCosts(width, plan.uniformity, None, self.register_bits)

        def nested(op: Op) -> float:
            return _trips(Induction(op)) * vectors.of_region(op.regions[0], nested)

        step = vectors.of_region(plan.program.body, nested) + 4 * (1 + len(plan.hazards))
        cost = _ENTRY + math.ceil(_trips(loop) / width) * step + 24 * len(plan.reductions)
        is_better = cost < 0.8 * plain.cost or is_forced(Plan.ALONG_ROWS)
        return Scalar(cost, {loop.loop: plan}) if is_better else plain

    def in_gang(self, op: Op) -> Choice:
        if op not in self._choices:
            self._choices[op] = self._in_gang(self.induction(op))
        return self._choices[op]

    def _in_gang(self, loop: Induction) -> Choice:
        self._around.append(loop)
        for inner in loops_in(loop.body):
            self.in_gang(inner)
        self._around.pop()
        plain, is_uniform = Choice(self._lanes_cost(loop, {})), self.uniformity.is_uniform
        used = (value for op in loop.every for value in op.operands)
        if all(map(is_uniform, (*loop.inner, *used, *loop.loop.results))):
            scalar = self.scalar(loop.loop)
            shared = scalar.along.get(loop.loop) if all(map(is_uniform, loop.atoms)) else None
            return Choice(scalar.cost, shared=shared) if shared else plain
        if any(map(is_forced, _FORCED)):
            return self._forced(loop) or plain
        if not any(map(self.vectors.is_scattered, loop.every)):
            return plain
        if _trips(loop) >= FEWEST_TRANSPOSED and (plan := self._transposed(loop)):
            cost = self._lanes_cost(loop, self.vectors.of_panels(plan))
            if cost < plain.cost:
                plain = Choice(cost, transposed=plan, may_be_short=self._walks_matrices(plan))
        return self._or_scalar(loop, plain) if self._may_be_scalar(loop) else plain

    def _or_scalar(self, loop: Induction, lanes: Choice) -> Choice:
        """Add scalar code to a plan in lanes, for as many units as that is cheaper."""
        scalar, width = self.scalar(loop.loop), self.kernel.gang
        if not scalar.along and any(self._skips(loop, op) for op in loop.every):
            return lanes
        if scalar.cost * width <= 1.05 * lanes.cost:
            # A `while` that corrects a rare case mostly ends at its first test.
            is_short = not (loop.is_bounded or self._is_even(loop) or any(loops_in(loop.body)))
            return Choice(
                scalar.cost * width, scalar=scalar, most_units=width, may_be_short=is_short
            )
        few = min(int(lanes.cost / self._unevenness(loop) / scalar.cost), width - 1)
        is_worthwhile = few >= _FEWEST_WORTH_A_COPY
        if lanes.transposed:
            is_worthwhile = not self._is_even(loop) and _is_ragged(loop)
        if is_worthwhile and not any(loops_in(loop.body)):
            return lanes._replace(scalar=scalar, most_units=max(few, 1))
        return lanes

    def _walks_matrices(self, plan: Transposed) -> bool:
        """Whether each unit has many rows of a length that is not known, which is often small."""
        is_known = all(isinstance(each, Constant) for each in plan.loop.bounds or ())
        return bool(self._around) and not is_known and not all(p.is_kept for p in plan.panels)

    def _skips(self, loop: Induction, op: Op) -> bool:
        """Whether units share cache lines that a single unit would leave after one element."""
        if op.code not in (ops.load, ops.store) or op.buffer.space is not Space.GLOBAL:
            return False
        offset = op.operands[0]
        if offset not in loop.inner or self.uniformity.stride(offset) not in (1, 2, 3, 4):
            return False
        stride = (form := loop.affine(offset)) and loop.stride(form)
        return stride is None or abs(stride) * op.buffer.step >= _LINE_BYTES

    def _forced(self, loop: Induction) -> Choice | None:
        if is_forced(Plan.TRANSPOSED):
            return Choice(0, transposed=self._transposed(loop))
        if not self._may_be_scalar(loop):
            return None
        scalar, width = self.scalar(loop.loop), self.kernel.gang
        if not is_forced(Plan.UNTIL_FEW):
            return Choice(0, scalar=scalar, most_units=width)
        transposed = None if self._is_even(loop) else self._transposed(loop)
        return Choice(0, transposed=transposed, scalar=scalar, most_units=width // 4)

    def _transposed(self, loop: Induction) -> Transposed | None:
        return plan_transposed(loop, self.uniformity, self.kernel.gang, self._is_read_again)

    def _is_even(self, loop: Induction) -> bool:
        return self.uniformity.is_uniform(loop.body.terminator.operands[0])

    def _unevenness(self, loop: Induction) -> float:
        return 1 if self._is_even(loop) else _UNEVEN_RANGE if loop.is_range else _UNEVEN_WHILE

    def _lanes_cost(self, loop: Induction, known: dict[Op, float]) -> float:
        each = self.vectors.of_region(loop.body, lambda op: self.in_gang(op).cost, known)
        each += 0 if self._is_even(loop) else _MASKING
        return _trips(loop) * self._unevenness(loop) * max(each, costs.recurrence(loop))

    def _may_be_scalar(self, loop: Induction) -> bool:
        # A single unit may leave a uniform result undefined.
        if any(self.uniformity.stride(result) is not None for result in loop.loop.results):
            return False
        # A `while` with atomics may be waiting for another unit of the gang.
        nest = [loop, *(self.induction(op) for op in loop.every if op.code is ops.loop)]
        if any(op.code in ops.ATOMICS for each in nest if not each.is_bounded for op in each.every):
            return False
        return all(serial.is_scalarisable(op) and op.code is not ops.print_ for op in loop.every)

    def _is_read_again(self, access: Op, form: Affine) -> bool:
        """Whether each iteration of the enclosing loop reads the same rows, unchanged."""
        if not self._around or access.buffer.alias_key in self.written:
            return False
        outer = self._around[-1]
        loop = next(
            self.induction(op) for op in loops_in(outer.body) if access in op.regions[0].ops
        )
        return all(_is_invariant(loop.initial.get(value, value), outer) for value, _ in form.terms)


def _is_invariant(value: Value, loop: Induction, depth: int = 4) -> bool:
    if value not in loop.inner:
        return True
    op = value.source
    if op is None or op.code.effect is not Effect.NONE or not depth:
        return False
    return all(_is_invariant(operand, loop, depth - 1) for operand in op.operands)


def loops_in(region: Region) -> Iterator[Op]:
    """The outermost loops, except in branches that are marked as rare."""
    for op in region.ops:
        if op.code is ops.loop:
            yield op
        else:
            for inner in op.regions[:1] if op.flags & Flag.LIKELY else op.regions:
                yield from loops_in(inner)


def _is_ragged(loop: Induction) -> bool:
    return loop.bounds is None or any(map(depends_on_data, loop.bounds))


def _trips(loop: Induction) -> int:
    match loop.bounds:
        case Constant(low), Constant(high):
            return max(1, int(high - low))
    return _RAGGED_TRIPS if _is_ragged(loop) else _USUAL_TRIPS
