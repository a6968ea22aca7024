"""The passes for NVIDIA's GPUs."""

from __future__ import annotations

import math

from cubelet._codegen.llvm.generate import generate_for_cuda
from cubelet._codegen.program import Program
from cubelet._compiler.common import Traits, optimise
from cubelet._compiler.pipeline import GPU_THREADS, Pipeline
from cubelet._ir import types
from cubelet._ir.machine import Quorum
from cubelet._passes.addresses import gather_offsets
from cubelet._passes.copy_plane import add_copy_plane
from cubelet._passes.dead_code import remove_dead_code
from cubelet._passes.drop_hints import drop_counter_bounds
from cubelet._passes.early_checks import check_early
from cubelet._passes.gang import form_gangs
from cubelet._passes.gang.width import is_short, width_for_cuda
from cubelet._passes.late_waits import wait_late
from cubelet._passes.layout import lay_out_for_gpu
from cubelet._passes.long_loops import unroll_long_loops
from cubelet._passes.narrow_floats import Hardware
from cubelet._passes.simplify import simplify
from cubelet._passes.warps import lower_to_warps

# One 16-byte access of the smallest elements.
_LANES = 16


def _hardware(capability: int) -> Hardware:
    half, both = frozenset({types.f16}), frozenset(types.HALF_FLOATS)
    eight_bit = {types.f8e4m3fn, types.f8e5m2} if capability >= 89 else set()
    halves = both if capability >= 80 else half
    return Hardware(
        half | eight_bit, halves | eight_bit, halves, both if capability >= 90 else half
    )


def compile_kernel(pipeline: Pipeline) -> Program:
    kernel, capability = pipeline.kernel, pipeline.target.compute_capability
    traits = Traits(
        _hardware(capability),
        lambda _: _LANES,
        has_special_functions=True,
        barriers_count_units=True,
    )
    optimise(pipeline, traits)
    pipeline.stage("copy_plane", add_copy_plane, wait_late)
    pipeline.stage(
        "warps",
        lambda k: lower_to_warps(k, pipeline.target.plane_dim, has_integer_reduce=capability >= 80),
    )
    width = width_for_cuda(kernel)
    # Blocks of short threads would end faster than a GPU can start them.
    block = 2 * GPU_THREADS if width == 1 and is_short(kernel) else GPU_THREADS
    threads = math.prod(kernel.cube_dim or (block,)) + kernel.extra_threads
    quorum = Quorum.WHOLE if width > 1 else Quorum.ACTIVE
    pipeline.stage("early_checks", lambda k: check_early(k, quorum))
    pipeline.stage("long_loops", unroll_long_loops, drop_counter_bounds)
    pipeline.stage(
        "layout", lambda k: lay_out_for_gpu(k, width, threads), simplify, remove_dead_code
    )
    pipeline.stage("gang", form_gangs)
    pipeline.stage("cleanup", gather_offsets, simplify, gather_offsets, remove_dead_code)
    return generate_for_cuda(kernel, capability, threads)
