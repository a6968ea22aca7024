"""Lets the stores of whole, aligned cache lines bypass the caches, where the layout asks for it."""

from __future__ import annotations

from cubelet._ir import machine, ops, types
from cubelet._ir.nodes import Constant, Kernel, Op, Region, Space, Value
from cubelet._ir.rewriting import Replacement, Rewriter
from cubelet._passes.analysis.effects import contains
from cubelet._targets.cpu import operations
from cubelet._targets.cpu.operations import LINE_BYTES


def stream_stores(kernel: Kernel) -> None:
    """Runs after `gang`. Replaces each `stream_stores` mark by changes to the stores after it."""
    if contains(kernel, operations.stream_stores):
        _Streamer(kernel).run()


class _Streamer(Rewriter):
    def __init__(self, kernel: Kernel) -> None:
        super().__init__(kernel)
        reads = (ops.load, machine.gather)
        self.read = {op.buffer.alias_key for op in kernel.walk() if op.code in reads}
        self.is_wanted: Value | None = None

    def region(self, region: Region) -> None:
        outer = self.is_wanted
        super().region(region)
        self.is_wanted = outer

    def rule(self, op: Op) -> Replacement:
        if op.code is operations.stream_stores:
            self.is_wanted = op.operands[0]
            return ()
        if op.code is not ops.store or self.is_wanted is None:
            return None
        builder, buffer, (offset, guard, value) = self.builder, op.buffer, op.operands
        is_whole = isinstance(guard, Constant) and guard.value is True
        is_output = buffer.space is Space.GLOBAL and buffer.alias_key not in self.read
        if not (is_whole and is_output) or value.type.lanes * value.type.size % LINE_BYTES:
            return None
        # No address is 0, so one test covers both the wish and the alignment.
        bits = builder.emit(
            ops.select, self.is_wanted, LINE_BYTES - 1, (1 << 64) - 1, type=types.u64
        )
        address = builder.emit(ops.address, offset, type=types.u64, detail=buffer)

        def cached() -> None:
            builder.append(op)

        def streamed() -> None:
            builder.do(operations.streaming_store, offset, value, detail=buffer)

        builder.branch(
            builder.emit(ops.ne, builder.emit(ops.and_, address, bits), 0), cached, streamed
        )
        return ()
