"""Inserts optimisation barriers where a GPU driver's own optimiser would change a result.

WGSL lets a driver reassociate float arithmetic and assume that numbers are finite, and some drivers
also miscompile certain integer patterns. To *pin* a value is to pass it through `machine.pin`, an
optimisation barrier. WGSL spells that as an `xor` of its bits with a zero that only the host knows.
"""

from __future__ import annotations

import numpy as np

from cubelet._ir import machine, ops, types
from cubelet._ir.builder import Builder
from cubelet._ir.nodes import Constant, Flag, Kernel, Op, Value
from cubelet._ir.rewriting import Replacement, rewrite

_SUMS = (ops.add, ops.sub)
_ARITHMETIC = (*_SUMS, ops.mul, ops.div, ops.fma)
_ORDERINGS = (ops.lt, ops.le, ops.gt, ops.ge)
_CONVERTING = (ops.cast, ops.extract, ops.vector, ops.splat, ops.insert, ops.shuffle)


def pin_sums(kernel: Kernel) -> None:
    """Protect the math library's error terms, such as `(a + b) - a`, from being reassociated."""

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
    """Whether one of `codes` may define `value`. A parameter or a merged value always may."""
    source = value.source
    if source is None or source.regions or source.code is ops.select:
        return not isinstance(value, Constant)
    return (
        _is_made_by(source.operands[0], codes) if source.code is ops.neg else source.code in codes
    )


def pin_roundings(kernel: Kernel) -> None:
    """Keep the roundings that a kernel asks for: by a cast, its precision or `contract=False`."""
    options = kernel.options

    def rule(builder: Builder, op: Op) -> Replacement:
        if op.code not in (ops.cast, *_ARITHMETIC) or not op.operands[0].type.is_float:
            return None
        is_half = op.operands[0].type.scalar is types.f16
        makers: tuple[object, ...] = ()
        if op.code is ops.cast:
            # Drivers take `f32(f16(x))` for `x`, and `f64(f32(n))` for `f64(n)`.
            if op.result.type.is_integer or op.result.type.bits > op.operands[0].type.bits:
                makers = (*_CONVERTING, *_ARITHMETIC) if is_half else _CONVERTING
        elif is_half or not (options.contract or options.fast_math):
            makers = (*_CONVERTING, *_ARITHMETIC)
        for place, value in enumerate(op.operands):
            if makers and _is_made_by(value, makers):
                op.operands[place] = builder.emit(machine.pin, value)
        return None

    rewrite(kernel, rule)


def pin_identities(kernel: Kernel) -> None:
    """Pin an operand where a driver would use an identity that fails for NaN, infinity or -0.0."""

    def rule(builder: Builder, op: Op) -> Replacement:
        for place, value in enumerate(op.operands):
            if value.type.is_float and not op.flags & Flag.FAST and _invites_an_identity(op, value):
                op.operands[place] = builder.emit(machine.pin, value)
        return None

    rewrite(kernel, rule)


def pin_predicates(kernel: Kernel) -> None:
    """Pin the operands of `isnan` and its kin, or a driver may assume that they are finite."""

    def rule(builder: Builder, op: Op) -> Replacement:
        if op.code in (ops.isnan, ops.isinf, ops.isfinite) and op.operands[0].type.bits >= 32:
            op.operands[0] = builder.emit(machine.pin, op.operands[0])
        return None

    rewrite(kernel, rule)


def pin_integers(kernel: Kernel) -> None:
    """Work around bugs of NVIDIA's driver.

    It drops a negation that it fuses with `min` or `max`. It miscompiles a sum of u64 that is
    compared with one of its own terms. In 64 bits, it may take `x & 1` for 1, it miscompiles sums
    of a remainder, and it assumes that `abs` is never negative, though the least integer's is.
    """

    def rule(builder: Builder, op: Op) -> Replacement:
        match op:
            case Op(ops.neg, [value]) | Op(ops.sub, [Constant(0), value]) if value.type.is_integer:
                return builder.emit(machine.pin, builder.emit(ops.neg, value))
            case Op(ops.abs_ | ops.trunc_mod | ops.and_ | ops.cast) if _is_wide_integer(op.result):
                if op.code in (ops.abs_, ops.trunc_mod) or _is_lowest_bit(op.result):
                    result = builder.emit(op.code, *op.operands, type=op.result.type)
                    return builder.emit(machine.pin, result)
        for place, value in enumerate(op.operands if op.code in (ops.min_, *_ORDERINGS) else ()):
            if value.type is types.u64 and value.source and value.source.code is ops.add:
                if not set(value.source.operands).isdisjoint(op.operands):
                    op.operands[place] = builder.emit(machine.pin, value)
        return None

    rewrite(kernel, rule)


def _is_wide_integer(value: Value) -> bool:
    return value.type.is_integer and value.type.bits == 64


def _is_lowest_bit(value: Value) -> bool:
    match value.source:
        case Op(ops.cast, [inner]):
            return _is_lowest_bit(inner)
        case Op(ops.and_, [_, Constant(1)] | [Constant(1), _]):
            return True
    return False


def _invites_an_identity(op: Op, value: Value) -> bool:
    if op.code is ops.select:  # `a if a < b else b` becomes an instruction that drops NaNs
        test = op.operands[0].source
        if test is None or test.code not in _ORDERINGS or value is not op.operands[1]:
            return False
        return all(_is_among(each, test) for each in op.operands[1:])
    if isinstance(value, Constant) and op.code in _ARITHMETIC:  # `x * 0`, `x + 0.0`
        is_divisor = op.code is ops.div and value is op.operands[1]
        if is_divisor and value.type.scalar is types.f64:  # `x * (1 / 3)`, which f32 corrects
            return True
        return not (np.any(value.value) and np.all(np.isfinite(value.value)))
    is_binary = op.code in (ops.sub, ops.div, ops.eq, ops.ne, *_ORDERINGS)
    return is_binary and op.operands[0] is op.operands[1]  # `x - x`, `x == x`


def _is_among(value: Value, op: Op) -> bool:
    return any(
        each is value or (isinstance(each, Constant) and isinstance(value, Constant))
        for each in op.operands
    )
