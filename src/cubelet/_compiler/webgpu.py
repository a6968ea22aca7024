"""The passes for the `webgpu` device and for browsers."""

from __future__ import annotations

import math

from cubelet._codegen.wgsl.generate import generate_for_webgpu
from cubelet._codegen.wgsl.shader import Shader
from cubelet._compiler.common import Traits, optimise
from cubelet._compiler.pipeline import GPU_THREADS, Pipeline
from cubelet._ir import types
from cubelet._ir.machine import Quorum
from cubelet._library import library_for_webgpu
from cubelet._passes.analysis.remarks import remarks
from cubelet._passes.dead_code import remove_dead_code
from cubelet._passes.drop_hints import drop_counter_bounds
from cubelet._passes.early_checks import check_early
from cubelet._passes.gang import form_gangs
from cubelet._passes.layout import lay_out_for_gpu
from cubelet._passes.narrow_floats import Hardware
from cubelet._passes.simplify import simplify
from cubelet._passes.warps import lower_to_warps
from cubelet._passes.webgpu import features
from cubelet._passes.webgpu.barriers import make_barriers_uniform, widen_plane_barriers
from cubelet._passes.webgpu.batches import Batch, batch_units, choose_batch
from cubelet._passes.webgpu.host_values import pass_words
from cubelet._passes.webgpu.lanes import spell_out_lanes, widest_for_webgpu
from cubelet._passes.webgpu.pins import pin_identities, pin_integers, pin_roundings
from cubelet._passes.webgpu.small_values import widen_small_values
from cubelet._passes.webgpu.storage import native_types
from cubelet._passes.webgpu.wide_integers import split_wide_integers
from cubelet._passes.webgpu.words import pack_words


def compile_kernel(pipeline: Pipeline) -> Shader:
    kernel, target, stage = pipeline.kernel, pipeline.target, pipeline.stage
    native = native_types(target)
    half = frozenset(native & {types.f16})
    traits = Traits(
        Hardware(half, half, half),
        widest_for_webgpu,
        has_special_functions=True,
        rewrites_floats=True,
        only_32_bit_integers=types.i64 not in native,
    )
    optimise(pipeline, traits)
    features.require_features(kernel, target)
    if target.plane_dim > 1 and features.PLANE_BARRIERS not in target.features:
        widen_plane_barriers(kernel)
    stage("warps", lambda k: lower_to_warps(k, target.plane_dim, has_integer_reduce=True))
    threads, batch = math.prod(kernel.cube_dim or (GPU_THREADS,)), Batch(1, 1)
    if target.name != "wgsl":  # what is exported is to be read, so it is written once
        batch = choose_batch(kernel)
        quorum = Quorum.RUN if batch.units > 1 else Quorum.ACTIVE
        stage("early_checks", lambda k: check_early(k, quorum))
    else:
        pipeline.remarks |= remarks(kernel, is_ganged=False)
    tasks = threads * batch.runs
    stage("layout", drop_counter_bounds, lambda k: lay_out_for_gpu(k, batch.neighbours, tasks))
    stage("batches", (lambda k: batch_units(k, batch, threads)) if batch.units > 1 else form_gangs)
    stage("lanes", spell_out_lanes, simplify, remove_dead_code)
    stage("words", lambda k: pack_words(k, target), lambda k: pass_words(k, target))
    stage("pins", simplify, pin_roundings, pin_identities)
    stage("small_values", lambda k: widen_small_values(k, native))
    stage("wide_integers", lambda k: split_wide_integers(k, native, library_for_webgpu))
    stage("cleanup", simplify, remove_dead_code, pin_integers)
    stage("barriers", make_barriers_uniform, simplify, remove_dead_code)
    return generate_for_webgpu(kernel, target, threads, batch.runs)
