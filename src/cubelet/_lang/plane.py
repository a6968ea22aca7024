# mypy: disable-error-code="empty-body"
"""Operations among the units of a plane that reach the call in the same branch and iteration."""

from __future__ import annotations

from typing import Any

from cubelet._lang.host import kernel_only


@kernel_only
def sum(value: Any) -> Any:
    """The total of the units' values."""


@kernel_only
def prod(value: Any) -> Any:
    """The product of the units' values."""


@kernel_only
def min(value: Any) -> Any:
    """The least of the units' values, or NaN if any is."""


@kernel_only
def max(value: Any) -> Any:
    """The greatest of the units' values, or NaN if any is."""


@kernel_only
def all(flag: Any) -> bool:
    """Whether every unit's flag is true."""


@kernel_only
def any(flag: Any) -> bool:
    """Whether some unit's flag is true."""


@kernel_only
def ballot(flag: Any) -> Any:
    """A u64 with a bit set for each unit whose flag is true."""


@kernel_only
def ballot32(flag: Any) -> Any:
    """`ballot` as a u32, for planes of up to 32 units."""


@kernel_only
def elect() -> bool:
    """True in the lowest unit only."""


@kernel_only
def broadcast(value: Any, source: int = 0) -> Any:
    """The value of the unit at position `source`, or the caller's own if that is absent."""


@kernel_only
def shuffle(value: Any, source: int) -> Any:
    """`broadcast`, with a `source` that may differ between units."""


@kernel_only
def shuffle_xor(value: Any, mask: int) -> Any:
    """The value of the unit at this one's position xor `mask`."""


@kernel_only
def shuffle_up(value: Any, delta: int) -> Any:
    """The value of the unit `delta` positions below this one."""


@kernel_only
def shuffle_down(value: Any, delta: int) -> Any:
    """The value of the unit `delta` positions above this one."""


@kernel_only
def inclusive_sum(value: Any) -> Any:
    """The total of this unit's value and those below it."""


@kernel_only
def exclusive_sum(value: Any) -> Any:
    """The total of the values below this unit; 0 in the lowest."""


@kernel_only
def inclusive_prod(value: Any) -> Any:
    """The product of this unit's value and those below it."""


@kernel_only
def exclusive_prod(value: Any) -> Any:
    """The product of the values below this unit; 1 in the lowest."""
