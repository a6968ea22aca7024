"""Keeps roundings that a WGSL driver would otherwise optimise away."""

from __future__ import annotations

from cubelet._ir import machine, ops, types
from cubelet._ir.builder import Builder
from cubelet._ir.nodes import Constant, Kernel, Op, Value
from cubelet._ir.rewriting import Replacement, rewrite

_SUMS = (ops.add, ops.sub)


def pin_sums(kernel: Kernel) -> None:
    """The math library finds rounding errors by sums such as `(a + b) - a`, which is not `b`."""

    def rule(builder: Builder, op: Op) -> Replacement:
        if op.code in (*_SUMS, ops.fma) and op.result.type.is_float:
            merging = (*_SUMS, ops.mul) if op.code is ops.fma else (*_SUMS, ops.mul, ops.fma)
            places = [2] if op.code is ops.fma else [0, 1]
            for place in places:
                if _is_made_by(op.operands[place], merging):
                    op.operands[place] = builder.emit(machine.pin, op.operands[place])
        return None

    rewrite(kernel, rule)


def _is_made_by(value: Value, codes: tuple[object, ...]) -> bool:
    """Or may be: an argument or a merged value can come from anywhere."""
    source = value.source
    if source is None or source.regions or source.code is ops.select:
        return not isinstance(value, Constant)
    return (
        _is_made_by(source.operands[0], codes) if source.code is ops.neg else source.code in codes
    )


def pin_halves(kernel: Kernel) -> None:
    """Drivers take `f32(f16(x))` for `x`."""

    def rule(builder: Builder, op: Op) -> Replacement:
        match op:
            case Op(ops.cast, [half]) if half.type.scalar is types.f16:
                if _is_made_by(
                    half, (ops.cast, ops.extract, ops.vector, ops.splat, ops.insert, ops.shuffle)
                ):
                    op.operands[0] = builder.emit(machine.pin, half)
        return None

    rewrite(kernel, rule)
