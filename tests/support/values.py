"""Awkward values of each type, and exact comparison."""

import math

import ml_dtypes
import numpy as np

INTEGERS = ["i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64"]
FLOATS = ["f32", "f64"]
HALVES = ["f16", "bf16"]
SMALL_FLOATS = ["f8e4m3fn", "f8e5m2", "f8e8m0fnu", "f6e2m3fn", "f6e3m2fn", "f4e2m1fn"]
MODES = ["per_operation", "chain", "accumulators"]


def dtype_of(name):
    """The NumPy dtype of a name such as "i8"."""
    if name == "bf16":
        return np.dtype(ml_dtypes.bfloat16)
    if name in SMALL_FLOATS:
        return np.dtype(getattr(ml_dtypes, f"float{name[1]}_{name[2:]}"))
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
    info = ml_dtypes.finfo(dtype_of(name))
    sizes = [0.0, info.smallest_subnormal, info.tiny, 0.1, 0.5, 1.0, 1.5, 2.5, 300.7, 2.0**31]
    sizes += [2.0**63, info.max, math.inf]
    with np.errstate(over="ignore"):
        sizes = [float(dtype_of(name).type(size)) for size in sizes]
    return [*sizes, *(-size for size in sizes), math.nan]


def differs(actual, expected):
    """Where two arrays of one dtype differ in their bits, all NaNs counting as one."""
    if actual.dtype.kind in "biu":
        return actual != expected
    if actual.itemsize < 4:
        with np.errstate(invalid="ignore"):
            actual, expected = actual.astype(np.float32), expected.astype(np.float32)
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


def random_values(name, count, seed=0):
    """Half are any bits at all. The rest are modest, so that operands are often alike in size."""
    generator, dtype = np.random.default_rng(seed), dtype_of(name)
    if name == "bool":
        return generator.random(count) < 0.5
    if name in SMALL_FLOATS:
        return generator.integers(0, 1 << int(name[1]), count, np.uint8).view(dtype)
    anything = np.frombuffer(generator.bytes(count * dtype.itemsize), dtype).copy()
    if name in INTEGERS:
        modest = anything >> generator.integers(0, dtype.itemsize * 8, count).astype(dtype)
    else:
        modest = (generator.normal(size=count) * 2.0 ** generator.integers(-4, 6, count)).astype(
            dtype
        )
    chosen = generator.random(count) < 0.5
    anything[chosen] = modest[chosen]
    return anything


def awkward_inputs(name, count, names="ab"):
    """An array for each name: all pairs of edge values in the first two, then `count` random."""
    if name in SMALL_FLOATS:
        edges = np.arange(1 << int(name[1]), dtype=np.uint8).view(dtype_of(name))
    else:
        edges = np.array(edge_values(name), dtype_of(name))
    left, right = np.repeat(edges, len(edges)), np.tile(edges, len(edges))
    starts = left, right, np.random.default_rng(0).permutation(left)
    return {
        letter: np.concatenate([starts[place], random_values(name, count, place)])
        for place, letter in enumerate(names)
    }
