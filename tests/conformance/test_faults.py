"""What a fault does to the kernel, and what the `KernelError` says."""

import contextlib
import linecache

import numpy as np
import pytest

import cubelet as cb
from support.values import assert_same


@contextlib.contextmanager
def fault(kind, text):
    """Expect a fault of `kind`, at a line of this file that holds `text`."""
    with pytest.raises(cb.KernelError) as caught:
        yield caught
    error = caught.value
    assert isinstance(error, cb.Error)
    assert (error.kind, error.file) == (kind, __file__)
    assert text in linecache.getline(error.file, error.line)
    assert text in str(error) and f"line {error.line}" in str(error)


def test_a_read_gives_zero_and_the_error_says_where(device):
    @device.kernel
    def run(x, out):
        i = cb.index()
        out[i] = x[i + 1] + 100

    x, out = np.arange(1, 60, dtype=np.int32), np.zeros(37, np.int32)
    with fault("bounds", "x[i + 1]") as caught:
        run.over(37)(x[:37], out)
    assert_same(out, [*range(102, 138), 100])
    assert (caught.value.unit, caught.value.index, caught.value.shape) == ((36,), (37,), (37,))
    run.over(37)(x, out)
    assert_same(out, range(102, 139), "the next launch:")


@pytest.mark.parametrize("offset", [-3, 5, 1000, -(2**30)])
def test_a_write_is_dropped(device, operands, offset):
    @device.kernel
    def run(x, offsets, uniform):
        i = cb.index()
        shift = (
            offsets[i] if operands == "varying" else uniform if operands == "uniform" else offset
        )
        x[i + shift] = 1

    whole = np.zeros(100, np.int32)
    with fault("bounds", "x[i + shift]"):
        run.over(40)(whole[30:70], np.full(40, offset, np.int32), offset)
    assert_same(whole, [30 <= k < 70 and 0 <= k - 30 - offset < 40 for k in range(100)])


@pytest.mark.parametrize("place", [(0, 4), (1, -1), (3, 0), (-1, 5)], ids=str)
def test_each_axis_is_checked(device, place):
    @device.kernel
    def run(x, i, j):
        x[i, j] = 1

    x = np.zeros((3, 4), np.int32)
    with fault("bounds", "x[i, j]") as caught:
        run.over(1)(x, *place)
    assert (caught.value.index, caught.value.shape) == (place, (3, 4))
    assert_same(x, 0)


@pytest.mark.parametrize(
    "access",
    [
        lambda x, n: x[n][0],
        lambda x, n: x[0][1:3][n - 1],
        lambda x, n: x[-4, 0],
        lambda x, n: x[0, n - 4],
        lambda x, n: x[0, n:n][0],
        lambda x, n: x[0, n:n][-1],
        lambda x, n: x[0, cb.i64(n) << 32],
        lambda x, n: x[0, cb.u32(n - 4)],
        lambda x, n: x[0, cb.u64(n) << 62],
        lambda x, n: cb.local(3, int)[n],
        lambda x, n: SQUARES[n],
    ],
)
def test_views_and_wide_indices_are_checked(device, access):
    @device.kernel
    def run(x, n, out):
        out[cb.index()] = access(x, n) + 5

    out = np.zeros(2, np.int32)
    with fault("bounds", "lambda x, n"):
        run.over(2)(np.ones((9, 4), np.int32)[3:6], 3, out)
    assert_same(out, 5)


SQUARES = cb.table([1, 4, 9])


def test_a_computed_negative_slice_bound_is_out_of_bounds(device):
    @device.kernel
    def run(x, start):
        x[0] = len(x[start:])

    with fault("bounds", "x[start:]"):
        run.over(1)(np.zeros(5, np.int32), -2)


def test_shared_arrays_are_checked(device):
    @device.kernel
    def run(out):
        first, second = cb.shared(32, int), cb.shared(33, int)
        second[cb.UNIT_POS] = 2
        cb.sync_cube()
        if cb.CUBE_POS == 1:
            first[cb.UNIT_POS] = 1
        cb.sync_cube()
        out[cb.ABSOLUTE_POS] = second[cb.UNIT_POS]

    out = np.zeros(99, np.int32)
    with fault("bounds", "first[cb.UNIT_POS]") as caught:
        run[3, (11, 3)](out)
    assert (caught.value.unit, caught.value.cube) == ((10, 2, 0), (1, 0, 0))
    assert_same(out, 2)


def test_a_read_is_checked_when_nothing_uses_it_or_the_array_is_empty(device):
    @device.kernel
    def run(x):
        unused = x[cb.index()]

    with fault("bounds", "unused"):
        run.over(3)(np.zeros(0, np.float32))


@pytest.mark.parametrize("dtype", [np.int8, np.int32, np.uint64])
def test_division_by_zero_gives_zero(device, dtype):
    @device.kernel
    def run(x, zero, out):
        i = cb.index()
        out[0, i], out[1, i], out[2, i] = 17 // x[i] + 1, 17 % x[i] + 1, x[i] // zero[0] + 1

    x, out = (np.arange(21) % 3).astype(dtype), np.zeros((3, 21), dtype)
    with fault("zero_division", "17 // x[i]"):
        run.over(21)(x, np.zeros(1, dtype), out)
    assert_same(out, [[1, 18, 9] * 7, [1, 1, 2] * 7, [1] * 21])


def test_a_zero_step_runs_no_iteration(device):
    @device.kernel
    def run(out):
        i = cb.index()
        for _ in range(0, 6, i % 3):
            out[i] += 1
        out[i] += 10

    out = np.zeros(21, np.int32)
    with fault("zero_division", "range(0, 6"):
        run.over(21)(out)
    assert_same(out, [10, 16, 13] * 7)


def below(value, limit):
    assert value < limit, "too large"
    return value


def test_a_failed_assert_ends_its_unit(device):
    @device.kernel
    def run(out, limit):
        for turn in range(3):
            out[cb.UNIT_POS] = below(cb.UNIT_POS + turn, limit) * 100 + cb.sync_count(True)

    out = np.zeros(40, np.int32)
    with fault("assert", "assert value < limit") as caught:
        run[1, 40](out, 39)
    assert "too large" in str(caught.value) and "below(cb.UNIT_POS" in str(caught.value)
    assert_same(out, [*(k * 100 + 237 for k in range(37)), 3838, 3839, 0])
    run[1, 40](out, 99)
    assert_same(out, np.arange(40) * 100 + 240)


def test_an_atomic_out_of_bounds_ends_its_unit(device):
    @device.kernel
    def run(cells, out):
        i = cb.index()
        while cb.atomic.add(cells, i, 1) < 2:
            pass
        out[i] = 1

    whole, out = np.zeros(30, np.int32), np.zeros(30, np.int32)
    with fault("bounds", "cb.atomic.add"):
        run.over(30)(whole[:21], out)
    assert_same(whole, [3] * 21 + [0] * 9)
    assert_same(out, [1] * 21 + [0] * 9)


def test_many_faults_raise_one_that_is_consistent(device):
    @device.kernel
    def run(x):
        x[cb.index(0) + 2, cb.index(1)] = 1

    with fault("bounds", "cb.index(0) + 2") as caught:
        run.over((500, 300))(np.zeros((2, 300), np.int32))
    row, column = caught.value.unit
    assert caught.value.index == (row + 2, column)
    cb.synchronize()
