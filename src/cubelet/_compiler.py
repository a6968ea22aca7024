"""Each target's list of passes, from the front end's IR to a program."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field

from cubelet._codegen.llvm import toolchain
from cubelet._codegen.llvm.generate import generate_for_cpu, generate_for_cuda
from cubelet._codegen.program import Program
from cubelet._ir import types
from cubelet._ir.machine import Quorum
from cubelet._ir.nodes import Kernel
from cubelet._ir.printer import format_kernel
from cubelet._ir.verifier import verify
from cubelet._library import library
from cubelet._passes.addresses import gather_offsets
from cubelet._passes.analysis.cost import straight_cost
from cubelet._passes.analysis.remarks import Remark, remarks
from cubelet._passes.approximate import approximate
from cubelet._passes.constants import type_constants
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
from cubelet._passes.layout import lay_out_for_cpu, lay_out_for_cuda
from cubelet._passes.long_loops import unroll_long_loops
from cubelet._passes.narrow_division import multiply_narrow_dividends
from cubelet._passes.narrow_floats import Hardware, lower_narrow_floats
from cubelet._passes.overflow import require_no_overflow
from cubelet._passes.precision import place_roundings
from cubelet._passes.predicates import lower_predicates
from cubelet._passes.prefetch import prefetch
from cubelet._passes.promote_locals import promote_locals
from cubelet._passes.prove import prove
from cubelet._passes.scans import expand_scans
from cubelet._passes.short_loops import expand_short_loops
from cubelet._passes.simplify import simplify
from cubelet._passes.single_exit import make_single_exit
from cubelet._passes.unroll import unroll_vectors
from cubelet._passes.warps import lower_to_warps
from cubelet._target import Target

# The block size under `.over`.
_CUDA_THREADS = 128
# One 16-byte access of the smallest elements.
_CUDA_LANES = 16


@dataclass(frozen=True)
class CompiledKernel:
    """A kernel compiled for one target, as text to read."""

    code: str = field(repr=False)
    """Assembly or PTX."""
    stages: dict[str, str] = field(repr=False)
    """The IR from the front end, then after each pass, by name."""
    ir: str = field(repr=False)
    """The optimised IR of one unit."""
    remarks: tuple[Remark, ...] = ()
    """The lines that forced a gather, a spill or a kept check."""


def build(kernel: Kernel, target: Target) -> Program | Kernel:
    """Compile the front end's IR, which is used up, for a launch. `check` takes IR."""
    return _Pipeline(kernel, target, None).compile()


def inspect(kernel: Kernel, target: Target) -> CompiledKernel:
    """Compile the front end's IR, which is used up, verifying and keeping every stage."""
    stages: dict[str, str] = {}
    pipeline = _Pipeline(kernel, target, stages)
    built = pipeline.compile()
    if isinstance(built, Kernel):
        return CompiledKernel(stages["math"], stages, stages["math"])
    return CompiledKernel(
        built.code.decode(), stages, stages["hoist"], tuple(sorted(pipeline.remarks))
    )


def widest_vector(kernel: Kernel, target: Target) -> int:
    return _CUDA_LANES if target.kind == "cuda" else widest_for_cpu(kernel)


def _hardware(target: Target) -> Hardware:
    half, both = frozenset({types.f16}), frozenset(types.HALF_FLOATS)
    if target.kind == "cpu":
        host = toolchain.host()
        return Hardware(half, half) if host.has("f16c") or host.is_arm else Hardware()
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

    def compile(self) -> Program | Kernel:
        is_cuda = self.target.kind == "cuda"
        self.stage("frontend")
        self.stage("precision", place_roundings)
        self.stage("constants", type_constants)
        self.stage("fma", contract)
        if self.target.kind == "check":
            self.stage("overflow", require_no_overflow)
        else:
            self.stage("approximate", lambda k: approximate(k, has_special_functions=is_cuda))
        self.stage("math", lambda k: inline_math(k, library))
        if self.target.kind == "check":
            return self.kernel
        self.stage("predicates", lambda k: lower_predicates(k, trusts_native=True))
        self.stage("unroll", lambda k: unroll_vectors(k, widest_vector(k, self.target)))
        self.stage("single_exit", lambda k: drop_retirement(k, is_cuda), make_single_exit)
        self.stage("scans", lambda k: expand_scans(k, self.target.plane_dim))
        self.stage("simplify", simplify, remove_dead_code)
        self.stage("narrow_division", multiply_narrow_dividends)
        self.stage(
            "narrow_floats", lambda k: lower_narrow_floats(k, _hardware(self.target), library)
        )
        self.stage("short_loops", expand_short_loops, simplify)
        self.stage("ranges", prove, promote_locals, simplify, remove_dead_code)
        self.stage("hoist", hoist, choose_axis)
        return self.for_cuda() if is_cuda else self.for_cpu()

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
        threads = math.prod(kernel.cube_dim or (_CUDA_THREADS,))
        self.stage("warps", lambda k: lower_to_warps(k, has_integer_reduce=capability >= 80))
        width = width_for_cuda(kernel)
        quorum = Quorum.WHOLE if width > 1 else Quorum.ACTIVE
        self.stage("early_checks", lambda k: check_early(k, quorum))
        self.stage("long_loops", unroll_long_loops, drop_counter_bounds)
        self.stage(
            "layout", lambda k: lay_out_for_cuda(k, width, threads), simplify, remove_dead_code
        )
        self.stage("gang", form_gangs)
        self.stage("cleanup", gather_offsets, simplify, gather_offsets, remove_dead_code)
        return generate_for_cuda(kernel, capability, threads)
