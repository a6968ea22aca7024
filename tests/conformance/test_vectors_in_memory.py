"""`cb.as_vectors` on the host and in kernels, and the instructions that vectors become."""

import re

import numpy as np
import pytest

import cubelet as cb
from support import ptx
from support.stages import stage
from support.values import HALVES, assert_same, dtype_of, random_integers


def unaligned(x):
    copy = np.zeros(x.nbytes + 1, np.uint8)[1:].view(x.dtype)
    copy[:] = x
    return copy


LAYOUTS = {
    "aligned": lambda x: x[:152],
    "offset": lambda x: x[1:153],
    "strided": lambda x: x[:456:3],
    "reversed": lambda x: x[:152][::-1],
    "unaligned": lambda x: unaligned(x)[:152],
}


def double_and_mark(x, out):
    i = cb.index()
    out[i] = x[i] * 2
    if i % 3:
        out[i][i % len(x[i])] = 1


def view_then_mark(x, out, width: cb.Const[int]):
    double_and_mark(cb.as_vectors(x, width), cb.as_vectors(out, width))


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(("where", "name", "width"), [("host", "f32", 4), ("kernel", "f16", 8)])
def test_any_layout_gives_the_same_result(device, layout, where, name, width):
    x = LAYOUTS[layout](random_integers(460, dtype=dtype_of(name)))
    out, units = LAYOUTS[layout](np.full(460, -1, x.dtype)), np.arange(152 // width)
    if where == "host":
        views = cb.as_vectors(x, width), cb.as_vectors(out, width)
        device.kernel(double_and_mark).over(len(units))(*views)
    else:
        device.kernel(view_then_mark).over(len(units))(x, out, width)
    expected, marked = (x * 2).reshape(-1, width), units[units % 3 > 0]
    expected[marked, marked % width] = 1
    assert_same(out, expected.ravel())
    if layout != "unaligned":
        assert (out.base == -1).sum() == 460 - 152


def test_rows_and_slices_need_not_start_on_a_vector(device):
    @device.kernel
    def run(x, out, start):
        row = cb.index()
        body = x[row, start : start + 8]
        out[row, 0] = cb.as_vectors(body, 4)[1]
        total = cb.splat(0.0, 4)
        for v in cb.as_vectors(x[:, 1:9], 4)[row]:
            total += v
        out[row, 1] = total + len(cb.as_vectors(body, 2)) + out.shape[1]

    x, out = random_integers((21, 11), dtype=np.float32), np.zeros((21, 9), np.float32)
    for start in range(4):
        run.over(21)(x, cb.as_vectors(out[:, :8], 4), start)
        assert_same(out[:, :4], x[:, start + 4 : start + 8])
        assert_same(out[:, 4:8], x[:, 1:5] + x[:, 5:9] + 6)
        assert_same(out[:, 8], 0)


def test_a_tail_is_refused_until_it_is_sliced_off(device):
    @device.kernel
    def run(x, length):
        cb.as_vectors(x[:length], 4)[cb.index()] += 1

    x = np.zeros(11, np.float32)
    run.over(2)(x, 8)
    assert_same(x, [1] * 8 + [0] * 3)
    with pytest.raises(cb.KernelError, match="vectors of 4") as caught:
        run.over(2)(x, 11)
    assert caught.value.kind == "bounds"
    with pytest.raises(cb.LaunchError, match="vectors of 4"):
        device.kernel(double_and_mark).over(2)(cb.as_vectors(x, 4), cb.as_vectors(x[:8], 4))


def test_bounds_count_vectors(device):
    @device.kernel
    def run(x, out):
        out[cb.index()] = x[cb.index() + 1] + 1

    x, out = np.arange(80, dtype=np.int32), np.zeros(80, np.int32)
    with pytest.raises(cb.KernelError, match=r"index 3 .* length 3"):
        run.over(3)(cb.as_vectors(x[:60], 20), cb.as_vectors(out, 20))
    assert_same(out, [*range(21, 61), *[1] * 20, *[0] * 20])


def multiply_add(x, y, out):
    i = cb.UNIT_POS
    out[i] = x[i] * y[i] + x[i]


def code_for(name, width, start=0, target="sm_90", **options):
    arrays = [cb.as_vectors(np.zeros(999, dtype_of(name))[start:][:512], width) for _ in range(3)]
    code = stage("code", multiply_add, *arrays, cubes=(1, 32), target=target, **options)
    if target != "cpu":
        ptx.assemble(code, target)
    return code


def access_sizes(code):
    accesses = re.findall(r"(?:ld|st)\.global\S*?(?:\.v(\d))?\.[bfsu](\d+)\s", code)
    return [int(lanes or 1) * int(bits) // 8 for lanes, bits in accesses]


@pytest.mark.parametrize(
    ("name", "width"), [("f32", 4), ("f32", 8), ("f16", 8), ("f64", 2), ("u8", 16)]
)
def test_aligned_vectors_move_sixteen_bytes_at_a_time(name, width):
    count = 3 * width * dtype_of(name).itemsize // 16
    assert access_sizes(code_for(name, width, checked=False)) == [16] * count


def test_checked_accesses_are_wide_too_and_unaligned_ones_are_not():
    assert access_sizes(code_for("f32", 4)).count(16) >= 3
    assert set(access_sizes(code_for("f32", 4, start=1, checked=False))) == {4}


@pytest.mark.parametrize("name", HALVES)
def test_per_operation_uses_packed_arithmetic(name):
    code = code_for(name, 8, precision="per_operation", checked=False)
    assert code.count(f"mul.rn.{name}x2") == code.count(f"add.rn.{name}x2") == 4
    assert "cvt.f32" not in code
    assert f"rn.{name}x2 " not in code_for(name, 8, checked=False)


@pytest.mark.parametrize("target", ["sm_75", "sm_80"])
def test_older_gpus_take_bf16_arithmetic(target):
    assert f".target {target}" in code_for("bf16", 4, target=target, precision="per_operation")


def test_the_cpu_uses_simd():
    assert re.search(r"fmadd\d+ps|mulps|fmla.*4s", code_for("f32", 8, target="cpu"))
