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
class Capabilities:
    """What a target can do. Code that asks these, and not for a name, suits future targets too."""

    units_are_lanes: bool = False
    """Whether a plane's units are the vector lanes of one thread, as on a CPU."""
    has_f64: bool = True
    """Whether kernels may use f64."""
    has_fence: bool = True
    """Whether kernels may call `cb.fence`."""
    has_forward_progress: bool = True
    """Whether a cube that has started keeps running, so that others may wait for it."""
    flushes_subnormals: bool = False
    """Whether arithmetic may take a subnormal float for zero."""
    may_reassociate: bool = False
    """Whether the driver may regroup float arithmetic, and assume that numbers are finite."""
    tensor_core_types: tuple[str, ...] = ()
    """NumPy's names of the types that `cb.matrix.mma` multiplies on tensor cores."""
    has_async_copy: bool = False
    """Whether a pipeline's copies can run while its cube computes."""
    swizzle_bytes: tuple[int, ...] = ()
    """The line lengths, longest first, of the swizzled tile layouts that its tensor cores read."""
    has_ptx: bool = False
    """Whether kernels may call `cb.ptx`."""
    min_shared_element_bytes: int = 1
    """The least shared memory that one element takes. Narrower types are widened to it."""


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
    capabilities: Capabilities = Capabilities()
    """What it can do."""


TENSOR_MAPS = "tma"
"""The feature of a target whose copy engine reads arrays through descriptors from the host."""
UNFIT_TENSOR_MAPS = "unfit tma"
"""Takes its place for a launch whose arrays the copy engine cannot read."""
