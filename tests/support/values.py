"""Awkward values of each type, and exact comparison."""

import math

import numpy as np

INTEGERS = ["i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64"]
FLOATS = ["f32", "f64"]


def dtype_of(name):
    """The NumPy dtype of a name such as "i8"."""
    return np.dtype(bool if name == "bool" else f"{name[0]}{int(name[1:]) // 8}")


def spelling(name):
    """How a kernel writes the type."""
    return name if name in ("bool", "int", "float") else f"cb.{name}"


def limits(name):
    info = np.iinfo(dtype_of(name))
    return int(info.min), int(info.max)


def wrap(value, name):
    low, high = limits(name)
    return (int(value) - low) % (high - low + 1) + low


def edge_values(name):
    """Python numbers that the type holds exactly."""
    if name == "bool":
        return [False, True]
    if name in INTEGERS:
        low, high = limits(name)
        bits = dtype_of(name).itemsize * 8
        values = {low, low + 1, -9, -4, -1, 0, 1, 2, 7, bits - 1, bits, high // 3, high - 1, high}
        return sorted(value for value in values | {high // 2 + 1} if low <= value <= high)
    info = np.finfo(dtype_of(name))
    sizes = [0.0, info.smallest_subnormal, info.tiny, 0.1, 0.5, 1.0, 1.5, 2.5, 300.7, 2.0**31]
    sizes += [2.0**63, info.max, math.inf]
    sizes = [float(dtype_of(name).type(size)) for size in sizes]
    return [*sizes, *(-size for size in sizes), math.nan]


def differs(actual, expected):
    """Where two arrays of one dtype differ in their bits, all NaNs counting as one."""
    if actual.dtype.kind != "f":
        return actual != expected
    same = (actual == expected) & (np.signbit(actual) == np.signbit(expected))
    return ~(same | (np.isnan(actual) & np.isnan(expected)))


def assert_same(actual, expected, label=""):
    __tracebackhide__ = True
    expected = np.broadcast_to(np.asarray(expected, actual.dtype), actual.shape)
    wrong = np.argwhere(differs(actual, expected))
    details = [
        f"{place}: got {actual[place]}, expected {expected[place]}"
        for place in map(tuple, wrong[:6].tolist())
    ]
    if len(wrong):
        raise AssertionError("\n".join([f"{label} {len(wrong)} of {actual.size} differ", *details]))


def random_integers(shape, low=0, high=100, dtype=np.int32, seed=0):
    """Whole numbers, so that even as floats their sums are exact in any order."""
    return np.random.default_rng(seed).integers(low, high, shape).astype(dtype)
