"""A digest of IR, for the cache's key. It walks every field of every object, so omits nothing."""

from __future__ import annotations

import functools
import hashlib
import marshal
from collections.abc import Callable
from enum import Enum
from operator import attrgetter
from typing import Any

import numpy as np

from cubelet._ir.opcode import Opcode
from cubelet._ir.types import Type

_PLAIN = frozenset({type(None), bool, int, float, str, bytes})
_MARSHAL_VERSION = 2
"""The last whose bytes depend only on values, and not on which objects are shared."""


def fingerprint(*roots: object) -> bytes:
    """Objects are numbered as they are met, so the digest also tells which are the same one."""
    objects: list[object] = []
    known: dict[int, object] = {}  # by `id`, for objects that outlive this call

    def spell(value: Any) -> Any:
        kind = type(value)
        if kind in _PLAIN:
            return value
        if (found := known.get(id(value))) is not None:
            return found
        if isinstance(value, (list, tuple)):
            return list(map(spell, value))
        if kind is Type or kind is Opcode:
            return known.setdefault(id(value), (kind.__name__, value.name))
        if isinstance(value, (np.generic, int, float, str, Enum)):
            return _spell_atom(value)
        objects.append(value)
        return known.setdefault(id(value), (len(objects),))

    digest = hashlib.sha256(marshal.dumps(spell(roots), _MARSHAL_VERSION))
    for each in objects:  # which grows meanwhile
        kind: type = type(each)
        fields = list(map(spell, _reader(kind)(each)))
        digest.update(marshal.dumps(fields, _MARSHAL_VERSION))
    return digest.digest()


def _spell_atom(value: Any) -> object:
    if isinstance(value, np.generic):
        return value.dtype.name, value.tobytes()
    if isinstance(value, int | float | str):  # a user's subclass, such as an `IntEnum`
        return type(value).__name__, value.__getnewargs__()
    return type(value).__name__, value.name


@functools.cache
def _reader(kind: type) -> Callable[[Any], tuple[Any, ...]]:
    """Gives the name of an object's class, and then its fields."""
    bases = kind.__mro__[:-1]
    if not all("__slots__" in vars(base) for base in bases):
        raise TypeError(f"The IR holds a {kind.__name__}, whose contents are not all in slots.")
    names = [name for base in bases for name in vars(base)["__slots__"]]
    return attrgetter("__class__.__name__", *names) if names else lambda _: (kind.__name__,)
