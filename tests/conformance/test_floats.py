"""The exact float operations and conversions, bit for bit against NumPy."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest

from support.cases import check_expressions
from support.values import FLOATS, INTEGERS, dtype_of, edge_values, limits


def in_numpy(types, *texts):
    """Each expression, evaluated on NumPy scalars of `types`."""

    def reference(text):
        function = eval(f"lambda {', '.join('abc'[: len(types)])}: {text.replace('cb.', 'np.')}")
        kinds = [dtype_of(name).type for name in types]
        return lambda *xs: function(*(kind(x) for kind, x in zip(kinds, xs, strict=True)))

    return {text: reference(text) for text in texts}


def extreme(choose, keeps_nan):
    def reference(a, b):
        numbers = [x for x in (a, b) if not math.isnan(x)]
        if not numbers or (keeps_nan and len(numbers) < 2):
            return math.nan
        return choose(numbers, key=lambda x: (x, math.copysign(1, x)))

    return reference


def pairs(left, right):
    return list(itertools.product(edge_values(left), edge_values(right)))


def singles(name):
    return [(a,) for a in edge_values(name)]


@pytest.mark.parametrize("name", FLOATS)
def test_operators(device, operands, name):
    types = name, name
    table = in_numpy(types, "a + b", "a - b", "a * b", "a / b", "min(a, b)", "max(a, b)")
    table |= in_numpy(types, "a < b", "a <= b", "a > b", "a >= b", "a == b", "a != b")
    table |= in_numpy(types, "not a < b", "a and b", "a or b", "cb.copysign(a, b)")
    table |= {
        "cb.minimum(a, b)": extreme(min, True),
        "cb.maximum(a, b)": extreme(max, True),
        "cb.fmin(a, b)": extreme(min, False),
        "cb.fmax(a, b)": extreme(max, False),
    }
    cases = [(0.0, -0.0), *pairs(name, name), (math.nan, 1.0)]
    check_expressions(device, operands, types, cases, table, "f64")


@pytest.mark.parametrize("name", FLOATS)
def test_exact_functions(device, operands, name):
    texts = ["-a", "abs(a)", "not a", "bool(a)", "a != a", "np.sqrt(a)", "np.abs(a)"]
    texts += [f"cb.{f}(a)" for f in "sqrt floor ceil trunc rint isnan isinf isfinite".split()]
    table = in_numpy((name,), *texts)
    table["math.sqrt(a)"] = table["cb.sqrt(a)"]
    table["math.isnan(a)"] = math.isnan
    table["a ** 2"] = in_numpy((name,), "a * a")["a * a"]
    table["cb.clamp(a, -1.0, 2.0)"] = lambda a: min(max(a, -1.0), 2.0)
    large = [(float(dtype_of(name).type(a)),) for a in (2**22 + 0.5, -(2**40) - 1.5, 2**52 - 0.5)]
    check_expressions(device, operands, (name,), singles(name) + large, table, "f64")


@pytest.mark.parametrize("name", FLOATS)
def test_literals_convert_once_and_identities_are_not_assumed(device, operands, name):
    texts = ["a * 0.1", "a / 3", "1 / a", "a + 0.0", "a - 0.0", "0.0 - a", "a * 0", "a * 1"]
    texts += ["a - a", "a / a", "a == a", "a == 0.1", "a + 16777217"]
    table = in_numpy((name,), *texts)
    check_expressions(device, operands, (name,), singles(name), table, "f64")


@pytest.mark.parametrize("name", FLOATS)
def test_sums_and_products_keep_their_order(device, operands, name):
    table = in_numpy((name,), "(a + 1.0) - 1.0", "(a + 1.0) - a", "a * 3.0 * 0.1")
    # WebGPU promises this only without contraction.
    options = {"contract": not device.is_webgpu}
    check_expressions(device, operands, (name,), singles(name), table, "f64", **options)


@pytest.mark.parametrize("name", FLOATS)
def test_only_fma_fuses_without_contraction(device, operands, name):
    step = 2.0 ** (-12 if name == "f32" else -27)
    table = in_numpy((name,) * 3, "a * b + c")
    table["cb.fma(a, b, c)"] = lambda a, b, c: float(Fraction(a) * Fraction(b) + Fraction(c))
    cases = [(1 + step, 1 + step, -1 - 2 * step), (2.0, 3.0, 4.0)]
    check_expressions(device, operands, (name,) * 3, cases, table, "f64", contract=False)


@pytest.mark.parametrize("name", FLOATS)
def test_float_to_integer_truncates_and_saturates(device, operands, name):
    def convert(a, to):
        low, high = limits(to)
        return 0 if math.isnan(a) else int(min(max(a, low), high))

    table = {f"cb.{to}(a)": lambda a, to=to: convert(a, to) for to in INTEGERS}
    table["int(a)"] = table["cb.i32(a)"]
    cases = [*singles(name), (127.5,), (255.5,), (-128.5,), (2.0**32,), (2.0**64,)]
    check_expressions(device, operands, (name,), cases, table)


@pytest.mark.parametrize("name", FLOATS)
def test_rounding_to_int(device, operands, name):
    table = {"round(a)": round, "math.floor(a)": math.floor, "math.ceil(a)": math.ceil}
    table |= {"math.trunc(a)": math.trunc, "math.floor(a) >> 1": lambda a: math.floor(a) >> 1}
    cases = [(a,) for a in (0.5, 1.5, 2.5, -0.5, -1.5, -2.5, 2.75, -8388607.5)]
    check_expressions(device, operands, (name,), cases, table)


@pytest.mark.parametrize("name", ["bool", "i8", "i32", "i64", "u16", "u32", "u64", "f32", "f64"])
def test_conversion_to_float_rounds_once(device, operands, name):
    def to(kind):
        return lambda a: np.array(a, dtype_of(name)).astype(kind)

    # By way of f64, the first of these would round to a tie and then the wrong way.
    cases = [(2**60 + 2**36 + 1,)] if name in ("i64", "u64") else []
    table = {"cb.f32(a)": to(np.float32), "cb.f64(a)": to(np.float64)}
    check_expressions(device, operands, (name,), cases + singles(name), table, "f64")


def test_the_wider_float_wins(device, operands):
    table = in_numpy(("f32", "f64"), "a + b", "b / a", "a < b", "a == b")
    check_expressions(device, operands, ("f32", "f64"), pairs("f32", "f64"), table, "f64")


@pytest.mark.parametrize("name", ["i8", "i64", "u32"])
def test_an_integer_takes_the_type_of_the_float(device, operands, name):
    def single(a):
        return np.array(a, dtype_of(name)).astype(np.float32)

    table = {
        "a + b": lambda a, b: single(a) + np.float32(b),
        "b / a": lambda a, b: np.float32(b) / single(a),
    }
    check_expressions(device, operands, (name, "f32"), pairs(name, "f32"), table, "f64")


@pytest.mark.parametrize("name", FLOATS)
def test_true_division_and_float_literals_make_a_float(device, operands, name):
    kind = dtype_of(name).type
    table = {
        "a / b": lambda a, b: kind(a) / kind(b),
        "a * 0.1": lambda a, b: kind(a) * kind(0.1),
        "float(b) / 3": lambda a, b: kind(b) / kind(3),
    }
    check_expressions(device, operands, ("i16", "u8"), pairs("i16", "u8"), table, name)


@pytest.mark.parametrize(("name", "bits"), [("f32", "u32"), ("f64", "i64")])
def test_reinterpret_keeps_the_bits(device, operands, name, bits):
    def pattern(a):
        return np.array(a, dtype_of(name)).view(dtype_of(bits))

    table = {
        f"cb.reinterpret(a, cb.{bits})": pattern,
        f"cb.reinterpret(cb.reinterpret(a, cb.{bits}), cb.{name}) == a": lambda a: True,
    }
    check_expressions(device, operands, (name,), singles(name)[:-1], table)
