"""Turns a test of one row of a launch into a test of a band of consecutive rows."""

from __future__ import annotations

from cubelet._ir import ops
from cubelet._ir.builder import FALSE, TRUE, Builder
from cubelet._ir.nodes import Kernel, Op, Value
from cubelet._passes.analysis.uniformity import Stride, linear_stride

_DEEPEST = 48
# A band has fewer than 2**16 rows, so an index with such a stride cannot wrap back into bounds.
_LONGEST_STRIDE = 1 << 10


class RowTests:
    """Analyses the straight-line code in the builder's region, and appends to it."""

    def __init__(self, kernel: Kernel, builder: Builder) -> None:
        self._emit = builder.emit
        others = [axis for axis in range(kernel.rank) if axis != kernel.axis % kernel.rank]
        self._strides: dict[Value, Stride] = {}
        """The step from row to row of the values that have one, or None if it is not constant."""
        self._found: dict[tuple[Value, bool | None], Value] = {}
        for op in builder.region.ops:
            if op.code is ops.index and op.detail == others[-1]:
                self._strides[op.result] = 1
            elif any(map(self.varies, op.operands)):
                strides = [self._strides.get(operand, 0) for operand in op.operands]
                known = [stride for stride in strides if stride is not None]
                self._strides[op.result] = linear_stride(op, known) if known == strides else None

    def varies(self, value: Value) -> bool:
        return value in self._strides

    def in_some_row(self, test: Value, truth: bool = True, depth: int = _DEEPEST) -> Value:
        """A test that is the same in all rows, and is true if `test` equals `truth` in any."""
        if not self.varies(test):
            return test if truth else self._emit(ops.not_, test)
        if (test, truth) not in self._found:
            found: Value = TRUE
            match test.source if depth else None:
                case Op(ops.not_, [opposite]):
                    found = self.in_some_row(opposite, not truth, depth - 1)
                case Op(ops.and_ | ops.or_ as code, terms):
                    parts = [self.in_some_row(term, truth, depth - 1) for term in terms]
                    found = self._emit(ops.and_ if (code is ops.and_) == truth else ops.or_, *parts)
            self._found[test, truth] = found
        return self._found[test, truth]

    def convex(self, test: Value, depth: int = _DEEPEST) -> Value:
        """A test that implies `test`, and that holds between any two rows in which it holds."""
        if not self.varies(test):
            return test
        if (test, None) not in self._found:
            self._found[test, None] = self._convex(test, depth - 1) if depth else FALSE
        return self._found[test, None]

    def _convex(self, test: Value, depth: int) -> Value:
        match test.source:
            case Op(ops.in_bounds, [index, length]) if not self.varies(length):
                stride = self._strides[index]
                return test if stride is not None and abs(stride) <= _LONGEST_STRIDE else FALSE
            case Op(ops.and_, terms):
                parts = [self.convex(term, depth) for term in terms]
                return FALSE if FALSE in parts else self._emit(ops.and_, *parts)
            case Op(ops.or_, terms):
                parts = [self.convex(term, depth) for term in terms]
                if all(map(self.varies, terms)):  # the union of two ranges may have a gap
                    return parts[parts[0] is FALSE]
                return self._emit(ops.or_, *parts)
        return FALSE
