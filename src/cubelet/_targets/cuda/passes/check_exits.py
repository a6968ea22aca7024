"""Makes a failed check leave its loop, where it would otherwise report its fault and carry on.

A check is then one comparison and one branch that is never taken, and what follows it needs no
guard. This works up to an iteration's first side effect, so the caller can start that iteration
again in the original loop, which reports the fault.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from cubelet._ir import ops
from cubelet._ir.builder import FALSE, TRUE, Builder
from cubelet._ir.nodes import Flag, Op, Undefined, Value
from cubelet._ir.opcode import Effect
from cubelet._ir.rewriting import clone_op
from cubelet._passes.optimise.early_checks.plan import conjuncts
from cubelet._targets.cuda.passes.speculation import inlined, is_versioned

# Each exit nests the rest of the iteration one level deeper.
_MOST_EXITS = 24


def count_exits(code: Sequence[Op]) -> int:
    """How many checks come before the first side effect, outside the rare branches."""
    count = 0
    for op in code:
        if op.code is ops.require:
            count += 1
        elif op.code is ops.if_:
            usual = op.regions[:1] if op.flags & Flag.LIKELY else op.regions
            count += is_versioned(op) + sum(count_exits(region.ops) for region in usual)
        if _has_effects(op):
            break
    return count if count <= _MOST_EXITS else 0


def _has_effects(op: Op) -> bool:
    nested = (op, *(each for region in op.regions for each in region.walk()))
    return any(each.code.effect is Effect.WRITE for each in nested)


def copy_with_exits(
    builder: Builder, code: Sequence[Op], copies: dict[Value, Value], failed: Sequence[Value]
) -> Sequence[Value]:
    """Copy a region's code. Gives True and what it yields, or False and `failed`."""

    def only_if(
        holds: Value, then: Callable[..., Sequence[Value]], after: Sequence[Op]
    ) -> Sequence[Value]:
        return builder.branch(
            holds, lambda: then(builder, after, copies), lambda: [FALSE, *failed], Flag.LIKELY
        )

    rest = partial(copy_with_exits, failed=failed)
    for position, op in enumerate(code):
        builder.location = op.location
        if op.code in ops.TERMINATORS:
            return [TRUE, *(copies.get(value, value) for value in op.operands)]
        if op.code is ops.require:
            holds = copies.get(op.operands[0], op.operands[0])
            copies.update(dict.fromkeys([op.operands[0], *conjuncts(op.operands[0])], TRUE))
            return only_if(holds, rest, code[position + 1 :])
        if is_versioned(op):
            fast = [*inlined(op, 0), *code[position + 1 :]]
            return only_if(copies.get(op.operands[0], op.operands[0]), rest, fast)
        if op.code is ops.if_ and count_exits([op]):
            passed, results = _branch_with_exits(builder, op, copies)
            copies.update(zip(op.results, results, strict=True))
            return only_if(passed, _copy if _has_effects(op) else rest, code[position + 1 :])
        if _has_effects(op):
            return _copy(builder, code[position:], copies)
        builder.append(clone_op(op, copies))
    raise AssertionError("a region has no terminator")


def _branch_with_exits(
    builder: Builder, branch: Op, copies: dict[Value, Value]
) -> tuple[Value, Sequence[Value]]:
    unknown = [Undefined(result.type) for result in branch.results]
    then, otherwise = branch.regions
    passed, *results = builder.branch(
        copies.get(branch.operands[0], branch.operands[0]),
        lambda: copy_with_exits(builder, then.ops, dict(copies), unknown),
        lambda: copy_with_exits(builder, otherwise.ops, dict(copies), unknown),
        branch.flags,
    )
    return passed, results


def _copy(builder: Builder, code: Sequence[Op], copies: dict[Value, Value]) -> Sequence[Value]:
    *body, end = (clone_op(op, copies) for op in code)
    builder.region.ops += body
    return [TRUE, *end.operands]
