"""Running totals, against NumPy in 64 bits."""

import numpy as np
import pytest

import cubelet as cb
from cubelet import ops

RANDOM = np.random.default_rng(0)


def is_fast(device):
    return device.name.startswith(("cpu", "cuda"))


def then(first, second):
    """Composes maps `x -> a * x + b` modulo 2**16, held as `a << 16 | b`. It does not commute."""
    a, b = second >> 16, second & 0xFFFF
    return ((first >> 16) * a & 0xFFFF) << 16 | ((first & 0xFFFF) * a + b) & 0xFFFF


def test_cumsum_along_any_axis(device):
    cases = [((70, 12), 0)] + [((2, 9000), 1)] * (not device.is_webgpu)
    if is_fast(device):
        cases += [((3_000_001,), 0), ((5, 7, 3), 1), ((9, 32), -1), ((6, 201), 1), ((4, 7), None)]
    for shape, axis in cases:
        x = RANDOM.random(shape, np.float32)
        found = ops.cumsum(x, axis)
        assert found.dtype == np.float32
        np.testing.assert_allclose(found, np.cumsum(x, axis, np.float64), rtol=3e-6)


def test_scan_keeps_the_order_of_its_operands(device):
    # Over 32 tiles reach the second level of the board, and over 1024 the third.
    length = 9_000_001 if is_fast(device) else 70_001
    x = RANDOM.integers(0, 1 << 32, length, np.uint32) | 1 << 16
    found = ops.scan(then, x, identity=1 << 16)
    assert found[0] == x[0]
    np.testing.assert_array_equal(found[1:], then(found[:-1], x[1:]))


def test_integers_are_summed_in_64_bits(device):
    device.not_on_webgpu("slow to compile")
    x = RANDOM.integers(-(1 << 31), 1 << 31, 300_000 if is_fast(device) else 5000, np.int32)
    np.testing.assert_array_equal(ops.cumsum(x), np.cumsum(x, dtype=np.int64), strict=True)


def test_results_repeat_exactly(device):
    if is_fast(device):
        x = RANDOM.standard_normal(3_000_001, np.float32)
        assert len({ops.cumsum(x).tobytes() for _ in range(4)}) == 1
    np.testing.assert_array_equal(np.signbit(ops.cumsum(np.float32([-0.0, 1]))), [True, False])


def test_halves_accumulate_in_f32():
    assert ops.cumsum(np.ones(5000, np.float16))[-1] == 5000


def test_dtypes_follow_numpy():
    for x in np.ones(5, bool), np.full(5, 200, np.uint8), np.full(5, 0.1):
        np.testing.assert_array_equal(ops.cumsum(x), np.cumsum(x), strict=True)
    found = ops.scan(lambda a, b: a or b, np.array([False, True, False]), identity=False)
    np.testing.assert_array_equal(found, np.array([False, True, True]), strict=True)


def test_any_layout_and_out():
    x = np.arange(24, dtype=np.float32).reshape(4, 6)
    for odd in x[::-1, ::2].T, np.broadcast_to(x[0], (3, 6)), x[:0], x[:, :0]:
        for axis in None, 0, 1:
            np.testing.assert_array_equal(ops.cumsum(odd, axis), np.cumsum(odd, axis), strict=True)
    assert ops.cumsum(np.array(3, np.float32)).tolist() == [3]
    for where in np.s_[:], np.s_[::-1]:
        y = x.copy()
        out = y[where]
        assert ops.cumsum(y, 0, out=out) is out
        np.testing.assert_array_equal(out, np.cumsum(x, 0))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((max, 0, 2), "axis 2 is out of range"),
        (("max", 0), "must be a function"),
        ((max, None), "identity must be a number"),
        ((max, -np.inf), "which int32 cannot hold"),
        ((max, 0.5), "which int32 cannot hold"),
    ],
)
def test_bad_input(arguments, message):
    function, identity, *axis = arguments
    with pytest.raises(cb.LaunchError, match=message):
        ops.scan(function, np.ones(3, np.int32), *axis, identity=identity)
