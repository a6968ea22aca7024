"""Block-wise quantisation, against the documented layout read with NumPy."""

import numpy as np
import pytest

import cubelet as cb
from cubelet import ops

LARGEST = {"int8": 127, "int4": 7, "fp8": 448}
RANDOM = np.random.default_rng(0)


def decoded(q):
    codes = q.codes
    if codes.dtype == np.uint8:
        pairs = np.stack([codes & 15, codes >> 4], -1).astype(int) - 8
        codes = pairs.reshape(*codes.shape[:-1], -1)[..., : q.length]
    return codes.astype(np.float64) * q.scales[..., np.arange(q.length) // q.block]


def verify(x, format, block):
    q = ops.quantize(x, format, block)
    x = x.astype(np.float64)
    peaks = np.maximum.reduceat(abs(x), np.arange(0, x.shape[-1], block), -1)
    np.testing.assert_allclose(q.scales, peaks / LARGEST[format], rtol=1e-6)
    step = q.scales[..., np.arange(q.length) // block]
    error = np.maximum(abs(x) / 16, step / 1024) if format == "fp8" else step / 2
    assert (abs(decoded(q) - x) <= error * 1.0001).all()
    np.testing.assert_allclose(ops.dequantize(q), decoded(q), rtol=1e-6)


@pytest.mark.parametrize("format", LARGEST)
def test_round_trip_with_ragged_and_zero_blocks(device, format):
    if format != "int4":
        device.not_on_webgpu("slow to compile")
    x = RANDOM.standard_normal((2, 3, 101), np.float32)
    x[1, 1, 32:64] = 0
    verify(x, format, 32)


def test_other_blocks_and_layouts():
    x = RANDOM.standard_normal((301, 4)).astype(np.float16).T[::-1]
    verify(x, "int4", 6)
    verify(x, "int8", 1 << 40)
    assert ops.dequantize(ops.quantize(x[:, :0])).shape == (4, 0)


@pytest.mark.parametrize("format", LARGEST)
def test_extreme_values(device, format):
    if format != "int4":
        device.not_on_webgpu("slow to compile")
    x = np.ones((5, 101), np.float32)
    x[:, 40] = np.nan, -np.inf, np.finfo(np.float32).max, 1, 1
    x[3] = 1e-37
    back = ops.dequantize(ops.quantize(x, format))
    is_spoiled = np.zeros(x.shape, bool)
    is_spoiled[:2, 32:64] = True
    np.testing.assert_array_equal(np.isnan(back), is_spoiled)
    np.testing.assert_allclose(back[2, 40], x[2, 40], rtol=1e-6)
    np.testing.assert_allclose(back[3:], x[3:], rtol=0.1)


def test_a_kernel_reads_elements(device):
    @device.kernel
    def times(q, vector, out):
        row = cb.index()
        out[row] = sum(q.at(row, k) * vector[k] for k in range(q.length))

    q = ops.quantize(RANDOM.standard_normal((5, 101), np.float32), "int4")
    vector, out = RANDOM.random(101, np.float32), np.zeros(5, np.float32)
    times.over(5)(q, vector, out)
    np.testing.assert_allclose(out, decoded(q) @ vector, atol=1e-4)


def test_out():
    x = RANDOM.standard_normal((5, 101), np.float32)
    q = ops.quantize(x * 0)
    assert ops.quantize(x, out=q).codes is q.codes
    out = np.zeros(x.shape, np.float16)
    assert ops.dequantize(q, out=out) is out
    np.testing.assert_allclose(out, x, atol=0.03)


def test_bad_input():
    x = np.ones((5, 101), np.float32)
    q = ops.quantize(x)
    for call, message in [
        (lambda: ops.quantize(x, "int2"), "format must be"),
        (lambda: ops.quantize(x, block=0), "block must be a positive"),
        (lambda: ops.quantize(x, "int4", 3), "block must be even"),
        (lambda: ops.quantize(x.astype(int)), "x must be floats"),
        (lambda: ops.quantize(x, block=64, out=q), "out must be a Quantized"),
        (lambda: ops.dequantize(x), "q must be a Quantized"),
        (lambda: ops.dequantize(q._replace(block=64)), r"q.scales must have the shape \(5, 2\)"),
        (lambda: ops.dequantize(q, np.int32), "dtype must be a float"),
    ]:
        with pytest.raises(cb.LaunchError, match=message):
            call()
