# mypy: disable-error-code="empty-body"
"""Relaxed atomics on global and shared arrays of 16 bits and up. Each gives the old value."""

from __future__ import annotations

from typing import Any

from cubelet._lang.host import kernel_only

Index = int | tuple[int, ...]


@kernel_only
def add(array: Any, index: Index, value: Any) -> Any:
    """Add `value` to the element."""


@kernel_only
def sub(array: Any, index: Index, value: Any) -> Any:
    """Subtract `value` from the element."""


@kernel_only
def min(array: Any, index: Index, value: Any) -> Any:
    """Keep the lesser of the element and `value`; NaN wins."""


@kernel_only
def max(array: Any, index: Index, value: Any) -> Any:
    """Keep the greater of the element and `value`; NaN wins."""


@kernel_only
def and_(array: Any, index: Index, value: Any) -> Any:
    """Clear the element's bits that are clear in `value`."""


@kernel_only
def or_(array: Any, index: Index, value: Any) -> Any:
    """Set the element's bits that are set in `value`."""


@kernel_only
def xor(array: Any, index: Index, value: Any) -> Any:
    """Flip the element's bits that are set in `value`."""


@kernel_only
def exchange(array: Any, index: Index, value: Any) -> Any:
    """Replace the element with `value`."""


@kernel_only
def compare_exchange(array: Any, index: Index, expected: Any, desired: Any) -> Any:
    """Replace the element with `desired` if it has the bits of `expected`."""


@kernel_only
def load(array: Any, index: Index) -> Any:
    """Read the element."""


@kernel_only
def store(array: Any, index: Index, value: Any) -> None:
    """Write the element."""
