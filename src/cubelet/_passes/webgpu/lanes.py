"""Spells out, lane by lane, the vector operations that WGSL lacks."""

from __future__ import annotations

from cubelet._ir import ops
from cubelet._ir.bits import from_lanes, lanes_of, recut
from cubelet._ir.builder import Builder
from cubelet._ir.nodes import Kernel, Op
from cubelet._ir.rewriting import Replacement, rewrite


def widest_for_webgpu(kernel: Kernel) -> int:
    """NVIDIA's driver miscompiles vectors of 64-bit integers, and of bools that a loop carries."""
    for op in kernel.walk():
        for type in (result.type for result in op.results if result.type.is_vector):
            if (type.is_integer and type.bits == 64) or (type.is_bool and op.regions):
                return 1
    return 4


def spell_out_lanes(kernel: Kernel) -> None:
    rewrite(kernel, _rule)


def _rule(builder: Builder, op: Op) -> Replacement:
    match op:
        case Op(ops.reduce, [vector]):
            lanes = lanes_of(builder, vector)
            while len(lanes) > 1:
                pairs, half = len(lanes) // 2, (len(lanes) + 1) // 2
                combined = zip(lanes[:pairs], lanes[half:], strict=True)
                lanes = [builder.emit(op.detail, *pair) for pair in combined] + lanes[pairs:half]
            return lanes[0]
        case Op(ops.reinterpret, [value]) if value.type.of(op.result.type) is not op.result.type:
            type = op.result.type
            return from_lanes(builder, recut(builder, lanes_of(builder, value), type.scalar), type)
    return None
