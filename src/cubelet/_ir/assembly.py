"""The details of the operations that only CUDA has."""

from __future__ import annotations

from dataclasses import dataclass

WITH_COPIER = "with the copier"
"""The detail of a `sync_cube` that whoever starts TMA's copies must take part in."""


@dataclass(frozen=True, slots=True)
class Assembly:
    text: str
    """PTX, in which `$0` and so on are the results and then the operands."""
    updated: int = 0
    """This many first operands are also the first results, and are numbered only as those."""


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
