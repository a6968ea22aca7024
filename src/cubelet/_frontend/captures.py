"""Everything outside a kernel that its translation read, so that a launch can see a change."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from types import CellType, FunctionType, MethodType
from typing import Any, NamedTuple

import numpy as np

ABSENT: Any = object()
"""The value of a `KeyRead` that found nothing, as when a name turns out to be a builtin."""
_COMPARED_DEPTH = 8
"""Objects that are made afresh may hold themselves."""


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


class KeysRead(NamedTuple):
    """Which keys a mapping has."""

    mapping: Mapping[Any, Any]
    value: tuple[object, ...]

    def current(self) -> object:
        now = tuple(self.mapping)
        return self.value if now == self.value else now


def _alike(a: Any, b: Any, depth: int = _COMPARED_DEPTH) -> bool:
    if a is b or type(a) is not type(b):
        return a is b
    if isinstance(a, float | np.generic | int | str):
        return repr(a) == repr(b)
    if isinstance(a, MethodType):
        return bool(a == b)
    if not depth:
        return True
    first, second = _contents(a), _contents(b)
    return len(first) == len(second) and all(
        _alike(*pair, depth - 1) for pair in zip(first, second, strict=True)
    )


def _contents(value: object) -> Sequence[object]:
    if isinstance(value, tuple | list):
        return value
    named = value if isinstance(value, dict) else getattr(value, "__dict__", {})
    return (*named, *named.values())


Read = KeyRead | KeysRead | CellRead | AttributeRead | ComputedRead


def is_built_in(owner: object) -> bool:
    """The parts of the language that are written in it never change, and would slow each launch."""
    if type(owner) is dict:
        module = owner.get("__name__")
    else:
        module = owner.__module__ if isinstance(owner, type | FunctionType) else None
    return isinstance(module, str) and module.startswith("cubelet._matrix")


class Captures:
    def __init__(self) -> None:
        self.reads: list[Read] = []
        self._seen: set[tuple[int, str]] = set()

    def unchanged(self) -> bool:
        """Whether every read would give the very same object again."""
        return all(read.current() is read.value for read in self.reads)

    def key(self, mapping: Mapping[str, Any], key: str) -> Any:
        return self._record(KeyRead(mapping, key, mapping.get(key, ABSENT)), key)

    def items(self, mapping: Mapping[Any, Any]) -> None:
        self.reads.append(KeysRead(mapping, tuple(mapping)))
        for key in mapping:
            self.key(mapping, key)

    def cell(self, cell: CellType) -> Any:
        return self._record(CellRead(cell, CellRead(cell, None).current()), "")

    def attribute(self, owner: object, name: str) -> Any:
        value = getattr(owner, name, ABSENT)
        if value is not getattr(owner, name, ABSENT):
            if callable(value) and not isinstance(value, MethodType):  # a built-in method
                return value
            return self._record(ComputedRead(owner, name, value), name)
        return self._record(AttributeRead(owner, name, value), name)

    def _record(self, read: Read, name: str) -> Any:
        if (id(read[0]), name) not in self._seen and not is_built_in(read[0]):
            self._seen.add((id(read[0]), name))
            self.reads.append(read)
        return read.value
