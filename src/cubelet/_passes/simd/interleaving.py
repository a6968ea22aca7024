"""Converts between an array of structures and a structure of arrays, in registers.

A gang's units have consecutive *records* of `count` fields. In memory's order those fill `count`
vectors, called *slabs*. A *column* is a vector with the same field of every unit.

LLVM takes `count - 1` shuffles for each register of a column. These networks take about
`log2(count)`: factors of two split even lanes from odd ones, and an odd count needs only blends
and one permutation, since a field then falls in a different lane for each unit.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from cubelet._ir.builder import Builder
from cubelet._ir.nodes import Value
from cubelet._passes.simd.arithmetic import pick


class Network:
    """Shuffles vectors of `width` lanes, each of which fills registers of `lanes` lanes."""

    def __init__(self, builder: Builder, width: int, lanes: int) -> None:
        self.emit, self.width, self.lanes = builder.emit, width, lanes

    def columns(self, slabs: Sequence[Value]) -> list[Value]:
        count, registers = len(slabs), self.width // self.lanes
        # Each register of a column then depends only on the same register of these vectors.
        order = [block * count + k for k in range(count) for block in range(registers)]
        return self._split(self._move_registers(slabs, order))

    def slabs(self, columns: Sequence[Value]) -> list[Value]:
        count, registers = len(columns), self.width // self.lanes
        order = [k * registers + block for block in range(registers) for k in range(count)]
        return self._move_registers(self._join(columns), order)

    def _move_registers(self, vectors: Sequence[Value], order: Sequence[int]) -> list[Value]:
        lanes, registers = self.lanes, self.width // self.lanes
        if registers == 1:
            return list(vectors)
        parts = [
            pick(self.emit, [vector], range(k * lanes, (k + 1) * lanes))
            for vector in vectors
            for k in range(registers)
        ]
        return [
            pick(self.emit, [parts[k] for k in order[start : start + registers]], range(self.width))
            for start in range(0, len(order), registers)
        ]

    def _shuffle(self, vectors: Sequence[Value], chosen: Iterable[int]) -> Value:
        """Make the same choice of lanes from each register, or each pair of registers."""
        places = [divmod(lane, self.lanes) for lane in chosen]
        starts = range(0, self.width, self.lanes)
        order = [vector * self.width + start + lane for start in starts for vector, lane in places]
        return pick(self.emit, vectors, order)

    def _split(self, vectors: Sequence[Value]) -> list[Value]:
        count, lanes = len(vectors), self.lanes
        if count == 1:
            return list(vectors)
        if count % 2 == 0:
            pairs = [vectors[k : k + 2] for k in range(0, count, 2)]
            halves = (
                self._split([self._shuffle(pair, range(odd, 2 * lanes, 2)) for pair in pairs])
                for odd in (0, 1)
            )
            return [column for pair in zip(*halves, strict=True) for column in pair]
        by_first_field = [vectors[k * pow(lanes, -1, count) % count] for k in range(count)]
        return [
            self._shuffle([vector], [(unit * count + field) % lanes for unit in range(lanes)])
            for field, vector in enumerate(self._rotate(by_first_field, -1))
        ]

    def _join(self, columns: Sequence[Value]) -> list[Value]:
        count, lanes = len(columns), self.lanes
        if count == 1:
            return list(columns)
        if count % 2 == 0:
            zipped = [lane // 2 + lane % 2 * lanes for lane in range(2 * lanes)]
            pairs = zip(self._join(columns[0::2]), self._join(columns[1::2]), strict=True)
            return [
                self._shuffle(pair, zipped[k : k + lanes]) for pair in pairs for k in (0, lanes)
            ]
        inverse = pow(count, -1, lanes)
        placed = [
            self._shuffle([column], [(lane - field) * inverse % lanes for lane in range(lanes)])
            for field, column in enumerate(columns)
        ]
        by_first_field = self._rotate(placed, 1)
        return [by_first_field[k * lanes % count] for k in range(count)]

    def _rotate(self, vectors: list[Value], direction: int) -> list[Value]:
        """A barrel shifter: lane `j` of vector `k` comes from vector `k + direction * j`."""
        count, lanes = len(vectors), self.lanes
        for bit in range((min(count, lanes) - 1).bit_length()):
            blend = [lane + (lane % count >> bit & 1) * lanes for lane in range(lanes)]
            vectors = [
                self._shuffle([vector, vectors[(k + (direction << bit)) % count]], blend)
                for k, vector in enumerate(vectors)
            ]
        return vectors
