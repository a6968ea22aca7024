"""Chooses the axis of an `.over` launch along which a gang's units are neighbours."""

from __future__ import annotations

from cubelet._ir import ops
from cubelet._ir.nodes import Kernel, Op, Space
from cubelet._passes.analysis.effects import contains
from cubelet._passes.analysis.uniformity import Uniformity


def choose_axis(kernel: Kernel) -> None:
    """Pick the axis that needs the fewest gathers and scatters. The last axis wins a tie."""

    def scattered(axis: int) -> int:
        strides = strides_along(kernel, axis)
        accesses = [op for op in kernel.walk() if op.code in (ops.load, ops.store)]
        return sum(
            1 + (op.code is ops.store)
            for op in accesses
            if op.buffer.space is Space.GLOBAL and strides.stride(op.operands[0]) is None
        )

    if kernel.rank > 1 and kernel.axis == -1 and scattered(-1):
        kernel.axis = min(reversed(range(kernel.rank)), key=scattered)


def crossing_accesses(kernel: Kernel) -> list[Op]:
    """The accesses that are not linear in a gang, if the kernel has several axes and no loop."""
    if kernel.rank < 2 or contains(kernel, ops.loop):
        return []
    strides = strides_along(kernel, kernel.axis)
    accesses = [op for op in kernel.walk() if op.code in (ops.load, ops.store)]
    return [
        op
        for op in accesses
        if op.buffer.space is Space.GLOBAL and strides.stride(op.operands[0]) is None
    ]


def strides_along(kernel: Kernel, axis: int) -> Uniformity:
    return Uniformity(kernel, is_lane=lambda op: op.detail == axis % kernel.rank)
