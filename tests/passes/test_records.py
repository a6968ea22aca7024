"""On the CPU, a unit's accesses to a short row are merged, and a short last axis is folded."""

import re

import numpy as np
import pytest

import cubelet as cb
from cubelet._codegen.llvm import toolchain
from cubelet._ir import types
from cubelet._ir.builder import Builder
from cubelet._ir.nodes import Constant, Region
from cubelet._passes.simd.interleaving import Network
from support.processors import PROCESSORS

ROWS = 1100


def numbers(*shape, dtype=np.float32):
    return (np.arange(np.prod(shape)) % 251).astype(dtype).reshape(shape)


def lanes_of(value):
    if isinstance(value, Constant):
        return list(value.value)
    given = [lane for operand in value.source.operands for lane in lanes_of(operand)]
    return [given[lane] for lane in value.source.detail]


@pytest.mark.parametrize(("width", "lanes"), [(2, 2), (8, 4), (16, 16)])
def test_the_networks_transpose_records_of_every_length(width, lanes):
    network = Network(Builder(Region(), types.i32), width, lanes)
    for count in range(1, 33):
        records = np.arange(count * width).reshape(width, count)
        slabs, columns = records.reshape(count, width).tolist(), records.T.tolist()
        for convert, given, wanted in (
            (network.columns, slabs, columns),
            (network.slabs, columns, slabs),
        ):
            vectors = [Constant(tuple(each), types.i32.vector(width)) for each in given]
            assert [lanes_of(each) for each in convert(vectors)] == wanted


@cb.kernel
def step_elements(x, v, mass):
    i, k = cb.index(0), cb.index(1)
    v[i, k] += mass[i]
    x[i, k] += v[i, k]


@cb.kernel
def step_rows(x, v, mass):
    i = cb.index()
    for k in range(x.shape[1]):
        v[i, k] += mass[i]
        x[i, k] += v[i, k]


@pytest.mark.parametrize("width", [1, 3, 4, 9])
@pytest.mark.parametrize("kernel", [step_elements, step_rows])
def test_short_rows_need_no_gather(kernel, width):
    x, v, mass = numbers(ROWS, width), numbers(ROWS, width), numbers(ROWS)
    launch = kernel.over(x.shape if kernel is step_elements else ROWS)
    assert not launch.compile(x, v, mass).remarks
    for _ in range(3):  # the last takes the fast path
        expected = x + v + mass[:, None]
        launch(x, v, mass)
        np.testing.assert_array_equal(x, expected)


def test_the_same_arithmetic_on_every_field_needs_no_shuffle():
    @cb.kernel
    def add(x, v):
        i = cb.index()
        for k in range(3):
            x[i, k] += v[i, k]

    code = add.over(ROWS).compile(numbers(ROWS, 3), numbers(ROWS, 3)).stages["cleanup"]
    assert "store" in code and not re.search(r"f32x\d+ = shuffle", code)


@pytest.mark.parametrize("width", [3, 4])
def test_a_flat_index_that_is_taken_apart_is_linear_again(width):
    @cb.kernel
    def subtract(x, out):
        i, n = cb.index(), x.shape[1]
        out[i // n, i - i // n * n] -= x[i // n, i % n]

    x, out = numbers(ROWS, width), np.zeros((ROWS, width), np.float32)
    subtract.over(x.size)(x, out)
    np.testing.assert_array_equal(out, -x)
    assert "gather" not in [each.kind for each in subtract.over(x.size).compile(x, out).remarks]


@pytest.mark.parametrize("shift", [0, 1, 3])
def test_units_that_share_a_row_load_it_wide(shift):
    @cb.kernel
    def enlarge(x, out, shift):
        i = cb.index()
        out[i] = x[(i + shift) // 4, 0] - 2 * x[(i + shift) // 4, 2]

    x, out = numbers(ROWS, 3), numbers(4 * ROWS - shift)
    enlarge.over(len(out))(x, out, shift)
    np.testing.assert_array_equal(out, np.repeat(x[:, 0] - 2 * x[:, 2], 4)[shift:])
    assert not enlarge.over(9).compile(x, out, shift).remarks
    with pytest.raises(cb.KernelError, match=f"index .{ROWS}, 0. is out of bounds"):
        enlarge.over(len(out))(x, out, shift + 1)


def test_gathered_neighbours_with_checks_of_their_own_are_merged_and_still_fault():
    @cb.kernel
    def difference(x, at, out):
        i = cb.index()
        out[i] = x[at[i] + 1] - x[at[i]]

    x, at, out = numbers(252) ** 2, numbers(999, dtype=np.int32), numbers(999)
    difference.over(999)(x, at, out)
    np.testing.assert_array_equal(out, x[at + 1] - x[at])
    code = difference.over(9).compile(x, at, out).stages["gang"]
    assert f"f32x{2 * int(re.search(r'gangs of ([0-9]+)', code)[1])} = gather" in code
    with pytest.raises(cb.KernelError, match="index 251 is out of bounds"):
        difference.over(999)(x[:251], at, out)


def test_a_gathered_point_is_one_load(monkeypatch):
    @cb.kernel
    def take(points, at, out):
        i = cb.index()
        out[i] = points[at[i], 0] + points[at[i], 1] + points[at[i], 2] + points[at[i], 3]

    points, at, out = numbers(ROWS, 4), numbers(99, dtype=np.int32) * 7, numbers(99)
    take.over(99)(points, at, out)
    np.testing.assert_array_equal(out, points[at].sum(1))
    monkeypatch.setattr(toolchain, "host", lambda: PROCESSORS["avx2"])
    code = take.over(99).compile(points, at, out).stages["cleanup"]
    assert "gather @points" in code and not re.search(r"f32x(16|32) = gather", code)


@pytest.mark.parametrize("dtype", [np.float32, np.int64])
def test_hardware_gathers_give_the_same_values(monkeypatch, dtype):
    @cb.kernel
    def take(x, at, out):
        i = cb.index()
        if at[i] < len(x):
            out[i] = x[at[i]]

    monkeypatch.setattr(toolchain.Processor, "has_fast_gathers", True)
    x, at, out = numbers(200, dtype=dtype)[::-1], numbers(999, dtype=np.int32), np.zeros(999, dtype)
    take.over(999)(x, at, out)
    np.testing.assert_array_equal(out, np.where(at < 200, 199 - at, 0))
    intel = PROCESSORS["avx512"]._replace(name="sapphirerapids")
    monkeypatch.setattr(toolchain, "host", lambda: intel)
    assert re.search(r"vp?gatherd", take.over(999).compile(x, at, out).code)


def test_the_gaps_between_rows_are_left_alone():
    whole, v, mass = numbers(ROWS, 5), numbers(ROWS, 3), numbers(ROWS)
    expected = whole.copy()
    expected[:, 1:4] += v + mass[:, None]
    step_elements.over(v.shape)(whole[:, 1:4], v, mass)
    np.testing.assert_array_equal(whole, expected)


def test_a_load_stays_after_a_store_that_is_merged_with_a_later_one():
    @cb.kernel
    def shift(x, out):
        i = cb.index()
        x[i, 0] = 7
        first = x[i, 2]
        x[i, 1] = first
        out[i] = x[i, 0] + x[i, 1]

    x, out = numbers(ROWS, 3), numbers(ROWS)
    shift.over(ROWS)(x, out)
    np.testing.assert_array_equal(out, numbers(ROWS, 3)[:, 2] + 7)


@cb.kernel
def add_transposed(x, out):
    i, j = cb.index(0), cb.index(1)
    out[i, j] += 100 // x[j, i]


@pytest.mark.parametrize("dtype", [np.uint8, np.int64])
def test_a_transpose_is_tiled_and_does_each_unit_once(dtype):
    for rows, columns in (48, 64), (37, 41), (5, 70):
        x, out = numbers(columns, rows, dtype=dtype) + 1, np.ones((rows, columns), dtype)
        add_transposed.over(out.shape)(x, out)
        np.testing.assert_array_equal(out, 1 + 100 // x.T)
    assert "tiles" in add_transposed.over(out.shape).compile(x, out).stages


def test_a_fault_in_a_tile_names_its_own_unit():
    x = np.ones((64, 48), np.int64)
    x[50, 21] = 0
    with pytest.raises(cb.KernelError, match=r"\(21, 50\)"):
        add_transposed.over((48, 64))(x, np.ones((48, 64), np.int64))


def test_a_fault_names_its_index_along_a_folded_axis():
    @cb.kernel
    def divide(x):
        i, j, k = cb.index(0), cb.index(1), cb.index(2)
        x[i, j, k] = 1 // x[i, j, k]

    x = np.ones((ROWS, 2, 2), np.int32)
    x[1001, 1, 0] = 0
    assert "over 1 axes" in divide.over(x.shape).compile(x).ir
    with pytest.raises(cb.KernelError, match=r"\(1001, 1, 0\)"):
        divide.over(x.shape)(x)
