"""Everything outside a kernel that its translation read, so that a launch can see a change."""

from __future__ import annotations

from collections.abc import Mapping
from types import CellType
from typing import Any, NamedTuple

import numpy as np

ABSENT: Any = object()
"""The value of a `KeyRead` that found nothing, as when a name turns out to be a builtin."""


class KeyRead(NamedTuple):
    mapping: Mapping[str, Any]
    key: str
    value: object

    def current(self) -> object:
        return self.mapping.get(self.key, ABSENT)


class CellRead(NamedTuple):
    cell: CellType
    value: object

    def current(self) -> object:
        try:
            return self.cell.cell_contents
        except ValueError:
            return ABSENT


class AttributeRead(NamedTuple):
    owner: object
    attribute: str
    value: object

    def current(self) -> object:
        return getattr(self.owner, self.attribute, ABSENT)


class ComputedRead(NamedTuple):
    """An attribute that each read makes afresh, so that only its contents can be compared."""

    owner: object
    attribute: str
    value: object

    def current(self) -> object:
        now = getattr(self.owner, self.attribute, ABSENT)
        return self.value if _alike(now, self.value) else now


def _alike(a: object, b: object) -> bool:
    if a is b or type(a) is not type(b):
        return a is b
    if isinstance(a, tuple) and isinstance(b, tuple):
        return len(a) == len(b) and all(map(_alike, a, b))
    # Other new objects have nothing to compare.
    return not isinstance(a, float | np.generic | int | str) or repr(a) == repr(b)


Read = KeyRead | CellRead | AttributeRead | ComputedRead


class Captures:
    def __init__(self) -> None:
        self.reads: list[Read] = []
        self._seen: set[tuple[int, str]] = set()

    def unchanged(self) -> bool:
        """Whether every read would give the very same object again."""
        return all(read.current() is read.value for read in self.reads)

    def key(self, mapping: Mapping[str, Any], key: str) -> Any:
        return self._record(KeyRead(mapping, key, mapping.get(key, ABSENT)), key)

    def cell(self, cell: CellType) -> Any:
        return self._record(CellRead(cell, CellRead(cell, None).current()), "")

    def attribute(self, owner: object, name: str) -> Any:
        value = getattr(owner, name, ABSENT)
        if value is not getattr(owner, name, ABSENT):
            if callable(value):  # a bound method
                return value
            return self._record(ComputedRead(owner, name, value), name)
        return self._record(AttributeRead(owner, name, value), name)

    def _record(self, read: Read, name: str) -> Any:
        if (id(read[0]), name) not in self._seen:
            self._seen.add((id(read[0]), name))
            self.reads.append(read)
        return read.value
