"""Which products fuse, as seen in results, and what `fast_math` may and may not change."""

import re

import numpy as np
import pytest

import cubelet as cb
from support.columns import check_columns, evaluate
from support.formats import every_code, widened
from support.latitude import fewer_lanes, lacks_doubles
from support.stages import stage
from support.values import FLOATS, HALVES, SMALL_FLOATS, assert_same, awkward_inputs, dtype_of

# With b = a, c = a * a rounded and d = -c: each result, in units of what that rounding loses.
FUSED = {
    "a * a - c": 1,
    "a * b + d": 1,
    "d + a * b": 1,
    "c - a * b": -1,
    "-(a * b) + c": -1,
    "c + -(a * b)": -1,
    "-(a * b) - d": -1,
    "d - -(a * b)": 1,
    "a * a - b * b": 1,
    "-(a * a) + b * b": -1,
}
NEVER_FUSED = ["((p := a * b) - c) + (p - c)", "(q := a * b) - q", "abs(a * b) - c"]


@pytest.mark.parametrize("contract", [True, False])
@pytest.mark.parametrize(("name", "width"), [("f32", None), ("f64", None), ("f32", 19)])
def test_each_form_fuses_only_with_contract(device, name, width, contract):
    step, width = 2.0 ** (-12 if name == "f32" else -27), fewer_lanes(device, width)
    a, c = (np.full(41, value, dtype_of(name)) for value in (1 + step, 1 + 2 * step))
    lost = np.full_like(a, step * step)
    expected = [(text, lost * sign if contract else lost * 0) for text, sign in FUSED.items()]
    if not (contract and device.is_webgpu):  # whose drivers may fuse more than the language does
        expected += [(text, lost * 0) for text in NEVER_FUSED]
    expected += [("cb.fma(a, b, d)", lost)]
    expected += [(f"a * a - (1 + {2 * step})", lost * contract)]
    check_columns(
        device, {"a": a, "b": a, "c": c, "d": -c}, expected, width=width, contract=contract
    )


def test_what_blocks_fusion(device):
    @device.kernel(float_bits=32)
    def run(x, n, out):
        a, c = x[0], x[1]
        out[0] = cb.f64(a * a) - cb.f64(c)
        out[1] = cb.f32(a * a) - c
        outside = a * a
        for k in range(n):
            out[2] = outside - x[k + 1]
            out[3] = a * a - x[k + 1]
        out[4] = cb.dot(cb.vector(a, c), cb.vector(a, -1))
        out[5] = cb.dot(cb.vector(a), cb.vector(a)) - c
        out[6] = cb.f32(1 + 2**-12) * cb.f32(1 + 2**-12) - cb.f32(1 + 2**-11)
        before = a * a
        if n > 0:
            out[7] = before - c

    out = np.ones(8)
    run.over(1)(np.array([1 + 2**-12, 1 + 2**-11], np.float32), 1, out)
    if device.is_webgpu:  # its drivers may fuse these too
        out[[1, 2, 4, 5]] %= 2.0**-24
    assert_same(out * 2**24, [0, 0, 0, 1, 0, 0, 1, 1])


@pytest.mark.parametrize(
    ("options", "expected"),
    [({}, 2.0**-24), ({"contract": False}, 0), ({"precision": "per_operation"}, 0)],
)
def test_a_chain_fuses_like_any_f32(device, options, expected):
    inputs = {"a": np.ones(5, np.float16), "b": np.full(5, 2.0**-12, np.float16)}
    text = "(a + b) * (a + b) - (a + b + b)"
    check_columns(device, inputs, [(text, np.full(5, expected, np.float32))], **options)


def test_the_math_library_ignores_contract(device):
    inputs = awkward_inputs("f32", 5000)
    columns = [(f"cb.{call}", np.float32) for call in ("exp(a)", "log1p(a)", "hypot(a, b)")]
    fused, plain = (evaluate(device, inputs, columns, contract=each) for each in (True, False))
    assert_same(np.array(fused), plain)


@pytest.mark.parametrize(("fast_math", "width"), [(False, 3), (True, None), (True, 4)])
def test_predicates_hold_for_every_float_type(device, fast_math, width):
    inputs = {name: np.resize(every_code(name), 1 << 16) for name in HALVES + SMALL_FLOATS}
    inputs |= {name: np.resize(awkward_inputs(name, 60000)["b"], 1 << 16) for name in FLOATS}
    if lacks_doubles(device):
        del inputs["f64"]
    inputs, expected = dict(zip("abcdefghjk", inputs.values(), strict=False)), []
    for letter, values in inputs.items():
        x = widened(values)
        expected += [
            (f"cb.{f}({letter})", getattr(np, f)(x)) for f in ("isnan", "isinf", "isfinite")
        ]
        expected += [(f"{letter} != {letter}", np.isnan(x))]
    check_columns(device, inputs, expected, strict=True, width=width, fast_math=fast_math)


def test_fast_math_still_sees_the_nans_and_infinities_that_it_computes(device):
    a = np.array([0, 1, np.inf, np.nan, -4, 3e38], np.float32)
    with np.errstate(all="ignore"):
        expected = [("cb.isnan(a + 1)", np.isnan(a)), ("cb.isinf(a * 8)", np.isinf(a * 8))]
        expected += [("cb.isnan(cb.sqrt(a))", np.isnan(np.sqrt(a)))]
        expected += [("cb.isfinite(1 / a)", np.isfinite(1 / a))]
    check_columns(device, {"a": a}, expected, fast_math=True)


def test_fast_math_is_close(device):
    a = np.linspace(0.1, 3, 1001, dtype=np.float32)
    table = {f"cb.{f}(a)": getattr(np, f)(a) for f in "sqrt exp exp2 log log2 sin cos tanh".split()}
    table |= {"cb.rsqrt(a)": a**-0.5, "3 / a": 3 / a, "a ** 1.5": a**1.5}
    results = evaluate(device, {"a": a}, [(text, a.dtype) for text in table], fast_math=True)
    np.testing.assert_allclose(results, list(table.values()), rtol=1e-3, atol=1e-5)


def test_only_fast_math_uses_approximate_instructions():
    def kernel(x, out):
        a = x[cb.index()]
        results = cb.sqrt(a), cb.rsqrt(a), cb.exp(a), cb.log(a), cb.sin(a), cb.cos(a), x[0] / a
        for row, result in enumerate(results):
            out[row, cb.index()] = result

    def approximations(fast_math):
        x, out = np.ones(64, np.float32), np.ones((7, 64), np.float32)
        code = stage("code", kernel, x, out, target="sm_90", fast_math=fast_math)
        return set(re.findall(r"(\w+)\.(?:approx|full)", code))

    fast = approximations(True)
    assert {"sqrt", "rsqrt", "ex2", "lg2", "sin", "cos"} <= fast and {"div", "rcp"} & fast
    assert not approximations(False)
