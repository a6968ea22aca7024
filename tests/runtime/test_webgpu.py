"""The `webgpu` device: adapters, memory, bindings, batches and reports."""

import gc
import pickle
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import cubelet as cb
from cubelet import _targets
from cubelet._driver import compiling as driver
from cubelet._targets import backend

pytestmark = pytest.mark.skipif(
    "webgpu" not in cb.devices(),
    reason="needs a WebGPU adapter: the wgpu package, and a Vulkan, Metal or Direct3D 12 driver",
)


@cb.kernel
def add(a, b, out):
    i = cb.index()
    out[i] = a[i] + b[i]


@cb.kernel
def increase(x, amount):
    x[cb.index()] += amount


@cb.kernel
def poke(x, where):
    x[where] = 1


def resident(values, dtype=np.int32):
    return cb.asarray(np.asarray(values, dtype), "webgpu")


@pytest.fixture
def gpu():
    found = backend("webgpu")._gpu
    yield found
    cb.synchronize()


@pytest.fixture
def limit(gpu, monkeypatch):
    """Lowers one of the adapter's limits, for kernels that are loaded afterwards."""
    gpu.pool.bind_groups.clear()
    monkeypatch.setenv("CUBELET_CACHE", "0")
    return lambda name, value: monkeypatch.setitem(gpu.limits, name, value)


def fresh(kernel):
    return cb.kernel(kernel.__wrapped__)


def test_adapters_are_listed_between_cuda_and_check():
    kinds = [device.kind for device in cb.devices()]
    assert kinds == sorted(kinds, key=["cpu", "cuda", "webgpu", "check"].index)
    device = cb.device("webgpu:0")
    assert device is cb.device("webgpu")
    assert device.is_software == ("in software" in device.description)
    assert set(backend(device).target.features) <= set(device.features)
    assert not cb.device("cpu").is_software
    with pytest.raises(cb.LaunchError, match=r"sees \d+ WebGPU adapter"):
        cb.device("webgpu:99")


def test_the_best_adapter_comes_first():
    from cubelet._targets.webgpu.device.adapters import _rank

    kinds = ["CPU", "IntegratedGPU", "DiscreteGPU"]
    found = [SimpleNamespace(info={"adapter_type": k, "backend_type": "Vulkan"}) for k in kinds]
    assert sorted(found, key=_rank) == found[::-1]


@pytest.mark.parametrize(
    ("vendor", "api", "model", "is_fixed"),
    [
        (0x10DE, "Vulkan", "NVIDIA H100", True),
        (0, "Metal", "Apple M2", True),
        (0, "Metal", "AMD Radeon Pro 5500M", False),
        (0x8086, "Vulkan", "Intel Arc A770", False),
    ],
)
def test_planes_need_subgroups_of_one_size(vendor, api, model, is_fixed):
    from cubelet._targets.webgpu.device import probes

    info = {"vendor_id": vendor, "backend_type": api, "device": model, "adapter_type": "Unknown"}
    assert probes.has_one_size(SimpleNamespace(info=info)) == is_fixed


@pytest.mark.parametrize(("size", "plane_dim"), [(32, 32), (64, 64), (128, 1)])
def test_the_probe_takes_subgroups_of_up_to_64(monkeypatch, size, plane_dim):
    from cubelet._targets.webgpu.device import probes

    units = np.arange(128)
    words = [np.full(128, size), units % size, units.reshape(-1, size).sum(1).repeat(size)]
    monkeypatch.setattr(probes, "_run", lambda *_: np.concatenate(words))
    monkeypatch.setattr(probes, "has_one_size", lambda adapter: True)
    device = SimpleNamespace(features={"subgroup", "subgroup-barrier"}, adapter=None)
    assert probes.plane_dim(device) == plane_dim


@pytest.mark.parametrize("bits", [128, 256])
def test_lavapipe_has_planes_of_its_vector_width(bits, script):
    if "llvmpipe" not in cb.device("webgpu").description:
        pytest.skip("the adapter is not lavapipe")
    shown = script("print(cb.device('webgpu').plane_dim)", LP_NATIVE_VECTOR_WIDTH=str(bits))
    assert int(shown) == bits // 32


def test_an_adapter_that_cuts_loops_short_is_refused(monkeypatch):
    from cubelet._targets.webgpu.device import adapters, probes

    monkeypatch.setattr(adapters, "is_software", lambda adapter: True)
    monkeypatch.setattr(
        probes, "_LOOP", probes._LOOP.replace("!= words[1]", "!= words[1] && count < 65535u")
    )
    monkeypatch.delitem(_targets.opened, "webgpu")
    with pytest.raises(cb.LaunchError, match=r"ends loops after 65,535.*newer Mesa"):
        cb.device("webgpu")
    assert "webgpu" not in cb.devices()


_MISSING = """
    assert "webgpu" not in cb.devices()
    try:
        cb.device("webgpu")
    except cb.LaunchError as error:
        print(error)
"""


def test_without_wgpu_the_error_names_the_package(script):
    assert "pip install wgpu" in script("    import sys; sys.modules['wgpu'] = None" + _MISSING)


def test_without_a_driver_the_error_gives_the_remedy_and_stderr_is_quiet(script, tmp_path):
    if "Vulkan" not in cb.device("webgpu").description:
        pytest.skip("only Vulkan's drivers can be hidden")
    nowhere = str(tmp_path / "none.json")
    shown = script(
        "    import os; os.dup2(1, 2)" + _MISSING, VK_DRIVER_FILES=nowhere, VK_ICD_FILENAMES=nowhere
    )
    assert shown.startswith("There is no device 'webgpu'")
    assert "libvulkan1" in shown and shown.count("\n") == 1


def test_a_forked_child_gets_an_error_and_exits(script):
    shown = script("""
        import os, sys
        x = cb.zeros(4, device="webgpu")
        is_software = x.device.is_software
        if not os.fork():
            assert "webgpu" not in cb.devices()
            try:
                x.numpy()
            except cb.LaunchError as error:
                print(error)
            del x
            if is_software:
                sys.exit()
            sys.stdout.flush()
            os._exit(0)  # NVIDIA's driver would wait at exit for the parent's threads
        print(os.wait()[1], x.numpy().sum())
    """)
    assert "'spawn'" in shown and shown.endswith("0 0.0\n")


def test_copies_at_any_offset_leave_their_neighbours():
    device, expected = backend("webgpu"), np.arange(16, dtype=np.uint8)
    array = resident(expected, np.uint8)
    for start in range(6):
        for size in range(1, 11):
            data, back = np.full(size, 20 * size + start, np.uint8), np.zeros(size, np.uint8)
            device.upload(array._view.address + start, data.ctypes.data, size)
            device.download(back.ctypes.data, array._view.address + start, size)
            expected[start : start + size] = data
            assert_array_equal(back, data)
            assert_array_equal(array.numpy(), expected)


def test_a_large_copy_goes_in_chunks(monkeypatch):
    from cubelet._targets.webgpu.device import queue

    monkeypatch.setattr(queue, "_CHUNK_BYTES", 64)
    values = (np.arange(1003) % 251).astype(np.uint8)
    assert_array_equal(resident(values, np.uint8)[3:].numpy(), values[3:])


def test_an_array_is_pickled_and_exported_only_as_a_copy():
    array = resident(range(6))[::-2]
    copy = pickle.loads(pickle.dumps(array))
    assert copy.device == "webgpu" and copy.numpy().tolist() == [5, 3, 1]
    assert np.from_dlpack(array, device="cpu").tolist() == [5, 3, 1]
    with pytest.raises(BufferError, match=r"\.numpy\(\)"):
        np.from_dlpack(array)


def test_a_dropped_buffer_is_reused_without_disturbing_queued_work():
    source, out = resident(range(1000)), cb.empty(1000, int, "webgpu")
    add.over(1000)(source, source, out)
    address = source._view.address
    gc.collect()
    del source
    zeros = cb.zeros(1000, int, "webgpu")
    assert zeros._view.address == address
    add.over(1000)(zeros, out, out)
    del zeros
    sevens = resident([7] * 1000)
    assert sevens._view.address == address
    assert_array_equal(out.numpy(), 2 * np.arange(1000))
    assert_array_equal(sevens.numpy(), 7)


def test_the_pool_lets_go_of_buffers_that_queued_work_uses(gpu):
    source, out = resident(range(100)), cb.empty(100, int, "webgpu")
    add.over(100)(source, source, out)
    del source
    gpu.pool.collect(keeps=False)
    assert gpu.pool.idle_bytes == 0 and not gpu.pool.bind_groups
    other = resident([1] * 100)
    assert_array_equal(out.numpy(), 2 * np.arange(100))
    add.over(100)(other, other, out)
    assert_array_equal(out.numpy(), 2)


def test_a_loop_of_arrays_too_large_to_pool_does_not_pile_them_up(gpu, monkeypatch):
    from cubelet._targets.webgpu.device import buffers

    monkeypatch.setattr(buffers, "POOL_BYTES", 1000)
    created, waits, create = [], [], gpu.pool._create
    monkeypatch.setattr(gpu.pool, "_create", lambda size: created.append(size) or create(size))
    for _ in range(10):
        x = cb.zeros(5000, int, "webgpu")
    assert len(created) <= 2
    monkeypatch.setattr(gpu.queue, "wait", lambda wait=gpu.queue.wait: waits.append(wait()))
    for doublings in range(1, 6):
        x = cb.zeros(5000 << doublings, int, "webgpu")
    assert len(waits) == 5 and not x.numpy().any()


def test_running_out_of_memory_is_an_error(gpu, monkeypatch):
    import wgpu

    with pytest.raises(cb.Error, match="max-buffer-size"):
        cb.empty(1 << 50, device="webgpu")

    def refuse(**description):
        raise wgpu.GPUOutOfMemoryError("no room")

    monkeypatch.setattr(gpu.device, "create_buffer", refuse)
    with pytest.raises(cb.Error, match="Out of memory on 'webgpu'"):
        cb.empty(77_777_777, cb.u8, "webgpu")


@pytest.mark.parametrize("place", ["cpu", "webgpu"])
@pytest.mark.parametrize(
    "slices",
    [
        np.s_[0:8, 8:16, 300:308],
        np.s_[7::-1, 399:391:-1, 101:117:2],
        np.s_[3:11, 20:28, 3:11],
        np.s_[0:200:25, 168:176, 176:184],
    ],
)
def test_slices_of_one_array_are_separate_arguments(place, slices):
    expected = np.arange(400, dtype=np.int32)
    array = cb.asarray(expected.copy(), place)
    a, b, out = (expected[each] for each in slices)
    out[:] = a + b
    with cb.use("webgpu"):
        add.over(8)(*(array[each] for each in slices))
    assert_array_equal(array.numpy(), expected)


def test_an_atomic_load_and_a_plain_one_may_share_a_buffer():
    @cb.kernel
    def read_both(a, b, out):
        out[0] = cb.atomic.load(a, 0) + b[0]

    x, out = resident([3, 4]), resident([0])
    read_both.over(1)(x[:1], x[1:], out)
    assert int(out[0]) == 7


def test_compile_gives_the_code_that_runs(monkeypatch):
    monkeypatch.setenv("CUBELET_CACHE", "0")
    built, build = [], driver.build
    monkeypatch.setattr(driver, "build", lambda *given: built.append(build(*given)) or built[-1])
    x, launch = resident(range(24)), fresh(add).over(8)
    launch(x[:8], x[8:16], x[16:])
    assert [each.arrays for each in built[0].bindings if each.role == "arrays"] == [(0, 1, 2)]
    for target in (None, "webgpu"):
        code = launch.compile(x[:8], x[8:16], x[16:], target=target).code
        assert code == built[0].program.code.decode()


def test_empty_arrays_may_be_passed():
    @cb.kernel
    def fill(a, b, c, out):
        for i in range(len(a)):
            a[i] = b[i] = c[i]
        out[0] = len(a) + 5

    out, nothing = resident([0]), cb.empty(0, int, "webgpu")
    fill.over(1)(nothing, out[:0], nothing, out)
    assert int(out[0]) == 5


def test_only_the_range_in_use_is_bound(limit):
    limit("max-storage-buffer-binding-size", 1024)
    x, out = resident(range(4000)), resident([0] * 10)
    add.over(10)(x[3:13], x[3990:], out)
    assert_array_equal(out.numpy(), 3993 + 2 * np.arange(10))
    with pytest.raises(cb.LaunchError, match=r"x spans 16,000 .*max-storage-buffer-binding-size"):
        increase.over(10)(x, 1)
    with pytest.raises(cb.LaunchError, match="share a buffer"):
        add.over(10)(x[:10], out, x[3990:])
    assert_array_equal(x.numpy(), np.arange(4000))


@pytest.mark.parametrize(
    "name",
    [
        "max-storage-buffers-per-shader-stage",
        "max-compute-invocations-per-workgroup",
        "max-compute-workgroup-storage-size",
        "max-uniform-buffer-binding-size",
    ],
)
def test_an_exceeded_limit_is_named(name, limit):
    @cb.kernel
    def reverse(x, out):
        tile = cb.shared(8, cb.i32)
        tile[cb.UNIT_POS] = x[cb.UNIT_POS]
        cb.sync_cube()
        out[cb.UNIT_POS] = tile[7 - cb.UNIT_POS]

    limit(name, 1)
    out = resident([0] * 8)
    with pytest.raises(cb.LaunchError, match=name):
        reverse[1, 8](resident(range(8)), out)
    assert not out.numpy().any()


def test_large_grids_are_split(limit):
    @cb.kernel
    def count(out):
        out[cb.CUBE_POS_Z, cb.CUBE_POS_Y, cb.CUBE_POS_X] += cb.CUBE_POS + 1

    wide = cb.zeros((1, 1, 70_000), int, "webgpu")
    count[70_000, 1](wide)
    assert_array_equal(wide.numpy().ravel(), np.arange(70_000) + 1)
    limit("max-compute-workgroups-per-dimension", 7)
    out, x = cb.zeros((8, 15, 9), int, "webgpu"), cb.zeros(3001, int, "webgpu")
    count[(9, 15, 8), 1](out)
    assert_array_equal(out.numpy().ravel(), np.arange(out.size) + 1)
    increase.over(3001)(x, 1)
    assert_array_equal(x.numpy(), 1)
    with pytest.raises(cb.LaunchError, match="max-compute-workgroups-per-dimension"):
        increase.over(1 << 30)(x, 1)


def test_launches_are_batched_and_each_keeps_its_parameters(gpu, monkeypatch):
    x, submitted, submit = resident([0] * 4), [], gpu.device.queue.submit
    increase.over(4)(x, 0)  # loading a kernel submits its probe
    cb.synchronize()
    monkeypatch.setattr(gpu.device.queue, "submit", lambda work: submitted.append(submit(work)))
    for amount in range(1000):
        increase.over(4)(x, amount)
    assert len(submitted) == 7
    assert_array_equal(x.numpy(), sum(range(1000)))


def test_threads_share_the_queue():
    total = resident([0])

    def work(amount):
        for _ in range(20):
            own = resident([amount] * 5)
            increase.over(5)(own, 1)
            increase.over(1)(total, amount)
            assert_array_equal(own.numpy(), amount + 1)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(8)))
    assert int(total[0]) == 20 * sum(range(8))


def test_the_first_fault_is_raised_once_at_the_next_wait():
    x = resident([0] * 4)
    for where in (1, 9, 8, 2):
        poke.over(1)(x, where)
    with pytest.raises(cb.KernelError) as caught:
        x.numpy()
    assert (caught.value.index, caught.value.shape) == ((9,), (4,))
    assert x.numpy().tolist() == [0, 1, 1, 0]
    with cb.use("webgpu"), pytest.raises(cb.KernelError) as caught:
        poke.over(1)(np.zeros(3, np.int32), 1 << 40)
    assert caught.value.index == (1 << 40,)


def test_prints_appear_in_order_at_the_next_wait_or_at_exit(script):
    shown = script("""
        @cb.kernel
        def say(x, wide, half):
            print(x[0], wide, half)

        x = cb.asarray(np.array([-3], np.int8), "webgpu")
        say.over(1)(x, np.int64(-(1 << 40)), np.float16(0.5))
        say.over(1)(x, np.int64(2), np.float16(1.5))
        print("queued")
        cb.synchronize()
        print("waited")
        say.over(1)(x, np.int64(3), np.float16(2.5))
    """)
    assert shown == f"queued\n-3 {-(1 << 40)} 0.5\n-3 2 1.5\nwaited\n-3 3 2.5\n"


def test_lines_past_the_buffer_are_dropped_with_a_notice(capsys):
    @cb.kernel
    def flood(x):
        print(x[0], x[0], x[0], x[0], x[0], x[0])

    flood.over(300_000)(resident([1]))
    cb.synchronize()
    shown = capsys.readouterr()
    assert shown.out == "1 1 1 1 1 1\n" * (1 << 18) and "dropped" in shown.err


def test_the_drivers_errors_are_cubelets(gpu, monkeypatch):
    create = gpu.device.create_shader_module
    monkeypatch.setitem(
        vars(gpu.device), "create_shader_module", lambda code: create(code=code + "}")
    )
    x = resident([0])
    with pytest.raises(cb.CompileError, match="rejected the WGSL of poke"):
        fresh(poke).over(1)(x, 0)
    gpu.queue.clear(gpu.device.create_buffer(size=4, usage="STORAGE"), 4)  # which needs COPY_DST
    with pytest.raises(cb.Error, match="driver of 'webgpu' failed"):
        cb.synchronize()
    assert x.numpy().tolist() == [0]


def test_timestamps_lie_within_the_hosts_interval():
    device, x = backend("webgpu"), cb.zeros(1 << 16, int, "webgpu")
    if "timestamp-query" not in device.device.features:
        pytest.skip("the adapter has no timestamp-query")
    start = time.perf_counter()
    seconds = device.measure(lambda: [increase.over(len(x))(x, 1) for _ in range(200)], {})()
    assert 0 < seconds < time.perf_counter() - start
    assert_array_equal(x.numpy(), 200)
