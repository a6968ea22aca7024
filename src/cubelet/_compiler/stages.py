"""The stages that all targets share, in order.

A stage is a named group of passes. `CompiledKernel.stages` holds the IR after each, and
`cubelet inspect --time` its time, so every pass must run inside one.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from cubelet._compiler.functions import optimise_functions
from cubelet._compiler.math_library import library_for
from cubelet._compiler.pipeline import Pipeline
from cubelet._ir import machine
from cubelet._ir.nodes import Kernel
from cubelet._locks import unforked
from cubelet._passes.analysis.effects import contains
from cubelet._passes.legalise.inline_math import call_math, inline_math
from cubelet._passes.legalise.matrices import Lowering, has_matrices, lower_matrices
from cubelet._passes.legalise.narrow_floats import Hardware, lower_narrow_floats
from cubelet._passes.legalise.pins import pin_predicates
from cubelet._passes.legalise.predicates import lower_predicates
from cubelet._passes.legalise.scans import expand_scans
from cubelet._passes.legalise.single_exit import make_single_exit
from cubelet._passes.legalise.unroll import unroll_vectors
from cubelet._passes.numeric.approximate import approximate
from cubelet._passes.numeric.constants import type_constants
from cubelet._passes.numeric.fma import contract
from cubelet._passes.numeric.precision import place_roundings
from cubelet._passes.numeric.shifts import widen_shifts
from cubelet._passes.optimise.alignment_tests import fold_remainders
from cubelet._passes.optimise.dead_code import remove_dead_code
from cubelet._passes.optimise.drop_hints import drop_retirement
from cubelet._passes.optimise.drop_notes import drop_notes
from cubelet._passes.optimise.fault_exits import hide_fault_exits, restore_fault_exits
from cubelet._passes.optimise.hoist import hoist
from cubelet._passes.optimise.known_sizes import substitute_known_sizes
from cubelet._passes.optimise.narrow_division import multiply_narrow_dividends
from cubelet._passes.optimise.promote_locals import promote_locals
from cubelet._passes.optimise.prove import prove
from cubelet._passes.optimise.reroll import reroll
from cubelet._passes.optimise.short_loops import expand_short_loops
from cubelet._passes.optimise.simplify import simplify
from cubelet._passes.simd.axis import choose_axis


class Traits(NamedTuple):
    """What the shared passes need to know about a target's code generator."""

    hardware: Hardware
    """Which floats of 16 bits or fewer it has instructions for."""
    widest_vector: Callable[[Kernel], int]
    """The most lanes that a vector may keep. Wider ones are split."""
    has_special_functions: bool = False
    """Whether it has approximate instructions such as `exp2`, for `fast_math` to use."""
    barriers_count_units: bool = False
    """Whether a barrier waits for every unit, even one that has returned, unless that exits."""
    only_32_bit_integers: bool = False
    registers: int = 128
    """Roughly how many of a unit's values fit in registers."""
    has_calls: bool = False
    """Whether the emitter can write a function once and call it."""
    versions_checks: bool = False
    """Whether it versions the code for its checks, and runs `restore_exits` after that."""
    matrices: type[Lowering] = Lowering
    """How matrix and pipeline operations are expanded."""


def decide_results(
    pipeline: Pipeline, matrices: type[Lowering] = Lowering, *, keeps_collectives: bool = True
) -> None:
    """Fix every rounding. No later pass changes a bit of a result, except under `fast_math`."""
    pipeline.stage("frontend", lambda k: drop_notes(k, keeps_collectives=keeps_collectives))
    if has_matrices(pipeline.kernel):
        pipeline.stage("matrices", lambda k: lower_matrices(k, pipeline.target, matrices))
    pipeline.stage("precision", place_roundings)
    pipeline.stage("constants", type_constants, widen_shifts)
    pipeline.stage("fma", contract)


def optimise(pipeline: Pipeline, traits: Traits) -> None:
    """Lower and optimise the code of one unit. The target then maps units to its threads."""
    stage, pins = pipeline.stage, pipeline.target.capabilities.may_reassociate
    functions = library_for(pipeline.target)
    decide_results(pipeline, traits.matrices, keeps_collectives=False)
    stage("reroll", lambda k: reroll(k, traits.registers))
    stage("approximate", lambda k: approximate(k, traits.has_special_functions))
    stage("math", lambda k: inline_math(k, functions, traits.has_calls))
    stage(
        "predicates",
        *([pin_predicates] if pins else []),
        lambda k: lower_predicates(k, not pins, traits.only_32_bit_integers),
    )
    stage("unroll", lambda k: unroll_vectors(k, traits.widest_vector(k)))
    stage("calls", lambda k: call_math(k, functions), optimise_functions)
    stage(
        "single_exit",
        *[lambda k: hide_fault_exits(k, traits.barriers_count_units)] * traits.versions_checks,
        lambda k: drop_retirement(k, traits.barriers_count_units),
        make_single_exit,
    )
    stage("scans", lambda k: expand_scans(k, pipeline.target.plane_dim))
    stage("simplify", substitute_known_sizes, simplify, remove_dead_code)
    stage("narrow_division", lambda k: multiply_narrow_dividends(k, pins))
    stage("narrow_floats", lambda k: lower_narrow_floats(k, traits.hardware, functions))
    stage("short_loops", expand_short_loops, simplify)
    stage("ranges", prove, promote_locals, fold_remainders, simplify, remove_dead_code)
    if pipeline.target.capabilities.units_are_lanes and any(
        k.known for k in pipeline.kernel.extents
    ):
        with unforked():
            from cubelet._passes.simd.fold_axes import fold_short_axes

        stage("fold_axes", fold_short_axes)
    stage("hoist", hoist, choose_axis)


def restore_exits(kernel: Kernel) -> None:
    if contains(kernel, machine.stop_unless):
        restore_fault_exits(kernel)
        make_single_exit(kernel)
