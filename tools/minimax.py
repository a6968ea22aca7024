"""Weighted minimax polynomials whose coefficients are floats of a given precision."""

import itertools

import mpmath
from mpmath import mpf

GRID = 300


def rounded(value, precision, rounding="n"):
    return mpmath.fadd(value, 0, prec=precision, rounding=rounding)


def evaluate(coefficients, x):
    return mpmath.polyval(coefficients[::-1], x)


def _alternating_peaks(errors, count, level):
    # Peaks below the level are left out, so that it rises at each step.
    high = [at for at, error in enumerate(errors) if abs(error / level) - 1 > -1e-60]
    runs = itertools.groupby(high, lambda at: errors[at] > 0)
    peaks = [max(run, key=lambda at: abs(errors[at])) for _, run in runs]
    while len(peaks) > count:
        peaks.pop(0 if abs(errors[peaks[0]]) < abs(errors[peaks[-1]]) else -1)
    return peaks


def _remez(points, values, weights, terms):
    """The exchange algorithm, on a grid."""
    reference = [(2 * at + 1) * len(points) // (2 * terms + 2) for at in range(terms + 1)]
    for _ in range(400):
        rows = [
            [*(points[at] ** power for power in range(terms)), (-1) ** row / weights[at]]
            for row, at in enumerate(reference)
        ]
        *coefficients, level = mpmath.lu_solve(rows, [values[at] for at in reference])
        errors = [
            (evaluate(coefficients, x) - value) * weight
            for x, value, weight in zip(points, values, weights, strict=True)
        ]
        if max(map(abs, errors)) < abs(level) * 1.01:
            return coefficients
        reference = _alternating_peaks(errors, terms + 1, level)
    raise ArithmeticError("The exchange did not converge.")


def fit(function, weight, low, high, terms, precision):
    """The coefficients, constant first, that minimise the largest `weight * error`, and that error.

    They are rounded one at a time, and the rest are fitted again to make up for it.
    """
    low, high = mpf(low), mpf(high)
    angles = (mpmath.pi * (at + 0.5) / GRID for at in range(GRID))
    points = [low + (high - low) * (1 - mpmath.cos(angle)) / 2 for angle in angles]
    values, weights = [function(x) for x in points], [abs(weight(x)) for x in points]
    coefficients = []
    for remaining in range(terms, 0, -1):
        first = rounded(_remez(points, values, weights, remaining)[0], precision)
        coefficients.append(first)
        values = [(value - first) / x for x, value in zip(points, values, strict=True)]
        weights = [each * abs(x) for x, each in zip(points, weights, strict=True)]
    return coefficients, max(abs(a * b) for a, b in zip(values, weights, strict=True))
