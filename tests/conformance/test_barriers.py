"""Shared memory and barriers, under every kind of control flow."""

import numpy as np
import pytest

import cubelet as cb
from support.cases import count_units
from support.values import assert_same, random_integers

DIMS = pytest.mark.parametrize("dim", [1, 7, 33, (5, 7), (16, 16), 1024], ids=str)
FEW_DIMS = pytest.mark.parametrize("dim", [7, (5, 7), 128], ids=str)


def rotate(value):
    """Each unit gets the value of the next."""
    ring = cb.shared(cb.CUBE_DIM, cb.i32)
    ring[cb.UNIT_POS] = value
    cb.sync_cube()
    value = ring[(cb.UNIT_POS + 1) % cb.CUBE_DIM]
    cb.sync_cube()
    return value


@DIMS
def test_tree_sum(device, dim):
    @device.kernel
    def run(x, out):
        cells, me = cb.shared(cb.CUBE_DIM, x.dtype), cb.UNIT_POS
        cells[me] = x[cb.CUBE_POS, me]
        step = 1
        while step < cb.CUBE_DIM:
            cb.sync_cube()
            if me % (2 * step) == 0 and me + step < cb.CUBE_DIM:
                cells[me] += cells[me + step]
            step *= 2
        if me == 0:
            out[cb.CUBE_POS] = cells[0]

    x, out = random_integers((9, count_units(dim))), np.zeros(9, np.int32)
    run[9, dim](x, out)
    assert_same(out, x.sum(axis=1))


def test_tiled_matrix_product(device):
    @device.kernel
    def run(a, b, out):
        left, right = cb.shared((16, 16), float), cb.shared((16, 16), float)
        x, y, column, row = cb.UNIT_POS_X, cb.UNIT_POS_Y, cb.ABSOLUTE_POS_X, cb.ABSOLUTE_POS_Y
        total = 0.0
        for k in range(0, len(b), 16):
            left[y, x] = a[row, k + x] if row < len(a) and k + x < len(b) else 0.0
            right[y, x] = b[k + y, column] if k + y < len(b) and column < b.shape[1] else 0.0
            cb.sync_cube()
            for j in range(16):
                total += left[y, j] * right[j, x]
            cb.sync_cube()
        if row < len(out) and column < out.shape[1]:
            out[row, column] = total

    a, b = (
        random_integers((21, 50), dtype=np.float32),
        random_integers((35, 50), dtype=np.float32).T,
    )
    out = np.zeros((21, 35), np.float32)
    run[(3, 2), (16, 16)](a, b, out)
    assert_same(out, a @ b)


@FEW_DIMS
def test_barriers_in_loops_that_depend_on_data(device, operands, dim):
    @device.kernel
    def run(x, turns, fixed):
        value = x[cb.CUBE_POS, cb.UNIT_POS]
        count = 5 if operands == "literal" else fixed
        if operands == "varying":
            count = turns[cb.CUBE_POS, cb.UNIT_POS]
        for turn in range(count):
            if turn == 1:
                continue
            for _ in range(turn):
                value = rotate(value) + 1
            if count % 2:
                value = rotate(value * 2)
            else:
                value -= cb.UNIT_POS
            if turn * count > 20:
                break
        x[cb.CUBE_POS, cb.UNIT_POS] = value

    x = random_integers((9, count_units(dim)))
    counts = np.arange(9, dtype=np.int32) if operands == "varying" else np.full(9, 5, np.int32)
    expected = x.copy()
    for row, count in zip(expected, counts, strict=True):
        for turn in (turn for turn in range(count) if turn != 1):
            row[:] = np.roll(row, -turn) + turn
            row[:] = np.roll(row * 2, -1) if count % 2 else row - np.arange(len(row))
            if turn * count > 20:
                break
    run[9, dim](x, np.repeat(counts[:, None], x.shape[1], axis=1), 5)
    assert_same(x, expected)


@DIMS
def test_only_one_unit_continues_after_the_barrier(device, dim):
    @device.kernel
    def run(out, n):
        i = 0
        while i < n:
            i += 1
            cb.sync_cube()
            if cb.UNIT_POS == 0:
                continue
            out[cb.CUBE_POS, cb.UNIT_POS] += i

    out = np.zeros((3, count_units(dim)), np.int32)
    run[3, dim](out, 4)
    assert_same(out, [0] + [10] * (out.shape[1] - 1))


@DIMS
def test_units_that_returned_are_excused(device, dim):
    @device.kernel
    def run(lives, out):
        life = lives[cb.CUBE_POS, cb.UNIT_POS]
        if life == 0:
            return
        for turn in range(1, 100):
            seen = cb.sync_count(True), cb.sync_all(life > turn), cb.sync_any(life == 5)
            out[cb.CUBE_POS, cb.UNIT_POS] += seen[0] * 100 + seen[1] * 10 + seen[2]
            if life == turn:
                if turn % 2:
                    return
                cb.terminate()

    lives = random_integers((5, count_units(dim)), high=7)
    lives[1], lives[2, :40], lives[3] = 0, 0, np.maximum(lives[3], 3)
    out, expected = np.zeros((2, *lives.shape), np.int32)
    for row, life in zip(expected, lives, strict=True):
        for turn in range(1, 7):
            alive = life[life >= turn]
            row[life >= turn] += len(alive) * 100 + all(alive > turn) * 10 + any(alive == 5)
    run[5, dim](lives, out)
    assert_same(out, expected)


@FEW_DIMS
def test_a_barrier_in_the_branch_of_the_units_that_remain(device, dim):
    @device.kernel
    def run(x, n):
        cells = cb.shared(cb.CUBE_DIM, x.dtype)
        if n <= cb.UNIT_POS:
            return
        else:
            cells[cb.UNIT_POS] = x[cb.UNIT_POS]
            cb.sync_cube()
        x[cb.UNIT_POS] = cells[n - 1 - cb.UNIT_POS]

    for n in (0, 1, 5, count_units(dim) - 1):
        x = np.arange(count_units(dim))
        run[1, dim](x, n)
        assert_same(x, [*reversed(range(n)), *range(n, len(x))])


@FEW_DIMS
def test_sorting_until_a_vote_says_done(device, dim):
    def exchange(row, parity):
        me, swapped = cb.UNIT_POS, False
        if me % 2 == parity and me + 1 < len(row) and row[me] > row[me + 1]:
            row[me], row[me + 1] = row[me + 1], row[me]
            swapped = True
        return cb.sync_any(swapped)

    @device.kernel
    def run(x):
        while exchange(x[cb.CUBE_POS], 0) or exchange(x[cb.CUBE_POS], 1):
            pass

    x = random_integers((6, count_units(dim)))
    expected = np.sort(x)
    run[6, dim](x)
    assert_same(x, expected)


@FEW_DIMS
def test_every_kind_of_value_lives_across_a_barrier(device, dim):
    @device.kernel
    def run(x, out):
        me = cb.UNIT_POS
        value = x[me]
        flag, byte, double, view = value > 50, cb.u8(value), value * 0.5, x[me % 3 :]
        private, steps = cb.local(3, int), 0
        private[me % 3] = value
        while steps < value % 5:
            steps += 1
        uniform = x[0]
        cb.sync_cube()
        x[me] = -1
        other = rotate(value)
        results = (
            flag,
            byte,
            double,
            len(view),
            private[me % 3],
            sum(private),
            steps,
            uniform,
            other,
        )
        for k, result in enumerate(results):
            out[k, me] = result

    n = count_units(dim)
    x, out = random_integers(n), np.zeros((9, n))
    expected = [x > 50, x, x / 2, n - np.arange(n) % 3, x, x, x % 5, x[0], np.roll(x, -1)]
    expected = np.array(np.broadcast_arrays(*expected))
    run[1, dim](x, out)
    assert_same(out, expected)


@FEW_DIMS
def test_each_call_has_its_own_shared_array_and_they_swap(device, dim):
    def filled(value):
        cells = cb.shared(cb.CUBE_DIM, int)
        cells[cb.UNIT_POS] = value
        return cells

    @device.kernel
    def run(x, out):
        me = cb.UNIT_POS
        source, target = filled(x[cb.CUBE_POS, me]), filled(0)
        layers = [filled(k) for k in range(3)]
        step = 1
        cb.sync_cube()
        while step < cb.CUBE_DIM:
            target[me] = source[me] + (source[me - step] if me >= step else 0)
            source, target = target, source
            step *= 2
            cb.sync_cube()
        out[cb.CUBE_POS, me] = source[me] + 1000 * layers[1][0] + 10000 * layers[2][-1]

    x = random_integers((20, count_units(dim)))
    out = np.zeros_like(x)
    run[20, dim](x, out)
    assert_same(out, x.cumsum(axis=1) + 21000)


@pytest.mark.parametrize("dim", [7, 33, (16, 6)], ids=str)
def test_planes_synchronise_on_their_own(device, dim):
    @device.kernel
    def run(x):
        cells, me = cb.shared(cb.CUBE_DIM, x.dtype), cb.UNIT_POS
        start = cb.PLANE_POS * cb.PLANE_DIM
        plane = cells[start : start + cb.PLANE_DIM]
        for _ in range(cb.PLANE_POS + 1):
            cells[me] = x[me]
            cb.sync_plane()
            x[me] = plane[(cb.UNIT_POS_IN_PLANE + 1) % len(plane)]
            cb.sync_plane()

    x = random_integers(count_units(dim))
    planes = np.split(x, range(0, len(x), device.target.plane_dim)[1:])
    expected = np.concatenate([np.roll(plane, -k - 1) for k, plane in enumerate(planes)])
    run[1, dim](x)
    assert_same(x, expected)


def read_before_a_barrier(x, least, out):
    me, tile = cb.UNIT_POS, cb.shared(256, cb.i32)
    tile[me] = me
    cb.sync_cube()
    # Some lanes of one plane leave early, while the others retry a compare-and-swap.
    for k in range(me, len(x), 256):
        cb.atomic.min(least, 0, x[k])
    step = 128
    while step > 0:
        if me < step:
            tile[me] += tile[me + step]
        cb.sync_cube()
        step //= 2
    out[me] = tile[0]
    cb.sync_cube()
    tile[me] = -1


def test_a_plane_that_an_atomic_loop_has_split_still_meets_at_barriers(device):
    x, least = np.arange(10 * 256 + 186, 0, -1, np.float32), np.full(1, 1e9, np.float32)
    out = np.zeros(256, np.int32)
    device.kernel(read_before_a_barrier)[1, 256](x, least, out)
    assert_same(out, [255 * 128] * 256)
    assert least[0] == 1


def test_on_cuda_a_warp_converges_before_each_unaligned_barrier():
    arrays = np.ones(9, np.float32), np.ones(1, np.float32), np.zeros(256, np.int32)
    code = cb.kernel(read_before_a_barrier)[1, 256].compile(*arrays, target="sm_90").code
    assert code.count("bar.warp.sync -1;") == code.count("barrier.sync 0;") > 0
