"""Atomics that the CPU does without locks, in place or on each thread's copy of an array."""

import mmap
import os
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import cubelet as cb
from cubelet._passes.analysis.plans import Plan, forcing
from cubelet._targets.cpu.device.ownership import is_private

posix = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork and signals")
PLANS = None, Plan.PRIVATE_COPIES, Plan.LOCKED_ATOMICS

SCATTER = """
    @cb.kernel
    def scatter(at, out):
        cb.atomic.add(out, at[cb.index()], 1)

    def indices(count, bins):
        return np.random.default_rng(0).integers(0, bins, count).astype(np.int32)
"""


@pytest.fixture(autouse=True)
def on_the_cpu(monkeypatch):
    monkeypatch.setenv("CUBELET_CACHE", "0")
    with cb.use("cpu"):
        yield


def shared_array(count, dtype):
    return np.frombuffer(mmap.mmap(-1, count * np.dtype(dtype).itemsize), dtype)


def scatter(at, out):
    cb.atomic.add(out, at[cb.index()], 1)


@pytest.mark.sampled
@pytest.mark.parametrize("plan", PLANS)
@pytest.mark.parametrize("is_shared", [False, True])
@pytest.mark.parametrize(
    ("name", "ufunc", "dtype"),
    [
        ("add", np.add, np.float32),
        ("sub", np.subtract, np.float64),
        ("min", np.minimum, np.float32),
        ("max", np.maximum, np.float64),
        ("sub", np.subtract, np.uint16),
        ("min", np.minimum, np.uint64),
        ("max", np.maximum, np.int16),
        ("and_", np.bitwise_and, np.uint32),
        ("or_", np.bitwise_or, np.int64),
        ("xor", np.bitwise_xor, np.int32),
    ],
)
def test_every_update_reaches_a_strided_array(name, ufunc, dtype, is_shared, plan):
    update = getattr(cb.atomic, name)

    def kernel(at, amounts, out):
        i, j = cb.index(0), cb.index(1)
        update(out, (at[i], j), amounts[i, j])
        update(out, (at[j], i % 37), amounts[i, j])
        if amounts[i, j] > 50:
            update(out, (3, 5), amounts[i, j])

    rng = np.random.default_rng(1)
    memory = shared_array(6000, dtype) if is_shared else np.empty(6000, dtype)
    memory[:] = rng.integers(0, 100, len(memory))
    expected = memory.copy()
    out, wanted = (each.reshape(120, 50)[::-3, 3:40] for each in (memory, expected))
    at, amounts = rng.integers(0, 30, 3000), rng.integers(0, 100, (3000, 37)).astype(dtype)
    with forcing(plan):
        cb.kernel(kernel).over(amounts.shape)(at, amounts, out)
    i, j = np.indices(amounts.shape)
    ufunc.at(wanted, (at[i], j), amounts)
    ufunc.at(wanted, (at[j], i % 37), amounts)
    ufunc.at(wanted[3], np.full((amounts > 50).sum(), 5), amounts[amounts > 50])
    np.testing.assert_array_equal(memory, expected)


@pytest.mark.parametrize("plan", PLANS[:2])
def test_zeros_and_nans_are_merged_as_they_are_added(plan):
    def kernel(amounts, sums, differences, greatest):
        i = cb.index()
        cb.atomic.add(sums, i // 2, amounts[i])
        cb.atomic.sub(differences, i // 2, amounts[i])
        cb.atomic.max(greatest, i // 2, amounts[i])

    amounts = np.array([-0.0, -0.0, 0.0, 0.0, -0.0, 0.0, np.nan, 1] * 16, np.float32)
    found = np.full((3, 70), -0.0, np.float32)
    with forcing(plan):
        cb.kernel(kernel).over(len(amounts))(amounts, *found)
    rows = [-0.0, 0.0, 0.0, np.nan], [0.0, -0.0, 0.0, np.nan], [-0.0, 0.0, 0.0, np.nan]
    expected = np.array([row * 16 + [-0.0] * 6 for row in rows], np.float32)
    np.testing.assert_array_equal(found, expected)
    assert (np.signbit(found) == np.signbit(expected))[~np.isnan(expected)].all()


def test_overlapping_targets_and_a_fault():
    def kernel(at, first, second):
        cb.atomic.add(first, at[cb.index()], 1)
        cb.atomic.add(second, at[cb.index()], 2)

    at, out = np.arange(100_000) % 1000, np.zeros(1001)
    at[-1] = 1000
    with forcing(Plan.PRIVATE_COPIES), pytest.raises(cb.KernelError, match="index 1000"):
        cb.kernel(kernel).over(len(at))(at, out[1:], out[:-1])
    counts = np.bincount(at[:-1])
    np.testing.assert_array_equal(out, np.r_[0, counts] + np.r_[2 * counts, 0])


def test_a_gang_draws_distinct_places_with_one_atomic():
    @cb.kernel
    def expand(lengths, used, starts):
        i = cb.index()
        if lengths[i] > 0:
            starts[i] = cb.atomic.add(used, 0, lengths[i])

    lengths = np.random.default_rng(2).integers(0, 4, 100_001).astype(np.int32)
    used, starts = np.zeros(1, np.int32), np.zeros_like(lengths)
    expand.over(len(lengths))(lengths, used, starts)
    order = np.argsort(starts[lengths > 0])
    ends = np.cumsum(lengths[lengths > 0][order])
    assert starts[lengths > 0][order].tolist() == [0, *ends[:-1]] and used[0] == ends[-1]


def test_only_known_allocations_are_private(tmp_path):
    assert is_private(np.zeros((4, 4)).T[1:]) and is_private(cb.zeros(4, cb.f32, device="cpu"))
    mapped = np.memmap(tmp_path / "array", np.int32, "w+", shape=4)
    for array in (shared_array(4, np.int32), mapped):
        assert not any(map(is_private, (array, np.asarray(array)[1:], cb.asarray(array))))


def test_launches_of_several_threads_lose_no_update():
    @cb.kernel
    def draw(out, drawn):
        drawn[cb.index()] = cb.atomic.add(out, cb.index() % 8, 1)
        cb.fence()

    kernel, out = cb.kernel(scatter), np.zeros(50_000, np.int32)
    at = np.arange(200_000) % 8

    def work(number):
        for _ in range(40):
            if number == 0:
                draw.over(len(at))(out, np.empty_like(at))
            else:
                kernel.over(len(at))(at, out[: 8 if number % 2 else None])

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert out[:9].tolist() == [25_000 * 160] * 8 + [0]


@posix
def test_launches_of_several_processes_lose_no_update(script):
    source = """
    import mmap, os
    at, out = indices(200_000, 8), np.frombuffer(mmap.mmap(-1, 32), np.int32)
    for _ in range(3):  # The fast launch path first learns from a private array.
        scatter.over(len(at))(at, np.zeros(8, np.int32))
    child = os.fork()
    for _ in range(300):
        scatter.over(len(at))(at, out)
    if not child:
        os._exit(0)
    os.wait()
    print((out == 600 * np.bincount(at)).all())
    """
    assert script(SCATTER + source, CUBELET_THREADS="1") == "True\n"


def test_many_threads_on_arrays_of_every_size_and_in_a_graph(script):
    source = """
    for count, bins in [(3, 1), (1_000_000, 3), (2_000_000, 100_000), (300_000, 5_000_000)]:
        at, out = indices(count, bins), np.zeros(bins, np.float32)
        with cb.capture() as graph:
            scatter.over(count)(at, out)
        for _ in range(3):
            scatter.over(count)(at, out)
            graph.replay()
        print((out == 6 * np.bincount(at, minlength=bins)).all())
    cb.release_memory()
    """
    assert script(SCATTER + source, CUBELET_THREADS="12") == "True\n" * 4


@posix
def test_an_endless_owner_gives_way_to_threads_and_signal_handlers(script):
    source = """
    import signal, threading

    @cb.kernel
    def endless(out):
        cb.atomic.add(out, 0, 1)

    def meanwhile():
        while not out[0]:
            pass
        scatter.over(5)(at, out)
        signal.raise_signal(signal.SIGINT)

    def handler(*_):
        scatter.over(5)(at, out)
        raise KeyboardInterrupt

    at, out = np.ones(5, np.int32), np.zeros(2, np.int64)
    scatter.over(5)(at, out)
    signal.signal(signal.SIGINT, handler)
    threading.Thread(target=meanwhile, daemon=True).start()
    try:
        endless[(2**30, 2**20), 1](out)
    except KeyboardInterrupt:
        print(out[1])
    """
    assert script(SCATTER + source, CUBELET_THREADS="2") == "15\n"


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on the address space")
def test_atomics_are_locked_when_there_is_no_memory_for_copies(script):
    source = """
    import resource
    from cubelet._passes.analysis.plans import Plan, forcing

    at, out = indices(100_000, 1000), np.zeros(8_000_000, np.float32)
    with forcing(Plan.PRIVATE_COPIES):
        for _ in range(3):
            scatter.over(len(at))(at, np.zeros(1000, np.float32))
        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + 8_000_000, -1))
        scatter.over(len(at))(at, out)
    print((out[:1000] == np.bincount(at)).all())
    """
    assert script(SCATTER + source, CUBELET_THREADS="2", CUBELET_CACHE="0") == "True\n"


def reads(x, y):
    cb.atomic.add(x, cb.index(), 1)
    y[0] = x[0]


def uses(x, y):
    y[cb.index()] = cb.atomic.add(x, cb.index(), 1)


def mixes(x, y):
    cb.atomic.add(x, cb.index(), 1)
    cb.atomic.max(x, cb.index(), 1)


def waits(x, y):
    cb.atomic.add(x, 0, 1)
    while cb.atomic.load(y, 0) == 0:
        pass


def commutes(x, y):
    cb.atomic.add(x, cb.index(), 1)
    cb.atomic.sub(x, 0, 1)


@pytest.mark.parametrize(
    ("function", "dtype", "causes"),
    [
        (reads, np.int32, ["also accesses"]),
        (uses, np.int32, ["old value"]),
        (mixes, np.int32, ["commute"] * 2),
        (waits, np.int32, ["may wait"]),
        (commutes, np.float16, ["16-bit"] * 2),
        (commutes, np.float32, []),
    ],
)
def test_an_atomic_that_stays_locked_has_a_remark(function, dtype, causes):
    compiled = cb.kernel(function).over(8).compile(np.zeros(8, dtype), np.zeros(8, dtype))
    messages = [remark.message for remark in compiled.remarks if remark.kind == "atomic"]
    assert len(messages) == len(causes) and all(map(str.__contains__, messages, causes))


def test_running_totals_follow_the_row():
    @cb.kernel
    def rows(x, sums, peaks):
        i, j = cb.index(0), cb.index(1)
        cb.atomic.sub(sums, i, x[i, j])
        if i % 3 == 0:
            cb.atomic.max(peaks, i // 2, x[i, j])

    x = np.random.default_rng(3).integers(-99, 0, (400, 101)).astype(np.float32)
    sums, peaks = np.zeros(400, np.float32), np.full(200, -500, np.float32)
    rows.over(x.shape)(x, sums, peaks)
    expected = np.full(200, -500, np.float32)
    expected[np.arange(0, 400, 3) // 2] = x[::3].max(axis=1)
    assert (sums == -x.sum(axis=1)).all() and (peaks == expected).all()


@pytest.mark.parametrize("plan", [None, Plan.LOCKED_ATOMICS])
def test_updates_that_wait_for_each_other_are_done_before_a_read(plan):
    def kernel(places, rows, seen):
        i = cb.index()
        for k in cb.unroll(range(3)):
            cb.atomic.add(rows, (places[i], k), i + k)
            cb.atomic.max(rows, (places[i], 2 - k), 50)
        seen[i] = rows[places[i], 2]

    places, seen = np.random.default_rng(4).permutation(100), np.zeros(100, np.int32)
    with forcing(plan):
        cb.kernel(kernel).over(100)(places, np.zeros((100, 3), np.int32), seen)
    assert seen.tolist() == [50 + i + 2 for i in range(100)]
