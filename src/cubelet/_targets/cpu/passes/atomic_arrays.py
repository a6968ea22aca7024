"""Finds the global arrays that a kernel's atomics use, and which of them can be privatised.

To *privatise* an array is to give each thread a copy that it updates without locked instructions,
and to merge the copies afterwards. `device/atomic_launch.py` decides at run time whether that pays.
"""

from __future__ import annotations

from collections import defaultdict
from typing import TYPE_CHECKING

from cubelet._codegen.program import AtomicArray, Locking
from cubelet._ir import flow, ops
from cubelet._ir.nodes import Buffer, Kernel, Op, Space, Value
from cubelet._ir.opcode import Opcode
from cubelet._locks import unforked
from cubelet._passes.analysis.counters import find_counter
from cubelet._passes.analysis.plans import Plan, is_forced

if TYPE_CHECKING:
    from cubelet._passes.analysis.remarks import Remark

_IS_LOCKED = "threads update `{}` with locked instructions, {}"
_WAITS = (
    "since the kernel has a fence or a loop that may wait for another unit. "
    "Move that to a kernel of its own"
)
_IS_NARROW = "since each update of a 16-bit float rounds. Accumulate in an f32 array"
_IS_USED = "since the old value is used. Let fewer units take part, or draw several items at once"
_IS_READ = "since the kernel also accesses it otherwise. Do that in another launch"
_IS_MIXED = "since its atomics do not commute with each other. Use one array for each kind"


class AtomicArrays:
    """Runs on the code of one unit, before any pass turns atomics into loads and stores."""

    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel
        self.groups: defaultdict[object, list[Op]] = defaultdict(list)
        for op in kernel.walk():
            if isinstance(op.detail, Buffer) and op.buffer.space is Space.GLOBAL:
                self.groups[op.buffer.alias_key].append(op)
        self.atomics = [
            op for each in self.groups.values() for op in each if op.code in ops.ATOMICS
        ]
        self.used = kernel.used_values() if self.atomics else set()
        self.may_wait = bool(self.atomics) and any(map(self._may_wait, kernel.walk()))
        """Whether a unit may depend on what another thread does during the launch."""
        # IR that was built by hand gives no shapes, and so no spans to claim or to copy.
        has_shapes = all(op.buffer.rank is not None for op in self.atomics)
        self.locking = Locking.LEAST if is_forced(Plan.PRIVATE_COPIES) else Locking.BY_COST
        if self.may_wait or not has_shapes or is_forced(Plan.LOCKED_ATOMICS):
            self.locking = Locking.ALWAYS
        self.obstacles = {each: self._obstacle(each) for each in {op.buffer for op in self.atomics}}
        may_copy = self.locking is not Locking.ALWAYS
        self.merges: dict[Buffer, Opcode | None] = {
            op.buffer: _merged_by(op) if may_copy and not self.obstacles[op.buffer] else None
            for op in self.atomics
        }
        """For each array, the operation that merges its copies, or None if it can have none."""

    def described(self) -> tuple[AtomicArray, ...]:
        slot_of = self.kernel.parameters.index
        return tuple(
            AtomicArray(slot_of(each), each.rank or 0, each.step, each.element.size, bool(merge))
            for each, merge in self.merges.items()
        )

    def remarks(self) -> set[Remark]:
        """One for each atomic that is locked whenever several threads run."""
        with unforked():
            from cubelet._passes.analysis.remarks import Remark

        return {
            Remark(at.file, at.line, "atomic", _IS_LOCKED.format(op.buffer.name, obstacle))
            for op in self.atomics
            if (obstacle := self.obstacles[op.buffer]) and (at := op.location)
            if op.code not in (ops.atomic_load, ops.atomic_store)
        }

    def _obstacle(self, buffer: Buffer) -> str | None:
        accesses = self.groups[buffer.alias_key]
        if self.may_wait:
            return _WAITS
        if buffer.element.is_float and buffer.element.bits < 32:
            return _IS_NARROW
        if any(op.code in ops.ATOMICS and self._is_used(op) for op in accesses):
            return _IS_USED
        kinds = {(_merged_by(op), op.buffer.element) for op in accesses}
        if any(merge is None for merge, _ in kinds):
            return _IS_READ
        return _IS_MIXED if len(kinds) > 1 else None

    def _is_used(self, op: Op) -> bool:
        return op.code is not ops.atomic_load and not self.used.isdisjoint(op.results)

    def _may_wait(self, op: Op) -> bool:
        if op.code is not ops.loop or find_counter(op):
            return op.code is ops.fence
        return any(
            inner.code in ops.ATOMICS
            and inner.buffer.space is Space.GLOBAL
            and not self.used.isdisjoint(inner.results)
            and not _is_retried(inner, op)
            for inner in op.regions[0].walk()
        )


def _merged_by(op: Op) -> Opcode | None:
    update = ops.atomic_update(op.code, op.buffer.element)
    return ops.add if update is ops.sub else update


def _is_retried(op: Op, loop: Op) -> bool:
    """Whether it is a compare-exchange that next expects what it found, and so waits for nobody."""
    carried: dict[Value, Value] = dict(
        zip(loop.regions[0].parameters, flow.loop_parts(loop)[1], strict=True)
    )
    return op.code is ops.atomic_compare_exchange and carried.get(op.operands[1]) is op.result
