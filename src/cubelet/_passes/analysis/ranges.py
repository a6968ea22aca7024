"""Range analysis: an interval for each integer, and the inequalities known between integers.

Facts are about mathematical values, so an operation that might overflow gives no fact.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager

from cubelet._ir import ops
from cubelet._ir.nodes import Constant, Kernel, Op, Parameter, Value

Interval = tuple[int, int]

# How many recorded comparisons a proof may chain, and how many it tries for each value.
_PROOF_DEPTH = 4
_PROOF_WIDTH = 6


class Ranges:
    """Call `define` on operations in program order, and enter each branch under `assuming`."""

    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel
        # A launch is not empty, and `int` holds its number of units.
        self.longest = kernel.int_type.maximum // math.prod(kernel.cube_dim or ())
        self.intervals: dict[Value, Interval] = dict.fromkeys(kernel.extents, (1, self.longest))
        self.intervals |= {each: (each.known,) * 2 for each in kernel.extents if each.known}
        self.bounds: dict[Value, tuple[tuple[Value, int], ...]] = {}  # value <= other + slack
        self.truths: dict[Value, bool] = {}
        self.undo: list[tuple[Value, Interval, tuple[tuple[Value, int], ...]]] = []

    def interval(self, value: Value) -> Interval:
        if isinstance(value, Constant):
            return value.value, value.value
        if value in self.intervals:
            return self.intervals[value]
        is_length = isinstance(value, Parameter) and value.is_length
        return 0 if is_length else value.type.minimum, value.type.maximum

    def at_most(self, left: Value, right: Value, slack: int = 0, depth: int = _PROOF_DEPTH) -> bool:
        """Whether `left <= right + slack` for certain."""
        if left is right:
            return slack >= 0
        if self.interval(left)[1] <= self.interval(right)[0] + slack:
            return True
        return depth > 0 and any(
            self.at_most(other, right, slack - margin, depth - 1)
            for other, margin in self.bounds.get(left, ())
        )

    def decide(self, test: Op) -> bool | None:
        """The outcome of a comparison of integers, if it is certain."""
        left, right = test.operands
        if test.code is ops.in_bounds:
            if self.interval(left)[0] >= 0 and self.at_most(left, right, -1):
                return True
            return None
        if test.code in (ops.eq, ops.ne):
            differ = self.at_most(left, right, -1) or self.at_most(right, left, -1)
            return test.code is ops.ne if differ else None
        low, high, slack = _as_at_most(test)
        if self.at_most(low, high, slack):
            return True
        return False if self.at_most(high, low, -1 - slack) else None

    @contextmanager
    def assuming(self, condition: Value, truth: bool) -> Iterator[None]:
        undo_count, truth_count = len(self.undo), len(self.truths)
        self._learn(condition, truth)
        yield
        while len(self.undo) > undo_count:
            value, self.intervals[value], self.bounds[value] = self.undo.pop()
        while len(self.truths) > truth_count:
            self.truths.popitem()

    def _learn(self, condition: Value, truth: bool) -> None:
        pending = [(condition, truth)]
        while pending:
            condition, truth = pending.pop()
            if condition in self.truths:
                continue
            self.truths[condition] = truth
            test = condition.source
            if test is None:
                continue
            if test.code is ops.not_:
                pending.append((test.operands[0], not truth))
            elif test.code is (ops.and_ if truth else ops.or_):
                pending += [(operand, truth) for operand in test.operands]
            elif is_comparison(test):
                self._learn_comparison(test, truth)

    def _learn_comparison(self, test: Op, truth: bool) -> None:
        left, right = test.operands
        if test.code is ops.in_bounds:
            if truth:
                self._relate(Constant(0, left.type), left, 0)
                self._relate(left, right, -1)
        elif test.code in (ops.eq, ops.ne):
            equal = truth == (test.code is ops.eq)
            for low, high in ((left, right), (right, left)):
                if equal or self.at_most(low, high):
                    self._relate(low, high, 0 if equal else -1)
        else:
            low, high, slack = _as_at_most(test)
            self._relate(*((low, high, slack) if truth else (high, low, -1 - slack)))

    def _relate(self, left: Value, right: Value, slack: int) -> None:
        """Record that `left <= right + slack`."""
        (left_low, left_high), (right_low, right_high) = self.interval(left), self.interval(right)
        if not isinstance(left, Constant):
            known = self.bounds.get(left, ())
            self.undo.append((left, (left_low, left_high), known))
            self.intervals[left] = left_low, max(left_low, min(left_high, right_high + slack))
            if not isinstance(right, Constant):
                self.bounds[left] = ((right, slack), *known[: _PROOF_WIDTH - 1])
        if not isinstance(right, Constant):
            self.undo.append((right, (right_low, right_high), self.bounds.get(right, ())))
            self.intervals[right] = min(right_high, max(right_low, left_low - slack)), right_high

    def define(self, op: Op) -> None:
        """Learn about the result of an operation on integer scalars."""
        result, operands = op.result, op.operands
        low, high = self._evaluate(op) or (-math.inf, math.inf)
        if not result.type.minimum <= low <= high <= result.type.maximum:
            return
        self.intervals[result] = int(low), int(high)
        if op.code in (ops.index, ops.cube_position):
            self._relate(result, self.kernel.extents[op.detail_as(int)], -1)
        elif op.code is ops.within:
            self._relate(operands[1], result, 0)
            self._relate(result, operands[2], -1)
        elif op.code in (ops.add, ops.saturating_add):
            for base, amount in (operands, operands[::-1]):
                self._relate(result, base, self.interval(amount)[1])
            if isinstance(operands[1], Constant):
                self._relate(operands[0], result, -operands[1].value)
        elif op.code is ops.sub:
            self._relate(result, operands[0], -self.interval(operands[1])[0])
        elif op.code is ops.min_:
            for operand in operands:
                self._relate(result, operand, 0)
        elif op.code is ops.max_:
            for larger, smaller in (operands, operands[::-1]):
                self._relate(larger, result, 0)
                for other, slack in ((larger, 0), *self.bounds.get(larger, ())):
                    if self.at_most(smaller, other, slack):
                        self._relate(result, other, slack)
        elif op.code is ops.floor_mod:
            self._relate(result, operands[1], -1)
        elif op.code is ops.cast and operands[0].type.is_integer:
            self._relate(result, operands[0], 0)
            self._relate(operands[0], result, 0)
        elif op.code in (ops.shift_right, ops.floor_div) and low >= 0:
            if self.interval(operands[0])[0] >= 0:
                self._relate(result, operands[0], 0)

    def _evaluate(self, op: Op) -> Interval | None:
        """The interval of the result if nothing wraps."""
        code, type = op.code, op.result.type
        if code is ops.unit_position:
            assert self.kernel.cube_dim is not None
            dims = self.kernel.cube_dim
            return 0, (math.prod(dims) if op.axis is None else dims[op.axis]) - 1
        if code in (ops.index, ops.cube_position):
            return 0, self.longest - 1
        if code in (ops.count_ones, ops.leading_zeros, ops.trailing_zeros):
            return 0, type.bits
        if not code.per_lane or any(operand.type.is_float for operand in op.operands):
            return None
        given = [self.interval(operand) for operand in op.operands]
        (a, b), (c, d) = given[0], given[-1]
        match code:
            case ops.cast:
                return a, b
            case ops.within:
                return given[1][0], max(given[1][0], d - 1)
            case ops.add | ops.saturating_add:
                return a + c, b + d
            case ops.sub:
                return a - d, b - c
            case ops.neg:
                return -b, -a
            case ops.abs_:
                return max(0, a, -b), max(-a, b)
            case ops.mul:
                return _hull(a * c, a * d, b * c, b * d)
            case ops.min_:
                return min(a, c), min(b, d)
            case ops.max_:
                return max(a, c), max(b, d)
            case ops.select:
                return _hull(*given[1], c, d)
            case ops.floor_div if c > 0:
                return _hull(a // c, a // d, b // c, b // d)
            case ops.trunc_div if a >= 0 and c > 0:
                return a // d, b // c
            case ops.floor_mod if c > 0:
                return 0, d - 1
            case ops.trunc_mod if a >= 0 and c > 0:
                return 0, min(b, d - 1)
            case ops.shift_right if 0 <= c <= d < type.bits:
                return _hull(a >> c, a >> d, b >> c, b >> d)
            case ops.shift_left if 0 <= c <= d < type.bits:
                return _hull(a << c, a << d, b << c, b << d)
            case ops.and_ if a >= 0 or c >= 0:
                return 0, min(high for low, high in given if low >= 0)
            case ops.or_ | ops.xor if a >= 0 and c >= 0:
                return 0, (1 << max(b, d).bit_length()) - 1
        return None


def _hull(*numbers: int) -> Interval:
    return min(numbers), max(numbers)


def is_comparison(op: Op) -> bool:
    """Whether the operation compares integer scalars, the only values that are tracked."""
    return op.code in ops.COMPARISONS and is_tracked(op.operands[0])


def is_tracked(value: Value) -> bool:
    return value.type.is_integer and not value.type.is_vector


def _as_at_most(test: Op) -> tuple[Value, Value, int]:
    left, right = test.operands if test.code in (ops.lt, ops.le) else test.operands[::-1]
    return left, right, -1 if test.code in (ops.lt, ops.gt) else 0
