"""Takes the branches out of math functions such as `exp`, which have a shortcut for usual inputs.

A branch in each call would keep a thread from overlapping the calls. NVIDIA's assembler would
rather compute both sides, which costs twice the general method. So calls whose arguments are all
known in advance share one branch, which a warp takes together, and an f32 call that is alone always
takes the general method.
"""

from __future__ import annotations

from collections.abc import Sequence

from cubelet._ir import machine, ops, types
from cubelet._ir.builder import FALSE, TRUE, Builder
from cubelet._ir.nodes import Flag, Kernel, Op, Value
from cubelet._ir.opcode import Effect
from cubelet._ir.rewriting import Replacement, Rewriter, clone_op, rewrite
from cubelet._passes.analysis.cost import usual_path
from cubelet._targets.cuda.passes.speculation import inlined
from cubelet._targets.cuda.statements import active_mask

_FEWEST = 3
# The operations between the first and last calls of a group are copied.
_LONGEST_GROUP = 600


def merge_shortcuts(kernel: Kernel, plane_dim: int) -> None:
    """Leaves branches on constants, for `simplify` to remove."""
    if kernel.gang == 1 and any(op.flags & Flag.GENERAL for op in usual_path(kernel.body)):
        _Merger(kernel, plane_dim).run()


def vote_on_interior(kernel: Kernel, plane_dim: int) -> None:
    """Take the interior's code only with the whole warp. This must precede `simplify`."""

    def rule(builder: Builder, op: Op) -> Replacement:
        if op.flags & Flag.INTERIOR:
            op.operands = [_for_none(builder, builder.emit(ops.not_, op.operands[0]), plane_dim)]
        return None

    if any(op.flags & Flag.INTERIOR for op in kernel.walk()):
        rewrite(kernel, rule)


def _for_none(builder: Builder, flag: Value, plane_dim: int) -> Value:
    """Whether it is false in all of a warp, which then need not run both sides of a branch."""
    emit, type = builder.emit, types.u32 if plane_dim <= 32 else types.u64
    ballot = emit(machine.warp_ballot, emit(active_mask, type=type), flag, type=type)
    return emit(ops.eq, ballot, 0)


class _Merger(Rewriter):
    def __init__(self, kernel: Kernel, plane_dim: int) -> None:
        super().__init__(kernel)
        self.plane_dim = plane_dim

    def visit(self, sequence: Sequence[Op]) -> None:
        start = 0
        while start < len(sequence):
            calls = _group(sequence, start) if sequence[start].flags & Flag.GENERAL else []
            if len(calls) < _FEWEST:
                super().visit(sequence[start : start + 1])
                start += 1
                continue
            end = _end_of_group(sequence, sequence.index(calls[-1], start))
            self.merge(sequence[start:end], calls)
            start = end

    def rule(self, op: Op) -> Replacement:
        if op.flags & Flag.GENERAL:
            _take_general_method(op)
        return None

    def merge(self, segment: Sequence[Op], calls: Sequence[Op]) -> None:
        builder = self.builder
        early = _sources([call.operands[0] for call in calls], set(segment))
        super().visit([op for op in segment if op in early])
        rest = [op for op in segment if op not in early]
        is_unusual: Value = FALSE
        for call in calls:
            condition = self.replaced.get(call.operands[0], call.operands[0])
            is_unusual = builder.emit(ops.or_, is_unusual, condition)
        results = [result for op in rest for result in op.results]

        def version(is_general: bool) -> Sequence[Value]:
            copies = dict(self.replaced)
            code = []
            for op in rest:
                is_skipped = op in calls and not is_general
                code += [
                    clone_op(each, copies) for each in (inlined(op, 1) if is_skipped else [op])
                ]
            if is_general:
                super(_Merger, self).visit(code)
            else:  # The shortcuts may have made the arguments of further calls known.
                self.visit(code)
            return [self.replaced.get(copies[result], copies[result]) for result in results]

        is_usual = _for_none(builder, is_unusual, self.plane_dim)
        merged = builder.branch(is_usual, lambda: version(False), lambda: version(True))
        self.replaced.update(zip(results, merged, strict=True))


def _take_general_method(call: Op) -> None:
    """An f64 keeps its branch, since the general method's comparisons are slow there."""
    if all(result.type.scalar is types.f32 for result in call.results):
        call.operands = [TRUE]


def _group(sequence: Sequence[Op], start: int) -> list[Op]:
    """The calls from `start` on whose conditions need only arithmetic on what is known there."""
    calls: list[Op] = []
    late: set[Value] = set()
    for op in sequence[start : start + _LONGEST_GROUP]:
        nested = (op, *(each for region in op.regions for each in region.walk()))
        if any(
            each.code is ops.loop or each.code.effect in (Effect.CONVERGENT, Effect.ORDER)
            for each in nested
        ):
            break
        is_known = late.isdisjoint(op.operands)
        if op.flags & Flag.GENERAL and is_known:
            calls.append(op)
        if not (is_known and op.code.effect is Effect.NONE):
            late.update(op.results)
    return calls


def _end_of_group(sequence: Sequence[Op], last: int) -> int:
    """Past the last call, and past a further one if arithmetic alone leads to that."""
    for position in range(last + 1, len(sequence)):
        if sequence[position].flags & Flag.GENERAL:
            return position + 1
        if sequence[position].code.effect is not Effect.NONE:
            break
    return last + 1


def _sources(values: list[Value], among: set[Op]) -> set[Op]:
    found: set[Op] = set()
    for value in values:  # The list grows as it is read.
        if (op := value.source) and op in among and op not in found:
            found.add(op)
            values += op.operands
    return found
