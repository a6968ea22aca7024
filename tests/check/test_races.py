"""Kernels that race, each with its corrected twin."""

import numpy as np
import pytest

import cubelet as cb


def test_shared_read_after_write(twins):
    @cb.kernel
    def reverse(fixed: cb.Const, out):
        tile = cb.shared(64, int)
        tile[cb.UNIT_POS] = cb.UNIT_POS  # fill
        if fixed:
            cb.sync_cube()
        out[cb.ABSOLUTE_POS] = tile[63 - cb.UNIT_POS]  # use

    error = twins(reverse[2, 64], "race", ("fill", 0, 63), ("use", 0, 0))
    assert (error.index, error.shape) == ((63,), (64,))
    assert "# fill" in str(error) and "# use" in str(error) and "sync_cube" in str(error)


def test_a_tile_is_refilled_while_it_is_read(twins):
    @cb.kernel
    def rounds(fixed: cb.Const, out):
        tile = cb.shared((8, 8), int)
        row, column = divmod(cb.UNIT_POS, 8)
        for step in range(3):
            tile[row, column] = step + row  # fill
            cb.sync_cube()
            out[cb.UNIT_POS] += tile[column, row]  # use
            if fixed:
                cb.sync_cube()

    assert twins(rounds[1, 64], "race", ("use", 0, 8), ("fill", 0, 1)).index == (0, 1)


def test_every_unit_writes_one_shared_element(twins):
    @cb.kernel
    def announce(fixed: cb.Const, out):
        chosen = cb.shared(1, int)
        if not fixed or cb.UNIT_POS == 0:
            chosen[0] = cb.UNIT_POS  # write
        cb.sync_cube()
        out[cb.UNIT_POS] = chosen[0]

    twins(announce[1, 8], "race", ("write", 0, 7), ("write", 0, 0))


def test_a_scan_in_place(twins):
    @cb.kernel
    def scan(fixed: cb.Const, out):
        sums, unit = cb.shared(64, int), cb.UNIT_POS
        sums[unit] = 1
        for level in range(6):
            cb.sync_cube()
            left = sums[unit - (1 << level)] if unit >= 1 << level else 0  # read
            if fixed:
                cb.sync_cube()
            sums[unit] += left  # write
        out[unit] = sums[unit]

    twins(scan[1, 64], "race", ("read", 0, 1), ("write", 0, 0))


def test_the_last_plane_of_a_reduction_is_not_in_step(twins):
    @cb.kernel
    def total(fixed: cb.Const, out):
        sums, unit = cb.shared(32, int), cb.UNIT_POS
        sums[unit] = unit
        cb.sync_cube()
        for half in (16, 8, 4, 2, 1):
            if unit < half:
                other = sums[unit + half]  # read
                sums[unit] += other  # write
            if fixed:
                cb.sync_plane()
        if unit == 0:
            out[0] = sums[0]

    error = twins(total[1, 32], "race", ("write", 0, 8), ("read", 0, 0))
    assert "sync_plane" in str(error)


def test_a_plane_barrier_does_not_order_two_planes(twins):
    @cb.kernel
    def rotate(fixed: cb.Const, out):
        tile = cb.shared(64, int)
        tile[cb.UNIT_POS] = cb.UNIT_POS  # fill
        cb.sync_cube() if fixed else cb.sync_plane()
        out[cb.UNIT_POS] = tile[(cb.UNIT_POS + 1) % 64]  # use

    error = twins(rotate[1, 64], "race", ("fill", 0, 32), ("use", 0, 31))
    assert "sync_plane" not in error.message


def test_a_shuffle_is_no_barrier(twins):
    @cb.kernel
    def swap(fixed: cb.Const, out):
        tile = cb.shared(32, int)
        tile[cb.UNIT_POS] = cb.UNIT_POS  # fill
        partner = cb.plane.shuffle_xor(cb.UNIT_POS, 1)
        if fixed:
            cb.sync_plane()
        out[cb.UNIT_POS] = tile[partner]  # use

    twins(swap[1, 32], "race", ("fill", 0, 1), ("use", 0, 0))


def test_one_reader_among_many_is_left_behind(twins):
    @cb.kernel
    def overwrite(fixed: cb.Const, out):
        value = cb.shared(1, int)
        if cb.UNIT_POS == 0:
            value[0] = 5
        cb.sync_cube()
        out[cb.UNIT_POS] = value[0]  # read
        cb.sync_cube() if fixed else cb.sync_plane()
        if cb.UNIT_POS == 40:
            value[0] = 6  # write

    twins(overwrite[1, 64], "race", ("read", 0, 0), ("write", 0, 40))


def test_global_memory_within_a_cube(twins):
    @cb.kernel
    def mirror(fixed: cb.Const, scratch, out):
        scratch[cb.ABSOLUTE_POS] = cb.ABSOLUTE_POS  # write
        if fixed:
            cb.sync_cube()
        out[cb.ABSOLUTE_POS] = scratch[cb.ABSOLUTE_POS ^ 63]  # read

    twins(mirror[4, 64], "race", ("write", 0, 63), ("read", 0, 0), arrays=(256, 256))


def test_a_barrier_does_not_order_two_cubes(twins):
    @cb.kernel
    def neighbour(fixed: cb.Const, scratch, out):
        scratch[cb.ABSOLUTE_POS] = cb.ABSOLUTE_POS  # write
        cb.sync_cube()
        out[cb.ABSOLUTE_POS] = scratch[cb.ABSOLUTE_POS ^ (1 if fixed else 64)]  # read

    twins(neighbour[4, 64], "race", ("write", 1, 0), ("read", 0, 0), arrays=(256, 256))


def test_cubes_add_to_one_total(twins):
    @cb.kernel
    def total(fixed: cb.Const, out):
        if cb.UNIT_POS == 3:
            if fixed:
                cb.atomic.add(out, 0, 1)
            else:
                out[0] += 1  # add

    twins(total[2, 8], "race", ("add", 0, 3), ("add", 1, 3))


def test_cubes_far_apart(twins):
    @cb.kernel
    def wrap(fixed: cb.Const, out):
        out[cb.ABSOLUTE_POS % (len(out) - (0 if fixed else 1))] = 1  # write

    twins(wrap[200, 1024], "race", ("write", 0, 0), ("write", 199, 1023), arrays=(204_800,))


def test_a_stencil_in_place(twins):
    @cb.kernel
    def smooth(fixed: cb.Const, x, out):
        i = cb.index()
        total = x[i] + x[i + 1]  # read
        (out if fixed else x)[i] = total  # write

    twins(smooth.over(99), "race", ("read", 0), ("write", 1), arrays=(100, 100))


def test_a_transpose_in_place(twins):
    @cb.kernel
    def transpose(fixed: cb.Const, x):
        i, j = cb.index(0), cb.index(1)
        if not fixed or i < j:
            upper, lower = x[i, j], x[j, i]  # read
            x[i, j], x[j, i] = lower, upper  # write

    def arrays():
        return [np.arange(16).reshape(4, 4)[::-1].T]

    error = twins(transpose.over((4, 4)), "race", ("read", 0, 1), ("write", 1, 0), arrays=arrays)
    assert error.index == (1, 0)


def test_a_histogram_without_atomics(twins):
    @cb.kernel
    def histogram(fixed: cb.Const, bins):
        key = cb.index() % 10
        if fixed:
            cb.atomic.add(bins, key, 1)
        else:
            bins[key] += 1  # add

    twins(histogram.over(11), "race", ("add", 0), ("add", 10))


def test_vectors_that_overlap(twins):
    @cb.kernel
    def fill(fixed: cb.Const, out):
        start = cb.index() * (4 if fixed else 3)
        cb.as_vectors(out[start : start + 4], 4)[0] = cb.splat(start, 4)  # write

    assert twins(fill.over(2), "race", ("write", 1), ("write", 0)).index == (3,)


def test_a_race_in_a_helper_shows_both_callers(twins):
    def put(x, i):
        x[i] = i  # write

    @cb.kernel
    def twice(fixed: cb.Const, out):
        put(out, 2 * cb.index())
        put(out, 2 * cb.index() + (1 if fixed else 2))

    error = twins(twice.over(4), "race", ("write", 1), ("write", 0))
    assert str(error).count("in twice") == 2


@cb.kernel
def copy(source, out):
    value = source[cb.index()]  # read
    out[cb.index()] = value + 1  # write


@pytest.mark.parametrize(
    ("racing", "apart", "units"),
    [
        (lambda x: (x[:-1], x[1:]), lambda x: (x, x), (1, 0)),
        (lambda x: (x[7::-1], x), lambda x: (x[::2], x[1::2]), (7, 0)),
        (lambda x: (x.view(np.uint8)[4:], x), lambda x: (x.view(np.uint8)[1::4], x), (0, 1)),
    ],
    ids=["shifted", "reversed", "other dtype"],
)
def test_arguments_that_overlap(racing, apart, units):
    copy.over(8)(*apart(np.zeros(16, np.int32)))
    with pytest.raises(cb.KernelError, match="source and out overlap") as caught:
        copy.over(8)(*racing(np.zeros(16, np.int32)))
    error = caught.value
    assert (error.kind, *error.other.unit, *error.unit) == ("race", *units)
    assert error.line == error.other.line + 1


def test_an_output_that_overlaps_itself():
    out = np.lib.stride_tricks.as_strided(np.zeros(1), (8,), (0,))
    with pytest.raises(cb.KernelError, match="race on out") as caught:
        copy.over(8)(np.zeros(8), out)
    assert (caught.value.other.unit, caught.value.unit) == ((7,), (0,))


def test_bins_are_cleared_while_others_count(twins):
    @cb.kernel
    def histogram(fixed: cb.Const, out):
        bins = cb.shared(8, int)
        if cb.UNIT_POS < 8:
            bins[cb.UNIT_POS] = 0  # clear
        if fixed:
            cb.sync_cube()
        cb.atomic.add(bins, cb.UNIT_POS % 8, 1)  # count
        cb.sync_cube()
        out[cb.UNIT_POS] = bins[cb.UNIT_POS % 8]

    twins(histogram[1, 64], "race", ("clear", 0, 0), ("count", 0, 8))


def test_a_plain_read_of_what_atomics_change(twins):
    @cb.kernel
    def largest(fixed: cb.Const, best):
        so_far = cb.atomic.load(best, 0) if fixed else best[0]  # peek
        if cb.index() > so_far:
            cb.atomic.max(best, 0, cb.index())  # raise

    error = twins(largest.over(50), "race", ("peek", 0), ("raise", 1))
    assert "both" in error.message


def test_a_plain_write_of_what_atomics_read(twins):
    @cb.kernel
    def flag(fixed: cb.Const, found):
        if cb.atomic.load(found, 0) == 0 and cb.index() == 7:  # peek
            if fixed:
                cb.atomic.store(found, 0, 1)
            else:
                found[0] = 1  # set

    twins(flag.over(50), "race", ("peek", 0), ("set", 7))


@pytest.mark.parametrize("missing", ["writer", "reader", "early", "late"])
def test_a_message_needs_a_fence_on_each_side(twins, missing):
    @cb.kernel
    def send(fixed: cb.Const, data, flag):
        if cb.CUBE_POS == 0:
            if missing == "early":
                cb.fence()
            data[0] = 42  # write
            if fixed or missing in ("reader", "late"):
                cb.fence()
            cb.atomic.store(flag, 0, 1)
        else:
            if missing == "late":
                cb.fence()
            while cb.atomic.load(flag, 0) == 0:
                pass
            if fixed or missing in ("writer", "early"):
                cb.fence()
            data[1] = data[0]  # read

    error = twins(send[2, 1], "race", ("write", 0, 0), ("read", 1, 0), arrays=(2, 1))
    assert "cb.fence()" in error.message


@pytest.mark.parametrize("missing", ["writer", "reader"])
def test_a_fence_covers_other_units_only_through_a_barrier(twins, missing):
    @cb.kernel
    def send(fixed: cb.Const, data, flag):
        if cb.CUBE_POS == 0:
            data[cb.UNIT_POS] = 42  # write
            if fixed or missing == "reader":
                cb.sync_cube()
            if cb.UNIT_POS == 0:
                cb.fence()
                cb.atomic.store(flag, 0, 1)
        else:
            if cb.UNIT_POS == 0:
                while cb.atomic.load(flag, 0) == 0:
                    pass
                cb.fence()
            if fixed or missing == "writer":
                cb.sync_cube()
            data[4 + cb.UNIT_POS] = data[cb.UNIT_POS]  # read

    twins(send[2, 4], "race", ("write", 0, 1), ("read", 1, 1), arrays=(8, 1))


def test_a_lock_is_released_too_soon(twins):
    @cb.kernel
    def count(fixed: cb.Const, total, lock):
        while cb.atomic.compare_exchange(lock, 0, 0, 1) != 0:
            pass
        cb.fence()
        seen = total[0]  # read
        if not fixed:
            cb.atomic.store(lock, 0, 0)
        total[0] = seen + 1  # write
        if fixed:
            cb.fence()
            cb.atomic.store(lock, 0, 0)

    twins(count[5, 1], "race", ("write", 0, 0), ("read", 1, 0), arrays=(1, 1))


def test_one_reader_among_many_does_not_fence(twins):
    @cb.kernel
    def reset(fixed: cb.Const, value, arrived):
        seen = value[0]  # read
        if fixed or cb.CUBE_POS != 2:
            cb.fence()
        if cb.atomic.add(arrived, 0, 1 + seen) == cb.CUBE_COUNT - 1:
            cb.fence()
            value[0] = 0  # write

    twins(reset[5, 1], "race", ("read", 2, 0), ("write", 4, 0), arrays=(1, 1))
