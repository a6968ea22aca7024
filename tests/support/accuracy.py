"""Inputs for the math functions, their true values from mpmath, and errors in ULP."""

import itertools
import math
from collections.abc import Callable
from typing import NamedTuple

import mpmath as mp
import numpy as np

import cubelet as cb


class Function(NamedTuple):
    exact: Callable  # on mpmath's numbers
    host: Callable  # on f64 arrays, with C's special cases
    spans: tuple  # where its formulas change, or its result nears the end of the range
    bound: int = 2
    arity: int = 1
    cancels: Callable = lambda *_: False  # where a result below 1 is measured in the ULP of 1


def _erfc(x):
    return mp.erfc(max(min(x, 50), -50))


def _exponential(function):
    """mpmath is slow for an argument far past overflow."""
    return lambda x: function(max(min(x, 2000), -2000))


def _pow(x, y):
    sign = -1 if x < 0 and y % 2 == 1 else 1
    return sign * _exponential(mp.exp)(y * mp.log(abs(x)))


def _gamma(x):
    if abs(x) > 400:  # far past the range, where mpmath is slow
        return mp.mpf(2) ** (2000 if x > 0 else -2000)
    return mp.gamma(x)


def _lgamma(x):
    return mp.inf if x < 0 and x % 1 == 0 else mp.loggamma(x).real


def _host_gamma(x):
    try:
        return math.gamma(x)
    except (OverflowError, ValueError):
        return math.nan if x <= -1 else math.copysign(math.inf, x)


def _host_lgamma(x):
    # Python's own loses its relative accuracy near 1 and 2.
    if abs(x - 1) < 1e-4 or abs(x - 2) < 1e-4:
        return float(mp.loggamma(x))
    try:
        return math.lgamma(x)
    except (OverflowError, ValueError):
        return math.inf


def _log_sum(base):
    def exact(x, y):
        scale = mp.log(base)
        return max(x, y) + mp.log1p(_exponential(mp.exp)(-abs(x - y) * scale)) / scale

    return exact


_GAMMA = ((0, 3), (-5, 0), (-45, 37), (-190, 173))
_EXP = ((-1.1, 1.1), (-20, 20), (-106, 91), (-747, 712))
_LOG = ((0.5, 2), (0.999, 1.001), (0, 20))
_ANGLE = ((-4, 4), (-100, 100), (-3e5, 3e5), (-3e12, 3e12))
_UNIT = ((-1, 1), (0.45, 0.6), (0.99, 1))
_PLANE = ((-2, 2), (-100, 100))
FUNCTIONS = {
    "rsqrt": Function(lambda x: 1 / mp.sqrt(x), lambda x: 1 / np.sqrt(x), _LOG),
    "cbrt": Function(lambda x: mp.sign(x) * mp.cbrt(abs(x)), np.cbrt, ((-8, 8),)),
    "exp": Function(_exponential(mp.exp), np.exp, _EXP),
    "exp2": Function(_exponential(lambda x: 2**x), np.exp2, ((-2, 2), (-153, 130), (-1080, 1030))),
    "expm1": Function(_exponential(mp.expm1), np.expm1, _EXP),
    "log": Function(mp.log, np.log, _LOG),
    "log2": Function(lambda x: mp.log(x, 2), np.log2, _LOG),
    "log10": Function(mp.log10, np.log10, _LOG),
    "log1p": Function(mp.log1p, np.log1p, ((-1, 1), (0, 20))),
    "pow": Function(_pow, np.power, ((0, 4), (0, 40)), 4, 2),
    "sin": Function(mp.sin, np.sin, _ANGLE),
    "cos": Function(mp.cos, np.cos, _ANGLE),
    "tan": Function(mp.tan, np.tan, _ANGLE, 4),
    "asin": Function(mp.asin, np.arcsin, _UNIT),
    "acos": Function(mp.acos, np.arccos, _UNIT),
    "atan": Function(mp.atan, np.arctan, ((-2, 2), (-20, 20))),
    "atan2": Function(mp.atan2, np.arctan2, _PLANE, 2, 2),
    "sinh": Function(_exponential(mp.sinh), np.sinh, _EXP),
    "cosh": Function(_exponential(mp.cosh), np.cosh, _EXP),
    "tanh": Function(_exponential(mp.tanh), np.tanh, ((-1, 1), (-21, 21))),
    "asinh": Function(mp.asinh, np.arcsinh, ((-1, 1), (-20, 20))),
    "acosh": Function(mp.acosh, np.arccosh, ((1, 1.1), (1, 20))),
    "atanh": Function(mp.atanh, np.arctanh, _UNIT),
    "erf": Function(_exponential(mp.erf), np.vectorize(math.erf), ((-1.2, 1.2), (-6.5, 6.5))),
    "erfc": Function(_erfc, np.vectorize(math.erfc), ((-1, 2), (-6, 11), (0, 28)), 4),
    "hypot": Function(mp.hypot, np.hypot, _PLANE, 2, 2),
    "rhypot": Function(
        lambda x, y: 1 / mp.hypot(x, y), lambda x, y: 1 / np.hypot(x, y), _PLANE, 2, 2
    ),
    "gamma": Function(_gamma, np.vectorize(_host_gamma), _GAMMA),
    "lgamma": Function(
        _lgamma,
        np.vectorize(_host_lgamma),
        (*_GAMMA, (0.99, 1.01), (1.99, 2.01)),
        cancels=lambda x: x < -2,
    ),
    "logaddexp": Function(_log_sum(mp.e), np.logaddexp, _PLANE, 2, 2, lambda *_: True),
    "logaddexp2": Function(_log_sum(2), np.logaddexp2, _PLANE, 2, 2, lambda *_: True),
}


def spelling(name):
    """What a kernel calls."""
    return next(getattr(module, name) for module in (cb, math, np) if hasattr(module, name))


def apply_one(function: cb.Const, out, x):
    i = cb.index()
    out[i] = function(x[i])


def apply_two(function: cb.Const, out, x, y):
    i = cb.index()
    out[i] = function(x[i], y[i])


def evaluate(make_kernel, function, *operands, width=None):
    """`function` of each element, as scalars or as vectors of `width` lanes."""
    kernel = make_kernel(apply_one if len(operands) == 1 else apply_two)
    count = len(operands[0])
    arrays = [np.resize(each, count + -count % (width or 1)) for each in operands]
    out = np.empty_like(arrays[0])
    views = [cb.as_vectors(each, width) if width else each for each in (out, *arrays)]
    kernel.over(len(out) // (width or 1))(function, *views)
    return out[:count]


def any_bits(random, dtype, count):
    return np.frombuffer(random.bytes(count * np.dtype(dtype).itemsize), dtype)


def special_values(dtype):
    info = np.finfo(dtype)
    tiny, odd = info.smallest_subnormal, 2 / info.eps - 1
    magnitudes = [0, tiny, 3 * tiny, info.tiny - tiny, info.tiny, info.eps, 0.5, 1 - info.epsneg, 1]
    magnitudes += [1 + info.eps, 2, 2.5, 3, odd, odd + 1, 1e30, info.max, math.inf, math.nan]
    return np.array([sign * each for each in magnitudes for sign in (1, -1)], dtype)


def special_operands(dtype, arity):
    return list(np.array(list(itertools.product(special_values(dtype), repeat=arity))).T.copy())


def random_operands(name, dtype, count, seed=0):
    """About `count` inputs: of any bits, of moderate exponents, and from the function's spans."""
    function, random = FUNCTIONS[name], np.random.default_rng(seed)
    share = count // (len(function.spans) + 2)

    def draw():
        moderate = random.choice([-1, 1], share) * 2 ** random.uniform(-60, 60, share)
        spans = [random.uniform(*span, share) for span in function.spans]
        return np.concatenate([any_bits(random, dtype, share), moderate, *spans]).astype(dtype)

    with np.errstate(all="ignore"):
        operands = [draw() for _ in range(function.arity)]
        if name == "pow":  # the hardest results are those near the ends of the range
            x, y = operands
            reach = np.finfo(dtype).maxexp * random.uniform(-1.2, 1.02, len(x))
            y[::2] = (reach / np.log2(abs(x)))[::2]
            y[x < 0] = np.rint(y[x < 0])
    return operands


def on_host(name, *operands):
    with np.errstate(all="ignore"):
        return FUNCTIONS[name].host(*(each.astype(np.float64) for each in operands))


def _error(result, exact, info, least=0):
    """An infinite result counts as the power of two past the largest float."""
    if math.isnan(result):
        return math.inf
    limit = mp.ldexp(1, info.maxexp)
    result, exact = (max(min(each, limit), -limit) for each in (mp.mpf(result), exact))
    exponent = min(mp.frexp(max(abs(exact), float(info.tiny), least))[1], info.maxexp)
    return float(mp.ldexp(abs(result - exact), info.nmant + 1 - exponent))


def errors(name, results, *operands):
    """In ULP of the true value. A wrong sign or special value is infinitely far off."""
    info, found = np.finfo(results.dtype), []
    rows = zip(
        *(each.tolist() for each in (results, on_host(name, *operands), *operands)), strict=True
    )
    with mp.workprec(120):
        for result, host, *inputs in rows:
            least = int(FUNCTIONS[name].cancels(*inputs))
            if math.isnan(host):
                found.append(0 if math.isnan(result) else math.inf)
            elif math.copysign(1, result) != math.copysign(1, host) and not least:
                found.append(math.inf)
            elif all(map(math.isfinite, inputs)) and all(inputs):
                exact = FUNCTIONS[name].exact(*map(mp.mpf, inputs))
                found.append(_error(result, exact, info, least))
            elif math.isinf(host) or (host in (0, 1, -1) and not least):
                found.append(0 if result == host else math.inf)
            else:
                found.append(_error(result, mp.mpf(host), info, least))
    return np.array(found)


def single_errors(name, results, *operands):
    """`errors` for many f32 results at once, against f64 values."""
    expected = on_host(name, *operands)
    cancels = np.broadcast_to(FUNCTIONS[name].cancels(*operands), results.shape)
    with np.errstate(all="ignore"):
        held, exact = (
            np.clip(each.astype(float), -(2.0**128), 2.0**128) for each in (results, expected)
        )
        exponent = np.frexp(np.clip(abs(exact), np.where(cancels, 1, 2.0**-126), 2.0**127))[1]
        found = np.ldexp(abs(held - exact), 24 - exponent)
    found[np.isnan(results) | ((np.signbit(results) != np.signbit(expected)) & ~cancels)] = np.inf
    found[np.isnan(expected)] = np.where(np.isnan(results[np.isnan(expected)]), 0, np.inf)
    return found
