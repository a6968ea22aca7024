"""Software prefetching for loops that read memory with a long stride.

A loop written for a GPU often steps by a whole grid or row. A CPU's hardware prefetcher does not
follow strides across pages, so this pass requests the data a few iterations ahead.
"""

from __future__ import annotations

from collections.abc import Container, Iterator

from cubelet._ir import ops
from cubelet._ir.builder import Builder, constant
from cubelet._ir.nodes import Flag, Kernel, Op, Region, Space, Undefined, Value
from cubelet._targets.cpu import operations
from cubelet._targets.cpu.passes.strides import Strides

_ITERATIONS_AHEAD = 6
_LINE_BYTES = 64
_SHORTEST_STRIDE = 1024
_LONG_STRIDE = 32 * 1024
_LONG_INTERCHANGED_STRIDE = 8 * 1024
_NEIGHBOURS = 1024
_MOST_IN_A_LOOP = 8


def prefetch(kernel: Kernel, interchanged: Container[Op]) -> None:
    """Runs after `gang`. It skips the loops over units that the compiler added."""
    for loop in list(kernel.walk()):
        if loop.code is ops.loop and loop.location is not kernel.location:
            (body,) = loop.regions
            hint = operations.prefetch_near if loop in interchanged else operations.prefetch
            strides, lines = Strides(loop), 0
            for region, load in list(_usual_loads(body)):
                size = load.result.type.lanes * load.result.type.size
                builder = Builder(Region(), kernel.int_type)
                stride = strides.of(load.operands[0], builder)
                lines += -(-size // _LINE_BYTES)
                is_short = (
                    isinstance(stride, int) and abs(stride) * load.buffer.step < _SHORTEST_STRIDE
                )
                if stride is None or is_short or lines > _MOST_IN_A_LOOP:
                    continue
                long = _LONG_INTERCHANGED_STRIDE if loop in interchanged else _LONG_STRIDE
                distance = _distance(builder, stride, load, long)
                first = builder.emit(ops.add, load.operands[0], distance)
                for start in range(0, size, _LINE_BYTES):
                    offset = builder.emit(ops.add, first, start // load.buffer.step)
                    builder.do(hint, offset, detail=load.buffer)
                place = region.ops.index(load)
                region.ops[place:place] = builder.region.ops


def _distance(builder: Builder, stride: Value | int, load: Op, long: int) -> Value:
    """How far ahead to fetch. With a `long` stride, it is for the next gangs."""
    emit, step = builder.emit, load.buffer.step
    stride = constant(stride, load.operands[0].type) if isinstance(stride, int) else stride
    is_long = emit(ops.ge, emit(ops.abs_, stride), long // step)
    return emit(ops.select, is_long, _NEIGHBOURS // step, emit(ops.mul, stride, _ITERATIONS_AHEAD))


def _usual_loads(region: Region) -> Iterator[tuple[Region, Op]]:
    for op in region.ops:
        if op.code is ops.load and op.buffer.space is Space.GLOBAL and op.result.type.is_vector:
            yield region, op
        elif op.code is ops.if_ and (op.flags & Flag.LIKELY or _only_leaves(op.regions[1])):
            yield from _usual_loads(op.regions[0])


def _only_leaves(region: Region) -> bool:
    """Whether this is the way out of a `while` loop."""
    given = region.terminator.operands
    return len(region.ops) == 1 and bool(given) and all(isinstance(k, Undefined) for k in given)
