"""The passes that only make code faster, and the remarks on what stayed slow."""

import numpy as np
import pytest

import cubelet as cb
from support.stages import inside, operations, stage
from support.values import assert_same, random_integers


def floats(*shape):
    return random_integers(shape, dtype=np.float32)


def register_tile(a, b, c):
    i, j = cb.index(0) * 4, cb.index(1)
    sums = cb.local(4, float)
    for k in range(a.shape[1]):
        for row in range(4):
            if a[i + row, k] > 10:
                sums[row] += a[i + row, k] * b[k, j]
    for row in range(3, -1, -1):
        c[i + row, j] = sums[row]


def test_a_local_array_indexed_by_short_loops_becomes_values(device):
    a, b, c = floats(8, 9), floats(9, 21), floats(8, 21)
    text = stage("hoist", register_tile, a, b, c, over=(2, 21))
    assert "@sums" not in text and operations(text).count("loop") == 1
    device.kernel(register_tile).over((2, 21))(a, b, c)
    assert_same(c, np.where(a > 10, a, 0) @ b)


def test_a_short_loop_with_a_break_stays_a_loop():
    def kernel(x):
        for k in range(4):
            if k >= x[0]:
                break
            x[k] = 1

    assert "loop" in operations(stage("hoist", kernel, floats(4)))


@pytest.mark.parametrize("step", [1, 3, -2])
def test_a_long_loop_runs_every_count_of_iterations(device, step):
    def kernel(x, out):
        i, total = cb.index(), 0.0
        for k in range(0, i, step) if step > 0 else range(i - 1, -1, step):
            total += x[k]
        out[i] = total

    x, out = floats(40), floats(40)
    device.kernel(kernel).over(40)(x, out)
    assert_same(out, [x[:i][::step].sum() for i in range(40)])
    unrolled = inside(stage("long_loops", kernel, x, out, target="sm_90"), "loop")
    assert operations(unrolled).count("load") == 16


def grid_stride_sum(x, out):
    total = 0.0
    for i in range(cb.ABSOLUTE_POS, len(x), cb.CUBE_COUNT * cb.CUBE_DIM):
        total += x[i]
    out[cb.ABSOLUTE_POS] = total


def test_a_grid_stride_loop_has_no_check_and_prefetches():
    arguments = floats(999), floats(128)
    assert "require" not in operations(
        inside(stage("hoist", grid_stride_sum, *arguments, cubes=(2, 64)), "loop")
    )
    fetched = stage("prefetch", grid_stride_sum, *arguments, cubes=(2, 64))
    assert "prefetch_near" in operations(fetched)


def double(x, out):
    i, j, k = cb.index(0), cb.index(1), cb.index(2)
    out[i, j, k] = 2 * x[i, j, k] + i + 10 * j + 100 * k


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0), (0, 2, 1)])
def test_gangs_run_along_whichever_axis_is_dense(device, order):
    x, out = (floats(5, 8, 36).transpose(order) for _ in range(2))
    assert not remarks(double, x, out, over=x.shape, kind="gather")
    device.kernel(double).over(x.shape)(x, out)
    assert_same(out, 2 * x + np.tensordot([1, 10, 100], np.indices(x.shape), 1))


def remarks(function, *arguments, over=64, kind=None, target="cpu"):
    compiled = cb.kernel(function).over(over).compile(*arguments, target=target)
    first = function.__code__.co_firstlineno
    assert all(remark.file == __file__ for remark in compiled.remarks)
    return {
        (each.kind, each.line - first) for each in compiled.remarks if kind in (None, each.kind)
    }


def test_remarks_name_the_slow_lines():
    def kernel(x, places, out):
        i = cb.index()
        place = places[i]
        found = x[place]
        cells = cb.local(8, float)
        cells[place % 8] = found
        out[i] = cells[i % 8] + x[7 * i]

    arguments = floats(64), np.zeros(64, np.int32), floats(64)
    assert remarks(kernel, *arguments) == {
        ("check", 3), ("gather", 3), ("gather", 5), ("gather", 6), ("spill", 6),
    }  # fmt: skip
    assert remarks(kernel, *arguments, target="sm_90") == {("check", 3), ("spill", 6)}


def test_a_plain_kernel_has_no_remarks():
    def kernel(x, out):
        out[cb.index()] = x[cb.index()] + 1

    assert remarks(kernel, floats(64), floats(64)) == set()


@pytest.mark.parametrize(
    ("dtype", "divisor"), [("u1", 255), ("i2", -3), ("f2", 2**0.5), ("f2", 1e36)]
)
def test_a_narrow_value_over_a_constant_keeps_every_bit(device, dtype, divisor):
    def kernel(x, out):
        out[cb.index()] = x[cb.index()] / divisor

    if divisor == 1e36:
        device.not_on_webgpu("subnormal results may be flushed")
    x = np.arange(1 << 16, dtype=np.uint16).view(dtype)
    out = np.zeros(len(x), np.float32)
    device.kernel(kernel).over(len(x))(x, out)
    with np.errstate(all="ignore"):
        assert_same(out, x.astype(np.float32) / np.float32(divisor))
    assert ("div" in operations(stage("hoist", kernel, x, out))) == (divisor == 1e36)


def test_fast_math_estimates_a_reciprocal_square_root_over_the_whole_domain(device):
    def kernel(x, out):
        out[0, cb.index()] = cb.rsqrt(x[cb.index()])
        out[1, cb.index()] = 1 / cb.sqrt(x[cb.index()])

    x = np.float32([0, np.inf, np.nan, -1, *np.geomspace(1e-37, 1e38, 96)])
    out = np.zeros((2, len(x)), np.float32)
    device.kernel(kernel, fast_math=True).over(len(x))(x, out)
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(out, [1 / np.sqrt(x)] * 2, rtol=1e-6)
    assert "approximate" in operations(stage("hoist", kernel, x, out, fast_math=True))
    assert "div" not in operations(stage("hoist", kernel, x, out, fast_math=True, target="sm_90"))


def test_a_falling_loop_whose_counter_passes_zero(device):
    @device.kernel
    def run(out, step, amount):
        i = cb.index()
        total, step = i - 9, min(max(i * step + 5, -3), -1)
        for _ in range(-10 * i - 7, -10 * i - 7 + total % 7 * step, step):
            total += amount
        out[i] = total

    out, start = np.zeros(40, np.int32), np.arange(40) - 9
    run.over(40)(out, 4, 2)
    assert_same(out, start + start % 7 * 2)


def test_a_counter_survives_a_fault_in_a_unit_that_then_leaves_its_loop(device):
    @device.kernel
    def run(x, out):
        i, total = cb.index(), 0
        for k in range(6):
            if i % 4 == 0:
                out[0, i] = x[i + 100] + x[k]
                break
            total += k
        out[1, i] = total

    out = np.zeros((2, 32), np.int32)
    with pytest.raises(cb.KernelError):
        run.over(32)(np.zeros(8, np.int32), out)
    assert_same(out[1], np.where(np.arange(32) % 4, 15, 0))


def test_constant_lanes_past_the_signed_range_fold_exactly(device):
    @device.kernel
    def run(out):
        out[cb.UNIT_POS] = cb.u64(7 - cb.UNIT_POS)

    out = np.zeros(16, np.uint64)
    run[1, 16](out)
    assert_same(out, (7 - np.arange(16)).astype(np.uint64))


def test_periodic_clamped_and_flat_indices_are_no_gathers():
    def kernel(x, out):
        i, j = divmod(cb.index(), x.shape[1])
        out[i, j] = x[i, (j + 1) % x.shape[1]] + x[i, max(j - 1, 0)] + x[i, 0]

    found = cb.kernel(kernel).over(9).compile(floats(3, 3), floats(3, 3)).remarks
    assert "gather" not in {remark.kind for remark in found}
