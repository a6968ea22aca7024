"""Warp aggregation: a warp whose threads update the same float combines their values first.

The memory system takes such updates one at a time. NVIDIA's assembler already does this for
integers, but may not regroup floats.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from cubelet._ir import machine, ops, types
from cubelet._ir.builder import FALSE, Builder, constant
from cubelet._ir.nodes import Buffer, Kernel, Op, Space, Value
from cubelet._ir.rewriting import Replacement, clone_op, rewrite
from cubelet._passes.analysis.effects import contains
from cubelet._passes.analysis.plans import Plan, is_forced
from cubelet._passes.analysis.uniformity import Uniformity
from cubelet._passes.legalise.warps import shuffle_any
from cubelet._passes.simd.axis import strides_along
from cubelet._targets.cuda.statements import active_mask

_COMBINERS = {
    ops.atomic_add: ops.add,
    ops.atomic_sub: ops.add,
    ops.atomic_min: ops.minimum,
    ops.atomic_max: ops.maximum,
}


def contended_atomics(kernel: Kernel) -> set[Op]:
    """Before layout, the atomics that may be aggregated, and whose warps share an address."""
    # A thread's fence would not cover the update that another thread made on its behalf.
    if not contains(kernel, *_COMBINERS) or contains(kernel, ops.fence, ops.assembly):
        return set()
    if not (legal := _unobserved(kernel)) or is_forced(Plan.AGGREGATED):
        return legal
    strides = strides_along(kernel, kernel.axis) if kernel.rank else Uniformity(kernel)
    return {op for op in legal if strides.is_uniform(op.operands[0])}


def aggregate_atomics(kernel: Kernel, chosen: set[Op], plane_dim: int) -> None:
    """Runs after layout, where `unit_position` numbers the thread."""

    def rule(builder: Builder, op: Op) -> Replacement:
        if op not in chosen:
            return None
        _aggregate(builder, op, plane_dim)
        return op.operands[1:]  # which nothing uses

    if chosen:
        rewrite(kernel, rule)


def _unobserved(kernel: Kernel) -> set[Op]:
    """The atomics on arrays of floats that the kernel only updates, and in one way."""
    by_array: defaultdict[object, list[Op]] = defaultdict(list)
    for op in kernel.walk():
        if isinstance(op.detail, Buffer) and op.buffer.space is Space.GLOBAL:
            by_array[op.buffer.alias_key].append(op)
    used = kernel.used_values()

    def is_like(op: Op, first: Op) -> bool:
        is_update = op.code in _COMBINERS and _COMBINERS[op.code] is _COMBINERS.get(first.code)
        return is_update and op.buffer.element in (types.f32, types.f64) and op.result not in used

    groups = (each for each in by_array.values() if all(is_like(op, each[0]) for op in each))
    return {op for group in groups for op in group}


def _aggregate(builder: Builder, atomic: Op, plane_dim: int) -> None:
    """Only a whole warp with one address combines its values. Otherwise each thread goes alone."""
    emit, (offset, value) = builder.emit, atomic.operands
    everyone = constant((1 << plane_dim) - 1, types.u32 if plane_dim <= 32 else types.u64)

    def has_one_address() -> Sequence[Value]:
        first = shuffle_any(builder, everyone, offset, constant(0, types.i32))
        agree = emit(machine.warp_ballot, everyone, emit(ops.eq, offset, first), type=everyone.type)
        return [emit(ops.eq, agree, everyone)]

    def combined() -> Sequence[Value]:
        total = value
        for step in range(plane_dim.bit_length() - 1):
            other = shuffle_any(builder, everyone, total, constant(1 << step, types.i32), "bfly")
            total = emit(_COMBINERS[atomic.code], total, other)
        lane = emit(ops.and_, emit(ops.unit_position, type=builder.int_type), plane_dim - 1)
        return [total, emit(ops.ne, lane, 0)]

    def update() -> None:
        builder.append(clone_op(atomic, {value: amount}))

    is_whole = emit(ops.eq, emit(active_mask, type=everyone.type), everyone)
    (is_together,) = builder.branch(is_whole, has_one_address, lambda: [FALSE])
    amount, is_done = builder.branch(is_together, combined, lambda: [value, FALSE])
    builder.branch(emit(ops.not_, is_done), update)
