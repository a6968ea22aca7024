"""Gangs and cubes that run in step, at barriers and in loops with long strides."""

from dataclasses import replace
from random import Random

import numpy as np
import pytest

import cubelet as cb
from cubelet._passes.analysis.plans import Plan
from fuzz import in_step
from fuzz.compare import compare


@pytest.fixture(autouse=True)
def on_the_cpu():
    with cb.use("cpu"):
        yield


def test_gangs_finish_the_first_rows_before_they_start_the_last():
    @cb.kernel
    def visits(clock, times):
        for i in range(cb.ABSOLUTE_POS, len(times), cb.CUBE_COUNT * cb.CUBE_DIM):
            times[i] = cb.atomic.add(clock, 0, 1)

    times = np.zeros((1000, 256), np.int32)
    visits[1, 256](np.zeros(1, np.int32), times.ravel())
    assert times[:8].max() < times[16:].min()


@pytest.mark.parametrize(("cubes", "length"), [(37, 300_001), (3, 50), (300, 100_000)])
def test_a_sum_keeps_each_units_order_and_its_tree(cubes, length):
    @cb.kernel
    def total(x, out):
        partial, unit, own = cb.shared(128, float), cb.UNIT_POS, 0.0
        for i in range(cb.ABSOLUTE_POS, len(x), cb.CUBE_COUNT * cb.CUBE_DIM):
            own += x[i]
        partial[unit], step = own, 64
        cb.sync_cube()
        while step > 0:
            if unit < step:
                partial[unit] += partial[unit + step]
            cb.sync_cube()
            step //= 2
        if unit == 0:
            out[cb.CUBE_POS] = partial[0]

    x, out = np.random.default_rng(0).random(length, np.float32), np.zeros(cubes, np.float32)
    total[cubes, 128](x, out)
    rows = np.pad(x, (0, -length % (cubes * 128))).reshape(-1, cubes, 128)
    expected = np.cumsum(rows, axis=0)[-1]
    while expected.shape[1] > 1:
        expected = np.add(*np.split(expected, 2, axis=1))
    np.testing.assert_array_equal(out, expected[:, 0])


def test_a_barrier_waits_for_gangs_that_loop_and_then_return():
    @cb.kernel
    def hand_over(x, out):
        tile, unit = cb.shared(64, cb.i32), cb.UNIT_POS
        if unit // 64 == 0:
            cb.sync_cube()
            out[unit] = tile[unit]
        else:
            own = 0
            for i in range(unit - 64, len(x), len(out)):
                own += x[i]
            tile[unit - 64] = own

    x, out = np.arange(64 * 50, dtype=np.int32), np.zeros(64, np.int32)
    hand_over[1, 128](x, out)
    np.testing.assert_array_equal(out, x.reshape(50, 64).sum(axis=0))


@pytest.mark.sampled
@pytest.mark.parametrize("seed", range(36))
def test_random_kernels_agree_with_the_interpreter(seed, monkeypatch):
    monkeypatch.setenv("CUBELET_CACHE", "0")
    case = replace(in_step.generate(Random(seed)), plan=Plan.INTERCHANGED if seed % 2 else None)
    assert str(compare(case, ("cpu",))).startswith("equal")


@pytest.mark.parametrize("length", [0, 1, 63, 64, 65, 191, 192, 193, 1000])
def test_whole_steps_and_the_last_one_cover_a_row(length):
    @cb.kernel
    def row_sums(x, stop, sums, lasts):
        total, last = 0, -1
        for j in range(cb.UNIT_POS, stop, cb.CUBE_DIM):
            total, last = total * 3 % 1001 + x[j], j
        sums[cb.UNIT_POS], lasts[cb.UNIT_POS] = total, last

    x, found = np.arange(length, dtype=np.int32), np.zeros((2, 64), np.int32)
    row_sums[1, 64](x, length or -(2**31), *found)
    expected = np.array([[0] * 64, [-1] * 64])
    for j in range(length):
        expected[:, j % 64] = expected[0, j % 64] * 3 % 1001 + j, j
    np.testing.assert_array_equal(found, expected)


def test_a_grid_stride_histogram_keeps_its_units_as_lanes():
    def count(x, counts, total):
        for i in range(cb.index(), len(x), total):
            cb.atomic.add(counts, x[i], 1)

    compiled = cb.kernel(count).over(64).compile(np.zeros(9, np.uint8), np.zeros(9, np.int32), 64)
    assert "interchange" in compiled.stages


def test_cubes_of_one_gang_vote_apart_in_a_batch():
    @cb.kernel
    def count(x, out):
        own = 0
        for i in range(cb.ABSOLUTE_POS, len(x), cb.CUBE_COUNT * cb.CUBE_DIM):
            own += x[i]
        out[cb.CUBE_POS] = cb.sync_count(own > 0)

    x, out = np.zeros((2000, 16, 16), np.int32), np.zeros(16, np.int32)
    x[-1] = np.tri(16)
    count[16, 16](x.ravel(), out)
    assert out.tolist() == list(range(1, 17))
