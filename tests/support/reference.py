"""The language's exact operations in NumPy and plain Python, as tables from text to values."""

import numpy as np

from support.values import dtype_of, limits, wrap

COMPARISONS = ["a < b", "a <= b", "a > b", "a >= b", "a == b", "a != b"]
# The sign of a NaN is not defined, so nothing may copy it.
COPYSIGN = "cb.copysign(a, cb.select(b != b, 1, b))"


def minimum(a, b):
    return np.where(a == b, np.where(np.signbit(a), a, b), np.minimum(a, b))


def maximum(a, b):
    return np.where(a == b, np.where(np.signbit(a), b, a), np.maximum(a, b))


def ignoring_nan(choose, a, b):
    return np.where(np.isnan(a), b, np.where(np.isnan(b), a, choose(a, b)))


def fold(combine, lanes):
    """Reduce the last axis in the language's order."""
    while (count := lanes.shape[-1]) > 1:
        half = -(-count // 2)
        pairs = combine(lanes[..., : count - half], lanes[..., half:])
        lanes = np.concatenate([pairs, lanes[..., count - half : half]], axis=-1)
    return lanes


def float_table(a, b):
    """Single operations on two arrays of f32 or of f64."""
    with np.errstate(all="ignore"):
        texts = ["a + b", "a - b", "a * b", "a / b", "-a", "+a", "abs(a)", "a != a", *COMPARISONS]
        table = {text: eval(text, {"a": a, "b": b}) for text in texts}
        names = "sqrt floor ceil trunc rint isnan isinf isfinite".split()
        table |= {f"cb.{name}(a)": getattr(np, name)(a) for name in names}
        return table | {
            "cb.recip(a)": 1 / a,
            "a ** 2": a * a,
            "min(a, b)": np.where(b < a, b, a),
            "max(a, b)": np.where(b > a, b, a),
            "cb.minimum(a, b)": minimum(a, b),
            "cb.maximum(a, b)": maximum(a, b),
            "cb.fmin(a, b)": ignoring_nan(minimum, a, b),
            "cb.fmax(a, b)": ignoring_nan(maximum, a, b),
            "cb.select(a < 1, a, b)": np.where(a < 1, a, b),
            "cb.clamp(a, -1.0, 2.0)": np.clip(a, -1, 2),
            COPYSIGN: np.copysign(a, np.where(b != b, 1, b)),
        }


def truncated(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def bit_functions(name):
    """Functions of two Python integers."""
    bits, (low, high) = dtype_of(name).itemsize * 8, limits(name)

    def digits(a):
        return format(a % (1 << bits), f"0{bits}b")

    return {
        "cb.count_ones(a)": lambda a, b: digits(a).count("1"),
        "cb.leading_zeros(a)": lambda a, b: bits - len(digits(a).lstrip("0")),
        "cb.trailing_zeros(a)": lambda a, b: bits - len(digits(a).rstrip("0")),
        "cb.find_first_set(a)": lambda a, b: digits(a)[::-1].find("1") + 1,
        "cb.reverse_bits(a)": lambda a, b: wrap(int(digits(a)[::-1], 2), name),
        "cb.mul_hi(a, b)": lambda a, b: a * b >> bits,
        "cb.saturating_add(a, b)": lambda a, b: min(max(a + b, low), high),
        "cb.saturating_sub(a, b)": lambda a, b: min(max(a - b, low), high),
    }


def integer_functions(name):
    """Every integer operation that cannot fault."""
    bits = dtype_of(name).itemsize * 8
    texts = ["a + b", "a - b", "a * b", "a & b", "a | b", "a ^ b", "~a", "-a", "abs(a)", "a ** 3"]
    texts += ["a // (b | 1)", "a % (b | 1)", "a // 7", "a % 10", "min(a, b)", "max(a, b)"]
    table = {text: eval(f"lambda a, b: {text}") for text in texts + COMPARISONS}
    table |= bit_functions(name)
    return table | {
        "a << b": lambda a, b: a << b if 0 <= b < bits else 0,
        "a >> b": lambda a, b: a >> b if 0 <= b < bits else -(a < 0),
        "cb.trunc_div(a, b | 1)": lambda a, b: truncated(a, b | 1),
        "cb.select(a < 3, a, b)": lambda a, b: a if a < 3 else b,
        "cb.clamp(a, 2, 7)": lambda a, b: min(max(a, 2), 7),
    }


def tabulate(functions, a, b):
    """Each function of Python integers on two arrays, wrapped to their dtype."""
    pairs = list(zip(a.tolist(), b.tolist(), strict=True))
    return {
        text: np.array([function(*pair) % 2**64 for pair in pairs], np.uint64).astype(a.dtype)
        for text, function in functions.items()
    }
