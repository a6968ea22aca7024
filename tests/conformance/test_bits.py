"""Bit operations, `mul_hi`, saturating arithmetic and division by constants, at every width."""

import itertools
import re

import numpy as np
import pytest

import cubelet as cb
from support.cases import check_expressions
from support.columns import check_columns
from support.reference import bit_functions, tabulate, truncated
from support.stages import stage
from support.values import INTEGERS, awkward_inputs, dtype_of, edge_values, limits, wrap

# Each width is folded with one signedness and uniform with the other.
FORMS = ["literal", "uniform"] * 2 + ["uniform", "literal"] * 2


@pytest.mark.parametrize("name", INTEGERS)
def test_bit_functions_of_loaded_values(device, name):
    inputs = awkward_inputs(name, 1001)
    bits = dtype_of(name).itemsize * 8
    inputs["a"][-bits:] = [wrap(1 << place, name) for place in range(bits)]
    check_columns(device, inputs, tabulate(bit_functions(name), **inputs).items(), divergent=True)


@pytest.mark.parametrize(("name", "operands"), list(zip(INTEGERS, FORMS, strict=True)))
def test_bit_functions_when_folded_or_uniform(device, operands, name):
    cases = [(0, 0), *itertools.product(edge_values(name), repeat=2)]
    check_expressions(device, operands, (name, name), cases, bit_functions(name))


@pytest.mark.parametrize("name", INTEGERS)
def test_division_by_constants(device, name):
    low, high = limits(name)
    divisors = [d for d in (3, 7, 10, 641, -3, -7, high // 2 + 2, high - 1, low + 1) if low < d]
    divisors = [d for d in divisors if d <= high]
    numbers = awkward_inputs(name, 500, "a")["a"].tolist()
    for divisor in divisors:  # a wrong multiplier shows first around the furthest multiples
        multiples = (truncated(end, divisor) * divisor for end in (low, high))
        numbers += [m + step for m in multiples for step in (-1, 0, 1) if low <= m + step <= high]
    a = np.array(range(low, high + 1) if high < 2**16 else numbers, dtype_of(name))
    expected = []
    for divisor in divisors:
        remainder = np.fmod(a, a.dtype.type(divisor))
        expected += [(f"a // {divisor}", a // divisor), (f"a % {divisor}", a % divisor)]
        expected += [(f"cb.trunc_div(a, {divisor})", (a - remainder) // divisor)]
    check_columns(device, {"a": a}, expected)


@pytest.mark.parametrize("target", ["cpu", "sm_90"])
def test_division_by_a_constant_needs_no_divide_instruction(target):
    def by_constants(arrays):
        for x in arrays:
            i = cb.index()
            x[0, i] = x[1, i] // 7 + x[2, i] % 10 + cb.trunc_div(x[3, i], 11) + x[4, 0] // 13

    def by_a_variable(x):
        x[0, cb.index()] //= x[1, cb.index()]

    def divides(function, argument):
        code = stage("code", function, argument, target=target, checked=False)
        return re.findall(r"^\s+(?:[isuvf]?div|rem\.)\S*", code, re.MULTILINE)

    arrays = tuple(np.ones((5, 64), dtype_of(name)) for name in INTEGERS)
    assert divides(by_a_variable, arrays[2])
    assert not divides(by_constants, arrays)


@pytest.mark.parametrize(("source", "bits"), [("f2", "u2"), ("f4", "u4"), ("f8", "u8")])
def test_the_low_bits_of_a_computed_float_are_stored_as_they_are(device, source, bits):
    @device.kernel
    def run(x, unsigned, bytes_, pairs, words):
        i = cb.index()
        pattern = cb.reinterpret(x[i] * 3, unsigned)
        bytes_[2 * i], pairs[2 * i], words[2 * i] = pattern, pattern, pattern

    x = np.linspace(1, 9, 37).astype(source)
    outputs = [np.zeros(74, dtype) for dtype in ("u1", "u2", "u4")]
    run.over(37)(x, np.dtype(bits), *outputs)
    for out in outputs:
        np.testing.assert_array_equal(out[::2], (x * 3).view(bits).astype(out.dtype))
