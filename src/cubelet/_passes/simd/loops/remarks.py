"""The remark on a sum that only its order keeps from being vectorised. A launch never needs it."""

from __future__ import annotations

from dataclasses import replace

from cubelet._ir import ops
from cubelet._ir.nodes import Kernel
from cubelet._passes.analysis.cost import usual_path
from cubelet._passes.analysis.induction import Induction
from cubelet._passes.analysis.reductions import reduction_of
from cubelet._passes.analysis.remarks import Remark
from cubelet._passes.simd.axis import strides_along

_ORDER = (
    "this loop adds up a row in order, so it cannot use vectors along the row. "
    "fast_math=True allows another order"
)


def ordered_sums(kernel: Kernel, width: int) -> set[Remark]:
    """Only sums of rows that each pass reads once count, since others lose nothing."""
    if kernel.cube_dim:
        return set()
    across, found = strides_along(replace(kernel, gang=width), kernel.axis), set()
    is_alone = not any(op.code is ops.index for op in kernel.walk())
    nested = {
        inner for op in kernel.walk() if op.code is ops.loop for inner in op.regions[0].walk()
    }
    for op in usual_path(kernel.body):
        if op.code is not ops.loop or op in nested or not op.location:
            continue
        loop = Induction(op)
        carried = [each for each in loop.body.parameters if each not in loop.steps]
        sums = [each for each in carried if reduction_of(loop, each, regroups=True) is ops.add]
        if sums != carried or all(reduction_of(loop, each) for each in sums):
            continue
        offsets = [each.operands[0] for each in loop.every if each.code is ops.load]
        along = [each for each in offsets if (f := loop.affine(each)) and loop.stride(f) == 1]
        if along == offsets and any(is_alone or across.stride(each) is None for each in along):
            found.add(Remark(op.location.file, op.location.line, "order", _ORDER))
    return found
