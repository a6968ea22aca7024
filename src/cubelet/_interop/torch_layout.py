"""Finds where PyTorch's C++ objects keep a storage's address and size, for launch tables.

Asking Python for those would add a third to a launch. No position is assumed: each is found by
looking for the value that PyTorch itself reports.
"""

from __future__ import annotations

import ctypes
import functools
import sys
from collections.abc import Callable
from typing import Any

from cubelet._devices.launch_tables.builder import StoragePath
from cubelet._devices.view import HOST

_WORDS = 8
"""How far into a C++ object to look. `TensorImpl` and `StorageImpl` are both longer."""


def storage_path(tensor: Any, inner_of: Callable[[Any], int]) -> StoragePath | None:
    """The way from any tensor to its storage's fields, or None if this example shows none.

    `inner_of` gives the address of the C++ object behind a tensor or a storage.
    """
    storage, words = tensor.untyped_storage(), type(tensor).__basicsize__ // 8
    try:
        path = StoragePath(
            _words_at(id(tensor), min(words, _WORDS)).index(inner_of(tensor)),
            _words_at(inner_of(tensor)).index(inner_of(storage)),
            *_storage_fields(inner_of),
        )
    except (AttributeError, ValueError):
        return None
    fields = _words_at(inner_of(storage))
    found = fields[path.address], fields[path.size]
    return path if found == (storage.data_ptr(), storage.nbytes()) else None


@functools.cache
def _storage_fields(inner_of: Callable[[Any], int]) -> tuple[int, int]:
    # A slice of a storage has an address that differs from that of its allocation.
    sample = sys.modules["torch"].UntypedStorage(1237, device=HOST)[8:]
    fields = _words_at(inner_of(sample))
    return fields.index(sample.data_ptr()), fields.index(sample.nbytes())


def _words_at(address: int, count: int = _WORDS) -> list[int]:
    return list((ctypes.c_uint64 * count).from_address(address))
