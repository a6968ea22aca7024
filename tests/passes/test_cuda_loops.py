"""CUDA's unrolled rounds and coarsened threads, on a simulator and on a GPU if there is one."""

import math
from dataclasses import replace
from random import Random

import numpy as np
import pytest

import cubelet as cb
from cubelet._passes.analysis.plans import Plan, forcing
from fuzz import load_loops
from fuzz.case import Failure
from fuzz.compare import compare
from support import simulated_cuda
from support.stages import inside, operations, stage

HAS_GPU = "cuda" in cb.devices()


@pytest.fixture(params=[simulated_cuda.NAME, *["cuda"] * HAS_GPU])
def gpu(request, monkeypatch):
    monkeypatch.setenv("CUBELET_CACHE", "0")
    with simulated_cuda.registered():
        yield request.param


def numbers(*shape, dtype=np.float32):
    return np.random.default_rng(len(shape)).normal(size=shape).astype(dtype)


def outcome(device, function, over, *arguments):
    """The arguments after a launch, and its fault's message."""
    copies, message = [np.copy(each) if np.ndim(each) else each for each in arguments], None
    try:
        with cb.use(device):
            cb.kernel(function).over(over)(*copies)
    except cb.KernelError as error:
        message = str(error)
    return copies, message


def assert_as_on_check(gpu, *launch):
    (found, message), (expected, fault) = outcome(gpu, *launch), outcome("check", *launch)
    assert message == fault
    for pair in zip(found, expected, strict=True):
        np.testing.assert_array_equal(*pair)
    return fault


def csr(starts, columns, values, x, y):
    row, total = cb.index(), 0.0
    for k in range(starts[row], starts[row + 1]):
        total += values[k] * x[columns[k]]
    y[row] = total


def sparse_matrix():
    """Rows of every length up to 30, which start at every alignment."""
    starts = np.cumsum(np.arange(-1, 31).clip(0), dtype=np.int32)
    columns = np.arange(starts[-1], dtype=np.int32) % 50
    return starts, columns, numbers(len(columns)), numbers(50), numbers(31)


@pytest.mark.parametrize("wrong", [(), (435,), (436, 440), (443, 449), (464,)])
def test_a_gather_in_any_round_reports_its_first_fault(gpu, wrong):
    arguments = sparse_matrix()
    arguments[1][list(wrong)] = wrong
    fault = assert_as_on_check(gpu, csr, 31, *arguments)
    assert f"index {wrong[0]} is out of bounds for `x`" in fault if wrong else fault is None


def test_a_round_of_gathers_has_wide_loads_and_one_test():
    text = stage("cleanup", csr, *sparse_matrix(), target="sm_90")
    found = operations(inside(text, "loop"))
    assert found.count("load") == 24 and found.count("if") == 1 and "require" not in found
    for checked in (True, False):
        code = stage("code", csr, *sparse_matrix(), target="sm_90", checked=checked)
        assert code.count("ld.global.nc.v4") == 4


def search(table, wanted, size, out):
    low, high = 0, size
    while low < high:
        middle = (low + high) // 2
        if table[middle] < wanted[cb.index()]:
            low = middle + 1
        else:
            high = middle
    out[cb.index()] = low


@pytest.mark.parametrize("size", [0, 40, 41])
def test_an_invariant_load_leaves_a_while_loop(gpu, size):
    arguments = np.arange(40.0), np.array([-1, 7.5, 99]), size, np.zeros(3, np.int32)
    assert bool(assert_as_on_check(gpu, search, 3, *arguments)) == (size > 40)
    found = operations(inside(stage("cleanup", search, *arguments, target="sm_90"), "loop"))
    assert found.count("load") == 1


def test_a_load_stays_behind_a_store_that_may_change_it(gpu):
    def recurrence(x, y):
        for k in range(1, x.shape[1]):
            x[cb.index(), k] += x[cb.index(), k - 1]
            y[cb.index(), k] *= 2

    assert_as_on_check(gpu, recurrence, 3, numbers(3, 45), numbers(3, 45))


def product(a, b, c):
    i, j = cb.index(0), cb.index(1)
    for k in range(a.shape[1]):
        c[i, j] += a[i, k] * b[k, j]


def stencil(u, out):
    i, j = cb.index(0), cb.index(1)
    if 0 < i < u.shape[0] - 1 and 0 < j < u.shape[1] - 1:
        out[i, j] = u[i - 1, j] + u[i + 1, j] + u[i, j - 1] - u[i, j]


@pytest.mark.parametrize("shape", [(1, 40), (11, 37), (24, 5)])
def test_coarsened_threads_cover_ragged_launches(gpu, shape):
    with forcing(Plan.COARSENED):
        factors = numbers(shape[0], 21), numbers(21, shape[1])
        assert_as_on_check(gpu, product, shape, *factors, numbers(*shape))
        assert_as_on_check(gpu, stencil, shape, numbers(*shape), numbers(*shape))


def test_a_coarsened_thread_names_the_unit_that_faults(gpu):
    def take(x, at, out):
        i, j = cb.index(0), cb.index(1)
        out[i, j] = x[at[i, j]]

    at = np.zeros((16, 33), np.int32)
    at[6, 20] = 9
    with forcing(Plan.COARSENED):
        assert "(6, 20)" in assert_as_on_check(gpu, take, at.shape, numbers(9), at, numbers(16, 33))


def test_rows_of_a_product_share_loads_and_keep_their_sums_in_registers():
    arrays = [numbers(64, 64) for _ in range(3)]
    text = stage("layout", product, *arrays, over=(64, 64), target="sm_90")
    found = operations(inside(text, "loop"))
    assert (found.count("load"), found.count("fma"), found.count("store")) == (5, 4, 0)


def test_exponentials_that_share_a_branch_keep_their_bits(gpu):
    def exponentials(x, out):
        for k in range(x.shape[1]):
            out[cb.index(), k] = math.exp(x[cb.index(), k])

    x = numbers(130, 37)
    x[64:, ::5] *= 70
    x[-1, :3] = np.nan, np.inf, -np.inf
    assert_as_on_check(gpu, exponentials, 130, x, x)
    assert "warp_ballot" in stage("cleanup", exponentials, x, x.copy(), target="sm_90")


def test_divisions_by_one_number_keep_their_bits(gpu):
    def scale(x, divisors):
        i = cb.index()
        for k in range(x.shape[1]):
            x[i, k] /= divisors[i]

    generator = np.random.default_rng(0)
    # Significands of nearly all ones make the first guess worst.
    x, divisors = (
        np.float32(
            2 - generator.integers(1, 1 << 23, shape) // 10 ** (np.arange(shape[-1]) % 7) / 2**23
        )
        for shape in ((640, 64), (640,))
    )
    x[512:] *= np.float32(2.0) ** generator.integers(-140, 126, (128, 1))
    divisors[576:] *= np.float32(2.0) ** generator.integers(-140, 126, 64)
    x[0, :4], divisors[64:68] = (0, -0.0, np.inf, np.nan), (0, -1, np.inf, np.nan)
    assert_as_on_check(gpu, scale, 640, x, divisors)
    assert "fma" in stage("cleanup", scale, x, divisors, target="sm_90")


def test_a_cube_that_strides_along_small_elements_prefetches():
    def row(x, out):
        for j in range(cb.UNIT_POS, len(x), cb.CUBE_DIM):
            out[j] = x[j]

    arrays = numbers(9, dtype=np.float16), numbers(9)
    assert "prefetch.global.L2" in stage("code", row, *arrays, cubes=(1, 64), target="sm_90")


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_warp_combines_its_updates_of_one_float(gpu, dtype):
    def totals(x, sums, peak):
        i, j = cb.index(0), cb.index(1)
        cb.atomic.sub(sums, i, x[i, j])
        if i or j % 7:
            cb.atomic.max(peak, 0, x[i, j])

    def ticket(sums, out):
        out[cb.index()] = cb.atomic.add(sums, 0, 1)

    x = np.round(numbers(9, 150, dtype=dtype) * 100)  # whose sums are exact in any order
    arguments = x, np.zeros(9, dtype), np.zeros(1, dtype)
    assert_as_on_check(gpu, totals, x.shape, *arguments)
    assert "shfl" in stage("code", totals, *arguments, over=x.shape, target="sm_90")
    assert "shfl" not in stage("code", ticket, x[0], x[1], target="sm_90")


@pytest.mark.parametrize("size", [12, 13])
def test_a_triangular_nest_keeps_its_local_array_in_registers(gpu, size):
    def tree(x):
        values = cb.local(12, cb.f32)
        for k in range(12):
            values[k] = x[cb.index()] * k
        for level in range(size - 1, 0, -1):
            for k in range(level):
                if values[k] > 0:
                    values[k] += values[k + 1]
        x[cb.index()] = values[0] + values[5]

    assert bool(assert_as_on_check(gpu, tree, 1, np.ones(1, np.float32))) == (size > 12)
    assert ".local" not in stage("code", tree, numbers(1), target="sm_90")


def padded(x, weights, out):
    i, j, total = cb.index(0), cb.index(1), 0.0
    for a in range(len(weights)):
        for b in range(-1, weights.shape[1] - 1):
            u, v = i + 2 * a - 1, j - b
            if u < 0 or u >= len(x):
                continue
            if 0 <= v < x.shape[1]:
                total += x[u, v] * weights[a, b + 1]
    out[i, j] = total


@pytest.mark.parametrize("plan", [None, Plan.COARSENED])
def test_the_interior_needs_no_tests_for_the_edge(gpu, plan):
    arguments = numbers(19, 200), numbers(3, 5), numbers(19, 200)
    with forcing(plan):
        assert_as_on_check(gpu, padded, (19, 200), *arguments)
    text = stage("layout", padded, *arguments, over=(19, 200), target="sm_90")
    taps = operations(inside(inside(text, "loop"), "loop"))
    assert taps.count("load") == 5 and "if" not in taps


def test_a_window_round_the_index_has_a_constant_length(device):
    def window(x, out):
        for k in range(cb.index() + 1, cb.index() + 6, 2):
            out[cb.index()] += x[k]

    assert "loop" not in operations(stage("hoist", window, numbers(14), numbers(9)))
    assert assert_as_on_check(device.name, window, 9, numbers(14), numbers(9)) is None


def test_a_clamped_index_is_tested_ahead_of_its_loop(device):
    def blur(x, last, start, out):
        for k in range(start, start + len(out)):
            out[cb.index()] += x[min(max(k + cb.index(), 0), last)]

    x, out = numbers(9), numbers(5)
    assert "require" not in inside(stage("early_checks", blur, x, 8, 0, out), "loop")
    for last, start, faults in ((8, 4, False), (20, -2, False), (20, 1, True)):
        assert bool(assert_as_on_check(device.name, blur, 5, x, last, start, out)) == faults


@pytest.mark.sampled
@pytest.mark.parametrize("plan", [None, Plan.ROUNDS, Plan.COARSENED])
@pytest.mark.parametrize("seed", range(20))
def test_random_loops(gpu, seed, plan):
    result = compare(replace(load_loops.generate(Random(seed)), plan=plan), (gpu,))
    assert not isinstance(result, Failure), result.detail


def test_narrow_accesses_have_a_remark_with_the_cure():
    def row(x):
        for j in range(cb.UNIT_POS, len(x), cb.CUBE_DIM):
            x[j] += 1

    def cured(x):
        row(cb.as_vectors(x, 8))

    def plain(x):
        x[cb.index()] += 1

    def narrow(launch, x):
        remarks = launch.compile(x, target="sm_90").remarks
        return " ".join(each.message for each in remarks if each.kind == "narrow")

    x = np.zeros(64, np.float16)
    assert "cb.as_vectors(x, 8)" in narrow(cb.kernel(row)[1, 32], x)
    assert "Align or pad" in narrow(cb.kernel(plain).over(63), x[1:])
    assert not narrow(cb.kernel(cured)[1, 32], x) and not narrow(cb.kernel(plain).over(64), x)
