"""The host's processor: units are vector lanes, and cubes are shared among a pool of threads."""

from __future__ import annotations

from typing import TYPE_CHECKING

from cubelet._locks import unforked
from cubelet._target import Capabilities, Target
from cubelet._targets.interface import Artifact, Platform

if TYPE_CHECKING:
    from cubelet._compiler.pipeline import Pipeline
    from cubelet._devices.protocol import Backend, Device


CPU = Target(
    "cpu", "cpu", max_shared_bytes=1024 * 1024, capabilities=Capabilities(units_are_lanes=True)
)


class CpuPlatform(Platform):
    kind = "cpu"
    code_name = "Assembly"
    has_host_memory = True
    dlpack_type = 1  # kDLCPU
    comment = "#"
    compiles_for_short_rows = True

    def open(self, name: str, number: int | None) -> Backend | None:
        from cubelet._targets.cpu.device.backend import CpuBackend

        return None if number else CpuBackend()

    def target_named(self, name: str) -> Target | None:
        return CPU if name == CPU.name else None

    def compile(self, pipeline: Pipeline) -> Artifact:
        with unforked():
            from cubelet._targets.cpu.compiler import compile_kernel

        return compile_kernel(pipeline)

    def cache_key(self) -> object:
        from cubelet._codegen.llvm import toolchain
        from cubelet._targets.cpu import caches

        return toolchain.host(), caches.last_level_bytes()

    def model_of(self, device: Device) -> str:
        with unforked():
            from cubelet._codegen.llvm import toolchain

        return f"cpu: {device.description} {toolchain.host().name}, {device.processors} threads"


PLATFORM = CpuPlatform()
