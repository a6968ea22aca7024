"""The sized number types, and the ways to spell a dtype."""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING, Annotated, Any, TypeVar, get_args, get_origin

import numpy as np

from cubelet._ir import types
from cubelet._ir.conversion import convert, convert_number
from cubelet._ir.types import Type

if TYPE_CHECKING:
    # A type checker cannot follow the promotion rules, so it allows any arithmetic.
    _Number = Any
else:
    _Number = object

_CLASSES: dict[Type, type] = {types.boolean: bool}


class _Dtype:
    """A class's NumPy dtype, looked up only on demand, since some need `ml_dtypes`."""

    def __get__(self, instance: object, owner: type) -> np.dtype[Any]:
        return types.named(owner.__name__).dtype


class Sized(_Number):  # type: ignore[misc]
    """A number type of fixed width. Calling it converts; on the host that gives a NumPy scalar."""

    def __init_subclass__(cls) -> None:
        cls.dtype, cls.__module__ = _Dtype(), "cubelet"
        _CLASSES[types.named(cls.__name__)] = cls

    def __new__(cls, value: Any = 0, /) -> Any:
        scalar = types.named(cls.__name__)
        if isinstance(value, np.generic | np.ndarray):
            return convert(scalar, np.asarray(value))[()]
        number = value if isinstance(value, float) else operator.index(value)
        return scalar.dtype.type(convert_number(scalar, number))


class i8(Sized):
    """An 8-bit signed integer, which wraps."""


class i16(Sized):
    """A 16-bit signed integer, which wraps."""


class i32(Sized):
    """A 32-bit signed integer, which wraps."""


class i64(Sized):
    """A 64-bit signed integer, which wraps."""


class u8(Sized):
    """An 8-bit unsigned integer, which wraps."""


class u16(Sized):
    """A 16-bit unsigned integer, which wraps."""


class u32(Sized):
    """A 32-bit unsigned integer, which wraps."""


class u64(Sized):
    """A 64-bit unsigned integer, which wraps."""


class f16(Sized):
    """An IEEE 754 half: 5 exponent bits and 10 of mantissa."""


class bf16(Sized):
    """A bfloat16: the exponent of f32, with 7 bits of mantissa."""


class f32(Sized):
    """An IEEE 754 single."""


class f64(Sized):
    """An IEEE 754 double."""


class f8e4m3fn(Sized):
    """An 8-bit float up to 448, with NaN and no infinity. It computes as f32."""


class f8e5m2(Sized):
    """An 8-bit float up to 57344, with NaN and infinity. It computes as f32."""


class f8e8m0fnu(Sized):
    """An 8-bit power of two, or NaN. It computes as f32."""


class f6e2m3fn(Sized):
    """A 6-bit float up to 7.5, one to a byte. It computes as f32."""


class f6e3m2fn(Sized):
    """A 6-bit float up to 28, one to a byte. It computes as f32."""


class f4e2m1fn(Sized):
    """A 4-bit float up to 6, one to a byte. It computes as f32."""


class _ConstMarker:
    def __repr__(self) -> str:
        return "cb.Const"


_T = TypeVar("_T")
Const = Annotated[_T, _ConstMarker()]
"""`cb.Const[T]` marks a parameter as a compile-time value: each value is its own compilation."""


def const_type(annotation: object) -> object | None:
    """The `T` of `cb.Const[T]` (a TypeVar for a bare `cb.Const`), or None for anything else."""
    if get_origin(annotation) is not Annotated:
        return None
    inner, *notes = get_args(annotation)
    return inner if any(isinstance(note, _ConstMarker) for note in notes) else None


def scalar_type(dtype_like: object) -> Type | None:
    """The type that a dtype names; None for anything else, `int` and `float` included."""
    if dtype_like is bool:
        return types.boolean
    if isinstance(dtype_like, np.dtype):
        return types.BY_DTYPE.get(dtype_like)
    if isinstance(dtype_like, type):
        if issubclass(dtype_like, Sized):
            return types.named(dtype_like.__name__)
        if issubclass(dtype_like, np.generic):
            try:
                return types.BY_DTYPE.get(np.dtype(dtype_like))
            except TypeError:  # an abstract class, such as np.floating
                return None
    elif (type(dtype_like).__module__, type(dtype_like).__name__) == ("torch", "dtype"):
        return types.BY_DTYPE_NAME.get(str(dtype_like).removeprefix("torch."))
    return None


def dtype_class(scalar: Type) -> type:
    """The public class of a type's lanes, such as `cb.f32`."""
    return _CLASSES[scalar.scalar]
