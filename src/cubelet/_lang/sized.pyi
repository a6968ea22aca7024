# In a kernel a literal, an element or a vector may stand wherever a `cb.f32` does. No class can say
# that, so each type is an `Any` that can also be called, which `typing.Any` cannot. mypy takes
# `_Number`'s first definition; pyright skips that, and applies the decorator of the second.
from typing import Any, TypeAlias

if False:
    _Number: Any

def _erased(kind: type) -> Any: ...

@_erased
class _Number: ...  # type: ignore[no-redef]

i8: TypeAlias = _Number
"""An 8-bit signed integer, which wraps."""
i16: TypeAlias = _Number
"""A 16-bit signed integer, which wraps."""
i32: TypeAlias = _Number
"""A 32-bit signed integer, which wraps."""
i64: TypeAlias = _Number
"""A 64-bit signed integer, which wraps."""
u8: TypeAlias = _Number
"""An 8-bit unsigned integer, which wraps."""
u16: TypeAlias = _Number
"""A 16-bit unsigned integer, which wraps."""
u32: TypeAlias = _Number
"""A 32-bit unsigned integer, which wraps."""
u64: TypeAlias = _Number
"""A 64-bit unsigned integer, which wraps."""
f16: TypeAlias = _Number
"""An IEEE 754 half: 5 exponent bits and 10 of mantissa."""
bf16: TypeAlias = _Number
"""A bfloat16: the exponent of f32, with 7 bits of mantissa."""
f32: TypeAlias = _Number
"""An IEEE 754 single."""
f64: TypeAlias = _Number
"""An IEEE 754 double."""
f8e4m3fn: TypeAlias = _Number
"""An 8-bit float up to 448, with NaN and no infinity. It computes as f32."""
f8e5m2: TypeAlias = _Number
"""An 8-bit float up to 57344, with NaN and infinity. It computes as f32."""
f8e8m0fnu: TypeAlias = _Number
"""An 8-bit power of two, or NaN. It computes as f32."""
f6e2m3fn: TypeAlias = _Number
"""A 6-bit float up to 7.5, one to a byte. It computes as f32."""
f6e3m2fn: TypeAlias = _Number
"""A 6-bit float up to 28, one to a byte. It computes as f32."""
f4e2m1fn: TypeAlias = _Number
"""A 4-bit float up to 6, one to a byte. It computes as f32."""
