"""Odd programs that must give a clear error or the right value, and no internal exception."""

import numpy as np
import pytest

import cubelet as cb

HUGE = "10 ** 5000"  # longer than Python will convert to text


def build(line):
    source = f"import cubelet as cb\ndef kernel(x):\n    a = x[0]\n    {line}\n"
    return cb.from_source(source, "kernel").over(1)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("{{1: 2}: 3}", "a dictionary, which has no hash"),
        ("{(1, {1: 2})}", "a tuple of 2, which has no hash"),
        ("x[..., ...]", "only one `...`"),
        ("x[..., 0, ...] = 1", "only one `...`"),
        (f"({HUGE}).missing", r"2\*\*16609 or beyond has no attribute"),
        (f"(1, 2)[{HUGE}]", "out of range for a tuple"),
        (f"cb.splat(a, 2)[-{HUGE}]", r"Index -2\*\*16609 or beyond"),
        (f"cb.splat(a, {HUGE})", "1 to 64 lanes"),
        (f"cb.index({HUGE})", "no axis"),
        (f"cb.local({HUGE}, int)", "may use 65,536"),
        (f"cb.local(-{HUGE}, int)", "cannot be negative"),
        (f"enumerate(range({HUGE}))", "looped over directly"),
        (f"a ** {HUGE}", "exponent.* does not fit in 64 bits"),
        ("cb.unroll(range(10 ** 18))", "100,000 copies"),
        ("cb.atomic.add(x[0], a)", r"It takes \(array, index, value\)"),
    ],
)
def test_is_refused_at_its_line(line, message):
    with pytest.raises(cb.CompileError, match=message) as caught:
        build(line).compile(np.ones(1, np.float32))
    assert caught.value.line == 4


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        (f"a + {HUGE}", np.inf),
        (f"a - {HUGE}", -np.inf),
        (f"a < {HUGE}", 1),
        (f"a < -{HUGE}", 0),
        ("len(() * 10 ** 30) + len('ab' * -(10 ** 30))", 0),
    ],
)
def test_a_huge_integer_keeps_its_meaning(expression, expected):
    launch, x = build(f"x[0] = {expression}"), np.full(1, 2, np.float32)
    launch.compile(x)
    launch(x)
    assert x[0] == expected


def test_source_too_deep_for_python_is_a_compile_error():
    with pytest.raises(cb.CompileError, match="nested too deeply"):
        build("x[0] = " + " + ".join(["a"] * 200_000))(np.ones(1, np.float32))
