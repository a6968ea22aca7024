"""Dependence analysis: which of a unit's accesses are a known number of elements apart."""

from __future__ import annotations

from typing import NamedTuple

from cubelet._ir import ops
from cubelet._ir.nodes import Buffer, Constant, Op, Space, Value
from cubelet._ir.opcode import Effect

MOST_FIELDS = 32
"""The longest stride between units at which their rows are accessed together."""
_DEEPEST = 8
# Offsets wrap, so constants that differ by much more than this could name the same element.
_FARTHEST = 1 << 20

_Sum = tuple[dict[Value, int], int]
"""Values, each with its factor, and a constant."""


class Row(NamedTuple):
    """The elements of a buffer whose offsets differ from one sum of values by a constant."""

    buffer: Buffer
    terms: frozenset[tuple[Value, int]]


class Place(NamedTuple):
    row: Row
    displacement: int

    def may_be(self, other: Place) -> bool:
        if self.row == other.row:
            return self.displacement == other.displacement
        return self.row.buffer.alias_key == other.row.buffer.alias_key


def place_of(op: Op) -> Place | None:
    """The place of a load or store of one element of an argument or a table, or else None."""
    if op.code is not ops.load and op.code is not ops.store:
        return None
    buffer = op.buffer
    if buffer.space not in (Space.GLOBAL, Space.TABLE) or buffer.step != buffer.element.size:
        return None
    if op.accessed_type.is_vector:
        return None
    terms, amount = _as_sum(op.operands[0], _DEEPEST)
    if abs(amount) > _FARTHEST:
        terms, amount = {op.operands[0]: 1}, 0
    return Place(Row(buffer, frozenset(terms.items())), amount)


def _as_sum(value: Value, depth: int) -> _Sum:
    if isinstance(value, Constant):
        return {}, int(value.value)
    op = value.source
    if op is not None and depth:
        if op.code is ops.add or op.code is ops.sub:
            (terms, first), (others, second) = (_as_sum(each, depth - 1) for each in op.operands)
            sign = 1 if op.code is ops.add else -1
            for term, factor in others.items():
                terms[term] = terms.get(term, 0) + sign * factor
            return terms, first + sign * second
        if op.code is ops.mul and isinstance(op.operands[1], Constant):
            (terms, amount), scale = _as_sum(op.operands[0], depth - 1), int(op.operands[1].value)
            return {term: factor * scale for term, factor in terms.items()}, amount * scale
    return {value: 1}, 0


class Footprint(NamedTuple):
    """The alias keys of the buffers that some operations read, and of those that they write."""

    read: set[object]
    written: set[object]


def footprint(op: Op) -> Footprint | None:
    """What an operation and those in it access, or None if no access may move past it."""
    found = Footprint(set(), set())
    for each in (op, *(inner for region in op.regions for inner in region.walk())):
        effect = each.code.effect
        if effect is Effect.READ:
            found.read.add(each.buffer.alias_key)
        elif effect is Effect.WRITE:
            found.written.add(each.buffer.alias_key)
        elif effect is Effect.ORDER:
            return None
    return found
