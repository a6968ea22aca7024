"""NVIDIA's GPUs: LLVM writes PTX, and the driver compiles and runs it."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from cubelet._errors import LaunchError
from cubelet._locks import unforked
from cubelet._target import TENSOR_MAPS, Capabilities, Target
from cubelet._targets import backend, device_name
from cubelet._targets.interface import Artifact, Platform, Variant
from cubelet._versions import shortfall

if TYPE_CHECKING:
    from cubelet._compiler.pipeline import Pipeline
    from cubelet._devices.protocol import Backend, Device, Queue
    from cubelet._devices.view import ArrayLayout, View


# The most that a cube may opt in to, in KiB, for each architecture that LLVM is asked for.
_SHARED_KIB = {75: 64, 80: 163, 86: 99, 87: 163, 89: 99, 90: 227, 100: 227, 120: 99}
OLDEST_CUDA = min(_SHARED_KIB)
_TENSOR_CORES_FROM = {
    "float16": 75,
    "bfloat16": 80,
    "float32": 80,
    "int8": 80,
    "uint8": 80,
    "float8_e4m3fn": 89,
    "float8_e5m2": 89,
}


def cuda_target(compute_capability: int) -> Target:
    """The newest known architecture whose PTX runs on a GPU of this compute capability."""
    known = max(number for number in _SHARED_KIB if number <= compute_capability)
    return Target(
        "cuda",
        f"sm_{known}",
        _SHARED_KIB[known] * 1024,
        compute_capability=known,
        features=(TENSOR_MAPS,) * (known == 90),
        capabilities=Capabilities(
            tensor_core_types=tuple(name for name, k in _TENSOR_CORES_FROM.items() if k <= known),
            has_async_copy=known >= 80,
            swizzle_bytes=(128, 64, 32),
            has_ptx=True,
        ),
    )


def wants_line_info() -> bool:
    """Whether PTX is to name its source lines."""
    return os.environ.get("CUBELET_LINE_INFO", "").strip() not in ("", "0")


def _require_bindings() -> None:
    try:
        import cuda.bindings.driver
    except ImportError as error:
        raise LaunchError(
            f"The 'cuda' device needs the cuda-bindings package ({error}). "
            "Install it with: pip install cuda-bindings, or with a driver older than 580: "
            'pip install "cuda-bindings<13"'
        ) from None
    if problem := shortfall("cuda-bindings", cuda.bindings.__version__):
        raise LaunchError(problem)


def _fits_tensor_map(layout: ArrayLayout) -> bool:
    """Whether Hopper's copy engine (TMA) can describe an aligned array of this layout."""
    axes = zip(layout.shape, layout.strides, strict=True)
    return all(n == 1 or (1 < n < 2**31 and 0 < stride < 2**40) for n, stride in axes)


class CudaPlatform(Platform):
    kind = "cuda"
    code_name = "PTX"
    has_host_memory = False
    dlpack_type = 2  # kDLCUDA
    compiles_for_short_rows = True

    def count_devices(self) -> int:
        _require_bindings()
        from cubelet._targets.cuda.device.driver import count_gpus

        return count_gpus()

    def open(self, name: str, number: int | None) -> Backend:
        _require_bindings()
        from cubelet._targets.cuda.device.backend import CudaBackend

        return CudaBackend(name, number or 0)

    def target_named(self, name: str) -> Target | None:
        match = re.fullmatch(r"sm_([0-9]{2,3})", name)
        return cuda_target(int(match[1])) if match and int(match[1]) >= OLDEST_CUDA else None

    def compile(self, pipeline: Pipeline) -> Artifact:
        with unforked():
            from cubelet._targets.cuda.compiler import compile_kernel

        return compile_kernel(pipeline)

    def cache_key(self) -> object:
        return wants_line_info()

    def variant(
        self, views: Sequence[View], written: Sequence[int], mapped: Sequence[int]
    ) -> Variant:
        plain = super().variant(views, written, mapped)
        if not mapped:
            return plain
        # The copy engine would not see what the kernel itself had written.
        numbers = plain.groups or range(len(views))
        changed = {numbers[index] for index in written}
        fits = all(_fits_tensor_map(views[k].layout) and numbers[k] not in changed for k in mapped)
        return Variant(plain.groups, fits)

    def hardware_of(self, device: Device) -> dict[str, object]:
        return {"architecture": f"sm_{device.compute_capability}", **super().hardware_of(device)}

    def ordinal_holding(self, address: int) -> int | None:
        with unforked():
            from cubelet._targets.cuda.device.pointers import ordinal_holding

        return ordinal_holding(address)

    def adopt_stream(self, handle: int, owner: object) -> tuple[Backend, Queue]:
        with unforked():
            self.count_devices()  # which starts the driver, or says what is missing
            from cubelet._targets.cuda.device.backend import CudaBackend
            from cubelet._targets.cuda.device.queue import ordinal_of

        found = backend(device_name(self.kind, ordinal_of(handle)))
        assert isinstance(found, CudaBackend)
        return found, found.stream(handle, owner)


PLATFORM = CudaPlatform()
