"""Drivers unlike the one at hand: too old, at odds with cuda-bindings, or without memory pools."""

import sys
import textwrap
from pathlib import Path

import pytest

import cubelet as cb
from cubelet import _targets

bindings = pytest.importorskip("cuda.bindings")
cu = pytest.importorskip("cuda.bindings.driver")

TESTS = str(Path(__file__).parents[1])


@pytest.fixture
def installed(monkeypatch):
    """Sets the versions of cuda-bindings and of the driver, which then finds no GPU."""

    def install(package, driver):
        monkeypatch.setattr(_targets, "opened", {})
        monkeypatch.setattr(bindings, "__version__", package)
        monkeypatch.setattr(cu, "cuInit", lambda _: (cu.CUresult.CUDA_ERROR_NO_DEVICE,))
        monkeypatch.setattr(cu, "cuGetErrorString", lambda _: (0, b""))
        monkeypatch.setattr(cu, "cuDriverGetVersion", lambda: (0, driver))

    return install


@pytest.mark.parametrize(
    ("package", "driver", "message"),
    [
        ("13.0.1", 12040, r'13\.0\.1 needs .* 580 .* only CUDA 12\.4.*"cuda-bindings>=12\.8,<13"'),
        ("13.5.1", 12090, r"13\.5\.1 needs .* 580 .* only CUDA 12\.9"),
        ("14.0.0", 13020, r'one with CUDA 14\.0.* only CUDA 13\.2.*"cuda-bindings>=13\.0,<14"'),
        ("12.8.0", 12000, r"only CUDA 12\.0.* cuda-bindings 12\.8\.0, update the driver to 535"),
        ("13.0.1", 11080, r"only CUDA 11\.8.* cuda-bindings 13\.0\.1, update the driver to 580"),
        ("12.6.2", 12060, r"needs cuda-bindings 12\.8 or later, but found 12\.6\.2.*pip install"),
        # These pairs suit each other.
        ("12.9.4", 12020, "NO_DEVICE"),
        ("12.8.0", 13000, "NO_DEVICE"),
        ("13.5.1", 13000, "NO_DEVICE"),
    ],
)
def test_versions_that_do_not_fit_are_named_with_the_cure(installed, package, driver, message):
    installed(package, driver)
    with pytest.raises(cb.LaunchError, match=message):
        cb.device("cuda")
    assert "cuda" not in cb.devices()


def test_missing_bindings_are_advised_by_their_own_name(monkeypatch):
    monkeypatch.setattr(_targets, "opened", {})
    monkeypatch.setitem(sys.modules, "cuda.bindings.driver", None)
    with pytest.raises(cb.LaunchError, match="pip install cuda-bindings"):
        cb.device("cuda")


@pytest.mark.parametrize(
    ("ptx", "driver", "message"),
    [
        ("8.4", 12020, r"k needs PTX 8\.4.* only CUDA 12\.2\. Update the driver to 550 .*12\.4"),
        ("8.7", 12070, r"k needs PTX 8\.7.* only CUDA 12\.7\. Update the driver to 570 .*12\.8"),
        ("8.4", 12040, "rejected the PTX of k"),
    ],
)
def test_ptx_that_is_past_the_driver_is_named(installed, monkeypatch, ptx, driver, message):
    from cubelet._codegen.program import Program
    from cubelet._targets.cuda.device import executable

    installed("12.8.0", driver)
    refusal = cu.CUresult.CUDA_ERROR_INVALID_PTX, None
    monkeypatch.setattr(cu, "cuModuleLoadDataEx", lambda *_: refusal)
    with pytest.raises(cb.CompileError, match=message):
        executable._load(None, Program("k", "k", f"//\n.version {ptx}\n".encode(), None, 1, ()))


def test_without_pools_memory_is_reused_in_order_and_released(script):
    source = f"""
        import sys
        sys.path.insert(0, {TESTS!r})
        import cuda.bindings
        from support.fake_cuda import FakeDriver

        cuda.bindings.__version__ = "13.0.0"
        MIB = 1 << 20
        driver = FakeDriver(room=110 * MIB).install()
        reserved = lambda: cb.memory_stats("cuda").reserved_bytes
        kept = cb.asarray(np.arange(5), "cuda")
        small, blocks = reserved(), len(driver.blocks)

        with cb.Stream("cuda") as first:
            address = cb.empty(40 * MIB, cb.u8, "cuda")._view.address
        with cb.Stream("cuda") as second:
            x = cb.zeros(39 * MIB, cb.u8, "cuda")
            assert x._view.address == address and not x.numpy().any()
        assert driver.waits == [(second.__cuda_stream__()[1], first.__cuda_stream__()[1])]
        assert reserved() == small + 40 * MIB

        y = cb.empty(40 * MIB, cb.u8, "cuda")
        assert y._view.address != address
        try:
            cb.empty(40 * MIB, cb.u8, "cuda")
        except cb.Error as error:
            print(error)
        del x, y
        cb.empty(90 * MIB, cb.u8, "cuda")  # for which both kept blocks must go
        assert reserved() == small + 90 * MIB
        cb.release_memory("cuda")
        assert (reserved(), len(driver.blocks)) == (small, blocks)
        print(kept.numpy())
    """
    shown = script(source)
    assert shown.startswith("Out of memory on 'cuda'") and shown.endswith("[0 1 2 3 4]\n")


def test_the_fast_path_gives_the_driver_what_the_general_path_does(script):
    source = f"""
        import sys
        sys.path.insert(0, {TESTS!r})
        import cuda.bindings
        from support.recording_cuda import RecordingDriver

        cuda.bindings.__version__ = "13.0.0"
        driver = RecordingDriver().install()
        x = cb.zeros(5000, cb.f32, "cuda")

        @cb.kernel
        def fill(x, value):
            x[0] = value

        def compare(first, other, extents):
            driver.words = extents + 6
            other(x[4:], 2.5)
            for _ in range(2):
                first(x, 1.0)
            other(x[4:], 2.5)
            driver.contexts.append(99)
            other(x[4:], 2.5)
            assert driver.contexts.pop() == 99
            general, _, _, fast, in_another_context = driver.launches[-5:]
            assert not general[0] and fast == in_another_context == (True, general[1])

        compare(fill.over(5000), fill.over(3001), extents=1)
        compare(fill[3, 64], fill[(5, 6, 7), 64], extents=3)

        def sums(x, value):
            for k in range(len(x)):
                value += x[k] * cb.index(0)
            x[cb.index(1)] = value

        shapes = (4, 9), (4, 20_000), (90_000, 9), (1001, 999)
        for shape, block in zip(shapes, [(32, 1), (64, 1), (128, 1), (32, 4)]):
            launch = cb.kernel(sums).over(shape)
            compare(launch, launch, extents=2)
            assert tuple(driver.launches[-1][1][4:6]) == block, driver.launches[-1]
        with cb.Stream("cuda") as stream:
            fill[3, 64](x, 1.0)
        is_native, (*_, handle, _, _, _) = driver.launches[-1]
        assert is_native and handle == stream.__cuda_stream__()[1]
        try:
            fill[(1, 65536), 64](x, 1.0)
        except cb.LaunchError as error:
            print(error)
    """
    assert "The cube count of fill can be at most" in script(source, CUBELET_FAST_LAUNCH="1")


@pytest.mark.skipif("cuda" not in cb.devices(), reason="needs an NVIDIA GPU")
def test_a_real_gpu_works_without_pools(script):
    source = textwrap.dedent(f"""
        import sys
        sys.path.insert(0, {TESTS!r})
        import support.no_memory_pools

        @cb.kernel
        def late_fill(x, value, rounds):
            state = cb.u32(cb.index())
            for _ in range(rounds):
                state = (state ^ (state >> 7)) * 1664525 + 1
            x[cb.index()] += max(value, cb.i32(state & 1))

        first, second, size = cb.Stream("cuda"), cb.Stream("cuda"), 10 << 20
        for _ in range(3):
            with first:
                late_fill.over(64)(cb.empty(size, cb.i32, "cuda"), 7, 5_000_000)
            with second:
                assert not cb.zeros(size, cb.i32, "cuda").numpy().any()
        with cb.capture() as graph:
            x = cb.zeros(64, cb.i32, "cuda")
            late_fill.over(64)(x, 3, 1)
        graph.replay()
        graph.replay()
        assert cb.memory_stats("cuda").reserved_bytes >= 4 * size
        cb.release_memory("cuda")
        print(set(x.numpy().tolist()), cb.memory_stats("cuda").reserved_bytes)
    """)
    assert script(source) == "{3} 512\n"
