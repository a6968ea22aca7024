"""Compares the iterations of a run, and classifies each operand for the loop that replaces them.

An operand is invariant, a constant that varies by iteration, or carried from an earlier iteration.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import field
from typing import NamedTuple

from cubelet._ir import copies, ops
from cubelet._ir.nodes import Constant, Op, Value
from cubelet._ir.opcode import Effect
from cubelet._passes.optimise.folding import identity
from cubelet._passes.optimise.reroll.runs import Copy
from cubelet._records import dataclass

MOST_DELAY = 4
"""How many iterations back a value may come from, as in a recurrence."""

Operand = tuple[Op, int]


class Carried(NamedTuple):
    """A loop-carried value. The first few iterations read `initial` instead."""

    slot: int
    initial: Sequence[Value]


@dataclass(slots=True)
class Match:
    """The first iteration serves as the loop's body. Operands not listed here never change."""

    made: list[list[Value]]
    """The values that each iteration defines. A value's position in its list is its *slot*."""
    inside: set[Op]
    varying: dict[Operand, list[Constant]] = field(default_factory=dict)
    carried: dict[Operand, Carried] = field(default_factory=dict)


class _Iteration:
    """`shape` is equal for iterations that differ only in their `inputs`."""

    def __init__(self, sequence: Copy) -> None:
        self.ops = list(copies.walk(sequence))
        self.shape: list[object] = []
        self.inputs: list[Operand] = []
        self.slots: dict[Value, int] = {}
        labels: dict[object, int] = {}
        shape, slots = self.shape, self.slots
        for op in self.ops:
            if op.code is ops.block or op.code in copies.MARKS:
                labels.setdefault(op.detail, len(labels))
            shape += op.code, op.flags, op.location, labels.get(op.detail, op.detail)
            for position, operand in enumerate(op.operands):
                shape.append(slots.get(operand, operand.type))
                if operand not in slots:
                    self.inputs.append((op, position))
            defined = op.results
            for region in op.regions:
                shape.append((len(region.parameters), len(region.ops)))
                defined = defined + region.parameters
            for value in defined:
                slots[value] = len(slots)
                shape.append((value.type,))


def match(run: Sequence[Copy]) -> Match | None:
    first = _Iteration(run[0])
    if not all(map(_may_repeat, first.ops)):
        return None
    iterations = [first]
    for sequence in run[1:]:
        iterations.append(_Iteration(sequence))
        if iterations[-1].shape != first.shape:
            return None
    found = Match([list(each.slots) for each in iterations], set())
    found.inside.update(op for each in iterations for op in each.ops)
    places = {
        value: (at, slot)
        for at, each in enumerate(iterations)
        for value, slot in each.slots.items()
    }
    for inputs in zip(*(each.inputs for each in iterations), strict=True):
        column = [op.operands[position] for op, position in inputs]
        if len(set(map(identity, column))) == 1:
            continue
        constants = [each for each in column if isinstance(each, Constant)]
        if len(constants) == len(column) and not column[0].type.is_vector:
            found.varying[inputs[0]] = constants
        elif carried := _carried(column, places):
            found.carried[inputs[0]] = carried
        else:
            return None
    return found


def _may_repeat(op: Op) -> bool:
    """Inline assembly may need constant operands, and convergent operations must not move."""
    is_convergent = op.code.effect in (Effect.CONVERGENT, Effect.ORDER)
    return not is_convergent and op.code is not ops.pure_assembly


def _carried(column: Sequence[Value], places: dict[Value, tuple[int, int]]) -> Carried | None:
    delay = next((at for at, value in enumerate(column) if value in places), 0)
    if not 0 < delay <= MOST_DELAY:
        return None
    _, slot = places[column[delay]]
    if all(places.get(value) == (at, slot) for at, value in enumerate(column[delay:])):
        return Carried(slot, column[:delay])
    return None
