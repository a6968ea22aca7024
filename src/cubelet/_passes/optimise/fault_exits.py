"""Hides from the optimiser that a unit ends when one of its atomics is out of bounds.

That exit makes every loop around an atomic a loop with a `break`, whose length is unknown, so it
could be neither unrolled nor freed of its checks. A `stop_unless` stands in for the exit until the
checks have been versioned, and most are then gone from the usual path.
"""

from __future__ import annotations

from cubelet._ir import machine, ops
from cubelet._ir.builder import Builder
from cubelet._ir.nodes import Constant, Kernel, Label, Op, Region
from cubelet._ir.rewriting import Replacement, rewrite
from cubelet._passes.analysis.effects import BARRIER_CODES, PLANE_CODES, contains


def hide_fault_exits(kernel: Kernel, barriers_count_units: bool) -> None:
    """Where hardware tracks which units are present, the exits must stay in view."""
    tracking = (*PLANE_CODES, *(BARRIER_CODES if barriers_count_units else ()))
    if contains(kernel, *ops.ATOMICS) and not contains(kernel, *tracking):
        rewrite(kernel, _hide)


def _hide(builder: Builder, op: Op) -> Replacement:
    if op.code is not ops.if_ or op.results or not builder.region.ops:
        return None
    check, shapes = builder.region.ops[-1], [[each.code for each in r.ops] for r in op.regions]
    is_checked = check.code is ops.require and check.operands[0] is op.operands[0]
    if not is_checked or shapes != [[ops.yield_], [ops.retire, ops.exit_]]:
        return None
    return builder.do(machine.stop_unless, op.operands[0]).results


def restore_fault_exits(kernel: Kernel) -> None:
    """Turn each `stop_unless` into an exit again. `make_single_exit` must follow."""
    label = Label()

    def rule(builder: Builder, op: Op) -> Replacement:
        if op.code is not machine.stop_unless:
            return None
        (holds,) = op.operands
        if not (isinstance(holds, Constant) and holds.value):
            builder.branch(holds, tuple)
            builder.region.ops[-1].regions[1].ops = [Op(ops.exit_, [], detail=label)]
        return ()

    rewrite(kernel, rule)
    body, kernel.body = kernel.body, Region()
    kernel.body.ops = [Op(ops.block, [], detail=label, regions=[body]), Op(ops.yield_, [])]
