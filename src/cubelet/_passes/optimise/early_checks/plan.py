"""Finds the checks in a segment of code that can be decided before it, and builds that test.

An index that is affine in loop counters is in bounds throughout if its two extremes are. So is
one that is clamped or divided by a constant on the way, since that is monotonic too.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

from cubelet._ir import ops, types
from cubelet._ir.builder import TRUE, Builder, constant
from cubelet._ir.nodes import Constant, Flag, Op, Region, Value
from cubelet._ir.opcode import Effect
from cubelet._ir.rewriting import clone_op
from cubelet._ir.types import Type
from cubelet._passes.analysis.counters import Counter, find_counter
from cubelet._passes.optimise.folding import identity

Path = tuple[tuple[Value, bool], ...]
"""The conditions of the branches that lead to a check, each with the value that it must have."""
_Keys = set[object]

# The longest chain of arithmetic that the test recomputes, and the most terms in one condition.
_DEEPEST = 24
_QUOTIENTS = (ops.shift_right, ops.floor_div)
_MONOTONIC = (ops.min_, ops.max_, *_QUOTIENTS)


class Plan:
    """The checks of one segment that a test before it can decide, and the code of that test."""

    def __init__(
        self, segment: Sequence[Op], int_type: Type, counters: dict[Value, Counter]
    ) -> None:
        self.int_type = int_type
        self.zero = constant(0, int_type)
        self.size = 0
        self.gain = 0
        # For each value of the segment: the length of the chain of arithmetic that computes it,
        # or None if it cannot be computed before the segment.
        self.depths: dict[Value, int | None] = {}
        self.counters = counters
        self.decided: dict[Op, set[Value]] = {}
        self.tests: dict[Path, dict[Value, None]] = {}
        # For each path, index and length: the least and greatest constant added to the index.
        self.spans: dict[Path, dict[tuple[Value, Value], tuple[int, int]]] = {}
        self.copies: dict[Value, Value] = {}
        self._scan(segment, (), False)

    @property
    def is_worthwhile(self) -> bool:
        return self.gain >= 2

    def is_known(self, value: Value) -> bool:
        """Whether it can be computed before the segment."""
        return self.depths.get(value, 0) is not None

    def _scan(
        self, sequence: Sequence[Op], path: Path | None, is_in_loop: bool, only: _Keys | None = None
    ) -> None:
        """Inside a branch that is not known in advance, `only` has the tests of both its sides."""
        for op in sequence:
            self.size += 1
            depth = None
            is_pure = op.code.effect is Effect.NONE and op.result not in self.counters
            if is_pure and all(map(self.is_known, op.operands)):
                depth = 1 + max((self.depths.get(each) or 0 for each in op.operands), default=0)
            self.depths.update(
                dict.fromkeys(op.results, depth if (depth or 0) < _DEEPEST else None)
            )
            if op.code is ops.require and path is not None:
                self._consider(op, path, is_in_loop, only)
            elif op.code is ops.loop:
                self.depths.update(dict.fromkeys(op.regions[0].parameters))
                self._add_counter(op)
                self._scan(op.regions[0].ops, path, True, only)
            elif op.code is ops.if_:
                self._scan_branch(op, path, is_in_loop, only)

    def _scan_branch(self, op: Op, path: Path | None, is_in_loop: bool, only: _Keys | None) -> None:
        (condition,) = op.operands
        # A unit may pass up an interior branch.
        is_known = only is None and self.is_known(condition) and not op.flags & Flag.INTERIOR
        if path is not None and not is_known and only is None:
            only = _tested_on_both_sides(op)
            path = path if only else None
        for region, truth in zip(op.regions, (True, False), strict=True):
            inner = (*path, (condition, truth)) if path is not None and is_known else path
            self._scan(region.ops, inner, is_in_loop, only)

    def _add_counter(self, loop: Op) -> None:
        if counter := find_counter(loop):
            inner = {result for each in loop.regions[0].ops for result in each.results}
            bounds = counter.low, counter.high, counter.step
            if all(self.is_known(each) and each not in inner for each in bounds):
                self.counters[counter.value] = counter

    def _consider(self, check: Op, path: Path, is_in_loop: bool, only: _Keys | None) -> None:
        decided = set()
        for test in conjuncts(check.operands[0]):
            if only is not None and _key(test) not in only:
                continue
            match test.source:
                case Op(ops.in_bounds, [index, length]) if self._is_confined(index, length):
                    if not self.is_known(length):
                        continue
                    spans = self.spans.setdefault(path, {})
                    spans[self.zero, length] = 0, 0
                case Op(ops.in_bounds, [index, length]) if index.type is self.int_type:
                    base, amount = _without_constant(index)
                    if not (self.is_known(length) and self.is_affine(base)):
                        continue
                    spans = self.spans.setdefault(path, {})
                    least, most = spans.get((base, length), (amount, amount))
                    spans[base, length] = min(least, amount), max(most, amount)
                case _ if self.is_known(test) and not isinstance(test, Constant):
                    self.tests.setdefault(path, {})[test] = None
                case _:
                    continue
            decided.add(test)
        if decided:
            self.decided[check] = decided
            self.gain += 2 if is_in_loop else 1

    def _is_confined(self, index: Value, length: Value) -> bool:
        """Whether it is wrapped or clamped to the array, and so in bounds unless that is empty."""

        def is_last(value: Value) -> bool:
            match value.source:
                case Op(ops.add, [base, Constant(-1)]):
                    return base is length
            return False

        match index.source if index.type is self.int_type else None:
            case Op(ops.floor_mod, [_, divisor]):
                return divisor is length
            case Op(ops.min_, [Value(source=Op(ops.max_, bounds)), last]):
                return is_last(last) and any(map(_is_zero, bounds))
            case Op(ops.max_, [first, Value(source=Op(ops.min_, bounds))]) if _is_zero(first):
                return any(map(is_last, bounds))
            case Op(ops.max_, [Value(source=Op(ops.min_, bounds)), first]):
                return _is_zero(first) and any(map(is_last, bounds))
        return False

    def is_affine(self, index: Value) -> bool:
        """Whether its extremes are exactly at the ends of its loops, and can be computed."""
        found = self._counters_in(index, 0)
        if found is None or len(set(found[0])) < len(found[0]):
            return False
        return not self._needs_wide(index) or (self.int_type is types.i32 and found[1] <= 63)

    def _needs_wide(self, index: Value) -> bool:
        """Whether its extremes must be computed in 64 bits.

        With one counter and only sums they need not, since overflow puts them out of order.
        """
        counters, _ = self._counters_in(index, 0) or ([], 0)
        return len(counters) > 1 or self._is_scaled(index)

    def _is_scaled(self, value: Value) -> bool:
        if self.is_known(value) or value in self.counters or value.source is None:
            return False
        code, operands = value.source.code, value.source.operands
        return code is ops.mul or code in _MONOTONIC or any(map(self._is_scaled, operands))

    def _counters_in(self, value: Value, depth: int) -> tuple[list[Value], int] | None:
        """The counters in an affine value and a bound on its exact bit length, or else None."""
        if isinstance(value, Constant):
            return [], int(value.value).bit_length()
        if self.is_known(value) or value in self.counters:
            return [value] * (value in self.counters), value.type.bits - 1
        op = value.source
        if op is None or op.code not in (ops.add, ops.sub, ops.mul, *_MONOTONIC) or depth > 6:
            return None
        divisor = op.operands[1]
        if op.code in _QUOTIENTS and not (isinstance(divisor, Constant) and divisor.value > 0):
            return None
        left, right = (self._counters_in(operand, depth + 1) for operand in op.operands)
        if left is None or right is None or (op.code is ops.mul and left[0] and right[0]):
            return None
        bits = left[1] + right[1] if op.code is ops.mul else max(left[1], right[1]) + 1
        return left[0] + right[0], bits

    def early(self, builder: Builder, value: Value) -> Value:
        """Recompute a known value at the builder's position, before the segment."""
        if value in self.depths and value not in self.copies:
            assert value.source is not None
            for operand in value.source.operands:
                self.early(builder, operand)
            builder.append(clone_op(value.source, self.copies))
        return self.copies.get(value, value)

    def emit_test(self, builder: Builder) -> Value:
        """True if none of the decided checks will fail."""
        emit = builder.emit
        safe: list[Value] = [TRUE]
        for path in self.tests | self.spans:
            tests = [self.early(builder, test) for test in self.tests.get(path, ())]
            for (base, length), amounts in self.spans.get(path, {}).items():
                tests += self._span_tests(builder, base, length, amounts)
            holds = reduce(lambda a, b: emit(ops.and_, a, b), tests)
            for condition, truth in path:
                taken = self.early(builder, condition)
                holds = emit(ops.or_, holds, emit(ops.not_, taken) if truth else taken)
            safe.append(holds)
        return reduce(lambda a, b: emit(ops.and_, a, b), safe)

    def _span_tests(
        self, builder: Builder, base: Value, length: Value, amounts: tuple[int, int]
    ) -> list[Value]:
        emit, varies = builder.emit, not self.is_known(base)
        type = types.i64 if varies and self._needs_wide(base) else base.type
        tests: list[Value] = []
        low, high = self._extremes(builder, base, type, tests)
        length = builder.cast(self.early(builder, length), type)
        ends = [
            emit(ops.add, end, amount) for end, amount in zip((low, high), amounts, strict=True)
        ]
        tests += [emit(ops.in_bounds, end, length) for end in ends]
        if varies and type is base.type:
            tests += [emit(ops.le, *ends), emit(ops.ge, emit(ops.sub, high, low), 0)]
        return tests

    def ends(self, builder: Builder, value: Value, tests: list[Value]) -> tuple[Value, Value]:
        """An affine value's extremes, in its own type. Adds to `tests` that it never wraps."""
        emit, type = builder.emit, types.i64 if self._needs_wide(value) else value.type
        low, high = self._extremes(builder, value, type, tests)
        if type is not value.type:
            tests += [emit(ops.ge, low, value.type.minimum), emit(ops.le, high, value.type.maximum)]
        elif low is not high:
            tests.append(emit(ops.le, low, high))
        return builder.cast(low, value.type), builder.cast(high, value.type)

    def _extremes(
        self, builder: Builder, value: Value, type: Type, tests: list[Value]
    ) -> tuple[Value, Value]:
        """The least and greatest values, which are right if what this adds to `tests` holds."""
        emit = builder.emit
        if self.is_known(value):
            exact = builder.cast(self.early(builder, value), type)
            return exact, exact
        if value in self.counters:
            low, high = self._counter_ends(builder, self.counters[value])
            return builder.cast(low, type), builder.cast(high, type)
        assert value.source is not None
        code, operands = value.source.code, value.source.operands
        (a, b), (c, d) = (self._extremes(builder, each, type, tests) for each in operands)
        if code in _MONOTONIC:
            # A clamp or a quotient would hide that its operand had wrapped.
            for operand, least, most in zip(operands, (a, c), (b, d), strict=True):
                if not self.is_known(operand):
                    tests.append(emit(ops.ge, least, value.type.minimum))
                    tests.append(emit(ops.le, most, value.type.maximum))
            return emit(code, a, c), emit(code, b, d)
        if code is ops.add:
            return emit(ops.add, a, c), emit(ops.add, b, d)
        if code is ops.sub:
            return emit(ops.sub, a, d), emit(ops.sub, b, c)
        products = emit(ops.mul, a, c), emit(ops.mul, b, d)
        return emit(ops.min_, *products), emit(ops.max_, *products)

    def _counter_ends(self, builder: Builder, counter: Counter) -> tuple[Value, Value]:
        """The least and greatest values that the counter really takes."""
        emit, unsigned = builder.emit, counter.low.type.unsigned
        low, high, step = (
            self.early(builder, v) for v in (counter.low, counter.high, counter.step)
        )
        last = emit(ops.sub, high, 1)
        span = builder.cast(emit(ops.sub, last, low), unsigned)
        stride = builder.cast(emit(ops.abs_, step), unsigned)
        unreached = builder.cast(emit(ops.trunc_mod, span, stride), low.type)
        is_rising = emit(ops.gt, step, 0)
        return (
            emit(ops.select, is_rising, low, emit(ops.add, low, unreached)),
            emit(ops.select, is_rising, emit(ops.sub, last, unreached), last),
        )

    def remove_checks(self, region: Region, holding: frozenset[Value] = frozenset()) -> None:
        """Within the fast copy, take the decided tests out of every condition after them."""
        old, region.ops = region.ops, []
        builder, held = Builder(region, self.int_type), set(holding)
        for op in old:
            held |= self.decided.get(op, set())
            for position, operand in enumerate(op.operands):
                if operand.type is types.boolean and held and op.code is not ops.and_:
                    parts = conjuncts(operand)
                    if not held.isdisjoint(parts):
                        builder.location, left = op.location, [p for p in parts if p not in held]
                        rest = reduce(lambda a, b: builder.emit(ops.and_, a, b), left or [TRUE])
                        op.operands[position] = rest
            for inner in op.regions:
                self.remove_checks(inner, frozenset(held))
            if not (op.code is ops.require and op.operands[0] is TRUE):
                region.ops.append(op)


def _key(test: Value) -> object:
    """Equal for tests that are the same, though each side of a branch computes its own."""
    if test.source is None or test.source.code is not ops.in_bounds:
        return test
    index, length = test.source.operands
    base, amount = _without_constant(index)
    return identity(base), amount, identity(length)


def _tested_on_both_sides(branch: Op) -> _Keys:
    sides: list[_Keys] = []
    for region in reversed(branch.regions):
        found: _Keys = set()
        sides.append(found)
        for op in region.ops:
            if op.code is ops.require:
                found.update(map(_key, conjuncts(op.operands[0])))
            elif op.code is ops.if_:
                found |= _tested_on_both_sides(op)
        if not found:
            return found
    return sides[0] & sides[1]


def conjuncts(condition: Value) -> list[Value]:
    found: list[Value] = []
    pending = [condition]
    while pending:
        value = pending.pop()
        if value.source and value.source.code is ops.and_ and len(found) + len(pending) < _DEEPEST:
            pending += value.source.operands[::-1]
        else:
            found.append(value)
    return found


def _is_zero(value: Value) -> bool:
    return isinstance(value, Constant) and value.value == 0


def _without_constant(index: Value) -> tuple[Value, int]:
    match index.source:
        case Op(ops.add, [base, Constant(int(amount))]) if abs(amount) < 1 << 24:
            return base, amount
    return index, 0
