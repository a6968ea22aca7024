"""The base of the passes that replace each value of a wide type with several narrower parts."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence

from cubelet._ir import ops
from cubelet._ir.nodes import Constant, Kernel, Op, Region, Undefined, Value
from cubelet._ir.rewriting import Replacement, Rewriter
from cubelet._ir.types import Type


class Splitter(Rewriter, ABC):
    """Passes the parts through control flow, and leaves other operations to `compute`."""

    def __init__(self, kernel: Kernel) -> None:
        super().__init__(kernel)
        self._parts: dict[Value, list[Value]] = {}

    @abstractmethod
    def is_wide(self, type: Type) -> bool: ...

    @abstractmethod
    def part_types(self, type: Type) -> list[Type]: ...

    @abstractmethod
    def constant_parts(self, value: Constant) -> list[Value]: ...

    @abstractmethod
    def compute(self, op: Op) -> list[Value]:
        """Emit an operation that has a wide operand or result, and give its result's parts."""

    def parts(self, value: Value) -> list[Value]:
        """A value that is not wide is its own only part."""
        if not self.is_wide(value.type):
            return [value]
        if isinstance(value, Undefined):
            return [Undefined(type) for type in self.part_types(value.type)]
        return self.constant_parts(value) if isinstance(value, Constant) else self._parts[value]

    def region(self, region: Region) -> None:
        region.parameters = self._declare(region.parameters)
        super().region(region)

    def rule(self, op: Op) -> Replacement:
        if not any(self.is_wide(value.type) for value in (*op.operands, *op.results)):
            return None
        if op.regions or op.code in ops.TERMINATORS:
            op.operands = [part for operand in op.operands for part in self.parts(operand)]
            op.results = self._declare(op.results)
            return None
        parts = self.compute(op)
        if not op.results or not self.is_wide(op.result.type):
            return parts
        self._parts[op.result] = parts
        return op.results

    def _declare(self, values: Sequence[Value]) -> list[Value]:
        for value in values:
            if self.is_wide(value.type):
                types = self.part_types(value.type)
                self._parts[value] = [Value(type, value.source, value.name) for type in types]
        return [part for value in values for part in self.parts(value)]
