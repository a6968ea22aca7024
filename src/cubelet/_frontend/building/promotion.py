"""Type promotion: the type in which an operation computes, and the casts of its operands."""

from __future__ import annotations

from collections.abc import Sequence

from cubelet._frontend.building.typed_builder import TypedBuilder
from cubelet._frontend.building.values import (
    ArrayValue,
    Literals,
    Number,
    Object,
    Size,
    Truth,
    describe,
    is_constant,
    one_element,
    spelled,
)
from cubelet._ir import ops, shifted, types
from cubelet._ir.builder import constant, literal
from cubelet._ir.nodes import Constant, Flag, Value
from cubelet._ir.types import Type
from cubelet._lang.dtypes import from_name, scalar_type

Typing = tuple[Type, bool]
"""A type, and whether it is Python's `int`."""

# Larger literals are clamped to this. Every float type overflows on it, and Python can print it.
_BEYOND_FLOATS = 1 << 1025


def computed(scalar: Type) -> Type:
    return types.f32 if scalar.is_float and scalar.bits < 16 else scalar


def promote(builder: TypedBuilder, first: Typing, second: Typing) -> Typing | None:
    """Promote two scalar types to one, or give None for u64 with a signed type."""
    if first[0] is second[0]:
        return first[0], first[1] and second[1]
    (a, a_is_int), (b, b_is_int) = (
        (builder.int_type, True) if scalar.is_bool else (computed(scalar), is_int)
        for scalar, is_int in (first, second)
    )
    if a is b:
        return a, a_is_int and b_is_int
    if a.is_float != b.is_float:
        return (a if a.is_float else b), False
    if a.is_float and a.bits == b.bits:
        return types.f32, False
    if a.is_signed != b.is_signed:
        signed, unsigned = (a, b) if a.is_signed else (b, a)
        if unsigned.bits >= signed.bits:
            return (
                None
                if unsigned.bits == 64
                else (types.integer(unsigned.bits * 2, signed=True), False)
            )
    return (a, a_is_int) if a.bits > b.bits else (b, b_is_int)


def default_typing(builder: TypedBuilder, literals: Literals) -> Typing:
    """Give the type of literals that are combined with no typed value."""
    if literals.has_float:
        return builder.float_type, False
    for type in (builder.int_type, types.i64, types.u64):
        if literals.fit(type):
            return type, type is builder.int_type
    largest = max(literals.low, literals.high, key=abs)
    raise builder.error(f"{spelled(largest)} does not fit in 64 bits. Make it a float, or mask it.")


def _suits_u64(number: Number) -> bool:
    """Whether it comes from a shift that may be widened, and cannot be negative."""
    value = number.value
    return value.type.is_signed and shifted.is_shifted(value) and shifted.least(value) >= 0


def _of_usual_pair(a: Object, b: Object) -> Typing | None:
    """Answer quickly for a number of 32 bits or more, with its like or with a suitable literal."""
    if not isinstance(a, Number):
        a, b = b, a
    if not isinstance(a, Number) or a.value.type.bits < 32:
        return None
    own = a.value.type
    if isinstance(b, Number):
        return (own, a.is_int and b.is_int) if b.value.type is own else None
    return (own, a.is_int) if type(b) is int or (type(b) is float and own.is_float) else None


def common(builder: TypedBuilder, operands: Sequence[Object], *, keep_bool: bool = False) -> Typing:
    """Give the type in which an operation on these computes, which is a vector if any is one."""
    if len(operands) == 2 and (usual := _of_usual_pair(*operands)):
        return usual
    typing: Typing | None = None
    literals: Literals | None = None
    shape = types.boolean
    has_u64 = any(isinstance(each, Number) and each.type.scalar is types.u64 for each in operands)
    for operand in operands:
        if isinstance(operand, Number):
            if operand.type.is_vector:
                if shape.is_vector and shape.lanes != operand.type.lanes:
                    raise builder.error(
                        f"Vectors of {shape.lanes} and {operand.type.lanes} lanes do not "
                        "combine. Give them the same width."
                    )
                shape = operand.type
            own = computed(operand.type.scalar), operand.is_int
            if has_u64 and _suits_u64(operand):
                own = types.u64, False
            previous, typing = typing, promote(builder, typing, own) if typing else own
            if typing is None:
                assert previous is not None
                raise builder.error(
                    f"No integer type holds both {previous[0]} and {own[0]}. Cast one side, as "
                    "in cb.u64(x) or cb.i64(x)."
                )
        elif isinstance(operand, (int, float)):
            literals = Literals.of(operand).join(literals)
        else:
            raise not_a_number(builder, operand)
    all_bool = all(isinstance(each, bool | Number) for each in operands)
    if keep_bool and all_bool and (typing is None or typing[0].is_bool):
        return shape.of(types.boolean), False
    if typing is None:
        assert literals is not None
        return default_typing(builder, literals)
    if literals and literals.has_float and not typing[0].is_float:
        typing = builder.float_type, False
    elif typing[0].is_bool:
        typing = builder.int_type, True
    return shape.of(typing[0]), typing[1]


def common_float(builder: TypedBuilder, operands: Sequence[Object]) -> Type:
    """Do as `common`, for an operation that converts integers to `float`."""
    for operand in operands:
        if not isinstance(operand, (Number, int, float)):
            raise not_a_number(builder, operand)
    numbers = [each for each in operands if isinstance(each, Number)]
    floats = [each for each in numbers if each.type.is_float]
    scalar = common(builder, floats)[0].scalar if floats else builder.float_type
    return common(builder, [Number(Value(each.type.of(scalar))) for each in numbers] or [0.0])[0]


def not_a_number(builder: TypedBuilder, value: Object) -> Exception:
    remedy = (
        f" Index it to get one element, as in {one_element(value)}."
        if isinstance(value, ArrayValue)
        else ""
    )
    if hasattr(type(value), "reduce_rows"):
        remedy = " To apply a function to each element, use .map."
    if value is None:
        remedy = " If it comes from a helper, that may lack a `return`."
    return builder.error(f"This needs a number, not {describe(value)}.{remedy}")


def coerce(builder: TypedBuilder, operand: Object, type: Type) -> Value:
    """Convert an operand to `type`. A literal stays untyped until the `constants` pass."""
    if isinstance(operand, Number):
        value = cast(builder, operand.value, type, Flag.IMPLICIT)
        if type.is_vector and not value.type.is_vector:
            return builder.emit(ops.splat, value, type=type)
        return value
    if not isinstance(operand, (int, float)):
        raise not_a_number(builder, operand)
    if type.is_bool or (type.is_float and type.bits < 16):
        return constant(operand, type)
    if isinstance(operand, float):
        return literal(float(operand))
    if type.is_integer and not type.minimum <= operand <= type.maximum:
        wider = "cb.i64(x)" if Literals.of(operand).fit(types.i64) else "cb.u64(x) or cb.f64(x)"
        raise builder.error(
            f"{spelled(operand)} does not fit in {type.scalar}, which holds {type.minimum} to "
            f"{type.maximum}. Widen the other operand, as in {wider}, or wrap the number with "
            f"cb.{type.scalar}(...)."
        )
    return literal(max(-_BEYOND_FLOATS, min(int(operand), _BEYOND_FLOATS)))


def cast(builder: TypedBuilder, value: Value, type: Type, flags: int = 0) -> Value:
    """Cast each lane of `value` to `type`'s scalar, folding a constant."""
    if value.type.scalar is type.scalar:
        return value
    may_stay_wide = flags & Flag.IMPLICIT and type.scalar in types.HALF_FLOATS
    if isinstance(value, Constant) and not value.type.is_vector and not may_stay_wide:
        return constant(value.value, type.scalar)
    return builder.cast(value, type, flags)


def typed(builder: TypedBuilder, operand: Object) -> Number:
    """Give a number a type. A literal becomes a `bool`, an `int` or a `float`."""
    if isinstance(operand, Number):
        return operand
    type, is_int = common(builder, [operand], keep_bool=True)
    return Number(constant(operand, type), is_int)


def convert(builder: TypedBuilder, operand: Object, typing: Typing) -> Number:
    """Emit a cast that the user wrote."""
    type, is_int = typing
    if isinstance(operand, (int, float)):
        return Number(constant(operand, type), is_int)
    if not isinstance(operand, Number):
        raise not_a_number(builder, operand)
    # Even to the same type, a cast asks for rounding, and so keeps a product from being fused.
    # It also fixes the width of a shifted literal.
    if operand.type.scalar is type and not isinstance(operand.value, Constant):
        if type.is_float or (type.is_integer and not (is_int and operand.is_int)):
            return Number(builder.emit(ops.cast, operand.value, type=operand.type), is_int)
    return Number(cast(builder, operand.value, type), is_int)


def stored(builder: TypedBuilder, operand: Object, type: Type, holder: str) -> Value:
    """Convert an operand for a store. `holder` names the destination in messages."""
    if not isinstance(operand, (Number, int, float)):
        raise not_a_number(builder, operand)
    is_float = operand.type.is_float if isinstance(operand, Number) else isinstance(operand, float)
    if is_float and type.is_integer:
        raise builder.error(
            f"Storing {describe(operand)} in {holder}, which holds {type.scalar}, would drop its "
            f"fraction. Say so with a cast: cb.{type.scalar}(value) truncates and saturates, "
            f"and cb.{type.scalar}(cb.rint(value)) rounds."
        )
    if isinstance(operand, Number):
        if operand.type.is_vector and operand.type is not type.of(operand.type.scalar):
            raise builder.error(
                f"Cannot store {describe(operand)} in {holder}, which holds {type}. Store one "
                f"lane, or view the array with cb.as_vectors(x, {operand.type.lanes})."
            )
    elif type.is_integer:
        operand = type.wrap(int(operand))
    return coerce(builder, operand, type)


def dtype_typing(builder: TypedBuilder, dtype: Object) -> Typing | None:
    """Give the type that a dtype names in this launch, or None if it is no dtype."""
    if dtype is int or dtype is float:
        return (builder.int_type, True) if dtype is int else (builder.float_type, False)
    scalar = scalar_type(dtype)
    return (scalar, False) if scalar else None


def require_dtype(builder: TypedBuilder, dtype: Object) -> Typing:
    typing = dtype_typing(builder, from_name(dtype))
    if typing is None:
        raise builder.not_a_dtype(dtype)
    return typing


def known_integer(value: Object) -> int | None:
    if isinstance(value, Number) and is_constant(value) and value.type.is_integer:
        assert isinstance(value.value, Constant)
        return int(value.value.value)
    return int(value) if isinstance(value, int) else None


def constant_integer(builder: TypedBuilder, value: Object, what: str) -> int:
    number = known_integer(value)
    if number is not None:
        return number
    if is_constant(value):
        raise builder.error(f"{what} must be an integer, not {describe(value)}.")
    raise builder.not_constant(what, value)


def integer_scalar(builder: TypedBuilder, value: Object, what: str) -> int | Number:
    """Require an integer scalar, and give it as a Python `int` if it is constant."""
    number = known_integer(value)
    if number is not None:
        return number
    if isinstance(value, Number) and not value.type.is_vector and not value.type.is_float:
        return convert(builder, value, (builder.int_type, True)) if value.type.is_bool else value
    is_float = isinstance(value, float) or (isinstance(value, Number) and value.type.is_float)
    remedy = " Divide with // in place of /, or convert it with int()." if is_float else ""
    raise builder.error(f"{what} must be an integer, not {describe(value)}.{remedy}")


def from_size(size: Size, *, is_natural: bool = True) -> int | Number:
    return size if isinstance(size, int) else Number(size, True, is_natural)


def from_truth(truth: Truth) -> bool | Number:
    return truth if isinstance(truth, bool) else Number(truth)
