"""The ways to choose `check`, and the arrays that it takes."""

import os
import subprocess
import sys

import numpy as np
import pytest

import cubelet as cb

gpu = pytest.mark.skipif("cuda" not in cb.devices(), reason="needs an NVIDIA GPU")

APP = """\
import numpy as np
import cubelet as cb

@cb.kernel
def total(x, out):
    out[0] += x[cb.index()]

total.over(100)(np.ones(100), np.zeros(1))
"""


@cb.kernel
def increment(source, out):
    out[cb.index()] = source[cb.index()] + 1


def test_an_unchanged_program_is_checked(tmp_path):
    (app := tmp_path / "app.py").write_text(APP)
    environment = os.environ | {"CUBELET_DEVICE": "check"}
    done = subprocess.run([sys.executable, app], env=environment, capture_output=True, text=True)
    assert done.returncode == 1
    assert "cubelet.KernelError: race on out[0]" in done.stderr
    assert f'File "{app}", line 6, in total' in done.stderr
    assert "_devices" not in done.stderr


@pytest.mark.parametrize("size", [4, 8, 16, 32, 64])
def test_the_size_of_a_plane(size):
    @cb.kernel
    def count(out):
        out[cb.UNIT_POS] = cb.plane.sum(1) * 100 + cb.PLANE_DIM

    out = np.zeros(67, np.int32)
    with cb.use(f"check:{size}") as device:
        count[1, 67](out)
    assert device.plane_dim == size
    assert out.tolist() == [101 * size] * 64 + [300 + size] * 3


@pytest.mark.parametrize("name", ["check:0", "check:2", "check:24", "check:128"])
def test_other_sizes_are_refused(name):
    with pytest.raises(cb.LaunchError, match="4, 8, 16, 32 or 64"):
        cb.device(name)


def test_arrays_may_live_on_check():
    x, out = cb.asarray(np.arange(8), device="check"), cb.zeros(8, cb.i64, device="check")
    with cb.use("cpu"):  # which moves only launches on host arrays
        increment.over(8)(x[::-1], out)
        with pytest.raises(cb.KernelError, match="race"):
            increment.over(7)(x[1:], x)
    assert out.device == "check"
    assert out.numpy().tolist() == [8, 7, 6, 5, 4, 3, 2, 1]
    assert cb.asarray(out[::2], device="cpu").numpy().tolist() == [8, 6, 4, 2]


@pytest.fixture(params=["torch", "cupy", "cubelet"])
def on_gpu(request):
    """Copies a NumPy array to the GPU, as an array of each library."""
    library = pytest.importorskip(request.param)
    if request.param == "torch":
        return lambda x: library.from_numpy(x).cuda()
    return library.asarray if request.param == "cupy" else lambda x: cb.asarray(x, device="cuda")


@gpu
@pytest.mark.parametrize(
    "views",
    [
        lambda x: (x[0], x[1]),
        lambda x: (x[2, 1::2], x[:, 0]),
        lambda x: (x[0, ::2], x[0, 1::2]),
        lambda x: (x[1, 1:], x[1, 1:]),
    ],
    ids=["apart", "strided", "interleaved", "same"],
)
def test_gpu_arrays_are_copied_in_and_back(on_gpu, views):
    expected = np.arange(32, dtype=np.float32).reshape(4, 8) * 10
    x = on_gpu(expected.copy())
    increment.over(4)(*views(x))
    source, out = views(expected)
    out[:4] = source[:4] + 1
    assert (cb.asarray(x).numpy() == expected).all()


@gpu
def test_a_race_through_gpu_arrays_that_overlap(on_gpu):
    x = on_gpu(np.zeros(9, np.int32))
    with pytest.raises(cb.KernelError, match="source and out overlap"):
        increment.over(8)(x[1:], x)


@gpu
def test_the_copy_waits_for_a_side_stream():
    torch = pytest.importorskip("torch")
    x, out = torch.zeros(2, 8, device="cuda")
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(200_000_000)
        x.fill_(5)
        increment.over(8)(x, out)
        assert out.tolist() == [6] * 8
