"""gamma and lgamma. Each writes gamma(x) as `factor * exp(exponent)`, with both in two parts."""

import math

from cubelet import _lang as cb
from cubelet._mathlib.exponentials import exp_of_sum
from cubelet._mathlib.floats import (
    Float,
    anywhere,
    constants,
    either,
    exact_product,
    ordered_sum,
    polynomial,
)
from cubelet._mathlib.logarithms import log
from cubelet._mathlib.pairs import Pair, add, choose, divide, multiply, negate, scale
from cubelet._mathlib.powers import long_log

_ONE = (1.0, 0.0)
_TINY = 2.0**-60  # below this, gamma(x) is 1 / x


def _near_two(t: Float) -> Pair:
    """`lgamma(2 + t)`, for `t` within a half of 0."""
    table = constants(t)
    slope, slope_error = table.lgamma_slope
    return scale(add(exact_product(t, polynomial(t, table.lgamma)), (slope, slope_error)), t)


def _stirling(a: Float) -> Pair:
    """`lgamma(1 + a)`, for a large `a`."""
    table, logarithm, inverse = constants(a), long_log(a), 1 / a
    constant, constant_error = table.log_root_two_pi
    series = ordered_sum(
        constant, cb.fma(inverse, polynomial(inverse * inverse, table.stirling), constant_error)
    )
    return add(scale(add(logarithm, (-1.0, 0.0)), a), add(scale(logarithm, 0.5), series))


def _factorial(n: Float, t: Float) -> tuple[Pair, Pair]:
    """The factor and exponent of `gamma(1 + n + t)`."""
    # The product goes as far as factorials are exact, so that gamma gives those exactly.
    is_large = n > either(t, 14.0, 23.0)
    factor = choose(n == 0, divide(_ONE, ordered_sum(1.0, t)), _ONE)
    remaining = cb.select(is_large, 0.0, n)
    while anywhere(remaining > 1):
        factor = choose(remaining > 1, scale(factor, remaining + t), factor)
        remaining = remaining - 1
    exponent = _near_two(t)
    if anywhere(is_large):
        exponent = choose(is_large, _stirling(n + t), exponent)
    return factor, exponent


def _factor_and_exponent(x: Float) -> tuple[Pair, Pair]:
    n = cb.rint(abs(x))
    t = abs(x) - n
    above, exponent = _factorial(n, t)
    below = x, x.dtype(0)
    # gamma(-a) = -pi / (sin(pi a) gamma(1 + a)). That needs no sine, since
    # pi / sin(pi t) = gamma(2 + t) gamma(2 - t) / (t (1 - t^2)).
    if anywhere(x < 0):
        signed = cb.select(cb.trunc(n * 0.5) == n * 0.5, -t, t)
        cubic = scale(add(exact_product(t, -t), _ONE), signed)
        reflected = add(add(_near_two(t), negate(exponent)), _near_two(-t))
        below = choose(x < 0, multiply(above, cubic), below)
        above, exponent = choose(x < 0, _ONE, above), choose(x < 0, reflected, exponent)
    return divide(above, below), exponent


def gamma(x: Float) -> Float:
    # Both limits lie past the ends of the range, and within what `exp_of_sum` can scale by.
    (factor, error), (high, low) = _factor_and_exponent(cb.minimum(x, either(x, 40.0, 180.0)))
    held = cb.maximum(high, either(x, -150.0, -1000.0))
    result = exp_of_sum(held, cb.select(held == high, low + error / factor, 0.0), factor)
    result = cb.select((x < 0) & (cb.trunc(x) == x), math.nan, cb.copysign(result, factor))
    return cb.select(abs(x) < _TINY, 1 / x, result)


def lgamma(x: Float) -> Float:
    (factor, error), exponent = _factor_and_exponent(x)
    high, low = add(exponent, long_log(abs(factor)))
    result = high + (low + error / factor)
    if anywhere(abs(x) < _TINY):
        result = cb.select(abs(x) < _TINY, -log(abs(x)), result)
    # A sum of parts that overflows is NaN.
    is_infinite = ((x <= 0) & (cb.trunc(x) == x)) | (cb.isnan(result) & (x > 0))
    return cb.select(is_infinite, math.inf, result)
