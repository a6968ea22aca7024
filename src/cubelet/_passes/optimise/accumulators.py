"""Keeps an array's element in a register while a loop updates it, as in `c[i, j] += ...`."""

from __future__ import annotations

from collections import defaultdict

from cubelet._ir import ops
from cubelet._ir.builder import TRUE
from cubelet._ir.nodes import Buffer, Constant, Kernel, Op, Space
from cubelet._ir.opcode import Effect
from cubelet._ir.rewriting import Replacement, Rewriter
from cubelet._passes.analysis.cost import usual_path
from cubelet._passes.analysis.induction import Affine, Induction
from cubelet._passes.optimise.promote_locals import promote_locals

_MOST_ELEMENTS = 16


def promote_accumulators(kernel: Kernel) -> None:
    """Each element moves to a local array for the loop's duration, which is then promoted."""
    loops = (op for op in usual_path(kernel.body) if op.code is ops.loop)
    if elements := {op: found for op in loops if (found := _elements(op))}:
        _Mover(kernel, elements).run()
        promote_locals(kernel)


def _elements(op: Op) -> list[list[Op]]:
    """The accesses to each element that every iteration writes, and that nothing else aliases."""
    if not any(each.code is ops.store for each in op.regions[0].ops):
        return []
    loop = Induction(op)
    if not loop.is_range or any(each.code.effect is Effect.ORDER for each in loop.every):
        return []
    groups: defaultdict[object, list[Op]] = defaultdict(list)
    for each in loop.every:
        if isinstance(each.detail, Buffer) and each.buffer.space is not Space.LOCAL:
            groups[each.buffer.alias_key].append(each)
    found: list[list[Op]] = []
    for accesses in groups.values():
        if not all(_is_fixed(each, accesses[0].buffer, loop) for each in accesses):
            continue
        elements: defaultdict[Affine, list[Op]] = defaultdict(list)
        for each in accesses:
            elements[loop.affine(each.operands[0]) or Affine()].append(each)
        if len({form.terms for form in elements}) == 1 and len(elements) <= _MOST_ELEMENTS:
            found += [
                same
                for same in elements.values()
                if any(each.code is ops.store and each in loop.body.ops for each in same)
            ]
    return found


def _is_fixed(access: Op, buffer: Buffer, loop: Induction) -> bool:
    if access.code not in (ops.load, ops.store) or access.accessed_type.is_vector:
        return False
    offset, guard = access.operands[:2]
    is_whole = access.buffer is buffer and buffer.step == buffer.element.size
    return is_whole and offset not in loop.inner and isinstance(guard, Constant) and guard.value


class _Mover(Rewriter):
    def __init__(self, kernel: Kernel, elements: dict[Op, list[list[Op]]]) -> None:
        super().__init__(kernel)
        self.elements = elements

    def rule(self, op: Op) -> Replacement:
        if op not in self.elements:
            return None
        builder, moved = self.builder, []
        for accesses in self.elements[op]:
            array, offset = accesses[0].buffer, accesses[0].operands[0]
            if array.space is Space.LOCAL:  # An enclosing loop has moved it already.
                continue
            cell = Buffer(array.name, array.element, Space.LOCAL, 1)
            value = builder.emit(ops.load, offset, TRUE, detail=array)
            first = builder.do(ops.store, 0, TRUE, value, detail=cell).operands[0]
            for access in accesses:
                access.detail, access.operands[0] = cell, first
            moved.append((array, offset, cell))
        self.keep(op)
        builder.location = op.location
        for array, offset, cell in moved:
            value = builder.emit(ops.load, 0, TRUE, detail=cell)
            builder.do(ops.store, offset, TRUE, value, detail=array)
        return op.results
