"""The details of inline assembly, and of the descriptors through which a copy engine reads."""

from __future__ import annotations

from typing import ClassVar

from cubelet._records import dataclass


@dataclass(frozen=True, slots=True)
class Assembly:
    """A target subclasses this for the statements that its own passes must recognise."""

    text: str
    """In it, `$0`, `$1` and so on are the results and then the operands."""
    updated: int = 0
    """This many first operands are also the first results, and are numbered only as those."""

    @property
    def statement(self) -> str:
        """All that the emitter writes."""
        return self.text


@dataclass(frozen=True, slots=True)
class TensorMap:
    """How the copy engine is to read an argument. The host fills it in from a launch's slots."""

    MOST_AXES: ClassVar[int] = 5
    LONGEST_BOX_SIDE: ClassVar[int] = 256

    address_slot: int
    length_slots: tuple[int, ...]
    """In order from the innermost axis, whose stride is one element."""
    stride_slots: tuple[int, ...]
    """Those of the other axes."""
    element_size: int
    box: tuple[int, ...]
    """The lengths of what one instruction copies."""
    swizzle_bytes: int
