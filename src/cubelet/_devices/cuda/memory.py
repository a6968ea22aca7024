"""GPU memory, allocated and freed in the order of the default stream."""

from __future__ import annotations

import gc
import threading
import weakref

from cuda.bindings import driver as cu

from cubelet._devices.cuda.driver import Context, check, is_forked
from cubelet._devices.protocol import Device
from cubelet._devices.view import DEFAULT_STREAM
from cubelet._errors import Error


def upload(address: int, host_address: int, size: int) -> None:
    check(cu.cuMemcpyHtoDAsync(address, host_address, size, DEFAULT_STREAM))
    check(cu.cuStreamSynchronize(DEFAULT_STREAM))


def download(host_address: int, address: int, size: int) -> None:
    check(cu.cuMemcpyDtoHAsync(host_address, address, size, DEFAULT_STREAM))
    check(cu.cuStreamSynchronize(DEFAULT_STREAM))


class GpuMemory:
    def __init__(self, address: int) -> None:
        self.address = address


class Allocator:
    def __init__(self, context: Context, device: Device) -> None:
        self._context = context
        self._device = device
        self._escaped: set[int] = set()
        self._abandoned: list[int] = []
        self._lock = threading.Lock()

    def allocate(self, size: int, zeroed: bool) -> GpuMemory:
        with self._context.entered():
            if self._abandoned:
                self.wait()
            address = self._request(size)
            if address is None:
                gc.collect()
                self.wait()
                address = self._request(size)
            if address is None:
                free = check(cu.cuMemGetInfo())
                raise Error(
                    f"Out of memory on {self._device.name!r}: {size:,} bytes are needed and "
                    f"{free:,} are free. Drop arrays, or empty another library's cache."
                )
            memory = GpuMemory(address)
            weakref.finalize(memory, self._free, address).atexit = False
            if zeroed and size:
                check(cu.cuMemsetD8Async(address, 0, size, DEFAULT_STREAM))
        return memory

    def escape(self, owner: object) -> None:
        """Note that memory is used in work which the default stream does not wait for."""
        if isinstance(owner, GpuMemory):
            self._escaped.add(owner.address)

    def wait(self) -> None:
        """Wait for every stream, after which escaped memory that was dropped is safe to free."""
        with self._lock:  # a finalizer may append meanwhile, and so takes no lock
            abandoned = [self._abandoned.pop() for _ in range(len(self._abandoned))]
        check(cu.cuCtxSynchronize())
        for address in abandoned:
            check(cu.cuMemFreeAsync(address, DEFAULT_STREAM))

    def _request(self, size: int) -> int | None:
        if size > (self._device.memory_bytes or 0):
            return None
        result = cu.cuMemAllocAsync(max(size, 1), DEFAULT_STREAM)
        return None if result[0] == cu.CUresult.CUDA_ERROR_OUT_OF_MEMORY else int(check(result))

    def _free(self, address: int) -> None:
        if address in self._escaped:
            self._escaped.remove(address)
            self._abandoned.append(address)
        elif not is_forked():
            with self._context.entered():
                # Capturing a blocking stream bars the default one, which this call reports.
                is_barred = cu.cuStreamIsCapturing(DEFAULT_STREAM)[0]
                if is_barred or cu.cuMemFreeAsync(address, DEFAULT_STREAM)[0]:
                    self._abandoned.append(address)
