"""f16 and bf16: conversions, every operation in every mode, planes and atomics."""

import itertools
import math

import ml_dtypes
import numpy as np
import pytest

import cubelet as cb
from support import planes
from support.columns import check_columns, evaluate
from support.formats import boundaries, every_code, integer_boundaries, rounded, saturated, widened
from support.latitude import is_subnormal, without_underflow
from support.reference import float_table
from support.values import HALVES, assert_same, awkward_inputs, dtype_of, random_values


def test_every_code_widens(device, hardware):
    a, b = every_code("f16"), every_code("bf16")
    expected = [("cb.bf16(a)", rounded(a, "bf16")), ("cb.f16(b)", rounded(b, "f16"))]
    for letter, codes in (("a", a), ("b", b)):
        expected += [(letter, widened(codes, to)) for to in (np.float32, np.float64)]
        expected += [(f"bool({letter})", widened(codes) != 0)]
    check_columns(device, {"a": a, "b": b}, expected)


def test_every_code_truncates_and_saturates_to_integers(device):
    inputs = {"a": every_code("f16"), "b": every_code("bf16")}
    expected = [
        (f"cb.{to}({letter})", saturated(codes, to))
        for letter, codes in inputs.items()
        for to in ("i8", "u16", "i32", "u32", "i64", "u64")
    ]
    check_columns(device, inputs, expected)


@pytest.mark.parametrize(("source", "width"), [("f32", None), ("f32", 4), ("f64", None)])
def test_narrowing_rounds_once(device, hardware, source, width):
    a = boundaries(HALVES, dtype_of(source).type)
    expected = [(f"cb.{name}(a)", rounded(a, name)) for name in HALVES]
    expected += [(text, widened(values, np.float32)) for text, values in expected]
    check_columns(device, {"a": a}, expected, strict=True, width=width)


@pytest.mark.parametrize("source", ["i32", "u32", "i64", "u64"])
def test_integers_round_once(device, source):
    a = integer_boundaries(HALVES, source)
    f16, bf16 = (rounded(a, name) for name in HALVES)
    expected = [("cb.f16(a)", f16), ("cb.bf16(a)", bf16), ("a", f16), ("a", bf16)]
    check_columns(device, {"a": a}, expected)


def test_storing_a_double_or_a_literal_rounds_once(device):
    # By way of f32, each would become a tie and then round down.
    near_f16, near_bf16 = 1 + 2.0**-11 + 2.0**-40, 1 + 2.0**-8 + 2.0**-40

    @device.kernel
    def store(x, halves, brains):
        halves[0], halves[1], halves[2] = x[0], near_f16, cb.f16(near_f16)
        brains[0], brains[1], brains[2] = x[1], near_bf16, cb.bf16(near_bf16)

    halves, brains = (np.zeros(3, dtype_of(name)) for name in HALVES)
    store.over(1)(np.array([near_f16, near_bf16]), halves, brains)
    assert_same(halves, 1 + 2.0**-10)
    assert_same(brains, 1 + 2.0**-7)


@pytest.mark.parametrize(
    ("name", "mode", "width"),
    [
        *itertools.product(HALVES, ["per_operation"], [None, 4]),
        ("f16", "chain", None),
        ("bf16", "chain", 3),
        # Without loops, this mode is the one above.
        ("f16", "accumulators", 3),
        ("bf16", "accumulators", None),
    ],
)
def test_operations_round_where_the_mode_says(device, name, mode, width):
    inputs = without_underflow(device, awkward_inputs(name, 4001, "abc"))
    a, b, c = (widened(each, np.float32) for each in inputs.values())
    inputs["n"] = n = random_values("i16", len(a))

    def half(x):
        return widened(rounded(np.asarray(x), name), np.float32)

    def step(x):
        return half(x) if mode == "per_operation" else np.asarray(x, np.float32)

    with np.errstate(all="ignore"):
        table = float_table(a, b) | {
            "a * b + c": step(a * b) + c,
            "(a + b) / c - a": step(step(a + b) / c) - a,
            "T(a * b) - c": half(a * b) - c,
            "cb.sqrt(abs(a * b))": np.sqrt(abs(step(a * b))),
            "cb.floor(a * b)": np.floor(step(a * b)),
            "max(a * b, c) - c": np.where(c > step(a * b), c, step(a * b)) - c,
            "cb.select(a < b, a * b, c) - c": np.where(a < b, step(a * b), c) - c,
            "a * 0.1": a * step(0.1),
            "a + 2049": a + step(2049),
            "a + n": a + step(n),
            "a * b < c": half(a * b) < c,
            "a * b == T(a * b)": ~np.isnan(a * b),
            "a == 0.1": a == half(0.1),
            "cb.isinf(a * b)": np.isinf(half(a * b)),
            "bool(a * b)": half(a * b) != 0,
            "cb.i32(a * b)": saturated(step(a * b), "i32"),
            "cb.f32(a) * b": a * b,
        }
    expected = [("cb.f32(a) * b", table.pop("cb.f32(a) * b"))]
    for text, values in table.items():
        expected.append((text, step(values) if values.dtype == np.float32 else values))
    for text in ("a + b", "a * b", "a / b", "-a", "abs(a)", "a * b + c", "cb.maximum(a, b)"):
        expected.append((text, rounded(table[text], name)))
    options = {"precision": mode, "contract": False, "divergent": mode == "accumulators"}
    check_columns(device, inputs, expected, width=width, **options)


def test_arithmetic_needs_no_16_bit_hardware(device, hardware):
    inputs = awkward_inputs("f16", 999) | {"c": awkward_inputs("bf16", 999)["a"]}
    a, b, c = (widened(each, np.float32) for each in inputs.values())
    with np.errstate(all="ignore"):
        expected = [("a * b", rounded(a * b, "f16")), ("c + c", rounded(c + c, "bf16"))]
        expected += [("cb.rint(a)", rounded(np.rint(a), "f16")), ("a < b", a < b)]
        expected += [("cb.fma(a, b, a)", rounded(np.float32(widened(a) * b + a), "f16"))]
    check_columns(device, inputs, expected, width=2, precision="per_operation")


def test_f16_with_bf16_is_f32(device):
    inputs = {"a": random_values("f16", 999), "b": random_values("bf16", 999)}
    a, b = (widened(each, np.float32) for each in inputs.values())
    with np.errstate(all="ignore"):
        expected = [("a * b", a * b), ("b - a", b - a), ("a < b", a < b)]
    check_columns(device, inputs, expected, precision="per_operation")


@pytest.mark.parametrize(("name", "mode"), [("f16", "per_operation"), ("bf16", "chain")])
def test_math_functions_of_every_code(device, name, mode):
    inputs = {"a": every_code(name), "b": random_values(name, 1 << 16)}
    a, b = map(widened, inputs.values())
    names = "cbrt exp exp2 expm1 log log2 log10 log1p sin cos tan asin acos atan sinh cosh tanh"
    names += " asinh acosh atanh degrees radians"
    with np.errstate(all="ignore"):
        table = {f"cb.{f}(a)": getattr(np, f)(a) for f in names.split()}
        table |= {f"cb.{f}(a)": np.vectorize(getattr(math, f))(a) for f in ("erf", "erfc")}
        table |= {f"cb.{f}(a, b)": getattr(np, f)(a, b) for f in ("pow", "atan2", "hypot")}
        table |= {"cb.rsqrt(a)": 1 / np.sqrt(a), "cb.rhypot(a, b)": 1 / np.hypot(a, b)}
        table |= {"a % b": a % b, "math.fmod(a, b)": np.fmod(a, b)}
    results = evaluate(device, inputs, [(text, dtype_of(name)) for text in table], precision=mode)
    for (text, exact), actual in zip(table.items(), results, strict=True):
        # The f32 result is within 4 ULP, so it rounds as some value that near to the truth does.
        with np.errstate(all="ignore"):
            slack = np.where(np.isfinite(exact), np.abs(exact) * 2.0**-21 + 2.0**-147, 0)
            low, high = (widened(rounded(exact + each, name)) for each in (-slack, slack))
        actual = widened(actual)
        right = np.where(np.isnan(exact), np.isnan(actual), (low <= actual) & (actual <= high))
        right |= np.isnan(a) | np.isnan(b)  # C libraries differ on signalling NaNs
        if device.is_webgpu:
            right |= is_subnormal(inputs["a"]) | is_subnormal(inputs["b"])
            right |= (actual == 0) & is_subnormal(exact, np.dtype(np.float32))
            if text == "a % b":  # a subnormal remainder is lost when `b` is added to it
                right |= (actual == b) & is_subnormal(
                    table["math.fmod(a, b)"], np.dtype(np.float32)
                )
        assert right.all(), f"{text} of {a[~right][:3]}, {b[~right][:3]}: {actual[~right][:3]}"


@pytest.mark.parametrize("mode", ["per_operation", "chain"])
@pytest.mark.parametrize("name", HALVES)
def test_plane_operations_take_rounded_values(device, name, mode):
    @device.kernel(precision=mode)
    def run(x, present, out):
        cube, me = cb.CUBE_POS, cb.UNIT_POS
        if present[cube, me]:
            third = x[cube, me] / 3
            whole = cb.floor(third)
            results = (
                cb.plane.min(third),
                cb.plane.max(third),
                cb.plane.shuffle_xor(third, 1),
                cb.plane.shuffle_down(cb.vector(whole, third), 2)[1],
                cb.plane.sum(whole),
                cb.plane.inclusive_sum(whole),
                cb.plane.prod(cb.select(whole < 0, x.dtype(-1), x.dtype(1))),
            )
            for row, result in enumerate(results):
                out[row, cube, me] = result

    generator = np.random.default_rng(0)
    x = generator.uniform(-20, 20, (3, 45)).astype(dtype_of(name))
    present, out = generator.random(x.shape) < 0.7, np.zeros((7, *x.shape), np.float32)
    run[3, 45](x, present, out)
    third = widened(rounded(widened(x, np.float32) / 3, name))
    whole = np.floor(third if mode == "per_operation" else widened(x, np.float32) / 3)
    expected = [
        (planes.reduction(min), third),
        (planes.reduction(max), third),
        (planes.shuffle(lambda lane: lane ^ 1), third),
        (planes.shuffle(lambda lane: lane + 2), third),
        (planes.reduction(np.add), whole),
        (planes.scan(np.add), whole),
        (planes.reduction(np.multiply), np.where(whole < 0, -1.0, 1.0)),
    ]
    for row, (operation, values) in enumerate(expected):
        assert_same(
            out[row],
            planes.apply(operation, values, present, device.target.plane_dim),
            f"result {row}",
        )


@pytest.mark.parametrize("space", ["global", "shared"])
@pytest.mark.parametrize("name", HALVES)
def test_atomics_take_rounded_values_and_leave_their_neighbours(device, name, space):
    def swap(array, index, value):
        return cb.atomic.compare_exchange(array, index, cb.atomic.load(array, index), value)

    table = {cb.atomic.add: np.add, cb.atomic.sub: np.subtract}
    table |= {cb.atomic.min: np.minimum, cb.atomic.max: np.maximum}
    table |= dict.fromkeys((cb.atomic.exchange, swap), lambda old, new: new)
    functions = tuple(table)

    @device.kernel
    def run(cells, values, olds, counts):
        me = cb.UNIT_POS
        work = cb.shared((len(functions), cb.CUBE_DIM), cells.dtype) if space == "shared" else cells
        for k, function in enumerate(functions):
            work[k, me] = cells[k, me]
            olds[k, me] = function(work, (k, me), values[me] / 3)
            cells[k, me] = work[k, me]
        cb.atomic.add(counts, me % 3, 1)

    first, values = np.random.default_rng(0).uniform(-9, 9, (2, 201)).astype(dtype_of(name))
    cells = np.stack([first] * len(table))
    olds, counts = np.zeros_like(cells), np.zeros(4, dtype_of(name))
    run[1, len(values)](cells, values, olds, counts)
    given = widened(rounded(widened(values, np.float32) / 3, name))
    assert_same(olds, first)
    assert_same(cells, [rounded(each(widened(first), given), name) for each in table.values()])
    assert_same(counts, [67, 67, 67, 0])


@pytest.mark.parametrize("name", HALVES)
def test_scalar_arguments_and_tables(device, name):
    kind, largest = getattr(cb, name), float(ml_dtypes.finfo(dtype_of(name)).max)
    table = cb.table([0.1, -largest], kind)

    @device.kernel
    def run(annotated: kind, given, out):
        out[0], out[1], out[2], out[3] = annotated, given, table[cb.index()], table[1]

    out = np.zeros(4, np.float32)
    run.over(1)(0.1, dtype_of(name).type(0.1), out)
    assert_same(out, widened(rounded(np.array([0.1, 0.1, 0.1, -largest]), name)))
