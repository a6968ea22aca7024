"""How many units a gang should have."""

from __future__ import annotations

import math

from cubelet._ir.nodes import Kernel
from cubelet._passes.analysis.effects import PLANE_CODES

# Two AVX2 registers of f32, which hides most latency without spilling.
_USUAL = 16


def width_for_cpu(kernel: Kernel, plane_dim: int) -> int:
    widest = 1
    for op in kernel.walk():
        if op.code in PLANE_CODES:
            return plane_dim
        widest = max([widest, *(result.type.lanes for result in op.results)])
    width = max(1, _USUAL // _power_of_two_from(widest))
    if kernel.cube_dim is None:
        return width if kernel.rank else 1
    row, units = kernel.cube_dim[0], math.prod(kernel.cube_dim)
    # A gang inside one row has consecutive x and uniform y, which is worth some width.
    if units > row and row % 4 == 0:
        return min(width, row & -row)
    return min(width, _power_of_two_from(units))


def _power_of_two_from(number: int) -> int:
    return 1 << (number - 1).bit_length()
