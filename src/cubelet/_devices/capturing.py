"""Whether this thread is inside `cb.capture`."""

from __future__ import annotations

from collections.abc import Callable
from contextvars import ContextVar

from cubelet._devices.view import View
from cubelet._errors import LaunchError

record_clear: ContextVar[Callable[[View], None] | None] = ContextVar(
    "cubelet.capture", default=None
)
"""Inside a capture, the function that adds the zeroing of an array to its graph."""


def is_capturing() -> bool:
    return record_clear.get() is not None


def refuse_in_capture(action: str) -> None:
    if record_clear.get() is not None:
        raise LaunchError(
            f"{action} is not possible inside cb.capture(), whose launches are only recorded. "
            "Move it out of the block."
        )
