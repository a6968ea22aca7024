"""Loop rotation: tests a `while` loop's condition once ahead of it, and then after each iteration.

The body is then no longer inside a branch, so its invariant loads and checks can be hoisted. A loop
that counts up by one becomes a `range`, which later passes know more about.
"""

from __future__ import annotations

from collections.abc import Sequence

from cubelet._ir import flow, ops
from cubelet._ir.builder import Builder
from cubelet._ir.nodes import Constant, Flag, Kernel, Op, Value
from cubelet._ir.opcode import Effect
from cubelet._ir.rewriting import Replacement, Rewriter, clone_op
from cubelet._passes.optimise.dead_code import remove_dead_code
from cubelet._passes.optimise.hoist import hoist

# The condition is copied, and the body may have to compute its parts again.
_LONGEST_CONDITION = 8


def rotate_loops(kernel: Kernel, only_counted: bool = False) -> None:
    sides = {op: side for op in kernel.walk() if (side := _working_side(op)) is not None}
    if only_counted:
        sides = {op: side for op, side in sides.items() if _counter(op, side) is not None}
    if sides:
        _Rotator(kernel, sides).run()
        remove_dead_code(kernel)
        hoist(kernel)


def _working_side(loop: Op) -> int | None:
    """For a loop that is a short test and an `if` with loads, the side that goes on looping."""
    if loop.code is not ops.loop or not 2 <= len(loop.regions[0].ops) <= _LONGEST_CONDITION + 2:
        return None
    *test, branch, end = loop.regions[0].ops
    if branch.code is not ops.if_ or any(op.code.effect is not Effect.NONE for op in test):
        return None
    again, (condition,) = end.operands[0], branch.operands
    side = int(condition is not again)
    if side and not (_is_negation(condition, again) or _is_negation(again, condition)):
        return None
    effects = {op.code.effect for op in branch.regions[side].walk()}
    is_plain = effects.isdisjoint((Effect.CONVERGENT, Effect.ORDER)) and Effect.READ in effects
    return side if is_plain and len(branch.regions[1 - side].ops) == 1 else None


def _is_negation(value: Value, of: Value) -> bool:
    return bool(value.source and value.source.code is ops.not_ and value.source.operands[0] is of)


def _counter(loop: Op, side: int) -> tuple[int, Value] | None:
    """For `while k < stop` with `k += 1`, the place of `k` among the parameters, and `stop`."""
    (body,), (again, following, _) = loop.regions, flow.loop_parts(loop)
    match again.source:
        case Op(ops.lt, [counter, stop]) if counter in body.parameters:
            place, branch = body.parameters.index(counter), body.ops[-2]
        case _:
            return None
    yielded = dict(zip(branch.results, branch.regions[side].terminator.operands, strict=True))
    is_fixed = stop not in body.parameters and stop.source not in body.ops
    match yielded.get(following[place], following[place]).source:
        case Op(ops.add, [value, Constant(1)]) if value is counter and is_fixed:
            return (place, stop) if counter.type.is_integer and not counter.type.is_vector else None
    return None


class _Rotator(Rewriter):
    def __init__(self, kernel: Kernel, sides: dict[Op, int]) -> None:
        super().__init__(kernel)
        self.sides = sides

    def rule(self, op: Op) -> Replacement:
        if op not in self.sides:
            return None
        self.region(op.regions[0])
        return _rotated(self.builder, op, self.sides[op])


def _rotated(builder: Builder, loop: Op, side: int) -> Sequence[Value]:
    (body,), (again, following, results) = loop.regions, flow.loop_parts(loop)
    *test, branch, _ = body.ops
    builder.location, counted = loop.location, _counter(loop, side)

    def copy(given: Sequence[Value], taken: int | None, wanted: Sequence[Value]) -> list[Value]:
        """Emit the test, and then one side of the branch if any. Gives the copies of `wanted`."""
        copies = dict(zip(body.parameters, given, strict=True))
        builder.region.ops += [clone_op(op, copies) for op in test]
        if taken is not None:
            *code, end = (clone_op(op, copies) for op in branch.regions[taken].ops)
            builder.region.ops += code
            copies.update(zip(branch.results, end.operands, strict=True))
        return [copies.get(value, value) for value in wanted]

    def iteration(*given: Value) -> tuple[Value, Sequence[Value], Sequence[Value]]:
        current = list(given)
        if counted:
            place, stop = counted
            current[place] = builder.emit(ops.within, given[place], loop.operands[place], stop)
        after = copy(current, side, following)
        (repeats,) = copy(after, None, [again])
        if counted and repeats.source:
            repeats.source.flags |= Flag.LAST_TEST
        return repeats, after, after

    (starts,) = copy(loop.operands, None, [again])
    last = builder.branch(
        starts, lambda: builder.loop(loop.operands, iteration), lambda: loop.operands
    )
    return copy(last, 1 - side, results)
