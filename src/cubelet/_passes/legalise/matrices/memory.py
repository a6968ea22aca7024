"""Unchecked accesses to the elements of arrays and tiles, and to a pipeline's counters."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from cubelet._ir import ops, types
from cubelet._ir.builder import Builder
from cubelet._ir.expressions import Code, Expr, Int, Results, Truth, choose
from cubelet._ir.matrices import Counter, Queue
from cubelet._ir.matrices.places import Array, Tile
from cubelet._ir.nodes import Buffer, Flag, Kernel
from cubelet._target import Target


class Memory(Code):
    """A target overrides `swizzle` and `publish` if its tensor cores read tiles."""

    def __init__(self, builder: Builder, kernel: Kernel, target: Target) -> None:
        super().__init__(builder, kernel, target.plane_dim)
        self.target = target
        self.has_long_product = False
        """Whether the code so far has a product that takes far longer than storing its result."""

    def swizzle(self, tile: Tile, line: Int, place: Int) -> Int:
        """Where an element really is within its line of a panel."""
        return place

    def publish(self) -> None:
        """Runs between ordinary stores to a tile and the barrier that precedes its use."""

    def access(
        self, array: Array, index: Sequence[Int], build: Callable[[Buffer, Int], Results]
    ) -> Sequence[Expr]:
        """Call `build(buffer, offset)` for the buffer that the array is in, by a binary search."""
        offset = array.offset
        for place, stride in zip(index, array.strides, strict=True):
            if not (isinstance(place, int) and place == 0):
                offset = offset + self.as_int(place) * stride

        def among(low: int, high: int) -> Sequence[Expr]:
            if high - low == 1:
                return build(array.buffers[low], offset) or ()
            middle = (low + high) // 2
            return self.branch(
                array.selector < array.numbers[middle],
                lambda: among(low, middle),
                lambda: among(middle, high),
                Flag.EXPRESSION,
            )

        return among(0, len(array.buffers))

    def load(self, array: Array, index: Sequence[Int], guard: Truth = True, lanes: int = 1) -> Expr:
        """Gives 0 unless `guard`. Several lanes are neighbours in memory."""
        type = array.element.vector(lanes) if lanes > 1 else array.element
        holds = array.guard & guard

        def build(buffer: Buffer, offset: Int) -> Results:
            return [self.emit(ops.load, offset, holds, type=type, detail=buffer)]

        return self.access(array, index, build)[0]

    def store(self, array: Array, index: Sequence[Int], value: Expr, guard: Truth = True) -> None:
        holds, stored = array.guard & guard, self.cast(value, array.element, Flag.IMPLICIT)
        self.access(
            array, index, lambda buffer, at: self.do(ops.store, at, holds, stored, detail=buffer)
        )

    def offset(self, tile: Tile, row: Int, column: Int) -> Int:
        """The index in `tile.cells` of an element that is inside the tile."""
        is_by_rows = tile.inner == 1
        line, along = choose(is_by_rows, row, column), choose(is_by_rows, column, row)
        if (tile.span == tile.line_length) is True:
            place = self.swizzle(tile, line, along)
            return tile.start + line * tile.span + place
        place = self.swizzle(tile, line, along % tile.span)
        panel = along // tile.span * (tile.span * tile.line_count)
        return tile.start + panel + line * tile.span + place

    def read(self, tile: Tile, row: Int, column: Int, guard: Truth = True) -> Expr:
        return self.load(tile.cells, (self.offset(tile, row, column),), guard)

    def read_or_zero(self, tile: Tile, row: Int, column: Int) -> Expr:
        return self.read(tile, row, column, tile.has(row, column))

    def write(self, tile: Tile, row: Int, column: Int, value: Expr, guard: Truth = True) -> None:
        self.store(tile.cells, (self.offset(tile, row, column),), value, guard)

    def counter(self, queue: Queue, counter: Counter) -> Expr:
        return self.load(queue.counters, (counter.value,))

    def set_counter(self, queue: Queue, counter: Counter, value: Expr) -> None:
        self.store(queue.counters, (counter.value,), value)

    def clear_counters(self, queue: Queue) -> None:
        for counter in Counter:
            self.set_counter(queue, counter, self.cast(0, types.u32))
