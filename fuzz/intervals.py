"""Arithmetic on `int` expressions that keeps track of their bounds."""

from __future__ import annotations

import operator

from fuzz.scope import Int

INT_MAX = 2**31 - 1
# Each has its extremes at the corners of its operands' intervals.
_MONOTONIC = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "//": operator.floordiv,
    ">>": operator.rshift,
    "<<": operator.lshift,
    "min": min,
    "max": max,
}


def literal(number: int) -> Int:
    return Int(str(number) if number >= 0 else f"({number})", number, number)


def combine(left: Int, symbol: str, right: Int | int) -> Int:
    """`left` alone if the result might overflow. A divisor's interval must exclude 0."""
    right = literal(right) if isinstance(right, int) else right
    if symbol == "%":
        low, high = (0, right.high - 1) if right.low > 0 else (right.low + 1, 0)
    elif symbol == "&" and right.low >= 0:
        low, high = 0, right.high
    elif symbol in ("&", "|", "^"):
        power = 1 << max(map(abs, (*left[1:], *right[1:]))).bit_length()
        low, high = -power if min(left.low, right.low) < 0 else 0, power - 1
    else:
        corners = [_MONOTONIC[symbol](a, b) for a in left[1:] for b in right[1:]]
        low, high = min(corners), max(corners)
    if max(-low, high) > INT_MAX:
        return left
    text = f"{symbol}({left}, {right})" if symbol.isalpha() else f"({left} {symbol} {right})"
    return Int(text, low, high)
