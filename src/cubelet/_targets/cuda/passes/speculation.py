"""Runs the loads and checks of a piece of code first, so that many loads are in flight at once.

The code is split into a *head* without side effects, and a *tail* with everything else in its
original order. The head is a series of batches. Each batch loads whatever the earlier batches have
shown to be in bounds, and then tests all the checks that it can with one branch. If a test fails,
nothing has been written or reported yet, so the caller runs the original code in its place, and
that reports the fault.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import reduce

from cubelet._ir import machine, ops, types
from cubelet._ir.builder import TRUE, Builder
from cubelet._ir.nodes import Flag, Op, Region, Space, Value
from cubelet._ir.opcode import Effect, Opcode
from cubelet._ir.types import Type
from cubelet._passes.optimise.early_checks.plan import conjuncts

_Passed = dict[Value, int]
"""The conditions that the head has tested, each with the first batch that can rely on it."""


def is_versioned(op: Op) -> bool:
    """Whether this is an `if` of `early_checks`, whose second branch runs only after a fault."""
    source = op.operands[0].source if op.code is ops.if_ else None
    return source is not None and source.code is machine.unanimous


def inlined(branch: Op, side: int) -> list[Op]:
    """The code of one side of an `if`, ending in stand-ins that define its results when cloned."""
    *code, end = branch.regions[side].ops
    for result, value in zip(branch.results, end.operands, strict=True):
        code.append(Op(ops.cast, [value], location=branch.location))
        code[-1].results = [result]
    return code


def words(type: Type) -> int:
    """How many 32-bit registers a value takes."""
    return -(-type.lanes * type.size // 4)


def all_of(builder: Builder, conditions: Iterable[Value]) -> Value:
    unknown = [each for each in dict.fromkeys(conditions) if each is not TRUE]
    return reduce(lambda a, b: builder.emit(ops.and_, a, b), unknown or [TRUE])


class Speculation:
    """Takes over `code`, a region without barriers, plane operations or `print`.

    No write in the code changes what the loads in `independent` read. Any other load stays behind
    the writes that may overlap it.
    """

    def __init__(self, code: Region, int_type: Type, independent: Collection[Op] = ()) -> None:
        self.code, self.independent = code, independent
        # The first batch that could compute each of the code's values, or None for the tail's.
        self.batches: dict[Value, int | None] = {}
        self.loads: defaultdict[int, list[Value]] = defaultdict(list)
        self.tests: defaultdict[int, list[Value]] = defaultdict(list)
        self.written: set[object] = set()
        self.replaced: dict[Value, Value] = {}
        self.builder = Builder(code, int_type)
        self._rebuild(code, TRUE, 0, {})

    @property
    def loaded_words(self) -> int:
        """The registers that the head's loads of global memory fill."""
        return sum(words(value.type) for batch in self.loads.values() for value in batch)

    def _rebuild(self, region: Region, path: Value | None, first: int, passed: _Passed) -> None:
        """`path` says whether the region runs, and is None if the head cannot tell.

        The region's loads are safe only from the batch `first` on.
        """
        old, region.ops = region.ops, []
        self.batches.update(dict.fromkeys(region.parameters))
        with self.builder.inside(region):
            self._visit(old, path, first, dict(passed))

    def _visit(self, code: Sequence[Op], path: Value | None, first: int, passed: _Passed) -> None:
        builder = self.builder
        for op in code:
            op.operands = [self.replaced.get(each, each) for each in op.operands]
            builder.location, batch = op.location, None
            if op.code.effect is Effect.NONE or op.code is machine.unanimous:
                batch = self._batch(*op.operands)
            elif op.code is ops.load:
                batch = self._load(op, path, first, passed)
            elif op.code.effect is Effect.WRITE:
                self.written.add(op.buffer.alias_key)
                if op.code is ops.store:
                    op.operands[1], _ = self._unless_passed(op.operands[1], passed)
            elif op.code is ops.require or is_versioned(op):
                if (after := self._test(op.operands[0], path, first)) is not None:
                    passed.update(dict.fromkeys(conjuncts(op.operands[0]), after))
                    if op.regions:
                        *fast, end = op.regions[0].ops
                        self._visit(fast, path, after, passed)
                        results = (self.replaced.get(each, each) for each in end.operands)
                        self.replaced.update(zip(op.results, results, strict=True))
                    continue
            if op.regions:
                self._nested(op, path, first, passed)
            self.batches.update(dict.fromkeys(op.results, batch))
            builder.append(op)

    def _nested(self, op: Op, path: Value | None, first: int, passed: _Passed) -> None:
        paths: list[Value | None] = [None] * len(op.regions)
        if op.code is ops.if_:
            op.operands[0], after = self._unless_passed(op.operands[0], passed)
            first, condition = max(first, after), op.operands[0]
            if path is not None and self._batch(condition) is not None:
                opposite = self._emit(ops.not_, condition)
                paths = [self._emit(ops.and_, path, each) for each in (condition, opposite)]
        for region, inner in zip(op.regions, paths, strict=True):
            self._rebuild(region, inner, first, passed)

    def _load(self, op: Op, path: Value | None, first: int, passed: _Passed) -> int | None:
        op.operands[1], after = self._unless_passed(op.operands[1], passed)
        may_change = op.buffer.alias_key in self.written and op not in self.independent
        if path is None or may_change or op.operands[1].type is not types.boolean:
            return None
        if (batch := self._batch(*op.operands, path)) is None:
            return None
        op.operands[1] = self._emit(ops.and_, path, op.operands[1])
        batch = max(batch, first, after)
        if op.buffer.space is Space.GLOBAL:  # Other memory answers too soon to be worth registers.
            self.loads[batch].append(op.result)
        return batch

    def _test(self, condition: Value, path: Value | None, first: int) -> int | None:
        """Add a test to the head if it can be, and give the first batch that can rely on it."""
        if path is None or self._batch(condition) is None:
            return None
        if condition.source and condition.source.code is machine.unanimous:
            tests = [
                self._without_late_excuses(each) for each in conjuncts(condition.source.operands[0])
            ]
        else:
            tests = [condition]
        earliest = first
        for test in tests:
            if path is not TRUE:
                test = self._without_late_excuses(
                    self._emit(ops.or_, test, self._emit(ops.not_, path))
                )
            batch = max(self._batch(test) or 0, earliest)
            self.tests[batch].append(test)
            first = max(first, batch + 1)
        return first

    def _without_late_excuses(self, test: Value) -> Value:
        """Strengthen "it holds, or its branch is not taken" where the branch needs later loads.

        Such a branch is hardly what keeps the index in bounds, and a test that fails needlessly
        only costs time.
        """
        while test.source and test.source.code is ops.or_:
            holds, excuse = test.source.operands
            if (self._batch(holds) or 0) >= (self._batch(excuse) or 0):
                break
            test = holds
        return test

    def _unless_passed(self, guard: Value, passed: _Passed) -> tuple[Value, int]:
        """What is left of a guard once the tests have passed, and the batch from which that is."""
        parts = conjuncts(guard)
        if passed.keys().isdisjoint(parts):
            return guard, 0
        rest: Value = TRUE
        for part in parts:
            rest = rest if part in passed else self._emit(ops.and_, rest, part)
        return rest, max(passed.get(part, 0) for part in parts)

    def _emit(self, code: Opcode, *operands: Value) -> Value:
        if code is ops.and_ and TRUE in operands:
            return operands[operands[0] is TRUE]
        value = self.builder.emit(code, *operands)
        self.batches[value] = self._batch(*operands)
        return value

    def _batch(self, *values: Value) -> int | None:
        latest = 0
        for value in values:
            if (batch := self.batches.get(value, 0)) is None:
                return None
            latest = max(latest, batch)
        return latest

    def emit(self, builder: Builder, failed: Sequence[Value]) -> Sequence[Value]:
        """Append the code. Gives what it yields, or the values `failed` if a test fails."""
        order = {op: number for number, op in enumerate(self.code.walk())}
        last, moved = max([*self.loads, *self.tests], default=-1), set[Op]()

        def from_batch(batch: int) -> Sequence[Value]:
            if batch > last:
                remove(self.code, moved)
                builder.region.ops += self.code.ops[:-1]
                return self.code.terminator.operands
            pending, needed = [*self.loads[batch], *self.tests[batch]], []
            for value in pending:  # The list grows as it is read.
                if (op := value.source) and op in order and op not in moved:
                    moved.add(op)
                    needed.append(op)
                    pending += op.operands
            builder.region.ops += sorted(needed, key=order.__getitem__)
            if not self.tests[batch]:
                return from_batch(batch + 1)
            holds = all_of(builder, self.tests[batch])
            return builder.branch(holds, lambda: from_batch(batch + 1), lambda: failed, Flag.LIKELY)

        return from_batch(0)


def remove(region: Region, unwanted: Collection[Op]) -> None:
    region.ops = [op for op in region.ops if op not in unwanted]
    for op in region.ops:
        for inner in op.regions:
            remove(inner, unwanted)
