"""A `dataclass` for the compiler's private classes, which is several times quicker to apply.

The standard one compiles up to six methods for each class, which added up to a tenth of a first
launch. This one compiles only `__init__`. `frozen` is left to the type checker to enforce, which
also makes instances quicker to create.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from operator import attrgetter
from typing import TYPE_CHECKING, Any

__all__ = ["dataclass"]

if TYPE_CHECKING:
    from dataclasses import dataclass
else:

    def dataclass(kind=None, /, **options):
        return _declare(kind, **options) if kind else lambda kind: _declare(kind, **options)


def _declare(
    kind: Any, *, frozen: bool = False, eq: bool = True, repr: bool = True, slots: bool = False
) -> Any:
    own = set(vars(kind))
    kind.__doc__ = kind.__doc__ or kind.__name__  # or a slow call of `inspect` would write one
    kind = dataclasses.dataclass(kind, eq=False, repr=False, slots=slots)
    if repr and "__repr__" not in own:
        kind.__repr__ = _describe
    if eq:
        assert own.isdisjoint(("__eq__", "__hash__"))
        key = _key([each.name for each in dataclasses.fields(kind) if each.compare])
        kind.__eq__ = lambda a, b: key(a) == key(b) if type(a) is type(b) else NotImplemented
        kind.__hash__ = (lambda self: hash(key(self))) if frozen else None
    return kind


def _key(names: list[str]) -> Callable[[Any], object]:
    """It always gives a tuple, whose comparison takes a field for equal to itself."""
    return attrgetter("__class__", *names) if names else type


def _describe(self: Any) -> str:
    shown = [each.name for each in dataclasses.fields(self) if each.repr]
    fields = ", ".join(f"{name}={getattr(self, name)!r}" for name in shown)
    return f"{type(self).__qualname__}({fields})"
