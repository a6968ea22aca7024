"""Each literal takes the type of its position, once, and keeps its meaning."""

import numpy as np
import pytest

import cubelet as cb
from support.ir import instructions
from support.stages import stage
from support.values import assert_same


def constants(text, name):
    """The constant operands of every operation with this name, guards aside."""
    operands = [operand for each in instructions(text, name) for operand in each.operands]
    return [operand for operand in operands if operand[0] != "%" and operand != "True"]


def typed(function, *arguments, **options):
    return stage("constants", function, *arguments, checked=False, **options)


def test_each_position_gives_its_type():
    def kernel(octets, doubles, counts):
        a, x = octets[cb.index()], doubles[cb.index()]
        octets[cb.index()] = cb.select(a < 3, a + 4, 5) & 6
        doubles[cb.index()] = (cb.vector(x, 7) * 0.1)[1]
        counts[8] = 9
        cb.atomic.add(counts, 10, 11)

    arrays = np.zeros(64, np.uint8), np.zeros(64), np.zeros(64, np.int64)
    assert constants(stage("frontend", kernel, *arrays, checked=False), "add") == ["4"]
    text = typed(kernel, *arrays)
    expected = {
        "lt": ["u8(3)"],
        "add": ["u8(4)"],
        "select": ["u8(5)"],
        "and": ["u8(6)"],
        "vector": ["f64(7.0)"],
        "mul": ["f64x2(0.1)"],
        "extract": ["i32(1)"],
        "store": ["i32(8)", "i64(9)"],
        "atomic_add": ["i32(10)", "i64(11)"],
    }
    assert {name: constants(text, name) for name in expected} == expected
    assert constants(typed(kernel, *arrays, int_bits=64), "store") == ["i64(8)", "i64(9)"]


def test_constants_in_nested_regions_are_typed():
    def kernel(x, n):
        s = 0
        for k in range(n, 0, -2):
            if x[k] > 1:
                s = s * 3 + x[k] if k > 4 else 5
        x[0] = s

    text = typed(kernel, np.zeros(64), 9)
    for each in instructions(text):
        bare = [operand for operand in each.operands if operand[0] in "-0123456789"]
        assert not bare, each
    assert "f64(3.0)" in text and "i32(-2)" in text


def test_a_cast_and_a_shift_count_keep_their_own_types():
    def kernel(x, out):
        out[0] = x[0] << cb.u8(3)
        out[1] = cb.reinterpret(cb.f64(1), cb.i64)

    text = typed(kernel, np.zeros(1, np.int64), np.zeros(2, np.int64))
    assert constants(text, "shift_left") == ["u8(3)"]
    assert constants(text, "reinterpret") == ["f64(1.0)"]


@pytest.mark.parametrize(
    ("mode", "factor"), [("per_operation", "f16(0.0999"), ("chain", "f32(0.1000")]
)
def test_a_literal_meets_a_half_as_the_mode_says(mode, factor):
    def kernel(x):
        x[0] = x[1] * 0.1 if x[2] < 0.1 else x[3]

    text = typed(kernel, np.zeros(4, np.float16), precision=mode)
    assert constants(text, "mul")[0].startswith(factor)
    assert constants(text, "lt")[0].endswith("(0.0999755859375)")


def test_a_constant_keeps_its_meaning(device):
    @device.kernel
    def run(x, singles, out):
        out[0], out[1], out[2] = x[0] < 2.5, x[0] > -1, x[0] == 258
        for k in range(x[0] + 3, 0, -2):
            out[3] = out[3] * 10 + k
        singles[0] += 2**60 + 2**36 + 1  # by way of f64 this would be a tie, and round down

    singles, out = np.zeros(1, np.float32), np.zeros(4, np.int32)
    run.over(1)(np.array([2], np.uint8), singles, out)
    assert_same(out, [1, 1, 0, 531])
    assert_same(singles, 2.0**60 + 2.0**37)


def test_an_integer_that_does_not_fit_is_refused():
    def kernel(x):
        x[0] = x[1] + 300

    with pytest.raises(cb.CompileError, match="300 does not fit in u8"):
        typed(kernel, np.zeros(2, np.uint8))
