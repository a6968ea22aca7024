"""Moves the run-time values and buffers in a matrix operation's detail to its operands, and back.

In the IR a detail holds a `Slot` where it had a value, so passes substitute operands as for any
other operation. Each buffer becomes the result of a `reads` or a `writes`, which shows the effect
analyses what the operation accesses.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from cubelet._ir.expressions import Code, Expr
from cubelet._ir.matrices.places import Array
from cubelet._ir.nodes import Buffer, Op, Value
from cubelet._ir.opcode import Effect, Opcode, Role
from cubelet._ir.types import Type
from cubelet._records import dataclass

reads = Opcode("reads", (), Role.OWN, Effect.READ, detail=Buffer)
"""Stands for the Buffer in `detail`, as an operand of a matrix operation that only reads it."""
writes = Opcode("writes", (), Role.OWN, Effect.WRITE, detail=Buffer)
"""The same for one that may write it."""


@dataclass(frozen=True, slots=True)
class Slot:
    position: int

    def __repr__(self) -> str:
        return f"${self.position}"


def emit(
    code: Code,
    opcode: Opcode,
    detail: tuple[Any, ...],
    elements: Sequence[Value] = (),
    results: Sequence[Type] = (),
) -> Sequence[Value]:
    """A matrix operation, whose operands are those of its detail and then `elements`."""
    builder, operands = code.builder, list[Value]()

    def packed(part: Any, access: Opcode) -> Any:
        if isinstance(part, tuple):
            access = writes if isinstance(part, Array) and part.is_written else access
            return tuple.__new__(type(part), [packed(each, access) for each in part])
        if isinstance(part, Buffer):
            operands.append(builder.emit(access, type=code.int_type, detail=part))
        elif isinstance(part, Expr):
            operands.append(part.value)
        else:
            return part
        return Slot(len(operands) - 1)

    detail = packed(detail, reads)
    return builder.append(Op(opcode, [*operands, *elements], results, detail, 0, builder.location))


def decode(code: Code, op: Op) -> tuple[Any, list[Expr]]:
    """The detail and the elements that `emit` was given."""
    count = 0

    def unpacked(part: Any) -> Any:
        nonlocal count
        if isinstance(part, tuple):
            return tuple.__new__(type(part), [unpacked(each) for each in part])
        if not isinstance(part, Slot):
            return part
        count += 1
        value = op.operands[part.position]
        is_buffer = value.source is not None and value.source.code in (reads, writes)
        return value.source.buffer if value.source and is_buffer else Expr(code, value)

    detail = unpacked(op.detail)
    return detail, code.wrap(op.operands[count:])
