"""Turning the fast launch path off, by the variable or by a failed self-check."""

import os
import warnings

import numpy as np
import pytest

import cubelet as cb
from cubelet._interop import dlpack, numpy, torch_layout
from cubelet._interop import torch as torch_adapter
from cubelet._runtime.execution import environment
from cubelet._runtime.fast_launch import self_check

LAUNCHES = 5


@pytest.fixture(autouse=True)
def unchecked(monkeypatch):
    monkeypatch.delenv("CUBELET_FAST_LAUNCH", raising=False)
    caches = (
        self_check._layouts_are_as_expected,
        environment.has_expected_dict,
        torch_adapter._warn_once,
    )
    for each in caches:
        each.cache_clear()
    yield
    for each in caches:
        each.cache_clear()


@pytest.fixture
def launch(general):
    """Launches a new kernel a few times, and gives the count of general launches and warnings."""

    def run(x):
        @cb.kernel
        def count(x):
            x[0] += 1

        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            for _ in range(LAUNCHES):
                count.over(1)(x)
        assert x[0] == LAUNCHES
        return len(general), [str(each.message) for each in caught]

    return run


def test_the_checks_pass_here(launch):
    assert launch(np.zeros(1)) == (2, [])


def test_the_variable_turns_it_off(launch, monkeypatch):
    monkeypatch.setenv("CUBELET_FAST_LAUNCH", "0")
    assert launch(np.zeros(1)) == (LAUNCHES, [])


class Detached(dict):
    """An `os.environ` whose private dict is no longer the one that it reads."""

    encodekey = encodevalue = staticmethod(os.fsencode)

    def __init__(self):
        self._data = {}


SWAPPED = "data", "ndim", "strides", "shape", "base", "dtype", "flags"


@pytest.mark.parametrize(
    ("module", "name", "value", "subject"),
    [
        (self_check, "TYPE_OFFSET", 0, "The header of a Python object"),
        (numpy, "_FIELDS_OFFSET", object.__basicsize__ + 8, "NumPy's array object"),
        (numpy, "_FIELDS", SWAPPED, "NumPy's array object"),
        (environment, "environ", Detached(), "os.environ"),
    ],
)
def test_an_unexpected_layout_warns_once(launch, monkeypatch, module, name, value, subject):
    monkeypatch.setattr(module, name, value)
    count, (warning,) = launch(np.zeros(1))
    assert count == LAUNCHES and warning.startswith(subject) and "general path" in warning


def test_a_wrong_description_of_a_tensor_warns_once(launch, monkeypatch):
    torch = pytest.importorskip("torch")
    if not hasattr(torch.Tensor, "__dlpack_c_exchange_api__"):
        pytest.skip("this PyTorch has no C exchange API")
    monkeypatch.setattr(torch_adapter, "_describers", {})
    monkeypatch.setattr(dlpack, "describe", lambda function, tensor: (0, ()))
    count, (warning,) = launch(torch.zeros(1))
    assert count == LAUNCHES and warning.startswith("PyTorch's")


def test_an_unexpected_tensor_object_warns_once(launch, monkeypatch):
    torch = pytest.importorskip("torch")
    if not hasattr(torch.Tensor, "__dlpack_c_exchange_api__"):
        pytest.skip("this PyTorch has no C exchange API")
    monkeypatch.setattr(torch_layout, "_storage_fields", lambda _: (0, 1))
    count, (warning,) = launch(torch.zeros(1))
    assert count == LAUNCHES and warning.startswith("PyTorch's tensor object")
