"""Lowers the calls that make vectors, and the reductions across their lanes."""

from __future__ import annotations

from collections.abc import Callable

from cubelet._frontend.building import arithmetic, views
from cubelet._frontend.building.promotion import (
    coerce,
    common,
    common_float,
    constant_integer,
    typed,
)
from cubelet._frontend.building.values import (
    ArrayValue,
    Number,
    Object,
    describe,
    is_vector,
    spelled,
)
from cubelet._frontend.intrinsics.mathematics import in_single
from cubelet._frontend.intrinsics.registry import VECTOR_METHODS, Intrinsic, lowers
from cubelet._frontend.python.context import Context
from cubelet._ir import ops
from cubelet._ir.opcode import Opcode
from cubelet._lang import arrays, vectors
from cubelet._target import MAX_LANES


def _width(context: Context, width: Object) -> int:
    lanes = constant_integer(context, width, "The width of a vector")
    if not 1 <= lanes <= MAX_LANES:
        raise context.error(
            f"A vector has 1 to {MAX_LANES} lanes, not {spelled(lanes)}. For more, use cb.local."
        )
    return lanes


def _require_scalar(context: Context, lane: Object) -> None:
    if isinstance(lane, ArrayValue) and lane.shape:
        raise context.error(
            f"A lane is a scalar, not {describe(lane)}. To read a row as a vector, use "
            "cb.as_vectors(x, width)[i, 0]."
        )
    if is_vector(lane) or isinstance(lane, tuple):
        raise context.error(
            f"A lane is a scalar, not {describe(lane)}. Spread it with `*`, as in cb.vector(*v)."
        )


@lowers(vectors.vector)
def _vector(context: Context, *lanes: Object) -> Number:
    width = _width(context, len(lanes))
    for lane in lanes:
        _require_scalar(context, lane)
    scalar, is_int = common(context, lanes, keep_bool=True)
    if all(isinstance(lane, Number) and lane.type is lanes[0].type for lane in lanes):
        scalar = lanes[0].type  # nothing is computed, so a small float stays one
    values = [coerce(context, lane, scalar) for lane in lanes]
    return Number(context.emit(ops.vector, *values, type=scalar.vector(width)), is_int)


@lowers(vectors.splat)
def _splat(context: Context, value: Object, width: Object) -> Number:
    _require_scalar(context, value)
    lane = typed(context, value)
    return Number(coerce(context, lane, lane.type.vector(_width(context, width))), lane.is_int)


@lowers(arrays.as_vectors)
def _as_vectors(context: Context, x: Object, width: Object) -> ArrayValue:
    if not isinstance(x, ArrayValue):
        raise context.error(f"cb.as_vectors needs an array, not {describe(x)}.")
    return views.as_vectors(context, x, _width(context, width))


def _reduce(context: Context, code: Opcode, vector: Number) -> Number:
    if not vector.type.is_vector:
        return arithmetic.positive(context, vector)
    return arithmetic.operate(context, ops.reduce, [vector], common(context, [vector]), code)


def _dot(context: Context, a: Object, b: Object) -> Number:
    typing = common(context, (a, b))
    values = [coerce(context, each, typing[0]) for each in (a, b)]
    return _reduce(
        context, ops.add, arithmetic.emit(context, ops.mul, values, typing, contract=False)
    )


def _magnitude(context: Context, v: Object) -> Number:
    type = common_float(context, [v])
    v = Number(coerce(context, typed(context, v), type))
    return arithmetic.floating(context, ops.sqrt, _dot(context, v, v))


@lowers(vectors.dot)
def _lower_dot(context: Context, a: Object, b: Object) -> Number:
    return in_single(context, (a, b), lambda a, b: _dot(context, a, b))


@lowers(vectors.magnitude)
def _lower_magnitude(context: Context, v: Object) -> Number:
    return in_single(context, [v], lambda v: _magnitude(context, v))


@lowers(vectors.normalize)
def _normalize(context: Context, v: Object) -> Number:
    return in_single(
        context, [v], lambda v: arithmetic.floating(context, ops.div, v, _magnitude(context, v))
    )


def _arithmetic(of_floats: Opcode, of_integers: Opcode) -> Callable[..., Number]:
    def lower(context: Context, vector: Number, /) -> Number:
        code = of_floats if vector.type.is_float else of_integers
        return in_single(context, [vector], lambda each: _reduce(context, code, each))

    return lower


def _logical(code: Opcode) -> Callable[..., Number]:
    return lambda context, vector, /: Number(
        context.emit(ops.reduce, arithmetic.nonzero(context, vector), detail=code)
    )


for _name, _lower in {
    "sum": _arithmetic(ops.add, ops.add),
    "prod": _arithmetic(ops.mul, ops.mul),
    "min": _arithmetic(ops.minimum, ops.min_),
    "max": _arithmetic(ops.maximum, ops.max_),
    "any": _logical(ops.or_),
    "all": _logical(ops.and_),
}.items():
    VECTOR_METHODS[_name] = Intrinsic(f".{_name}()", _lower)
