"""Sorts, against NumPy's stable one."""

import ml_dtypes
import numpy as np
import pytest

import cubelet as cb
from cubelet import ops

RANDOM = np.random.default_rng(0)


def sample(shape, dtype):
    """Any bits, with many repeats, and for floats both zeros, infinities and NaNs."""
    dtype = np.dtype(dtype)
    if dtype.kind == "b":
        return RANDOM.random(shape) < 0.5
    pool = np.frombuffer(RANDOM.bytes(dtype.itemsize * (np.prod(shape) // 2 + 9)), dtype).copy()
    if "float" in dtype.name:
        pool[:6] = 0.0, -0.0, np.inf, -np.inf, np.nan, -np.nan
    choice = RANDOM.integers(0, len(pool), shape)
    return pool[np.where(RANDOM.random(shape) < 0.3, choice % 8, choice)]


def verify(x, axis=-1, descending=False):
    with np.errstate(invalid="ignore"):
        keys = x.astype(np.float64) if "float" in x.dtype.name else x
    if descending:
        keys = -keys if keys.dtype.kind == "f" else ~keys
    order = np.argsort(keys, axis, kind="stable")
    values, indices = ops.sort(x, axis, descending=descending, return_indices=True)
    np.testing.assert_array_equal(indices, order, strict=True)
    assert values.dtype == x.dtype
    expected = np.take_along_axis(x, order, axis)
    with np.errstate(invalid="ignore"):
        is_number = expected == expected
        np.testing.assert_array_equal(values == values, is_number)
    assert values[is_number].tobytes() == expected[is_number].tobytes()


def test_long_rows(device):
    is_fast = device.name.startswith(("cpu", "cuda"))
    x = sample((2, 600_001 if is_fast else 5001), np.int32)
    verify(x)
    if is_fast:
        verify(x, descending=True)
        verify(np.zeros_like(x))


def test_rows_of_one_tile(device):
    device.not_on_webgpu("slow to compile")
    verify(sample((3, 300), np.uint8), descending=True)


def test_short_rows(device):
    for descending in False, True:
        verify(sample((5, 37, 3), np.float32), 1, descending)


@pytest.mark.parametrize("dtype", [np.float64, np.float16, bool])
def test_keys_of_each_width(device, dtype):
    if not device.name.startswith("cuda" if dtype is not np.float64 else ("cpu", "cuda")):
        pytest.skip("slow to compile")
    verify(sample((70_001, 2) if dtype is bool else (70_001,), dtype), 0, descending=True)


@pytest.mark.parametrize(
    "dtype", [bool, np.int16, np.uint64, np.float16, ml_dtypes.bfloat16, ml_dtypes.float8_e5m2]
)
def test_the_order_of_each_dtype(dtype):
    for descending in False, True:
        verify(sample((2, 100), dtype), descending=descending)


def test_values_or_indices_alone():
    x = sample((1000,), np.uint8)
    np.testing.assert_array_equal(ops.sort(x), np.sort(x), strict=True)
    np.testing.assert_array_equal(ops.argsort(x), np.argsort(x, kind="stable"), strict=True)


def test_any_layout_and_out():
    x = sample((4, 6), np.int32)
    for odd in x[::-1, ::2].T, np.broadcast_to(x[0], (3, 6)), x[:0], x[:, :0]:
        for axis in None, 0, 1:
            np.testing.assert_array_equal(ops.sort(odd, axis), np.sort(odd, axis), strict=True)
    assert ops.sort(np.array(3, np.int32)).tolist() == 3
    expected = np.sort(x)
    assert ops.sort(x, out=x) is x
    np.testing.assert_array_equal(x, expected)


def test_bad_input():
    x = np.ones(3, np.int64)
    with pytest.raises(cb.LaunchError, match="axis 1 is out of range"):
        ops.sort(x, 1)
    with pytest.raises(cb.LaunchError, match="out must be a pair"):
        ops.sort(x, return_indices=True, out=x)
    with pytest.raises(cb.LaunchError, match="overlap"):
        ops.sort(x, return_indices=True, out=(x, x))
    with pytest.raises(cb.LaunchError, match="the result's dtype, int64"):
        ops.argsort(x, out=np.ones(3, np.int32))
