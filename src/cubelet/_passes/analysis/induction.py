"""Induction variables, and the offsets that are affine in them, once `within` has been dropped."""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from cubelet._ir import flow, ops
from cubelet._ir.builder import Builder, constant
from cubelet._ir.nodes import Constant, Flag, Op, Value
from cubelet._ir.types import Type

_DEEPEST = 8


class Affine(NamedTuple):
    """A constant plus multiples of values, each invariant or an induction variable. It wraps."""

    terms: frozenset[tuple[Value, int]] = frozenset()
    constant: int = 0

    def plus(self, other: Affine, factor: int = 1) -> Affine:
        terms = dict(self.terms)
        for value, multiple in other.terms:
            terms[value] = terms.get(value, 0) + factor * multiple
        kept = frozenset(term for term in terms.items() if term[1])
        return Affine(kept, self.constant + factor * other.constant)


class Induction:
    """The facts about one loop that do not depend on how it is run."""

    def __init__(self, loop: Op) -> None:
        self.loop = loop
        (self.body,) = loop.regions
        self.every = list(self.body.walk())
        self.inner = {*self.body.parameters, *(each for op in self.every for each in op.results)}
        self.inner.update(v for op in self.every for r in op.regions for v in r.parameters)
        self.initial = dict(zip(self.body.parameters, loop.operands, strict=True))
        again, following, self.finals = flow.loop_parts(loop)
        self.following = dict(zip(self.body.parameters, following, strict=True))
        self.steps: dict[Value, Value] = {}
        """The integer parameters that grow by an invariant amount, with that amount."""
        for parameter, value in self.following.items():
            if value.source and value.source.code is ops.add and _is_index(value.type):
                for moving, step in (value.source.operands, value.source.operands[::-1]):
                    if moving is parameter and step not in self.inner:
                        self.steps[parameter] = step
        self.is_range = bool(again.source and again.source.flags & Flag.LAST_TEST)
        self.bounds = self._bounds(again) if self.is_range else None
        """For a `range` with a step of 1 or -1, two values whose difference is the trip count."""
        self._order: dict[Value, int] = {}

    @property
    def is_bounded(self) -> bool:
        """Whether it is a `range`, which it may leave early."""
        nested = {each for op in self.every if op.code is ops.loop for each in op.regions[0].walk()}
        return any(op.flags & Flag.LAST_TEST and op not in nested for op in self.every)

    @property
    def atoms(self) -> list[Value]:
        """The values in the affine forms found so far, which the loop itself may not use."""
        return list(self._order)

    def resumed(self, operands: Sequence[Value]) -> Induction:
        """The same loop, with these first values of its parameters."""
        other = copy.copy(self)
        other.initial = dict(zip(self.initial, operands, strict=True))
        other.bounds = other._bounds(self.body.terminator.operands[0])
        return other

    def _bounds(self, again: Value) -> tuple[Value, Value] | None:
        for parameter, step in self.steps.items():
            match again.source, step:
                case Op(ops.lt | ops.gt as code, [value, stop]), Constant(amount):
                    if value is self.following[parameter] and stop not in self.inner:
                        if (code, amount) == (ops.lt, 1):
                            return self.initial[parameter], stop
                        if (code, amount) == (ops.gt, -1):
                            return stop, self.initial[parameter]
        return None

    def trips(self, builder: Builder, given: Callable[[Value], Value]) -> Value:
        """The unsigned trip count. `given` turns a value from before the loop into an operand."""
        assert self.bounds is not None
        low, high = map(given, self.bounds)
        distance = builder.cast(builder.emit(ops.sub, high, low), low.type.scalar.unsigned)
        return builder.emit(ops.select, builder.emit(ops.lt, low, high), distance, 1)

    def affine(self, value: Value, depth: int = _DEEPEST) -> Affine | None:
        if isinstance(value, Constant):
            return Affine(constant=int(value.value))
        op = value.source
        parts: list[tuple[Value, int]] = []
        match op if depth else None:
            case Op(ops.add, [left, right]):
                parts = [(left, 1), (right, 1)]
            case Op(ops.sub, [left, right]):
                parts = [(left, 1), (right, -1)]
            case Op(ops.mul, [left, Constant(factor)]):
                parts = [(left, factor)]
            case Op(ops.neg, [left]):
                parts = [(left, -1)]
            case Op(ops.cast, [left]) if _is_index(left.type) and left.type.bits >= value.type.bits:
                parts = [(left, 1)]
        if not parts:
            if value in self.inner and value not in self.steps:
                return None
            self._order.setdefault(value, len(self._order))
            return Affine(frozenset({(value, 1)}))
        total = Affine()
        for part, factor in parts:
            if (form := self.affine(part, depth - 1)) is None:
                return None
            total = total.plus(form, factor)
        return total

    def stride(self, form: Affine) -> int | None:
        """By how much it grows in each iteration, if that is a constant."""
        total = 0
        for value, multiple in form.terms:
            if (step := self.steps.get(value)) is not None:
                if not isinstance(step, Constant):
                    return None
                total += multiple * step.type.signed.wrap(step.value)
        return total

    def evaluate(
        self,
        builder: Builder,
        form: Affine,
        type: Type,
        given: Callable[[Value], Value],
        current: Mapping[Value, Value] | None = None,
    ) -> Value:
        """Its value where the induction variables are `current`, or else in the first iteration."""
        total: Value = constant(type.scalar.wrap(form.constant), type)
        # In a fixed order, so that the same kernel always gives the same code.
        for value, multiple in sorted(form.terms, key=lambda term: self._order[term[0]]):
            held = (current or {}).get(value) or given(self.initial.get(value, value))
            term = builder.emit(ops.mul, builder.cast(held, type), type.scalar.wrap(multiple))
            total = builder.emit(ops.add, total, term)
        return total


def _is_index(type: Type) -> bool:
    return type.is_integer and not type.is_vector
