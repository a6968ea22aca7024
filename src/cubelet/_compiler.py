"""Each target's list of passes, from the front end's IR to a program."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial

from cubelet._codegen.llvm import toolchain
from cubelet._codegen.llvm.generate import generate_for_cpu, generate_for_cuda
from cubelet._codegen.program import Program
from cubelet._codegen.wgsl.description import describe
from cubelet._codegen.wgsl.generate import generate_for_webgpu
from cubelet._codegen.wgsl.shader import Shader
from cubelet._compiled import CompiledKernel
from cubelet._ir import types
from cubelet._ir.machine import Quorum
from cubelet._ir.nodes import Kernel
from cubelet._ir.printer import format_kernel
from cubelet._ir.verifier import verify
from cubelet._library import library, library_for_webgpu
from cubelet._passes.addresses import gather_offsets
from cubelet._passes.analysis.cost import straight_cost
from cubelet._passes.analysis.remarks import Remark, remarks
from cubelet._passes.approximate import approximate
from cubelet._passes.constants import type_constants
from cubelet._passes.copy_plane import add_copy_plane
from cubelet._passes.dead_code import remove_dead_code
from cubelet._passes.drop_hints import drop_counter_bounds, drop_retirement
from cubelet._passes.early_checks import check_early
from cubelet._passes.fma import contract
from cubelet._passes.gang import form_gangs
from cubelet._passes.gang.width import (
    choose_axis,
    is_streaming,
    widest_for_cpu,
    width_for_cpu,
    width_for_cuda,
)
from cubelet._passes.hoist import hoist
from cubelet._passes.inline_math import inline_math
from cubelet._passes.late_waits import wait_late
from cubelet._passes.layout import lay_out_for_cpu, lay_out_for_gpu
from cubelet._passes.long_loops import unroll_long_loops
from cubelet._passes.narrow_division import multiply_narrow_dividends
from cubelet._passes.narrow_floats import Hardware, lower_narrow_floats
from cubelet._passes.overflow import require_no_overflow
from cubelet._passes.pins import pin_identities, pin_integers, pin_predicates, pin_roundings
from cubelet._passes.precision import place_roundings
from cubelet._passes.predicates import lower_predicates
from cubelet._passes.prefetch import prefetch
from cubelet._passes.promote_locals import promote_locals
from cubelet._passes.prove import prove
from cubelet._passes.remainders import fold_remainders
from cubelet._passes.scans import expand_scans
from cubelet._passes.short_loops import expand_short_loops
from cubelet._passes.simplify import simplify
from cubelet._passes.single_exit import make_single_exit
from cubelet._passes.unroll import unroll_vectors
from cubelet._passes.warps import lower_to_warps
from cubelet._passes.webgpu import features
from cubelet._passes.webgpu.barriers import make_barriers_uniform, widen_plane_barriers
from cubelet._passes.webgpu.batches import Batch, batch_units, choose_batch
from cubelet._passes.webgpu.host_values import pass_words
from cubelet._passes.webgpu.lanes import spell_out_lanes, widest_for_webgpu
from cubelet._passes.webgpu.small_values import widen_small_values
from cubelet._passes.webgpu.storage import native_types
from cubelet._passes.webgpu.wide_integers import split_wide_integers
from cubelet._passes.webgpu.words import pack_words
from cubelet._target import Target

# The block size under `.over`.
_GPU_THREADS = 128
# One 16-byte access of the smallest elements.
_CUDA_LANES = 16


def build(kernel: Kernel, target: Target) -> Program | Shader | Kernel:
    """Compile the front end's IR, which is used up, for a launch. `check` takes IR."""
    return _Pipeline(kernel, target, None).compile()


def inspect(kernel: Kernel, target: Target) -> CompiledKernel:
    """Compile the front end's IR, which is used up, verifying and keeping every stage."""
    stages: dict[str, str] = {}
    pipeline = _Pipeline(kernel, target, stages)
    built = pipeline.compile()
    compiled = partial(CompiledKernel, _name=kernel.name, _target=target)
    if isinstance(built, Kernel):
        return compiled(stages["math"], stages, stages["math"])
    ir, found = stages["hoist"], tuple(sorted(pipeline.remarks))
    if isinstance(built, Shader):
        program = built.program
        return compiled(program.code.decode(), stages, ir, found, describe(built), program.threads)
    return compiled(built.code.decode(), stages, ir, found)


def widest_vector(kernel: Kernel, target: Target) -> int:
    if target.kind == "cpu":
        return widest_for_cpu(kernel)
    return _CUDA_LANES if target.kind == "cuda" else widest_for_webgpu(kernel)


def _hardware(target: Target) -> Hardware:
    half, both = frozenset({types.f16}), frozenset(types.HALF_FLOATS)
    if target.kind == "cpu":
        host = toolchain.host()
        return Hardware(half, half) if host.has("f16c") or host.is_arm else Hardware()
    if target.kind == "webgpu":
        return Hardware(half, half, half) if features.HALVES in target.features else Hardware()
    capability = target.compute_capability
    eight_bit = {types.f8e4m3fn, types.f8e5m2} if capability >= 89 else set()
    halves = both if capability >= 80 else half
    return Hardware(
        half | eight_bit, halves | eight_bit, halves, both if capability >= 90 else half
    )


class _Pipeline:
    def __init__(self, kernel: Kernel, target: Target, stages: dict[str, str] | None) -> None:
        self.kernel = kernel
        self.target = target
        self.stages = stages
        self.remarks: set[Remark] = set()

    def stage(self, name: str, *passes: Callable[[Kernel], None]) -> None:
        for run in passes:
            run(self.kernel)
        if self.stages is not None:
            verify(self.kernel, allow_literals="constants" not in (name, *self.stages))
            self.stages[name] = format_kernel(self.kernel)
            if name in ("early_checks", "cleanup"):
                self.remarks |= remarks(self.kernel, is_ganged=name == "cleanup")

    def compile(self) -> Program | Shader | Kernel:
        target, kind = self.target, self.target.kind
        is_webgpu = kind == "webgpu"
        functions = library_for_webgpu if is_webgpu else library
        self.stage("frontend")
        self.stage("precision", place_roundings)
        self.stage("constants", type_constants)
        self.stage("fma", contract)
        if kind == "check":
            self.stage("overflow", require_no_overflow)
        else:
            self.stage("approximate", lambda k: approximate(k, has_special_functions=kind != "cpu"))
        self.stage("math", lambda k: inline_math(k, functions))
        if kind == "check":
            return self.kernel
        only_words = is_webgpu and features.WIDE_INTEGERS not in target.features
        self.stage(
            "predicates",
            *[pin_predicates] * is_webgpu,
            lambda k: lower_predicates(k, not is_webgpu, only_words),
        )
        self.stage("unroll", lambda k: unroll_vectors(k, widest_vector(k, target)))
        self.stage("single_exit", lambda k: drop_retirement(k, kind == "cuda"), make_single_exit)
        self.stage("scans", lambda k: expand_scans(k, target.plane_dim))
        self.stage("simplify", simplify, remove_dead_code)
        if is_webgpu:
            features.require_features(self.kernel, target)
        self.stage("narrow_division", lambda k: multiply_narrow_dividends(k, pins=is_webgpu))
        self.stage("narrow_floats", lambda k: lower_narrow_floats(k, _hardware(target), functions))
        self.stage("short_loops", expand_short_loops, simplify)
        self.stage("ranges", prove, promote_locals, fold_remainders, simplify, remove_dead_code)
        self.stage("hoist", hoist, choose_axis)
        if is_webgpu:
            return self.for_webgpu()
        return self.for_cuda() if kind == "cuda" else self.for_cpu()

    def for_cpu(self) -> Program:
        kernel = self.kernel
        width = width_for_cpu(kernel, self.target.plane_dim, toolchain.host().register_bits)
        gangs = -(-math.prod(kernel.cube_dim or ()) // width)
        cost = straight_cost(kernel.body)
        quorum = Quorum.RUN if is_streaming(kernel) else Quorum.ACTIVE
        self.stage("early_checks", lambda k: check_early(k, quorum), drop_counter_bounds)
        self.stage("layout", lambda k: lay_out_for_cpu(k, width), simplify, remove_dead_code)
        self.stage("gang", form_gangs)
        self.stage("cleanup", gather_offsets, simplify, remove_dead_code, hoist)
        self.stage("prefetch", prefetch, hoist, gather_offsets, remove_dead_code)
        return generate_for_cpu(
            kernel, toolchain.host(), cost and cost * gangs, readable=self.stages is not None
        )

    def for_cuda(self) -> Program:
        kernel, capability = self.kernel, self.target.compute_capability
        self.stage("copy_plane", add_copy_plane, wait_late)
        threads = math.prod(kernel.cube_dim or (_GPU_THREADS,)) + kernel.extra_threads
        self.stage(
            "warps",
            lambda k: lower_to_warps(k, self.target.plane_dim, has_integer_reduce=capability >= 80),
        )
        width = width_for_cuda(kernel)
        quorum = Quorum.WHOLE if width > 1 else Quorum.ACTIVE
        self.stage("early_checks", lambda k: check_early(k, quorum))
        self.stage("long_loops", unroll_long_loops, drop_counter_bounds)
        self.stage(
            "layout", lambda k: lay_out_for_gpu(k, width, threads), simplify, remove_dead_code
        )
        self.stage("gang", form_gangs)
        self.stage("cleanup", gather_offsets, simplify, gather_offsets, remove_dead_code)
        return generate_for_cuda(kernel, capability, threads)

    def for_webgpu(self) -> Shader:
        kernel, target, native = self.kernel, self.target, native_types(self.target)
        threads = math.prod(kernel.cube_dim or (_GPU_THREADS,))
        if target.plane_dim > 1 and features.PLANE_BARRIERS not in target.features:
            widen_plane_barriers(kernel)
        self.stage("warps", lambda k: lower_to_warps(k, target.plane_dim, has_integer_reduce=True))
        # What is exported is to be read, so it is written once, for one unit.
        is_exported = target.name == "wgsl"
        batch = Batch(1, 1) if is_exported else choose_batch(kernel)
        quorum = Quorum.RUN if batch.units > 1 else Quorum.ACTIVE
        self.stage("early_checks", *[lambda k: check_early(k, quorum)] * (not is_exported))
        self.stage(
            "layout",
            drop_counter_bounds,
            lambda k: lay_out_for_gpu(k, batch.neighbours, threads * batch.runs),
        )
        self.stage(
            "batches", (lambda k: batch_units(k, batch, threads)) if batch.units > 1 else form_gangs
        )
        self.stage("lanes", spell_out_lanes, simplify, remove_dead_code)
        self.stage("words", lambda k: pack_words(k, target), lambda k: pass_words(k, target))
        self.stage("pins", simplify, pin_roundings, pin_identities)
        self.stage("small_values", lambda k: widen_small_values(k, native))
        self.stage("wide_integers", lambda k: split_wide_integers(k, native, library_for_webgpu))
        self.stage("cleanup", simplify, remove_dead_code, pin_integers)
        self.stage("barriers", make_barriers_uniform, simplify, remove_dead_code)
        return generate_for_webgpu(kernel, target, threads, batch.runs)
