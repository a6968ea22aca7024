"""Rewrites valid PTX that NVIDIA's assembler (seen in CUDA 13.0) compiles wrongly.

This is done on the text because LLVM makes these instructions from many different sources.
"""

from __future__ import annotations

import re

_REPAIRS = (
    # The assembler takes a 16-bit negation not to wrap, so -(-32768) widens to +32768.
    (
        re.compile(r"\b(neg|abs)\.s16\s+(%\w+), (%\w+);"),
        r"{ .reg .b32 %wide; cvt.s32.s16 %wide, \3; \1.s32 %wide, %wide; cvt.u16.u32 \2, %wide; }",
    ),
    # A narrow store from a register that holds an f64 converts its value instead of its bits.
    (
        re.compile(r"\b(st[.\w]*\.b(?:8|16|32))\s+(\[[^]]+\]), (%rd\d+);"),
        r"{ .reg .b32 %low; cvt.u32.u64 %low, \3; \1 \2, %low; }",
    ),
)


def repair(ptx: str) -> str:
    for pattern, replacement in _REPAIRS:
        ptx = pattern.sub(replacement, ptx)
    return ptx
