"""Unroll-and-jam: makes one unit do the work of several.

The copies of each operation stay side by side, which is legal because units run in any order. So
their accesses can be merged, and they share the branches and loops that all of them take alike.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence

from cubelet._ir import machine, ops
from cubelet._ir.nodes import Buffer, Flag, Kernel, Op, Region, Space, Value
from cubelet._ir.opcode import Effect
from cubelet._ir.rewriting import clone_op
from cubelet._passes.analysis.fixed_point import Dependencies, deciding_condition

Indices = Mapping[int, Value]
"""A copy's index along each axis on which the copies differ."""


def needs_its_own_unit(op: Op) -> bool:
    is_local = isinstance(op.detail, Buffer) and op.buffer.space is Space.LOCAL
    is_ordered = op.code.effect in (Effect.CONVERGENT, Effect.ORDER)
    return is_local or is_ordered or op.code is machine.stop_unless


def differing_along(kernel: Kernel, axes: Collection[int]) -> set[Value]:
    """The values that may differ between units whose other indices are equal."""
    dependencies, found = Dependencies(kernel), set[Value]()

    def update(value: Value) -> bool:
        op = value.source
        if op is None or op.regions:
            inputs = [*dependencies.incoming[value], *([deciding_condition(op)] if op else [])]
            differs = not found.isdisjoint(inputs)
        elif op.code is ops.index:
            differs = op.detail in axes
        else:
            differs = op.code in ops.ATOMICS or not found.isdisjoint(op.operands)
        is_new = differs and value not in found
        if is_new:
            found.add(value)
        return is_new

    dependencies.solve(update)
    return found


def name_unit(kernel: Kernel, unit: Sequence[Value], check: Op, index: Indices) -> None:
    """Make a copy's fault name that copy, where the other indices are those of `unit`."""
    end = len(check.operands) - kernel.folded_axes
    check.operands[end:end] = [index.get(axis, own) for axis, own in enumerate(unit)]
    check.flags |= Flag.NAMES_UNIT


class MergedUnits:
    """`name_unit` adds to the copy of a `require` what its fault needs to name the right unit."""

    def __init__(
        self,
        indices: Sequence[Indices],
        differing: set[Value],
        name_unit: Callable[[Op, Indices], None],
    ) -> None:
        self.indices, self.differing, self.name_unit = indices, differing, name_unit
        self.copies: list[dict[Value, Value]] = [{} for _ in indices]

    def region(self, region: Region, destinations: Sequence[Value | None]) -> Region:
        """`destinations` are where its terminator's operands flow, or None for a condition."""
        jammed = Region(self.declare(region.parameters, None))
        for op in region.ops[:-1]:
            if op.regions and deciding_condition(op) not in self.differing:
                jammed.ops.append(self.construct(op))
            elif op.code.effect in (Effect.NONE, Effect.READ) and self.differing.isdisjoint(
                op.results
            ):
                jammed.ops.append(clone_op(op, self.copies[0]))
                for copy in self.copies:
                    copy.update(zip(op.results, jammed.ops[-1].results, strict=True))
            else:
                jammed.ops += self.apart(op)
        end = region.terminator
        operands = self.send(end.operands, destinations)
        jammed.ops.append(Op(end.code, operands, location=end.location))
        return jammed

    def apart(self, op: Op) -> list[Op]:
        """An operation that each copy must do for itself."""
        pairs = zip(self.copies, self.indices, strict=True)
        return [each for pair in pairs for each in self.copy(op, *pair)]

    def construct(self, op: Op) -> Op:
        """One `if` or `loop` for all the copies."""
        parameters = op.regions[0].parameters
        is_loop = op.code is ops.loop
        operands = self.send(op.operands, parameters if is_loop else [None])
        destinations = [None, *parameters, *op.results] if is_loop else [*op.results]
        regions = [self.region(inner, destinations) for inner in op.regions]
        jammed = Op(op.code, operands, (), op.detail, op.flags, op.location, regions)
        jammed.results = self.declare(op.results, jammed)
        return jammed

    def declare(self, values: Sequence[Value], source: Op | None) -> list[Value]:
        declared: list[Value] = []
        for value in values:
            for number, copy in enumerate(self.copies):
                if value in self.differing or not number:
                    declared.append(Value(value.type, source, value.name))
                copy[value] = declared[-1]
        return declared

    def send(self, values: Sequence[Value], destinations: Sequence[Value | None]) -> list[Value]:
        return [
            copy.get(value, value)
            for value, destination in zip(values, destinations, strict=True)
            for copy in (self.copies if destination in self.differing else self.copies[:1])
        ]

    def copy(self, op: Op, copies: dict[Value, Value], index: Indices) -> list[Op]:
        holder = Region()
        holder.ops = [clone_op(op, copies)]
        for each in holder.walk():
            if each.code is ops.require:
                self.name_unit(each, index)
            elif each.code is ops.index and each.detail in index:
                each.operands = [index[each.detail_as(int)]]
                each.code, each.detail = ops.cast, None
        return holder.ops
