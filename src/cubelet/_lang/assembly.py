# mypy: disable-error-code="empty-body"
"""The escape to PTX."""

from __future__ import annotations

from typing import Any

from cubelet._lang.host import kernel_only


@kernel_only
def ptx(text: str, /, *operands: Any, result: Any = None, pure: bool = False) -> Any:
    """Inline PTX, for a kernel that has tested `cb.target().kind == "cuda"`.

    `result` is a dtype or a tuple of them. In `text`, `$0`, `$1` and so on are the results and
    then the operands. An array stands for the address of its first element. Unless `pure`, the
    instruction stays where it is, and may read and write any array that it was given.
    """
