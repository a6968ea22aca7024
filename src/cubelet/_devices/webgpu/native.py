"""What wgpu's C library tells, but its Python classes do not pass on."""

from __future__ import annotations

from typing import Any

from wgpu.backends.wgpu_native._ffi import ffi, lib


def subgroup_sizes(adapter: Any) -> tuple[int, int]:
    """The least and the greatest, or zeros if untold. `adapter.info` always gives 4 and 128."""
    info = ffi.new("WGPUAdapterInfo *")
    lib.wgpuAdapterGetInfo(adapter._internal, info)
    sizes = info.subgroupMinSize, info.subgroupMaxSize
    lib.wgpuAdapterInfoFreeMembers(info[0])
    return sizes


def seconds_per_tick(device: Any) -> float:
    return float(lib.wgpuQueueGetTimestampPeriod(device.queue._internal)) * 1e-9
