"""Narrows the gangs of an `.over` kernel that is compiled for short rows."""

from __future__ import annotations

from cubelet._ir import ops
from cubelet._ir.nodes import Kernel, Parameter, Space
from cubelet._passes.analysis.effects import PLANE_CODES, contains
from cubelet._passes.analysis.places import MOST_FIELDS
from cubelet._passes.simd.axis import strides_along
from cubelet._passes.simd.width import power_of_two_within

# A gang's records in one array should fill no more registers than this, or they are spilled.
_MOST_REGISTERS = 8


def width_for_rows(kernel: Kernel, width: int) -> int:
    is_known = any(isinstance(each, Parameter) and each.known for each in kernel.parameters)
    if not (is_known and kernel.rank) or contains(kernel, *PLANE_CODES):
        return width
    if row := kernel.extents[kernel.axis].known:
        return min(width, 1 << (row - 1).bit_length())
    strides = strides_along(kernel, kernel.axis)
    for op in kernel.walk():
        if op.code in (ops.load, ops.store) and op.buffer.space is Space.GLOBAL:
            stride = strides.stride(op.operands[0]) or 0
            lanes = kernel.registers.bits // 8 // op.buffer.element.size
            if 1 < stride <= MOST_FIELDS:
                width = min(width, lanes * power_of_two_within(_MOST_REGISTERS // stride))
    return width


def has_partial_gangs(kernel: Kernel, width: int) -> bool:
    """Whether every row is known to be too short to fill a gang."""
    return bool(kernel.rank) and (kernel.extents[kernel.axis].known or width) < width
