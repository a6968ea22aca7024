"""Gives the units that are far from an array's edge a copy of the kernel without tests for it.

A padded convolution asks at each tap whether `0 <= i + k < n`. That holds for every tap if it holds
for the two extreme ones, which is the same reasoning that decides bounds checks early.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import reduce

from cubelet._ir import ops
from cubelet._ir.builder import FALSE, TRUE, Builder
from cubelet._ir.nodes import Flag, Kernel, Op, Region, Value
from cubelet._ir.rewriting import clone
from cubelet._passes.optimise.dead_code import remove_dead_code
from cubelet._passes.optimise.early_checks.plan import Plan
from cubelet._passes.optimise.simplify import simplify

_ORDERINGS = (ops.lt, ops.le, ops.gt, ops.ge)
# The fewest branches to remove, of which one in a loop is enough, and the longest kernel to copy.
_FEWEST = 4
_LONGEST = 600


def split_off_interior(kernel: Kernel) -> None:
    branches = list(_loading_branches(kernel.body, 1)) if kernel.rank else []
    if sum(weight for *_, weight in branches) < _FEWEST:
        return
    plan = Plan(kernel.body.ops, kernel.int_type, {})
    outcomes: dict[Value, bool] = {}
    gain = 0
    for condition, truth, weight in branches if plan.size <= _LONGEST else ():
        found = {test: way for test, way in _parts(condition, truth) if _is_edge_test(test, plan)}
        outcomes |= found
        gain += weight * bool(found)
    if gain < _FEWEST:
        return
    general, kernel.body = kernel.body, Region()
    builder = Builder(kernel.body, kernel.int_type)
    builder.location = kernel.location
    tests = [each for test, way in outcomes.items() for each in _always(builder, plan, test, way)]
    copies: dict[Value, Value] = {}
    interior = clone(general, copies)
    known = {copies[test]: TRUE if way else FALSE for test, way in outcomes.items()}
    for op in interior.walk():
        op.operands = [known.get(each, each) for each in op.operands]
    is_inside = reduce(lambda a, b: builder.emit(ops.and_, a, b), tests)
    sides = interior, general
    builder.append(Op(ops.if_, [is_inside], (), None, Flag.INTERIOR, kernel.location, sides))
    builder.do(ops.yield_)
    simplify(kernel)
    remove_dead_code(kernel)


def _loading_branches(region: Region, weight: int) -> Iterator[tuple[Value, bool, int]]:
    """For each `if` that loads on just one side: its condition, that side, and a weight."""
    for op in region.ops:
        if op.code is ops.if_:
            first, second = (any(o.code is ops.load for o in side.walk()) for side in op.regions)
            if first != second:
                yield op.operands[0], first, weight
        for inner in op.regions:
            yield from _loading_branches(inner, _FEWEST if op.code is ops.loop else weight)


def _parts(condition: Value, truth: bool, depth: int = 8) -> Iterator[tuple[Value, bool]]:
    """The tests that must each have some outcome for a condition to have this one."""
    op = condition.source if depth else None
    if op and op.code is ops.not_:
        yield from _parts(op.operands[0], not truth, depth - 1)
    elif op and op.code is (ops.and_ if truth else ops.or_):
        for operand in op.operands:
            yield from _parts(operand, truth, depth - 1)
    else:
        yield condition, truth


def _is_edge_test(test: Value, plan: Plan) -> bool:
    """Whether it compares a position near the unit's own with a bound."""
    op = test.source
    if op is None or op.code not in _ORDERINGS or op.operands[0].type is not plan.int_type:
        return False
    left, right = map(_axes, op.operands)
    if left == right:  # as in the test that `range(i - 1, i + 2)` is not empty
        return bool(left) and plan.is_known(test)
    position, bound = op.operands if left else op.operands[::-1]
    return not (left and right) and plan.is_known(bound) and plan.is_affine(position)


def _axes(value: Value, depth: int = 8) -> frozenset[object]:
    """The axes whose indices go into a value, or into the bounds of a counter."""
    op = value.source
    if op is None or not depth or not (op.code.per_lane or op.code is ops.index):
        return frozenset()
    if op.code is ops.index:
        return frozenset({op.detail})
    return frozenset().union(*(_axes(each, depth - 1) for each in op.operands))


def _always(builder: Builder, plan: Plan, test: Value, truth: bool) -> list[Value]:
    """Conditions, computed ahead of the kernel, under which the test always has this outcome."""
    op, conditions = test.source, list[Value]()
    assert op is not None
    if plan.is_known(test):
        outcomes = [plan.early(builder, test)]
    else:
        left, right = (plan.ends(builder, each, conditions) for each in op.operands)
        outcomes = [builder.emit(op.code, *pair) for pair in zip(left, right, strict=True)]
    return conditions + [each if truth else builder.emit(ops.not_, each) for each in outcomes]
