"""Scalar replacement of local arrays: keeps their elements in SSA values instead of memory.

An array qualifies if every index into it is a constant.
"""

from __future__ import annotations

from collections.abc import Iterable

from cubelet._ir import ops
from cubelet._ir.builder import zero
from cubelet._ir.nodes import Buffer, Constant, Kernel, Op, Region, Space, Undefined, Value
from cubelet._ir.rewriting import Replacement, Rewriter
from cubelet._ir.types import Type

Cell = tuple[Buffer, int, Type]
"""One element or vector of a local array, as its buffer, its offset and its type."""

# More than this would not fit in registers anyway.
MOST_CELLS = 128


def promote_locals(kernel: Kernel) -> None:
    cells: dict[Buffer, set[Cell | None]] = {}
    for op in kernel.walk():
        if isinstance(op.detail, Buffer) and op.buffer.space is Space.LOCAL:
            cells.setdefault(op.buffer, set()).add(_cell(op))
    if promoted := {buffer for buffer, found in cells.items() if _are_separate(found)}:
        _Promoter(kernel, promoted).run()


def _cell(access: Op) -> Cell | None:
    offset, type = access.operands[0], access.accessed_type
    return (access.buffer, offset.value, type) if isinstance(offset, Constant) else None


def _are_separate(cells: set[Cell | None]) -> bool:
    covered = [cell[1] + lane for cell in cells if cell for lane in range(cell[2].lanes)]
    return None not in cells and len(cells) <= MOST_CELLS and len(set(covered)) == len(covered)


class _Promoter(Rewriter):
    def __init__(self, kernel: Kernel, promoted: set[Buffer]) -> None:
        super().__init__(kernel)
        self.promoted = promoted
        self.values: dict[Cell, Value] = {}

    def current(self, cells: Iterable[Cell]) -> list[Value]:
        return [self.values.get(cell) or Undefined(cell[2]) for cell in cells]

    def cell(self, op: Op) -> Cell | None:
        return _cell(op) if isinstance(op.detail, Buffer) and op.buffer in self.promoted else None

    def rule(self, op: Op) -> Replacement:
        if op.regions:
            return self.construct(op)
        if (cell := self.cell(op)) is None:
            return None
        (old,), guard = self.current([cell]), op.operands[1]
        if op.code is ops.load:
            return self.builder.emit(ops.select, guard, old, zero(cell[2]))
        self.values[cell] = self.builder.emit(ops.select, guard, op.operands[2], old)
        return ()

    def construct(self, op: Op) -> Replacement:
        """Make the cells that a branch or loop stores to into further results of it."""
        stores = (each for region in op.regions for each in region.walk() if each.code is ops.store)
        changed = [cell for cell in dict.fromkeys(map(self.cell, stores)) if cell]
        before = self.current(changed)
        for region in op.regions:
            self.values.update(zip(changed, before, strict=True))
            if op.code is ops.loop:
                op.operands += before
                self.carry(region, changed)
            else:
                self.region(region)
            region.terminator.operands += self.current(changed)
        self.values.update((cell, op.add_result(cell[2])) for cell in changed)
        return self.builder.append(op)

    def carry(self, body: Region, cells: list[Cell]) -> None:
        place, parameters = 1 + len(body.parameters), [Value(cell[2]) for cell in cells]
        body.parameters += parameters
        self.values.update(zip(cells, parameters, strict=True))
        self.region(body)
        body.terminator.operands[place:place] = self.current(cells)
