"""The passes for NVIDIA's GPUs."""

from __future__ import annotations

import math
from typing import NamedTuple

from cubelet._codegen.llvm import toolchain
from cubelet._codegen.llvm.arithmetic import RULES
from cubelet._codegen.program import Program, Tile
from cubelet._compiler.pipeline import GPU_THREADS, Pipeline
from cubelet._compiler.stages import Traits, optimise
from cubelet._ir import ops, types
from cubelet._ir.builder import Builder
from cubelet._ir.machine import Quorum
from cubelet._ir.nodes import Kernel, Value
from cubelet._locks import unforked
from cubelet._passes.analysis.effects import contains
from cubelet._passes.legalise.instructions import lower_to_instructions
from cubelet._passes.legalise.narrow_floats import Hardware
from cubelet._passes.legalise.warps import lower_to_warps
from cubelet._passes.optimise.accumulators import promote_accumulators
from cubelet._passes.optimise.addresses import gather_offsets
from cubelet._passes.optimise.dead_code import remove_dead_code
from cubelet._passes.optimise.drop_hints import drop_counter_bounds
from cubelet._passes.optimise.early_checks import check_early
from cubelet._passes.optimise.early_checks.interiors import split_off_interior
from cubelet._passes.optimise.rotation import rotate_loops
from cubelet._passes.optimise.simplify import simplify
from cubelet._passes.simd import form_gangs
from cubelet._passes.simd.assign_units import lay_out_for_gpu
from cubelet._passes.simd.width import is_short, width_for_cuda
from cubelet._targets.cuda import wants_line_info
from cubelet._targets.cuda.emitter import NvptxEmitter
from cubelet._targets.cuda.lines import Lines
from cubelet._targets.cuda.llvm_effort import needs_full_pipeline
from cubelet._targets.cuda.matrices import CudaLowering
from cubelet._targets.cuda.passes.coarsening import choose_tile, lay_out_in_tiles
from cubelet._targets.cuda.passes.copy_plane import add_copy_plane
from cubelet._targets.cuda.passes.division import shorten_divisions
from cubelet._targets.cuda.passes.late_waits import wait_late
from cubelet._targets.cuda.passes.local_nests import unroll_local_nests
from cubelet._targets.cuda.passes.long_loops import unroll_long_loops
from cubelet._targets.cuda.passes.loop_accesses import has_gather
from cubelet._targets.cuda.passes.shortcuts import merge_shortcuts, vote_on_interior
from cubelet._targets.cuda.passes.warp_atomics import aggregate_atomics, contended_atomics
from cubelet._targets.cuda.ptx_repairs import repair
from cubelet._targets.cuda.ptx_version import nvidia
from cubelet._targets.cuda.statements import block_register
from cubelet._targets.interface import Artifact

# The widest vector is one 16-byte access of the smallest elements.
_LANES = 16
# With fewer blocks, some of a large GPU's processors would get much more work than others.
_FEWEST_BLOCKS = 1024
_THREADS_THAT_GATHER = 512
_LONGEST_THAT_GATHERS = 200
# The most checks whose reports are inlined.
_MOST_INLINED = 24


def _hardware(capability: int) -> Hardware:
    half, both = frozenset({types.f16}), frozenset(types.HALF_FLOATS)
    eight_bit = {types.f8e4m3fn, types.f8e5m2} if capability >= 89 else set()
    halves = both if capability >= 80 else half
    return Hardware(
        half | eight_bit, halves | eight_bit, halves, both if capability >= 90 else half
    )


class Lowered(NamedTuple):
    """What the stages have decided. `Program` and `NvptxEmitter` explain the fields."""

    threads: int
    extra_threads: int
    fewest_blocks: int
    tile: Tile | None
    size: int
    wants_registers: bool


def compile_kernel(pipeline: Pipeline) -> Artifact:
    lowered = lower(pipeline)
    program = _generate(pipeline.kernel, pipeline.target.compute_capability, lowered)
    return Artifact(program, program.code.decode(), pipeline.text_after("hoist"))


def lower(pipeline: Pipeline) -> Lowered:
    """Run every stage, which leaves the IR of one thread."""
    kernel, capability = pipeline.kernel, pipeline.target.compute_capability
    traits = Traits(
        _hardware(capability),
        lambda _: _LANES,
        has_special_functions=True,
        barriers_count_units=True,
        has_calls=True,
        matrices=CudaLowering,
    )
    optimise(pipeline, traits)
    size = sum(1 for _ in kernel.walk())
    extra_threads, plane_dim = 0, pipeline.target.plane_dim

    def overlap_copies(kernel: Kernel) -> None:
        nonlocal extra_threads
        if extra_threads := add_copy_plane(kernel):
            wait_late(kernel)

    pipeline.stage("copy_plane", overlap_copies)
    pipeline.stage(
        "warps",
        lambda k: lower_to_warps(k, plane_dim, has_integer_reduce=capability >= 80),
    )
    pipeline.stage("local_nests", unroll_local_nests)
    pipeline.stage("rotation", rotate_loops)
    width = width_for_cuda(kernel)
    # Coarsening amortises more than a gang of two, unless each unit holds several results.
    if (
        width == 2
        and sum(op.code is ops.store for op in kernel.walk()) == 1
        and choose_tile(kernel)
    ):
        width = 1
    threads = math.prod(kernel.cube_dim or (_threads_in_a_block(kernel, width),)) + extra_threads
    fewest_blocks = _FEWEST_BLOCKS if kernel.rank and contains(kernel, ops.loop) else 0
    quorum = Quorum.WHOLE if width > 1 else Quorum.ACTIVE
    if width == 1:
        pipeline.stage("interior", split_off_interior)
    pipeline.stage("early_checks", lambda k: check_early(k, quorum))
    if pipeline.stages is not None:
        with unforked():
            from cubelet._targets.cuda.remarks import narrow_accesses

        pipeline.remarks |= narrow_accesses(kernel, width)
    pipeline.stage("accumulators", promote_accumulators)
    tile = choose_tile(kernel) if width == 1 else None

    contended = contended_atomics(kernel)

    wants_registers = False

    def unroll(kernel: Kernel) -> None:
        nonlocal wants_registers
        # Tiles, cubes and gathers do better with more threads than with more loads in each.
        is_flat = bool(kernel.rank) and threads == GPU_THREADS and not tile
        wants_registers = unroll_long_loops(kernel) and is_flat

    def lay_out(kernel: Kernel) -> None:
        if tile:
            lay_out_in_tiles(kernel, tile)
        else:
            lay_out_for_gpu(kernel, width, _block_width if fewest_blocks else threads)
        vote_on_interior(kernel, plane_dim)

    pipeline.stage("layout", lay_out, simplify, remove_dead_code)
    pipeline.stage("warp_atomics", lambda k: aggregate_atomics(k, contended, plane_dim))
    pipeline.stage("long_loops", shorten_divisions, unroll, drop_counter_bounds)
    pipeline.stage("shortcuts", lambda k: merge_shortcuts(k, plane_dim))
    pipeline.stage("gang", form_gangs)
    pipeline.stage("cleanup", gather_offsets, simplify, gather_offsets, remove_dead_code)
    pipeline.stage(
        "instructions", lambda k: lower_to_instructions(k, RULES, narrows_shift_counts=True)
    )
    return Lowered(threads, extra_threads, fewest_blocks, tile, size, wants_registers)


def _threads_in_a_block(kernel: Kernel, width: int) -> int:
    if is_short(kernel):  # Blocks of short threads would end faster than a GPU can start them.
        return 2 * GPU_THREADS if width == 1 else GPU_THREADS
    # Neighbouring units tend to gather nearby elements, which one block shares in its L1 cache.
    # A long kernel needs more registers than such a block leaves.
    every = list(kernel.walk())
    loops = (op for op in every if op.code is ops.loop)
    if len(every) <= _LONGEST_THAT_GATHERS and any(has_gather(op.regions[0]) for op in loops):
        return _THREADS_THAT_GATHER if kernel.rank == 1 else 2 * GPU_THREADS
    return GPU_THREADS


def _block_width(builder: Builder) -> Value:
    return builder.emit(block_register, type=builder.int_type, detail="ntid.x")


def _generate(kernel: Kernel, compute_capability: int, lowered: Lowered) -> Program:
    tile = lowered.tile
    most_threads = max(lowered.threads, tile.columns * tile.rows if tile else 0)
    emitter = NvptxEmitter(kernel, most_threads, lowered.extra_threads, lowered.size)
    emitter.wants_registers |= lowered.wants_registers
    checks = sum(op.code is ops.require for op in kernel.walk())
    if lowered.fewest_blocks and not tile and checks <= _MOST_INLINED:
        # A call, even one that never runs, can cost a divergent loop its uniform registers.
        emitter.recorder_inlining = "alwaysinline"
    lines = Lines()
    emitter.mark_line = lines.mark if wants_line_info() else None
    module = lines.attach(emitter.emit())
    processor, is_full = nvidia(kernel, compute_capability), needs_full_pipeline(kernel)
    ptx = toolchain.assemble(module, processor, readable=True, full_pipeline=is_full)
    return Program(
        kernel.name,
        emitter.entry,
        lines.name_files(repair(ptx.decode())).encode(),
        kernel.cube_dim,
        kernel.gang,
        tuple(emitter.sites),
        kernel.axis,
        threads=lowered.threads,
        shared_bytes=emitter.shared_bytes,
        tensor_maps=tuple(emitter.tensor_maps),
        fewest_blocks=lowered.fewest_blocks,
        tile=tile,
    )
