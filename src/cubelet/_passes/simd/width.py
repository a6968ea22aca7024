"""Heuristics for the number of units in a gang, and for the widest vector that a unit may hold."""

from __future__ import annotations

import math

from cubelet._ir import ops
from cubelet._ir.nodes import Kernel, Space
from cubelet._passes.analysis.cost import straight_cost
from cubelet._passes.analysis.effects import BARRIER_CODES, PLANE_CODES
from cubelet._passes.simd.axis import strides_along

_USUAL = 16
_WIDEST = 64
_LIGHT = 64
_MOST_PER_THREAD = 8
# A longer kernel is bound by arithmetic, so on a GPU a gang would only cost it registers.
_LONGEST_SHORT = 400


def width_for_cpu(kernel: Kernel, plane_dim: int, register_bits: int) -> int:
    every = list(kernel.walk())
    codes = {op.code for op in every}
    if codes & PLANE_CODES:
        return plane_dim
    # Two registers of f32 hide most latency without spilling.
    width = max(_USUAL, 2 * register_bits // 32)
    if len(every) <= _LIGHT:  # Each gang's tests and barriers then dominate.
        width = _WIDEST if codes & BARRIER_CODES else width if ops.loop in codes else 32
    width = max(1, width // _power_of_two_from(_most_lanes(kernel)))
    if kernel.cube_dim is None:
        return width if kernel.rank else 1
    row, units = kernel.cube_dim[kernel.runs_along_y], math.prod(kernel.cube_dim)
    # A gang inside one row has consecutive x and uniform y, which is worth some width.
    if (units > row and row % 4 == 0) or row % _USUAL == 0:
        return min(width, row & -row)
    return min(width, _power_of_two_from(units))


def is_streaming(kernel: Kernel) -> bool:
    """Whether an `.over` kernel is so short that even one bounds test a gang would slow it."""
    every = list(kernel.walk())
    return (
        bool(kernel.rank) and len(every) <= _LIGHT and all(op.code is not ops.loop for op in every)
    )


def widest_for_cpu(kernel: Kernel) -> int:
    """Short vectors whose lanes are used singly, such as points in space, run best as scalars."""
    widest, codes = _most_lanes(kernel), {op.code for op in kernel.walk()}
    is_taken_apart = codes & {ops.vector, ops.extract, ops.insert, ops.reduce}
    if widest > 8 and codes & PLANE_CODES:
        return 4  # a plane's gang cannot narrow, and LLVM takes minutes over 512 lanes
    return 1 if is_taken_apart and widest <= 4 else _USUAL


def is_short(kernel: Kernel) -> bool:
    cost = straight_cost(kernel.body)
    return cost is not None and cost <= _LONGEST_SHORT


def width_for_cuda(kernel: Kernel) -> int:
    """Give each thread several units, if that merges their accesses into ones of 16 bytes."""
    if kernel.cube_dim or not kernel.rank or not is_short(kernel):
        return 1
    strides = strides_along(kernel, kernel.axis)
    sizes = []
    for op in kernel.walk():
        if op.code in (*ops.ATOMICS, ops.print_, ops.assembly, ops.pure_assembly):
            return 1
        if op.code in (ops.load, ops.store) and not strides.is_uniform(op.operands[0]):
            buffer, type = op.buffer, op.accessed_type
            size = type.lanes * type.size
            is_dense = (strides.stride(op.operands[0]) or 0) * buffer.step == size
            if buffer.space is Space.LOCAL or (op.code is ops.store and not is_dense):
                return 1
            if is_dense:
                sizes.append((size, buffer.alignment))
            elif strides.stride(op.operands[0]) is not None:
                return 1  # a strided read, which neighbouring threads should share
    if not sizes:
        return 1
    widest = min(alignment // size for size, alignment in sizes)
    return min(power_of_two_within(widest), _MOST_PER_THREAD)


def _most_lanes(kernel: Kernel) -> int:
    return max((result.type.lanes for op in kernel.walk() for result in op.results), default=1)


def _power_of_two_from(number: int) -> int:
    return 1 << (number - 1).bit_length()


def power_of_two_within(number: int) -> int:
    return 1 << max(number, 1).bit_length() - 1
