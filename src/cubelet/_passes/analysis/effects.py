"""Side-effect analysis: which opcodes a branch or loop contains, and which buffers it writes."""

from __future__ import annotations

from dataclasses import field

from cubelet._ir import ops
from cubelet._ir.nodes import Kernel, Op, Region
from cubelet._ir.opcode import Effect, Opcode
from cubelet._records import dataclass


@dataclass(slots=True)
class Effects:
    """A summary of all the operations that are nested in a branch, a loop or a kernel."""

    codes: set[Opcode] = field(default_factory=set)
    written: set[object] = field(default_factory=set)
    """The alias keys of the buffers that it writes."""

    @property
    def orders_memory(self) -> bool:
        return any(code.effect is Effect.ORDER for code in self.codes)


def effects(kernel: Kernel) -> dict[Op | Kernel, Effects]:
    """The effects of the whole kernel, and of each operation that has regions."""
    found: dict[Op | Kernel, Effects] = {kernel: Effects()}
    write = Effect.WRITE  # since looking up an enum's member is slow

    def visit(region: Region, total: Effects) -> None:
        total.codes.update([op.code for op in region.ops])
        for op in region.ops:
            if op.code.effect is write:
                total.written.add(op.buffer.alias_key)
            elif op.regions:
                inner = found[op] = Effects()
                for each in op.regions:
                    visit(each, inner)
                total.codes |= inner.codes
                total.written |= inner.written

    visit(kernel.body, found[kernel])
    return found


def contains(kernel: Kernel, *codes: Opcode) -> bool:
    """Whether any operation has one of these opcodes. It is much cheaper than an idle pass."""
    regions = [kernel.body]
    for region in regions:
        for op in region.ops:
            if op.code in codes:
                return True
            if op.regions:
                regions += op.regions
    return False


PLANE_CODES = frozenset(
    {ops.plane_ballot, ops.plane_shuffle, ops.plane_reduce, ops.plane_scan, ops.sync_plane}
)
BARRIER_CODES = frozenset({ops.sync_cube, ops.sync_count})
