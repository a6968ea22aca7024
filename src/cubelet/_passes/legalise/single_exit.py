"""Structurises control flow: replaces `block` and `exit` by flags, leaving only `if` and `loop`.

Masked execution on the CPU, plane masks on GPUs, and WGSL all need units to reconverge at the end
of every construct. The code after a possible exit is nested under a test of whether that exit was
taken, so range analysis still sees the conditions that lead to it.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import field
from itertools import pairwise, zip_longest

from cubelet._ir import ops
from cubelet._ir.builder import FALSE, TRUE, Builder
from cubelet._ir.nodes import Constant, Flag, Kernel, Label, Op, Region, Undefined, Value
from cubelet._records import dataclass

# Each exit in a sequence nests the rest one deeper, so longer sequences are cut into groups.
_MOST_NESTED = 12


@dataclass
class _Way:
    """One way out of some code: whether it was taken, and what it carries."""

    taken: Value
    values: list[Value] = field(default_factory=list)


_Outcome = dict[Label | None, _Way]
"""The possible ways out, by the block that they leave; None falls through."""


def make_single_exit(kernel: Kernel) -> None:
    old, kernel.body = kernel.body, Region()
    lowering = _Lowering(kernel)
    lowering.find_escapes(old)
    lowering.builder.do(ops.yield_, *lowering.region(old)[None].values)


class _Lowering:
    def __init__(self, kernel: Kernel) -> None:
        self.builder = Builder(kernel.body, kernel.int_type)
        self.replaced: dict[Value, Value] = {}
        self.escaping: set[Op] = set()

    def find_escapes(self, region: Region) -> set[Label]:
        labels = (
            {region.terminator.detail_as(Label)} if region.terminator.code is ops.exit_ else set()
        )
        for op in region.ops:
            if op.regions:
                inner = set().union(*map(self.find_escapes, op.regions)) - {op.detail}
                if inner:
                    self.escaping.add(op)
                    labels |= inner
        return labels

    def resolve(self, value: Value) -> Value:
        while (replacement := self.replaced.get(value, value)) is not value:
            value = replacement
        return value

    def region(self, region: Region) -> _Outcome:
        return self.sequence(self.grouped(region.ops))

    def grouped(self, sequence: list[Op]) -> list[Op]:
        cuts = [place + 1 for place, op in enumerate(sequence) if op in self.escaping]
        if len(cuts) <= _MOST_NESTED:
            return sequence
        last_use = {}
        for place, op in enumerate(sequence):
            for user in (op, *(inner for region in op.regions for inner in region.walk())):
                last_use.update(dict.fromkeys(user.operands, place))
        cuts = [0, *cuts[_MOST_NESTED - 1 :: _MOST_NESTED]]
        groups = []
        for start, end in pairwise(cuts):
            defined = [result for op in sequence[start:end] for result in op.results]
            outliving = [value for value in defined if last_use.get(value, 0) >= end]
            body = Region()
            body.ops = [*sequence[start:end], Op(ops.yield_, outliving)]
            group = Op(ops.block, [], detail=Label(), regions=[body])
            group.results = list(outliving)
            self.escaping.add(group)
            groups.append(group)
        return self.grouped(groups + sequence[cuts[-1] :])

    def sequence(self, sequence: list[Op]) -> _Outcome:
        for place, op in enumerate(sequence):
            operands = [self.resolve(operand) for operand in op.operands]
            if op.code in ops.TERMINATORS:
                label = None if op.detail is None else op.detail_as(Label)
                return {label: _Way(TRUE, operands)}
            op.operands = operands
            if not op.regions:
                self.builder.append(op)
                continue
            self.builder.location = op.location
            if op.code is ops.if_ and sum(map(_ends_in_exit, op.regions)) == 1:
                return self.guard_clause(op, sequence[place + 1 :])
            outcome = self.construct(op)
            onward = outcome.pop(None, None)
            if onward is None:
                return outcome
            self.replaced.update(zip(op.results, onward.values, strict=True))
            if outcome:
                return self.after_possible_exit(onward.taken, outcome, sequence[place + 1 :])
        raise AssertionError("a region has no terminator")

    def after_possible_exit(self, onward: Value, exits: _Outcome, rest: list[Op]) -> _Outcome:
        return self.branch(onward, lambda: self.sequence(rest), lambda: _only(exits))

    def guard_clause(self, op: Op, rest: list[Op]) -> _Outcome:
        """`if c: exit` needs no flag, since the code after it can become its other branch."""
        (condition,), (leaving, staying) = op.operands, op.regions
        # Units that leave go first, so that a barrier in the rest comes after what they wrote.
        if _ends_in_exit(staying):
            condition, leaving, staying = self.builder.emit(ops.not_, condition), staying, leaving
        self.replaced.update(zip(op.results, staying.terminator.operands, strict=True))
        return self.branch(
            condition,
            lambda: self.region(leaving),
            lambda: self.sequence(self.grouped(staying.ops[:-1] + rest)),
        )

    def construct(self, op: Op) -> _Outcome:
        first = op.regions[0]
        if op.code is ops.if_:
            second = op.regions[1]
            return self.branch(
                op.operands[0],
                lambda: self.region(first),
                lambda: self.region(second),
                op.results,
                op.flags & (Flag.LIKELY | Flag.GENERAL),
            )
        if op.code is ops.loop:
            return self.loop(op)
        if first.terminator.code is ops.yield_:
            first.terminator.detail = op.detail
        outcome = self.region(first)
        if op.detail in outcome:
            outcome[None] = outcome.pop(op.detail)
        return outcome

    def branch(
        self,
        condition: Value,
        then: Callable[[], _Outcome],
        otherwise: Callable[[], _Outcome],
        named: Sequence[Value] = (),
        flags: int = 0,
    ) -> _Outcome:
        builder, regions, location = self.builder, (Region(), Region()), self.builder.location
        with builder.inside(regions[0]):
            first = then()
        with builder.inside(regions[1]):
            second = otherwise()
        op = Op(ops.if_, [condition], flags=flags, location=location, regions=regions)
        for region in regions:
            region.ops.append(Op(ops.yield_, []))

        def merge(left: Value | None, right: Value | None) -> Value:
            some = left or right
            assert some is not None
            if left is right or (isinstance(some, Constant) and None in (left, right)):
                return some
            for region, value in zip(regions, (left, right), strict=True):
                region.terminator.operands.append(value or Undefined(some.type))
            result = op.add_result(some.type)
            result.name = some.name
            return result

        merged: _Outcome = {}
        for label in first | second:
            left, right = first.get(label, _Way(FALSE)), second.get(label, _Way(FALSE))
            pairs = zip_longest(left.values, right.values)
            merged[label] = _Way(merge(left.taken, right.taken), [merge(*pair) for pair in pairs])
        if None in merged:
            for old, new in zip(named, merged[None].values, strict=False):
                new.name = old.name if new.source is op else new.name
        builder.append(op)
        return _only(merged)

    def loop(self, op: Op) -> _Outcome:
        builder, (old,) = self.builder, op.regions
        body = Region(old.parameters)
        loop = Op(ops.loop, op.operands, flags=op.flags, location=op.location, regions=[body])
        with builder.inside(body):
            outcome = self.region(old)
            onward = outcome.pop(None, None)
            again: Value = FALSE
            following: list[Value] = [Undefined(value.type) for value in body.parameters]
            if onward is not None:
                again, following = onward.values[0], onward.values[1 : 1 + len(following)]
                if not (outcome and isinstance(again, Constant) and again.value):
                    outcome[None] = _Way(onward.taken, onward.values[1 + len(following) :])
                again = builder.emit(ops.and_, onward.taken, again)
            end = builder.do(ops.repeat, again, *following)

        def result(value: Value) -> Value:
            end.operands.append(value)
            outside = loop.add_result(value.type)
            outside.name = value.name
            return outside

        builder.append(loop)
        return _only(
            {
                label: _Way(result(way.taken), [result(value) for value in way.values])
                for label, way in outcome.items()
            }
        )


def _ends_in_exit(region: Region) -> bool:
    return region.terminator.code is ops.exit_


def _only(outcome: _Outcome) -> _Outcome:
    """If there is only one way out, its flag is the constant true."""
    if len(outcome) != 1:
        return outcome
    return {label: _Way(TRUE, way.values) for label, way in outcome.items()}
