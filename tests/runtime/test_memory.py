"""Pooled memory and its statistics."""

import gc

import numpy as np
import pytest

import cubelet as cb
from cubelet._devices import host

MEBIBYTE = 1 << 20
on_cuda = pytest.mark.skipif("cuda" not in cb.devices(), reason="needs an NVIDIA GPU")


@pytest.fixture(params=[str(each) for each in cb.devices()])
def place(request):
    gc.collect()
    cb.release_memory()
    return request.param


@cb.kernel
def fill(x, value):
    x[cb.index()] = value


def test_statistics_follow_arrays_and_not_their_views(place):
    before = cb.memory_stats(place)
    x, y = cb.empty(1000, cb.f32, place), cb.zeros((3, MEBIBYTE), cb.u8, place)
    row = y[1]
    del y
    during = cb.memory_stats(place)
    assert during.used_bytes == before.used_bytes + 4000 + 3 * MEBIBYTE
    assert during.allocations == before.allocations + 2
    assert during.peak_bytes == max(before.peak_bytes, during.used_bytes)
    assert during.reserved_bytes >= during.used_bytes
    del x, row
    after = cb.memory_stats(place)
    assert (after.used_bytes, after.peak_bytes) == (before.used_bytes, during.peak_bytes)


def test_memory_outlasts_a_wait_until_it_is_released(place):
    before = cb.memory_stats(place).reserved_bytes
    cb.empty(100 * MEBIBYTE, cb.u8, place)
    cb.synchronize()
    cb.synchronize()
    held = cb.memory_stats(place).reserved_bytes
    assert held >= 100 * MEBIBYTE
    for _ in range(5):
        cb.empty(100 * MEBIBYTE, cb.u8, place)
    assert cb.memory_stats(place).reserved_bytes == held
    cb.release_memory(place)
    assert cb.memory_stats(place).reserved_bytes <= before


@pytest.mark.parametrize("length", [7, 40_001])
def test_reused_memory_is_zeroed_and_live_memory_is_not_reused(place, length):
    kept = cb.empty(length, cb.i32, place)
    fill.over(length)(kept, 3)
    for _ in range(3):
        x = cb.zeros(length, cb.i32, place)
        assert not x.numpy().any()
        fill.over(length)(x, 9)
        del x
    cb.release_memory(place)
    assert (kept.numpy() == 3).all()


@pytest.mark.parametrize("export", [np.asarray, np.from_dlpack])
def test_memory_that_numpy_holds_is_not_reused(export):
    held = export(cb.zeros(MEBIBYTE, cb.i32))
    fill.over(MEBIBYTE)(cb.empty(MEBIBYTE, cb.i32), 1)
    assert not held.any()


def test_the_host_keeps_a_bounded_amount():
    gc.collect()
    cb.release_memory("cpu")
    before = cb.memory_stats("cpu").reserved_bytes
    arrays = [cb.empty(100 * MEBIBYTE, cb.u8) for _ in range(8)]
    arrays.append(cb.empty(host.POOL_BYTES + 1, cb.u8))
    del arrays
    assert 0 < cb.memory_stats("cpu").reserved_bytes - before <= host.POOL_BYTES
    cb.release_memory("cpu")


def test_a_missing_device_is_named():
    for function in (cb.memory_stats, cb.release_memory):
        with pytest.raises(cb.LaunchError, match="no device 'gpu'"):
            function("gpu")


@on_cuda
def test_the_default_pool_of_cuda_is_left_alone():
    from cuda.bindings import driver

    cb.zeros(1, cb.u8, "cuda")
    _, pool = driver.cuDeviceGetDefaultMemPool(0)
    names = driver.CUmemPool_attribute
    asked = names.CU_MEMPOOL_ATTR_USED_MEM_CURRENT, names.CU_MEMPOOL_ATTR_RELEASE_THRESHOLD
    before = [int(driver.cuMemPoolGetAttribute(pool, each)[1]) for each in asked]
    x = cb.empty(64 * MEBIBYTE, cb.u8, "cuda")
    assert [int(driver.cuMemPoolGetAttribute(pool, each)[1]) for each in asked] == before
    assert cb.memory_stats("cuda").reserved_bytes >= x.size
