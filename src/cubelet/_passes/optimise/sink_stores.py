"""Merges the stores to one element that end both sides of an `if` into one store after it.

A gang would otherwise do two masked stores. What is left of the `if` often becomes a `select`.
"""

from __future__ import annotations

from cubelet._ir import ops
from cubelet._ir.nodes import Flag, Kernel, Op, Region, Value
from cubelet._ir.opcode import Effect
from cubelet._ir.rewriting import clone_op
from cubelet._passes.analysis.cost import usual_path
from cubelet._passes.optimise.folding import same

_DEEPEST = 8


def sink_stores(kernel: Kernel) -> None:
    if any(op.code is ops.if_ and _last_stores(op) for op in usual_path(kernel.body)):
        _visit(kernel.body)


def _visit(region: Region) -> None:
    old, region.ops = region.ops, []
    for op in old:
        for inner in op.regions[:1] if op.flags & Flag.LIKELY else op.regions:
            _visit(inner)
        region.ops.append(op)
        after: list[Op] = []
        while op.code is ops.if_ and (stores := _last_stores(op)) and (sunk := _sink(op, *stores)):
            after[:0] = sunk
        region.ops += after


def _last_stores(branch: Op) -> list[Op] | None:
    if branch.flags & Flag.LIKELY:
        return None
    found = []
    for region in branch.regions:
        effects = (op for op in reversed(region.ops[:-1]) if op.code.effect is not Effect.NONE)
        if (last := next(effects, None)) is None or last.code is not ops.store:
            return None
        found.append(last)
    return found if found[0].detail is found[1].detail else None


def _sink(branch: Op, first: Op, second: Op) -> list[Op]:
    """Take the stores out of the branch, and give the operations that replace them, if it can."""
    inner = {op for region in branch.regions for op in region.ops}
    needed: dict[Op, None] = {}

    def are_equal(left: Value, right: Value, depth: int = _DEEPEST) -> bool:
        one, other = left.source, right.source
        if one is None or other is None or left is right:
            return same(left, right)
        is_alike = (one.code, one.detail, left.type) == (other.code, other.detail, right.type)
        if not (is_alike and depth and one.code.per_lane and one.code.effect is Effect.NONE):
            return False
        pairs = zip(one.operands, other.operands, strict=True)
        is_equal = all(are_equal(a, b, depth - 1) for a, b in pairs)
        if one in inner:
            needed[one] = None
        return is_equal

    if first.accessed_type is not second.accessed_type:
        return []
    if not all(map(are_equal, first.operands[:2], second.operands[:2])):
        return []
    copies: dict[Value, Value] = {}
    sunk = [clone_op(op, copies) for op in (*needed, first)]
    sunk[-1].operands[2] = branch.add_result(first.accessed_type)
    for region, store in zip(branch.regions, (first, second), strict=True):
        region.ops.remove(store)
        region.terminator.operands.append(store.operands[2])
    return sunk
