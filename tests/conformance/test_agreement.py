"""Every function and operator at every type gives the same bits as `cpu`, on a million inputs."""

import itertools

import pytest

import cubelet as cb
from support.columns import compare, evaluate
from support.device import Device
from support.latitude import is_software, lacks_doubles, without_underflow
from support.reference import COMPARISONS, COPYSIGN, integer_functions
from support.values import FLOATS, HALVES, INTEGERS, MODES, SMALL_FLOATS, awkward_inputs, dtype_of

COUNT = 1_000_000
SOFTWARE_COUNT = 5_000
# The interpreter would take many minutes, and the rest of the suite holds it to the same answers.
OTHERS = [str(device) for device in cb.devices() if str(device) not in ("cpu", "check")]
TYPES = ["bool", *INTEGERS, *HALVES, *FLOATS, *SMALL_FLOATS]

pytestmark = pytest.mark.skipif(
    not OTHERS, reason="there is no other compiled device to compare with cpu"
)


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


def on_others(names, cases, few):
    """Parameters for each other device. A software adapter, slow to compile, has only the `few`."""
    chosen = [
        (other, *(case if isinstance(case, tuple) else (case,)))
        for other in OTHERS or ["none"]
        for case in (few if is_software(Device(other)) else cases)
    ]
    return pytest.mark.parametrize(["other", *names.split()], chosen)


def check_agreement(other, name, columns, **options):
    __tracebackhide__ = True
    device, results = Device(other), []
    inputs = awkward_inputs(name, SOFTWARE_COUNT if is_software(device) else COUNT, "abc")
    inputs = without_underflow(device, inputs)
    # Without contraction, WebGPU too keeps the order of operations.
    options |= {"contract": not device.is_webgpu}
    for each in (device, Device("cpu")):
        with cb.use(each.name):
            results.append(evaluate(each, inputs, columns, **options))
    texts = [text for text, _ in columns]
    compare(device, inputs, results[0], list(zip(texts, results[1], strict=True)))


def unrounded(name, texts):
    """Columns wide enough to show whether a 16-bit result was rounded."""
    return [(text, dtype_of("f64" if name == "f64" else "f32")) for text in texts]


@on_others(
    "name mode width",
    [(name, mode, width) for name, mode in FLOAT_MODES for width in (None, 4)],
    [("f32", "chain", 4), ("f64", "chain", None)],
)
def test_float_operators(other, name, mode, width):
    texts = OPERATORS + (ACROSS_LANES + calls("magnitude normalize") if width else [])
    columns = unrounded(name, texts) + [(text, dtype_of(name)) for text in OPERATORS[:4]]
    check_agreement(other, name, columns, width=width, precision=mode)


@on_others(
    "name mode group",
    [(name, mode, group) for name, mode in FLOAT_MODES if mode != MODES[2] for group in LIBRARY],
    [("f32", "chain", group) for group in LIBRARY],
)
def test_math_functions(other, name, mode, group):
    check_agreement(other, name, unrounded(name, LIBRARY[group]), precision=mode)


@on_others("name width", list(itertools.product(INTEGERS, (None, 4))), [("i64", None)])
def test_integer_operators(other, name, width):
    texts = [*integer_functions(name), "a ** (b & 7)", *(ACROSS_LANES if width else [])]
    columns = [(text, dtype_of(name)) for text in texts] + unrounded(name, ["a / b"])
    check_agreement(other, name, columns, width=width)


@on_others("name", SMALL_FLOATS, ["f8e5m2"])
def test_small_float_operators(other, name):
    check_agreement(other, name, unrounded(name, OPERATORS))


@on_others("name", TYPES, ["i64", "f32"])
def test_conversions(other, name):
    columns = [("bool(a)" if to == "bool" else f"cb.{to}(a)", dtype_of(to)) for to in TYPES]
    if lacks_doubles(Device(other)) and name != "f64":
        columns.remove(("cb.f64(a)", dtype_of("f64")))
    check_agreement(other, name, columns)
