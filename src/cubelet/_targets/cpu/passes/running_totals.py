"""Keeps a running total of the gangs that update one element in turn, such as those of a sum.

A gang reduces its lanes and does one atomic. Here it only adds them to a vector, and the reduction
and the atomic happen when the element changes or the thread's tasks end.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from cubelet._ir import ops, types
from cubelet._ir.builder import FALSE, TRUE, Builder, constant
from cubelet._ir.nodes import Buffer, Constant, Flag, Kernel, Op, Region, Space, Value
from cubelet._ir.opcode import Opcode
from cubelet._ir.rewriting import Replacement, rewrite
from cubelet._ir.types import Type
from cubelet._targets.cpu.operations import FIRST

_MOST_TOTALS = 8


class _Total(NamedTuple):
    atomic: Op
    code: Opcode
    type: Type
    vector: Buffer
    offset: Buffer
    is_open: Buffer

    def clear(self, builder: Builder) -> None:
        nothing = constant(ops.identity(self.code, self.type), self.type)
        builder.do(ops.store, FIRST, TRUE, nothing, detail=self.vector)

    def add(self, builder: Builder, offset: Value, amounts: Value) -> None:
        def move() -> None:
            self.flush(builder)
            self.clear(builder)

        if not isinstance(offset, Constant):
            builder.branch(
                builder.emit(ops.eq, _read(builder, self.offset), offset), tuple, move, Flag.LIKELY
            )
        total = builder.emit(self.code, _read(builder, self.vector, self.type), amounts)
        for cell, value in ((self.vector, total), (self.offset, offset), (self.is_open, TRUE)):
            builder.do(ops.store, FIRST, TRUE, value, detail=cell)

    def flush(self, builder: Builder) -> None:
        def update() -> None:
            total = builder.emit(
                ops.reduce, _read(builder, self.vector, self.type), detail=self.code
            )
            builder.emit(
                self.atomic.code, _read(builder, self.offset), total, detail=self.atomic.detail
            )

        builder.location = self.atomic.location
        builder.branch(_read(builder, self.is_open), update)


def keep_running_totals(kernel: Kernel, merges: Mapping[Buffer, Opcode | None]) -> None:
    """Runs after `gang`. Only an array in `merges` with an operation may be updated late."""
    totals: list[_Total] = []

    def rule(builder: Builder, op: Op) -> Replacement:
        if op.code not in ops.ATOMICS or not (code := merges.get(op.buffer)):
            return None
        offset, reduction = op.operands[0], op.operands[1].source
        if not (reduction and reduction.code is ops.reduce and reduction.detail is code):
            return None
        if len(totals) == _MOST_TOTALS or not reduction.flags & Flag.UNORDERED:
            return None
        (amounts,) = reduction.operands
        cells = map(_cell, (amounts.type, offset.type, types.boolean))
        totals.append(_Total(op, code, amounts.type, *cells))
        totals[-1].add(builder, offset, amounts)
        return op.operands[1]  # which nothing uses

    rewrite(kernel, rule)
    before, after = (Builder(Region(), kernel.int_type) for _ in range(2))
    for total in totals:
        total.clear(before)
        before.do(ops.store, FIRST, TRUE, 0, detail=total.offset)
        before.do(ops.store, FIRST, TRUE, FALSE, detail=total.is_open)
        total.flush(after)
    *body, end = kernel.body.ops
    kernel.body.ops = [*before.region.ops, *body, *after.region.ops, end]


def _cell(type: Type) -> Buffer:
    return Buffer("total", type.scalar, Space.LOCAL, type.lanes, is_per_thread=True)


def _read(builder: Builder, cell: Buffer, type: Type | None = None) -> Value:
    return builder.emit(ops.load, FIRST, TRUE, type=type, detail=cell)
