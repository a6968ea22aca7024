"""Divergence analysis: whether a value is uniform, linear or varying across SIMD lanes.

A value is uniform if the units that run together all have the same, and linear if it grows by a
constant stride from each unit to the next. Only the units that are active at its definition count.
"""

from __future__ import annotations

from collections.abc import Callable, Collection

from cubelet._ir import machine, ops
from cubelet._ir.nodes import Constant, Kernel, Op, Space, Undefined, Value
from cubelet._ir.opcode import Opcode
from cubelet._passes.analysis.fixed_point import Dependencies, deciding_condition
from cubelet._passes.analysis.multiples import Multiples

Stride = int | None
"""The difference between neighbouring lanes: 0 for a uniform value, None if it is not constant."""

PER_UNIT = ops.ATOMICS | {ops.index, ops.unit_position, ops.plane_scan, ops.plane_shuffle}
PER_UNIT |= {ops.assembly, ops.pure_assembly}
_PER_PLANE = frozenset({ops.plane_ballot, ops.plane_reduce})


def linear_stride(op: Op, strides: list[int]) -> Stride:
    """The stride of a sum, a difference or a constant multiple, from those of its operands."""
    first = strides[0]
    match op.code, op.operands:
        case ops.add, _:
            return first + strides[1]
        case ops.sub, _:
            return first - strides[1]
        case ops.neg, _:
            return -first
        case ops.mul, [_, Constant(factor)]:
            return first * int(factor)
        case ops.shift_left, [_, Constant(count)] if 0 <= count < 24:
            return first << int(count)
    return None


class Uniformity:
    """Compares the units of a gang or a plane, or those of a whole cube if `across_planes`."""

    def __init__(
        self,
        kernel: Kernel,
        across_planes: bool = False,
        is_lane: Callable[[Op], bool] | None = None,
        varying: Collection[Value] = (),
        lane_axis: int | None = None,
    ) -> None:
        """Before layout, `is_lane` picks the index that gangs will run along, and
        `lane_axis` does the same for the axes of a cube.

        Parameters are uniform, except those of a called function that are listed as `varying`.
        """
        self._is_lane, self._lane_axis = is_lane, lane_axis
        self._dependencies = Dependencies(kernel)
        self._varying: Collection[Opcode] = PER_UNIT
        if across_planes:
            warp = {machine.warp_ballot, machine.warp_shuffle, machine.warp_reduce}
            self._varying = PER_UNIT | _PER_PLANE | warp
        elif kernel.gang > 1:
            self._varying = PER_UNIT - {ops.unit_position}  # after layout, it numbers the thread
        self._width = kernel.gang
        self.multiples = Multiples(kernel, self._dependencies)
        self._strides: dict[Value, Stride] = dict.fromkeys(varying)
        self._pending = set(self._dependencies.values)
        self._dependencies.solve(self._update)
        # What is left depends only on undefined values. Call it uniform, and settle its users.
        while self._pending:
            self._strides.update(dict.fromkeys(self._pending, 0))
            self._pending.clear()
            self._dependencies.solve(self._update)

    def stride(self, value: Value) -> Stride:
        return self._strides.get(value, 0)

    def is_uniform(self, value: Value) -> bool:
        return self._strides.get(value, 0) == 0

    def _update(self, value: Value) -> bool:
        op = value.source
        if op is None or op.regions:
            incoming = self._dependencies.incoming[value]
            defined = [each for each in incoming if not isinstance(each, Undefined)]
            strides = {self.stride(each) for each in defined if each not in self._pending}
            if defined and not strides:
                return False
            new = 0 if not strides else strides.pop() if len(strides) == 1 else None
            # After divergent control flow the result varies, unless only one path defines it.
            if op and not self.is_uniform(deciding_condition(op)):
                if op.code is ops.loop or len(defined) > 1:
                    new = None
        elif not self._pending.isdisjoint(op.operands):
            return False
        else:
            new = self._derive(op)
        if value in self._pending:
            self._pending.remove(value)
        elif self._strides[value] in (new, None):
            return False
        else:
            new = None
        self._strides[value] = new
        return True

    def _derive(self, op: Op) -> Stride:
        code = op.code
        if code is machine.lane:
            return 1
        if code is ops.index and self._is_lane:
            return int(self._is_lane(op))
        if code is ops.unit_position and None not in (op.detail, self._lane_axis):
            return int(op.detail == self._lane_axis)
        if code is machine.unanimous and self._width == 1:
            return self.stride(op.operands[0])
        if code in self._varying or (code is ops.load and op.buffer.space is Space.LOCAL):
            return None
        if code in _PER_PLANE or code in (ops.sync_count, machine.unanimous):
            return 0
        strides = [self._strides.get(operand, 0) for operand in op.operands]
        if strides.count(0) == len(strides):
            return 0
        type = op.result.type
        if type.is_vector or not type.is_integer or None in strides:
            return None
        stride = self._integer_stride(op, [stride or 0 for stride in strides])
        return None if stride is None or abs(stride) * self._width > 1 << 24 else stride

    def _integer_stride(self, op: Op, strides: list[int]) -> Stride:
        if (stride := linear_stride(op, strides)) is not None:
            return stride
        first = strides[0]
        # The lanes lie in one aligned block of this size, so they neither wrap nor carry.
        block = first * self._width
        is_aligned = block > 0 and self.multiples[op.operands[0]] % block == 0
        match op.code, op.operands:
            case ops.cast, [source] if is_aligned or op.result.type.bits <= source.type.bits:
                return first
            case ops.shift_right, [_, Constant(count)] if is_aligned and 0 <= count < 32:
                return 0 if 1 << count >= block else None
            case ops.and_, [_, Constant(mask)] if is_aligned:
                return {0: 0, block - 1: first}.get(mask & block - 1)
            case ops.trunc_div | ops.floor_div | ops.trunc_mod | ops.floor_mod, [_, Constant(n)]:
                is_floored = (
                    op.code in (ops.floor_div, ops.floor_mod) or not op.result.type.is_signed
                )
                if is_aligned and is_floored and n > 0 and n % block == 0:
                    return 0 if op.code in (ops.trunc_div, ops.floor_div) else first
            case ops.select, _ if first == 0 and strides[1] == strides[2]:
                return strides[1]
        return None
