"""`Opcode`, one entry of the operation table in `ops.py`, and the terms that describe an entry."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from enum import Enum, auto
from types import NoneType, UnionType
from typing import Any

from cubelet._ir import types
from cubelet._ir.nodes import Value
from cubelet._ir.types import Kind, Type
from cubelet._records import dataclass


class Role(Enum):
    """The type that an operand or a result has."""

    SAME = auto()
    """The operation's own type, which all its `SAME` positions share."""
    LANE = auto()
    """The scalar of the operation's own type."""
    TEST = auto()
    """A bool for each lane of the operation's own type. An operand may also be a single bool."""
    BOOL = auto()
    INDEX = auto()
    """An integer scalar. A bare number in this position becomes an `int`."""
    ELEMENT = auto()
    """The element type of the operation's buffer, or a vector of it."""
    OWN = auto()
    """Any type. For a result, the caller of the builder must name it."""
    FLOW = auto()
    """The type of the parameter or result that the operand flows into."""


class Effect(Enum):
    """What an operation does besides giving results, which limits how passes may move it."""

    NONE = auto()
    """Never fails and depends only on its operands, so it may be moved, merged or dropped."""
    READ = auto()
    """Reads its buffer."""
    WRITE = auto()
    """Changes its buffer."""
    REPORT = auto()
    """Is kept in order for its own sake, as a message to the host is, but changes no buffer."""
    CONVERGENT = auto()
    """Depends on which units reach it together, so it may be dropped but not moved."""
    ORDER = auto()
    """Makes other units' writes visible."""
    CONTROL = auto()
    """Holds regions, or ends one."""


@dataclass(frozen=True, eq=False, slots=True)
class Opcode:
    """All that the compiler knows about one kind of operation, apart from how targets spell it."""

    name: str
    roles: tuple[Role, ...]
    result: Role | None
    effect: Effect = Effect.NONE
    kinds: frozenset[Kind] | None = None
    """The kinds that the operation's own type may have, or None for any."""
    rest: Role | None = None
    """The role of any number of further operands."""
    evaluate: Callable[..., Any] | None = None
    """`evaluate(result type, *NumPy operands)`: the exact meaning of a per-lane operation."""
    per_lane: bool = False
    """Whether each lane of the result depends only on the same lane of the operands."""
    commutes: bool = False
    detail: type | UnionType = NoneType
    """The type of `Op.detail`, the operation's compile-time attribute. The verifier checks it."""
    evaluate_vector: Callable[..., Any] | None = None
    """`evaluate_vector(op, *NumPy operands)`: the exact meaning of one that is not per-lane."""

    # Three optional rules for legalisation. Each builds IR with `emit`, which is `Builder.emit`.
    widen: Callable[..., Value] | None = None
    """`widen(emit, narrow type, *operands)` computes an 8- or 16-bit result in 32 bits.

    The operands come extended by their signedness, and the result must be extended likewise.
    """
    split: Callable[..., tuple[Value, Value]] | None = None
    """`split(emit, *words)` computes a 64-bit result in u32 words, always the low word first."""
    expand: Callable[..., Value] | None = None
    """`expand(emit, *operands)` computes the result with simpler operations.

    A target gets this where its emitter has no rule for the operation. It also stands in for a
    missing `widen` or `split`.
    """

    def role(self, position: int) -> Role:
        role = self.roles[position] if position < len(self.roles) else self.rest
        if role is None:
            raise TypeError(f"{self.name} takes {len(self.roles)} operands")
        return role

    def own_type(self, operands: Sequence[object], result: Type | None) -> Type | None:
        """The type of the `SAME` positions, from the result or any operand that has one."""
        if result is not None and self.result is Role.SAME:
            return result
        for position, operand in enumerate(operands):
            typed = isinstance(operand, Value) and operand.type is not types.literal
            if typed and self.role(position) is Role.SAME:
                assert isinstance(operand, Value)
                return operand.type
        return None

    def apply(self, type: Type, *operands: Any) -> Any:
        """The exact result of a per-lane operation on NumPy operands."""
        assert self.evaluate is not None, f"{self.name} has no exact meaning"
        return self.evaluate(type, *operands)

    def __repr__(self) -> str:
        return self.name
