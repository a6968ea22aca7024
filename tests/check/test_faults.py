"""Kernels with a bug other than a race, each with its corrected twin."""

import numpy as np
import pytest

import cubelet as cb


def test_the_tail_of_a_tile_is_never_filled(twins):
    @cb.kernel
    def total(fixed: cb.Const, x, out):
        tile = cb.shared(64, int)
        if cb.ABSOLUTE_POS < len(x):
            tile[cb.UNIT_POS] = x[cb.ABSOLUTE_POS]
        elif fixed:
            tile[cb.UNIT_POS] = 0
        cb.sync_cube()
        if cb.UNIT_POS == 0:
            out[cb.CUBE_POS] = sum(tile)  # read

    error = twins(total[2, 64], "uninitialized", ("read", 1, 0), arrays=(100, 2))
    assert (error.index, error.shape) == ((36,), (64,))


def test_arrays_made_in_one_statement_keep_their_names():
    @cb.kernel
    def copy():
        first, (second, unit) = cb.shared(1, int), (cb.shared(1, int), cb.UNIT_POS)
        first[unit] = second[unit]

    with cb.use("check"), pytest.raises(cb.KernelError, match=r"reads second\[0\]"):
        copy[1, 1]()


def test_shared_bins_are_never_cleared(twins):
    @cb.kernel
    def histogram(fixed: cb.Const, out):
        bins = cb.shared(8, int)
        if fixed:
            cb.atomic.store(bins, cb.UNIT_POS, 0)
        cb.sync_cube()
        cb.atomic.add(bins, cb.UNIT_POS // 2, 1)  # count

    twins(histogram[1, 8], "uninitialized", ("count", 0, 0))


def test_only_the_first_cube_fills_its_shared_memory(twins):
    @cb.kernel
    def spread(fixed: cb.Const, out):
        value = cb.shared(1, int)
        if (cb.UNIT_POS if fixed else cb.ABSOLUTE_POS) == 0:
            value[0] = 7
        cb.sync_cube()
        out[cb.ABSOLUTE_POS] = value[0]  # read

    twins(spread[2, 8], "uninitialized", ("read", 1, 0))


def test_one_lane_of_a_shared_vector_is_never_filled(twins):
    @cb.kernel
    def pixel(fixed: cb.Const, out):
        channels = cb.shared(4, int)
        for channel in range(4 if fixed else 3):
            channels[channel] = channel
        out[0] = cb.as_vectors(channels, 4)[0].sum()  # read

    assert twins(pixel[1, 1], "uninitialized", ("read", 0, 0)).index == (3,)


def test_a_barrier_under_a_bounds_test(twins):
    @cb.kernel
    def guarded(fixed: cb.Const, out):
        if fixed and cb.ABSOLUTE_POS >= len(out):
            return
        if cb.ABSOLUTE_POS < len(out):
            cb.sync_cube()  # wait
            out[cb.ABSOLUTE_POS] = 1

    error = twins(guarded[2, 64], "barrier", ("wait", 1, 0), arrays=(100,))
    assert "but unit (36, 0, 0) of cube (1, 0, 0)" in error.message


def test_each_branch_has_its_own_barrier(twins):
    @cb.kernel
    def halves(fixed: cb.Const, out):
        if (cb.CUBE_POS if fixed else cb.UNIT_POS) % 2:
            cb.sync_cube()  # wait
        else:
            cb.sync_cube()

    assert "but unit (0, 0, 0)" in twins(halves[2, 8], "barrier", ("wait", 0, 1)).message


def test_a_vote_in_a_loop_that_units_leave_at_different_times(twins):
    @cb.kernel
    def strided(fixed: cb.Const, out):
        for start in range(0 if fixed else cb.UNIT_POS, 20, 8):
            out[cb.UNIT_POS] += cb.sync_count(start > 3)  # wait

    assert "but unit (4, 0, 0)" in twins(strided[1, 8], "barrier", ("wait", 0, 0)).message


def test_a_unit_skips_a_barrier_by_continue(twins):
    @cb.kernel
    def skip(fixed: cb.Const, out):
        for step in range(4):
            if step == (2 if fixed else cb.UNIT_POS):
                continue
            cb.sync_cube()  # wait

    assert "but unit (0, 0, 0)" in twins(skip[1, 8], "barrier", ("wait", 0, 1)).message


def test_half_a_plane_reaches_its_barrier(twins):
    @cb.kernel
    def half(fixed: cb.Const, out):
        if cb.UNIT_POS < (32 if fixed else 48):
            cb.sync_plane()  # wait

    assert "but unit (48, 0, 0)" in twins(half[1, 64], "barrier", ("wait", 0, 32)).message


def test_a_unit_spins_for_another_of_its_cube(twins):
    @cb.kernel
    def handshake(fixed: cb.Const, flag):
        if cb.UNIT_POS == 0 and not fixed:
            while cb.atomic.load(flag, 0) == 0:  # spin
                pass
        if cb.UNIT_POS == 40:
            cb.atomic.store(flag, 0, 1)
        cb.sync_cube()

    assert "deadlock" in twins(handshake[1, 64], "barrier", ("spin", 0, 0)).message


def test_all_units_of_a_cube_take_one_lock(twins):
    @cb.kernel
    def locked(fixed: cb.Const, lock):
        if not fixed or cb.UNIT_POS == 0:
            while cb.atomic.exchange(lock, 0, 1) != 0:  # spin
                pass
            cb.atomic.store(lock, 0, 0)

    twins(locked[3, 8], "barrier", ("spin", 0, 1))


def test_a_barrier_over_the_whole_launch(twins):
    @cb.kernel
    def meet(fixed: cb.Const, arrived):
        ticket = cb.atomic.add(arrived, 0, 1)
        while cb.atomic.load(arrived, 0) < (ticket if fixed else cb.CUBE_COUNT):  # spin
            pass

    twins(meet[4, 1], "barrier", ("spin", 0, 0))


@pytest.mark.parametrize("how", ["variable", "array", "atomic", "report", "back off", "in turn"])
def test_a_spin_loop_that_counts_its_tries(twins, how):
    @cb.kernel
    def wait(fixed: cb.Const, flags, counts):
        if fixed:
            cb.atomic.store(flags, 0, 1)
        tries, which, delay = 0, 0, 1
        while cb.atomic.load(flags, which) == 0:  # spin
            tries += 1
            if how == "array":
                counts[1] += 1
            elif how == "atomic":
                cb.atomic.add(counts, 1, 1)
            elif how == "report" and tries % 100 == 0:
                print("still waiting")
            elif how == "back off":
                delay = min(2 * delay, 4)
                for _ in range(delay):
                    tries += 1
            elif how == "in turn":
                which = (which + 1) % 3
        counts[0] = tries

    twins(wait[1, 1], "barrier", ("spin", 0, 0), arrays=(3, 2))


def test_a_loop_forgets_to_advance(twins):
    @cb.kernel
    def total(fixed: cb.Const, out):
        k, result = 0, 0.0
        while k < cb.index():  # loop
            result += 1
            if fixed:
                k += 1
        out[cb.index()] = int(result)

    assert "never ends" in twins(total.over(4), "barrier", ("loop", 1)).message


def test_a_flat_index_overflows(twins):
    @cb.kernel
    def flatten(fixed: cb.Const, out):
        row = cb.i64(cb.index()) if fixed else cb.index()
        out[cb.index()] = row * 100_000_000 % 7  # multiply

    error = twins(flatten.over(30), "overflow", ("multiply", 22))
    assert "22 * 100000000 overflows" in error.message


def test_a_midpoint_overflows(twins):
    @cb.kernel
    def middle(fixed: cb.Const, out):
        low, high = cb.index(), 2**31 - 3
        out[low] = low + (high - low) // 2 if fixed else (low + high) // 2  # add

    twins(middle.over(8), "overflow", ("add", 3))


def test_a_hash_relies_on_int_wrapping(twins):
    @cb.kernel
    def mix(fixed: cb.Const, out):
        state = cb.i32(cb.index()) if fixed else cb.index()
        for _ in range(8):
            state = state * 31 + 7  # mix
        out[cb.index()] = state

    twins(mix.over(1), "overflow", ("mix", 0))


@pytest.mark.parametrize("bits", [32, 64])
@pytest.mark.parametrize(
    "text",
    [
        "a + b",
        "a - b",
        "a * b",
        "a // (b | 1)",
        "-a",
        "abs(a)",
        "a << (b & 63)",
        "a ** (b & 3)",
        "sum((a, b))",
        "divmod(a, b | 1)[0]",
        "a * b if -9 < a < 9 and -9 < b < 9 else 0",
        "-9 < a < 9 and a * 100 > 0",
    ],
)
def test_overflow_is_reported_exactly_when_python_differs(text, bits):
    source = f"def run(out, a, b):\n    out[0] = {text}"
    launch = cb.from_source(source, "run").with_options(int_bits=bits).over(1)
    top, out = 2 ** (bits - 1), np.zeros(1, np.int64)
    edges = [-top, 1 - top, -top // 2, -1, 0, 1, 2, int(top**0.5), int(top**0.5) + 1, top - 1]
    for a in edges:
        for b in edges:
            if -top <= (exact := eval(text)) < top:
                launch(out, a, b)
                assert out[0] == exact
            else:
                with pytest.raises(cb.KernelError, match="overflows int"):
                    launch(out, a, b)


@pytest.mark.parametrize(
    ("total", "unit"),
    [
        (cb.plane.sum, 0),
        (cb.plane.prod, 0),
        (cb.plane.inclusive_sum, 3),
        (cb.plane.exclusive_sum, 4),
        (lambda value: cb.splat(value, 4).sum(), 0),
    ],
)
def test_a_total_of_ints_overflows(total, unit):
    @cb.kernel
    def run(out, value):
        out[cb.UNIT_POS] = total(value)

    out = np.zeros(8, np.int32)
    run[1, 8](out, -3)
    run[1, 8](out, np.int32(2**29))
    with pytest.raises(cb.KernelError, match="overflows int") as caught:
        run[1, 8](out, 2**29)
    assert caught.value.unit == (unit, 0, 0)


def test_bounds_are_checked_whatever_the_option(twins):
    @cb.kernel(checked=False)
    def fill(fixed: cb.Const, out):
        if not fixed or cb.ABSOLUTE_POS < len(out):
            out[cb.ABSOLUTE_POS] = 1  # write

    error = twins(fill[2, 64], "bounds", ("write", 1, 36), arrays=(100,))
    assert (error.index, error.shape) == ((100,), (100,))


def test_division_is_checked_whatever_the_option(twins):
    @cb.kernel(checked=False)
    def share(fixed: cb.Const, out):
        out[cb.index()] = 60 // (cb.index() + (1 if fixed else 0))  # divide

    twins(share.over(4), "zero_division", ("divide", 0))


@pytest.mark.parametrize(
    ("name", "kind", "place"),
    [("check:16", "bounds", ("store", 0, 64)), ("check:64", "uninitialized", ("read", 0, 0))],
)
def test_a_reduction_assumes_planes_of_32(twins, name, kind, place):
    @cb.kernel
    def total(fixed: cb.Const, out):
        partial = cb.shared(cb.PLANE_COUNT if fixed else cb.CUBE_DIM // 32, int)
        mine = cb.plane.sum(cb.UNIT_POS)
        if cb.UNIT_POS_IN_PLANE == 0:
            partial[cb.PLANE_POS] = mine  # store
        cb.sync_cube()
        if cb.UNIT_POS == 0:
            out[0] = sum(partial)  # read

    total[1, 128](False, np.zeros(1, np.int32))
    twins(total[1, 128], kind, place, device=name)


def test_an_exchange_assumes_planes_of_32(twins):
    @cb.kernel
    def exchange(fixed: cb.Const, out):
        tile = cb.shared(64, int)
        tile[cb.UNIT_POS] = cb.UNIT_POS  # fill
        cb.sync_cube() if fixed else cb.sync_plane()
        out[cb.UNIT_POS] = tile[cb.UNIT_POS ^ 16]  # use

    exchange[1, 64](False, np.zeros(64, np.int32))
    twins(exchange[1, 64], "race", ("fill", 0, 16), ("use", 0, 0), device="check:8")
