"""Integer arithmetic at every width, against Python's integers."""

import itertools
import operator

import numpy as np
import pytest

import cubelet as cb
from support.cases import check_expressions
from support.values import INTEGERS, dtype_of, edge_values, limits, wrap

COMPARISONS = {
    "a < b": operator.lt,
    "a <= b": operator.le,
    "a > b": operator.gt,
    "a >= b": operator.ge,
    "a == b": operator.eq,
    "a != b": operator.ne,
}


def pairs(left, right):
    return list(itertools.product(edge_values(left), edge_values(right)))


def wrapping(name, table):
    return {text: lambda *xs, f=f: wrap(f(*xs), name) for text, f in table.items()}


def as_in_python(*texts, names="a, b"):
    return {text: eval(f"lambda {names}: {text}") for text in texts}


def shifts(name):
    bits = dtype_of(name).itemsize * 8
    return wrapping(
        name,
        {
            "a << b": lambda a, b: a << b if 0 <= b < bits else 0,
            "a >> b": lambda a, b: a >> b if 0 <= b < bits else -(a < 0),
        },
    )


def truncated(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


@pytest.mark.parametrize("name", INTEGERS)
def test_operators_wrap(device, operands, name):
    table = as_in_python("a + b", "a - b", "a * b", "a & b", "a | b", "a ^ b", "~a", "-a", "+a")
    table |= as_in_python("abs(a)", "min(a, b)", "max(a, b)", "a ** 3", "a ** 0", "not a")
    table |= as_in_python("a and b", "a or b", "a if a > b else b - a", "a * b + a")
    table |= {"cb.minimum(a, b)": min, "cb.maximum(a, b)": max}
    table |= {"cb.select(a < b, b, a)": max, "cb.clamp(a, 2, 7)": lambda a, b: min(max(a, 2), 7)}
    table = wrapping(name, table) | COMPARISONS | shifts(name)
    check_expressions(device, operands, (name, name), pairs(name, name), table)


@pytest.mark.parametrize("name", INTEGERS)
def test_division_floors(device, operands, name):
    table = as_in_python("a // b", "a % b", "divmod(a, b)[0]", "divmod(a, b)[1]")
    table["cb.trunc_div(a, b)"] = truncated
    low, _ = limits(name)
    cases = [(low, -1 if low else 1)] + [(a, b) for a, b in pairs(name, name) if b]
    check_expressions(device, operands, (name, name), cases, wrapping(name, table))


def test_floor_division_of_mixed_signs(device, operands):
    cases = [(-9, 4), (9, -4), (-9, -4), (9, 4), (-8, 4), (0, -4)]
    check_expressions(device, operands, ("i32", "i32"), cases, as_in_python("a // b", "a % b"))


@pytest.mark.parametrize("name", INTEGERS)
def test_a_literal_takes_the_type_of_the_value(device, name):
    low, high = limits(name)
    texts = ["a + 1", "100 - a", "a * 3", f"a + {high}", "a & 0x55", "a | 1", "a * 0", "a - a"]
    texts += ["a << 3", "a >> 3", "a << 300", "a >> 300", "a + ((1 << 70) >> 68)"]
    divisors = [1, 2, 3, 7, 64, high, *([-1, -4, -7, low] if low else [])]
    texts += [f"a {sign} {divisor}" for divisor in divisors for sign in ("//", "%")]
    table = wrapping(name, as_in_python(*texts, names="a"))
    table |= as_in_python("a > -1", f"a < {high + 1}", f"a == {low - 1}", "a < 2.5", names="a")
    table |= as_in_python("a >= 1.5", "a == 2.0", "a != 2.5", "0 < a <= 7", names="a")
    check_expressions(device, "varying", (name,), [(a,) for a in edge_values(name)], table)


@pytest.mark.parametrize(("left", "right"), list(itertools.combinations(INTEGERS, 2)))
def test_two_types_promote_as_in_numpy(device, left, right):
    check_mixed_types(device, "varying", left, right)


@pytest.mark.parametrize("operands", ["literal", "uniform"])
@pytest.mark.parametrize(("left", "right"), [("i8", "u8"), ("u32", "i16"), ("i64", "u64")])
def test_two_types_promote_when_folded_or_uniform(device, operands, left, right):
    check_mixed_types(device, operands, left, right)


def check_mixed_types(device, operands, left, right):
    table = COMPARISONS | shifts(left)
    common = np.result_type(dtype_of(left), dtype_of(right))
    if common.kind != "f":
        texts = ["a + b", "b - a", "a * b", "max(a, b)", "a // (b | 1)", "b % (a | 1)"]
        # An i32 is also an `int`, whose bitwise operations with u32 have a rule of their own.
        texts += [] if {left, right} == {"i32", "u32"} else ["a ^ b", "a & b"]
        table |= wrapping(f"{common.kind}{common.itemsize * 8}", as_in_python(*texts))
    check_expressions(device, operands, (left, right), pairs(left, right), table)


@pytest.mark.parametrize("name", ["u32", "u64"])
def test_bitwise_operations_of_an_int_stay_unsigned(device, operands, name):
    table = {
        "(a & int(b)) >> 1": lambda a, b: wrap(a & b, name) >> 1,
        "(int(b) | a) >> 1": lambda a, b: wrap(a | b, name) >> 1,
        "(a ^ int(b)) + a": lambda a, b: wrap((a ^ b) + a, name),
    }
    check_expressions(device, operands, (name, "i16"), pairs(name, "i16"), table)


def test_bools(device, operands):
    table = as_in_python("a + b", "a - b", "a * b", "-a", "a & b", "a | b", "a ^ b", "not a")
    table |= as_in_python("a and b", "a or b", "(a + b) * 200", "sum((a, b, a))", "a << 9")
    table |= as_in_python("min(a, b)", "max(a, b)", "abs(a)", "int(a)", "a == 1", "7 if a else b")
    check_expressions(
        device, operands, ("bool", "bool"), pairs("bool", "bool"), table | COMPARISONS
    )


@pytest.mark.parametrize("name", ["bool", *INTEGERS])
def test_casts_between_integers_wrap(device, operands, name):
    table = {f"cb.{to}(a)": lambda a, to=to: wrap(a, to) for to in INTEGERS}
    table |= {"bool(a)": bool, "np.int16(a)": lambda a: wrap(a, "i16")}
    check_expressions(device, operands, (name,), [(a,) for a in edge_values(name)], table)


# NVIDIA's Vulkan driver got the next four wrong.


@pytest.mark.parametrize("narrow", [cb.i32, cb.i64])
def test_a_lowest_bit_in_a_wide_product(device, narrow):
    def products(out, n, is_over: cb.Const[bool]):
        i = cb.index(1) if is_over else cb.ABSOLUTE_POS % len(out)
        out[i] = cb.i32((narrow(i) & 1) * n)

    for is_over in (True, False):
        kernel, out = device.kernel(products).with_options(int_bits=64), np.zeros(256, np.int32)
        (kernel.over((1, 256)) if is_over else kernel[1, 256])(out, 3, is_over)
        assert out.tolist() == [0, 3] * 128


def test_the_low_half_of_a_float_made_a_wide_integer(device):
    @device.kernel
    def low_halves(x, out):
        out[cb.index()] = cb.i32(cb.u64(x[cb.index()]))

    out = np.ones(3, np.int32)
    low_halves.over(3)(np.float32([2.0**63, 2.0**33 + 1024, 5]), out)
    assert out.tolist() == [0, 1024, 5]


def test_a_wide_remainder_plus_a_constant(device):
    @device.kernel(int_bits=64)
    def wrapped(out):
        z, y, x = cb.ABSOLUTE_POS_Z, cb.ABSOLUTE_POS_Y, cb.ABSOLUTE_POS_X
        if y < out.shape[1]:
            out[z][y][x] = (cb.UNIT_POS_Y + 9) % out.shape[2]

    out = np.zeros((5, 2, 9), np.float32)
    wrapped[1, (3, 3, 5)](out)
    assert out[:, :, :3].tolist() == [[[0, 0, 0], [1, 1, 1]]] * 5


def test_the_high_product_of_the_least_integers_abs(device):
    @device.kernel
    def high_products(x, factor):
        x[cb.index()] = cb.mul_hi(abs(x[cb.index()]), factor)

    x = np.int64([-(2**63), -(2**63) + 1, 2**62])
    high_products.over(3)(x, cb.i64(3))
    assert x.tolist() == [-2, 1, 0]


@pytest.mark.parametrize("source", [np.float32, np.float64])
@pytest.mark.parametrize("wide", [np.int64, np.uint64])
def test_floats_of_every_size_become_wide_integers(device, source, wide):
    @device.kernel
    def convert(x, out):
        out[cb.index()] = out.dtype(x[cb.index()])

    x = (np.random.default_rng(0).normal(size=280) * 2.0 ** (np.arange(280) % 70)).astype(source)
    out, limits = np.zeros(280, wide), np.iinfo(wide)
    convert.over(280)(x, out)
    assert out.tolist() == [min(max(int(each), limits.min), limits.max) for each in x]
