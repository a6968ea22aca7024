"""exp and its relatives. Each reduces its argument to n log(2) + r, and approximates in r."""

import math

from cubelet import _lang as cb
from cubelet._mathlib.floats import (
    Float,
    Integer,
    anywhere,
    constants,
    either,
    format_of,
    from_bits,
    polynomial,
    rounder,
    to_bits,
)


def _round(x: Float, factor: float, offset: int) -> tuple[Float, Integer]:
    """The integer n nearest `x * factor`, and a number whose low bits are `n + offset`."""
    shift = rounder(x) + offset
    shifted = x + shift if factor == 1 else cb.fma(x, factor, shift)
    return shifted - shift, to_bits(shifted)


def _scale(value: Float, exponent: Integer) -> Float:
    """`value * 2**n`, given `n + 2 * bias`. Two factors reach the subnormals and infinity."""
    form = format_of(value)
    first = (exponent << (form.fraction_bits - 1)) & (-1 << form.fraction_bits)
    return value * from_bits(first) * from_bits((exponent << form.fraction_bits) - first)


def clamp_exponent(x: Float) -> Float:
    """Clamp `x` to just beyond where `exp` becomes 0 or infinite. NaN passes through."""
    return cb.minimum(cb.maximum(x, either(x, -105.0, -746.0)), either(x, 90.0, 711.0))


def _exp_reduced(x: Float, n: Float) -> Float:
    table = constants(x)
    r = cb.fma(n, -table.ln2[1], cb.fma(n, -table.ln2[0], x))
    return polynomial(r, (1.0, 1.0, *table.exp))


def exp(x: Float) -> Float:
    limit = either(x, 87.0, 708.0)
    if cb.target().capabilities.may_reassociate:  # whose comparisons may not notice a NaN
        near_one, power = exp_factors(x)
        result, is_extreme = near_one * power, abs(x) > limit
    else:  # Adding to the exponent's bits takes one instruction, with the shift.
        n, exponent = _round(x, math.log2(math.e), 0)
        result = from_bits(to_bits(_exp_reduced(x, n)) + (exponent << format_of(x).fraction_bits))
        is_extreme = cb.select(abs(x) <= limit, False, True)
    if anywhere(is_extreme):  # This path gives the same bits in the usual range.
        held = clamp_exponent(x)
        n, exponent = _round(held, math.log2(math.e), 2 * format_of(x).bias)
        result = _scale(_exp_reduced(held, n), exponent)
    return result


def exp_factors(x: Float) -> tuple[Float, Float]:
    """A number near 1 and a power of two whose product is `exp(x)`, if that is normal."""
    form = format_of(x)
    n, exponent = _round(x, math.log2(math.e), form.bias)
    return _exp_reduced(x, n), from_bits(exponent << form.fraction_bits)


def exp_of_sum(high: Float, low: Float, factor: Float = None) -> Float:
    """`factor * exp(high + low)`, for a small `low` and a `high` that is clamped."""
    table = constants(high)
    n, exponent = _round(high, math.log2(math.e), 2 * format_of(high).bias)
    head, rest = cb.fma(n, -table.ln2[0], high), cb.fma(n, -table.ln2[1], low)
    r = head + rest
    excess = head + cb.fma(r * r, polynomial(r, table.exp), rest)
    return _scale(excess + 1 if factor is None else cb.fma(excess, factor, factor), exponent)


def exp2(x: Float) -> Float:
    bias = format_of(x).bias
    x = cb.minimum(cb.maximum(x, either(x, -152.0, -1077.0)), bias + 2.0)
    n, exponent = _round(x, 1, 2 * bias)
    return _scale(polynomial(x - n, (1.0, *constants(x).exp2)), exponent)


def expm1(x: Float) -> Float:
    form, table = format_of(x), constants(x)
    held = cb.minimum(cb.maximum(x, -40.0), either(x, 89.0, 710.0))
    # Working on half the result keeps the largest power of two finite.
    n, exponent = _round(held, math.log2(math.e), form.bias - 1)
    power = from_bits(exponent << form.fraction_bits)
    head, rest = cb.fma(n, -table.ln2[0], held), n * -table.ln2[1]
    r = head + rest
    tail = cb.fma(r * r, polynomial(r, table.expm1), rest)
    half = cb.fma(power, tail, cb.fma(power, head, power - 0.5))
    return cb.select(abs(x) < 2.0**-60, x, half + half)


def _hyperbolic(x: Float, sign: int) -> Float:
    """`(exp(a) + sign * exp(-a)) / 2` for `a = abs(x)`, from sinh(r) and cosh(r)."""
    form, table = format_of(x), constants(x)
    a = cb.minimum(abs(x), either(x, 90.0, 711.0))
    n, exponent = _round(a, math.log2(math.e), 2 * form.bias - 1)
    head, rest = cb.fma(n, -table.ln2[0], a), n * -table.ln2[1]
    r = head + rest
    square = r * r
    sinh_tail = cb.fma(r * square, polynomial(square, table.expm1[1::2]), rest)
    cosh_tail = square * polynomial(square, table.expm1[::2])
    # 4**-n, which stops mattering long before it would underflow.
    mirror_exponent = cb.fma(cb.minimum(n, 32.0), -2.0, rounder(x) + form.bias)
    mirror = from_bits(to_bits(mirror_exponent) << form.fraction_bits)
    if sign < 0:
        base, slope, even = 1 - mirror, 1 + mirror, (1 - mirror) * cosh_tail
    else:  # 1 + mirror would round, so `mirror` goes with the small terms
        base, slope, even = 1.0, 1 - mirror, cb.fma(mirror, cosh_tail, cosh_tail) + mirror
    return _scale(cb.fma(slope, head, base) + cb.fma(slope, sinh_tail, even), exponent)


def sinh(x: Float) -> Float:
    return cb.copysign(_hyperbolic(x, -1), x)


def cosh(x: Float) -> Float:
    return _hyperbolic(x, 1)


def tanh(x: Float) -> Float:
    a = cb.minimum(abs(x), 20.0)
    square = a * a
    near = cb.fma(a * square, polynomial(square, constants(x).tanh), a)
    value, power = exp_factors(a + a)
    far = cb.fma(1 / cb.fma(value, power, 1.0), -2.0, 1.0)
    return cb.copysign(cb.select(a < 0.625, near, far), x)
