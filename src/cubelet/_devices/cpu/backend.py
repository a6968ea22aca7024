"""The `cpu` device. It loads no LLVM until it is given a program."""

from __future__ import annotations

import ctypes
import os
import platform

import numpy as np

from cubelet._codegen.program import Program
from cubelet._devices.protocol import Device, Executable
from cubelet._devices.view import HOST, View
from cubelet._errors import Error, LaunchError
from cubelet._target import CPU

MAX_THREADS = 1024
_CACHE_LINE = 64


def thread_count() -> int:
    text = os.environ.get("CUBELET_THREADS", "").strip()
    if not text:
        if hasattr(os, "sched_getaffinity"):
            return len(os.sched_getaffinity(0))
        return os.cpu_count() or 1
    if not text.isdecimal() or len(text) > 4 or not 1 <= int(text) <= MAX_THREADS:
        raise LaunchError(
            f"CUBELET_THREADS must be a number from 1 to {MAX_THREADS}, not {text!r}. "
            "Unset it to use every core."
        )
    return int(text)


class HostMemory:
    def __init__(self, size: int, zeroed: bool) -> None:
        try:
            self._bytes = (np.zeros if zeroed else np.empty)(size + _CACHE_LINE, np.uint8)
        except (MemoryError, ValueError):
            raise Error(f"Out of memory on 'cpu' for an array of {size:,} bytes.") from None
        self.address = -(-self._bytes.ctypes.data // _CACHE_LINE) * _CACHE_LINE


class CpuBackend:
    def __init__(self) -> None:
        self.target = CPU
        self.device = Device(
            name=HOST,
            kind="cpu",
            description=platform.machine(),
            processors=thread_count(),
            max_shared_bytes=CPU.max_shared_bytes,
            max_cube_count=(2**31 - 1,) * 3,
            plane_dim=CPU.plane_dim,
        )

    def load(self, program: Program) -> Executable:
        from cubelet._devices.cpu.executable import CpuExecutable

        return CpuExecutable(program)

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
