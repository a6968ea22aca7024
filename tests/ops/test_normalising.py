"""Softmax and the norms against f64."""

import ml_dtypes
import numpy as np
import pytest

import cubelet as cb
from cubelet import ops

TOLERANCES = {np.float16: 1e-3, ml_dtypes.bfloat16: 8e-3, np.float32: 1e-5, np.float64: 1e-13}
HELD, STREAMED, SHORT = ((5, 1000), np.float32), ((2, 33_001), np.float32), ((9, 7), np.float64)
FULL, NARROW = ((300, 4096), np.float16), ((2, 3, 72), ml_dtypes.bfloat16)
CASES = {"webgpu": [HELD], "check": [HELD, STREAMED, SHORT, NARROW], "cpu": [HELD, SHORT, FULL]}


def numbers(shape, dtype=np.float32, seed=0):
    return (np.random.default_rng(seed).standard_normal(shape) * 3).astype(dtype)


def cases(device):
    return CASES.get(cb.device(device.name).kind, [HELD, STREAMED, SHORT, FULL, NARROW])


def softmax(x, axis=-1):
    weights = np.exp(x.astype(float) - x.astype(float).max(axis, keepdims=True))
    return weights / weights.sum(axis, keepdims=True)


def norm(x, centres, axes=-1, eps=1e-5):
    x = x.astype(float)
    x = x - centres * x.mean(axes, keepdims=True)
    return x / np.sqrt((x * x).mean(axes, keepdims=True) + eps)


def close(actual, expected, dtype=np.float32, floor=1.0):
    assert actual.dtype == dtype
    tolerance = TOLERANCES[dtype]
    np.testing.assert_allclose(actual.astype(float), expected, tolerance, tolerance * floor)


def test_softmax(device):
    for shape, dtype in cases(device):
        x = numbers(shape, dtype)
        close(ops.softmax(x), softmax(x), dtype, floor=1e-4)


def test_layer_norm(device):
    for shape, dtype in cases(device):
        x, (weight, bias) = numbers(shape, dtype), numbers((2, shape[-1]), dtype, 1)
        expected = norm(x, True) * weight.astype(float) + bias.astype(float)
        close(ops.layer_norm(x, shape[-1:], weight, bias), expected, dtype)


def test_rms_norm_in_place_with_a_wider_weight(device):
    x, weight = numbers((5, 1000), np.float16), numbers(2000)[::2]
    expected = norm(x, False, eps=2**-23) * weight
    assert ops.rms_norm(x, 1000, weight, out=x) is x
    close(x, expected, np.float16)


def test_softmax_of_infinities_and_nans(device):
    x = numbers((5, 1000))
    x[0, 1:], x[1], x[2, 500], x[3, 9], x[4] = -np.inf, -np.inf, np.nan, np.inf, x[4] - 1e4
    with np.errstate(invalid="ignore"):
        close(ops.softmax(x), softmax(x), floor=1e-4)


def test_softmax_along_other_axes(device):
    x = numbers((3, 20, 200))
    close(ops.softmax(x, 1), softmax(x, 1), floor=1e-4)


def test_a_large_mean_does_not_spoil_the_variance():
    x = numbers((5, 1000)) + 10_000
    np.testing.assert_allclose(ops.layer_norm(x, 1000), norm(x, True), atol=2e-3)


def test_layouts_and_overlap():
    x = numbers((6, 8, 10))
    close(ops.layer_norm(x.T[::-1], (8, 6)), norm(x.T[::-1], True, (1, 2)))
    expected = softmax(x[:-1])
    close(ops.softmax(x[:-1], out=x[1:]), expected)
    assert ops.softmax(np.float32(3)) == 1
    assert ops.softmax(x[:, :0]).shape == ops.rms_norm(x[:, :0], 10).shape == (6, 0, 10)


def test_a_repeated_call_sees_new_values_and_layouts():
    for seed in range(3):
        x, weight = numbers((64, 64), seed=seed), numbers(128, seed=seed)
        for rows, scales, eps in (x, weight[:64], 1e-5), (x, weight[::2], 1e-5), (x.T, 1, 9.0):
            given = None if np.isscalar(scales) else scales
            close(ops.rms_norm(rows, 64, given, eps), norm(rows, False, eps=eps) * scales)
        close(ops.softmax(x), softmax(x))


def test_the_default_eps_is_pytorchs():
    torch = pytest.importorskip("torch")
    x = torch.full((2, 64), 1e-3, dtype=torch.float16)
    torch.testing.assert_close(ops.rms_norm(x, [64]), torch.nn.functional.rms_norm(x, [64]))


def test_a_pytorch_graph_captures_the_library():
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available():
        pytest.skip("needs a GPU")

    def step(x):
        return ops.argmax(ops.softmax(ops.rms_norm(x, 4096)))

    x, graph = torch.randn(8, 4096, device="cuda"), torch.cuda.CUDAGraph()
    step(x)
    with torch.cuda.graph(graph):
        found = step(x)
    x[5, 77] = 1000
    graph.replay()
    assert int(found) == 5 * 4096 + 77


X = np.zeros((2, 3), np.float32)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ops.softmax(X.astype(int)), "Pass dtype="),
        (lambda: ops.softmax(X, 2), "dim 2 is out of range"),
        (lambda: ops.layer_norm(X, 2), "must be the last lengths"),
        (lambda: ops.layer_norm(X, 3, None, X), "bias must have normalized_shape"),
        (lambda: ops.layer_norm(X, 3, eps="small"), "eps must be a number"),
        (lambda: ops.rms_norm(X.astype(int), 3), "must hold floats"),
        (lambda: ops.rms_norm(X, 3, cb.asarray(X[0], "check")), "weight is on 'check'"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(cb.LaunchError, match=message):
        call()
