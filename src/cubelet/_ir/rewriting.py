"""The forward walk that most passes use: it applies a rule to each operation, and replaces uses."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from cubelet._ir.builder import Builder
from cubelet._ir.nodes import Flag, Kernel, Op, Region, Value

Replacement = Value | Sequence[Value] | None
"""The values that replace an operation's results (`()` if it has none), or None to keep it."""


class Rewriter:
    """Rebuilds each region in place. Subclass it to act on entering and leaving regions."""

    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel
        self.builder = Builder(kernel.body, kernel.int_type)
        self.replaced: dict[Value, Value] = {}

    def run(self) -> None:
        self.region(self.kernel.body)

    def rule(self, op: Op) -> Replacement:
        """Called after `op`'s operands have been replaced, and before its regions are rewritten."""
        return None

    def region(self, region: Region) -> None:
        old, region.ops = region.ops, []
        # `Builder.inside` would do, but a context manager costs more than most regions do.
        outer, self.builder.region = self.builder.region, region
        try:
            self.visit(old)
        finally:
            self.builder.region = outer

    def keep(self, op: Op) -> None:
        for region in op.regions:
            self.region(region)
        self.builder.region.ops.append(op)

    def visit(self, sequence: Sequence[Op]) -> None:
        """Rewrite operations onto the end of the current region."""
        replaced, builder = self.replaced, self.builder
        rule, keep, is_current = self.rule, self.keep, replaced.keys().isdisjoint
        fast = Flag.FAST
        for op in sequence:
            if replaced and not is_current(op.operands):
                op.operands = [replaced.get(operand, operand) for operand in op.operands]
            builder.location, builder.flags = op.location, op.flags & fast
            answer = rule(op)
            if answer is None:
                keep(op)
                continue
            values = (answer,) if isinstance(answer, Value) else answer
            for old, new in zip(op.results, values, strict=True):
                replaced[old] = new
                if old.name and new.source and not new.name:
                    new.name = old.name

    def inline(self, region: Region) -> list[Value]:
        """Rewrite a region's operations into the current one, and give what it yields."""
        self.visit(region.ops[:-1])
        return [self.replaced.get(value, value) for value in region.terminator.operands]


def rewrite(kernel: Kernel, rule: Callable[[Builder, Op], Replacement]) -> None:
    """Apply `rule(builder, op)` to every operation. It is not applied to what it emits."""
    _ByRule(kernel, rule).run()


class _ByRule(Rewriter):
    def __init__(self, kernel: Kernel, rule: Callable[[Builder, Op], Replacement]) -> None:
        super().__init__(kernel)
        self._rule = rule

    def rule(self, op: Op) -> Replacement:
        return self._rule(self.builder, op)


def clone(region: Region, mapping: dict[Value, Value]) -> Region:
    """Copy a region deeply. `mapping` replaces outer values, and records the inner ones' copies."""
    copy = Region([Value(value.type, None, value.name) for value in region.parameters])
    mapping.update(zip(region.parameters, copy.parameters, strict=True))
    copy.ops = [clone_op(op, mapping) for op in region.ops]
    return copy


def clone_op(op: Op, mapping: dict[Value, Value]) -> Op:
    operands = [mapping.get(operand, operand) for operand in op.operands]
    regions = [clone(inner, mapping) for inner in op.regions]
    result_types = [result.type for result in op.results]
    copy = Op(op.code, operands, result_types, op.detail, op.flags, op.location, regions)
    for old, new in zip(op.results, copy.results, strict=True):
        new.name = old.name
        mapping[old] = new
    return copy
