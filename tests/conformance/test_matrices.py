"""Matrices and pipelines, against NumPy in f64."""

import math

import numpy as np
import pytest

import cubelet as cb
from support import ptx
from support.values import assert_same, dtype_of


def small_integers(shape, name, seed=0):
    """Their products are exact in every type, so any order of summing gives the same."""
    low = 0 if name[0] == "u" else -3
    return np.random.default_rng(seed).integers(low, 4, shape).astype(dtype_of(name))


def aligned(x, order="C"):
    """A copy whose rows, or columns, start on 16 bytes."""
    if order == "F":
        return aligned(x.swapaxes(-1, -2)).swapaxes(-1, -2)
    shape = (*x.shape[:-1], -(-x.shape[-1] // 16) * 16)
    whole = np.asarray(cb.zeros(math.prod(shape) * x.itemsize, cb.u8)).view(x.dtype).reshape(shape)
    whole[..., : x.shape[-1]] = x
    return whole[..., : x.shape[-1]]


def product(a, b, out, tiling: cb.Const[tuple], total_type: cb.Const = cb.f32):
    rows, columns, depth, stages = tiling
    top, left = cb.CUBE_POS_X * rows, cb.CUBE_POS_Y * columns
    pipe = cb.pipeline((a, (rows, depth)), (b, (depth, columns)), stages=stages)
    for stage in range(stages - 1):
        cb.copy_async(pipe, (top, stage * depth), (stage * depth, left))
    total = cb.matrix.fill((rows, columns), 0, total_type)
    for k in range(0, a.shape[1], depth):
        a_tile, b_tile = pipe.wait()
        total = cb.matrix.mma(a_tile, b_tile, total, tf32=True)
        # The last few are past the end, and are still under way when the cube ends.
        cb.copy_async(pipe, (top, k + (stages - 1) * depth), (k + (stages - 1) * depth, left))
    total.store(out, (top, left))


def check_product(device, a, b, tiling=(64, 32, 32, 3), units=128):
    expected = a.astype(np.float64) @ b.astype(np.float64)
    total = cb.i32 if a.dtype.kind in "iu" else cb.f64 if a.dtype == np.float64 else cb.f32
    whole = np.full((len(a) + 1, b.shape[1] + 2), 77, total)
    cubes = max(1, -(-len(a) // tiling[0])), -(-b.shape[1] // tiling[1])
    device.kernel(product)[cubes, units](a, b, whole[:-1, :-2], tiling, total)
    assert_same(whole[:-1, :-2], expected)
    assert (whole[-1] == 77).all() and (whole[:, -2:] == 77).all()


@pytest.mark.parametrize("orders", ["CF", "FC"])
@pytest.mark.parametrize("name", ["f16", "bf16", "f32", "f64", "f8e4m3fn", "f8e5m2", "i8", "u8"])
def test_products_of_each_type_and_layout(device, name, orders):
    a, b = small_integers((70, 150), name), small_integers((150, 41), name, 1)
    depth = 32 // max(1, a.itemsize // 2)
    check_product(device, aligned(a, orders[0]), aligned(b, orders[1]), (64, 32, depth, 2))


@pytest.mark.parametrize("orders", ["CC", "CF", "FC"])
@pytest.mark.parametrize(
    ("tiling", "units"),
    [
        ((128, 256, 64, 4), 256),
        ((128, 128, 128, 2), 128),
        ((64, 48, 16, 3), 128),
        ((64, 8, 48, 2), 128),
        ((32, 24, 16, 2), 64),
    ],
    ids=str,
)
def test_tilings(device, tiling, units, orders):
    if device.name != "cuda" and (tiling[0] > 64 or orders != "CC"):
        pytest.skip("only on CUDA do these take other paths")
    a, b = small_integers((150, 333), "bf16"), small_integers((333, 270), "bf16", 1)
    a, b = (a, b) if device.name == "cuda" else (a[:70, :50], b[:50, :50])
    check_product(device, aligned(a, orders[0]), aligned(b, orders[1]), tiling, units)


@pytest.mark.parametrize("orders", ["CC", "CF"])
@pytest.mark.parametrize(
    ("tiling", "units"),
    [((192, 256, 32, 2), 384), ((256, 144, 32, 2), 512), ((512, 80, 16, 2), 1024)],
    ids=str,
)
def test_products_too_wide_for_a_units_registers(device, tiling, units, orders):
    if device.name != "cuda" or device.target.compute_capability != 90:
        pytest.skip("only `wgmma` needs all of an instruction's totals in registers")
    a, b = small_integers((530, 70), "f16"), small_integers((70, 270), "f16", 1)
    check_product(device, aligned(a, orders[0]), aligned(b, orders[1]), tiling, units)


@pytest.mark.parametrize(
    ("name", "tiling"),
    [("f16", (16, 16, 16, 2)), ("i8", (64, 8, 16, 2)), ("bf16", (64, 1, 16, 2))],
    ids=["few rows", "little depth", "one column"],
)
def test_products_of_shapes_that_tensor_cores_lack(device, name, tiling):
    a, b = small_integers((20, 20), name), small_integers((20, 9), name, 1)
    check_product(device, aligned(a), aligned(b, "F"), tiling)


def test_a_product_of_one_band_of_rows_on_many_units(device):
    @device.kernel
    def run(x, out):
        m = cb.matrix.load(x, (16, 16))
        cb.matrix.mma(m, m, cb.matrix.fill((16, 16), 0)).store(out)

    x, out = small_integers((16, 16), "f16"), np.zeros((16, 16), np.float32)
    run[1, 128](x, out)
    assert_same(out, x.astype(float) @ x.astype(float))


@pytest.mark.parametrize(
    "view",
    [
        lambda x: aligned(x)[:, 1:],
        lambda x: aligned(x)[::-1, :-1],
        lambda x: np.broadcast_to(aligned(x)[0, :-1], (len(x), 99)),
        lambda x: np.repeat(x, 2, 1)[:, 2::2],
        lambda x: aligned(x)[:0, :-1],
    ],
    ids=["offset", "reversed", "broadcast", "strided", "empty"],
)
def test_products_of_any_strides(device, view):
    a = view(small_integers((70, 100), "f16"))
    check_product(device, a, aligned(small_integers((99, 41), "f16", 1)))


@pytest.mark.parametrize("name", ["f16", "bf16", "f32", "i8", "f8e4m3fn"])
def test_older_hardware_multiplies_too(device, hardware, name):
    a, b = small_integers((40, 70), name), small_integers((70, 24), name, 1)
    check_product(device, aligned(a), aligned(b), (32, 16, 32, 2), 64)


@pytest.mark.parametrize("name", ["f16", "f32", "i8"])
def test_each_plane_multiplies_its_own_matrices(device, name):
    # A small plane would hold so much in each unit that a software driver takes minutes.
    rows, depth = (16, 32) if device.target.plane_dim >= 8 else (4, 8)

    @device.kernel
    def run(a, b, out):
        at = cb.CUBE_POS * cb.PLANE_COUNT + cb.PLANE_POS
        total = cb.matrix.load(out, (rows, 8), (at, 0, 0), owner="plane")
        for k in range(0, a.shape[2], depth):
            left = cb.matrix.load(a, (rows, depth), (at, 0, k), owner="plane")
            right = cb.matrix.load(b, (depth, 8), (at, k, 0), owner="plane")
            total = cb.matrix.mma(left, right, total, tf32=True)
        total.store(out, (at, 0, 0))

    a, b = small_integers((6, rows - 3, 40), name), small_integers((6, 40, 7), name, 1)
    out = np.ones((6, rows - 3, 7), np.int32 if name == "i8" else np.float32)
    run[3, 2 * device.target.plane_dim](a, b, out)
    assert_same(out, a.astype(float) @ b.astype(float) + 1)


@pytest.mark.parametrize("shape", [(64, 40), (10, 8), (128, 16)], ids=str)
def test_maps_and_row_reductions(device, shape):
    @device.kernel
    def run(x, bias, out, columns):
        m = cb.matrix.load(x, shape)
        shifted = m.map(lambda value, row, column: value + bias[column] * row, *m.indices())
        (2 * (shifted - m.row_max()) / 4 - -m).store(out)
        for k, column in enumerate((m.row_sum(), m.row_min(), m.cast(cb.i32).reduce_rows(max))):
            column.store(columns, (0, k))

    x, bias = small_integers(shape, "f32") * 3, small_integers(shape[1], "f32", 1)
    x += np.arange(shape[0])[:, None]
    out, columns = np.zeros_like(x), np.zeros((len(x), 3), np.float32)
    run[1, 128](x, bias, out, columns)
    rows = np.arange(len(x))[:, None]
    assert_same(out, (x + bias * rows - x.max(1, keepdims=True)) / 2 + x)
    assert_same(columns, np.stack([x.sum(1), x.min(1), x.max(1)], 1))


@pytest.mark.parametrize(("precision", "expected"), [("chain", 1.0), ("per_operation", 0.0)])
def test_precision_reaches_the_body_of_a_map(device, precision, expected):
    @device.kernel(precision=precision)
    def run(x, out):
        cb.matrix.load(x, (16, 8)).map(lambda value: value + 4096 - 4096).store(out)

    out = np.full((16, 8), 5, np.float16)
    run[1, max(32, device.target.plane_dim)](np.ones((16, 8), np.float16), out)
    assert (out == expected).all()


def test_a_type_may_be_named(device):
    @device.kernel
    def run(out):
        cb.matrix.fill((4, 8), 2049.5, "int32").cast("float16").store(out)

    out = np.zeros((4, 8), np.float32)
    run[1, max(32, device.target.plane_dim)](out)
    assert (out == 2048).all()


def test_a_result_is_the_left_operand_of_the_next_product(device):
    @device.kernel
    def run(q, k, v, out):
        pipe = cb.pipeline((q, (64, 32)), (k, (48, 32)), (v, (48, 16)), stages=1)
        cb.copy_async(pipe, (0, 0), (0, 0), (0, 0))
        q_tile, k_tile, v_tile = pipe.wait()
        scores = cb.matrix.mma(q_tile, k_tile.T, cb.matrix.fill((64, 48), 0))
        cb.matrix.mma(scores.cast(q.dtype), v_tile, cb.matrix.fill((64, 16), 1)).store(out.T)

    shapes = (64, 32), (48, 32), (48, 16)
    q, k, v = (aligned(small_integers(shape, "f16", seed)) for seed, shape in enumerate(shapes))
    out = np.zeros((16, 64), np.float32)
    run[1, 128](q, k, v, out)
    assert_same(out.T, q.astype(float) @ k.astype(float).T @ v.astype(float) + 1)


@pytest.mark.parametrize(
    ("chosen", "order"), [("tile", "C"), ("tile", "F"), ("pipeline", "C")], ids=str
)
def test_an_operand_may_be_chosen_at_run_time(device, chosen, order):
    @device.kernel
    def run(x, y, out):
        first, second = cb.pipeline((x, (16, 16))), cb.pipeline((y, (16, 16)))
        if chosen == "tile":
            cb.copy_async(first, (0, 0)), cb.copy_async(second, (0, 0))
            (x_tile,), (y_tile,) = first.wait(), second.wait()
            tile = y_tile if cb.CUBE_POS else x_tile
        else:
            pipe = second if cb.CUBE_POS else first
            cb.copy_async(pipe, (0, 0))
            (tile,) = pipe.wait()
        ones = cb.matrix.fill((64, 16), 1, cb.f16)
        cb.matrix.mma(ones, tile, cb.matrix.fill((64, 16), 0)).store(out[cb.CUBE_POS])

    x, y = small_integers((2, 16, 16), "f16")
    out = np.zeros((2, 64, 16), np.float32)
    run[2, 128](aligned(x), aligned(y, order), out)
    assert_same(out, np.ones((64, 16)) @ np.stack([x, y]).astype(float))


@pytest.mark.parametrize("start", [0, -8, 3])
def test_a_block_of_several_axes_is_a_matrix_with_zeros_past_the_edges(device, start):
    @device.kernel
    def run(x, start, out, corner):
        pipe = cb.pipeline((x, (2, 4, 8, 32)))
        cb.copy_async(pipe, (1, -1, 2, start))
        (tile,) = pipe.wait()
        cb.matrix.load(tile, (64, 32)).store(out, None, (2, 4, 8, 32))
        if cb.UNIT_POS == 5:
            corner[0], corner[1] = tile[9, 17], tile.T[17, 9]

    x = aligned(np.arange(2 * 5 * 7 * 24).reshape(2, 5, 7, 24).astype(np.float16))
    out, corner = np.ones((2, 4, 8, 32), np.float16), np.zeros(2, np.float16)
    run[1, 128](x, start, out, corner)
    expected = np.pad(x, 32)[33:35, 31:35, 34:42, 32 + start : 64 + start]
    assert_same(out, expected)
    assert_same(corner, [expected[0, 1, 1, 17]] * 2)


@pytest.mark.parametrize("is_transposed", [False, True])
def test_a_matrix_with_padding_moves_across_every_edge(device, is_transposed):
    @device.kernel
    def move(x, out, top, left):
        cb.matrix.load(x, (11, 72), (top, left)).store(out, (top + 1, left - 2))

    x = np.arange(1, 20 * 80 + 1, dtype=np.float32).reshape(20, 80)
    x = np.asfortranarray(x) if is_transposed else x
    for top, left in (3, 5), (-4, -9), (15, 40):
        out, expected = np.full_like(x, -1), np.full((220, 280), -1, np.float32)
        move[1, 64](x, out, top, left)
        block = np.pad(x, 100)[100 + top : 111 + top, 100 + left : 172 + left]
        expected[101 + top : 112 + top, 98 + left : 170 + left] = block
        assert_same(out, expected[100:120, 100:180])


def test_a_pipeline_in_a_loop_sees_what_the_kernel_wrote(device):
    @device.kernel
    def run(x):
        for _ in range(3):
            pipe = cb.pipeline((x, (64, 32)))
            cb.copy_async(pipe, (0, 0))
            (tile,) = pipe.wait()
            (cb.matrix.load(tile, (64, 32)) + 1).store(x)

    x = aligned(np.zeros((64, 32), np.float32))
    run[1, 128](x)
    assert (x == 3).all()


def reads_early(pipe, out):
    (tile,) = cb.copy_async(pipe, (0, 0))
    cb.sync_cube()
    out[0] = tile[0, 0]


def reads_late(pipe, out):
    (first,), _ = cb.copy_async(pipe, (0, 0)), cb.copy_async(pipe, (0, 0))
    pipe.wait(), pipe.wait()
    cb.matrix.load(first, (16, 8))


def overfills(pipe, out):
    for _ in range(3):
        cb.copy_async(pipe, (0, 0))


def waits_for_nothing(pipe, out):
    pipe.wait()


@pytest.mark.parametrize(
    ("mistake", "kind", "text", "line"),
    [
        (reads_early, "race", "before the wait", 3),
        (reads_late, "race", "after a later wait", 3),
        (overfills, "race", "all 2 stages", 2),
        (waits_for_nothing, "barrier", "never started", 1),
    ],
)
def test_misuse_of_a_pipeline_is_a_fault_at_the_users_line(device, mistake, kind, text, line):
    @device.kernel
    def run(x, out):
        mistake(cb.pipeline((x, (16, 8))), out)

    with pytest.raises(cb.KernelError, match=text) as caught:
        run[1, max(32, device.target.plane_dim)](
            aligned(np.ones((16, 8), np.float32)), np.zeros(1, np.float32)
        )
    assert (caught.value.kind, caught.value.line) == (kind, mistake.__code__.co_firstlineno + line)


def test_check_finds_units_that_copy_different_blocks():
    @cb.kernel
    def run(x):
        pipe = cb.pipeline((x, (16, 8)))
        cb.copy_async(pipe, (cb.PLANE_POS, 0))
        pipe.wait()

    with cb.use("check"), pytest.raises(cb.KernelError, match="different indices"):
        run[1, 64](np.ones((32, 8), np.float32))


def test_inline_ptx_runs_where_the_target_allows(device):
    @device.kernel
    def run(x, out):
        i = cb.index()
        if cb.target().kind == "cuda":
            text = "sub.u32 $0, $2, 1; setp.gt.u32 $1, $2, 4;"
            less, is_large = cb.ptx(text, x[i], result=(cb.u32, bool), pure=True)
            cb.ptx("st.global.u32 [$0], $1;", out[i:], less + 100 * cb.u32(is_large))
        else:
            out[i] = x[i] - 1 + 100 * cb.u32(x[i] > 4)

    x, out = np.arange(1, 9, dtype=np.uint32), np.zeros(8, np.uint32)
    run.over(8)(x, out)
    assert_same(out, x - 1 + 100 * (x > 4))


def test_a_wide_origin_does_not_wrap_into_the_array(device):
    @device.kernel
    def run(x, at, out):
        cb.matrix.load(x, (16, 8), (0, at[0])).store(out)
        cb.matrix.fill((16, 8), 7).store(x, (0, at[0]))

    x, out = np.ones((2, 16, 8), np.float32)
    run[1, max(32, device.target.plane_dim)](x, np.int64([2**32]), out)
    assert (x == 1).all() and (out == 0).all()


def test_inline_ptx_may_have_predicates_and_differ_only_in_its_results():
    @cb.kernel
    def run(x, y):
        text = "{ .reg .pred p; setp.lt.s32 p, $2, 0; mov.b32 $0, $2; @p neg.s32 $0, $0; }"
        text += " mov.b32 $1, $2;"
        first = x[0]
        x[1], x[2] = cb.ptx(text, first, result=(cb.i32, cb.i32), pure=True)
        y[0] += cb.ptx(text, first, result=(cb.i32, cb.f32), pure=True)[1]

    code = run.over(1).compile(cb.empty(3, cb.i32), cb.empty(1, cb.f32), target="sm_90").code
    assert "@p neg.s32" in code
    ptx.assemble(code, "sm_90")
