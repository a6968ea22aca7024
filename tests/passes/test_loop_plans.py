"""The CPU's plans for loops: which one a loop gets, and that each gives the results of `check`."""

import math

import numpy as np
import pytest

import cubelet as cb
from cubelet._codegen.llvm import toolchain
from cubelet._passes.analysis.plans import Plan, forcing
from support.processors import PROCESSORS
from support.stages import inside, operations, stage

RNG = np.random.default_rng(0)


def floats(*shape, dtype=np.float32):
    return RNG.normal(size=shape).astype(dtype)


def agree(function, over, *arguments, plan=None, **options):
    """Run on `check` and `cpu`, compare every array bit for bit, and give the faults."""
    results, faults = [], []
    for device in ("check", "cpu"):
        copies = [each.copy() if isinstance(each, np.ndarray) else each for each in arguments]
        try:
            with cb.use(device), forcing(plan if device == "cpu" else None):
                cb.kernel(**options)(function).over(over)(*copies)
        except cb.KernelError as error:
            faults.append((error.line, error.unit, error.index))
        results.append([each.tobytes() for each in copies if isinstance(each, np.ndarray)])
    assert results[0] == results[1]
    return faults


def usual_code(function, *arguments, over=64, **options):
    return stage("cleanup", function, *arguments, over=over, checked=False, **options)


def row_sums(a, x, y):
    i = cb.index()
    total = 0.0
    for k in range(a.shape[1]):
        total += a[i, k] * x[k]
    y[i] = total


def smooth_rows(a, b):
    i = cb.index()
    for k in range(1, a.shape[1] - 1):
        if a[i, k] > 0:
            b[i, k] = a[i, k - 1] + a[i, k + 1]
        else:
            b[i, k] = a[i, k]


def sparse_product(starts, columns, values, x, y):
    i = cb.index()
    total = 0.0
    for k in range(starts[i], starts[i + 1]):
        total += values[k] * x[columns[k]]
    y[i] = total


def sparse_arguments(lengths):
    starts = np.cumsum([0, *lengths], dtype=np.int32)
    columns = RNG.integers(0, 50, starts[-1], np.int32)
    return starts, columns, floats(starts[-1]), floats(50), floats(len(lengths))


def distances(x, y, out):
    i, j = cb.index(0), cb.index(1)
    total = 0.0
    for k in range(x.shape[1]):
        total += (x[i, k] - y[j, k]) ** 2
    out[i, j] = math.sqrt(total)


def test_a_sum_in_order_runs_on_transposed_blocks():
    names = operations(usual_code(row_sums, floats(64, 50), floats(50), floats(64)))
    assert "load_square" in names


@pytest.mark.parametrize("dtype", [np.uint8, np.float32, np.float64])
def test_squares_cover_every_length(dtype):
    kernel, a, x = cb.kernel(row_sums), abs(floats(21, 90) * 9).astype(dtype), floats(90)
    for n in (1, 7, 8, 16, 17, 48, 63):
        found, expected = np.zeros((2, 21), np.result_type(dtype, np.float32))
        kernel.over(21)(a[:, 3 : 3 + n], x, found)
        with cb.use("check"):
            kernel.over(21)(a[:, 3 : 3 + n], x, expected)
        np.testing.assert_array_equal(found, expected)


def test_fast_math_sums_along_the_row():
    a, x, y = floats(37, 70), floats(70), floats(37)
    names = operations(usual_code(row_sums, a, x, y, fast_math=True))
    assert "reduce" in names and not {"load_square", "gather"} & set(names)
    cb.kernel(fast_math=True)(row_sums).over(37)(a, x, y)
    np.testing.assert_allclose(y, a @ x, atol=1e-4)


def test_independent_iterations_run_along_the_row():
    text = usual_code(smooth_rows, floats(64, 50), floats(64, 50))
    assert not {"load_rows", "gather", "scatter"} & set(operations(text)) and "f32x" in text


def test_both_sides_of_a_branch_share_one_early_test_and_one_store():
    text = stage("layout", smooth_rows, floats(64, 50), floats(64, 50))
    usual = operations(inside(text, "if"))
    assert usual.count("store") == 1
    expected, found = agree(smooth_rows, 1, np.ones((1, 50), "f4"), floats(1, 48))
    assert found == expected


def test_a_while_that_counts_is_a_range():
    def scale(a, b):
        i, k = cb.index(), 0
        while k < a.shape[1]:
            b[i, k] = 2 * a[i, k]
            k += 1

    arguments = floats(64, 50), floats(64, 50)
    assert not cb.kernel(scale).over(64).compile(*arguments).remarks
    assert not agree(scale, 64, *arguments)


def test_a_loop_that_all_units_share_is_vectorised():
    def double(x):
        for k in range(len(x)):
            x[k] *= 2

    assert "f32x" in usual_code(double, floats(100), over=1)
    assert not agree(double, 1, floats(100)) and not agree(double, (), floats(7))


def test_a_sparse_product_runs_unit_by_unit():
    assert "gather" not in operations(usual_code(sparse_product, *sparse_arguments([3] * 64)))


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_transposed_blocks_cover_every_length(dtype):
    def running_sums(a, b, n):
        i = cb.index()
        total = a[i, 0]
        for k in range(n):
            total += a[i, k]
            b[i, k] = total

    kernel, a = cb.kernel(precision="per_operation")(running_sums), floats(35, 80, dtype=dtype)
    for n in (0, 1, 15, 16, 17, 32, 47, 80):
        b, expected = np.zeros_like(a), np.zeros_like(a)
        expected[:, :n] = np.cumsum(np.c_[a[:, 0], a[:, :n]], axis=1)[:, 1:]
        kernel.over(35)(a, b, n)
        np.testing.assert_array_equal(b, expected)


@pytest.mark.parametrize("plan", [None, Plan.TRANSPOSED, Plan.UNTIL_FEW, Plan.UNIT_BY_UNIT])
def test_rows_of_uneven_length(plan):
    lengths = [*RNG.integers(0, 90, 40), 0, 300, *[1] * 9]
    assert not agree(sparse_product, len(lengths), *sparse_arguments(lengths), plan=plan)


def test_a_step_along_a_row_stops_short_of_what_it_writes():
    def shift(a, distance, pivot):
        i = cb.index()
        for k in range(40, 110):
            a[i, k] = a[i, k + distance] + a[i, pivot]

    kernel, given = cb.kernel(shift), floats(3, 150)
    for distance, pivot in [(-33, 0), (-32, 40), (-5, 75), (-1, 109), (0, 41), (1, 110), (31, 39)]:
        a, expected = given.copy(), given.copy()
        for k in range(40, 110):
            expected[:, k] = expected[:, k + distance] + expected[:, pivot]
        with forcing(Plan.ALONG_ROWS):
            kernel.over(3)(a, distance, pivot)
        np.testing.assert_array_equal(a, expected)


def test_jammed_rows_cover_every_height():
    kernel, y = cb.kernel(distances), floats(45, 40)
    assert operations(stage("jam", distances, y, y, floats(45, 45), over=(45, 45))).count("fma") > 3
    for height in (1, 2, 5, 32, 37):
        x, out = floats(height, 40), np.full((height + 1, 45), -1, np.float32)
        kernel.over((height, 45))(x, y, out)
        np.testing.assert_allclose(out[:-1], np.linalg.norm(x[:, None] - y, axis=2), rtol=1e-5)
        assert (out[-1] == -1).all()


def test_a_fault_in_a_jammed_row_names_its_own_unit():
    expected, found = agree(distances, (7, 1), floats(6, 1), floats(1, 1), floats(7, 1))
    assert found == expected and found[1] == (6, 0)


def test_an_element_that_a_loop_updates_stays_in_a_register():
    def product(a, b, c):
        i, j = cb.index(0), cb.index(1)
        for k in range(a.shape[1]):
            c[i, j] += a[i, k] * b[k, j]

    arguments = floats(5, 9), floats(9, 40), floats(5, 40)
    text = stage("accumulators", product, *arguments, over=(5, 40), checked=False)
    assert operations(text).index("store") > operations(text).index("repeat")
    assert not agree(product, (5, 40), *arguments)


def test_loads_that_the_last_iteration_had_are_carried():
    def best_and_scan(x, y, places):
        i, best = cb.index(), 0
        for k in range(1, x.shape[1]):
            y[i, k] = y[i, k - 1] + x[i, k]
            if x[i, k] > x[i, best]:
                best = k
        places[i] = best

    arguments = floats(40, 50), floats(40, 50), np.zeros(40, np.int32)
    names = operations(stage("accumulators", best_and_scan, *arguments, checked=False))
    assert names[names.index("loop") :].count("load") == 1
    assert not agree(best_and_scan, 40, *arguments)


def test_a_loop_around_an_atomic_loses_its_checks_but_still_ends_a_unit_at_fault():
    def add_rows(rows, labels, sums, done):
        i = cb.index()
        for k in range(rows.shape[1]):
            cb.atomic.add(sums, (labels[i], k), rows[i, k])
        done[i] = 1

    rows, labels = RNG.integers(0, 9, (20, 45), np.int32), np.arange(20, dtype=np.int32) % 4
    sums, done = np.zeros((4, 45), np.int32), np.zeros(20, np.int32)
    remarks = cb.kernel(add_rows).over(20).compile(rows, labels, sums, done).remarks
    assert "check" not in [each.kind for each in remarks if "atomic.add" in line_of(each)]
    assert not agree(add_rows, 20, rows, labels, sums, done)
    labels[7] = 4
    expected, found = agree(add_rows, 20, rows, labels, sums, done)
    assert found == expected


def line_of(remark):
    with open(remark.file, encoding="utf-8") as file:
        return file.readlines()[remark.line - 1]


@pytest.mark.parametrize("target", ["cpu", "sm_90"])
def test_an_uneven_loop_has_a_remark(target):
    compiled = cb.kernel(sparse_product).over(9).compile(*sparse_arguments([2] * 9), target=target)
    (remark,) = [each for each in compiled.remarks if each.kind == "uneven"]
    assert "for k in range(starts[i]" in line_of(remark)


@pytest.mark.parametrize("fast_math", [False, True])
def test_a_sum_that_only_its_order_slows_has_a_remark(fast_math):
    launch = cb.kernel(fast_math=fast_math)(row_sums).over(9)
    kinds = [each.kind for each in launch.compile(floats(9, 50), floats(50), floats(9)).remarks]
    assert kinds == ([] if fast_math else ["order"])


@pytest.mark.parametrize("name", ["sse2", "avx2", "neon", "sve256"])
def test_transposed_blocks_compile_for_other_processors(name, monkeypatch):
    def running_sums(a, b):
        i, total = cb.index(), 0.0
        for k in range(a.shape[1]):
            total += a[i, k]
            b[i, k] = total

    monkeypatch.setattr(toolchain, "host", lambda: PROCESSORS[name])
    with forcing(Plan.TRANSPOSED):
        code = stage("code", running_sums, np.ones((64, 50), np.uint8), floats(64, 50, dtype="f8"))
    assert "load_rows_1" in code and "store_rows_8" in code


def test_a_gather_whose_offsets_are_constants_under_a_mask():
    def kernel(x, out):
        table = cb.shared(33, cb.i32)
        table[cb.UNIT_POS] = x[cb.UNIT_POS]
        cb.sync_cube()
        at = 19 - 2 * cb.UNIT_POS_IN_PLANE
        out[cb.UNIT_POS] = cb.plane.shuffle_down(table[at] if at >= 0 else cb.i32(0), cb.CUBE_POS)

    out = np.zeros(33, np.int32)
    cb.kernel(kernel)[1, 33](np.arange(33, dtype=np.int32), out)
    assert out.tolist() == [*range(19, 0, -2), *[0] * 22, 19]


@pytest.mark.parametrize("side", [5, 21])
def test_each_units_own_matrix_may_be_small_or_large(side):
    def solve_lower(a, x):
        i = cb.index()
        for row in range(a.shape[1]):
            total = x[i, row]
            for k in range(row):
                total -= a[i, row, k] * a[i, k, k]
            x[i, row] = total

    assert not agree(solve_lower, 70, floats(70, side, side), floats(70, side))


def test_a_while_that_seldom_repeats():
    def settle(edges, x, places):
        i = cb.index()
        place = places[i]
        while x[i] < edges[place]:
            place -= 1
        places[i] = place

    edges = np.array([-np.inf, *range(1, 50)], np.float32)
    x = RNG.uniform(0, 50, 333).astype(np.float32)
    places = np.where(np.arange(333) % 9, x, 49).astype(np.int32)
    assert not agree(settle, 333, edges, x, places)
