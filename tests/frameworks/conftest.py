"""Fixtures that run a test on each place where a framework can keep arrays."""

import pytest

import cubelet as cb
from runtime.conftest import default_device, general, script  # noqa: F401


@pytest.fixture
def gpu():
    if "cuda" not in cb.devices():
        pytest.skip("needs an NVIDIA GPU")
    yield
    cb.synchronize()


@pytest.fixture(params=["host", "gpu"])
def place(request):
    if request.param == "host":
        return "cpu"
    request.getfixturevalue("gpu")
    return "cuda"


@pytest.fixture
def torch_gpu(gpu):
    if not pytest.importorskip("torch").cuda.is_available():
        pytest.skip("needs PyTorch with CUDA")


@pytest.fixture
def torch_place(request, place):
    if place == "cuda":
        request.getfixturevalue("torch_gpu")
    return place


@pytest.fixture
def jax_place(place):
    """JAX's default device for the test."""
    jax = pytest.importorskip("jax")
    try:
        device = jax.devices(place)[0]
    except RuntimeError:
        pytest.skip("needs JAX with CUDA")
    with jax.default_device(device):
        yield place
