"""Rounding to the narrow floats by searching a list of their values, and what to try it on."""

import functools
import math

import ml_dtypes
import numpy as np

from support.values import HALVES, dtype_of, limits


def every_code(name):
    dtype = dtype_of(name)
    return np.arange(1 << ml_dtypes.finfo(dtype).bits, dtype=f"u{dtype.itemsize}").view(dtype)


def widened(values, dtype=np.float64):
    with np.errstate(all="ignore"):
        return (values.astype(np.float32) if values.itemsize < 4 else values).astype(dtype)


@functools.cache
def magnitudes(name):
    """The value of each code from 0 up. A 16-bit infinity stands where the next value would."""
    values = widened(every_code(name))
    values = values[np.isfinite(values) & ~np.signbit(values)]
    return np.append(values, 2 * values[-1] - values[-2]) if name in HALVES else values


def rounded(values, name):
    """What the language says a conversion of `values` to this format gives."""
    dtype, grid = dtype_of(name), magnitudes(name)
    if values.dtype.kind in "biu":  # Python compares its integers with floats exactly
        sizes = np.array([abs(int(value)) for value in values.ravel()], object)
        sizes, negative, nan = sizes.reshape(values.shape), values < 0, np.zeros(values.shape, bool)
    else:
        values = widened(values)
        sizes, negative, nan = np.abs(values), np.signbit(values), np.isnan(values)
    if name == "f8e8m0fnu":
        codes = np.searchsorted(grid[:-1].astype(sizes.dtype), sizes)
        return np.where(nan, 255, codes).astype(np.uint8).view(dtype)
    middles = np.append((grid[:-1] + grid[1:]) / 2, math.nan).astype(sizes.dtype)
    codes = np.searchsorted(middles[:-1], sizes)
    codes = codes + ((middles[codes] == sizes) & (codes % 2 == 1))
    sign = 1 << (ml_dtypes.finfo(dtype).bits - 1)
    codes = np.where(nan, sign - 1 if sign >= 128 else 0, codes + negative * sign)
    return codes.astype(f"u{dtype.itemsize}").view(dtype)


def boundaries(names, dtype):
    """Every value and tie of these formats with its neighbours in `dtype`, and the extremes."""
    info, points = np.finfo(dtype), []
    for name in names:
        grid = magnitudes(name)
        grid = np.append(grid, [2 * grid[-1] - grid[-2], 2 * grid[-1]])
        points += [grid, (grid[:-1] + grid[1:]) / 2]
    points.append([0, info.smallest_subnormal, info.tiny, 1e-300, 1e300, info.max, math.inf])
    with np.errstate(over="ignore"):
        points = np.unique(np.concatenate(points).astype(dtype))
        near = [np.nextafter(points, dtype(towards)) for towards in (0, math.inf)]
    # A NaN whose payload is only in its lowest bit becomes infinite if it is just truncated.
    infinity = np.array([math.inf], dtype).view(f"u{info.bits // 8}")
    nans = np.concatenate([infinity + 1, infinity | (infinity - 1)]).view(dtype)
    sizes = np.concatenate([points, *near, nans, np.array([math.nan], dtype)])
    return np.concatenate([sizes, -sizes])


def integer_boundaries(names, source):
    """The integers of type `source` that are on or next to a value or a tie of these formats."""
    low, high = limits(source)
    grids = [magnitudes(name) for name in names]
    points = np.concatenate([*grids, *((grid[:-1] + grid[1:]) / 2 for grid in grids)])
    whole = np.unique(np.floor(points[points <= high + 1])).tolist()
    numbers = {sign * int(n) + step for n in whole for sign in (1, -1) for step in (-1, 0, 1)}
    return np.array([low, *sorted(n for n in numbers if low < n < high), high], dtype_of(source))


def saturated(values, name):
    """A conversion of floats to an integer type."""
    low, high = limits(name)
    with np.errstate(invalid="ignore"):
        whole = np.trunc(widened(values)).clip(-(2.0**64), 2.0**64)
    distinct, places = np.unique(whole, return_inverse=True)
    numbers = [0 if x != x else int(min(max(x, low), high)) for x in distinct.tolist()]
    return np.array(numbers, dtype_of(name))[places]
