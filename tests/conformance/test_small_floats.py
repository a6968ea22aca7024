"""The six small floats: every code and every rounding boundary, in hardware and in software."""

import math

import ml_dtypes
import numpy as np
import pytest

import cubelet as cb
from support.columns import check_columns
from support.formats import boundaries, every_code, integer_boundaries, rounded, saturated, widened
from support.latitude import without_underflow
from support.values import HALVES, SMALL_FLOATS, assert_same, awkward_inputs, dtype_of


@pytest.mark.parametrize("name", SMALL_FLOATS + HALVES)
def test_the_reference_is_ml_dtypes_within_range(name):
    values = boundaries([name], np.float32)
    if name == "f8e8m0fnu":  # ml_dtypes rounds to nearest here
        values = widened(every_code(name), np.float32)[:-1]
    elif name not in HALVES:
        values = values[np.abs(values) <= float(ml_dtypes.finfo(dtype_of(name)).max)]
    with np.errstate(all="ignore"):
        assert_same(rounded(values, name), values.astype(dtype_of(name)))


@pytest.mark.parametrize("width", [None, 4])
def test_every_code_widens_and_comes_back(device, hardware, width):
    inputs, expected = {}, []
    for letter, name in zip("abcdef", SMALL_FLOATS, strict=True):
        codes = inputs[letter] = np.resize(every_code(name), 259)
        back = rounded(codes, name)  # which is the same code, but for e5m2's infinities
        expected += [(letter, widened(codes, np.float32)), (f"cb.f32({letter})", back)]
    check_columns(device, inputs, expected, strict=True, width=width)


@pytest.mark.parametrize("source", ["f16", "bf16", "f32", "f64"])
def test_narrowing_rounds_once_and_saturates(device, hardware, source):
    a = every_code(source) if source in HALVES else boundaries(SMALL_FLOATS, dtype_of(source).type)
    expected = [(f"cb.{name}(a)", rounded(a, name)) for name in SMALL_FLOATS]
    check_columns(device, {"a": a}, expected, strict=True)


@pytest.mark.parametrize("width", [2, 3])
def test_a_store_narrows_each_lane(device, width):
    a = boundaries(SMALL_FLOATS, np.float32)
    expected = [("a", rounded(a, name)) for name in SMALL_FLOATS]
    check_columns(device, {"a": a}, expected, strict=True, width=width, divergent=True)


def test_integers_round_once(device):
    a = integer_boundaries(SMALL_FLOATS, "i64")
    check_columns(device, {"a": a}, [(f"cb.{n}(a)", rounded(a, n)) for n in SMALL_FLOATS])


def test_the_stated_overflows_as_literals_and_loaded(device):
    inf, nan = math.inf, math.nan
    numbers = (1e9, -inf, nan, 1.0625, -3.0, 0.0)
    table = {
        cb.f8e4m3fn: [448, -448, nan, 1, -3, 0],
        cb.f8e5m2: [57344, -57344, nan, 1, -3, 0],
        cb.f8e8m0fnu: [2.0**30, 2.0**127, nan, 2, 4, 2.0**-127],
        cb.f6e2m3fn: [7.5, -7.5, 0, 1, -3, 0],
        cb.f6e3m2fn: [28, -28, 0, 1, -3, 0],
        cb.f4e2m1fn: [6, -6, 0, 1, -3, 0],
    }
    kinds = tuple(table)

    @device.kernel
    def convert(x, loaded, folded):
        for row, kind in enumerate(kinds):
            loaded[row, cb.index()] = kind(x[cb.index()])
            folded[row, cb.index()] = [cb.f32(kind(number)) for number in numbers][cb.index()]

    loaded, folded = np.zeros((2, 6, 6), np.float32)
    convert.over(6)(np.array(numbers, np.float32), loaded, folded)
    assert_same(loaded, list(table.values()))
    assert_same(folded, list(table.values()))


@pytest.mark.parametrize("name", SMALL_FLOATS)
def test_they_compute_as_f32(device, name):
    inputs = without_underflow(device, awkward_inputs(name, 3))
    a, b = (widened(each, np.float32) for each in inputs.values())
    with np.errstate(all="ignore"):
        table = {text: eval(text, {"a": a, "b": b}) for text in ("a * b / b", "-a", "a + 0.1")}
        table |= {"a < b": a < b, "a == b": a == b, "a != a": a != a, "bool(a)": a != 0}
        table |= {f"cb.{f}(a)": getattr(np, f)(a) for f in ("isnan", "isinf", "isfinite")}
        table |= {"a + b": rounded(a + b, name), "a if a > b else b": np.where(a > b, a, b)}
    table |= {"cb.i8(a)": saturated(a, "i8"), "cb.f64(a)": widened(a)}
    table |= {f"cb.{to}(a)": rounded(a, to) for to in ("f16", "bf16", "f8e5m2", "f4e2m1fn")}
    table[f"cb.{name}(a)"] = inputs["a"]  # not a conversion, so e5m2 keeps its infinities
    table["cb.reinterpret(a, cb.u8)"] = inputs["a"].view(np.uint8)
    check_columns(device, inputs, table.items(), precision="per_operation")
