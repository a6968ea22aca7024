"""Thread coarsening: in a large `.over` launch, a thread runs several rows' units in one column.

Their operations are interleaved, which is unroll-and-jam. What does not depend on the row is then
done once, such as a product's loads of its right operand, and a stencil's rows are shared. The
blocks become two-dimensional tiles, whose warps share those loads in the L1 cache.

The launch decides between tiles and the flat layout (see `Tile`), so one kernel has code for both.
A thread also runs its units one by one if some are missing, or take a branch that others do not.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from cubelet._codegen.program import Tile
from cubelet._ir import flow, machine, ops, types
from cubelet._ir.builder import FALSE, TRUE, Builder
from cubelet._ir.nodes import Flag, Kernel, Op, Region, Space, Value
from cubelet._ir.opcode import Effect
from cubelet._ir.rewriting import clone_op
from cubelet._passes.analysis.cost import cost
from cubelet._passes.analysis.fixed_point import deciding_condition
from cubelet._passes.analysis.plans import Plan, is_forced
from cubelet._passes.simd.assign_units import unravel
from cubelet._targets.cuda.passes.speculation import (
    Speculation,
    all_of,
    inlined,
    is_versioned,
    words,
)
from cubelet._targets.cuda.statements import WARP, block_register

_UNITS = 4
# Limits on a thread's copies of the kernel: their cost, and the registers that they may load.
_COSTLIEST = 800
_MOST_WORDS = 80
# With fewer threads than this, some of a large GPU's schedulers would have no warp to switch to.
_FEWEST_THREADS = 1 << 15


def choose_tile(kernel: Kernel) -> Tile | None:
    """How to coarsen a kernel, or None if it would gain nothing."""
    if kernel.cube_dim or kernel.rank < 2 or not all(map(_can_interleave, kernel.walk())):
        return None
    axes = [axis for axis in range(kernel.rank) if axis != kernel.axis % kernel.rank]
    if is_forced(Plan.COARSENED):
        return Tile(axes[-1], _UNITS, WARP, 2, 1, 1, 1)
    usual = list(_interleaved(kernel.body))
    loaded = sum(words(op.result.type) for op in usual if op.code is ops.load)
    units = min(_UNITS, _COSTLIEST // max(sum(map(cost, usual)), 1), _MOST_WORDS // max(loaded, 1))
    if units < 2:
        return None
    units = 1 << units.bit_length() - 1
    if any(op.code is ops.loop for op in usual):
        shared = {axis: _shared_loads(kernel.body, _varying(kernel, axis)) for axis in axes}
        axis, columns, rows = (
            max(reversed(axes), key=lambda axis: shared[axis] or 0),
            WARP,
            4,
        )
        if not shared[axis]:
            return None
    else:
        axis, columns, rows = axes[-1], 2 * WARP, 2
    return Tile(axis, units, columns, rows, units * _FEWEST_THREADS, WARP // 2, units * rows)


def _interleaved(region: Region) -> Iterator[Op]:
    """The operations that a thread's units would run together."""
    for op in region.ops:
        yield op
        for inner in op.regions[:1] if op.flags & (Flag.LIKELY | Flag.INTERIOR) else op.regions:
            yield from _interleaved(inner)


def _can_interleave(op: Op) -> bool:
    if op.code is ops.load or op.code is ops.store:
        return op.buffer.space is not Space.LOCAL
    is_plain = op.code.effect in (Effect.NONE, Effect.CONTROL) and op.code is not ops.pure_assembly
    return is_plain or op.code is ops.require or op.code is machine.unanimous


def _varying(kernel: Kernel, axis: int) -> set[Value]:
    """The values that may depend on the index along an axis."""
    every, edges = list(kernel.walk()), list(flow.edges(kernel.body))
    found = {op.result for op in every if op.code is ops.index and op.detail == axis}
    while True:
        count = len(found)
        for op in every:
            if not op.regions:
                is_varying = not found.isdisjoint(op.operands)
            else:
                is_varying = not is_versioned(op) and deciding_condition(op) in found
            if is_varying:
                found.update(op.results, *(region.parameters for region in op.regions))
        found.update(target for op, position, target in edges if op.operands[position] in found)
        if len(found) == count:
            return found


def _shared_loads(region: Region, varying: set[Value], is_in_loop: bool = False) -> int | None:
    """How many loads in loops the units could share, or None if they cannot share some loop."""
    count = 0
    for op in region.ops:
        if op.code is ops.load:
            count += is_in_loop and op.result not in varying
        elif op.regions and not is_versioned(op) and deciding_condition(op) in varying:
            if op.code is ops.loop or any(o.code is ops.loop for r in op.regions for o in r.walk()):
                if is_in_loop or op.code is ops.loop or not _is_from_indices(op.operands[0]):
                    return None
                count += _shared_loads(op.regions[_usual_side(op)], varying) or 0
        else:
            for inner in op.regions[:1] if is_versioned(op) else op.regions:
                found = _shared_loads(inner, varying, is_in_loop or op.code is ops.loop)
                if found is None:
                    return None
                count += found
    return count


def _is_from_indices(value: Value) -> bool:
    pending, seen = [value], set()
    for each in pending:  # The list grows as it is read.
        if (op := each.source) and op not in seen:
            if op.code.effect is not Effect.NONE:
                return False
            seen.add(op)
            pending += op.operands
    return True


def _usual_side(branch: Op) -> int:
    if branch.flags & Flag.INTERIOR:
        return 0
    first, second = (sum(map(cost, region.walk())) for region in branch.regions)
    return int(second > first)


def lay_out_in_tiles(kernel: Kernel, tile: Tile) -> None:
    """Do what `lay_out_for_gpu` does, for a launch whose blocks may be tiles."""
    varying, body, kernel.body = _varying(kernel, tile.axis), kernel.body, Region()
    builder, int_type = Builder(kernel.body, kernel.int_type), kernel.int_type
    builder.location, emit = kernel.location, builder.emit
    is_tiled = emit(ops.gt, emit(block_register, type=int_type, detail="ntid.y"), 1)
    length, height = kernel.extents[tile.axis], tile.units * tile.rows

    # A band is the rows of one tile, or a single row in the flat layout.
    bands = emit(ops.add, emit(ops.floor_div, emit(ops.sub, length, 1), height), 1)
    extents: list[Value] = [*kernel.extents]
    extents[tile.axis] = emit(ops.select, is_tiled, bands, length)
    along = kernel.axis % kernel.rank
    order = [*(axis for axis in range(kernel.rank) if axis != along), along]
    block = emit(ops.cube_position, type=int_type, detail=0)
    task = emit(ops.mul, block, emit(block_register, type=int_type, detail="ntid.x"))
    task = builder.cast(
        emit(ops.add, task, emit(ops.unit_position, type=int_type)), int_type.unsigned
    )
    digits = unravel(builder, task, [extents[axis] for axis in order])
    is_task = emit(ops.lt, digits[0], builder.cast(extents[order[0]], int_type.unsigned))
    indices = [builder.cast(digits[order.index(axis)], int_type) for axis in range(kernel.rank)]

    def unit(index: Value) -> _Unit:
        return _Unit([index if k == tile.axis else each for k, each in enumerate(indices)], {})

    def run_units() -> None:
        band = indices[tile.axis]
        if any(op.code is ops.loop for op in body.walk()):
            band = emit(ops.sub, emit(ops.sub, bands, 1), band)  # The ragged band takes longest.
        row = emit(block_register, type=int_type, detail="tid.y")
        first = emit(ops.mul, emit(ops.add, emit(ops.mul, band, tile.rows), row), tile.units)
        left = emit(ops.sub, length, first)

        def together() -> Sequence[Value]:
            units = [unit(emit(ops.add, first, number)) for number in range(tile.units)]
            return _Interleaver(builder, units, varying).unless_apart(body.ops[:-1])

        is_whole = emit(ops.and_, is_tiled, emit(ops.ge, left, tile.units))
        (is_done,) = builder.branch(is_whole, together, lambda: [FALSE])
        builder.location = kernel.location
        start = emit(ops.select, is_tiled, first, indices[tile.axis])
        count = emit(ops.select, is_tiled, emit(ops.min_, left, tile.units), 1)
        end = emit(ops.add, start, count)

        def one_unit(index: Value) -> tuple[Value, Sequence[Value], Sequence[Value]]:
            unit(index).copy(builder, body.ops[:-1])
            following = emit(ops.add, index, 1)
            return emit(ops.lt, following, end), [following], []

        def one_by_one() -> None:
            builder.loop([start], one_unit)
            builder.region.ops[-1].flags |= Flag.ROLLED

        builder.branch(emit(ops.and_, emit(ops.not_, is_done), emit(ops.gt, count, 0)), one_by_one)

    builder.branch(is_task, run_units)
    builder.do(ops.yield_)


class _Unit(NamedTuple):
    indices: list[Value]
    copies: dict[Value, Value]
    """This unit's copy of each of the kernel's values."""

    def __call__(self, value: Value) -> Value:
        return self.copies.get(value, value)

    def copy(self, builder: Builder, code: Sequence[Op]) -> None:
        for op in code:
            builder.append(copy := clone_op(op, self.copies))
            for each in (copy, *(inner for region in copy.regions for inner in region.walk())):
                if each.code is ops.require:
                    each.operands += self.indices
                elif each.code is ops.index:
                    index = self.indices[each.detail_as(int)]
                    each.code, each.operands, each.detail = ops.cast, [index], None


def _must_follow(op: Op, stores: Sequence[Op]) -> bool:
    return op.code is not ops.load or any(op.buffer.alias_key == s.buffer.alias_key for s in stores)


class _Interleaver:
    def __init__(self, builder: Builder, units: Sequence[_Unit], varying: set[Value]) -> None:
        self.builder, self.units, self.varying = builder, units, varying

    def unless_apart(self, code: Sequence[Op]) -> Sequence[Value]:
        """Emit the code for all units, and give whether it ran. If not, it has had no effect.

        Until the first side effect, it takes only the usual side of a test for the array's edge.
        """
        builder = self.builder
        for position, op in enumerate(code):
            nested = (op, *(each for region in op.regions for each in region.walk()))
            is_edge = op.code is ops.if_ and op.operands[0] in self.varying
            is_edge = is_edge and not op.flags & Flag.GENERAL and _is_from_indices(op.operands[0])
            if is_versioned(op) or is_edge or op.flags & Flag.INTERIOR:
                self.interleave(code[:position])
                return self.assuming(op, _usual_side(op) if is_edge else 0, code[position + 1 :])
            if any(each.code.effect in (Effect.WRITE, Effect.REPORT) for each in nested):
                break
        with builder.inside(Region()) as region:
            self.interleave(code)
            builder.do(ops.yield_, TRUE)
        return Speculation(region, builder.int_type).emit(builder, [FALSE])

    def assuming(self, branch: Op, side: int, after: Sequence[Op]) -> Sequence[Value]:
        builder = self.builder
        conditions = [unit(branch.operands[0]) for unit in self.units]
        if side:
            conditions = [builder.emit(ops.not_, each) for each in conditions]
        return builder.branch(
            all_of(builder, conditions),
            lambda: self.unless_apart([*inlined(branch, side), *after]),
            lambda: [FALSE],
            branch.flags & Flag.INTERIOR,
        )

    def interleave(self, code: Sequence[Op]) -> None:
        builder, (leader, *others) = self.builder, self.units
        # A unit's stores stay together, so that LLVM can merge those to neighbouring elements.
        stores: list[Op] = []
        for op in code:
            if op.code is ops.store and not self.varying.isdisjoint(op.operands):
                stores.append(op)
                continue
            if op.code.effect is not Effect.NONE and _must_follow(op, stores):
                self.flush(stores)
            builder.location = op.location
            if op.regions and (is_versioned(op) or deciding_condition(op) not in self.varying):
                results = self.loop(op) if op.code is ops.loop else self.branch(op)
                self.define(op.results, results)
            elif op.regions or not self.varying.isdisjoint((*op.operands, *op.results)):
                for unit in self.units:
                    unit.copy(builder, [op])
            else:
                leader.copy(builder, [op])
                for unit in others:
                    unit.copies.update((result, leader(result)) for result in op.results)
        self.flush(stores)

    def flush(self, stores: list[Op]) -> None:
        for unit in self.units:
            unit.copy(self.builder, stores)
        stores.clear()

    def owners(self, value: Value) -> Sequence[_Unit]:
        """The units that need their own copy of a value."""
        return self.units if value in self.varying else self.units[:1]

    def gather(self, values: Sequence[Value], targets: Sequence[Value]) -> list[Value]:
        pairs = zip(values, targets, strict=True)
        return [unit(value) for value, target in pairs for unit in self.owners(target)]

    def define(self, targets: Sequence[Value], copies: Sequence[Value]) -> None:
        remaining = iter(copies)
        for target in targets:
            own = [next(remaining) for _ in self.owners(target)]
            for number, unit in enumerate(self.units):
                unit.copies[target] = own[number % len(own)]

    def loop(self, op: Op) -> Sequence[Value]:
        (body,), (again, following, results) = op.regions, flow.loop_parts(op)

        def iteration(*parameters: Value) -> tuple[Value, Sequence[Value], Sequence[Value]]:
            self.define(body.parameters, parameters)
            self.interleave(body.ops[:-1])
            self.builder.location = op.location
            carried = self.gather(following, body.parameters)
            return self.units[0](again), carried, self.gather(results, op.results)

        return self.builder.loop(self.gather(op.operands, body.parameters), iteration)

    def branch(self, op: Op) -> Sequence[Value]:
        builder, condition = self.builder, self.units[0](op.operands[0])
        if is_versioned(op):  # Its checked side is right for any unit.
            test = op.operands[0].source
            assert test is not None
            holds = all_of(builder, [unit(test.operands[0]) for unit in self.units])
            condition = builder.emit(test.code, holds, type=types.boolean, detail=test.detail)

        def side(region: Region) -> Sequence[Value]:
            self.interleave(region.ops[:-1])
            return self.gather(region.terminator.operands, op.results)

        then, otherwise = op.regions
        return builder.branch(condition, lambda: side(then), lambda: side(otherwise), op.flags)
