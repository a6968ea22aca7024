"""What the devices that work in the host's own memory have in common."""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Sequence
from time import perf_counter

import numpy as np

from cubelet._devices.protocol import Streams
from cubelet._devices.view import View
from cubelet._errors import Error

_CACHE_LINE = 64


class HostMemory:
    def __init__(self, size: int, zeroed: bool) -> None:
        try:
            self._bytes = (np.zeros if zeroed else np.empty)(size + _CACHE_LINE, np.uint8)
        except (MemoryError, ValueError):
            raise Error(f"Out of memory on 'cpu' for an array of {size:,} bytes.") from None
        self.address = -(-self._bytes.ctypes.data // _CACHE_LINE) * _CACHE_LINE


class HostBackend:
    def allocate(self, size: int, *, zeroed: bool = False) -> HostMemory:
        return HostMemory(size, zeroed)

    def upload(self, address: int, host_address: int, size: int) -> None:
        ctypes.memmove(address, host_address, size)

    def download(self, host_address: int, address: int, size: int) -> None:
        ctypes.memmove(host_address, address, size)

    def share(self, view: View, stream: int | None) -> None:
        """Host memory is always ready."""

    def synchronize(self) -> None:
        """Every launch has finished by the time it returns."""

    def streams_of(self, views: Sequence[View] | None) -> Streams:
        return {}

    def measure(self, work: Callable[[], object], streams: Streams) -> Callable[[], float]:
        started = perf_counter()
        work()
        seconds = perf_counter() - started
        return lambda: seconds
