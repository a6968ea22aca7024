"""The CPU cuts the rows of loop-free kernels into segments, and streams large launches."""

import numpy as np
import pytest

import cubelet as cb
from cubelet._codegen.llvm import toolchain
from cubelet._passes.analysis.plans import Plan, forcing
from cubelet._targets.cpu import caches
from support.processors import PROCESSORS
from support.values import assert_same, random_integers

# Shorter than a gang, one gang exactly, a few with a tail, and long enough to be aligned.
WIDTHS = 1, 2, 3, 34, 35, 101, 1003


def floats(*shape):
    return random_integers(shape, dtype=np.float32)


def guarded(u, out):
    i, j = cb.index(0), cb.index(1)
    if 0 < i < u.shape[0] - 1 and 0 < j < u.shape[1] - 1:
        out[i, j] = u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1]


def clamped_and_periodic(u, out):
    i, j = cb.index(0), cb.index(1)
    n = u.shape[1]
    out[i, j] = (
        u[max(i - 1, 0), min(j + 3, n - 1)] + u[i, (j - 2) % n] + u[i, j - 1 if j else n - 1]
    )


def flattened(u, n, out):
    row, column = cb.index() // n, cb.index() % n
    if column > 0:
        out[row, column] += u[row, column - 1]


def triangular(u, out):
    i, j = cb.index(0), cb.index(1)
    if 3 * j <= 100 * i:
        out[i, j] += u[i, j]


def double(x, out):
    out[cb.index()] = 2 * x[cb.index()]


def test_stencils_are_right_at_every_edge():
    kernels = [cb.kernel(each) for each in (guarded, clamped_and_periodic, flattened, triangular)]
    for n in WIDTHS:
        u, (i, j) = floats(21, n), np.indices((21, n))
        outs, inner = np.ones((4, 21, n), np.float32), np.ones_like(u)
        with cb.use("cpu"):
            kernels[0].over(u.shape)(u, outs[0])
            kernels[1].over(u.shape)(u, outs[1])
            kernels[2].over(u.size)(u, n, outs[2])
            kernels[3].over(u.shape)(u, outs[3])
        inner[1:-1, 1:-1] = u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]
        assert_same(outs[0], inner)
        clamped = u[np.maximum(i - 1, 0), np.minimum(j + 3, n - 1)]
        assert_same(outs[1], clamped + np.roll(u, 2, 1) + np.roll(u, 1, 1))
        assert_same(outs[2], 1 + np.roll(u, 1, 1) * (j > 0))
        assert_same(outs[3], 1 + u * (3 * j <= 100 * i))


@pytest.mark.parametrize("function", [guarded, clamped_and_periodic, triangular])
def test_the_interior_has_no_gathers(function):
    u = floats(50, 200)
    remarks = cb.kernel(function).over(u.shape).compile(u, u.copy(), target="cpu").remarks
    assert not [remark for remark in remarks if remark.kind in ("gather", "check")]


@pytest.mark.parametrize(("n", "is_folded"), [(6, True), (30, False)])
def test_a_stencil_on_short_rows_runs_along_them_unless_they_are_tiny(n, is_folded):
    @cb.kernel
    def interior(u, out):
        i, j = cb.index(0) + 1, cb.index(1) + 1
        out[i, j] = u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1]

    u = floats(5000, n)
    compiled = interior.over((4998, n - 2)).compile(u, u.copy(), target="cpu")
    assert ("index <1>" not in compiled.ir) == is_folded


def test_a_test_that_wraps_ends_a_segment():
    @cb.kernel
    def wrapping(start, out):
        out[cb.index()] = start + cb.i32(cb.index()) > 0

    out = np.zeros(300, np.int32)
    with cb.use("cpu"):
        wrapping.over(300)(np.int32(2**31 - 100), out)
    assert_same(out, (np.arange(300) < 100).astype(np.int32))


@pytest.mark.parametrize(("shape", "index"), [((9, 200), "9, 1"), ((21, 150), "1, 150")])
def test_the_first_fault_of_a_band_is_reported(shape, index):
    u = floats(21, 200)
    with cb.use("cpu"), pytest.raises(cb.KernelError, match=rf"index \({index}\) is out of bounds"):
        cb.kernel(guarded).over(u.shape)(u, floats(*shape))


def test_streamed_outputs_are_right_at_every_alignment(monkeypatch):
    monkeypatch.setattr(caches, "last_level_bytes", lambda: 1 << 20)
    kernel, x = cb.kernel(double), floats(500)
    for start in range(17):
        out = np.zeros(600, np.float32)
        with cb.use("cpu"), forcing(Plan.SEGMENTS):
            kernel.over(500)(x, out[start:])
        assert_same(out, np.pad(2 * x, (start, 100 - start)))


@pytest.mark.parametrize(
    ("processor", "cache_bytes", "is_in_place", "streams"),
    [
        ("avx2", 1 << 25, False, True),
        ("avx2", 1 << 25, True, False),
        ("avx2", 0, False, False),
        ("neon", 1 << 25, False, False),
    ],
)
def test_only_outputs_that_are_not_read_bypass_the_cache(
    monkeypatch, processor, cache_bytes, is_in_place, streams
):
    monkeypatch.setattr(toolchain, "host", lambda: PROCESSORS[processor])
    monkeypatch.setattr(caches, "last_level_bytes", lambda: cache_bytes)
    x = floats(100)
    out = x if is_in_place else x.copy()
    code = cb.kernel(double).over(100).compile(x, out, target="cpu").code
    assert ("movnt" in code, "sfence" in code) == (streams, streams)
