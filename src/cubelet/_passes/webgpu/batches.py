"""Gives each invocation of a short `.over` kernel several units, a workgroup apart.

Drivers do not merge neighbouring accesses, so what fills the memory bus is many coalesced loads in
flight: the units' operations are interleaved. On an H100 one f16 an invocation moves 775 GB/s,
eight neighbours 858, and eight a workgroup apart 2,968.
"""

from __future__ import annotations

from cubelet._ir import ops
from cubelet._ir.builder import Builder, constant
from cubelet._ir.nodes import Buffer, Flag, Kernel, Op, Region, Space, Value
from cubelet._ir.rewriting import clone_op
from cubelet._passes.analysis.cost import straight_cost

_BYTES_IN_FLIGHT = 16
_MOST_UNITS = 8
# Longer batches are bound by arithmetic, and would only take longer to compile.
_MOST_COST = 480


def batch_size(kernel: Kernel) -> int:
    cost = straight_cost(kernel.body)
    if kernel.cube_dim or not kernel.rank or cost is None:
        return 1
    sizes = [_BYTES_IN_FLIGHT]
    for op in kernel.walk():
        is_access = isinstance(op.detail, Buffer)
        if op.code in (*ops.ATOMICS, ops.print_) or (is_access and op.detail.space is Space.LOCAL):
            return 1
        if is_access:
            type = (op.results or op.operands)[-1].type
            sizes.append(type.lanes * type.size)
    most = max(1, min(_BYTES_IN_FLIGHT // min(sizes), _MOST_UNITS, _MOST_COST // max(cost, 1)))
    return 1 << most.bit_length() - 1


def batch_units(kernel: Kernel, count: int, threads: int) -> None:
    """The kernel is laid out for `count * threads` a workgroup, and versioned as one stretch."""
    position, *head, if_unit, end = kernel.body.ops
    *tests, if_safe, _ = if_unit.regions[0].ops
    fast, slow = (region.ops[:-1] for region in if_safe.regions)
    kernel.body = Region()
    builder = Builder(kernel.body, kernel.int_type)
    builder.location = kernel.location
    (first,) = builder.append(position)

    def copy(sequence: list[Op], *units: dict[Value, Value]) -> None:
        builder.region.ops += [clone_op(op, unit) for op in sequence for unit in units]

    units = [{first: builder.emit(ops.add, first, number * threads)} for number in range(count)]
    copy(head + tests, *units)
    is_safe = units[-1][if_unit.operands[0]]  # if the last is a unit, so are the others
    for unit in units:
        is_safe = builder.emit(
            ops.and_, is_safe, unit.get(if_safe.operands[0], if_safe.operands[0])
        )

    def one_unit(ahead: Value) -> tuple[Value, list[Value], list[Value]]:
        unit = {first: builder.emit(ops.add, first, ahead)}
        copy(head, unit)
        builder.branch(unit[if_unit.operands[0]], lambda: copy(tests + slow, unit))
        following = builder.emit(ops.add, ahead, threads)
        return builder.emit(ops.lt, following, count * threads), [following], []

    builder.branch(
        is_safe,
        lambda: copy(fast, *units),
        lambda: builder.loop([constant(0, first.type)], one_unit),
        Flag.LIKELY,
    )
    builder.append(end)
