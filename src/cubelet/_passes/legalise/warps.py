"""Lowers plane operations to warp (subgroup) instructions with explicit member masks.

A plane operation involves the units that are in the same branch and loop iteration. The hardware's
`activemask` only says which threads happen to be converged, so this pass computes the mask itself:
it starts as the whole plane, and a ballot narrows it at each divergent branch or loop.
"""

from __future__ import annotations

import math

from cubelet._ir import flow, machine, ops, types
from cubelet._ir.builder import Builder, constant
from cubelet._ir.nodes import Constant, Flag, Kernel, Op, Region, Value
from cubelet._ir.opcode import Opcode
from cubelet._ir.rewriting import Replacement, Rewriter, rewrite
from cubelet._passes.analysis.effects import PLANE_CODES, effects
from cubelet._passes.analysis.fixed_point import deciding_condition
from cubelet._passes.analysis.uniformity import Uniformity
from cubelet._passes.legalise.scans import position_in_plane


def lower_to_warps(kernel: Kernel, plane_dim: int, has_integer_reduce: bool) -> None:
    """Replace every plane operation. `has_integer_reduce` says that `warp_reduce` is available."""
    if plane_dim.bit_count() != 1 or plane_dim > 64:
        raise ValueError(f"A plane must have a power of two units, up to 64, not {plane_dim}.")
    if plane_dim == 1:
        rewrite(kernel, _alone)
    elif any(op.code in PLANE_CODES for op in kernel.walk()):
        _Warps(kernel, plane_dim, has_integer_reduce).run()


def _alone(builder: Builder, op: Op) -> Replacement:
    """In a plane of one unit, each operation gives back that unit's own value."""
    if op.code is ops.plane_ballot:
        return builder.cast(op.operands[0], types.u64)
    return op.operands[: len(op.results)] if op.code in PLANE_CODES else None


def shuffle_any(
    builder: Builder, mask: Value, value: Value, source: Value, mode: str = "idx"
) -> Value:
    """Shuffle a scalar of any type, although the instruction only moves 32-bit words."""
    type = value.type

    def move(word: Value) -> Value:
        operands = mask, word, source
        return builder.emit(machine.warp_shuffle, *operands, type=types.u32, detail=mode)

    if type.bits == 64:
        pair = builder.reinterpret(value, types.u32.vector(2))
        words = [move(builder.emit(ops.extract, pair, lane)) for lane in (0, 1)]
        return builder.reinterpret(builder.emit(ops.vector, *words, type=pair.type), type)
    bits = builder.reinterpret(value, type.unsigned) if type.is_float else value
    moved = builder.cast(move(builder.cast(bits, types.u32)), bits.type)
    return builder.reinterpret(moved, type)


class _Warps(Rewriter):
    def __init__(self, kernel: Kernel, plane_dim: int, has_integer_reduce: bool) -> None:
        super().__init__(kernel)
        self.plane_dim, self.everyone = plane_dim, (1 << plane_dim) - 1
        self.distances = [1 << step for step in reversed(range(plane_dim.bit_length() - 1))]
        self.has_integer_reduce = has_integer_reduce
        inside, uniformity = effects(kernel), Uniformity(kernel)
        self.divergent = {
            op
            for op in kernel.walk()
            if op.regions
            and inside[op].codes & PLANE_CODES
            and not uniformity.is_uniform(deciding_condition(op))
        }
        self.mask_type = types.u32 if plane_dim <= 32 else types.u64
        self.mask: Value = constant(self.everyone, self.mask_type)

    def run(self) -> None:
        assert self.kernel.cube_dim is not None
        builder, units = self.builder, math.prod(self.kernel.cube_dim)
        old, self.kernel.body.ops = self.kernel.body.ops, []
        if ragged := units % self.plane_dim:
            flat = builder.emit(ops.unit_position, type=builder.int_type)
            is_whole = builder.emit(ops.lt, flat, units - ragged)
            self.mask = builder.emit(ops.select, is_whole, self.mask, (1 << ragged) - 1)
        self.visit(old)

    def rule(self, op: Op) -> Replacement:
        builder = self.builder
        if op in self.divergent:
            self.branch(op) if op.code is ops.if_ else self.loop(op)
            return builder.append(op)
        match op:
            case Op(ops.sync_plane):
                return builder.do(machine.warp_sync, self.mask).results
            case Op(ops.plane_ballot, [Constant(True)]):
                return builder.cast(self.mask, types.u64)
            case Op(ops.plane_ballot, [flag]):
                return builder.cast(self.ballot(self.mask, flag), types.u64)
            case Op(ops.plane_shuffle, [value, source]):
                source = builder.cast(source, types.i32)
                is_present = builder.emit(ops.in_bounds, source, self.plane_dim)
                if not isinstance(self.mask, Constant):
                    bit = builder.emit(
                        ops.and_, builder.emit(ops.shift_right, self.mask, source), 1
                    )
                    is_present = builder.emit(ops.ne, bit, 0)
                return builder.emit(ops.select, is_present, self.shuffle(value, source), value)
            case Op(ops.plane_reduce, [value]):
                return self.reduce(op.detail_as(Opcode), value)
        return None

    def ballot(self, mask: Value, flag: Value) -> Value:
        return self.builder.emit(machine.warp_ballot, mask, flag, type=self.mask_type)

    def under(self, mask: Value, region: Region) -> None:
        outer, self.mask = self.mask, mask
        self.region(region)
        self.mask = outer

    def branch(self, op: Op) -> None:
        # Two ballots, because threads that have exited are in neither branch.
        flags = op.operands[0], self.builder.emit(ops.not_, op.operands[0])
        masks = [self.ballot(self.mask, flag) for flag in flags]
        for mask, region in zip(masks, op.regions, strict=True):
            self.under(mask, region)

    def loop(self, op: Op) -> None:
        (body,), mask = op.regions, Value(self.mask_type, name="mask")
        self.under(mask, body)
        again, end = flow.loop_parts(op)[0], body.ops.pop()
        with self.builder.inside(body):
            end.operands.insert(1, self.ballot(mask, again))
        body.ops.append(end)
        body.parameters.insert(0, mask)
        op.operands.insert(0, self.mask)

    def shuffle(self, value: Value, source: Value, mode: str = "idx") -> Value:
        return shuffle_any(self.builder, self.mask, value, source, mode)

    def reduce(self, code: Opcode, value: Value) -> Value:
        emit, type = self.builder.emit, value.type
        if self.has_integer_reduce and type.is_integer and type.bits == 32 and code is not ops.mul:
            return emit(machine.warp_reduce, self.mask, value, detail=code)
        (total,) = self.builder.branch(
            emit(ops.eq, self.mask, self.everyone),
            lambda: [self.reduce_all(code, value)],
            lambda: [self.reduce_some(code, value)],
            Flag.LIKELY,
        )
        return total

    def reduce_all(self, code: Opcode, value: Value) -> Value:
        for distance in self.distances:
            other = self.shuffle(value, constant(distance, types.i32), "bfly")
            value = self.builder.emit(code, value, other)
        return value

    def reduce_some(self, code: Opcode, value: Value) -> Value:
        """A butterfly reduction in which some units are absent.

        Units whose positions agree modulo twice the distance hold the same partial result, so any
        one of them that is present can stand in for an absent partner.
        """
        builder, emit = self.builder, self.builder.emit
        position = position_in_plane(builder, self.plane_dim)
        for distance in self.distances:
            partner = emit(ops.and_, emit(ops.xor, position, distance), 2 * distance - 1)
            alike = sum(1 << lane for lane in range(0, self.plane_dim, 2 * distance))
            holders = emit(
                ops.and_, self.mask, emit(ops.shift_left, alike, partner, type=self.mask_type)
            )
            other = self.shuffle(value, builder.cast(emit(ops.trailing_zeros, holders), types.i32))
            value = emit(ops.select, emit(ops.ne, holders, 0), emit(code, value, other), value)
        return value
