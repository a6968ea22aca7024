"""Makes it a fault for the user's `int` arithmetic to wrap. Only `check` runs this."""

from __future__ import annotations

from cubelet._ir import ops, types
from cubelet._ir.builder import Builder
from cubelet._ir.nodes import Flag, Kernel, Op, Value
from cubelet._ir.reports import Fault, Field, Message
from cubelet._ir.rewriting import Replacement, rewrite

_SPELLINGS = {
    ops.add: ("", " + ", ""),
    ops.sub: ("", " - ", ""),
    ops.mul: ("", " * ", ""),
    ops.floor_div: ("", " // ", ""),
    ops.shift_left: ("", " << ", ""),
    ops.power: ("", " ** ", ""),
    ops.trunc_div: ("cb.trunc_div(", ", ", ")"),
    ops.neg: ("-(", ")"),
    ops.abs_: ("abs(", ")"),
    ops.reduce: ("the total of the lanes",),
    ops.plane_reduce: ("the total over the plane",),
    ops.plane_scan: ("the running total over the plane",),
}


def require_no_overflow(kernel: Kernel) -> None:
    rewrite(kernel, _rule)


def _rule(builder: Builder, op: Op) -> Replacement:
    if not op.flags & Flag.INT:
        return None
    builder.append(op)
    type, fits, (first, *texts) = op.result.type, _fits(builder, op), _SPELLINGS[op.code]
    remedy = (
        "Widen an operand with cb.i64(x), or set int_bits=64." if type.bits < 64 else "Use a float."
    )
    parts = (
        first,
        *(part for text in texts for part in (Field(), text)),
        f" overflows int, which is {type.scalar} in this launch",
    )
    fault = Fault(
        "overflow", Message(parts), remedy=f"{remedy} To wrap on purpose, use a sized type."
    )
    for lane in range(type.lanes):
        shown = (fits, *op.operands[: len(texts)])
        lanes = [
            builder.emit(ops.extract, each, lane) if type.is_vector else each for each in shown
        ]
        builder.do(ops.require, *lanes, detail=fault)
    return op.results


def _fits(builder: Builder, op: Op) -> Value:
    emit, (first, *rest), type = builder.emit, op.operands, op.result.type
    if op.code is ops.shift_left:
        is_undone = emit(ops.eq, emit(ops.shift_right, op.result, rest[0]), first)
        return emit(ops.or_, is_undone, emit(ops.lt, rest[0], 0))
    if op.code in ops.QUOTIENTS:
        return emit(ops.or_, emit(ops.ne, first, type.minimum), emit(ops.ne, rest[0], -1))
    # Wrapping moves a result by 2 ** bits or more, far beyond the error of an estimate in f64.
    wide = rest if op.code is ops.power else [builder.cast(each, types.f64) for each in rest]
    estimate = emit(op.code, builder.cast(first, types.f64), *wide, detail=op.detail)
    error = emit(ops.abs_, emit(ops.sub, estimate, builder.cast(op.result, types.f64)))
    # The estimate is NaN only if a product reached infinity before a factor of 0.
    fits = emit(ops.or_, emit(ops.lt, error, float(type.maximum)), emit(ops.ne, error, error))
    return emit(ops.or_, fits, emit(ops.lt, rest[0], 0)) if op.code is ops.power else fits
