"""The fixtures that run one test on every device and with every kind of operand."""

import os

import pytest

import cubelet as cb
from cubelet._codegen.llvm import toolchain
from cubelet._devices import backend
from cubelet._target import OLDEST_CUDA, cuda_target
from support import ptx
from support.device import Device

# Tests patch the compiler, so they must neither see nor leave cached code.
os.environ["CUBELET_CACHE"] = "0"


def device_names():
    return [str(device) for device in cb.devices()]


def pytest_generate_tests(metafunc):
    if "device" in metafunc.fixturenames:
        names = device_names()
        if "hardware" in metafunc.fixturenames:
            pairs = [(name, "own") for name in names]
            pairs += [(name, "oldest") for name in names if name.startswith(("cpu", "cuda"))]
            metafunc.parametrize(("device", "hardware"), pairs, indirect=True)
        else:
            metafunc.parametrize("device", names, indirect=True)


def pytest_terminal_summary(terminalreporter):
    names = device_names()
    terminalreporter.write_line(f"devices: {', '.join(names)}")
    if "cuda" not in names:
        done = "compiled and assembled" if ptx.PTXAS else "compiled (no ptxas to assemble them)"
        terminalreporter.write_line(f"no GPU: CUDA kernels were {done}, but not run")


@pytest.fixture
def device(request):
    """Launches on host arrays run on this device. Make kernels with `device.kernel`.

    Without a GPU, what a test launched on the CPU is afterwards compiled for one. A failure there
    shows as an error at teardown, apart from the test's own result.
    """
    device = Device(request.param)
    with cb.use(device.name):
        yield device
    if device.name == "cpu" and "cuda" not in device_names():
        for compiled in device.compile_launches("sm_90"):
            ptx.assemble(compiled.code, "sm_90")


@pytest.fixture
def hardware(request, device, monkeypatch):
    """The device as it is, then with code for the oldest of its kind, which lacks conversions."""
    if request.param == "own":
        yield request.param
        return
    if device.name == "cpu":
        triple = toolchain.host().triple
        if not triple.startswith("x86_64"):
            pytest.skip("only x86-64 has processors without 16-bit conversions")
        oldest = toolchain.Processor(triple, "x86-64", "+sse2")
        monkeypatch.setattr(toolchain, "host", lambda: oldest)
    else:
        monkeypatch.setattr(backend(device.name), "target", cuda_target(OLDEST_CUDA))
    yield request.param
    if device.name == "cpu":
        for target in ("sm_75", "sm_80"):
            for compiled in device.compile_launches(target):
                ptx.assemble(compiled.code, target)
        device.launches.clear()


@pytest.fixture(params=["literal", "uniform", "varying"])
def operands(request):
    """Whether a case's inputs are constants, scalar arguments, or loaded by each unit."""
    return request.param
