"""The details of the operations that only CUDA has."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto

WITH_COPIER = "with the copier"
"""The detail of a `sync_cube` that whoever starts TMA's copies must take part in."""


class Purpose(Enum):
    """The statements that passes know."""

    OTHER = auto()
    PRODUCT = auto()
    """Of a warpgroup, ending in the wait for it."""
    RELEASE = auto()
    """Gives a pipeline's last stage back to the copier."""
    LATE_WAIT = auto()


@dataclass(frozen=True, slots=True)
class Assembly:
    text: str
    """PTX, in which `$0` and so on are the results and then the operands."""
    updated: int = 0
    """This many first operands are also the first results, and are numbered only as those."""
    purpose: Purpose = Purpose.OTHER


@dataclass(frozen=True, slots=True)
class TensorMap:
    """How the copy engine is to read an argument. The host fills it in from a launch's slots."""

    address_slot: int
    length_slots: tuple[int, ...]
    """From the innermost axis, whose stride is one element."""
    stride_slots: tuple[int, ...]
    """Of the other axes."""
    element_size: int
    box: tuple[int, ...]
    swizzle_bytes: int
