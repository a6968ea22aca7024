"""Kernels that cooperate correctly give their result, and nothing is reported."""

import numpy as np
import pytest

import cubelet as cb
from support.values import random_integers

any_plane = pytest.mark.parametrize("name", ["check:4", "check", "check:64"])


def cube_sum(value):
    partial = cb.shared(cb.PLANE_COUNT, int)
    value = cb.plane.sum(value)
    if cb.plane.elect():
        partial[cb.PLANE_POS] = value
    cb.sync_cube()
    return sum(partial)


@any_plane
def test_a_reduction_by_planes(name):
    @cb.kernel
    def total(x, out):
        mine = 0
        for i in range(cb.ABSOLUTE_POS, len(x), cb.CUBE_COUNT * cb.CUBE_DIM):
            mine += x[i]
        mine = cube_sum(mine)
        if cb.UNIT_POS == 0:
            cb.atomic.add(out, 0, mine)

    x, out = random_integers(5000), np.zeros(1, np.int32)
    with cb.use(name):
        total[7, 100](x, out)
    assert out[0] == x.sum()


@pytest.mark.parametrize("who_fences", ["one", "all"])
def test_the_last_cube_to_finish_adds_the_others(who_fences):
    @cb.kernel
    def total(x, partial, done, out):
        mine = cube_sum(x[cb.ABSOLUTE_POS])
        if cb.UNIT_POS == 5:
            partial[cb.CUBE_POS] = mine
        if who_fences == "all":
            cb.fence()
        cb.sync_cube()
        is_last = False
        if cb.UNIT_POS == 0:
            if who_fences == "one":
                cb.fence()
            is_last = cb.atomic.add(done, 0, 1) == cb.CUBE_COUNT - 1
            if who_fences == "one":
                cb.fence()
        if cb.sync_any(is_last):
            if who_fences == "all":
                cb.fence()
            mine = cube_sum(partial[cb.UNIT_POS] if cb.UNIT_POS < cb.CUBE_COUNT else 0)
            if cb.UNIT_POS == 0:
                out[0] = mine
                done[0] = 0

    x, (done, out) = random_integers(50 * 64), np.zeros((2, 1), np.int32)
    total[50, 64](x, np.zeros(50, np.int32), done, out)
    assert (out[0], done[0]) == (x.sum(), 0)


def test_a_histogram_through_shared_memory():
    @cb.kernel
    def histogram(x, out):
        bins = cb.shared(100, int)
        for k in range(cb.UNIT_POS, 100, cb.CUBE_DIM):
            bins[k] = 0
        cb.sync_cube()
        for i in range(cb.ABSOLUTE_POS, len(x), cb.CUBE_COUNT * cb.CUBE_DIM):
            cb.atomic.add(bins, x[i], 1)
        cb.sync_cube()
        for k in range(cb.UNIT_POS, 100, cb.CUBE_DIM):
            cb.atomic.add(out, k, bins[k])

    x, out = random_integers(20_000), np.zeros(100, np.int32)
    histogram[9, 64](x, out)
    assert (out == np.bincount(x)).all()


@any_plane
def test_a_scan_with_decoupled_lookback(name):
    @cb.kernel
    def scan(x, out, tickets, states, sums):
        common, planes = cb.shared(2, int), cb.shared(cb.PLANE_COUNT, int)
        if cb.UNIT_POS == 0:
            common[0] = cb.atomic.add(tickets, 0, 1)
        cb.sync_cube()
        tile = common[0]
        i = tile * cb.CUBE_DIM + cb.UNIT_POS
        mine = cb.plane.inclusive_sum(x[i])
        if cb.UNIT_POS_IN_PLANE == cb.PLANE_DIM - 1:
            planes[cb.PLANE_POS] = mine
        cb.sync_cube()
        mine += sum(planes[: cb.PLANE_POS])
        if cb.UNIT_POS == cb.CUBE_DIM - 1:
            sums[tile, 0] = mine
            cb.fence()
            cb.atomic.store(states, tile, 1)
            before = 0
            for other in range(tile - 1, -1, -1):
                state = 0
                while state == 0:
                    state = cb.atomic.load(states, other)
                cb.fence()
                before += sums[other, state - 1]
                if state == 2:
                    break
            common[1] = before
            if tile % 3 == 0:  # so that lookbacks pass over several tiles
                sums[tile, 1] = before + mine
                cb.fence()
                cb.atomic.store(states, tile, 2)
        cb.sync_cube()
        out[i] = common[1] + mine

    x = random_integers(20 * 128)
    out, *scratch = (np.zeros(shape, np.int32) for shape in (len(x), 1, 20, (20, 2)))
    with cb.use(name):
        scan[20, 128](x, out, *scratch)
    assert (out == x.cumsum()).all()


def test_a_tiled_matmul():
    @cb.kernel
    def matmul(a, b, out):
        left, right = cb.shared((8, 8), int), cb.shared((8, 8), int)
        x, y, total = cb.UNIT_POS_X, cb.UNIT_POS_Y, 0
        for start in range(0, len(b), 8):
            left[y, x] = a[cb.ABSOLUTE_POS_Y, start + x]
            right[y, x] = b[start + y, cb.ABSOLUTE_POS_X]
            cb.sync_cube()
            for k in range(8):
                total += left[y, k] * right[k, x]
            cb.sync_cube()
        out[cb.ABSOLUTE_POS_Y, cb.ABSOLUTE_POS_X] = total

    a, b, out = random_integers((3, 32, 32))
    matmul[(4, 4), (8, 8)](a, b, out)
    assert (out == a @ b).all()


def test_units_retry_a_compare_exchange():
    @cb.kernel
    def total(out):
        old = cb.atomic.load(out, 0)
        while (seen := cb.atomic.compare_exchange(out, 0, old, old + cb.ABSOLUTE_POS)) != old:
            old = seen

    out = np.zeros(1, np.int32)
    total[2, 80](out)
    assert out[0] == sum(range(160))


@pytest.mark.parametrize("progress", ["variable", "global", "local", "alias", "branch", "inner"])
def test_a_long_loop_is_no_deadlock(progress):
    @cb.kernel
    def count(x, alias):
        own, tries, is_done = cb.local(1, int), 0, False
        while not is_done and x[0] + own[0] < 300:
            tries += 1
            if progress == "variable":
                is_done = tries == 300
            elif progress == "global":
                x[0] += 1
            elif progress == "local":
                own[0] = tries // 300 * 300
            elif progress == "alias":
                alias[0] += 1
            elif progress == "branch" and tries == 300:
                is_done = True
            elif progress == "inner":
                for _ in range(tries // 300):
                    x[0] = 300
        x[1] = tries

    x = np.zeros(2, np.int32)
    count.over(1)(x, x[:1])
    assert x[1] == 300
