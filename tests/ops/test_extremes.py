"""Constant, offset, huge, tiny and very long rows."""

import math
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest

import cubelet as cb
from cubelet import ops

SHAPES = {
    "cpu": [(4096, "float32"), (7, "float32"), (100, "float64")],
    # A row for part of a plane, and one for two planes of a cube that has four.
    "check": [(24, "float32"), (1024, "float32")],
    "webgpu": [(256, "float32")],
    "cuda": [
        (24, "float32"),
        (1024, "float32"),
        (40_001, "float32"),
        (512, "float64"),
        (4096, "float16"),
        (4096, "bfloat16"),
    ],
}


def hard_rows(length, dtype):
    """Constant rows first, and an ordinary one last."""
    limits, noise = ml_dtypes.finfo(dtype), np.random.default_rng(0).uniform(-1, 1, length)
    top, step = float(limits.max), float(limits.eps)
    constants = [0, 0.1, 1234.567, min(100_000.1, top), top**0.8, -top, top**-0.7]
    nearly = np.full(length, top**0.4)
    nearly[0] *= 1 + 2 * step
    others = [nearly, noise + 0.01 / step, noise * top, abs(noise) * top, noise * top**0.6, noise]
    return np.array([np.full(length, each) for each in constants] + others).astype(dtype)


def exact_norm(row, centres, eps):
    """In integers, since f64 is no reference for itself."""
    ratios = [float(each).as_integer_ratio() for each in row]
    unit = max(denominator for _, denominator in ratios)
    values = [numerator * (unit // denominator) for numerator, denominator in ratios]
    total = sum(values) * centres
    values = [each * len(row) - total for each in values]
    spread = sum(each * each for each in values) // len(row)
    spread += int(Fraction(eps) * (unit * len(row)) ** 2 * 2**128) * Fraction(1, 2**128)
    root = math.isqrt(int(spread * 2**256))
    return [(each << 128) / root for each in values]


@pytest.mark.parametrize("centres", [True, False], ids=["layer_norm", "rms_norm"])
def test_norms_of_hard_rows(device, centres):
    norm = ops.layer_norm if centres else ops.rms_norm
    for length, name in SHAPES[cb.device(device.name).kind][: None if centres else 2]:
        x = hard_rows(length, np.dtype(name))
        expected = [exact_norm(row, centres, 1e-5) for row in x]
        found = norm(x, length, eps=1e-5, out=x).astype(float)
        tolerance = float(ml_dtypes.finfo(x.dtype).eps) * (1 if x.itemsize == 2 else 80)
        np.testing.assert_allclose(found, expected, tolerance, tolerance)
        assert not centres or (found[:7] == 0).all()


@pytest.mark.parametrize("name", ["float16", "bfloat16", "float64"])
def test_hard_rows_in_registers_leave_their_neighbours_bits_alone(name):
    x = hard_rows(24, np.dtype(name))
    with cb.use("check"):
        together, alone = (ops.layer_norm(each, 24).astype(float) for each in (x, x[-1:]))
    tolerance = float(ml_dtypes.finfo(x.dtype).eps) * (1 if x.itemsize == 2 else 80)
    expected = [exact_norm(row, True, 1e-5) for row in x]
    np.testing.assert_allclose(together, expected, tolerance, tolerance)
    assert (together[:7] == 0).all() and (together[-1:] == alone).all()


def test_norms_of_tiny_rows_without_eps():
    x = np.random.default_rng(0).uniform(-1, 1, (2, 4096)).astype(np.float32)
    for norm in ops.layer_norm, ops.rms_norm:
        found, expected = (norm(each, 4096, eps=0.0) for each in (x * np.float32(2**-90), x))
        np.testing.assert_allclose(found, expected, atol=1e-6)


def test_norms_of_infinities_and_nans():
    x = np.ones((3, 4096), np.float32)
    x[:, 5] = np.inf, -np.inf, np.nan
    assert np.isnan(ops.layer_norm(x, 4096)).all()
    with np.errstate(invalid="ignore"):
        np.testing.assert_array_equal(ops.rms_norm(x, 4096), x / abs(x[:, 5:6]))


def test_softmax_of_constant_rows(device):
    x = hard_rows(1000, np.float32)[:7]
    np.testing.assert_allclose(ops.softmax(x), 0.001, 1e-6)


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_attention_to_equal_huge_scores(device, dtype):
    if cb.device(device.name).kind != "cuda":
        pytest.skip("only tensor cores' scores are scaled inside a fused multiply-add")
    v = np.random.default_rng(0).uniform(0, 1, (300, 64)).astype(dtype)
    for value in 5000, 12_344, -60_000:
        q, k = np.full((128, 64), abs(value), dtype), np.full((300, 64), value, dtype)
        found = ops.attention(q, k, v).astype(float)
        np.testing.assert_allclose(found - v.astype(float).mean(0), 0, atol=5e-3)


@pytest.mark.parametrize("scale", [0.125, 3.0, -0.125, 0.0])
def test_attention_to_huge_scores_in_different_steps(device, scale):
    """The scores of one query pass from ordinary to huge, under the mask and before it."""
    if cb.device(device.name).kind != "cuda":
        pytest.skip("only tensor cores' scores are scaled inside a fused multiply-add")
    v = np.random.default_rng(0).uniform(0, 1, (300, 64)).astype(np.float16)
    q, k = np.zeros((2, 300, 64), np.float16)
    q[:, 0] = np.geomspace(1, 60_000, 300) * (-1) ** np.arange(300)
    k[:, 0] = -100
    k[[5, 140, 290], 0], k[[70, 200], 0], k[[130, 280], 0] = 50_000, 40_000, -30_000
    scores = scale * q.astype(float) @ k.astype(float).T
    for causal in False, True:
        seen = np.where(np.tri(300, dtype=bool), scores, -np.inf) if causal else scores
        weights = np.exp(seen - seen.max(1, keepdims=True))
        expected = weights / weights.sum(1, keepdims=True) @ v.astype(float)
        np.testing.assert_allclose(ops.attention(q, k, v, causal, scale=scale), expected, atol=5e-3)


def test_a_batch_of_very_long_sums():
    def marked(total, row, column):
        return total + 1000 * row + 100 * column

    depth = 300_001
    a, b = np.full((2, 13, depth), 0.1, np.float32), np.ones((2, depth, 13), np.float32)
    a[1] *= 2
    expected = marked(a[..., :1].astype(float) * depth, *np.indices((13, 13)))
    np.testing.assert_allclose(ops.matmul(a, b, epilogue=marked), expected, 1e-4)
    found = ops.matmul(b[0].T, a.swapaxes(1, 2))
    np.testing.assert_allclose(found / depth, np.broadcast_to(a[..., :1], found.shape), 1e-4)
