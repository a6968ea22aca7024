"""The math functions against mpmath, over their whole domains."""

import functools
import math
import re

import mpmath as mp
import numpy as np
import pytest

import cubelet as cb
from support import accuracy
from support.accuracy import FUNCTIONS, evaluate, spelling
from support.latitude import fewer_lanes, is_software, is_subnormal, quick_options

both_types = pytest.mark.parametrize("dtype", [np.float32, np.float64])
every_function = pytest.mark.parametrize("name", FUNCTIONS)
plain_kernel = functools.cache(cb.kernel)


def assert_same(found, expected):
    np.testing.assert_array_equal(found, expected)
    is_number = ~np.isnan(expected)
    np.testing.assert_array_equal(np.signbit(found)[is_number], np.signbit(expected)[is_number])


def assert_within_bound(name, errors, operands):
    worst = errors.argmax()
    assert errors[worst] <= FUNCTIONS[name].bound, [each[worst] for each in operands]


def assert_same_as_cpu(name, *operands):
    with cb.use("cpu"):
        expected = evaluate(plain_kernel, spelling(name), *operands)
    assert_same(evaluate(plain_kernel, spelling(name), *operands), expected)


def flushed(device, results, exact, *operands):
    """Where WebGPU may have taken a subnormal operand or result for zero."""
    found = (results == 0) & (abs(exact) < np.finfo(results.dtype).tiny)
    found &= np.signbit(results) == np.signbit(exact)
    return device.is_webgpu & np.any([found, *map(is_subnormal, operands)], axis=0)


@both_types
@every_function
def test_accuracy_and_special_values(device, name, dtype):
    special = accuracy.special_operands(dtype, FUNCTIONS[name].arity)
    random = accuracy.random_operands(name, dtype, 300)
    operands = [np.concatenate(each) for each in zip(special, random, strict=True)]
    make_kernel = functools.cache(device.kernel(**quick_options(device)))
    results = evaluate(make_kernel, spelling(name), *operands)
    errors = accuracy.errors(name, results, *operands)
    errors[flushed(device, results, accuracy.on_host(name, *operands), *operands)] = 0
    assert_within_bound(name, errors, operands)
    if device.is_webgpu and dtype is np.float32:
        many = accuracy.random_operands(name, dtype, 20_000, seed=1)
        found, exact = (
            evaluate(make_kernel, spelling(name), *many),
            accuracy.on_host(name, *many),
        )
        errors = accuracy.single_errors(name, found, *many)
        errors[flushed(device, found, exact, *many)] = 0
        assert_within_bound(name, errors, many)
    if is_software(device) and name not in ("exp", "pow", "sin"):  # those with branches
        return

    # Shuffled, a lane's neighbours take other paths than it does.
    order = np.random.default_rng(0).permutation(len(results))
    lanes = evaluate(make_kernel, spelling(name), *(each[order] for each in operands), width=3)
    assert_same(lanes, results[order])

    if device.name != "cpu" and not device.is_webgpu:
        assert_same_as_cpu(name, *operands)
    if device.name.startswith("cuda"):
        assert_same_as_cpu(name, *accuracy.random_operands(name, dtype, 1 << 20))


@every_function
def test_many_singles(name):
    operands = accuracy.random_operands(name, np.float32, 100_000, seed=1)
    results = evaluate(plain_kernel, spelling(name), *operands)
    errors = accuracy.single_errors(name, results, *operands)
    assert_within_bound(name, errors, operands)


@every_function
def test_singles_need_no_64_bit_type(name):
    operands = [np.ones(1, np.float32) for _ in range(FUNCTIONS[name].arity + 1)]
    kernel = cb.kernel(accuracy.apply_one if len(operands) == 2 else accuracy.apply_two)
    ir = kernel.over(1).compile(spelling(name), *operands, target="cpu").ir
    assert "f32" in ir
    assert not re.search(r"\b[fiu]64\b", ir)


@pytest.mark.parametrize(
    ("width", "options"),
    [(1, {}), (64, {}), (None, {"int_bits": 64, "float_bits": 64, "contract": False})],
)
@pytest.mark.parametrize("name", ["sin", "pow"])
def test_widths_and_options_change_no_bit(device, name, width, options):
    function, operands = spelling(name), accuracy.random_operands(name, np.float32, 300)
    width = fewer_lanes(device, width)
    results = evaluate(device.kernel(**options), function, *operands, width=width)
    assert_same(results, evaluate(plain_kernel, function, *operands))


def nearly_right_angles(dtype):
    """For each exponent, a float very near a multiple of pi/2, found by continued fractions."""
    info, angles = np.finfo(dtype), []
    with mp.workprec(1400):
        for exponent in range(-info.nmant, info.maxexp - info.nmant):
            rest, before, best = mp.frac(mp.ldexp(2 / mp.pi, exponent)), 0, 1
            while (following := int(1 / rest) * best + before) < 2 << info.nmant:
                rest, before, best = mp.frac(1 / rest), best, following
            angles.append(math.ldexp(best, exponent))
    return np.array(angles, dtype)


@both_types
def test_angles_that_cancel_most(dtype):
    angles = nearly_right_angles(dtype)
    for name in ("sin", "cos", "tan"):
        results = evaluate(plain_kernel, spelling(name), angles)
        assert_within_bound(name, accuracy.errors(name, results, angles), [angles])


@both_types
@pytest.mark.parametrize("name", ["gamma", "lgamma"])
def test_gamma_beside_its_poles_zeros_and_joins(name, dtype):
    halves = (np.arange(-380, 350) / 2).astype(dtype)
    x = np.concatenate([halves, *(np.nextafter(halves, dtype(to)) for to in (-1000, 1000))])
    results = evaluate(plain_kernel, spelling(name), x)
    assert_within_bound(name, accuracy.errors(name, results, x), [x])


@both_types
def test_results_that_are_exact(device, dtype):
    def check(function, expected, *operands):
        results = evaluate(plain_kernel, function, *(np.array(each, dtype) for each in operands))
        assert_same(results, np.array(expected, dtype))

    info = np.finfo(dtype)
    exponents = np.arange(info.minexp - (0 if device.is_webgpu else info.nmant), info.maxexp)
    check(cb.exp2, np.ldexp(1.0, exponents), exponents)
    check(cb.log2, exponents, np.ldexp(1.0, exponents))
    check(cb.log10, range(11), [10**n for n in range(11)])
    check(cb.cbrt, np.arange(-255, 256), np.arange(-255, 256) ** 3)
    check(cb.hypot, [5, 13, 17], [3, -5, 8], [4, 12, -15])
    pairs = [(x, n) for x in range(-200, 200) for n in range(25) if abs(x**n) < 2**24]
    check(cb.pow, [x**n for x, n in pairs], *zip(*pairs, strict=True))
    check(cb.pow, np.arange(2000), np.arange(2000) ** 2, [0.5] * 2000)


@both_types
@pytest.mark.parametrize("name", ["erf", "tanh", "sin", "cos"])
def test_never_above_one(name, dtype):
    results = evaluate(plain_kernel, spelling(name), np.linspace(-25, 25, 1 << 20, dtype=dtype))
    assert 1 - 1e-6 < abs(results).max() <= 1


DIVISIONS = {
    "fmod": (lambda x, y: math.fmod(x, y), np.fmod),
    "modulo": (lambda x, y: x % y, np.remainder),
    "floor_divide": (lambda x, y: x // y, np.floor_divide),
}


@both_types
@pytest.mark.parametrize("width", [None, 3])
@pytest.mark.parametrize("name", DIVISIONS)
def test_division_with_remainder_is_exact(device, name, dtype, width):
    function, reference = DIVISIONS[name]
    random = np.random.default_rng(0)
    operands = [
        np.concatenate(
            [
                special,
                accuracy.any_bits(random, dtype, 2000),
                (random.integers(-1000, 1000, 2000) / 10).astype(dtype),
                random.integers(-1000, 1000, 1000).astype(dtype)
                * np.finfo(dtype).smallest_subnormal,
            ]
        )
        for special in accuracy.special_operands(dtype, 2)
    ]
    with np.errstate(all="ignore"):
        expected = reference(*operands)
    results = evaluate(device.kernel, function, *operands, width=width)
    if device.is_webgpu and name != "fmod":  # which alone is all integer work
        with np.errstate(all="ignore"):
            kept = ~flushed(device, results, expected, *operands, np.fmod(*operands))
        results, expected = results[kept], expected[kept]
    assert_same(results, expected)


@pytest.mark.parametrize("width", [None, 3])
@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int16, np.uint32, np.int64, np.uint64])
def test_integer_powers_wrap(device, dtype, width):
    random, info = np.random.default_rng(0), np.iinfo(dtype)
    bases = np.concatenate([np.array([0, 0, 1, 3], dtype), accuracy.any_bits(random, dtype, 200)])
    exponents = np.array([0, 1, info.max, info.max, *random.integers(0, 70, 200).tolist()], dtype)
    results = evaluate(device.kernel, lambda x, n: x**n, bases, exponents, width=width)
    expected = [pow(int(x), int(n), 2**info.bits) for x, n in zip(bases, exponents, strict=True)]
    np.testing.assert_array_equal(results, np.array(expected, np.uint64).astype(dtype))


@both_types
@pytest.mark.parametrize("exponent_type", [np.int8, np.int32, np.int64])
def test_float_to_an_integer_power(device, dtype, exponent_type):
    least, most = np.iinfo(exponent_type).min, np.iinfo(exponent_type).max
    cases = [(2, 10, 1024), (-2, -3, -0.125), (1.5, 4, 5.0625), (math.nan, 0, 1), (-0.0, 3, -0.0)]
    cases += [(-0.0, -1, -math.inf), (-1, least, 1), (-1, most, -1), (1024, least, 0)]
    bases, exponents, expected = zip(*cases, strict=True)
    operands = np.array(bases, dtype), np.array(exponents, exponent_type)
    for width in (None, 3):
        results = evaluate(device.kernel, lambda x, n: x**n, *operands, width=width)
        assert_same(results, np.array(expected, dtype))


def test_run_time_and_constant_exponents_agree(device):
    bases = np.random.default_rng(0).uniform(-3, 3, 100).astype(np.float32)
    varying = evaluate(device.kernel, lambda x, n: x**n, bases, np.full(100, -13, np.int32))
    assert_same(varying, evaluate(device.kernel, lambda x: x**-13, bases))
