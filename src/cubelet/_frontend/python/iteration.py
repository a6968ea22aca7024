"""Iterates over tuples, ranges, arrays, vectors and generators, by unrolling or with a loop."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from enum import EnumType, IntEnum
from types import MappingProxyType

from cubelet._frontend.building import memory, sizes, views
from cubelet._frontend.building.promotion import from_size
from cubelet._frontend.building.values import (
    ArrayValue,
    KernelObject,
    Number,
    Object,
    Size,
    Unusable,
    describe,
    is_vector,
    spelled,
)
from cubelet._frontend.python import assignment, calls, control, expressions, subscripts
from cubelet._frontend.python.context import MAX_UNROLLED, Context, Frame
from cubelet._frontend.python.global_values import from_python
from cubelet._frontend.python.ranges import Counter, Range
from cubelet._frontend.source.liveness import Changes, LoopChanges
from cubelet._ir import copies, ops
from cubelet._records import dataclass

Visit = Callable[[Object], None]
_NO_CHANGES = LoopChanges((), Changes(), Changes(), Changes())


class Unrolling(IntEnum):
    NONE = 0
    IMPLIED = 1
    """Each item is a compile-time value, but the `reroll` pass may make a loop of the copies."""
    REQUESTED = 2
    """By `cb.unroll`, so the copies stay."""


@dataclass(frozen=True, eq=False, slots=True)
class Items(KernelObject):
    """A sequence with random access, whose length may be a run-time value."""

    count: Size
    item: Callable[[Size], Object]
    unrolls: Unrolling = Unrolling.NONE
    description = "an iterator"


@dataclass(frozen=True, eq=False, slots=True)
class Generator(KernelObject):
    node: ast.GeneratorExp | ast.ListComp
    frame: Frame
    first: Object
    """What the first `for` goes over, which Python evaluates at once."""
    named: tuple[tuple[str, ...], ...]
    """For each `for`, what `:=` assigns from there inwards. Empty in a list comprehension."""
    description = "a generator"

    def forget(self, depth: int) -> None:
        """Make the generator's `:=` variables unreadable, since its loops do not carry them."""
        for name in self.named[depth] if self.named else ():
            self.frame.scope.variables[name] = Unusable(
                f"is assigned by `:=` in the generator at line {self.node.lineno}, so it lasts "
                "for one item only. Write a `for` loop or a list comprehension."
            )


@dataclass(eq=False, slots=True)
class Once(KernelObject):
    """An iterator, which Python would leave empty after one use."""

    inner: Items | Generator
    loop_state: object
    description = "an iterator"


def once(context: Context, inner: Items | Generator) -> Once:
    return Once(inner, context.loop_state)


def _consume(context: Context, iterable: Object) -> Object:
    if isinstance(iterable, Once):
        if iterable.loop_state is not context.loop_state:
            raise context.error(
                "This iterator may already be used up. Make it where it is used, or keep its "
                "items with tuple(...)."
            )
        iterable.loop_state = None
        return iterable.inner
    if method := calls.special_method(context, iterable, "__iter__"):
        return _consume(context, calls.call(context, method, []))
    return iterable


def items(context: Context, iterable: Object) -> Items:
    iterable = _consume(context, iterable)
    match iterable:
        case Items():
            return iterable
        case ArrayValue(shape=(length, *_)):
            return Items(
                length, lambda at: memory.element_or_view(context, views.row(context, iterable, at))
            )
        case Number() if is_vector(iterable):

            def lane(at: Size) -> Number:
                return Number(context.emit(ops.extract, iterable.value, at), iterable.is_int)

            return Items(iterable.type.lanes, lane, Unrolling.IMPLIED)
        case range():
            count = max(0, -((iterable.start - iterable.stop) // iterable.step))
            if count > context.int_type.maximum:
                raise context.limit(
                    f"A range of {spelled(count, ',')} items can only be looped over directly."
                )
            return Items(
                count,
                lambda at: (
                    iterable[at] if isinstance(at, int) else Counter(context, iterable).item(at)
                ),
            )
        case Range():
            counter = Counter(context, iterable)
            return Items(counter.length(), counter.item)
        case Generator():
            return _generated_items(context, iterable)
        case str() | bytes() | frozenset() | MappingProxyType() | EnumType():
            iterable = from_python(context, tuple(iterable), "an item")
    if not isinstance(iterable, tuple):
        remedy = " Use range(n) to count." if isinstance(iterable, Number | int) else ""
        raise context.error(f"Cannot iterate over {describe(iterable)}.{remedy}")
    return Items(
        len(iterable), lambda at: subscripts.tuple_item(context, iterable, at), Unrolling.IMPLIED
    )


def _generated_items(context: Context, generator: Generator) -> Items:
    """Each item is computed when it is asked for, so it sees what the loop has changed by then."""
    clause, *others = generator.node.generators
    if others or clause.ifs:
        raise context.error(
            "A generator with `if` or several `for` can only be looped over or reduced directly. "
            "Use a list comprehension here, or write the loops out."
        )
    inner = items(context, generator.first)

    def item(at: Size) -> Object:
        source = inner.item(at)
        with context.entering(generator.frame):
            assignment.assign(context, clause.target, source)
            generator.forget(0)
            value = expressions.evaluate(context, generator.node.elt)
        generator.forget(0)
        return value

    is_short = isinstance(inner.count, int) and inner.count <= _MOST_PREFERRED
    return Items(inner.count, item, inner.unrolls or Unrolling(is_short))


def unrolled(context: Context, iterable: Object, how: Unrolling = Unrolling.REQUESTED) -> Items:
    if isinstance(iterable, range) and iterable[MAX_UNROLLED:]:
        context.count_copies(MAX_UNROLLED + 1)
    found = items(context, iterable)
    if not isinstance(found.count, int):
        reason = context.why(found.count)
        if isinstance(iterable, ArrayValue):
            reason += " Or unpack the items into names, as in `a, b, c = x[i]`."
        raise context.error(
            f"The number of items to unroll must be a compile-time constant, but {reason}"
        )
    return Items(found.count, found.item, max(found.unrolls, how))


def unpack(context: Context, iterable: Object) -> Sequence[Object]:
    """Give all the items of an iterable of constant length."""
    if type(iterable) is tuple:
        return iterable
    found: list[Object] = []
    each(context, iterable, found.append, None)
    return found


def each(
    context: Context,
    iterable: Object,
    visit: Visit,
    changes: LoopChanges | None,
    *,
    prefer_unrolled: bool = False,
) -> None:
    """Visit every item. If `changes` is None the visits must be unrolled, and cannot be a loop."""
    iterable = _consume(context, iterable)
    if isinstance(iterable, Generator):
        _generate(
            context,
            iterable,
            0,
            visit,
            changes
            and changes._replace(carried=changes.iteration.live, finished=changes.iteration),
        )
        return
    if (
        changes
        and isinstance(iterable, range | Range)
        and not (prefer_unrolled and _is_short(iterable))
    ):
        Counter(context, iterable).loop(changes, visit)
        return
    found = items(context, iterable) if changes else unrolled(context, iterable, Unrolling.IMPLIED)
    count = found.count
    if isinstance(count, int) and (found.unrolls or (prefer_unrolled and count <= _MOST_PREFERRED)):
        context.count_copies(count)
        outer = context.enclosing_copies
        context.enclosing_copies *= count
        try:
            repeat(context, map(found.item, range(count)), visit, found.unrolls)
        finally:
            context.enclosing_copies = outer
    else:
        assert changes is not None
        Counter(context, Range(0, from_size(count), 1)).loop(
            changes, lambda at: visit(found.item(at.value))
        )


def repeat(
    context: Context, values: Iterable[Object], visit: Visit, how: Unrolling = Unrolling.IMPLIED
) -> None:
    """Make a copy of `visit` for each value, and show the `reroll` pass where each copy is."""
    bounds, location = [len(context.region.ops)], context.location
    try:
        for value in values:
            visit(value)
            bounds.append(len(context.region.ops))
            context.location = location
    finally:
        is_users = context.ending is not None  # the math library's loops are meant to be unrolled
        if is_users and how is not Unrolling.REQUESTED:
            copies.mark(context.region, bounds)


_MOST_PREFERRED = 1024
"""A generator over up to this many constants unrolls, as a comprehension does."""


def _is_short(bounds: range | Range) -> bool:
    return isinstance(bounds, range) and not bounds[_MOST_PREFERRED:]


def generator(context: Context, node: ast.GeneratorExp | ast.ListComp) -> Generator:
    outer = context.frame
    frame = Frame(outer.name, outer.source, outer.liveness, outer.function, outer, outer.caller)
    first = expressions.evaluate(context, node.generators[0].iter)
    clauses = node.generators if isinstance(node, ast.GeneratorExp) else []
    named = tuple(outer.liveness.named_in(node.elt, *clauses[at:]) for at in range(len(clauses)))
    return Generator(node, frame, first, named)


def _generate(
    context: Context, generator: Generator, depth: int, visit: Visit, changes: LoopChanges | None
) -> None:
    """Run the clauses from `depth` on, in the generator's frame. `changes` are the consumer's."""
    clauses = generator.node.generators
    iterable = generator.first
    if depth:
        with context.entering(generator.frame):
            iterable = (
                expressions.evaluate(context, clauses[depth].iter)
                if depth < len(clauses)
                else expressions.evaluate(context, generator.node.elt)
            )
    if depth == len(clauses):
        visit(iterable)
        return

    def test(tests: Sequence[ast.expr]) -> None:
        if not tests:
            _generate(context, generator, depth + 1, visit, changes)
            return
        with context.entering(generator.frame):
            holds = expressions.condition(context, tests[0])
            if changes is None and not isinstance(holds, bool):
                raise context.not_constant("A filter that decides a tuple's length", Number(holds))
        control.branch(
            context,
            holds,
            lambda: test(tests[1:]),
            lambda: None,
            (changes or _NO_CHANGES).iteration,
        )

    def bind(item: Object) -> None:
        with context.entering(generator.frame):
            assignment.assign(context, clauses[depth].target, item)
        generator.forget(depth)
        try:
            test(clauses[depth].ifs)
        finally:
            generator.forget(depth)

    each(context, iterable, bind, changes, prefer_unrolled=True)


def fold(
    context: Context, iterable: Object, initial: Object, step: Callable[[Object, Object], Object]
) -> Object:
    """Combine the items from left to right, in a loop if need be."""
    frame = replace(context.frame, variables={"the result": initial})
    result = Changes(("the result",), ("the result",))

    def visit(item: Object) -> None:
        frame.variables["the result"] = step(
            expressions.usable(context, frame.variables["the result"]), item
        )

    with context.entering(frame):
        each(context, iterable, visit, LoopChanges(result.live, result, result, result))
    return expressions.usable(context, frame.variables["the result"])


def search(context: Context, iterable: Object, test: Callable[[Object], Object]) -> Object:
    """Whether any item passes a test. Like `any`, it looks no further than the first."""
    found = control.Jump(context.frame)

    def visit(item: Object) -> None:
        holds = expressions.truth(context, test(item))
        control.branch(
            context, holds, lambda: control.leave(context, found, True), lambda: None, Changes()
        )

    def build() -> bool:
        each(context, iterable, visit, _NO_CHANGES)
        return False

    return control.block(context, found, build)


def zipped(context: Context, parts: Sequence[Items]) -> Items:
    count = parts[0].count if parts else 0
    for part in parts[1:]:
        count = sizes.apply(context, ops.min_, count, part.count)
    unrolls = Unrolling.NONE
    if isinstance(count, int):
        unrolls = max((part.unrolls for part in parts), default=unrolls)
    return Items(count, lambda at: tuple(part.item(at) for part in parts), unrolls)
