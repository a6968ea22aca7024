"""Runs neighbouring cubes of several rows together, a row at a time.

A cube of 16 by 16 units touches a short piece of each of many rows, which a prefetcher cannot
follow. If its units do not cooperate, the first rows of many cubes can run before their second.
"""

from __future__ import annotations

import math
from functools import partial

from cubelet._ir import machine, ops, types
from cubelet._ir.builder import constant
from cubelet._ir.nodes import Buffer, Kernel, Space, Value
from cubelet._passes.analysis.effects import BARRIER_CODES, contains
from cubelet._passes.analysis.uniformity import Uniformity
from cubelet._passes.simd.assign_units import Layout, for_range, unravel
from cubelet._passes.simd.axis import is_order_free


def has_independent_rows(kernel: Kernel, gang: int) -> bool:
    """A kernel with a loop, or one that transposes, makes better use of the cache tile by tile."""
    dims, along = kernel.cube_dim, int(kernel.runs_along_y)
    if dims is None or math.prod(dims) == dims[along] or dims[along] % gang:
        return False
    if not is_order_free(kernel) or contains(kernel, ops.loop, *BARRIER_CODES):
        return False
    every = list(kernel.walk())
    if any(isinstance(op.detail, Buffer) and op.buffer.space is Space.SHARED for op in every):
        return False
    row, column = (Uniformity(kernel, lane_axis=axis) for axis in (along, 1 - along))
    offsets = [op.operands[0] for op in every if op.code in (ops.load, ops.store)]
    return not any(row.stride(each) is None and column.stride(each) == 1 for each in offsets)


class CubeRowsLayout(Layout):
    def on_cpu(self) -> None:
        builder, kernel, emit = self.builder, self.kernel, self.builder.emit
        first, end = (emit(machine.task_bound, type=types.i64, detail=k) for k in (0, 1))
        axes = self.axes_of_cubes()
        extents = [builder.cast(kernel.extents[axis], types.i64) for axis in axes]

        def one_row_of_cubes(task: Value) -> tuple[Value, list[Value], list[Value]]:
            *outer, column = unravel(builder, task, extents)
            count = emit(ops.min_, emit(ops.sub, extents[-1], column), emit(ops.sub, end, task))
            digits = [*outer, column, emit(ops.add, column, count)]
            self.rows(*(builder.cast(each, kernel.int_type) for each in digits))
            following = emit(ops.add, task, count)
            return emit(ops.lt, following, end), [following], []

        builder.loop([first], one_row_of_cubes)
        builder.do(ops.yield_)

    def rows(self, slowest: Value, middle: Value, first: Value, end: Value) -> None:
        builder, kernel, axes = self.builder, self.kernel, self.axes_of_cubes()
        assert kernel.cube_dim is not None
        length = kernel.cube_dim[axes[-1]]
        gangs, rows = length // kernel.gang, math.prod(kernel.cube_dim) // length

        def gang(row: Value, column: Value, place: Value) -> None:
            cube = [(slowest, middle, column)[axes.index(axis)] for axis in range(3)]
            start = builder.emit(ops.mul, row, gangs)
            self.gang_of_cube(cube, builder.emit(ops.add, start, place))

        zero = constant(0, kernel.int_type)

        def row_of_cube(row: Value, column: Value) -> None:
            if gangs == 1:
                gang(row, column, zero)
            else:
                for_range(builder, zero, constant(gangs, zero.type), partial(gang, row, column))

        def whole_row(row: Value) -> None:
            for_range(builder, first, end, partial(row_of_cube, row))

        for_range(builder, zero, constant(rows, zero.type), whole_row)
