"""Narrows the gangs of a kernel whose loops gain nothing from wide ones."""

from __future__ import annotations

from dataclasses import replace

from cubelet._ir.nodes import Kernel, Region
from cubelet._passes.analysis.usual_strides import UsualStrides
from cubelet._passes.simd.axis import strides_along
from cubelet._passes.simd.loops import costs
from cubelet._passes.simd.loops.choosing import Chooser, loops_in

# Few units to a task spread few long rows over the threads, and keep a row cached between loops.
_ALONG_ROWS = 4
# More rows than this at once evict each other from the caches, and outrun the prefetchers.
_STREAMS = 16
_LIGHT, _SHORT = 100, 16


def width_for_loops(kernel: Kernel, width: int, register_bits: int) -> int:
    """Runs before `layout`, on the loops as a gang of `width` would see them."""
    if not kernel.rank or kernel.cube_dim or width <= _ALONG_ROWS:
        return width
    ganged = replace(kernel, gang=width)
    uniformity = strides_along(ganged, kernel.axis)
    chooser = Chooser(ganged, uniformity, UsualStrides(ganged, uniformity), register_bits)
    outermost = list(loops_in(kernel.body))
    if not any(map(chooser.may_gain, outermost)):
        return width
    choices = [chooser.in_gang(loop) for loop in outermost]
    if all(each.most_units == width and each.scalar and each.scalar.along for each in choices):
        return _ALONG_ROWS if kernel.rank == 1 and _own_cost(kernel.body) <= _LIGHT else width
    bodies = [loop.regions[0] for loop in outermost]
    are_short = all(_own_cost(body) <= _SHORT and not any(loops_in(body)) for body in bodies)
    is_streaming = are_short and any(choice.transposed for choice in choices)
    return min(width, _STREAMS) if is_streaming else width


def _own_cost(region: Region) -> float:
    return costs.region_cost(region, costs.scalar_cost, lambda _: 0)
