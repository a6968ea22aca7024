"""Narrows the gangs of a kernel whose loops gain nothing from wide ones."""

from __future__ import annotations

from dataclasses import replace

from cubelet._ir import ops
from cubelet._ir.nodes import Kernel
from cubelet._passes.analysis.usual_strides import UsualStrides
from cubelet._passes.simd.axis import strides_along
from cubelet._passes.simd.loops import costs
from cubelet._passes.simd.loops.choosing import Chooser, loops_in

# Few units to a task spread few long rows over the threads, and keep a row cached between loops.
_ALONG_ROWS = 4
# More rows than this at once evict each other from the caches, and outrun the prefetchers.
_STREAMS = 16
_LIGHT = 100


def width_for_loops(kernel: Kernel, width: int, register_bits: int) -> int:
    """Runs before `layout`, on the loops as a gang of `width` would see them."""
    if not kernel.rank or kernel.cube_dim or width <= _ALONG_ROWS:
        return width
    ganged = replace(kernel, gang=width)
    uniformity = strides_along(ganged, kernel.axis)
    chooser = Chooser(ganged, uniformity, UsualStrides(ganged, uniformity), register_bits)
    outermost = list(loops_in(kernel.body))
    choices = [chooser.in_gang(loop) for loop in outermost]
    if choices and all(
        each.most_units == width and each.scalar and each.scalar.along for each in choices
    ):
        rest = costs.region_cost(kernel.body, costs.scalar_cost, lambda _: 0)
        return _ALONG_ROWS if rest <= _LIGHT and kernel.rank == 1 else width
    for loop in outermost:
        is_innermost = all(op.code is not ops.loop for op in loop.regions[0].walk())
        if (
            not is_innermost
            or costs.region_cost(loop.regions[0], costs.scalar_cost, lambda _: 0) > 16
        ):
            return width
    return min(width, _STREAMS) if any(choice.transposed for choice in choices) else width
