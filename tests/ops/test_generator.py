"""`ops.Random`: which words each method takes, and what it makes of them."""

import math

import numpy as np
import pytest

import cubelet as cb
from cubelet import ops
from support.stages import stage

SEED, STREAMS = 2**63 + 11, 70


@cb.kernel
def _blocks(seed, out):
    stream, block = cb.index(0), cb.index(1)
    out[stream, block] = ops.philox(seed, block, stream)


def words(count):
    """The first words of each stream."""
    out = np.zeros((STREAMS, -(-count // 4), 4), np.uint32)
    with cb.use("cpu"):
        _blocks.over(out.shape[:2])(np.uint64(SEED), out)
    return out.reshape(STREAMS, -1)[:, :count]


def joined(pairs):
    return pairs[:, ::2].astype(np.uint64) << np.uint64(32) | pairs[:, 1::2]


def uniforms(seed, out):
    random = ops.Random(seed, cb.index())
    for k in range(out.shape[1]):
        out[cb.index(), k], random = random.uniform(dtype=out.dtype)


def normals(seed, out):
    random = ops.Random(seed, cb.index())
    for k in range(out.shape[1]):
        out[cb.index(), k], random = random.normal(1, 2, dtype=out.dtype)


def drawn(device, function, dtype, count):
    if dtype is np.float64 and not cb.device(device.name).capabilities.has_f64:
        pytest.skip("the device has no f64")
    out = np.zeros((STREAMS, count), dtype)
    device.kernel(function).over(STREAMS)(np.uint64(SEED), out)
    return out


def test_uniform_numbers_use_every_word(device):
    single = drawn(device, uniforms, np.float32, 11)
    np.testing.assert_array_equal(single, (words(11) >> 8) / 2**24)
    np.testing.assert_array_equal(single[0], ops.uniform(size=11, seed=SEED))
    double = drawn(device, uniforms, np.float64, 5)
    np.testing.assert_array_equal(double, (joined(words(10)) >> np.uint64(11)) / 2**53)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_gaussian_numbers_are_box_muller_pairs(device, dtype):
    found = drawn(device, normals, dtype, 40)
    bits = 8 * found.itemsize
    given = words(40) if bits == 32 else joined(words(80))
    fraction = given[:, ::2].astype(dtype) * dtype(2.0**-bits) + dtype(2.0 ** -(bits + 1))
    radius, angle = np.sqrt(-2 * np.log(np.float64(fraction))), given[:, 1::2] / 2**bits * math.tau
    expected = np.stack([radius * np.cos(angle), radius * np.sin(angle)], -1).reshape(found.shape)
    np.testing.assert_allclose(found, 1 + 2 * expected, atol=3e-6 if bits == 32 else 1e-14, rtol=0)


def test_methods_mix_and_leave_their_generator_as_it_was(device):
    @device.kernel
    def run(seed, low, out):
        i = cb.index()
        first = ops.Random(seed, i)
        out[i, 0], random = first.bernoulli(0.25)  # word 0
        if i % 2:
            _, random = random.uniform()  # word 1
        out[i, 1], random = random.integers(low, 1000)  # words 1 and 2, or 2 and 3
        out[i, 2], random = random.integers(6)  # words 4 and 5, since too few are left
        out[i, 3] = first.bernoulli(0.25)[0]

    out, expected = np.zeros((STREAMS, 4), np.int32), []
    run.over(STREAMS)(np.uint64(SEED), -7, out)
    for i, row in enumerate(words(6).tolist()):
        one, two = ((row[k] << 32) + row[k + 1] for k in (1 + i % 2, 4))
        expected.append([row[0] < 2**30, (one * 1007 >> 64) - 7, two * 6 >> 64, row[0] < 2**30])
    np.testing.assert_array_equal(out, expected)
    with pytest.raises(cb.KernelError, match="range of integers is empty"):
        run.over(STREAMS)(np.uint64(SEED), 1000, out)
        cb.synchronize()


def test_a_loop_has_one_copy_of_philox():
    code = stage("code", normals, 1, np.zeros((64, 99), np.float32), target="sm_90", checked=False)
    assert 10 < code.count("mul.wide.u32") + code.count("mul.lo.s64") <= 20
