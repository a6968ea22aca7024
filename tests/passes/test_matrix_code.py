"""Which instructions one source becomes on each GPU, and what is refused on the way."""

import linecache

import numpy as np
import pytest

import cubelet as cb
from examples.matmul import Tiling, matmul
from support import ptx

TILING = Tiling(rows=64, columns=32, depth=32, stages=3, units=128)


def operands(dtype=cb.f16):
    return [cb.zeros((64, 64), dtype) for _ in range(3)]


def code_for(target, *arrays, kernel=matmul):
    code = kernel[1, 128].compile(*arrays, TILING, target=target).code
    ptx.assemble(code, target)
    return code


@pytest.mark.parametrize(
    ("target", "present", "absent"),
    [
        ("sm_90", ["wgmma.mma_async", "cp.async.bulk.tensor.2d", "elect.sync"], ["mma.sync"]),
        ("sm_80", ["mma.sync.aligned.m16n8k16", "ldmatrix", "cp.async.cg"], ["wgmma"]),
        ("sm_75", ["mma.sync.aligned.m16n8k8", "ldmatrix"], ["cp.async"]),
    ],
)
def test_one_source_takes_each_gpus_own_instructions(target, present, absent):
    code = code_for(target, *operands())
    assert [each for each in present + absent if each in code] == present


def test_a_loops_products_overlap_and_the_last_is_waited_for():
    code = code_for("sm_90", *operands())
    assert code.count("wait_group.sync.aligned 1") == code.count("wait_group.sync.aligned 0") == 1


def test_an_array_that_tma_cannot_walk_is_copied_by_the_units():
    a, b, out = operands()
    code = code_for("sm_90", a[::-1], b, out)
    assert "cp.async.cg" in code and "wgmma" in code and "bulk" not in code


def test_an_index_that_only_the_units_know_keeps_the_copies_with_unit_0():
    @cb.kernel
    def run(x, out, tiling: cb.Const):
        pipe = cb.pipeline((x, (8, 16)))
        cb.copy_async(pipe, (cb.sync_count(out[cb.UNIT_POS, 0] > 0), 0))
        out[0, 0] = pipe.wait()[0][0, 0]

    code = code_for("sm_90", *operands()[:2], kernel=run)
    assert "cp.async.bulk.tensor" in code and "elect.sync" not in code


@pytest.mark.parametrize(
    ("tiling", "reason"),
    [
        (TILING._replace(rows=16), "16 is not a multiple of 64"),
        (TILING._replace(depth=8, columns=8), "depth of 8 is not a multiple of 16"),
    ],
)
def test_a_shape_that_tensor_cores_lack_has_a_remark(tiling, reason):
    compiled = matmul[1, 128].compile(*operands(), tiling, target="sm_90")
    (remark,) = [each for each in compiled.remarks if each.kind == "product"]
    assert reason in remark.message and "mma" in linecache.getline(remark.file, remark.line)
    assert "mma.sync" not in compiled.code and "wgmma" not in compiled.code


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({}, None),
        ({"units": 40}, "partial plane"),
        ({"columns": 65}, "aligned to 16 bytes"),
        ({"is_whole": False}, "not a whole argument"),
        ({"block": (16, 8)}, "multiple of 8 lines"),
        ({"is_in_place": True}, "writes an array"),
    ],
)
def test_a_pipeline_that_loses_tma_has_a_remark(change, reason):
    @cb.kernel
    def run(x, out, block: cb.Const, is_whole: cb.Const):
        pipe = cb.pipeline((x if is_whole else x[8:], block), stages=2)
        cb.copy_async(pipe, (0, 0))
        pipe.wait()
        out[0, 0] = 1

    x = np.zeros((64, change.get("columns", 64)), np.float16)
    given = x if change.get("is_in_place") else x.copy(), change.get("block", (16, 16))
    launch = run[1, change.get("units", 32)]
    compiled = launch.compile(x, *given, change.get("is_whole", True), target="sm_90")
    found = [each for each in compiled.remarks if each.kind == "copy"]
    assert bool(found) == bool(reason) != ("cp.async.bulk.tensor" in compiled.code)
    for remark in found:
        assert reason in remark.message and "pipeline" in linecache.getline(__file__, remark.line)


def test_a_product_too_wide_for_the_registers_is_split():
    tiling = Tiling(rows=512, columns=80, depth=16, stages=2, units=1024)
    code = matmul[1, 1024].compile(*operands(), tiling, target="sm_90").code
    assert "m64n64k16" in code and "m64n16k16" in code
    ptx.assemble(code, "sm_90")


def test_a_pure_map_of_a_column_has_no_branch_or_shuffle():
    @cb.kernel
    def run(x):
        def squared(value):
            scratch = cb.local(1, cb.f32)
            scratch[0] = value
            return scratch[0] * value

        column = cb.matrix.fill((64, 1), x[0]).map(squared)
        x[cb.UNIT_POS] = column._values[0][0]

    ir = run.with_options(checked=False)[1, 128].compile(cb.zeros(128), target="sm_90").ir
    assert "mul" in ir and "shuffle" not in ir and " if " not in ir


def square(dtype=cb.f32, size=16, owner="cube"):
    return cb.matrix.fill((size, size), 0, dtype, owner)


@pytest.mark.parametrize(
    ("mistake", "text"),
    [
        (lambda x: cb.matrix.fill((16, 12), 0), "a multiple of 8, not 12"),
        (lambda x: cb.matrix.fill((len(x), 8), 0), "known when compiling"),
        (lambda x: cb.matrix.fill((16, 8), 0, owner="warp"), '"cube" or "plane"'),
        (lambda x: cb.matrix.load(x, (16, 8), (0,)), "needs 2 indices"),
        (lambda x: cb.matrix.load(x, (16, 8), (0.5, 0)), "integer indices"),
        (lambda x: cb.matrix.load(3, (16, 8)), "needs an array"),
        (lambda x: square() + square(size=8), "differ"),
        (lambda x: square() + square(owner="plane"), "belongs to a cube"),
        (lambda x: square().map(lambda value: (value, value)), "must be a scalar"),
        (lambda x: square().store(x, None, (2, 8)), "does not fill"),
        (lambda x: cb.matrix.mma(x, x, square()), "multiplies matrices and tiles"),
        (lambda x: cb.matrix.mma(square(), square(size=8), square()), "Cannot add the product"),
        (lambda x: cb.matrix.mma(square(cb.f16), square(), square()), "f16 by f32"),
        (lambda x: cb.matrix.mma(square(cb.i8), square(cb.i8), square()), "summed in i32"),
        (lambda x: cb.pipeline(x), r"\(array, shape of a block\)"),
        (lambda x: cb.pipeline((x, (8, 8)), stages=9), "1 to 8 stages"),
        (lambda x: cb.pipeline((x, (512, 512))), "shared arrays take"),
        (lambda x: cb.copy_async(cb.pipeline((x, (8, 8)))), "needs as many indices"),
        (lambda x: cb.pipeline((x, (8, 8))).wait()[0][1.5, 0], "A tile needs integer indices"),
        (lambda x: cb.ptx("mov.b32 $0, $1;", result=cb.u32), r"has `\$1`"),
        (lambda x: cb.ptx("", cb.u8(1)), "no register for u8"),
    ],
)
def test_a_mistake_is_explained_in_the_users_own_code(mistake, text):
    @cb.kernel
    def run(x):
        mistake(x)

    with pytest.raises(cb.CompileError, match=text) as caught:
        run[1, 64].compile(cb.zeros((64, 64)), target="sm_90")
    assert caught.value.file == __file__ and "_matrix/" not in str(caught.value)


def test_ptx_off_cuda_names_the_guard():
    with pytest.raises(cb.CompileError, match=r"cb\.target\(\)\.kind"):
        cb.kernel(lambda x: cb.ptx("nop;")).over(1)(np.zeros(1))


def test_matrices_need_a_kernel_with_cubes():
    with pytest.raises(cb.Error, match=r"cb\.matrix\.fill only has a meaning inside a kernel"):
        square()
    with pytest.raises(cb.CompileError, match=r"cb\.matrix\.fill"):
        cb.kernel(lambda: square().store(0)).over(1)()
