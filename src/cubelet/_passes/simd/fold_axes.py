"""Folds the short last axes of an `.over` launch into the unit, by unroll-and-jam.

Under `.over(n, 3)`, one unit then does the work of three, and gangs run along `n`. The copies of
each operation stay side by side, which is legal because units run in any order. So their accesses
can be merged, and they share the branches and loops that do not depend on the short axes.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from cubelet._ir import ops
from cubelet._ir.builder import constant
from cubelet._ir.nodes import Buffer, Kernel, Op, Region, Space, Value
from cubelet._ir.opcode import Effect
from cubelet._ir.rewriting import clone_op
from cubelet._passes.analysis.fixed_point import Dependencies, deciding_condition
from cubelet._passes.analysis.places import MOST_FIELDS
from cubelet._passes.analysis.plans import Plan, is_forced
from cubelet._passes.optimise.dead_code import remove_dead_code
from cubelet._passes.optimise.prove import prove
from cubelet._passes.optimise.short_loops import expand_short_loops
from cubelet._passes.optimise.simplify import simplify
from cubelet._passes.simd.axis import strides_along

_MOST_OPERATIONS = 1200
# A gang could run along a longer row instead, and does unless folding leaves only wide accesses.
_ALWAYS_FOLDED = 4


def fold_short_axes(kernel: Kernel) -> None:
    lengths = [each.known for each in kernel.extents if each.known]
    if not lengths or any(map(_needs_its_unit, kernel.walk())):
        return
    rank = kernel.rank - len(lengths)
    indices = list(itertools.product(*map(range, lengths)))
    differing = _differing(kernel, rank)
    if not (is_forced(Plan.SHORT_ROWS) or _pays(kernel, rank, len(indices), differing)):
        return
    kernel.body = _Jam(kernel, rank, indices, differing).region(kernel.body, [])
    kernel.rank, kernel.folded_axes, kernel.axis = rank, len(lengths), -1
    for run in (simplify, expand_short_loops, prove, simplify, remove_dead_code):
        run(kernel)


def _needs_its_unit(op: Op) -> bool:
    is_local = isinstance(op.detail, Buffer) and op.buffer.space is Space.LOCAL
    return is_local or op.code.effect in (Effect.CONVERGENT, Effect.ORDER)


def _differing(kernel: Kernel, rank: int) -> set[Value]:
    """The values that may differ between units whose first `rank` indices are equal."""
    dependencies, found = Dependencies(kernel), set[Value]()

    def update(value: Value) -> bool:
        op = value.source
        if op is None or op.regions:
            inputs = [*dependencies.incoming[value], *([deciding_condition(op)] if op else [])]
            differs = not found.isdisjoint(inputs)
        elif op.code is ops.index:
            differs = op.detail_as(int) >= rank
        else:
            differs = op.code in ops.ATOMICS or not found.isdisjoint(op.operands)
        is_new = differs and value not in found
        if is_new:
            found.add(value)
        return is_new

    dependencies.solve(update)
    return found


def _pays(kernel: Kernel, rank: int, copies: int, differing: set[Value]) -> bool:
    copied, accesses = 0, []
    divergent: list[Op] = []

    def visit(region: Region, is_shared: bool) -> None:
        nonlocal copied
        for op in region.ops:
            is_copied = not (is_shared and differing.isdisjoint((*op.operands, *op.results)))
            copied += is_copied
            if isinstance(op.detail, Buffer):
                accesses.append(op)
                divergent.extend([] if is_shared else [op])
            for inner in op.regions:
                visit(inner, is_shared and deciding_condition(op) not in differing)

    visit(kernel.body, True)
    if copied * (copies - 1) > _MOST_OPERATIONS:
        return False
    if copies <= _ALWAYS_FOLDED:
        return True
    across, along = strides_along(kernel, rank - 1), strides_along(kernel, -1)

    def is_wide(op: Op) -> bool:
        stride = across.stride(op.operands[0])
        return stride is not None and 0 <= stride <= MOST_FIELDS

    is_row_wide = all(along.stride(op.operands[0]) in (0, 1) for op in accesses)
    if is_row_wide and (kernel.extents[-1].known or 0) > _ALWAYS_FOLDED:
        return not divergent and all(map(is_wide, accesses))
    return True


class _Jam:
    def __init__(
        self, kernel: Kernel, rank: int, indices: Sequence[tuple[int, ...]], differing: set[Value]
    ) -> None:
        self.rank, self.differing = rank, differing
        self.indices = [[constant(k, kernel.int_type) for k in each] for each in indices]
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
                for pair in zip(self.copies, self.indices, strict=True):
                    jammed.ops += self.copy(op, *pair)
        end = region.terminator
        operands = self.send(end.operands, destinations)
        jammed.ops.append(Op(end.code, operands, location=end.location))
        return jammed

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

    def copy(self, op: Op, copies: dict[Value, Value], index: Sequence[Value]) -> list[Op]:
        holder = Region()
        holder.ops = [clone_op(op, copies)]
        for each in holder.walk():
            if each.code is ops.require:
                each.operands += index
            elif each.code is ops.index and each.detail_as(int) >= self.rank:
                each.operands = [index[each.detail_as(int) - self.rank]]
                each.code, each.detail = ops.cast, None
        return holder.ops
