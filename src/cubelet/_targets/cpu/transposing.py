"""Writes `load_rows` and `store_rows`, as calls of one function for each direction and size."""

from __future__ import annotations

from cubelet._codegen.llvm import memory, vectors
from cubelet._codegen.llvm.emitter import Emitter
from cubelet._codegen.llvm.memory import Place, spill
from cubelet._codegen.llvm.writer import LIKELY, Term
from cubelet._ir import machine, types
from cubelet._ir.nodes import Buffer, Op, Space
from cubelet._targets.cpu import squares
from cubelet._targets.cpu.squares import as_address, as_pointer, read, write

_PARAMETERS = "panel", "starts", "counts", "ahead"


def copy_rows(emitter: Emitter, register_bits: int, op: Op, *operands: Term) -> None:
    w, is_load = emitter.writer, op.code is machine.load_rows
    start, offsets, counts, ahead, other = operands[:5]
    size = int(operands[5].name) if is_load else op.buffer.element.size
    own = as_address(w, emitter.place(op).address(w, start))
    panel, array = (own, other) if is_load else (other, own)
    distances = w.binary("mul", w.resize(offsets, types.i64), size)
    starts = w.binary("add", vectors.splat(w, distances.type, array), distances)
    wanted = w.binary("add", array, w.binary("mul", w.resize(ahead, types.i64), size))
    ahead = w.select(w.compare("icmp eq", ahead, 0), w.constant(types.u64, 0), wanted)
    name = f"@{op.code}_{size}"
    if name not in emitter.definitions:
        copier = _Copier(emitter, is_load, size, offsets.type.lanes, register_bits)
        emitter.define_function(
            name, "void", [f"i64 %{each}" for each in _PARAMETERS], copier.write
        )
    tables = (as_address(w, spill(w, each)) for each in (starts, counts))
    w.do(f"call void {name}({', '.join(map(str, (panel, *tables, ahead)))})")


class _Copier:
    """The function gets the panel, the rows' addresses and lengths, and what to prefetch."""

    def __init__(
        self, emitter: Emitter, is_load: bool, size: int, width: int, register_bits: int
    ) -> None:
        self.writer, self.is_load, self.size, self.width = emitter.writer, is_load, size, width
        self.word = types.u64 if size == 8 else types.u32
        self.side = min(width, register_bits // self.word.bits)
        self.line = types.integer(8 * size, signed=False).vector(self.side)
        self.has_masks = emitter.has_masked_access(self.line.scalar)

    def write(self) -> None:
        w = self.writer
        panel, starts, counts, ahead = (w.term(types.u64, f"%{each}") for each in _PARAMETERS)
        self.spares = as_address(w, f"ptr {w.allocate(f'[{self.side} x {w.spell(self.line)}]')}")
        self.ahead = spill(w, ahead)

        def group(first: Term) -> tuple[str, list[Term]]:
            self.panel, self.starts, self.counts = (
                w.binary("add", table, w.binary("mul", first, size))
                for table, size in ((panel, self.word.size), (starts, 8), (counts, 4))
            )
            self.rows()
            following = w.binary("add", first, self.side)
            return w.compare("icmp ult", following, self.width), [following]

        w.loop([w.constant(types.u64, 0)], group)
        w.do("ret void")

    def rows(self) -> None:
        """Copy as many rows as a square has."""
        w, side = self.writer, self.side
        counts = read(w, types.i32.vector(side), self.counts)
        longest = w.value(types.i32, w.call("i32", f"llvm.vector.reduce.smax.v{side}i32", counts))
        # The last square overlaps the one before it, so that it needs no masks.
        last = w.intrinsic("smax", w.binary("sub", longest, side), "i32 0")

        def square(done: Term) -> tuple[str, list[Term]]:
            column = w.intrinsic("smin", done, last)
            left = w.binary("sub", counts, vectors.splat(w, counts.type, column))
            self.square(w.resize(column, types.u64), left)
            following = w.binary("add", done, side)
            return w.compare("icmp slt", following, longest), [following]

        zero = w.constant(types.i32, 0)
        w.branch(w.compare("icmp sgt", longest, 0), lambda: w.loop([zero], square))

    def square(self, column: Term, left: Term) -> None:
        """A row with fewer elements `left` than the square needs is replaced by a spare one."""
        w, side = self.writer, self.side
        is_whole, shift = w.compare("icmp sge", left, side), w.binary("mul", column, self.size)
        are_whole = w.compare("icmp eq", self.bits(is_whole), (1 << side) - 1)

        def copy_ends() -> None:
            ends = w.binary("xor", self.bits(w.compare("icmp sgt", left, 0)), self.bits(is_whole))
            w.branch(
                w.compare("icmp ne", ends, 0),
                lambda: w.loop([ends], lambda rows: self.copy_end(rows, column)),
            )

        def with_spares() -> list[Term]:
            if self.is_load:
                copy_ends()
            real = read(w, types.u64.vector(side), self.starts)
            first = vectors.splat(w, real.type, w.binary("sub", self.spares, shift))
            steps = w.constant(real.type, tuple(k * side * self.size for k in range(side)))
            chosen = w.select(is_whole, real, w.binary("add", first, steps))
            return [as_address(w, spill(w, chosen))]

        (table,) = w.branch(are_whole, lambda: [self.starts], with_spares, LIKELY)
        pitch = self.width * self.word.size
        corner = w.binary("add", self.panel, w.binary("mul", column, pitch))

        def in_array(number: int) -> Term:
            address = w.binary("add", read(w, types.u64, table, 8 * number), shift)
            squares.prefetch_row(w, address)
            return address

        def in_panel(number: int) -> Term:
            return w.binary("add", corner, number * pitch)

        if self.is_load:
            for number, line in enumerate(squares.transposed(w, in_array, self.line, self.word)):
                write(w, line, in_panel(number))
        else:
            lines = squares.transposed(w, in_panel, self.word.vector(side), self.word)
            for number, line in enumerate(lines):
                write(w, w.resize(line, self.line), in_array(number))
            w.branch(are_whole, tuple, copy_ends, LIKELY)
        self.prefetch()

    def prefetch(self) -> None:
        w, size = self.writer, self.side * self.side * self.size
        ahead = w.value(types.u64, f"load i64, {self.ahead}")

        def advance() -> None:
            squares.prefetch_in_order(w, ahead, size)
            w.do(f"store {w.binary('add', ahead, size)}, {self.ahead}")

        w.branch(w.compare("icmp ne", ahead, 0), advance)

    def copy_end(self, rows: Term, column: Term) -> tuple[str, list[Term]]:
        """Copy between the first of `rows` and its spare, as far as the row goes."""
        w, line = self.writer, self.line
        number = w.intrinsic("cttz", rows, "i1 true")
        start = read(w, types.u64, self.starts, w.binary("mul", number, 8))
        count = read(w, types.i32, self.counts, w.binary("mul", number, 4))
        lanes = w.constant(types.i32.vector(self.side), tuple(range(self.side)))
        left = vectors.splat(w, lanes.type, w.binary("sub", count, w.resize(column, types.i32)))
        guard = w.flag(line, w.compare("icmp slt", lanes, left))
        row = Buffer("row", line.scalar, Space.GLOBAL)
        place = Place(row, "ptr", as_pointer(w, start), 1, self.has_masks)
        spare = w.binary("add", self.spares, w.binary("mul", number, self.side * self.size))
        if self.is_load:
            write(w, memory.load(w, place, line, column, guard), spare)
        else:
            memory.store(w, place, column, guard, read(w, line, spare))
        rows = w.binary("and", rows, w.binary("sub", rows, 1))
        return w.compare("icmp ne", rows, 0), [rows]

    def bits(self, test: str) -> Term:
        w = self.writer
        return vectors.mask_bits(w, w.flag(self.line, test))
