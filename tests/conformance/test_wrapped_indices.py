"""Indices that follow each other in most gangs, and wrap, stop or turn round in the rest."""

import numpy as np
import pytest

import cubelet as cb
from support.values import assert_same

INDICES = {
    "next": lambda i, n: (i + 1) % n,
    "far_back": lambda i, n: (i - 77) % n,
    "clamped": lambda i, n: min(max(i - 2, 0), n - 1),
    "reflected": lambda i, n: abs(n - 1 - i) % n,
    "chosen": lambda i, n: i % n + 1 if i % n + 1 < n else 0,
    "masked": lambda i, n: min((i + 5) & 255, n - 1),
    "row": lambda i, n: (i // n + ((i + 3) >> 7)) % n,
    "pairs": lambda i, n: (2 * i + 1) % n,
}


@pytest.mark.parametrize("name", INDICES)
def test_reads_at_each_length(device, name):
    index = INDICES[name]

    @device.kernel
    def kernel(x, out):
        i = cb.index()
        if i != 200:
            out[i] = x[index(i, len(x))]

    for length in (1, 3, 32, 100, 333):
        x, out = np.arange(length, dtype=np.int32), np.full(700, -1, np.int32)
        kernel.over(700)(x, out)
        assert out.tolist() == [-1 if i == 200 else index(i, length) for i in range(700)]


@pytest.mark.parametrize("lanes", [None, 2])
def test_writes_round_a_ring(device, lanes):
    @device.kernel
    def kernel(x, out, shift):
        out[(cb.index() + shift) % len(out)] = x[cb.index()]

    x = np.arange(666, dtype=np.float32).reshape(333, 2) if lanes else np.arange(333.0, dtype="f")
    for shift in (0, 1, -40):
        out = np.zeros_like(x)
        views = [cb.as_vectors(each.reshape(-1), 2) if lanes else each for each in (x, out)]
        kernel.over(333)(*views, shift)
        assert_same(out, np.roll(x, shift, axis=0))


def test_an_index_that_wraps_too_late_is_a_fault(device):
    @device.kernel
    def kernel(x, out, period):
        out[cb.index()] = x[(cb.index() + 1) % period]

    x, out = np.ones(100, np.int32), np.full(128, -1, np.int32)
    with pytest.raises(cb.KernelError) as caught:
        kernel.over(128)(x, out, 101)
    assert caught.value.index == (100,) and out.tolist() == [int(i != 99) for i in range(128)]


@pytest.mark.parametrize("dtype", [np.int8, np.int32, np.uint32, np.int64, np.uint64])
def test_neighbours_are_divided_at_the_ends_of_their_type(device, dtype):
    @device.kernel
    def kernel(start, divisor, out):
        i = cb.index()
        a = start + out.dtype(i)
        out[i] = a // divisor, a % divisor, cb.trunc_div(a, divisor)

    low, high = int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)
    for start in (low, -70, -33, 0, 5, high - 40, high - 3):
        for divisor in (low, -100, -1, 1, 3, 33, 100, high):
            if start >= low <= divisor != 0:
                out = np.zeros((96, 3), dtype)
                kernel.over(96)(dtype(start), dtype(divisor), out)
                wrap = lambda value: (value - low) % (high - low + 1) + low
                for i, row in enumerate(out.tolist()):
                    a = wrap(start + i)
                    towards_zero = abs(a) // abs(divisor) * (1 if (a < 0) == (divisor < 0) else -1)
                    assert row == [wrap(a // divisor), a % divisor, wrap(towards_zero)]
