"""Vectorises the pure operations whose results differ between the lanes of a gang."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sequence

from cubelet._ir import ops, types
from cubelet._ir.builder import FALSE, TRUE
from cubelet._ir.nodes import Constant, Flag, Op, Undefined, Value
from cubelet._ir.opcode import Opcode
from cubelet._ir.vectors import reduce_in_order
from cubelet._passes.simd.lanes import Gang, Lanes, Linear, Test, Varying, is_uniform

_FLOORED = (ops.floor_div, ops.floor_mod)


def compute(gang: Gang, op: Op) -> Lanes:
    if not op.code.per_lane:
        return Varying(_across_lanes(gang, op))
    given = [gang[operand] for operand in op.operands]
    if op.code is ops.and_ and op.result.type is types.boolean:
        return gang.both(*given)
    if op.code is ops.not_ and op.result.type is types.boolean:
        return gang.negated(given[0])
    if op.code is ops.or_ and op.result.type is types.boolean and Test in map(type, given):
        hints = [gang.everywhere(each) for each in given if not isinstance(each, Varying)]
        return Test(
            _later(gang, op), functools.reduce(functools.partial(gang.emit, ops.or_), hints)
        )
    if op.code in ops.COMPARISONS and all(isinstance(lanes, Linear) for lanes in given):
        if any(map(is_uniform, given)) and (test := _compare_ends(gang, op)):
            return test
    if op.code in ops.QUOTIENTS | ops.REMAINDERS and gang.usual_strides[op.result] is not None:
        if is_uniform(given[1]) and not isinstance(op.operands[1], Constant):
            return Varying(_divide_once(gang, op))
    return Varying(_per_lane(gang, op))


def _divide_once(gang: Gang, op: Op) -> Value:
    """Speculate that all units have the first one's quotient, so that one scalar division serves.

    The guess is tested, and the gang divides lane by lane if it fails.
    """
    emit, type = gang.emit, op.result.type
    dividends, divisor = (gang[operand] for operand in op.operands)
    period, stride = gang.first(divisor), gang.usual_strides[op.operands[0]] or 0

    def attempt() -> list[Value]:
        quotient = emit(ops.floor_div, gang.at(dividends, Constant(0, types.i32)), period)
        vectors = gang.vector(dividends), gang.vector(Linear(emit(ops.mul, quotient, period)))
        remainders = emit(ops.sub, *vectors)
        # The first test rules out a difference that has wrapped.
        tests = [emit(ops.ge, *vectors), emit(ops.lt, remainders, gang.vector(divisor))]
        if type.is_signed:
            tests.append(emit(ops.ge, remainders if op.code in _FLOORED else vectors[1], 0))
        holds = Varying(functools.reduce(functools.partial(emit, ops.and_), tests))
        result = remainders if op.code in ops.REMAINDERS else gang.vector(Linear(quotient))
        return [gang.everywhere(holds), result]

    is_long = emit(ops.gt, period, min(abs(stride) * (gang.width - 1), type.maximum))
    unset = [FALSE, Undefined(gang.widened(type))]
    is_right, result = gang.builder.branch(is_long, attempt, lambda: unset, Flag.LIKELY)
    return gang.builder.branch(
        is_right, lambda: [result], lambda: [_per_lane(gang, op)], Flag.LIKELY
    )[0]


def _later(gang: Gang, op: Op) -> Callable[[], Value]:
    """Delay the operation until its vector is needed, unless it continues a chain of `or`s."""
    for operand in op.operands:
        if operand.source and operand.source.code is ops.or_ and isinstance(gang[operand], Test):
            vector = _per_lane(gang, op)
            return lambda: vector
    return lambda: _per_lane(gang, op)


def _per_lane(gang: Gang, op: Op) -> Value:
    type, operands = op.result.type, []
    for position, operand in enumerate(op.operands):
        lanes = gang[operand]
        if op.code is ops.select and position == 0 and operand.type is types.boolean:
            if isinstance(lanes, Linear):
                operands.append(lanes.base)
            else:
                operands.append(gang.spread(gang.vector(lanes), type.lanes))
        else:
            operands.append(gang.vector(lanes))
    return gang.emit(op.code, *operands, type=gang.widened(type), detail=op.detail, flags=op.flags)


def _compare_ends(gang: Gang, op: Op) -> Test | None:
    """Compare a linear value with a uniform one by testing only the first and last lanes.

    If both pass an ordered comparison and the value does not wrap, the lanes between them pass.
    """
    emit, given = gang.emit, [gang[operand] for operand in op.operands]
    position = int(is_uniform(given[0]))
    moving, type, build = given[position], op.operands[0].type, _later(gang, op)
    assert isinstance(moving, Linear)
    span = moving.stride * gang.width
    if abs(span) >= 1 << type.bits - 1:
        return None
    first, last = (
        [gang.at(lanes, Constant(lane, types.i32)) for lanes in given]
        for lane in (0, gang.width - 1)
    )
    if op.code in (ops.eq, ops.ne):
        if moving.stride != 1:
            return None
        lane = gang.builder.cast(emit(ops.sub, first[1 - position], first[position]), type.unsigned)
        if op.code is ops.eq:
            return Test(build, FALSE, emit(ops.lt, lane, gang.width))
        return Test(build, emit(ops.ge, lane, gang.width), TRUE)
    ends = emit(op.code, *first), emit(op.code, *last)
    holds = emit(ops.and_, *ends)
    if span > 0 and gang.multiples[op.operands[position]] % span == 0:  # so it cannot wrap
        return Test(build, holds, emit(ops.or_, *ends))
    if op.code is ops.in_bounds and position == 0 and type.is_signed:
        return Test(build, holds)  # wrapping would make one end negative
    is_in_order = emit(ops.lt if span > 0 else ops.gt, first[position], last[position])
    return Test(build, emit(ops.and_, holds, is_in_order))


def _across_lanes(gang: Gang, op: Op) -> Value:
    """Vectorise an operation that moves or combines the lanes of each unit's own vector."""
    emit, width, type = gang.emit, gang.width, gang.widened(op.result.type)
    vectors = [gang.vector(gang[operand]) for operand in op.operands]
    count = op.operands[0].type.lanes
    match op:
        case Op(ops.reinterpret):
            return emit(ops.reinterpret, vectors[0], type=type)
        case Op(ops.splat):
            return gang.spread(vectors[0], op.result.type.lanes)
        case Op(ops.vector):
            return interleaved(gang, vectors)
        case Op(ops.shuffle):
            places, start = [], 0
            for operand in op.operands:
                lanes = operand.type.lanes
                places += [(start + lane, lanes) for lane in range(lanes)]
                start += lanes * width
            chosen = [places[lane] for lane in op.detail_as(tuple)]
            order = tuple(first + unit * step for unit in range(width) for first, step in chosen)
            return emit(ops.shuffle, *vectors, type=type, detail=order)
        case Op(ops.extract, [_, Constant(lane)]):
            return column(gang, vectors[0], lane % count)
        case Op(ops.extract):
            found = column(gang, vectors[0], 0)
            for lane in range(1, count):
                is_here = emit(ops.eq, vectors[1], lane)
                found = emit(ops.select, is_here, column(gang, vectors[0], lane), found)
            return found
        case Op(ops.insert):
            positions = gang.spread(vectors[1], count)
            is_here = emit(ops.eq, positions, Constant(tuple(range(count)) * width, positions.type))
            return emit(ops.select, is_here, gang.spread(vectors[2], count), vectors[0])
    assert op.code is ops.reduce, f"no gang form of {op.code}"
    columns = [column(gang, vectors[0], lane) for lane in range(count)]
    combiner = op.detail_as(Opcode)
    return reduce_in_order(columns, lambda a, b: emit(combiner, a, b, flags=op.flags))


def pick(emit: ops.Emit, vectors: Sequence[Value], lanes: Iterable[int]) -> Value:
    """Concatenate the vectors, and take these lanes of the result."""
    order = tuple(lanes)
    return emit(ops.shuffle, *vectors, type=vectors[0].type.vector(len(order)), detail=order)


def column(gang: Gang, vector: Value, lane: int) -> Value:
    """Pick the same lane from each unit's vector."""
    order = tuple(range(lane, vector.type.lanes, vector.type.lanes // gang.width))
    return gang.emit(ops.shuffle, vector, type=vector.type.vector(gang.width), detail=order)


def interleaved(gang: Gang, columns: list[Value]) -> Value:
    """The inverse of `column`: assemble each unit's vector from one column for each lane."""
    width, count = gang.width, len(columns)
    order = tuple(lane * width + unit for unit in range(width) for lane in range(count))
    return gang.emit(ops.shuffle, *columns, type=columns[0].type.vector(len(order)), detail=order)
