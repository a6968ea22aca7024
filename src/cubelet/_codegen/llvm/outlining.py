"""Chooses where to cut a very long kernel into functions, which the emitter then writes.

LLVM's time grows faster than a function's size. So a long region is divided into *parts*, each a
sequence of its operations that becomes one LLVM function and is called once.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from cubelet._ir import machine
from cubelet._ir.nodes import Buffer, Constant, Kernel, Op, Region, Undefined, Value


class Interface(NamedTuple):
    """What a part shares with the code around it."""

    inputs: list[tuple[Value, Op]]
    """Each use of a value that is defined before the part, as the value and its user."""
    buffers: list[Buffer]
    outputs: list[Value]
    """The results that are used after the part."""


class Outliner:
    """`size` is the most operations in a part. A kernel under five times that size stays whole."""

    def __init__(self, kernel: Kernel, size: int) -> None:
        self.size = size
        self.weights: dict[Op, float] = {}
        self.uses: Counter[Value] = Counter()
        self.total = sum(map(_weight, kernel.walk()))
        if self.total > 5 * size:
            self._weigh(kernel.body)

    def _weigh(self, region: Region) -> float:
        for op in region.ops:
            self.uses.update(op.operands)
            self.weights[op] = _weight(op) + sum(map(self._weigh, op.regions))
        return sum(self.weights[op] for op in region.ops)

    def divide(self, region: Region) -> Iterator[tuple[list[Op], bool]]:
        """The region's operations in consecutive groups, and whether each group is a part."""
        body = region.ops[:-1]
        is_weighed = region.terminator in self.weights  # unlike short kernels and called functions
        if not is_weighed or sum(self.weights[op] for op in body) <= self.size:
            yield body, False
            return
        group: list[Op] = []
        weight = 0.0
        for op in body:
            if weight + self.weights[op] > self.size:
                yield group, weight > self.size / 8
                group, weight = [], 0
            if self.weights[op] > self.size:  # Its own regions will be divided in turn.
                yield [op], self.weights[op] < self.total / 2
            else:
                group.append(op)
                weight += self.weights[op]
        yield group, weight > self.size / 8

    def interface(self, part: Sequence[Op]) -> Interface:
        inside = Region()
        inside.ops = list(part)
        every = list(inside.walk())
        defined = {result for op in every for result in op.results}
        defined.update(value for op in every for inner in op.regions for value in inner.parameters)
        uses = [(operand, op) for op in every for operand in op.operands]
        own = Counter(value for value, _ in uses)
        return Interface(
            [
                (value, user)
                for value, user in uses
                if value not in defined and not isinstance(value, Constant | Undefined)
            ],
            list(dict.fromkeys(op.detail for op in every if isinstance(op.detail, Buffer))),
            [result for op in part for result in op.results if self.uses[result] > own[result]],
        )


def _weight(op: Op) -> int:
    """An operation on a very wide vector counts as several, since it becomes many instructions."""
    lanes = 1
    for each in (*op.operands, *op.results):  # three times as quick as `max` of a generator
        if each.type.lanes > lanes:
            lanes = each.type.lanes
    return lanes // 4 if op.code in (machine.gather, machine.scatter) else lanes // 64 + 1
