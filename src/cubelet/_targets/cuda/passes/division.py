"""Gives a loop's divisions by one f32 a shortcut of three instructions, for `shortcuts.py`.

With the correctly rounded reciprocal r of b, let q = a * r. One correction, q + (a - q * b) * r by
two fused multiply-adds, then gives the correctly rounded quotient unless something overflows or
underflows (Brisebarre, Muller and Raina, IEEE Transactions on Computers 53(8), 2004).
"""

from __future__ import annotations

from cubelet._ir import ops, types
from cubelet._ir.builder import Builder
from cubelet._ir.nodes import Flag, Kernel, Op, Value
from cubelet._ir.rewriting import Replacement, Rewriter, clone_op
from cubelet._passes.analysis.cost import usual_path
from cubelet._passes.analysis.counters import find_counter

# Within these magnitudes and their reciprocals, the quotient and the remainder stay normal.
_LARGEST_DIVIDEND = 2.0**70
_LARGEST_DIVISOR = 2.0**40


def shorten_divisions(kernel: Kernel) -> None:
    loops = (op for op in usual_path(kernel.body) if op.code is ops.loop)
    if found := {op: divisions for op in loops if (divisions := _by_invariants(op))}:
        _Shortener(kernel, found).run()


def _by_invariants(loop: Op) -> list[Op]:
    (body,) = loop.regions
    divisions = [
        op
        for op in body.ops
        if op.code is ops.div and op.result.type is types.f32 and not op.flags & Flag.FAST
    ]
    if not divisions or not find_counter(loop) or any(op.code is ops.loop for op in body.walk()):
        return []
    inner = {*body.parameters, *(result for op in body.ops for result in op.results)}
    return [op for op in divisions if op.operands[1] not in inner]


class _Shortener(Rewriter):
    def __init__(self, kernel: Kernel, divisions: dict[Op, list[Op]]) -> None:
        super().__init__(kernel)
        self.divisions = divisions
        self.prepared: dict[Op, tuple[Value, Value]] = {}

    def rule(self, op: Op) -> Replacement:
        emit = self.builder.emit
        for division in self.divisions.get(op, ()):
            divisor = self.replaced.get(division.operands[1], division.operands[1])
            is_extreme = _is_beyond(self.builder, divisor, _LARGEST_DIVISOR)
            self.prepared[division] = emit(ops.div, 1.0, divisor), is_extreme
        if op not in self.prepared:
            return None
        (dividend, divisor), (reciprocal, is_extreme) = op.operands, self.prepared[op]
        guess = emit(ops.mul, dividend, reciprocal)
        remainder = emit(ops.fma, emit(ops.neg, guess), divisor, dividend)
        quotient = emit(ops.fma, remainder, reciprocal, guess)
        return self.builder.branch(
            emit(ops.or_, _is_beyond(self.builder, dividend, _LARGEST_DIVIDEND), is_extreme),
            lambda: self.builder.append(clone_op(op, {})),
            lambda: [quotient],
            Flag.GENERAL,
        )


def _is_beyond(builder: Builder, value: Value, limit: float) -> Value:
    """False for NaN, which the shortcut passes on."""
    emit, size = builder.emit, builder.emit(ops.abs_, value)
    return emit(ops.or_, emit(ops.gt, size, limit), emit(ops.lt, size, 1 / limit))
