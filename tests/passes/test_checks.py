"""Which bounds checks are proved away, which are made early, and that neither loses a fault."""

import numpy as np
import pytest

import cubelet as cb
from support.stages import inside, operations, stage


def floats(*shape):
    return np.ones(shape, np.float32)


def over_its_length(x, n):
    for k in range(len(x)):
        x[k] = 1


def under_a_test(x, n):
    i = cb.index()
    if i < len(x):
        x[i] = 1


def after_a_return(x, n):
    i = cb.index()
    if i == 0 or i >= len(x) - 1:
        return
    x[i] = x[i - 1] + x[i + 1]


def backwards(x, n):
    for k in range(len(x) - 1, -1, -1):
        x[k] = 1


@pytest.mark.parametrize("kernel", [over_its_length, under_a_test, after_a_return, backwards])
def test_a_check_that_cannot_fail_is_removed(kernel):
    assert "require" not in operations(stage("ranges", kernel, floats(9), 3))


def one_too_far(x, n):
    for k in range(len(x)):
        x[k + 1] = 1


def maybe_negative(x, n):
    if n < len(x):
        x[n] = 1


def maybe_wrapped(x, n):
    if n >= 0 and n + 10 < len(x):
        x[n] = 1


@pytest.mark.parametrize(
    ("kernel", "n"), [(one_too_far, 0), (maybe_negative, -1), (maybe_wrapped, 2**31 - 5)]
)
def test_a_check_that_can_fail_stays(device, kernel, n):
    with pytest.raises(cb.KernelError):
        device.kernel(kernel).over(1)(floats(9), n)


def test_a_loop_is_checked_before_it_starts():
    def kernel(a, b, out):
        row, column = cb.index(0), cb.index(1)
        total = 0.0
        for k in range(a.shape[1]):
            total += a[row, k] * b[k, column]
        out[row, column] = total

    text = stage("early_checks", kernel, floats(4, 4), floats(4, 4), floats(4, 4), over=(4, 4))
    fast = operations(inside(text, "if"))
    assert "loop" in fast and "require" not in fast


def strided_sum(x, out, start, stop, step, scale, shift):
    total = 0.0
    for k in range(start, stop, step):
        total += x[k * scale + shift + cb.index()] + x[k + cb.index()]
    out[cb.index()] = total


@pytest.mark.parametrize("step", [1, 3, -1, -4])
def test_early_checks_fault_exactly_when_an_access_does(device, step):
    if device.name == "check":
        pytest.skip("some indices wrap on purpose, which check reports")

    def kernel(x, out, start, stop, scale, shift):
        strided_sum(x, out, start, stop, step, scale, shift)

    launch, x = device.kernel(kernel).over(20), np.arange(50, dtype=np.float32)
    for low, high in [(0, 31), (0, 32), (0, 33), (-1, 5), (3, 3), (2, 9)]:
        start, stop = (low, high) if step > 0 else (high - 1, low - 1)
        for scale, shift in [
            (1, 0),
            (3, 0),
            (3, 7),
            (-1, 30),
            (-1, 29),
            (2**30, 0),
            (2**31 - 1, 4),
        ]:
            ks = np.arange(start, stop, step)[:, None]
            places = np.stack([ks * scale + shift + np.arange(20), ks + np.arange(20)])
            places = places.astype(np.int32)
            valid, out, faulted = (places >= 0) & (places < 50), floats(20), False
            try:
                launch(x, out, start, stop, scale, shift)
            except cb.KernelError:
                faulted = True
            assert faulted == (not valid.all())
            np.testing.assert_array_equal(out, (places * valid).sum(axis=(0, 1)))
