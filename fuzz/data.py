"""The contents of arguments, and how results are compared. Reproducers get a copy of this file."""

import ml_dtypes
import numpy as np


def is_float(dtype):
    return "float" in np.dtype(dtype).name


def fill(dtype, size, seed, offset=0, tame=False):
    """Mostly small numbers, with some extremes, from `offset` bytes past a 64-byte boundary."""
    dtype, random = np.dtype(getattr(ml_dtypes, dtype, dtype)), np.random.default_rng(seed)
    raw = np.zeros(size * dtype.itemsize + 128, np.uint8)
    start = -raw.ctypes.data % 64 + offset
    array = raw[start : start + size * dtype.itemsize].view(dtype)
    if seed is None:
        return array
    choice = random.random(size)
    if is_float(dtype) and tame:
        array[:] = random.integers(1 if "fnu" in dtype.name else -15, 16, size) / 2
    elif is_float(dtype):
        limits = ml_dtypes.finfo(dtype)
        extremes = [0.0, -0.0, np.inf, -np.inf, np.nan, limits.max, limits.smallest_subnormal]
        values = np.where(choice < 0.3, random.integers(-8, 9, size) / 2, random.normal(0, 3, size))
        values *= np.where(choice > 0.85, 2.0 ** random.integers(-20, 20, size), 1)
        with np.errstate(all="ignore"):
            array[:] = np.where(choice > 0.95, random.choice(np.float64(extremes), size), values)
    elif dtype.kind == "b":
        array[:] = choice < 0.5
    else:
        limits = np.iinfo(dtype)
        array[:] = random.integers(limits.min, limits.max, size, dtype, endpoint=True)
        array[choice < 0.6] = random.integers(-4, 12, size).astype(dtype)[choice < 0.6]
        array[choice < 0.04], array[choice > 0.96] = limits.min, limits.max
    return array


def difference(expected, found, tame=False):
    """Where two dictionaries of arrays first differ in their bits. All NaNs count as one.

    So do both zeros, among tame floats.
    """
    for name, left in expected.items():
        right, bits = found[name], f"u{left.itemsize}"
        differs = left.view(bits) != right.view(bits)
        if is_float(left.dtype):
            with np.errstate(all="ignore"):
                differs &= ~(np.isnan(left) & np.isnan(right))
                differs &= ~(tame & (left == right))
        if differs.any():
            places = np.flatnonzero(differs)
            return (
                f"{len(places)} of {left.size} elements of {name} differ. At {places[:4].tolist()} "
                f"expected {left[places[:4]].tolist()}, found {right[places[:4]].tolist()}"
            )
    return None
