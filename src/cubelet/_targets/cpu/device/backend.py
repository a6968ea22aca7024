"""The `cpu` device. It loads no LLVM until it is given a program."""

from __future__ import annotations

import os
import platform
import sys
from collections.abc import Callable, Sequence

from cubelet._codegen.program import Program
from cubelet._devices.host import HostBackend
from cubelet._devices.protocol import Device, Executable, Step
from cubelet._devices.view import HOST
from cubelet._errors import LaunchError
from cubelet._locks import unforked
from cubelet._targets.cpu import CPU

MAX_THREADS = 1024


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


class CpuBackend(HostBackend):
    def __init__(self) -> None:
        super().__init__()
        self.target = CPU
        self.device = Device(
            name=HOST,
            kind="cpu",
            description=platform.machine(),
            processors=thread_count(),
            max_shared_bytes=CPU.max_shared_bytes,
            max_cube_count=(2**31 - 1,) * 3,
            plane_dim=CPU.plane_dim,
            capabilities=CPU.capabilities,
        )

    def load(self, program: Program, address_slots: Sequence[int]) -> Executable:
        from cubelet._targets.cpu.device.executable import CpuExecutable

        return CpuExecutable(program, address_slots)

    def release_memory(self) -> None:
        super().release_memory()
        if loaded := sys.modules.get(f"{__package__}.atomic_launch"):
            loaded.release_memory()

    def record(self, steps: Sequence[Step]) -> Callable[[], None]:
        with unforked():
            from cubelet._targets.cpu.device import graph

        return graph.record(steps)
