"""Under `fast_math`, takes f32 functions from a GPU's special-function unit."""

from __future__ import annotations

import math

from cubelet._ir import machine, ops, types
from cubelet._ir.builder import Builder
from cubelet._ir.nodes import Flag, Kernel, Op, Value
from cubelet._ir.rewriting import Replacement, rewrite


def approximate(kernel: Kernel) -> None:
    if kernel.options.fast_math:
        rewrite(kernel, _rule)


def _rule(builder: Builder, op: Op) -> Replacement:
    if (
        op.code is not ops.math
        or not op.flags & Flag.FAST
        or op.result.type.scalar is not types.f32
    ):
        return None

    def hardware(name: str, x: Value = op.operands[0]) -> Value:
        return builder.emit(machine.approximate, x, detail=name)

    match op.detail:
        case "exp2" | "log2" | "sin" | "cos" | "tanh" | "rsqrt":
            return hardware(op.detail)
        case "exp":
            return hardware("exp2", builder.emit(ops.mul, op.operands[0], math.log2(math.e)))
        case "log":
            return builder.emit(ops.mul, hardware("log2"), math.log(2))
        case "log10":
            return builder.emit(ops.mul, hardware("log2"), math.log10(2))
        case "tan":
            return builder.emit(ops.div, hardware("sin"), hardware("cos"))
    return None
