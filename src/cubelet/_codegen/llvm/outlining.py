"""Cuts a very long kernel into functions, since LLVM's time grows faster than a function's size."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence

from cubelet._codegen.llvm.writer import Writer
from cubelet._ir import machine
from cubelet._ir.nodes import Kernel, Op, Region, Value
from cubelet._ir.opcode import Opcode

_NAME = re.compile(r"%\w+")


class Outliner:
    """`size` is in operations. Kernels under five times that stay whole."""

    def __init__(self, kernel: Kernel, size: int, pinned: Collection[Opcode]) -> None:
        self.size = size
        self.pinned = pinned
        self.weights: dict[Op, float] = {}
        self.uses: Counter[Value] = Counter()
        self.total = sum(map(_weight, kernel.walk()))
        self.is_on = self.total > 5 * size
        if self.is_on:
            self._weigh(kernel.body)

    def _weigh(self, region: Region) -> float:
        for op in region.ops:
            self.uses.update(op.operands)
            own = float("inf") if op.code in self.pinned else _weight(op)
            self.weights[op] = own + sum(map(self._weigh, op.regions))
        return sum(self.weights[op] for op in region.ops)

    def runs(self, region: Region) -> Iterator[tuple[list[Op], bool]]:
        """The region's operations in runs, and whether each is to be a function."""
        body = region.ops[:-1]
        if not self.is_on or sum(self.weights[op] for op in body) <= self.size:
            yield body, False
            return
        run: list[Op] = []
        weight = 0.0
        for op in body:
            if weight + self.weights[op] > self.size:
                yield run, weight > self.size / 8
                run, weight = [], 0
            if self.weights[op] > self.size:  # its own regions are cut in turn
                yield [op], self.weights[op] < self.total / 2
            else:
                run.append(op)
                weight += self.weights[op]
        yield run, weight > self.size / 8

    def outliving(self, run: Sequence[Op]) -> list[Value]:
        inside = Region()
        inside.ops = list(run)
        own = Counter(operand for op in inside.walk() for operand in op.operands)
        return [each for op in run for each in op.results if self.uses[each] > own[each]]


def _weight(op: Op) -> int:
    """A very wide vector becomes many instructions."""
    lanes = max((each.type.lanes for each in (*op.operands, *op.results)), default=1)
    return lanes // 4 if op.code in (machine.gather, machine.scatter) else lanes // 64 + 1


def outline(
    w: Writer, write: Callable[[], None], pointers: Mapping[str, str], attributes: str
) -> str:
    """Call what `write` writes as a function, and give its definition.

    `pointers` has the types of the names that are no `Term`, for those not of type `ptr`.
    """
    outer = w.lines, w.allocations, w.block
    w.lines, w.allocations, w.block = [], [], "entry"
    write()
    w.do("ret void")
    lines = w.allocations + w.lines
    own = {"%entry", *(f"%{line[:-1]}" if line[-1] == ":" else line.split()[0] for line in lines)}
    free = [name for name in dict.fromkeys(_NAME.findall(" ".join(lines))) if name not in own]
    passed = ", ".join(f"{w.named.get(name) or pointers.get(name, 'ptr')} {name}" for name in free)
    signature = f"void @{w.fresh('part')}({passed})"
    definition = w.function(f"define internal {signature} noinline {attributes}")
    w.lines, w.allocations, w.block = outer
    w.do(f"call {signature}")
    return definition
