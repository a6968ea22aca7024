"""What the pools of all devices have in common."""

from __future__ import annotations


class Ledger:
    """Counts arrays' bytes. Finalizers subtract from `in_use` at any moment, so it has no lock."""

    def __init__(self) -> None:
        self.in_use = self.peak = self.allocations = 0

    def add(self, size: int) -> None:
        self.in_use += size
        self.allocations += 1
        if self.in_use > self.peak:
            self.peak = self.in_use


def size_class(size: int, smallest: int) -> int:
    """The capacity for a size. Eight classes to each doubling waste at most an eighth."""
    step = max(smallest, 1 << max(size.bit_length() - 4, 0))
    return -(-size // step) * step or smallest
