"""The types of values. Each exists once, so compare them with `is`."""

from __future__ import annotations

from enum import Enum
from typing import Any

import ml_dtypes
import numpy as np


class Kind(Enum):
    BOOL = "bool"
    SIGNED = "signed"
    UNSIGNED = "unsigned"
    FLOAT = "float"
    LITERAL = "literal"


class Type:
    """A scalar, or a vector of scalars. `bits`, `kind` and `dtype` describe one lane."""

    __slots__ = (
        "_vectors",
        "bits",
        "dtype",
        "is_float",
        "is_integer",
        "is_signed",
        "is_vector",
        "kind",
        "lanes",
        "name",
        "scalar",
    )

    def __init__(self, name: str, kind: Kind, bits: int, dtype: Any) -> None:
        self.name = name
        self.kind = kind
        self.bits = bits
        self.dtype: np.dtype[Any] = np.dtype(dtype)
        self.is_float = kind is Kind.FLOAT
        self.is_signed = kind is Kind.SIGNED
        self.is_integer = kind in (Kind.SIGNED, Kind.UNSIGNED)
        self.is_vector = False
        self.lanes = 1
        self.scalar = self
        self._vectors: dict[int, Type] = {}

    def vector(self, lanes: int) -> Type:
        """The vector of `lanes` of this type's scalar."""
        scalar = self.scalar
        if lanes not in scalar._vectors:
            vector = Type(f"{scalar.name}x{lanes}", self.kind, self.bits, self.dtype)
            vector.is_vector, vector.lanes, vector.scalar = True, lanes, scalar
            scalar._vectors.setdefault(lanes, vector)
        return scalar._vectors[lanes]

    def of(self, scalar: Type) -> Type:
        """This type's shape, with lanes of another scalar."""
        return scalar.vector(self.lanes) if self.is_vector else scalar.scalar

    @property
    def size(self) -> int:
        """The bytes that one lane takes in memory."""
        return self.dtype.itemsize

    @property
    def is_bool(self) -> bool:
        return self.kind is Kind.BOOL

    @property
    def minimum(self) -> int:
        return -(1 << self.bits - 1) if self.is_signed else 0

    @property
    def maximum(self) -> int:
        return (1 << self.bits - self.is_signed) - 1

    @property
    def unsigned(self) -> Type:
        """The unsigned integers of this shape and size."""
        return self.of(integer(self.size * 8, signed=False))

    @property
    def signed(self) -> Type:
        return self.of(integer(self.size * 8, signed=True))

    def wrap(self, number: int) -> int:
        """The value that an integer has after wrapping into this type."""
        return (number - self.minimum) % (1 << self.bits) + self.minimum

    def __repr__(self) -> str:
        return self.name

    def __reduce__(self) -> tuple[Any, ...]:
        return named, (self.scalar.name, self.lanes if self.is_vector else None)


boolean = Type("bool", Kind.BOOL, 1, np.bool_)
i8, i16, i32, i64 = (Type(f"i{n}", Kind.SIGNED, n, f"int{n}") for n in (8, 16, 32, 64))
u8, u16, u32, u64 = (Type(f"u{n}", Kind.UNSIGNED, n, f"uint{n}") for n in (8, 16, 32, 64))
f16, f32, f64 = (Type(f"f{n}", Kind.FLOAT, n, f"float{n}") for n in (16, 32, 64))
bf16 = Type("bf16", Kind.FLOAT, 16, ml_dtypes.bfloat16)
f8e4m3fn = Type("f8e4m3fn", Kind.FLOAT, 8, ml_dtypes.float8_e4m3fn)
f8e5m2 = Type("f8e5m2", Kind.FLOAT, 8, ml_dtypes.float8_e5m2)
f8e8m0fnu = Type("f8e8m0fnu", Kind.FLOAT, 8, ml_dtypes.float8_e8m0fnu)
f6e2m3fn = Type("f6e2m3fn", Kind.FLOAT, 6, ml_dtypes.float6_e2m3fn)
f6e3m2fn = Type("f6e3m2fn", Kind.FLOAT, 6, ml_dtypes.float6_e3m2fn)
f4e2m1fn = Type("f4e2m1fn", Kind.FLOAT, 4, ml_dtypes.float4_e2m1fn)

literal = Type("literal", Kind.LITERAL, 0, object)
"""The type of an exact Python number, until the `constants` pass gives it a real one."""

INTEGERS = (i8, i16, i32, i64, u8, u16, u32, u64)
HALF_FLOATS = (f16, bf16)
SMALL_FLOATS = (f8e4m3fn, f8e5m2, f8e8m0fnu, f6e2m3fn, f6e3m2fn, f4e2m1fn)
SCALARS = (boolean, *INTEGERS, *HALF_FLOATS, f32, f64, *SMALL_FLOATS)

BY_DTYPE = {scalar.dtype: scalar for scalar in SCALARS}
_BY_NAME = {scalar.name: scalar for scalar in (*SCALARS, literal)}


def named(name: str, lanes: int | None = None) -> Type:
    return _BY_NAME[name] if lanes is None else _BY_NAME[name].vector(lanes)


def integer(bits: int, *, signed: bool) -> Type:
    return _BY_NAME[f"{'i' if signed else 'u'}{bits}"]
