"""Loads a square of memory that is one register wide, and transposes it with shuffles.

Addresses here are u64 values, since a gang computes those of its rows in a vector.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from cubelet._codegen.llvm import vectors
from cubelet._codegen.llvm.emitter import Emitter
from cubelet._codegen.llvm.writer import Term, Writer
from cubelet._ir import types
from cubelet._ir.nodes import Op
from cubelet._ir.types import Type

# A gang reads more rows at once than a hardware prefetcher follows.
_BYTES_AHEAD = 256
_LINE_BYTES = 64


def load_square(emitter: Emitter, op: Op, column: Term, ahead: Term, *rows: Term) -> list[Term]:
    w, side, element = emitter.writer, len(op.results), op.buffer.element.unsigned
    array = as_address(w, " ".join(emitter.pointer_to(op.buffer)))
    corner = w.binary("add", array, w.binary("mul", column, element.size))

    def row(first: int, number: int) -> Term:
        address = w.binary("add", corner, w.binary("mul", rows[first + number], element.size))
        prefetch_row(w, address)
        return address

    squares = [
        transposed(w, partial(row, first), element.vector(side), op.result.type)
        for first in range(0, len(rows), side)
    ]
    wanted = w.binary("add", array, w.binary("mul", ahead, element.size))
    size = len(rows) * side * element.size
    w.branch(w.compare("icmp ne", ahead, 0), lambda: prefetch_in_order(w, wanted, size))
    return [vectors.concatenate(w, parts) for parts in zip(*squares, strict=True)]


def transposed(w: Writer, line_at: Callable[[int], Term], line: Type, word: Type) -> list[Term]:
    """The columns of a square whose lines have the type `line`, with each lane made a `word`."""
    half = line.vector(line.lanes // 2)
    # Loading by halves does the first round of shuffles on the load ports.
    lefts: list[Term] = []
    rights: list[Term] = []
    for number in range(half.lanes):
        pair = line_at(number), line_at(number + half.lanes)
        for found, start in ((lefts, 0), (rights, half.lanes * half.size)):
            parts = [read(w, half, address, start) for address in pair]
            found.append(w.resize(vectors.concatenate(w, parts), word))
    return [*_within_halves(w, lefts), *_within_halves(w, rights)]


def _within_halves(w: Writer, lines: Sequence[Term]) -> list[Term]:
    """Transpose the square in the lines' lower halves, and the one in their upper halves."""
    count, lanes, lines = len(lines), 2 * len(lines), list(lines)
    # x86 interleaves 32-bit lanes in one instruction, but needs two to exchange alternate ones.
    interleaves = lines[0].type.bits == 32 and count >= 4

    def source(lane: int, distance: int, upper: int) -> int:
        if interleaves and distance == 1:
            return lane // 4 * 4 + 2 * upper + lane // 2 % 2 + lane % 2 * lanes
        return (lane & ~distance) + upper * distance + lanes * bool(lane & distance)

    for distance in (1 << power for power in range(count.bit_length() - 1)):
        for low in (number for number in range(count) if not number & distance):
            pair = lines[low], lines[low + distance]
            for upper in (0, 1):
                order = [source(lane, distance, upper) for lane in range(lanes)]
                lines[low + upper * distance] = vectors.pick(w, *pair, order)
    return [lines[k // 4 * 4 + (0, 2, 1, 3)[k % 4] if interleaves else k] for k in range(count)]


def as_address(w: Writer, pointer: str) -> Term:
    return w.value(types.u64, f"ptrtoint {pointer} to i64")


def as_pointer(w: Writer, address: Term, displacement: Term | int = 0) -> str:
    moved = w.binary("add", address, displacement)
    return w.raw(f"inttoptr {moved} to ptr")


def read(w: Writer, type: Type, address: Term, displacement: Term | int = 0) -> Term:
    return w.value(
        type, f"load {w.spell(type)}, ptr {as_pointer(w, address, displacement)}, align 1"
    )


def write(w: Writer, value: Term, address: Term) -> None:
    w.do(f"store {value}, ptr {as_pointer(w, address)}, align 1")


def prefetch_row(w: Writer, address: Term) -> None:
    _prefetch(w, as_pointer(w, address, _BYTES_AHEAD), nearness=3)


def prefetch_in_order(w: Writer, address: Term, size: int) -> None:
    for line in range(0, size, _LINE_BYTES):
        _prefetch(w, as_pointer(w, address, line), nearness=2)


def _prefetch(w: Writer, pointer: str, nearness: int) -> None:
    w.do(w.call("void", "llvm.prefetch.p0", f"ptr {pointer}", "i32 0", f"i32 {nearness}", "i32 1"))
