"""The fixtures that run one test on every device and with every kind of operand."""

import pytest

import cubelet as cb
from support import ptx
from support.device import Device


def device_names():
    return [str(device) for device in cb.devices()]


def pytest_generate_tests(metafunc):
    if "device" in metafunc.fixturenames:
        metafunc.parametrize("device", device_names(), indirect=True)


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


@pytest.fixture(params=["literal", "uniform", "varying"])
def operands(request):
    """Whether a case's inputs are constants, scalar arguments, or loaded by each unit."""
    return request.param
