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
    """`"cpu"`, `"cuda"` or `"check"`."""
    name: str
    """`"cpu"`, or a GPU architecture such as `"sm_90"`."""
    max_shared_bytes: int
    """The most shared memory that one cube may use."""
    plane_dim: int = 32
    compute_capability: int = 0
    """90 for `"sm_90"`, and 0 off CUDA."""


CPU = Target("cpu", "cpu", max_shared_bytes=1024 * 1024)

# The most that a cube may opt in to, in KiB, for each architecture that LLVM is asked for.
_CUDA_SHARED_KIB = {75: 64, 80: 163, 86: 99, 87: 163, 89: 99, 90: 227, 100: 227, 120: 99}
OLDEST_CUDA = min(_CUDA_SHARED_KIB)


def cuda_target(compute_capability: int) -> Target:
    """The newest known architecture whose PTX runs on a GPU of this compute capability."""
    known = max(number for number in _CUDA_SHARED_KIB if number <= compute_capability)
    return Target("cuda", f"sm_{known}", _CUDA_SHARED_KIB[known] * 1024, compute_capability=known)
