"""Finds by how much the integers of a loop grow in each iteration, where that is invariant."""

from __future__ import annotations

from cubelet._ir import flow, ops
from cubelet._ir.builder import Builder
from cubelet._ir.nodes import Constant, Flag, Op, Undefined, Value


class Strides:
    def __init__(self, loop: Op) -> None:
        (body,) = loop.regions
        self.inner = {*body.parameters}
        for op in body.walk():
            self.inner.update(op.results, *(region.parameters for region in op.regions))
        self.steps: dict[Value, Value] = {}
        for parameter, following in zip(body.parameters, flow.loop_parts(loop)[1], strict=True):
            match self._usual(following).source:
                case Op(ops.add, [value, step]) if value is parameter and step not in self.inner:
                    self.steps[parameter] = step

    def _usual(self, value: Value) -> Value:
        """Look through the branches that a `while` loop and its checks are made of."""
        while (op := value.source) and op.code is ops.if_ and value in self.inner:
            place = op.results.index(value)
            first, second = (region.terminator.operands[place] for region in op.regions)
            if isinstance(first, Undefined):
                value = second
            elif isinstance(second, Undefined) or op.flags & Flag.LIKELY:
                value = first
            else:
                break
        return value

    def of(self, value: Value, builder: Builder, depth: int = 7) -> Value | int | None:
        """The stride, which `builder` computes unless it is a constant. None if it is unknown."""
        if value not in self.inner:
            return 0
        if value in self.steps:
            return _plain(self.steps[value])
        match value.source if depth else None:
            case Op(ops.add | ops.sub, operands) as op:
                first, second = (self.of(each, builder, depth - 1) for each in operands)
                if second == 0 or first is None or second is None:
                    return first if second == 0 else None
                if isinstance(first, int) and isinstance(second, int):
                    return first + second if op.code is ops.add else first - second
                return builder.emit(op.code, first, second)
            case Op(ops.mul, operands):
                for moving, fixed in (operands, operands[::-1]):
                    step = None if fixed in self.inner else self.of(moving, builder, depth - 1)
                    if isinstance(step, int) and (isinstance(fixed, Constant) or step == 0):
                        return step and step * int(fixed.value)  # type: ignore[attr-defined]
                    if step is not None:
                        return builder.emit(ops.mul, fixed, step)
        return None


def _plain(value: Value) -> Value | int:
    return int(value.value) if isinstance(value, Constant) else value
