"""Moves to memory the values that a loop carries but changes only on a rare path.

These are the mask and the saved results of a divergent loop. Gangs that take turns in the loop then
need not load and store them at each turn.
"""

from __future__ import annotations

from cubelet._ir import flow, ops
from cubelet._ir.builder import TRUE, Builder
from cubelet._ir.nodes import Buffer, Flag, Kernel, Op, Region, Space, Undefined, Value


def move_rare_state(kernel: Kernel, region: Region, loop: Op) -> None:
    """`region` is the one that holds the loop."""
    (body,) = loop.regions
    for parameter in list(body.parameters):
        place = body.parameters.index(parameter)
        updated = flow.loop_parts(loop)[1][place]
        if (branch := updated.source) in body.ops and _is_rare(body, parameter, updated):
            assert branch is not None
            _move(kernel, region, loop, place, branch)


def _is_rare(body: Region, parameter: Value, updated: Value) -> bool:
    branch = updated.source
    assert branch is not None
    if not (parameter.type.is_vector and branch.code is ops.if_ and branch.flags & Flag.LIKELY):
        return False
    later = Region()
    later.ops = body.ops[body.ops.index(branch) + 1 : -1]
    following = body.terminator.operands[: 1 + len(body.parameters)]
    return (
        branch.regions[0].terminator.operands[branch.results.index(updated)] is parameter
        and branch.regions[0].terminator.operands.count(parameter) == following.count(updated) == 1
        and parameter not in body.terminator.operands
        and all({parameter, updated}.isdisjoint(op.operands) for op in later.walk())
    )


def _move(kernel: Kernel, region: Region, loop: Op, place: int, branch: Op) -> None:
    (body,), end = loop.regions, loop.regions[0].terminator
    parameter, initial = body.parameters.pop(place), loop.operands.pop(place)
    updated, type = end.operands.pop(1 + place), parameter.type
    cell = Buffer("rare", type.scalar, Space.LOCAL, type.lanes)

    def insert(into: Region, position: int, value: Value | None = None) -> Op:
        """A store of the value, or else a load."""
        builder = Builder(Region(), kernel.int_type)
        builder.location = loop.location
        if value:
            builder.do(ops.store, 0, TRUE, value, detail=cell)
        else:
            builder.emit(ops.load, 0, TRUE, type=type, detail=cell)
        into.ops.insert(position, builder.region.ops[0])
        return builder.region.ops[0]

    def load_at_uses(inner: Region) -> None:
        for op in list(inner.ops):
            if parameter in op.operands:
                loaded = insert(inner, inner.ops.index(op)).result
                op.operands = [loaded if each is parameter else each for each in op.operands]
            for nested in op.regions:
                load_at_uses(nested)

    number = branch.results.index(updated)
    del branch.results[number]
    usual, rare = branch.regions
    del usual.terminator.operands[number]
    load_at_uses(body)
    insert(rare, -1, rare.terminator.operands.pop(number))
    if not isinstance(initial, Undefined):
        insert(region, region.ops.index(loop), initial)
    while updated in end.operands:
        position = end.operands.index(updated)
        del end.operands[position]
        result = loop.results.pop(position - 1 - len(body.parameters))
        result.source = insert(region, region.ops.index(loop) + 1)
        result.source.results = [result]
