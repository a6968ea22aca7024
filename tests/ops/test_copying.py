"""`contiguous`, and the views of `cb.Array` that the library is built on."""

import itertools
import math

import numpy as np
import pytest

import cubelet as cb
from cubelet import ops

X = np.arange(3 * 70 * 45, dtype=np.float32).reshape(3, 70, 45)


def test_contiguous(device):
    broadcast = np.broadcast_to(X[0, :, :1], (70, 5))
    for x in X.transpose(0, 2, 1), X[::-1, ::2, 1:], X[1, :, 2], broadcast:
        copy = ops.contiguous(x)
        assert copy.flags.c_contiguous
        np.testing.assert_array_equal(copy, x, strict=True)


def test_a_large_transpose_with_ragged_tiles(device):
    if device.name == "check" or device.is_webgpu:
        pytest.skip("only cpu and cuda tile large arrays differently")
    x = np.arange(2051 * 2070, dtype=np.int32).reshape(2051, 2070).T
    assert np.array_equal(ops.contiguous(x), x)


def test_a_transpose_in_place(device):
    x = X[0, :45].copy()
    assert ops.contiguous(x.T, out=x) is x
    np.testing.assert_array_equal(x, X[0, :45].T)


def test_what_is_in_c_order_is_not_copied():
    for x in X, X[:0].T, X[0, 0, 0, ...], X[:1, :1]:
        assert ops.contiguous(x) is x


def test_reshape_gives_a_view_whenever_numpy_does():
    base = np.arange(96).reshape(4, 4, 6)
    lengths = itertools.product([1, 2, 3, 4, 6, 8, 12, 24, 48], repeat=3)
    shapes = [shape for shape in lengths if math.prod(shape) == 48]
    for x in base[:2], base[::2], base[:, ::-2], base[..., :3], base[:2].T, base[..., None, ::2]:
        for shape in shapes:
            expected = x.reshape(shape)
            if np.shares_memory(expected, x):
                np.testing.assert_array_equal(cb.asarray(x).reshape(shape).numpy(), expected)
            else:
                with pytest.raises(cb.LaunchError, match="has no view"):
                    cb.asarray(x).reshape(shape)


def test_other_views(device):
    x = cb.asarray(X, device.name)
    np.testing.assert_array_equal(x.T.numpy(), X.T)
    np.testing.assert_array_equal(x.transpose(1, -1, 0).numpy(), X.transpose(1, 2, 0))
    np.testing.assert_array_equal(x[0, :, :1].broadcast_to((2, 70, 4)).numpy()[1, :, 3], X[0, :, 0])
    assert x.reshape(-1, 45).shape == (210, 45)
    for wrong in lambda: x.transpose(0, 0, 1), lambda: x.reshape(-1, 4), lambda: x.broadcast_to(45):
        with pytest.raises(cb.LaunchError):
            wrong()
    assert cb.may_share_memory(x[0], x.T)
    assert not cb.may_share_memory(x[0], x[1])
    assert cb.device_for(x) == cb.device_for(X) == device.name
