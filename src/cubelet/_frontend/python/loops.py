"""Run-time loops, and type inference for their loop-carried variables.

The body is first translated as if no constant changed, so literals are still literals and adopt the
types that they meet. The type of each variable that did change is widened, and the body is
translated again, until a fixed point is reached.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from cubelet._errors import CompileError
from cubelet._frontend.building import merge_types
from cubelet._frontend.building.merge_types import Fixed, MergeType
from cubelet._frontend.building.typed_builder import LoopState
from cubelet._frontend.building.values import UNBOUND, Number, Object, Truth, Unusable, is_literal
from cubelet._frontend.python import control, definite
from cubelet._frontend.python.context import Context, PathEnds
from cubelet._frontend.source.liveness import LoopChanges
from cubelet._ir import ops, types
from cubelet._ir.nodes import Op, Region, Space, Undefined, Value
from cubelet._ir.types import Type
from cubelet._lang.structs import fields_of
from cubelet._records import dataclass

Iteration = Callable[..., tuple[Truth, Sequence[Value]]]
"""Takes the counters, builds the body, and gives whether to go again and the next counters."""


@dataclass(slots=True)
class _Attempt:
    region: Region
    end: control.Edge | None


class Loop:
    def __init__(
        self,
        context: Context,
        changes: LoopChanges,
        counters: Sequence[Value],
        iteration: Iteration,
    ) -> None:
        self.context = context
        self.changes = changes
        self.counters = counters
        self.iteration = iteration
        assigned = changes.iteration.assigned
        self.before = dict(zip(assigned, control.read(context.frame, assigned), strict=True))
        self.state: LoopState = context.loop_state.known.setdefault(
            context.loop_state.key(context.location), LoopState()
        )
        self.checkpoint = (
            len(context.exits),
            len(context.allocated),
            context.copies,
            context.statements,
        )

    def build(self, *, finishes: bool) -> None:
        """Emit the loop. One that never `finishes` is left only by its exits."""
        named = control.named_variables(self.context.frame)
        carried = {name: self._first_type(name) for name in self.changes.carried}
        attempt, carried = self._speculate(carried) or self._attempt_or_widen(carried)
        while attempt.end is not None:
            ending = dict(zip(self.before, attempt.end.values[1:], strict=True))
            widened = {
                name: self._widen(merge_type, ending[name]) for name, merge_type in carried.items()
            }
            if all(widened[name] is merge_type for name, merge_type in carried.items()):
                break
            attempt, carried = self._attempt_or_widen(widened)
        self.state.carried = carried
        self._emit(attempt, carried, finishes)
        if attempt.end is None or not finishes:
            raise PathEnds
        control.forget_dead(self.context.frame, named, self.changes.finished.live)

    def _first_type(self, name: str) -> MergeType:
        value = self.before[name]
        if value is UNBOUND:
            return control.maybe_unassigned(self.context)
        if isinstance(value, Unusable):
            return definite.without_cases(value)
        # Starting from what an earlier translation found keeps nested loops from multiplying.
        remembered = self.state.carried.get(name)
        if isinstance(remembered, merge_types.Numeric | merge_types.Compound):
            merge_type = merge_types.widen(self.context, remembered, value)
            if not isinstance(merge_type, Unusable):
                return merge_type
        if isinstance(value, Number) and value.type.scalar not in types.HALF_FLOATS:
            return merge_types.varying(self.context, value)  # guessing so usually saves a pass
        return Fixed(value)

    def _speculate(
        self, carried: dict[str, MergeType]
    ) -> tuple[_Attempt, dict[str, MergeType]] | None:
        """Try the body on the guess that every float in a carried struct is an accumulator.

        That saves a pass over the body of a matrix product. A wrong guess leaves no trace.
        """
        context = self.context
        if not context.may_speculate or self.state.carried or self.state.known:
            return None
        guess = {
            name: guessed
            for name, each in carried.items()
            if isinstance(each, Fixed)
            and isinstance(guessed := _as_accumulators(context, each.value), merge_types.Compound)
        }
        if not guess:
            return None
        try:
            attempt = self._attempt(carried | guess)
        except CompileError:
            context.is_past_limit = False
        else:
            ending = attempt.end and dict(zip(self.before, attempt.end.values[1:], strict=True))
            if ending and all(_is_computed(guess[n], self.before[n], ending[n]) for n in guess):
                return attempt, carried | guess
        # The inner loops start afresh. If they guessed again, each level would double the passes.
        self.state.known.clear()
        context.may_speculate = False
        return None

    def _widen(self, merge_type: MergeType, value: Object) -> MergeType:
        merge_type = merge_types.widen(self.context, merge_type, value)
        made_inside = self.context.allocated[self.checkpoint[1] :]
        if any(
            each.space is Space.LOCAL and each in made_inside
            for each in merge_types.buffers_of(merge_type)
        ):
            return Unusable(
                "holds a cb.local array from an earlier iteration of the loop at line "
                f"{self.context.line}, which makes that array afresh in the same memory. Make "
                "two arrays before the loop, and swap them."
            )
        return merge_type

    def _attempt_or_widen(
        self, carried: dict[str, MergeType]
    ) -> tuple[_Attempt, dict[str, MergeType]]:
        """Translate the body. An error may come from treating a variable as constant, so retry."""
        try:
            return self._attempt(carried), carried
        except CompileError as error:
            if self.context.is_past_limit or self.state.failure == str(error):
                raise
            reported = error
            for guess, is_plain in self._guesses(carried):
                try:
                    return self._attempt(guess), guess
                except CompileError as other:
                    if self.context.is_past_limit:
                        raise
                    if is_plain and (other.line or 0) > (reported.line or 0):
                        reported = other
            self.state.failure = str(error)
            raise reported from None

    def _guesses(
        self, carried: dict[str, MergeType]
    ) -> Iterator[tuple[dict[str, MergeType], bool]]:
        """Give types with fewer constants: one variable varies, then all numbers, then structs."""
        fixed = {
            name: merge_type.value
            for name, merge_type in carried.items()
            if isinstance(merge_type, Fixed)
        }
        numbers = [name for name, value in fixed.items() if is_literal(value)]
        structs = [name for name, value in fixed.items() if fields_of(value)]
        choices = [[name] for name in numbers[:8]] + [numbers] * (len(numbers) > 1)
        for names in choices + [numbers + structs] * bool(structs):
            loosened = {name: merge_types.varying(self.context, fixed[name]) for name in names}
            yield carried | loosened, names in choices

    def _attempt(self, carried: dict[str, MergeType]) -> _Attempt:
        context = self.context
        exits, allocated, context.copies, context.statements = self.checkpoint
        while len(context.exits) > exits:
            context.exits.popitem()
        del context.allocated[allocated:]
        counters = [Value(counter.type) for counter in self.counters]
        region = Region(counters)

        def parameter(type: Type) -> Value:
            region.parameters.append(Value(type))
            return region.parameters[-1]

        context.frame.variables.update(self.before)
        for name, merge_type in carried.items():
            context.frame.variables[name] = self._rebuild(merge_type, parameter, name)
        outer, context.loop_state = context.loop_state, self.state
        self.state.visits.clear()
        try:
            end = control.follow(context, region, lambda: self.iteration(*counters), [*self.before])
        finally:
            context.loop_state = outer
        return _Attempt(region, end)

    def _rebuild(self, merge_type: MergeType, make: Callable[[Type], Value], name: str) -> Object:
        reason = (
            f"`{name}`, which changes in the loop at line {self.context.line}. Loop over "
            "cb.unroll(range(n)) to keep it constant."
        )
        return control.rebuild_named(self.context, merge_type, make, name, reason)

    def _emit(self, attempt: _Attempt, carried: dict[str, MergeType], finishes: bool) -> None:
        context, region = self.context, attempt.region
        initial = list(self.counters)
        for name, merge_type in carried.items():
            initial += merge_types.flatten(context, merge_type, self.before[name])
        op = Op(ops.loop, initial, (), None, 0, context.location, [region])
        context.append(op)
        if attempt.end is None:
            if not region.ops or region.terminator.code not in ops.TERMINATORS:
                with context.inside(region):
                    context.do(
                        ops.repeat, False, *(Undefined(each.type) for each in region.parameters)
                    )
            return
        (again, counters), *values = attempt.end.values
        ending = dict(zip(self.before, values, strict=True))
        with context.inside(region):
            following = {
                name: merge_types.flatten(context, merge_type, ending[name])
                for name, merge_type in carried.items()
            }
            operands = [*counters, *(each for flat in following.values() for each in flat)]
            for name in self.changes.finished.live if finishes else ():
                if name in carried and not isinstance(carried[name], Unusable):
                    merge_type = carried[name]
                    operands += following[name]
                else:
                    merge_type = merge_types.of_region_result(
                        context, ending[name], self.before[name]
                    )
                    operands += merge_types.flatten(context, merge_type, ending[name])
                context.frame.variables[name] = self._rebuild(merge_type, op.add_result, name)
            context.do(ops.repeat, again, *operands)


def _as_accumulators(context: Context, value: Object) -> MergeType:
    """Give the merge type in which only a value's floats of 32 bits or more vary."""
    if type(value) is Number and value.type.is_float and value.type.bits >= 32:
        return merge_types.varying(context, value)
    parts = tuple(_as_accumulators(context, each) for each in fields_of(value) or ())
    if all(isinstance(each, Fixed) for each in parts):
        return Fixed(value)
    return merge_types.Compound(value, parts)


def _is_computed(merge_type: MergeType, first: Object, last: Object) -> bool:
    """Whether an iteration that ends with `last` computed every number that the type lets vary."""
    if isinstance(merge_type, merge_types.Numeric):
        return (
            isinstance(last, Number) and bool(last.value.source) and last.value is not first.value
        )
    if not isinstance(merge_type, merge_types.Compound):
        return True
    firsts, lasts = fields_of(first) or (), fields_of(last) or ()
    return len(firsts) == len(lasts) and all(map(_is_computed, merge_type.parts, firsts, lasts))
