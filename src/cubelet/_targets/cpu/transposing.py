"""Writes `load_rows` and `store_rows`, as calls of one function for each direction and size.

The function moves squares that are one register wide, and transposes each with shuffles.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from cubelet._codegen.llvm import memory, vectors
from cubelet._codegen.llvm.emitter import Emitter
from cubelet._codegen.llvm.memory import Place
from cubelet._codegen.llvm.writer import LIKELY, Term, Writer
from cubelet._ir import machine, types
from cubelet._ir.nodes import Buffer, Op, Space

# A gang reads more rows at once than a hardware prefetcher follows.
_BYTES_AHEAD = 256
_LINE_BYTES = 64


def copy_rows(
    emitter: Emitter,
    register_bits: int,
    op: Op,
    start: Term,
    offsets: Term,
    counts: Term,
    ahead: Term,
    other: Term,
    *size: Term,
) -> None:
    w, is_load = emitter.writer, op.code is machine.load_rows
    element_bytes = int(size[0].name) if is_load else op.buffer.element.size
    own = w.value(types.u64, f"ptrtoint {emitter.place(op).address(w, start)} to i64")
    panel, array = (own, other) if is_load else (other, own)
    distances = w.binary("mul", w.resize(offsets, types.i64), element_bytes)
    starts = w.binary("add", vectors.splat(w, distances.type, array), distances)
    wanted = w.binary("add", array, w.binary("mul", w.resize(ahead, types.i64), element_bytes))
    ahead = w.select(w.compare("icmp eq", ahead, 0), w.constant(types.u64, 0), wanted)
    name = f"@{op.code}_{element_bytes}"
    if name not in emitter.definitions:
        copier = _Copier(emitter, is_load, element_bytes, offsets.type.lanes, register_bits)
        emitter.define_function(
            name, "void", ["i64 %panel", "ptr %starts", "ptr %counts", "i64 %ahead"], copier.write
        )
    w.do(f"call void {name}({panel}, {_spilled(w, starts)}, {_spilled(w, counts)}, {ahead})")


def _spilled(w: Writer, vector: Term) -> str:
    slot = f"ptr {w.allocate(vector.spelling)}"
    w.do(f"store {vector}, {slot}")
    return slot


class _Copier:
    """The function gets the panel, the rows' addresses and lengths, and what to prefetch."""

    def __init__(
        self, emitter: Emitter, is_load: bool, size: int, width: int, register_bits: int
    ) -> None:
        self.writer, self.is_load, self.size, self.width = emitter.writer, is_load, size, width
        self.element = types.integer(8 * size, signed=False)
        self.word = types.u64 if size == 8 else types.u32
        self.side = min(width, register_bits // self.word.bits)
        self.has_masks = emitter.has_masked_access(self.element)

    def write(self) -> None:
        w = self.writer
        row = w.spell(self.element.vector(self.side))
        self.spare = w.value(
            types.u64, f"ptrtoint ptr {w.allocate(f'[{self.side} x {row}]')} to i64"
        )

        self.ahead = _spilled(w, w.term(types.u64, "%ahead"))

        def group(first: Term) -> tuple[str, list[Term]]:
            self.rows(first)
            following = w.binary("add", first, self.side)
            return w.compare("icmp ult", following, self.width), [following]

        w.loop([w.constant(types.u64, 0)], group)
        w.do("ret void")

    def rows(self, first: Term) -> None:
        """Copy the rows of one square's height, from the row `first` on."""
        w, side = self.writer, self.side
        starts = f"ptr {w.raw(f'getelementptr i64, ptr %starts, {first}')}"
        lengths = f"ptr {w.raw(f'getelementptr i32, ptr %counts, {first}')}"
        type = types.i32.vector(side)
        counts = w.value(type, f"load {w.spell(type)}, {lengths}, align 4")
        longest = w.value(types.i32, w.call("i32", f"llvm.vector.reduce.smax.v{side}i32", counts))
        # The last square overlaps the one before it, so that it needs no masks.
        last = w.intrinsic("smax", w.binary("sub", longest, side), "i32 0")

        def square(done: Term) -> tuple[str, list[Term]]:
            column = w.intrinsic("smin", done, last)
            left = w.binary("sub", counts, vectors.splat(w, type, column))
            self.square(first, w.resize(column, types.u64), starts, lengths, left)
            following = w.binary("add", done, side)
            return w.compare("icmp slt", following, longest), [following]

        w.branch(
            w.compare("icmp sgt", longest, 0), lambda: w.loop([w.constant(types.i32, 0)], square)
        )

    def square(self, first: Term, column: Term, starts: str, lengths: str, left: Term) -> None:
        """A row that ends before the square does is replaced by a spare one."""
        w, side = self.writer, self.side
        is_whole = w.compare("icmp sge", left, side)
        are_whole = w.compare("icmp eq", self.bits(is_whole), (1 << side) - 1)
        shift = w.binary("mul", column, self.size)

        def copy_ends() -> None:
            begun = self.bits(w.compare("icmp sgt", left, 0))
            ends = w.binary("xor", begun, self.bits(is_whole))
            w.branch(
                w.compare("icmp ne", ends, 0),
                lambda: w.loop([ends], lambda rows: self.copy_end(rows, starts, lengths, column)),
            )

        def with_spares() -> list[Term]:
            if self.is_load:
                copy_ends()
            type = types.u64.vector(side)
            steps = w.constant(type, tuple(k * side * self.size for k in range(side)))
            spares = w.binary(
                "add", vectors.splat(w, type, w.binary("sub", self.spare, shift)), steps
            )
            real = w.value(type, f"load {w.spell(type)}, {starts}, align 8")
            return [
                w.value(
                    types.u64, f"ptrtoint {_spilled(w, w.select(is_whole, real, spares))} to i64"
                )
            ]

        (table,) = w.branch(
            are_whole,
            lambda: [w.value(types.u64, f"ptrtoint {starts} to i64")],
            with_spares,
            LIKELY,
        )
        corner = w.binary("add", w.binary("mul", column, self.width), first)
        panel = w.binary(
            "add", w.binary("mul", corner, self.word.size), w.term(types.u64, "%panel")
        )

        def row(number: int) -> Term:
            return w.binary("add", self.read(types.u64, table, 8 * number), shift)

        self.transpose(row, lambda k: w.binary("add", panel, k * self.width * self.word.size))
        if not self.is_load:
            w.branch(are_whole, tuple, copy_ends, LIKELY)
        ahead, size = w.value(types.u64, f"load i64, {self.ahead}"), side * side * self.size

        def prefetch_in_order() -> None:
            for line in range(0, size, _LINE_BYTES):
                self.prefetch(ahead, line, nearness=2)
            w.do(f"store {w.binary('add', ahead, size)}, {self.ahead}")

        w.branch(w.compare("icmp ne", ahead, 0), prefetch_in_order)

    def prefetch(self, address: Term, displacement: int, nearness: int) -> None:
        w = self.writer
        pointer = w.raw(f"inttoptr {w.binary('add', address, displacement)} to ptr")
        w.do(
            w.call(
                "void", "llvm.prefetch.p0", f"ptr {pointer}", "i32 0", f"i32 {nearness}", "i32 1"
            )
        )

    def copy_end(
        self, rows: Term, starts: str, lengths: str, column: Term
    ) -> tuple[str, list[Term]]:
        """Copy between the first of `rows` and its spare, as far as the row goes."""
        w, type = self.writer, self.element.vector(self.side)
        number = w.intrinsic("cttz", rows, "i1 true")
        start = w.value(
            types.u64, f"load i64, ptr {w.raw(f'getelementptr i64, {starts}, {number}')}"
        )
        count = w.value(
            types.i32, f"load i32, ptr {w.raw(f'getelementptr i32, {lengths}, {number}')}"
        )
        left = w.binary("sub", count, w.resize(column, types.i32))
        lanes = w.constant(types.i32.vector(self.side), tuple(range(self.side)))
        guard = w.flag(type, w.compare("icmp slt", lanes, vectors.splat(w, lanes.type, left)))
        buffer = Buffer("row", self.element, Space.GLOBAL)
        place = Place(buffer, "ptr", w.raw(f"inttoptr {start} to ptr"), 1, self.has_masks)
        spare = w.binary("add", self.spare, w.binary("mul", number, self.side * self.size))
        if self.is_load:
            self.store(memory.load(w, place, type, column, guard), spare)
        else:
            memory.store(w, place, column, guard, self.read(type, spare))
        rows = w.binary("and", rows, w.binary("sub", rows, 1))
        return w.compare("icmp ne", rows, 0), [rows]

    def transpose(self, row: Callable[[int], Term], column: Callable[[int], Term]) -> None:
        """The functions give the addresses of a square's rows in the array and in the panel."""
        w, half = self.writer, self.side // 2
        source, target = (row, column) if self.is_load else (column, row)
        given, wanted = (self.element, self.word) if self.is_load else (self.word, self.element)
        # Loading by halves does the first round of shuffles on the load ports.
        quarters: list[list[Term]] = [[], []]
        for number in range(half):
            pair = source(number), source(number + half)
            for side_of, found in enumerate(quarters):
                parts = [
                    self.read(given.vector(half), at, side_of * half * given.size) for at in pair
                ]
                found.append(w.resize(vectors.concatenate(w, parts), self.word))
            for at in pair if self.is_load else ():
                self.prefetch(at, _BYTES_AHEAD, nearness=3)
        lines = [_transposed_halves(w, found, self.word.bits) for found in quarters]
        for number, line in enumerate((*lines[0], *lines[1])):
            self.store(w.resize(line, wanted), at := target(number))
            if not self.is_load:
                self.prefetch(at, _BYTES_AHEAD, nearness=3)

    def bits(self, test: str) -> Term:
        w = self.writer
        return w.value(
            types.u64, f"zext i{self.side} {w.raw(f'bitcast {test} to i{self.side}')} to i64"
        )

    def read(self, type: types.Type, address: Term, displacement: int = 0) -> Term:
        w = self.writer
        pointer = w.raw(f"inttoptr {w.binary('add', address, displacement)} to ptr")
        return w.value(type, f"load {w.spell(type)}, ptr {pointer}, align 1")

    def store(self, value: Term, address: Term) -> None:
        w = self.writer
        w.do(f"store {value}, ptr {w.raw(f'inttoptr {address} to ptr')}, align 1")


def _transposed_halves(w: Writer, lines: Sequence[Term], bits: int) -> list[Term]:
    """Transpose the square in the lines' lower halves, and the one in their upper halves."""
    count, lanes, lines = len(lines), 2 * len(lines), list(lines)
    # x86 interleaves 32-bit lanes in one instruction, but needs two to exchange alternate ones.
    interleaves = bits == 32 and count >= 4
    for distance in (1 << power for power in range(count.bit_length() - 1)):
        for low in (k for k in range(count) if not k & distance):
            pair = lines[low], lines[low + distance]
            for upper in (0, 1):
                if interleaves and distance == 1:
                    order = [
                        k // 4 * 4 + 2 * upper + k // 2 % 2 + k % 2 * lanes for k in range(lanes)
                    ]
                else:
                    order = [
                        (k & ~distance) + upper * distance + lanes * bool(k & distance)
                        for k in range(lanes)
                    ]
                lines[low + upper * distance] = vectors.pick(w, *pair, order)
    return [lines[k // 4 * 4 + (0, 2, 1, 3)[k % 4] if interleaves else k] for k in range(count)]
