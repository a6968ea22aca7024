"""The `predicates` pass turns tests for NaN and infinity into integer work on the bits."""

import re

import ml_dtypes
import numpy as np
import pytest

import cubelet as cb
from support.ir import instructions
from support.stages import stage
from support.values import FLOATS, HALVES, SMALL_FLOATS, dtype_of

TESTS = ("isnan", "isinf", "isfinite")
COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")


def classify(x, out):
    a = x[0]
    out[0], out[1], out[2], out[3] = cb.isnan(a), cb.isinf(a), cb.isfinite(a), a != a


def after(function, name, width=None, at="predicates", target="cpu"):
    arrays = np.zeros(64, dtype_of(name)), np.zeros(64, bool)
    arrays = [cb.as_vectors(each, width) for each in arrays] if width else arrays
    return stage(at, function, *arrays, target=target, checked=False, fast_math=True)


def float_tests(text):
    tests = instructions(text, *TESTS, *COMPARISONS)
    return [each.name for each in tests if re.match("b?f", each.operand_types[0] or "")]


@pytest.mark.parametrize("name", HALVES + FLOATS + SMALL_FLOATS)
def test_no_float_test_is_left(name):
    assert float_tests(after(classify, name)) == []


@pytest.mark.parametrize(("name", "width"), [("f16", None), ("bf16", 2), ("f32", 4)])
def test_the_patterns_come_from_the_format(name, width):
    info, text = ml_dtypes.finfo(dtype_of(name)), after(classify, name, width)
    assert float_tests(text) == []
    assert f"({(1 << info.bits - 1) - 1})" in text
    assert f"({(1 << info.nexp) - 1 << info.nmant})" in text


def test_tests_in_nested_regions_keep_their_lines():
    def kernel(x, out):
        for k in range(len(x)):
            if k % 2:
                out[k] = cb.isinf(x[k])

    text = after(kernel, "f32")
    (bits,) = instructions(text, "reinterpret")
    assert float_tests(text) == []
    assert bits.in_loop and bits.line == kernel.__code__.co_firstlineno + 3


def test_other_comparisons_stay():
    def kernel(x, out):
        out[0], out[1] = x[0] != x[1], x[0] < x[1]

    assert float_tests(after(kernel, "f32")) == ["ne", "lt"]


def test_tests_inside_the_math_library_are_rewritten_too():
    def kernel(x, out):
        out[0] = cb.hypot(x[0], x[1]) % x[2] > 1

    assert not instructions(after(kernel, "f64"), *TESTS)
