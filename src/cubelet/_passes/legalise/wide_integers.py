"""Splits 64-bit integers into pairs of u32 words, for a target that lacks the wide types.

An operation is computed by the `split` rule in its table entry, or word by word, or by a function
of `_mathlib/word_pairs.py`.
"""

from __future__ import annotations

from collections.abc import Container

from cubelet._ir import ops, types
from cubelet._ir.builder import Builder, constant
from cubelet._ir.nodes import Constant, Kernel, Op, Value
from cubelet._ir.opcode import Opcode, Role
from cubelet._ir.types import Type
from cubelet._passes.legalise.expansion import Rule, expand_from_table, rewrite_fully
from cubelet._passes.legalise.inline_math import Library, call_for_all
from cubelet._passes.legalise.integers import DIVISIONS, lower_division
from cubelet._passes.legalise.splitting import Splitter
from cubelet._passes.optimise.simplify import simplify

_WORD_BY_WORD = {ops.and_, ops.or_, ops.xor, ops.not_, ops.select}
_WORD_BY_WORD |= {ops.vector, ops.splat, ops.extract, ops.insert, ops.shuffle}


def split_wide_integers(kernel: Kernel, library: Library) -> None:
    """Remove every 64-bit integer from the kernel."""

    def simpler_form(op: Op) -> Rule | None:
        if not op.code.per_lane or not _is_wide(op.result.type) or op.code.split:
            return None
        return lower_division if op.code in DIVISIONS else expand_from_table(op)

    if rewrite_fully(kernel, simpler_form):
        simplify(kernel)  # so that a quotient and its remainder share one long division
    _WordSplitter(kernel, library).run()


def split_operations(kernel: Kernel, codes: Container[Opcode]) -> None:
    """For a target that has 64-bit integers, but has these operations only for 32 bits."""

    def in_words(builder: Builder, op: Op) -> Value:
        assert op.code.split is not None
        emit, type, words = builder.emit, op.result.type, []
        for value in op.operands:
            words += [value, emit(ops.shift_right, value, 32)]
        parts = op.code.split(emit, *(builder.cast(word, types.u32) for word in words))
        low, high = (builder.cast(part, type) for part in parts)
        return emit(ops.or_, low, emit(ops.shift_left, high, 32))

    def rule_for(op: Op) -> Rule | None:
        if op.code not in codes or not _is_wide(op.result.type):
            return None
        return in_words if op.code.split else expand_from_table(op)

    rewrite_fully(kernel, rule_for)


def _is_wide(type: Type) -> bool:
    return type.is_integer and type.bits == 64


class _WordSplitter(Splitter):
    def __init__(self, kernel: Kernel, library: Library) -> None:
        super().__init__(kernel)
        self.library = library

    def is_wide(self, type: Type) -> bool:
        return _is_wide(type)

    def part_types(self, type: Type) -> list[Type]:
        """Those of the low word and the high word."""
        return [type.of(types.u32)] * 2

    def constant_parts(self, value: Constant) -> list[Value]:
        type = value.type.of(types.u32)
        if isinstance(value.value, tuple):
            return [Constant(tuple(type.wrap(n >> k) for n in value.value), type) for k in (0, 32)]
        return [constant(value.value >> shift, type) for shift in (0, 32)]

    def extended(self, value: Value) -> list[Value]:
        """The words of any integer or bool, made 64 bits wide."""
        if _is_wide(value.type):
            return self.parts(value)
        low = self.builder.cast(value, types.u32)
        if not value.type.is_signed:
            return [low, constant(0, low.type)]
        return [low, self.builder.cast(self.builder.emit(ops.shift_right, value, 31), types.u32)]

    def narrowed(self, value: Value) -> Value:
        """A shift count or a lane number as a u32, which stays out of range if it was."""
        if not _is_wide(value.type):
            return value
        (low, high), emit = self.parts(value), self.builder.emit
        return emit(ops.select, emit(ops.eq, high, 0), low, types.u32.maximum)

    def convert(self, op: Op) -> list[Value]:
        builder, (value,), type = self.builder, op.operands, op.result.type
        if value.type.is_float:
            single = builder.cast(value, types.f32)
            return call_for_all(builder, self.library, f"from_float {type.scalar}", [single])
        words = self.extended(value)
        if type.is_float:
            return call_for_all(builder, self.library, f"to_float {value.type.scalar}", words)
        if type.is_bool:
            return [builder.cast(builder.emit(ops.or_, *words), type)]
        return words if _is_wide(type) else [builder.cast(words[0], type)]

    def compute(self, op: Op) -> list[Value]:
        code, type = op.code, op.result.type
        if code in (ops.cast, ops.reinterpret):
            return self.convert(op)
        if code not in _WORD_BY_WORD and _is_wide(own := op.operands[0].type):
            words = [word for operand in op.operands for word in self.extended(operand)]
            if code.split:
                return list(code.split(self.builder.emit, *words))
            return call_for_all(self.builder, self.library, f"{code} {own.scalar}", words)
        given = [
            self.parts(operand)
            if _is_wide(type) and code.role(place) is not Role.INDEX
            else [self.narrowed(operand)]
            for place, operand in enumerate(op.operands)
        ]
        parts = self.part_types(type) if _is_wide(type) else [type]
        return [
            self.builder.emit(
                code, *(each[k % len(each)] for each in given), type=part, detail=op.detail
            )
            for k, part in enumerate(parts)
        ]
