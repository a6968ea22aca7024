"""Folds the short last axes of an `.over` launch into the unit, by unroll-and-jam.

Under `.over(n, 3)`, one unit then does the work of three, and gangs run along `n`.
"""

from __future__ import annotations

import itertools

from cubelet._ir.builder import constant
from cubelet._ir.nodes import Buffer, Kernel, Op, Region, Value
from cubelet._passes.analysis.fixed_point import deciding_condition
from cubelet._passes.analysis.places import MOST_FIELDS
from cubelet._passes.analysis.plans import Plan, is_forced
from cubelet._passes.optimise.dead_code import remove_dead_code
from cubelet._passes.optimise.prove import prove
from cubelet._passes.optimise.short_loops import expand_short_loops
from cubelet._passes.optimise.simplify import simplify
from cubelet._passes.simd.axis import strides_along
from cubelet._passes.simd.merged_units import MergedUnits, differing_along, needs_its_own_unit

_MOST_OPERATIONS = 1200
# A gang could run along a longer row instead, and does unless folding leaves only wide accesses.
_ALWAYS_FOLDED = 4
# Even then, folding loses if it must shuffle a stencil's many neighbours, or if a row would nearly
# fill a gang and the kernel has this many operations for each access.
_MOST_STENCIL_ACCESSES = 50
_MOST_IF_HEAVY, _HEAVY = 8, 8
# In a longer row, a stencil's clamped or periodic indices are better made linear by segments.
_MOST_IF_CLAMPED = 20
# An access that may be a gather after folding too gains little, and each copy is slow to compile.
_MOST_GATHERS = 16


def fold_short_axes(kernel: Kernel) -> None:
    lengths = [each.known for each in kernel.extents if each.known]
    if not lengths or any(map(needs_its_own_unit, kernel.walk())):
        return
    rank = kernel.rank - len(lengths)
    ranges = ([constant(k, kernel.int_type) for k in range(length)] for length in lengths)
    indices = [dict(enumerate(each, rank)) for each in itertools.product(*ranges)]
    differing = differing_along(kernel, indices[0])
    if not (is_forced(Plan.SHORT_ROWS) or _pays(kernel, rank, len(indices), differing)):
        return
    merged = MergedUnits(indices, differing, lambda op, index: op.operands.extend(index.values()))
    kernel.body = merged.region(kernel.body, [])
    kernel.rank, kernel.folded_axes, kernel.axis = rank, len(lengths), -1
    for run in (simplify, expand_short_loops, prove, simplify, remove_dead_code):
        run(kernel)


def _pays(kernel: Kernel, rank: int, copies: int, differing: set[Value]) -> bool:
    copied, accesses = 0, []
    divergent: list[Op] = []

    def visit(region: Region, is_shared: bool) -> None:
        nonlocal copied
        for op in region.ops:
            is_copied = not (is_shared and differing.isdisjoint((*op.operands, *op.results)))
            copied += is_copied
            if isinstance(op.detail, Buffer):
                accesses.append(op)
                divergent.extend([] if is_shared else [op])
            for inner in op.regions:
                visit(inner, is_shared and deciding_condition(op) not in differing)

    visit(kernel.body, True)
    if copied * (copies - 1) > _MOST_OPERATIONS:
        return False
    if copies <= _ALWAYS_FOLDED:
        return True
    across, along = strides_along(kernel, rank - 1), strides_along(kernel, -1)

    def is_wide(op: Op) -> bool:
        stride = across.stride(op.operands[0])
        return stride is not None and 0 <= stride <= MOST_FIELDS

    places = {(op.buffer, op.operands[0]) for op in accesses}
    is_stencil = len(places) > len({op.buffer for op in accesses})
    is_row_wide = all(along.stride(op.operands[0]) in (0, 1) for op in accesses)
    if is_row_wide and (kernel.extents[-1].known or 0) > _ALWAYS_FOLDED:
        if is_stencil and len(accesses) * copies > _MOST_STENCIL_ACCESSES:
            return False
        if copies > _MOST_IF_HEAVY and copied > _HEAVY * len(accesses):
            return False
        return not divergent and all(map(is_wide, accesses))
    if is_stencil:
        return copies <= _MOST_IF_CLAMPED
    return copies * sum(across.stride(op.operands[0]) is None for op in accesses) <= _MOST_GATHERS
