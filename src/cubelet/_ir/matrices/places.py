"""The memory that matrix operations use: arrays, blocks of them, and tiles in shared memory.

A kernel may choose between arrays, tiles or pipelines at run time, so any `Int` here may be a
run-time value.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from cubelet._ir.expressions import Code, Expr, Int, Truth, choose
from cubelet._ir.nodes import Buffer, Space
from cubelet._ir.types import Type, u32


class Array(NamedTuple):
    """A strided array of scalars. Offsets and strides count the buffer's `step`."""

    buffers: tuple[Buffer, ...]
    """Each buffer that it may be in."""
    numbers: tuple[int, ...]
    """For each of those, in ascending order, the `selector` that chooses it."""
    selector: Int
    offset: Int
    shape: tuple[Int, ...]
    strides: tuple[Int, ...]
    guard: Truth
    """False if the indices that made the array were out of bounds."""
    is_written: bool

    @property
    def element(self) -> Type:
        return self.buffers[0].element

    @property
    def has_whole_strides(self) -> bool:
        return all(buffer.step == buffer.element.size for buffer in self.buffers)

    @property
    def unit_axis(self) -> int | None:
        """The last axis whose elements are known to be neighbours."""
        axes = [k for k, step in enumerate(self.strides) if isinstance(step, int) and step == 1]
        return max(axes, default=None) if self.has_whole_strides else None

    @property
    def has_dense_rows(self) -> bool:
        return self.unit_axis == len(self.shape) - 1

    @property
    def is_global(self) -> bool:
        """Whether it is known to lie in one argument, with strides of whole elements."""
        is_one = len(self.buffers) == 1 and self.buffers[0].space is Space.GLOBAL
        return is_one and self.guard is True and self.has_whole_strides


class Block(NamedTuple):
    """Part of an array, seen as a matrix: its last axis is the columns, and the rest the rows."""

    array: Array
    at: tuple[Int, ...]
    """The index of its first element, which need not be in the array."""
    shape: tuple[Int, ...]
    """One length for each axis of the array."""

    def row(self, code: Code, number: Int) -> tuple[Int, ...]:
        """The array's indices for a row, on all axes but the last."""
        outer = self.shape[:-1]
        return tuple(
            code.checked_add(self.at[k], _digit(number, outer, k)) for k in range(len(outer))
        )

    def column(self, code: Code, number: Int) -> Int:
        return code.checked_add(self.at[-1], number)

    def has_row(self, indices: Sequence[Int]) -> Truth:
        is_inside: Truth = True
        for index, length in zip(indices, self.array.shape[:-1], strict=True):
            is_inside &= (index >= 0) & (index < length)
        return is_inside

    def has_column(self, index: Int) -> Truth:
        return (index >= 0) & (index < self.array.shape[-1])

    def is_whole(self) -> Truth:
        """Whether all of it is in the array."""
        is_inside: Truth = True
        for start, count, length in zip(self.at, self.shape, self.array.shape, strict=True):
            is_inside &= (start >= 0) & (start <= length - count)
        return is_inside


def _digit(number: Int, lengths: Sequence[Int], axis: int) -> Int:
    """One index of the row-major position `number` in an array of these lengths."""
    if (lengths[axis] == 1) is True:
        return 0
    whole: Int = number // math.prod(lengths[axis + 1 :])
    is_outermost = all((length == 1) is True for length in lengths[:axis])
    return whole if is_outermost else whole % lengths[axis]


class Tile(NamedTuple):
    """A matrix in shared memory. A *line* is a row or a column whose elements are neighbours."""

    cells: Array
    shape: tuple[Int, Int]
    start: Int
    inner: Int
    """The axis along which lines run."""
    span: Int
    """That axis is cut into *panels* this long, which lie one after another."""
    is_swizzled: Truth
    """Whether the target permutes each line of a panel, to spread it over the memory's banks."""

    @property
    def element(self) -> Type:
        return self.cells.element

    @property
    def size(self) -> Int:
        return self.shape[0] * self.shape[1]

    @property
    def line_length(self) -> Int:
        return choose(self.inner == 1, self.shape[1], self.shape[0])

    @property
    def line_count(self) -> Int:
        return choose(self.inner == 1, self.shape[0], self.shape[1])

    @property
    def line_bytes(self) -> Int:
        """The length of a line within one panel."""
        return self.span * self.element.size

    @property
    def has_known_layout(self) -> bool:
        return not any(isinstance(each, Expr) for each in (self.inner, self.span, self.is_swizzled))

    def transposed(self) -> Tile:
        return self._replace(shape=(self.shape[1], self.shape[0]), inner=1 - self.inner)

    def has(self, row: Int, column: Int) -> Truth:
        return (row >= 0) & (row < self.shape[0]) & (column >= 0) & (column < self.shape[1])

    def for_copy(self, code: Code, number: Expr, stages: Int) -> Tile:
        """Of a pipeline's first stage: the tile that the copy of this u32 number fills."""
        stage = number % (stages if isinstance(stages, int) else code.cast(stages, u32))
        return self._replace(start=code.as_int(stage) * self.size)


def axes_from_innermost(rank: int, inner: int) -> tuple[int, ...]:
    """The axes of a block in the order of its tile's memory, for a tile with this `inner`."""
    axes = tuple(range(rank - 1, -1, -1))
    return axes if inner == 1 else (axes[1], axes[0], *axes[2:])
