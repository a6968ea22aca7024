"""Exact remainders of floats, and Python's `//` and `%`."""

import math

from cubelet import _lang as cb
from cubelet._mathlib.floats import (
    Flag,
    Float,
    anywhere,
    exponent_field,
    format_of,
    from_bits,
    to_bits,
)


def fmod(x: Float, y: Float) -> Float:
    """Long division, where a digit is as many bits as one exact `fma` can take away."""
    digit, divisor = format_of(x).fraction_bits, abs(y)
    normal = cb.select(divisor < 1, divisor * 2.0**digit, divisor)
    fraction = to_bits(normal) & ((1 << digit) - 1)
    rest = cb.select((divisor > 0) & cb.isfinite(x), abs(x), math.nan)
    while anywhere(rest >= divisor):
        step = max(divisor, from_bits(exponent_field(rest) | fraction) * 2.0**-digit)
        # The quotient may have been rounded up to the next integer.
        less = cb.fma(-cb.trunc(rest / step), step, rest)
        rest = cb.select(rest >= divisor, cb.select(less < 0, less + step, less), rest)
    return cb.copysign(rest, x)


def _has_other_sign(remainder: Float, y: Float) -> Flag:
    return (remainder != 0) & ((remainder < 0) != (y < 0))


def floor_mod(x: Float, y: Float) -> Float:
    remainder = fmod(x, y)
    return cb.copysign(cb.select(_has_other_sign(remainder, y), remainder + y, remainder), y)


def floor_div(x: Float, y: Float) -> Float:
    remainder = fmod(x, y)
    quotient = cb.select(y == 0, x, x - remainder) / y
    quotient = cb.select(_has_other_sign(remainder, y), quotient - 1, quotient)
    # It is an integer but for rounding. Python takes the nearest, and the lower of two.
    whole = cb.floor(quotient)
    whole = cb.select(quotient - whole > 0.5, whole + 1, whole)
    return cb.copysign(whole, x * cb.copysign(1.0, y))
