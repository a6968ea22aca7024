"""Loop-invariant code motion: computes before a loop what is the same in every iteration."""

from __future__ import annotations

from cubelet._ir import machine, ops
from cubelet._ir.nodes import Flag, Kernel, Op, Region, Value
from cubelet._ir.opcode import Effect
from cubelet._passes.analysis.cost import cost
from cubelet._passes.analysis.effects import Effects, effects
from cubelet._records import dataclass


@dataclass
class _Level:
    """One of the regions that enclose the operation being placed."""

    placed: list[Op]
    owner: Op | None
    is_rare: bool = False


def hoist(kernel: Kernel) -> None:
    """Cheap arithmetic also moves out of branches, but a load or a check never does."""
    inside = effects(kernel)
    depths: dict[Value, int] = {}
    levels: list[_Level] = []
    pure = Effect.NONE  # since looking up an enum's member is slow

    def destination(op: Op) -> int:
        """The depth of the outermost enclosing region to which the operation may move."""
        target, code = len(levels) - 1, op.code
        is_pure = code.effect is pure and code is not machine.lane
        if not (is_pure or code is ops.load or code is ops.require):
            return target
        lowest = 0
        for operand in op.operands:
            if operand in depths and depths[operand] > lowest:
                lowest = depths[operand]
        for depth in range(target, lowest, -1):
            owner = levels[depth].owner
            assert owner is not None
            if owner.code is ops.loop or owner.code is machine.interleave:
                if op.code is ops.load and _may_change(op, inside[owner], inside[kernel]):
                    break
                if op.code is ops.require and machine.stop_unless in inside[owner].codes:
                    break  # The unit may end before it reaches this check.
                target = depth - 1
            elif not is_pure or cost(op) > 1 or levels[depth].is_rare:
                break
        return target

    def visit(region: Region, level: _Level) -> None:
        depths.update(dict.fromkeys(region.parameters, len(levels)))
        levels.append(level)
        for op in region.ops:
            if op.regions:
                for number, inner in enumerate(op.regions):
                    visit(inner, _Level([], op, bool(number and op.flags & Flag.LIKELY)))
            depth = destination(op)
            levels[depth].placed.append(op)
            for result in op.results:
                depths[result] = depth
        region.ops = levels.pop().placed

    visit(kernel.body, _Level([], None))


def _may_change(load: Op, loop: Effects, kernel: Effects) -> bool:
    return load.buffer.alias_key in (kernel if loop.orders_memory else loop).written
