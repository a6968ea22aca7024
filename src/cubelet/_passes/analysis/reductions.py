"""Recognises the loop-carried values whose updates may be regrouped without changing a result."""

from __future__ import annotations

from cubelet._ir import ops
from cubelet._ir.nodes import Flag, Op, Value
from cubelet._ir.opcode import Opcode
from cubelet._passes.analysis.induction import Induction

_COMBINERS = {
    **dict.fromkeys((ops.add, ops.sub, ops.fma), ops.add),
    **{code: code for code in (ops.mul, ops.and_, ops.or_, ops.xor, ops.min_, ops.max_)},
    **{code: code for code in (ops.minimum, ops.maximum, ops.fmin, ops.fmax)},
}
# These order NaNs and signed zeros, so their result never depends on the grouping.
_EXACT_ON_FLOATS = frozenset({ops.minimum, ops.maximum, ops.fmin, ops.fmax})


def reduction_of(loop: Induction, parameter: Value, *, regroups: bool = False) -> Opcode | None:
    """The operation that accumulates into `parameter`, if nothing else reads its partial values.

    With `regroups`, floats count as they would under `fast_math`.
    """
    type, following = parameter.type, loop.following[parameter]
    if type.is_vector or (type.is_float and type.bits < 32):
        return None
    partial, combiners = {parameter}, set()

    def visit(op: Op) -> bool:
        places = [place for place, each in enumerate(op.operands) if each in partial]
        if op.regions:
            if places or not all(visit(each) for inner in op.regions for each in inner.ops[:-1]):
                return False
            ends = [[each in partial for each in r.terminator.operands] for r in op.regions]
            if op.code is not ops.if_:
                return not any(ends[0])
            partial.update(each for each, held in zip(op.results, ends[0], strict=True) if held)
            return ends[0] == ends[1]
        if not places:
            return True
        if op.code is ops.select:
            partial.add(op.result)
            return places == [1, 2]
        allowed = {ops.sub: [[0]], ops.fma: [[2]]}.get(op.code, [[0], [1]])
        if op.code not in _COMBINERS or places not in allowed:
            return False
        partial.add(op.result)
        combiners.add(_COMBINERS[op.code])
        is_exact = not type.is_float or op.code in _EXACT_ON_FLOATS
        return is_exact or regroups or bool(op.flags & Flag.FAST)

    if not all(map(visit, loop.body.ops[:-1])) or following not in partial or len(combiners) != 1:
        return None
    others = [value for each, value in loop.following.items() if each is not parameter]
    others += [value for value in loop.finals if value is not following]
    return (
        combiners.pop() if partial.isdisjoint([*others, loop.body.terminator.operands[0]]) else None
    )
