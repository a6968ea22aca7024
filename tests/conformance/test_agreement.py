"""Every function and operator at every type gives the same bits as `cpu`, on a million inputs."""

import pytest

import cubelet as cb
from support.columns import compare, evaluate
from support.device import Device
from support.reference import COMPARISONS, COPYSIGN, integer_functions
from support.values import FLOATS, HALVES, INTEGERS, MODES, SMALL_FLOATS, awkward_inputs, dtype_of

COUNT = 1_000_000
# The interpreter would take many minutes, and the rest of the suite holds it to the same answers.
OTHERS = [str(device) for device in cb.devices() if str(device) not in ("cpu", "check")]
TYPES = ["bool", *INTEGERS, *HALVES, *FLOATS, *SMALL_FLOATS]

pytestmark = [
    pytest.mark.skipif(not OTHERS, reason="there is no other compiled device to compare with cpu"),
    pytest.mark.parametrize("other", OTHERS or ["none"]),
]


def calls(names, arguments="a"):
    return [f"cb.{name}({arguments})" for name in names.split()]


OPERATORS = ["a + b", "a - b", "a * b", "a / b", "-a", "abs(a)", "a ** 3", "a ** -2", "a * 0.1"]
OPERATORS += ["a * b + c", "c - a * b", "a * b - c * a", "(a + b) / c", "a != a", *COMPARISONS]
OPERATORS += ["min(a, b)", "max(a, b)", "cb.select(a < b, a * c, c)", COPYSIGN]
OPERATORS += calls("sqrt recip floor ceil trunc rint degrees radians isnan isinf isfinite")
OPERATORS += calls("minimum maximum fmin fmax", "a, b") + calls("fma clamp", "a, b, c")
LIBRARY = {
    "exponentials": calls("exp exp2 expm1 log log2 log10 log1p rsqrt cbrt erf erfc"),
    "circular": calls("sin cos tan asin acos atan") + calls("atan2", "a, b"),
    "hyperbolic": calls("sinh cosh tanh asinh acosh atanh") + calls("hypot rhypot", "a, b"),
    "powers": ["a ** b", "a ** cb.i8(b)", "a // b", "a % b", "math.fmod(a, b)"],
}
ACROSS_LANES = ["a.sum()", "a.prod()", "a.min()", "a.max()", "a.any()", "a.all()", "cb.dot(a, b)"]
FLOAT_MODES = [(name, "chain") for name in FLOATS] + [(n, m) for n in HALVES for m in MODES]


def check_agreement(other, name, columns, **options):
    __tracebackhide__ = True
    inputs, results = awkward_inputs(name, COUNT, "abc"), []
    for device in (other, "cpu"):
        with cb.use(device):
            results.append(evaluate(Device(device), inputs, columns, **options))
    texts = [text for text, _ in columns]
    compare(inputs, results[0], list(zip(texts, results[1], strict=True)))


def unrounded(name, texts):
    """Columns wide enough to show whether a 16-bit result was rounded."""
    return [(text, dtype_of("f64" if name == "f64" else "f32")) for text in texts]


@pytest.mark.parametrize("width", [None, 4])
@pytest.mark.parametrize(("name", "mode"), FLOAT_MODES)
def test_float_operators(other, name, mode, width):
    texts = OPERATORS + (ACROSS_LANES + calls("magnitude normalize") if width else [])
    columns = unrounded(name, texts) + [(text, dtype_of(name)) for text in OPERATORS[:4]]
    check_agreement(other, name, columns, width=width, precision=mode)


@pytest.mark.parametrize("group", LIBRARY)
@pytest.mark.parametrize(("name", "mode"), [each for each in FLOAT_MODES if each[1] != MODES[2]])
def test_math_functions(other, name, mode, group):
    check_agreement(other, name, unrounded(name, LIBRARY[group]), precision=mode)


@pytest.mark.parametrize("width", [None, 4])
@pytest.mark.parametrize("name", INTEGERS)
def test_integer_operators(other, name, width):
    texts = [*integer_functions(name), "a ** (b & 7)", *(ACROSS_LANES if width else [])]
    columns = [(text, dtype_of(name)) for text in texts] + unrounded(name, ["a / b"])
    check_agreement(other, name, columns, width=width)


@pytest.mark.parametrize("name", SMALL_FLOATS)
def test_small_float_operators(other, name):
    check_agreement(other, name, unrounded(name, OPERATORS))


@pytest.mark.parametrize("name", TYPES)
def test_conversions(other, name):
    columns = [("bool(a)" if to == "bool" else f"cb.{to}(a)", dtype_of(to)) for to in TYPES]
    check_agreement(other, name, columns)
