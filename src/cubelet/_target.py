"""A kernel's options, and what a target can do."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

MAX_CUBE_DIM = 1024
MAX_LANES = 64
MAX_LOCAL_BYTES = 64 * 1024
OFFSET_MARGIN = 1 << 16
"""Code for an array with a unit stride assumes that offsets this near a real one do not wrap."""


@dataclass(frozen=True, slots=True)
class Options:
    """The keywords of `cb.kernel`."""

    checked: bool = True
    precision: Literal["per_operation", "chain", "accumulators"] = "chain"
    contract: bool = True
    fast_math: bool = False
    int_bits: Literal[32, 64] | None = None
    float_bits: Literal[32, 64] | None = None


@dataclass(frozen=True, slots=True)
class Target:
    """What a kernel is compiled for, as `cb.target()` gives it."""

    kind: str
    """`"cpu"`, `"cuda"`, `"webgpu"` or `"check"`."""
    name: str
    """`"cpu"`, a GPU architecture such as `"sm_90"`, `"webgpu"`, or `"wgsl"` for browsers."""
    max_shared_bytes: int
    """The most shared memory that one cube may use."""
    plane_dim: int = 32
    """The units in a full plane."""
    compute_capability: int = 0
    """90 for `"sm_90"`, and 0 off CUDA."""
    features: tuple[str, ...] = ()
    """What the code may use: WebGPU's optional features, such as `"shader-f16"`, or `"tma"`."""


CPU = Target("cpu", "cpu", max_shared_bytes=1024 * 1024)

VOTE_BYTES = 32
"""The shared memory that WGSL's barriers keep for themselves."""
WGSL = Target("webgpu", "wgsl", max_shared_bytes=32 * 1024 - VOTE_BYTES, plane_dim=1)
"""What every browser takes: no optional feature, and no subgroups."""

# The most that a cube may opt in to, in KiB, for each architecture that LLVM is asked for.
_CUDA_SHARED_KIB = {75: 64, 80: 163, 86: 99, 87: 163, 89: 99, 90: 227, 100: 227, 120: 99}
TENSOR_MAPS = "tma"
OLDEST_CUDA = min(_CUDA_SHARED_KIB)


def cuda_target(compute_capability: int) -> Target:
    """The newest known architecture whose PTX runs on a GPU of this compute capability."""
    known = max(number for number in _CUDA_SHARED_KIB if number <= compute_capability)
    shared_bytes, features = _CUDA_SHARED_KIB[known] * 1024, (TENSOR_MAPS,) * (known == 90)
    return Target("cuda", f"sm_{known}", shared_bytes, compute_capability=known, features=features)
