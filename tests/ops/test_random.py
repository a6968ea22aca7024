"""Random numbers: known answers, positions, and distributions under fixed seeds."""

import math

import ml_dtypes
import numpy as np
import pytest

import cubelet as cb
from cubelet import ops

COUNT = 1 << 20
# The known answers that come with Random123: counter, key and result.
KNOWN = [
    ("00000000 " * 4, "00000000 " * 2, "6627e8d5 e169c58d bc57ac4c 9b00dbd8"),
    ("ffffffff " * 4, "ffffffff " * 2, "408f276d 41c83b0e a20bc7c6 6d5451fd"),
    (
        "243f6a88 85a308d3 13198a2e 03707344",
        "a4093822 299f31d0",
        "d16cfe09 94fdcceb 5001e420 24126ea1",
    ),
]


def test_known_answers(device):
    @device.kernel
    def run(counters, keys, out):
        i = cb.index()
        for k, word in enumerate(ops.philox(keys[i, 0], counters[i, 0], counters[i, 1])):
            out[i, k] = word

    counters, keys, expected = (
        np.uint32([[int(word, 16) for word in text.split()] for text in column])
        for column in zip(*KNOWN, strict=True)
    )
    out = np.zeros_like(expected)
    run.over(3)(counters.view(np.uint64), keys.view(np.uint64), out)
    np.testing.assert_array_equal(out, expected)
    np.testing.assert_array_equal(ops.uniform(size=4, seed=0), (expected[0] >> 8) / 2**24)


def test_kernels_on_any_device_draw_what_the_cpu_fills(device):
    @device.kernel
    def run(seed, offset, out):
        i = cb.index()
        out[0, i] = ops.uniform_at(seed, offset + cb.u64(i), -1, 3)
        out[1, i] = ops.bernoulli_at(seed, offset + cb.u64(i), 0.3)
        out[2, i] = ops.normal_at(seed, offset + cb.u64(i), 1, 2)

    place = {"seed": 2**63 + 5, "offset": 2**34 - 7}
    out = np.zeros((3, 101), np.float32)
    run.over(101)(*map(np.uint64, place.values()), out)
    with cb.use("cpu"):
        np.testing.assert_array_equal(out[0], ops.uniform(-1, 3, 101, **place))
        np.testing.assert_array_equal(out[1], ops.bernoulli(0.3, 101, **place))
        normal = ops.normal(1, 2, 101, **place)
    np.testing.assert_allclose(out[2], normal, rtol=0, atol=1e-5 if device.is_webgpu else 0)


def distance(x, distribution):
    """Kolmogorov's statistic, which exceeds 1.95 once in a thousand times."""
    levels = distribution(np.sort(x).astype(np.float64))
    return np.abs(levels - (np.arange(len(x)) + 0.5) / len(x)).max() * math.sqrt(len(x))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_distributions(dtype):
    x = ops.uniform(2, 5, COUNT, seed=1, dtype=dtype)
    assert distance(x, lambda x: (x - 2) / 3) < 1.95
    z = ops.normal(1, 2, COUNT, seed=2, dtype=dtype)
    assert distance(z, np.vectorize(lambda z: (1 + math.erf((z - 1) / math.sqrt(8))) / 2)) < 1.95
    assert 35 < (abs(z - 1) > 8).sum() < 100  # 66 are expected beyond four deviations
    pairs = [(z[:-lag], z[lag:]) for lag in (1, 2, 4)] + [(x, z), (z[::2] ** 2, z[1::2] ** 2)]
    for a, b in pairs:
        assert abs(np.corrcoef(a, b)[0, 1]) < 4 / math.sqrt(len(a))


def test_bernoulli():
    assert abs(ops.bernoulli(0.3, COUNT, seed=3).mean() - 0.3) < 4 * math.sqrt(0.21 / COUNT)
    assert not ops.bernoulli(0, COUNT, seed=3).any()
    assert ops.bernoulli(1, COUNT, seed=3).all()


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_halves_stay_below_one(dtype):
    x = ops.uniform(size=1 << 16, seed=4, dtype=dtype).astype(np.float64)
    assert (x.min(), x.max()) == (0, 1 - ml_dtypes.finfo(dtype).epsneg)


def test_positions_count_in_c_order():
    whole = ops.uniform(size=30, seed=5)
    out = np.zeros((4, 5), np.float32).T
    assert ops.uniform(seed=5, offset=3, out=out) is out
    np.testing.assert_array_equal(out.ravel(), whole[3:23])
    assert ops.uniform(seed=5) == whole[0]
    assert ops.uniform(size=(0, 3), seed=5).shape == (0, 3)
    alike = ops.uniform(seed=5, like=cb.empty(30))
    np.testing.assert_array_equal(alike.numpy(), whole)


@pytest.mark.parametrize(
    ("function", "keywords", "message"),
    [
        (ops.uniform, {"seed": -1}, "seed must be"),
        (ops.uniform, {"offset": 1.5}, "offset must be"),
        (ops.uniform, {"offset": 2**64 - 1, "size": 2}, "fewer than 2 positions"),
        (ops.uniform, {"size": (2, -1)}, "size must be"),
        (ops.uniform, {"dtype": np.int32}, "dtype must be"),
        (ops.uniform, {"low": 2}, "high - low"),
        (ops.normal, {"loc": math.nan}, "loc must be a finite"),
        (ops.normal, {"scale": -1}, "scale must not"),
        (ops.bernoulli, {"p": 1.5}, "p must be"),
    ],
)
def test_bad_input(function, keywords, message):
    with pytest.raises(cb.LaunchError, match=message):
        function(**{"seed": 0, **keywords})


def test_parameters_must_fit_the_result():
    with pytest.raises(cb.LaunchError, match="high must be a finite f16"):
        ops.uniform(0, 1e6, 4, seed=1, dtype=cb.f16)
