"""Chooses the axis of a launch along which a gang's units are neighbours."""

from __future__ import annotations

from cubelet._ir import ops
from cubelet._ir.nodes import Kernel, Op, Space
from cubelet._passes.analysis.effects import PLANE_CODES, contains
from cubelet._passes.analysis.plans import Plan, is_forced
from cubelet._passes.analysis.uniformity import Uniformity

_FEWEST_LANES = 4


def choose_axis(kernel: Kernel) -> None:
    """Pick the axis that needs the fewest gathers and scatters. The last axis wins a tie."""

    def scattered(axis: int) -> int:
        return _scattered(kernel, strides_along(kernel, axis))

    if kernel.rank > 1 and kernel.axis == -1 and scattered(-1):
        kernel.axis = min(reversed(range(kernel.rank)), key=scattered)


def choose_axis_of_cubes(kernel: Kernel) -> None:
    """Run along y if that needs fewer gathers, as it does where x indexes an array's rows."""
    if kernel.cube_dim is None or kernel.cube_dim[1] == 1 or not is_order_free(kernel):
        return

    def scattered(axis: int) -> int:
        return _scattered(kernel, Uniformity(kernel, lane_axis=axis))

    is_better = kernel.cube_dim[1] >= _FEWEST_LANES and scattered(1) < scattered(0)
    kernel.runs_along_y = is_better or is_forced(Plan.ALONG_Y)


def is_order_free(kernel: Kernel) -> bool:
    """Planes are neighbours in x, and a cube may use atomics to wait for an earlier one."""
    return not contains(kernel, *PLANE_CODES, *ops.ATOMICS, ops.print_)


def _scattered(kernel: Kernel, strides: Uniformity) -> int:
    return sum(1 + (op.code is ops.store) for op in _not_linear(kernel, strides))


def crossing_accesses(kernel: Kernel) -> list[Op]:
    """The accesses that are not linear in a gang, if the kernel has several axes and no loop."""
    if kernel.rank < 2 or contains(kernel, ops.loop):
        return []
    return _not_linear(kernel, strides_along(kernel, kernel.axis))


def _not_linear(kernel: Kernel, strides: Uniformity) -> list[Op]:
    accesses = [op for op in kernel.walk() if op.code in (ops.load, ops.store)]
    return [
        op
        for op in accesses
        if op.buffer.space is Space.GLOBAL and strides.stride(op.operands[0]) is None
    ]


def strides_along(kernel: Kernel, axis: int) -> Uniformity:
    return Uniformity(kernel, is_lane=lambda op: op.detail == axis % kernel.rank)
