"""Loops over a `range` whose bounds may be run-time values, with a counter that never wraps."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from cubelet._frontend.building import sizes
from cubelet._frontend.building.promotion import cast, integer_scalar
from cubelet._frontend.building.values import KernelObject, Literals, Number, Object, Size, Truth
from cubelet._frontend.python import control
from cubelet._frontend.python.context import Context
from cubelet._frontend.python.loops import Loop
from cubelet._frontend.source.liveness import LoopChanges
from cubelet._ir import ops, types
from cubelet._ir.builder import constant
from cubelet._ir.nodes import Flag, Value
from cubelet._ir.types import Type
from cubelet._records import dataclass


@dataclass(frozen=True, eq=False, slots=True)
class Range(KernelObject):
    start: int | Number
    stop: int | Number
    step: int | Number
    description = "a range with run-time bounds"


def make_range(context: Context, *arguments: Object) -> range | Range:
    if not 1 <= len(arguments) <= 3:
        raise context.error(f"range takes 1 to 3 arguments, not {len(arguments)}.")
    given = [integer_scalar(context, each, "An argument of range") for each in arguments]
    start, stop, step = (0, given[0], 1) if len(given) == 1 else (*given, 1)[:3]
    if isinstance(start, int) and isinstance(stop, int) and isinstance(step, int) and step:
        return range(start, stop, step)
    if not isinstance(step, int) or step == 0:
        nonzero = False if isinstance(step, int) else context.emit(ops.ne, step.value, 0)
        context.require(nonzero, "zero_division", "the step of a range is zero")
    return range(0) if step == 0 else Range(start, stop, step)


def _span(*bounds: int | Number) -> Literals:
    spans = [
        Literals.of(each)
        if isinstance(each, int)
        else Literals(0 if each.is_natural else each.type.minimum, each.type.maximum, False)
        for each in bounds
    ]
    return Literals(min(each.low for each in spans), max(each.high for each in spans), False)


class Counter:
    """The induction variable of a range, in a type that holds all its bounds."""

    def __init__(self, context: Context, bounds: range | Range) -> None:
        self.context = context
        self.type = self._choose_type(bounds)
        self.start, self.stop, self.step = (
            each if isinstance(each, int) else cast(context, each.value, self.type, Flag.IMPLICIT)
            for each in (bounds.start, bounds.stop, bounds.step)
        )
        step = bounds.step
        self.is_nonzero: Truth = isinstance(step, int) or context.emit(ops.ne, step.value, 0)
        self.ascends: Truth
        if isinstance(step, int):
            self.ascends = step > 0
        else:
            self.ascends = _span(step).low == 0 or context.emit(ops.gt, step.value, 0)

    def _choose_type(self, bounds: range | Range) -> Type:
        for type in (self.context.int_type, types.i64):
            if _span(bounds.start, bounds.stop, bounds.step).fit(type):
                return type
        step = _span(bounds.step)
        if _span(bounds.start, bounds.stop).fit(types.u64) and max(-step.low, step.high) < 1 << 64:
            return types.u64
        raise self.context.error(
            "No integer type holds all the bounds of this range. Cast them to cb.i64, or to cb.u64."
        )

    def _typed(self, size: Size) -> Value:
        return constant(size, self.type) if isinstance(size, int) else size

    def _directed(self, up: Callable[[], Value], down: Callable[[], Value]) -> Value:
        if isinstance(self.ascends, bool):
            return up() if self.ascends else down()
        return self.context.emit(ops.select, self.ascends, up(), down())

    def _distance(self, up_from: Size, up_to: Size) -> Value:
        """Subtract in the range's direction. The result is unsigned, so it cannot overflow."""
        context = self.context
        a, b = (
            cast(context, self._typed(each), self.type.unsigned, Flag.IMPLICIT)
            for each in (up_from, up_to)
        )
        return self._directed(
            lambda: context.emit(ops.sub, b, a), lambda: context.emit(ops.sub, a, b)
        )

    def is_nonempty(self) -> Truth:
        context = self.context
        if isinstance(self.ascends, bool):
            ordered = sizes.test(context, ops.lt if self.ascends else ops.gt, self.start, self.stop)
        else:
            start, stop = self._typed(self.start), self._typed(self.stop)
            ordered = self._directed(
                lambda: context.emit(ops.lt, start, stop), lambda: context.emit(ops.gt, start, stop)
            )
        return sizes.both(context, ordered, self.is_nonzero)

    def length(self) -> Size:
        """Give the number of items, clamped to the largest `int`."""
        context = self.context
        count = self._distance(self.start, self.stop)
        if self.step not in (1, -1):
            steps = context.emit(
                ops.floor_div, context.emit(ops.sub, count, 1), self._distance(0, self.step)
            )
            count = context.emit(ops.add, steps, 1)
        count = context.emit(ops.min_, count, context.int_type.maximum)
        return sizes.choose(
            context, self.is_nonempty(), context.cast(count, context.int_type, Flag.IMPLICIT), 0
        )

    def item(self, position: Size) -> Number:
        context = self.context
        if isinstance(position, Value):
            position = context.cast(position, self.type, Flag.IMPLICIT)
        return self._number(
            self._typed(
                sizes.add(context, self.start, sizes.multiply(context, position, self.step))
            )
        )

    def _number(self, value: Value) -> Number:
        return Number(value, self.type is self.context.int_type)

    def _with_known_range(self, counter: Value) -> Value:
        context = self.context
        if self.ascends is True:
            return context.emit(ops.within, counter, self.start, self.stop)
        if self.ascends is False and self.start != self.type.maximum:
            low, high = sizes.add(context, self.stop, 1), self.start
            high = high + 1 if isinstance(high, int) else context.emit(ops.saturating_add, high, 1)
            return context.emit(ops.within, counter, low, high)
        return counter

    def loop(self, changes: LoopChanges, visit: Callable[[Number], None]) -> None:
        context, location = self.context, self.context.location

        def iteration(counter: Value) -> tuple[Truth, Sequence[Value]]:
            context.reasons[counter] = (
                f"the counter of the loop at line {context.line}. Loop over cb.unroll(range(n)) "
                "to make that constant."
            )
            current = self._with_known_range(counter)
            visit(self._number(current))
            context.location = location
            following = context.emit(ops.add, current, self.step)
            if self.step in (1, -1):
                more = context.emit(ops.lt if self.step == 1 else ops.gt, following, self.stop)
            else:
                more = context.emit(
                    ops.gt, self._distance(current, self.stop), self._distance(0, self.step)
                )
            assert more.source is not None
            more.source.flags |= Flag.LAST_TEST
            return more, [following]

        def run() -> None:
            Loop(context, changes, [self._typed(self.start)], iteration).build(finishes=True)

        control.branch(context, self.is_nonempty(), run, lambda: None, changes.finished)
