"""Wraps a kernel's body in the loops or thread arithmetic that assign its units to threads.

Afterwards the body is the region of a `gang`, and positions are computed from `lane`. A *task* is
one cube, or one gang under `.over`; `_codegen/program.py` says how tasks are numbered.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence

from cubelet._ir import machine, ops, types
from cubelet._ir.builder import Builder, constant
from cubelet._ir.nodes import Flag, Kernel, Op, Region, Value
from cubelet._ir.rewriting import Replacement, Rewriter
from cubelet._passes.analysis.effects import BARRIER_CODES

Range = tuple[Value, Value]
"""A first value, and the end."""


def lay_out_for_cpu(kernel: Kernel, gang: int) -> None:
    """A thread runs a range of tasks, and each cube gang by gang."""
    Layout(kernel, gang).on_cpu()


def lay_out_for_gpu(kernel: Kernel, gang: int, threads: int | Callable[[Builder], Value]) -> None:
    """A thread is one unit of a cube, or one gang under `.over`, with `threads` to a block.

    If the launch chooses that number, `threads` is a function that emits it.
    """
    layout = Layout(kernel, gang)
    builder, int_type = layout.builder, kernel.int_type
    thread = builder.emit(ops.unit_position, type=int_type)
    cube = [builder.emit(ops.cube_position, type=int_type, detail=axis) for axis in range(3)]
    if kernel.cube_dim:
        layout.gang_of_cube(cube, thread)
    else:
        block = threads if isinstance(threads, int) else threads(builder)
        task = builder.emit(ops.add, builder.emit(ops.mul, cube[0], block), thread)
        extents = [builder.cast(extent, int_type.unsigned) for extent in layout.task_extents()]
        *row, column = unravel(builder, builder.cast(task, int_type.unsigned), extents)
        if kernel.rank:  # The early bounds test covers the whole axis, so all threads agree.
            for number, bound in enumerate((constant(0, int_type), kernel.extents[kernel.axis])):
                layout.positions[machine.run_bound, number] = bound
        is_task = builder.emit(ops.lt, (*row, column)[0], extents[0])
        builder.branch(is_task, lambda: layout.gang_of_row(row, column))
    builder.do(ops.yield_)


def for_range(builder: Builder, first: Value, end: Value, body: Callable[[Value], None]) -> None:
    """Loop over a range that is not empty."""

    def iteration(number: Value) -> tuple[Value, list[Value], list[Value]]:
        body(number)
        following = builder.emit(ops.add, number, 1)
        return builder.emit(ops.lt, following, end), [following], []

    builder.loop([first], iteration)


def unravel(builder: Builder, number: Value, extents: Sequence[Value | int]) -> list[Value]:
    """Unravel a flat `number` into indices, of which the last varies fastest."""
    type, digits = number.type, []
    number = builder.cast(number, type.unsigned)
    for extent in extents[:0:-1]:
        base = builder.cast(extent, number.type) if isinstance(extent, Value) else extent
        quotient = builder.emit(ops.trunc_div, number, base)
        if isinstance(base, Value):
            digits.append(builder.emit(ops.sub, number, builder.emit(ops.mul, quotient, base)))
        else:
            digits.append(builder.emit(ops.trunc_mod, number, base))
        number = quotient
    return [builder.cast(digit, type) for digit in (number, *reversed(digits))]


class Layout(Rewriter):
    def __init__(self, kernel: Kernel, gang: int) -> None:
        self.body, kernel.body, kernel.gang = kernel.body, Region(), gang
        super().__init__(kernel)
        self.builder.location = kernel.location
        self.positions: dict[tuple[object, int | None], Value] = {}
        self.unit: list[Value] = []

    def rule(self, op: Op) -> Replacement:
        if op.code is ops.require and not op.flags & Flag.NAMES_UNIT:
            end = len(op.operands) - self.kernel.folded_axes
            op.operands[end:end] = self.unit
        elif op.code in (ops.index, ops.cube_position, ops.unit_position, machine.run_bound):
            return self.positions[op.code, op.axis]
        return None

    def task_extents(self) -> list[Value]:
        """The shape of an `.over` launch, with the gangs' axis moved last and counted in gangs."""
        builder, type = self.builder, self.kernel.int_type
        outer: list[Value] = [
            constant(each.known, type) if each.known else each for each in self.kernel.extents
        ]
        last = outer.pop(self.kernel.axis) if outer else constant(1, type)
        padded = builder.emit(ops.add, builder.cast(last, type.unsigned), self.kernel.gang - 1)
        return [*outer, builder.cast(builder.emit(ops.trunc_div, padded, self.kernel.gang), type)]

    def on_cpu(self) -> None:
        builder, kernel = self.builder, self.kernel
        first, end = (builder.emit(machine.task_bound, type=types.i64, detail=k) for k in (0, 1))
        if kernel.cube_dim:
            for_range(builder, first, end, self.cube_on_cpu)
        elif kernel.rank > 1:
            self.rows_on_cpu(first, end)
        else:
            self.part_of_row_on_cpu([], first, end)
        builder.do(ops.yield_)

    def rows_on_cpu(self, first: Value, end: Value) -> None:
        """Loop over blocks, each a part of one row or else whole rows that differ in one index.

        The rows of a block then share its divisions, and the tests of its columns.
        """
        builder, emit = self.builder, self.builder.emit
        extents = [builder.cast(extent, types.i64) for extent in self.task_extents()]

        def one_block(task: Value) -> tuple[Value, list[Value], list[Value]]:
            *outer, row, column = unravel(builder, task, extents)
            left = emit(ops.sub, end, task)
            count = emit(ops.min_, emit(ops.sub, extents[-1], column), left)
            whole = emit(
                ops.min_, unravel(builder, left, extents[-2:])[0], emit(ops.sub, extents[-2], row)
            )
            rows = emit(ops.select, emit(ops.eq, count, extents[-1]), whole, 1)
            self.block_on_cpu(
                outer, (row, emit(ops.add, row, rows)), (column, emit(ops.add, column, count))
            )
            following = emit(ops.add, task, emit(ops.mul, rows, count))
            return emit(ops.lt, following, end), [following], []

        builder.loop([first], one_block)

    def block_on_cpu(self, outer: Sequence[Value], rows: Range, columns: Range) -> None:
        for_range(self.builder, *rows, lambda row: self.part_of_row_on_cpu([*outer, row], *columns))

    def bounds_of_run(self, first: Value, end: Value) -> list[Value]:
        """The range of indices that a range of a row's gangs covers."""
        builder, kernel = self.builder, self.kernel
        extent = builder.cast(kernel.extents[kernel.axis], types.i64)
        indices = (builder.emit(ops.mul, column, kernel.gang) for column in (first, end))
        return [builder.cast(builder.emit(ops.min_, k, extent), kernel.int_type) for k in indices]

    def part_of_row_on_cpu(self, row: Sequence[Value], first: Value, end: Value) -> None:
        """Loop over consecutive gangs of one row. `run_bound` gives their range of indices."""
        for number, bound in enumerate(self.bounds_of_run(first, end) if self.kernel.rank else ()):
            self.positions[machine.run_bound, number] = bound
        for_range(self.builder, first, end, lambda column: self.gang_of_row(row, column))

    def gang_of_row(self, row: Sequence[Value], column: Value) -> None:
        builder, kernel = self.builder, self.kernel
        start = builder.emit(ops.mul, builder.cast(column, kernel.int_type), kernel.gang)
        last = kernel.extents[kernel.axis] if kernel.rank else constant(1, kernel.int_type)
        self.gang(
            builder.emit(ops.sub, last, start),
            lambda lane: self.place_in_row(row, builder.emit(ops.add, start, lane)),
        )

    def place_in_row(self, row: Sequence[Value], index: Value) -> None:
        kernel = self.kernel
        self.unit = [self.builder.cast(each, kernel.int_type) for each in row]
        if kernel.rank:
            self.unit.insert(kernel.axis % kernel.rank, index)
        self.positions |= {(ops.index, axis): each for axis, each in enumerate(self.unit)}

    def axes_of_cubes(self) -> tuple[int, int, int]:
        """From the axis that varies slowest to the one that varies fastest."""
        return (2, 0, 1) if self.kernel.runs_along_y else (2, 1, 0)

    def cube_on_cpu(self, task: Value) -> None:
        builder, kernel = self.builder, self.kernel
        assert kernel.cube_dim is not None
        axes, number = self.axes_of_cubes(), builder.cast(task, kernel.int_type)
        digits = unravel(builder, number, [kernel.extents[axis] for axis in axes])
        cube = [digits[axes.index(axis)] for axis in range(3)]
        gangs = -(-math.prod(kernel.cube_dim) // kernel.gang)
        zero, end = constant(0, kernel.int_type), constant(gangs, kernel.int_type)
        if gangs == 1:
            self.gang_of_cube(cube, zero)
        elif any(op.code in BARRIER_CODES for op in self.body.walk()):
            with builder.inside(Region([Value(kernel.int_type, name="gang")])) as region:
                self.gang_of_cube(cube, region.parameters[0])
                builder.do(ops.yield_)
            builder.append(Op(machine.interleave, [], detail=gangs, regions=[region]))
        else:
            for_range(builder, zero, end, lambda number: self.gang_of_cube(cube, number))

    def gang_of_cube(self, cube: Sequence[Value], number: Value) -> None:
        builder, kernel = self.builder, self.kernel
        assert kernel.cube_dim is not None
        dims, units = kernel.cube_dim, math.prod(kernel.cube_dim)
        start = builder.emit(ops.mul, number, kernel.gang)

        def place(lane: Value) -> None:
            flat = builder.emit(ops.add, start, lane)
            axes = [axis for axis in self.axes_of_cubes() if dims[axis] > 1]
            digits = unravel(builder, flat, [dims[axis] for axis in axes])
            found = dict(zip(axes, digits, strict=False))
            if kernel.runs_along_y:
                steps = [builder.emit(ops.mul, found[k], math.prod(dims[:k])) for k in axes]
                flat = functools.reduce(lambda a, b: builder.emit(ops.add, a, b), steps)
            self.positions = {(ops.unit_position, None): flat}
            for axis in range(3):
                self.positions[ops.unit_position, axis] = found.get(axis, constant(0, flat.type))
                self.positions[ops.cube_position, axis] = cube[axis]
            self.unit = [flat, *cube]

        is_ragged = units % kernel.gang != 0
        whole = constant(kernel.gang, start.type)
        self.gang(builder.emit(ops.sub, units, start) if is_ragged else whole, place)

    def gang(self, count: Value, place: Callable[[Value], None]) -> None:
        builder = self.builder
        with builder.inside(Region()) as region:
            place(builder.emit(machine.lane, type=self.kernel.int_type))
            self.visit(self.body.ops)
        builder.location, builder.flags = self.kernel.location, 0
        builder.append(Op(machine.gang, [count], regions=[region]))
