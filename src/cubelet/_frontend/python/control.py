"""Builds structured control flow: `if` operations, and blocks that a jump can leave.

`break`, `continue` and `return` each become an `exit` from a `block`. Where paths join, the live
variables become the results of the `if` or the `block`.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import field
from functools import partial
from itertools import islice
from typing import NoReturn

from cubelet._frontend.building import merge_types
from cubelet._frontend.building.values import UNBOUND, Number, Object, Truth, Unusable
from cubelet._frontend.python import definite
from cubelet._frontend.python.context import Context, Frame, PathEnds
from cubelet._frontend.source.liveness import Changes
from cubelet._ir import ops
from cubelet._ir.nodes import Flag, Label, Op, Region, Undefined, Value
from cubelet._ir.types import Type, boolean
from cubelet._records import dataclass

Build = Callable[[], Object]
Arm = tuple[Callable[[], Truth], Build]

MOST_NESTED = 16
"""A longer `elif` chain becomes a flat block, since nesting it would overflow Python's stack."""


@dataclass(eq=False, slots=True)
class Jump:
    """A jump to the end of a block, with the variables of `frame` that are live there."""

    frame: Frame
    names: tuple[str, ...] = ()
    label: Label = field(default_factory=Label)


@dataclass(eq=False, slots=True)
class Edge:
    """One control-flow edge into a merge. `values` has its result, and then its variables."""

    region: Region
    values: list[Object]
    jump: Jump | None = None
    unassumed: list[Object] | None = None
    """`values` as they are without the assignments that `definite.assume` deduced on this path."""


def read(frame: Frame, names: Sequence[str]) -> list[Object]:
    return [frame.variables.get(name, UNBOUND) for name in names] if names else []


def write(frame: Frame, names: Sequence[str], values: Sequence[Object]) -> None:
    if names:
        frame.variables.update(zip(names, values, strict=True))


def named_variables(frame: Frame) -> dict[str, Object]:
    """Give the variables that `:=` assigns anywhere in the function, with their values."""
    names = frame.liveness.expression.assigned
    return dict(zip(names, read(frame, names), strict=True)) if names else {}


def forget_dead(frame: Frame, before: dict[str, Object], live: Sequence[str]) -> None:
    """Unbind dead variables, which may hold a value from a region that has ended.

    That matters for those that `:=` assigns, since every short circuit merges them all.
    """
    for name, value in before.items():
        now = frame.variables.get(name, UNBOUND)
        if name not in live and now is not value and not isinstance(now, Unusable):
            frame.variables[name] = UNBOUND


def follow(
    context: Context,
    region: Region,
    build: Build,
    names: Sequence[str],
    given: tuple[Truth, bool] = (True, True),
) -> Edge | None:
    """Build into `region`, and give the edge out of its end if that is reachable.

    `given` is the test that leads to the region, and its outcome.
    """
    frame, outer, location = context.frame, context.region, context.location
    context.region, assumed = region, len(context.assumed)
    definite.assume(context, *given)
    try:
        values = [build(), *read(frame, names)]
    except PathEnds:
        return None
    finally:
        context.region, context.location = outer, location
        definite.retract(context, assumed)
    return Edge(region, values, unassumed=[values[0], *read(frame, names)])


def close(context: Context, region: Region, types: Sequence[Type] = ()) -> None:
    """End a region that has no terminator yet, with results that nothing reads."""
    if not region.ops or region.terminator.code not in ops.TERMINATORS:
        region.ops.append(
            Op(ops.yield_, [Undefined(each) for each in types], location=context.location)
        )


def _splice(context: Context, region: Region) -> None:
    context.region.ops += region.ops
    if region.ops and region.terminator in context.exits:
        context.exits[region.terminator].region = context.region


def branch(
    context: Context,
    condition: Truth,
    then: Build,
    otherwise: Build,
    changes: Changes,
    flags: int = 0,
) -> Object:
    """Run one of two builders, and merge their results and the variables they assign."""
    if isinstance(condition, bool):
        return then() if condition else otherwise()
    frame = context.frame
    before, named = read(frame, changes.assigned), named_variables(frame)
    regions = [Region(), Region()]
    context.open_branches += 1
    try:
        first = follow(context, regions[0], then, changes.live, (condition, True))
        write(frame, changes.assigned, before)
        second = follow(context, regions[1], otherwise, changes.live, (condition, False))
    finally:
        context.open_branches -= 1
    forget_dead(
        frame, {name: named[name] for name in changes.assigned if name in named}, changes.live
    )
    op = Op(ops.if_, [condition], (), None, flags, context.location, regions)
    context.append(op)
    if first and second:
        starts = [merge_types.Fixed(value) for value in first.values]
        result = _merge(context, op, [first, second], starts, changes.live)
        if isinstance(result, Number) and result.type is boolean and result.value.source is op:
            results, *variables = zip(first.values, second.values, strict=True)
            for name, arriving in zip(changes.live, variables, strict=True):
                if isinstance(frame.variables[name], Unusable):
                    definite.add_cases(context, op, name, results, arriving)
        return result
    # When one side leaves, the other needs no branch round it, and nothing merges.
    stays = 0 if first else 1
    _splice(context, regions[stays])
    regions[stays] = Region()
    for region in regions:
        close(context, region)
    edge = first or second
    if edge is None:
        raise PathEnds
    write(frame, changes.live, edge.values[1:])
    definite.assume(context, condition, edge is first)
    return edge.values[0]


def expression_branch(context: Context, condition: Truth, then: Build, otherwise: Build) -> Object:
    """Build the branch of a conditional expression or a short circuit."""
    frame, scope = context.frame, context.frame.scope
    changes = scope.liveness.expression
    if frame is scope or not changes.assigned:
        result = branch(context, condition, then, otherwise, changes, Flag.EXPRESSION)
    else:  # the sides run in a comprehension, but what they assign is the function's

        def inside(build: Build) -> Object:
            with context.entering(frame):
                return build()

        with context.entering(scope):
            sides = partial(inside, then), partial(inside, otherwise)
            result = branch(context, condition, *sides, changes, Flag.EXPRESSION)
    if isinstance(result, Unusable):
        raise context.error(f"This expression {result.problem}")
    return result


def block(context: Context, jump: Jump, build: Build) -> Object:
    """Run a builder that may `leave` by `jump`, and merge all the ways out."""
    before = [None, *read(jump.frame, jump.names)]
    earlier, named = len(context.exits), named_variables(jump.frame)
    region = Region()
    end = follow(context, region, build, jump.names)
    if (
        end is None
        and region.ops
        and (last := context.exits.get(region.terminator))
        and last.jump is jump
    ):
        end = context.exits.pop(region.ops.pop())
        if region.ops and region.terminator.code is ops.retire:
            region.ops.pop()
    exits = []
    if len(context.exits) > earlier:
        recent = islice(reversed(context.exits.items()), len(context.exits) - earlier)
        exits = [op for op, edge in recent if edge.jump is jump][::-1]
    if not exits:
        _splice(context, region)
        if end is None:
            raise PathEnds
        write(jump.frame, jump.names, end.values[1:])
        return end.values[0]
    edges = [context.exits.pop(op) for op in exits] + ([end] if end else [])
    # A single way out merges nothing, so it is no reason to round.
    flags = Flag.EXPRESSION if len(edges) == 1 else 0
    op = Op(ops.block, [], (), jump.label, flags, context.location, [region])
    context.append(op)
    starts = [
        merge_types.of_region_result(context, *pair)
        for pair in zip(edges[0].values, before, strict=True)
    ]
    result = _merge(context, op, edges, starts, jump.names)
    forget_dead(jump.frame, named, jump.names)
    close(context, region, [each.type for each in op.results])
    return result


def first_of(context: Context, arms: Sequence[Arm], otherwise: Build, changes: Changes) -> None:
    """Run the body of the first arm whose test holds, as `if` and `elif` do."""

    def nested(position: int) -> Object:
        if position == len(arms):
            return otherwise()
        test, body = arms[position]
        return branch(context, test(), body, lambda: nested(position + 1), changes)

    def flat() -> None:
        for test, body in arms:
            branch(context, test(), partial(finish, body), lambda: None, Changes(changes.assigned))
        otherwise()

    def finish(body: Build) -> NoReturn:
        body()
        leave(context, done)

    if len(arms) <= MOST_NESTED:
        nested(0)
    else:
        done = Jump(context.frame, changes.live)
        block(context, done, flat)


def leave(context: Context, jump: Jump, result: Object = None) -> NoReturn:
    op = context.do(ops.exit_, detail=jump.label)
    context.exits[op] = Edge(context.region, [result, *read(jump.frame, jump.names)], jump)
    raise PathEnds


def end_unit(context: Context) -> NoReturn:
    if context.ending is None:
        raise context.error("A library function cannot end its unit.")
    context.do(ops.retire)
    leave(context, context.ending)


def end_unit_unless(context: Context, holds: Truth, on_failure: Build = lambda: None) -> None:
    def fail() -> None:
        on_failure()
        end_unit(context)

    branch(context, holds, lambda: None, fail, context.frame.liveness.expression, Flag.EXPRESSION)


def maybe_unassigned(context: Context) -> Unusable:
    return Unusable(
        f"may be unassigned here: the run-time branch or loop at line {context.line} assigns it "
        "on some paths only. Give it a value before that line."
    )


def _merge(
    context: Context,
    op: Op,
    edges: list[Edge],
    starts: Sequence[merge_types.MergeType],
    names: Sequence[str],
) -> Object:
    merged = []
    for position, merge_type in enumerate(starts):
        arriving = [edge.values[position] for edge in edges]
        if any(value is UNBOUND for value in arriving):
            merge_type = (
                UNBOUND
                if all(value is UNBOUND for value in arriving)
                else maybe_unassigned(context)
            )
        elif isinstance(arriving[0], Unusable):
            merge_type = arriving[0]
        for value in arriving[1:]:
            merge_type = merge_types.widen(
                context, merge_type, value, op.code is ops.if_ and bool(op.flags)
            )
        if isinstance(merge_type, Unusable):
            states = [(edge.unassumed or edge.values)[position] for edge in edges]
            merge_type = definite.merged(merge_type, states)
        merged.append(merge_type)
    for edge in edges:
        region = edge.region
        is_exit = bool(region.ops) and region.terminator.code is ops.exit_
        end = region.ops.pop() if is_exit else Op(ops.yield_, [], location=context.location)
        with context.inside(region):
            for merge_type, value in zip(merged, edge.values, strict=True):
                end.operands += merge_types.flatten(context, merge_type, value)
            context.append(end)
    line = context.line
    results = []
    for name, merge_type in zip(("", *names), merged, strict=True):
        subject = f"`{name}`, which" if name else "a value that"
        reason = f"{subject} the run-time branch or loop at line {line} chooses."
        results.append(rebuild_named(context, merge_type, op.add_result, name, reason))
    write(context.frame, names, results[1:])
    return results[0]


def rebuild_named(
    context: Context,
    merge_type: merge_types.MergeType,
    make: Callable[[Type], Value],
    name: str,
    reason: str,
) -> Object:
    def named(type: Type) -> Value:
        value = make(type)
        value.name = name
        context.reasons[value] = reason
        return value

    return merge_types.rebuild(context, merge_type, named)
