"""Tiles a loop-free `.over` kernel that accesses an array across its rows, as a transpose does.

One unit does the work of a few neighbours along the axis on which that array is contiguous, and
they do nothing. Its accesses then form a record, so each lane uses a whole cache line at once, and
the gang transposes the tile in registers. The units after the last whole tile work as before.
"""

from __future__ import annotations

from functools import partial

from cubelet._ir import ops
from cubelet._ir.builder import Builder
from cubelet._ir.nodes import Kernel, Op, Region, Value
from cubelet._passes.analysis.plans import Plan, is_forced
from cubelet._passes.optimise.dead_code import remove_dead_code
from cubelet._passes.optimise.simplify import simplify
from cubelet._passes.simd.axis import strides_along
from cubelet._passes.simd.merged_units import (
    MergedUnits,
    differing_along,
    name_unit,
    needs_its_own_unit,
)

WIDTH = 16
"""The most units in a gang. A wider tile would not fit in registers."""
_LINE_BYTES = 64
_TALLEST, _SHORTEST = 16, 8
_MOST_OPERATIONS = 640


def choose_tile(kernel: Kernel, crossing: list[Op]) -> tuple[int, int] | None:
    """An axis along which some of these scattered accesses are contiguous, and a tile's height."""
    every = list(kernel.walk())
    if any(map(needs_its_own_unit, every)):
        return None
    for axis in reversed(range(kernel.rank)):
        strides = strides_along(kernel, axis)
        sizes = [op.buffer.step for op in crossing if strides.stride(op.operands[0]) in (-1, 1)]
        if sizes and not kernel.extents[axis].known:
            height = min(_TALLEST, _LINE_BYTES // min(sizes))
            height = height if height * len(every) <= _MOST_OPERATIONS else _SHORTEST
            if height * len(every) <= _MOST_OPERATIONS or is_forced(Plan.TILED):
                return axis, height
    return None


def tile(kernel: Kernel, axis: int, height: int) -> None:
    builder, single = Builder(Region(), kernel.int_type), kernel.body
    builder.location, emit = kernel.location, builder.emit
    unit = [emit(ops.index, type=kernel.int_type, detail=k) for k in range(kernel.rank)]

    indices = [{axis: emit(ops.add, unit[axis], k)} for k in range(height)]
    merged = MergedUnits(
        indices, differing_along(kernel, [axis]), partial(name_unit, kernel, unit)
    ).region(single, [])
    tiled = emit(ops.and_, kernel.extents[axis], -height)
    is_first = emit(ops.eq, emit(ops.and_, unit[axis], height - 1), 0)

    def run_if(condition: Value, body: Region) -> None:
        builder.branch(condition, lambda: builder.region.ops.extend(body.ops[:-1]))

    run_if(emit(ops.and_, emit(ops.lt, unit[axis], tiled), is_first), merged)
    run_if(emit(ops.ge, unit[axis], tiled), single)
    builder.do(ops.yield_)
    kernel.body = builder.region
    simplify(kernel)
    remove_dead_code(kernel)
