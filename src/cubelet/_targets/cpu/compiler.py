"""Compiles a kernel for the `cpu` device.

After the shared stages, the kernel is wrapped in loops over its units and vectorised, so that each
SIMD lane runs one unit of a gang. LLVM then makes an object file of it.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING

from cubelet._codegen.llvm import toolchain
from cubelet._codegen.llvm.arithmetic import RULES
from cubelet._codegen.llvm.toolchain import Processor
from cubelet._codegen.program import Program
from cubelet._compiler.pipeline import Pipeline
from cubelet._compiler.stages import Traits, optimise, restore_exits
from cubelet._ir import machine, ops, types
from cubelet._ir.machine import Quorum
from cubelet._ir.nodes import Kernel, Op, Registers
from cubelet._locks import unforked
from cubelet._passes.analysis.cost import straight_cost
from cubelet._passes.analysis.effects import contains
from cubelet._passes.legalise.instructions import lower_to_instructions
from cubelet._passes.legalise.narrow_floats import Hardware
from cubelet._passes.optimise.addresses import gather_offsets
from cubelet._passes.optimise.dead_code import remove_dead_code
from cubelet._passes.optimise.drop_hints import drop_counter_bounds
from cubelet._passes.optimise.early_checks import check_early
from cubelet._passes.optimise.forward_stores import forward_stores
from cubelet._passes.optimise.hoist import hoist
from cubelet._passes.optimise.rotation import rotate_loops
from cubelet._passes.optimise.simplify import simplify
from cubelet._passes.optimise.sink_stores import sink_stores
from cubelet._passes.simd import form_gangs
from cubelet._passes.simd.assign_units import lay_out_for_cpu
from cubelet._passes.simd.axis import choose_axis_of_cubes, crossing_accesses
from cubelet._passes.simd.cube_rows import CubeRowsLayout, has_independent_rows
from cubelet._passes.simd.row_width import has_partial_gangs, width_for_rows
from cubelet._passes.simd.width import (
    is_streaming,
    power_of_two_within,
    widest_for_cpu,
    width_for_cpu,
)
from cubelet._stopwatch import phase
from cubelet._targets.cpu import caches
from cubelet._targets.cpu.emitter import CpuEmitter
from cubelet._targets.cpu.passes.atomic_arrays import AtomicArrays
from cubelet._targets.cpu.passes.nontemporal import stream_stores
from cubelet._targets.cpu.passes.polls import add_polls
from cubelet._targets.cpu.passes.prefetch import prefetch
from cubelet._targets.interface import Artifact

if TYPE_CHECKING:
    from cubelet._passes.simd.segments import Segment


def compile_kernel(pipeline: Pipeline) -> Artifact:
    kernel, host, half = pipeline.kernel, toolchain.host(), frozenset({types.f16})
    hardware = Hardware(half, half) if host.converts_f16 else Hardware()
    kernel.registers = Registers(
        power_of_two_within(host.register_bits), host.has_masked_access(1), host.has_fast_gathers
    )
    optimise(
        pipeline,
        Traits(hardware, widest_for_cpu, registers=32, has_calls=True, versions_checks=True),
    )
    if contains(kernel, ops.loop):
        pipeline.stage("rotation", lambda k: rotate_loops(k, only_counted=True))
    arrays = AtomicArrays(kernel)
    if pipeline.stages is not None:
        pipeline.remarks |= arrays.remarks()
    choose_axis_of_cubes(kernel)
    width = width_for_cpu(kernel, pipeline.target.plane_dim, host.register_bits)
    width = width_for_rows(kernel, width)
    if crossing := crossing_accesses(kernel):
        width = _tile(pipeline, crossing, width)
    gangs = -(-math.prod(kernel.cube_dim or ()) // width)
    cost = straight_cost(kernel.body)
    if cost is None and kernel.cube_dim:
        with unforked():
            from cubelet._targets.cpu.passes.whole_steps import split_whole_steps

        pipeline.stage("whole_steps", split_whole_steps, remove_dead_code)
    segment = _version(pipeline, width, is_straight=cost is not None)
    pipeline.stage("polls", add_polls, restore_exits, drop_counter_bounds)
    pipeline.stage("sinking", sink_stores)
    vectorise: Callable[[Kernel], None] = form_gangs
    if cost is None:
        width, vectorise = _plan_loops(pipeline, width, host)
    pipeline.stage(
        "layout", lambda k: _lay_out(k, width, segment, host), simplify, remove_dead_code
    )
    pipeline.stage("forwarding", forward_stores)
    pipeline.stage("gang", vectorise)
    if any(arrays.merges.values()):
        with unforked():
            from cubelet._targets.cpu.passes.running_totals import keep_running_totals

        pipeline.stage("totals", lambda k: keep_running_totals(k, arrays.merges))
    pipeline.stage("cleanup", gather_offsets, simplify, remove_dead_code, hoist)
    batch = _run_gangs_in_step(pipeline, cost is None, arrays.may_wait)
    pipeline.stage(
        "instructions", lambda k: lower_to_instructions(k, RULES, tests_bool_vectors=True)
    )
    readable = pipeline.stages is not None
    program = _generate(kernel, host, arrays, cost and cost * gangs, batch, readable=readable)
    return Artifact(
        program, program.code.decode() if readable else "", pipeline.text_after("hoist")
    )


def _tile(pipeline: Pipeline, crossing: list[Op], width: int) -> int:
    """Gives the width of the gangs."""
    with unforked():
        from cubelet._passes.simd import tiles

    if found := tiles.choose_tile(pipeline.kernel, crossing):
        pipeline.stage("tiles", lambda kernel: tiles.tile(kernel, *found))
        return min(width, tiles.WIDTH)
    return width


def _version(pipeline: Pipeline, width: int, is_straight: bool) -> Segment | None:
    """Give the body a version without checks: for the segments of its rows, if it has any."""
    segment = None

    def version(kernel: Kernel) -> None:
        nonlocal segment
        if is_straight and kernel.rank:
            with unforked():
                from cubelet._passes.simd.segments import split_rows

            segment = split_rows(kernel, width)
        if not segment:
            is_run = is_streaming(kernel) and not has_partial_gangs(kernel, width)
            # Gathered neighbours can be merged once their checks are gone.
            check_early(kernel, Quorum.RUN if is_run else Quorum.ACTIVE, is_nested=True)

    pipeline.stage("early_checks", version)
    return segment


def _lay_out(kernel: Kernel, width: int, segment: Segment | None, processor: Processor) -> None:
    if segment:
        with unforked():
            from cubelet._targets.cpu.passes.streaming import lay_out_segments

        # Arm's cores notice a stream of stores by themselves.
        lay_out_segments(kernel, segment, 0 if processor.is_arm else caches.last_level_bytes())
    elif has_independent_rows(kernel, width):
        CubeRowsLayout(kernel, width).on_cpu()
    else:
        lay_out_for_cpu(kernel, width)


def _run_gangs_in_step(pipeline: Pipeline, has_loops: bool, may_wait: bool) -> int:
    """Run the stages `prefetch` and `interchange`, and give the tasks in a batch."""
    plan = None
    if has_loops or contains(pipeline.kernel, machine.interleave):
        with unforked():
            from cubelet._targets.cpu.passes.interchange import Interchange

        with phase("stage interchange"):
            plan = Interchange(pipeline.kernel, may_wait)
    loops = plan.loops if plan else ()
    pipeline.stage(
        "prefetch",
        lambda k: prefetch(k, loops),
        stream_stores,
        hoist,
        gather_offsets,
        remove_dead_code,
    )
    if plan and plan.is_needed:
        pipeline.stage("interchange", plan.apply, hoist, remove_dead_code)
    return plan.batch if plan else 1


def _plan_loops(
    pipeline: Pipeline, width: int, processor: Processor
) -> tuple[int, Callable[[Kernel], None]]:
    """Run the stages for loops. Gives the width of the gangs, and the pass that forms them."""
    with unforked():
        from cubelet._passes.optimise.accumulators import promote_accumulators
        from cubelet._passes.optimise.carried_loads import carry_loads
        from cubelet._passes.simd.jam import jam_rows
        from cubelet._passes.simd.loops import form_gangs_by_plan
        from cubelet._passes.simd.loops.width import width_for_loops

    bits = processor.register_bits

    def jam(kernel: Kernel) -> None:
        nonlocal width
        jam_rows(kernel, width, processor.vector_registers * bits)
        width = width_for_loops(kernel, width, bits)

    pipeline.stage("accumulators", promote_accumulators, carry_loads)
    if pipeline.stages is not None:
        with unforked():
            from cubelet._passes.simd.loops.remarks import ordered_sums

        pipeline.remarks |= ordered_sums(pipeline.kernel, width)
    pipeline.stage("jam", jam)
    return width, lambda kernel: form_gangs_by_plan(kernel, bits)


def _generate(
    kernel: Kernel,
    processor: Processor,
    arrays: AtomicArrays,
    task_cost: int | None,
    batch: int,
    *,
    readable: bool,
) -> Program:
    """Run LLVM. If `readable`, the result holds assembly text, which cannot be loaded."""
    emitter = CpuEmitter(kernel, processor, arrays)
    return Program(
        kernel.name,
        emitter.entry,
        toolchain.assemble(emitter.emit(), processor, readable=readable),
        kernel.cube_dim,
        kernel.gang,
        tuple(emitter.sites),
        kernel.axis,
        scratch_bytes=emitter.scratch_bytes,
        task_cost=task_cost,
        polls=emitter.polling is not None,
        slot_count=len(kernel.parameters),
        atomic_arrays=arrays.described(),
        locking=arrays.locking,
        folded_axes=kernel.folded_axes,
        batch=batch,
    )
