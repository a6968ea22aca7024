"""The sized number types. `sized.pyi` has what type checkers see."""

from cubelet._lang.dtypes import Sized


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
