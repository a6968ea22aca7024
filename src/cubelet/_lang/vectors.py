# mypy: disable-error-code="empty-body"
"""Values of 1 to 64 lanes. Operators, casts and math apply to each lane."""

from __future__ import annotations

from typing import Any

from cubelet._lang.host import kernel_only


@kernel_only
def vector(*lanes: Any) -> Any:
    """The vector of these scalars, promoted to one type."""


@kernel_only
def splat(value: Any, width: int) -> Any:
    """The vector with `value` in each of its `width` lanes."""


@kernel_only
def dot(a: Any, b: Any) -> Any:
    """The sum of the lanes' products."""


@kernel_only
def magnitude(v: Any) -> Any:
    """`sqrt(dot(v, v))`."""


@kernel_only
def normalize(v: Any) -> Any:
    """`v / magnitude(v)`."""
