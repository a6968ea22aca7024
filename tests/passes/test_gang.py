"""The shape of the code that gangs and warps become. The conformance suite checks its results."""

import re

import numpy as np
import pytest

import cubelet as cb
from cubelet._codegen.llvm import toolchain
from support.stages import operations, stage


def floats(*shape):
    return np.ones(shape, np.float32)


def saxpy(a, x, y):
    i = cb.index()
    y[i] += a * x[i]


def test_neighbouring_units_share_one_wide_access():
    text = stage("cleanup", saxpy, 2.0, floats(64), floats(64))
    assert re.search(r"f32x32 = load", text) and "gather" not in operations(text)


def test_an_index_from_memory_needs_a_gather():
    def kernel(x, places, out):
        out[cb.index()] = x[places[cb.index()]]

    text = stage("cleanup", kernel, floats(64), np.zeros(64, np.int32), floats(64))
    assert "gather" in operations(text)


def test_a_counter_stays_uniform_in_a_loop_that_units_leave_apart():
    def kernel(x, limits, out):
        k = 0
        while x[k] < limits[cb.index()]:
            k += 1
        out[cb.index()] = k

    assert "gather" not in operations(stage("cleanup", kernel, floats(9), floats(64), floats(64)))


def test_rows_of_a_square_cube_are_consecutive():
    def kernel(x):
        tile = cb.shared((16, 16), float)
        row, column = cb.UNIT_POS // 16, cb.UNIT_POS % 16
        tile[row, column] = x[cb.UNIT_POS_Y, cb.UNIT_POS_X]
        cb.sync_cube()
        x[row, column] = tile[15 - row, column]

    names = operations(stage("cleanup", kernel, floats(16, 16), cubes=(1, (16, 16))))
    assert "interleave" in names and not {"gather", "scatter"} & set(names)


def test_a_cuda_thread_takes_sixteen_bytes_of_each_array():
    assert "ld.global.nc.v4" in stage("code", saxpy, 2.0, floats(64), floats(64), target="sm_90")


def test_only_a_barrier_that_every_unit_reaches_is_aligned():
    def kernel(x):
        cb.sync_cube()
        if cb.UNIT_POS >= len(x):
            return
        cb.sync_cube()

    code = stage("code", kernel, floats(9), cubes=(1, 64), target="sm_90")
    assert code.count("barrier.sync.aligned 0") == code.count("barrier.sync 0") == 1
    assert "exit;" in code


def test_back_ends_fuse_nothing_themselves():
    for target in ("cpu", "sm_90"):
        code = stage("code", saxpy, 2.0, floats(64), floats(64), target=target, contract=False)
        assert "fmadd" not in code and "fma." not in code and "fmla" not in code


@pytest.mark.parametrize(
    ("triple", "name", "features", "register"),
    [
        ("x86_64-unknown-linux-gnu", "x86-64", "+sse2", "%xmm"),
        ("x86_64-unknown-linux-gnu", "haswell", "+avx2,+fma,+f16c", "%ymm"),
        ("x86_64-unknown-linux-gnu", "znver4", "+avx2,+avx512f,+avx512bw,+f16c", "%zmm"),
        ("aarch64-unknown-linux-gnu", "neoverse-n1", "+neon", ".4s"),
    ],
)
def test_other_processors_compile(monkeypatch, triple, name, features, register):
    def kernel(x, out):
        total = 0.0
        for k in range(cb.UNIT_POS, len(x), 3):
            if x[k] > 0:
                total += x[k]
        cb.sync_cube()
        out[cb.UNIT_POS] = cb.plane.inclusive_sum(total)

    monkeypatch.setattr(toolchain, "host", lambda: toolchain.Processor(triple, name, features))
    assert register in stage("code", kernel, floats(99), floats(70), cubes=(1, 70))


def test_a_wide_vector_lives_across_a_vote(device):
    @device.kernel
    def run(x):
        v = x[cb.UNIT_POS]
        x[cb.UNIT_POS] = v + cb.sync_count(v[0] > 20)

    x = np.arange(60, dtype=np.float32)
    run[1, 5](cb.as_vectors(x, 12))
    np.testing.assert_array_equal(x, np.arange(60) + 3)


def test_wide_vectors_are_split_further_for_a_whole_plane():
    def kernel(x):
        x[cb.UNIT_POS] = cb.plane.shuffle_xor(x[cb.UNIT_POS], 1)

    text = stage("cleanup", kernel, cb.as_vectors(floats(32 * 17), 17), cubes=(1, 32))
    assert "f32x128 = gather" in text and "x512" not in text


def test_a_gpu_gathers_whole_elements_without_a_loop():
    def take(x, at, out):
        out[cb.index()] = x[at[cb.index()]]

    arrays = floats(64), np.zeros(64, np.int32), floats(64)
    code = stage("code", take, *arrays, target="sm_90")
    assert "ld.global.nc.v4" in code and code.count("ld.global.nc.b32") >= 4
    assert "ld.global.nc.b8" not in code and "ld.local.v4" not in code
