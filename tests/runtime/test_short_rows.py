"""A kernel is compiled for the short rows of tall arrays, and only that code runs on them."""

import numpy as np
import pytest

import cubelet as cb
from cubelet._devices.short_axes import FEWEST_ROWS
from cubelet._runtime.kernels import kernel as kernels


def row_sums(x, out):
    i = cb.index()
    for k in range(x.shape[1]):
        out[i] += x[i, k]


def summed(kernel, x):
    out = np.zeros(len(x), x.dtype)
    kernel.over(len(x))(x, out)
    np.testing.assert_array_equal(out, x.sum(1))


def known_sizes(kernel):
    return [[size for _, size in each.key.known_sizes] for each in kernel._specialisations.values()]


def numbers(*shape):
    return np.arange(np.prod(shape), dtype=np.int32).reshape(shape)


def test_only_tall_arrays_with_short_rows_compile_again():
    kernel = cb.kernel(row_sums)
    for shape in [(9, 3), (50, 5), (FEWEST_ROWS - 1, 3), (5000, 33), (2000, 3), (7000, 3)]:
        for _ in range(3):  # so that each gets a launch table, which must refuse the later ones
            summed(kernel, numbers(*shape))
    summed(kernel, numbers(2000, 5)[:, :3])
    summed(kernel, numbers(2000, 99)[:, :3])
    assert known_sizes(kernel) == [[], [3, 3], [3, 5], [3]]


def test_a_sweep_over_widths_compiles_a_bounded_number_of_times(monkeypatch):
    monkeypatch.setattr(kernels, "_MAX_ROW_SHAPES", 2)
    kernel = cb.kernel(row_sums)
    for width in [3, 5, 6, 7, 9, 3] * 3:
        summed(kernel, numbers(FEWEST_ROWS, width))
    assert known_sizes(kernel) == [[3, 3], [5, 5], []]


def test_a_loop_over_a_short_row_unrolls_but_exported_code_fits_any_shape():
    launch, x, out = cb.kernel(row_sums).over(5000), numbers(5000, 3), numbers(5000)
    for target in ("cpu", "sm_90"):
        assert "loop" not in launch.compile(x, out, target=target).ir
    small = launch.compile(x[:9], out, target="wgsl")
    assert launch.compile(x, out, target="wgsl").code == small.code


def test_a_short_length_is_still_a_run_time_value_to_the_language():
    @cb.kernel
    def sized(x):
        x[cb.index(), 0] = cb.local(x.shape[1], cb.i32)[0]

    with pytest.raises(cb.CompileError, match="the shape of `x`"):
        sized.over(5000)(numbers(5000, 3))
