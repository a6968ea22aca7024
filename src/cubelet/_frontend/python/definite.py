"""Definite assignment for `:=`: variables that have a value only where a test came out one way.

After `i < n and (v := x[i]) > 0`, reading `v` is an error, except on the paths where that
expression was true. The variable holds a `Conditional`, and a branch on the test replaces it.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from cubelet._frontend.building import merge_types
from cubelet._frontend.building.values import NOTHING, Number, Object, Truth, Unusable
from cubelet._frontend.python.context import Context
from cubelet._ir import ops
from cubelet._ir.builder import zero
from cubelet._ir.nodes import Op, Value
from cubelet._records import dataclass


@dataclass(frozen=True, eq=False, slots=True)
class Case:
    """The variable holds `value` wherever `test` is `outcome`."""

    test: Value
    outcome: bool
    value: Object


@dataclass(frozen=True, eq=False, slots=True)
class Conditional(Unusable):
    cases: tuple[Case, ...]


def assume(context: Context, test: Truth, outcome: bool) -> None:
    """For the rest of the current region, give variables the values that this outcome implies."""
    if isinstance(test, Value):
        for frame, name in context.conditional.get(_without_not(test, outcome)[0], ()):
            state = frame.variables.get(name)
            if (value := _given(state, test, outcome)) is not state:
                frame.variables[name] = value
                context.assumed.append((frame, name, state, value))


def retract(context: Context, kept: int) -> None:
    """Undo all but the first `kept` assumptions, for variables not assigned since."""
    while len(context.assumed) > kept:
        frame, name, state, value = context.assumed.pop()
        if frame.variables[name] is value:
            frame.variables[name] = state


def merged(problem: Unusable, arriving: Sequence[Object]) -> Unusable:
    """Give an unusable variable's state after a merge, with the cases that hold on every path."""
    first = next((each for each in arriving if isinstance(each, Conditional)), None)
    cases = tuple(
        case
        for case in (first.cases if first else ())
        if all(each is case.value or case in _cases(each) for each in arriving)
    )
    return Conditional(problem.problem, cases) if cases else without_cases(problem)


def without_cases(problem: Unusable) -> Unusable:
    return Unusable(problem.problem) if isinstance(problem, Conditional) else problem


def add_cases(
    context: Context, op: Op, name: str, results: Sequence[Object], arriving: Sequence[Object]
) -> None:
    """Note which outcomes of a short circuit give `name` a value, and pass that out of the `if`.

    `results` and `arriving` are the truth and the variable on each side.
    """
    frame, test = context.frame, op.results[0]
    for outcome in (True, False):
        values = [
            _given(state, result.value, outcome)
            if isinstance(result, Number)
            else (state if result is outcome else NOTHING)
            for result, state in zip(results, arriving, strict=True)
        ]
        first, *others = [each for each in values if each is not NOTHING]
        merge_type = merge_types.of_region_result(context, first)
        for value in others:
            merge_type = merge_types.widen(context, merge_type, value, in_expression=True)
        if isinstance(merge_type, Unusable):
            continue
        for region, value in zip(op.regions, values, strict=True):
            end = region.ops.pop()
            with context.inside(region):
                end.operands += merge_types.flatten(context, merge_type, value)
                context.append(end)
        known = len(op.results)
        case = Case(test, outcome, merge_types.rebuild(context, merge_type, op.add_result))
        context.provisional += [(op, place) for place in range(known, len(op.results))]
        state = frame.variables[name]
        frame.variables[name] = Conditional(state.problem, (*_cases(state), case))
        context.conditional.setdefault(test, []).append((frame, name))


def drop_unread(context: Context) -> None:
    """Zero the provisional results that nothing read, since a use keeps a product from fusing."""
    if not context.provisional:
        return
    uses = Counter(operand for op in context.kernel.walk() for operand in op.operands)
    for op, place in reversed(context.provisional):
        for region in op.regions if not uses[op.results[place]] else ():
            operands = region.terminator.operands
            uses[operands[place]] -= 1
            operands[place] = zero(op.results[place].type)


def _cases(state: Object) -> tuple[Case, ...]:
    return state.cases if isinstance(state, Conditional) else ()


def _without_not(test: Value, outcome: bool) -> tuple[Value, bool]:
    while test.source and test.source.code is ops.not_:
        test, outcome = test.source.operands[0], not outcome
    return test, outcome


def _given(state: Object, test: Value, outcome: bool) -> Object:
    known = _without_not(test, outcome)
    return next((each.value for each in _cases(state) if (each.test, each.outcome) == known), state)
