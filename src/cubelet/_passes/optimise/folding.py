"""Constant folding and algebraic identities. Each rule keeps the result's bits exactly."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from cubelet._ir import machine, ops
from cubelet._ir.builder import Builder, constant, zero
from cubelet._ir.nodes import Constant, Op, Undefined, Value
from cubelet._ir.opcode import Opcode
from cubelet._ir.rewriting import Replacement
from cubelet._ir.types import Type


def fold(builder: Builder, op: Op) -> Replacement:
    """A simpler replacement for `op`, or None if there is none. `op` must have no regions."""
    code, operands = op.code, op.operands
    is_constant = True
    for operand in operands:  # a plain loop, which is much quicker than `all` here
        if not isinstance(operand, Constant):
            is_constant = False
            break
    if is_constant and code.evaluate:
        with np.errstate(all="ignore"):
            lanes = code.evaluate(op.result.type, *map(_lanes, operands))
        return _from_lanes(lanes, op.result.type)
    if is_constant and code.evaluate_vector:
        rows = [_lanes(each)[None] if each.type.is_vector else _lanes(each) for each in operands]
        with np.errstate(all="ignore"):
            lanes = code.evaluate_vector(op, *rows).ravel()
        if code is not ops.reinterpret or _fits_python_numbers(lanes, op.result.type):
            return _from_lanes(lanes, op.result.type)
    if code.commutes and isinstance(operands[0], Constant):
        operands.reverse()
    rule = _RULES.get(code)
    return rule(builder, op) if rule else None


def identity(value: Value) -> object:
    """A key for value numbering. A constant's text tells 0.0 from -0.0, and lets NaN equal NaN."""
    return (value.type, repr(value.value)) if isinstance(value, Constant) else value


def same(first: Value, second: Value) -> bool:
    return identity(first) == identity(second)


def _lanes(value: Value) -> Any:
    assert isinstance(value, Constant)
    return np.full(value.type.lanes, np.array(value.value, value.type.dtype))


def _from_lanes(lanes: Any, type: Type) -> Constant:
    lanes = np.asarray(lanes, type.dtype)
    numbers = (lanes.astype(np.float64) if type.is_float else lanes).tolist()
    is_splat = lanes.tobytes() == lanes[:1].tobytes() * len(lanes)
    return Constant(numbers[0] if is_splat else tuple(numbers), type)


def _fits_python_numbers(lanes: Any, type: Type) -> bool:
    """A Python float would lose the payload of a NaN, and the unused bits of a small float."""
    return not type.is_float or (type.bits >= 8 and not np.isnan(lanes).any())


def _number(value: Value) -> Any:
    """The number in every lane of a constant, or None."""
    return value.value if isinstance(value, Constant) and type(value.value) is not tuple else None


def _exponent(number: Any) -> int | None:
    """k, if the integer `number` is 2 ** k."""
    return number.bit_length() - 1 if number and number > 0 and number.bit_count() == 1 else None


def _add(builder: Builder, op: Op) -> Replacement:
    value, amount = op.operands[0], _number(op.operands[1])
    if not value.type.is_integer:
        return None
    if amount is None:
        return _undivided(*op.operands) or _undivided(*op.operands[::-1])
    match value.source:
        case Op(ops.add, [inner, Constant(int(first))]):
            return builder.emit(ops.add, inner, first + amount)
    return value if amount == 0 else None


def _undivided(product: Value, rest: Value) -> Value | None:
    """`i`, if these are `i // n * n` and `i % n`, as in the offset of `x[i // 3, i % 3]`."""
    left, right = product.source, rest.source
    if left is None or right is None or left.code is not ops.mul:
        return None
    if right.code is ops.sub and right.operands[1] is product:
        return right.operands[0]
    quotient, divisor = left.operands[0].source, _number(left.operands[1])
    if quotient is None or not divisor or len(quotient.operands) != 2 or len(right.operands) != 2:
        return None
    found = [(each.code, _number(each.operands[1])) for each in (quotient, right)]
    forms = [[(ops.floor_div, divisor), (ops.floor_mod, divisor)]]
    if (bits := _exponent(divisor)) is not None:
        forms.append([(ops.shift_right, bits), (ops.and_, divisor - 1)])
    is_pair = quotient.operands[0] is right.operands[0] and found in forms
    return right.operands[0] if is_pair else None


def _sub(builder: Builder, op: Op) -> Replacement:
    left, right = op.operands
    if not left.type.is_integer:
        return None
    if (amount := _number(right)) is not None:
        return builder.emit(ops.add, left, -amount)
    match left.source:
        case Op(ops.add, [first, second]) if right in (first, second):
            return second if right is first else first
    return constant(0, left.type) if left is right else None


def _mul(builder: Builder, op: Op) -> Replacement:
    value, factor = op.operands
    if _number(factor) == 0 and value.type.is_integer:
        return factor
    return value if _number(factor) == 1 else None


def _div(builder: Builder, op: Op) -> Replacement:
    value, divisor = op.operands[0], _number(op.operands[1])
    if divisor and value.type.bits >= 32 and abs(math.frexp(divisor)[0]) == 0.5:
        if 2.0**-126 <= abs(divisor) <= 2.0**126:
            return builder.emit(ops.mul, value, 1 / divisor)
    return None


def _quotient(builder: Builder, op: Op) -> Replacement:
    value, exponent = op.operands[0], _exponent(_number(op.operands[1]))
    if exponent is None or (op.code is ops.trunc_div and value.type.is_signed):
        return None
    return builder.emit(ops.shift_right, value, exponent)


def _remainder(builder: Builder, op: Op) -> Replacement:
    value, exponent = op.operands[0], _exponent(_number(op.operands[1]))
    if exponent is None or (op.code is ops.trunc_mod and value.type.is_signed):
        return None
    return builder.emit(ops.and_, value, (1 << exponent) - 1)


def _shift(builder: Builder, op: Op) -> Replacement:
    return op.operands[0] if _number(op.operands[1]) == 0 else None


def _bitwise(builder: Builder, op: Op) -> Replacement:
    left, right = op.operands
    if left is right:
        return constant(0, left.type) if op.code is ops.xor else left
    if op.code is not ops.xor and left.source and left.source.code is op.code:
        if right in left.source.operands:
            return left
    number = _number(right)
    if number == 0:
        return right if op.code is ops.and_ else left
    if number == left.type.wrap(-1):
        if op.code is ops.xor:
            return builder.emit(ops.not_, left)
        return left if op.code is ops.and_ else right
    return None


def _equality(builder: Builder, op: Op) -> Replacement:
    left, right = op.operands
    return (
        constant(op.code is ops.eq, op.result.type)
        if left is right and left.type.is_integer
        else None
    )


def _involution(builder: Builder, op: Op) -> Replacement:
    source = op.operands[0].source
    return source.operands[0] if source and source.code is op.code else None


def _select(builder: Builder, op: Op) -> Replacement:
    condition, first, second = op.operands
    if (known := _number(condition)) is not None:
        return first if known else second
    if same(first, second) or isinstance(second, Undefined):
        return first
    if isinstance(first, Undefined):
        return second
    match condition.source:
        case Op(ops.not_, [opposite]):
            return builder.emit(ops.select, opposite, second, first)
    if first.type is condition.type:
        if (known := _number(second)) is not None:
            test = builder.emit(ops.not_, condition) if known else condition
            return builder.emit(ops.or_ if known else ops.and_, test, first)
        if (known := _number(first)) is not None:
            test = condition if known else builder.emit(ops.not_, condition)
            return builder.emit(ops.or_ if known else ops.and_, test, second)
    return None


def _cast(builder: Builder, op: Op) -> Replacement:
    (value,), type = op.operands, op.result.type
    match value.source:
        case Op(ops.cast, [inner]) if inner.type.is_integer and value.type.is_integer:
            if type.is_integer and type.bits <= value.type.bits:
                return builder.cast(inner, type)
        case Op(ops.cast, [inner]) if inner.type is type and type.is_float:
            if value.type.is_float and value.type.bits > type.bits >= 16:
                return inner
    return value if value.type is type else None


def _reinterpret(builder: Builder, op: Op) -> Replacement:
    (value,), type = op.operands, op.result.type
    match value.source:
        case Op(ops.reinterpret, [inner]):
            return builder.reinterpret(inner, type)
    return value if value.type is type else None


def _construct(builder: Builder, op: Op) -> Replacement:
    return Undefined(op.result.type) if all(isinstance(v, Undefined) for v in op.operands) else None


def _extract(builder: Builder, op: Op) -> Replacement:
    value, lane = op.operands[0], _number(op.operands[1])
    is_known = lane is not None and 0 <= lane < value.type.lanes
    if (number := _number(value)) is not None:
        return Constant(number, op.result.type)
    while value.source and value.source.code is ops.insert and is_known:
        before, place, inserted = value.source.operands
        if _number(place) is None:
            break
        if _number(place) == lane:
            return inserted
        value = op.operands[0] = before
    match value.source:
        case Op(ops.splat, [scalar]):
            return scalar
        case Op(ops.vector, lanes) if is_known:
            return lanes[int(lane)]
    return None


def _shuffle(builder: Builder, op: Op) -> Replacement:
    start = 0
    for operand in op.operands:
        end = start + operand.type.lanes
        if operand.type is op.result.type and op.detail == tuple(range(start, end)):
            return operand
        start = end
    return None


def _permute(builder: Builder, op: Op) -> Replacement:
    value, positions = op.operands
    if _number(value) is not None:
        return value
    if isinstance(positions, Constant):
        lanes = tuple((_lanes(positions) % value.type.lanes).tolist())
        return builder.emit(ops.shuffle, value, type=value.type, detail=lanes)
    return None


def _access(builder: Builder, op: Op) -> Replacement:
    if _number(op.operands[1]) is False:
        return [zero(result.type) for result in op.results]
    return None


_RULES: dict[Opcode, Callable[[Builder, Op], Replacement]] = {
    ops.add: _add,
    ops.sub: _sub,
    ops.mul: _mul,
    ops.div: _div,
    ops.floor_div: _quotient,
    ops.trunc_div: _quotient,
    ops.floor_mod: _remainder,
    ops.trunc_mod: _remainder,
    ops.shift_left: _shift,
    ops.shift_right: _shift,
    ops.and_: _bitwise,
    ops.or_: _bitwise,
    ops.xor: _bitwise,
    ops.eq: _equality,
    ops.ne: _equality,
    ops.not_: _involution,
    ops.neg: _involution,
    ops.select: _select,
    ops.cast: _cast,
    ops.reinterpret: _reinterpret,
    ops.splat: _construct,
    ops.vector: _construct,
    ops.extract: _extract,
    ops.shuffle: _shuffle,
    ops.load: _access,
    ops.store: _access,
    ops.require: lambda _, op: () if _number(op.operands[0]) else None,
    machine.permute: _permute,
}
