"""Float arithmetic with one right answer, for devices that may regroup, fuse or flush it.

A *tame* float is a multiple of 0.5 up to 7.5 in size. The product of two plus a third is exact even
in bf16, and `tamed` brings it back. Only the sign of a zero may differ, and nothing reads it.
"""

from __future__ import annotations

from fuzz import values
from fuzz.scope import Scope, Type

LITERALS = (0.0, 1.0, -1.0, 0.5, 2.0, 3.0, -2.5, 7.5)


def tamed(scope: Scope, type: Type, text: str, most: int = 7) -> str:
    """Tames any float but a NaN, in a kernel that needs it. A subnormal gives 0, flushed or not."""
    if not (scope.program.is_tame and type.is_float):
        return text
    return f"cb.clamp(cb.trunc({text}), -{most}, {most})"


def reducible(scope: Scope, type: Type, text: str, reduction: str) -> str:
    """So small that 64 of them have an exact sum or product."""
    if reduction in ("min", "max"):
        return text
    return tamed(scope, type, text, 3 if reduction.endswith("sum") else 1)


def assignment(scope: Scope, type: Type, place: str, symbol: str, text: str) -> str:
    if symbol == "=" or not (scope.program.is_tame and type.is_float):
        return f"{place} {symbol} {text}"
    return f"{place} = {tamed(scope, type, f'{place} {symbol[0]} {text}')}"


def arithmetic(scope: Scope, type: Type, depth: int) -> str:
    def operand() -> str:
        return values.value(scope, type, depth)

    def call(names: tuple[str, ...], count: int, module: str = "cb.") -> str:
        return f"{module}{scope.pick(names)}({', '.join(operand() for _ in range(count))})"

    def rounded(text: str) -> str:
        return f"cb.clamp(cb.{scope.pick(('floor', 'ceil', 'trunc', 'rint'))}({text}), -7.5, 7.5)"

    return scope.one_of(
        (3, lambda: f"cb.clamp({operand()} {scope.pick('+-')} {operand()}, -7.5, 7.5)"),
        (2, lambda: rounded(f"{operand()} * {operand()}")),
        (1, lambda: rounded(f"{operand()} * {operand()} {scope.pick('+-')} {operand()}")),
        (0.5, lambda: rounded(call(("fma",), 3))),
        (2, lambda: f"{scope.pick(('-', 'abs'))}({operand()})"),
        (not type.lanes, lambda: call(("min", "max"), 2, "")),
        (2, lambda: call(("minimum", "maximum", "fmin", "fmax"), 2)),
        (0.5, lambda: call(("clamp",), 3)),
        (0.5, lambda: f"cb.copysign({operand()}, {operand()} + 0.25)"),
    )


def scaled_integer(scope: Scope, type: Type, depth: int) -> str:
    """A conversion that fills the integer's upper bits, or saturates."""
    source = values.value(scope, Type("f32", type.lanes), depth)
    return f"{type}({source} * {2.0 ** (type.bits - scope.between(1, 5))})"


def reinterpreted(scope: Scope, source: Type, type: Type, depth: int) -> str:
    if type.is_float:
        source = Type(f"u{source.bits}", source.lanes)
    text = values.value(scope, source, depth)
    if source.is_float:
        text = f"{source}({text} + 0.25)"  # which is no zero
    elif type.is_float:  # with this bit clear in each byte, no exponent is a NaN's
        text = f"{text} & 0x{'EF' * (source.bits // 8)}"
    return tamed(scope, type, f"cb.reinterpret({text}, {type})")
