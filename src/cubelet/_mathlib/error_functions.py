"""erf and erfc."""

from cubelet import _lang as cb
from cubelet._mathlib.exponentials import exp_factors, exp_of_sum
from cubelet._mathlib.floats import (
    Float,
    constants,
    either,
    exact_product,
    exact_sum,
    is_single,
    polynomial,
)


def _erf_single(a: Float) -> Float:
    """One formula for all `a`: erfc's fourth root is nearly a polynomial, 1 - u / 4.

    Squaring 1 - u / k gives 1 - (u - u**2 / 2k) / (k / 2), in which a small u loses nothing. The
    first squaring is applied to u / a - 1, so that it adds no rounding of the size of the result's.
    """
    a = cb.minimum(a, 4.0)
    excess = polynomial(a, constants(a).erf)
    excess = cb.fma(cb.fma(a, excess, a), cb.fma(excess, -0.125, -0.125), excess)
    u = cb.fma(a, excess, a)
    return cb.fma(u * -0.25, u, u)


def _erf_double(a: Float) -> Float:
    table = constants(a)
    a = cb.minimum(a, 6.0)
    near = cb.fma(a, polynomial(a * a, table.erf), a)
    value, power = exp_factors(polynomial(a - 1, table.erf_far))
    return cb.select(a < 1, near, cb.fma(-value, power, 1.0))


def erf(x: Float) -> Float:
    return cb.copysign(_erf_single(abs(x)) if is_single(x) else _erf_double(abs(x)), x)


def erfc(x: Float) -> Float:
    a = cb.minimum(abs(x), either(x, 10.2, 27.3))
    inverse = 1 / (a + 2)
    # The relative error of `inverse`, and roughly how much the result moves with it.
    error = cb.fma(-inverse, cb.minimum(a, 2.0), cb.fma(-inverse, cb.maximum(a, 2.0), 1.0))
    slope = cb.fma(inverse, 2.5, 1.0)
    square, square_error = exact_product(a, a)
    high, low = exact_sum(-square, polynomial(cb.fma(inverse, 4.0, -1.0), constants(x).erfc))
    tail = exp_of_sum(high, cb.fma(error, slope, low - square_error), inverse)
    return cb.select(a < either(x, 2.0**-26, 2.0**-55), 1.0, cb.select(x < 0, 2 - tail, tail))
