"""What a fork waits for. A lock that another thread held at the fork stays held in the child.

Only `compiling` is kept through the fork, which then takes Python's import lock and other
libraries' locks. A finalizer may run under any of those, so it must not wait for `compiling`.
"""

import logging  # noqa: F401 (see the end)
import os
import threading
from contextlib import AbstractContextManager

compiling = threading.RLock()
"""Held to compile anything, and to call LLVM, which takes one caller at a time."""

_importing: dict[int, AbstractContextManager[bool]] = {}
_entries = 0


def unforked() -> AbstractContextManager[bool]:
    """Held for an import on first use, which takes its module's lock. The block must not compile.

    Each thread has its own, or two could each wait for a module that the other imports.
    """
    global _entries
    _entries += 1
    return _importing.setdefault(threading.get_ident(), threading.RLock())


def _wait_for_imports() -> None:
    seen = None
    while seen != _entries:  # one thread may begin while we wait for another
        seen = _entries
        for lock in list(_importing.values()):
            with lock:
                pass


# The latest hook runs first. After `logging`'s, ours would wait for threads that cannot log.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_wait_for_imports, after_in_child=_importing.clear)
    os.register_at_fork(
        before=compiling.acquire,
        after_in_parent=compiling.release,
        after_in_child=compiling.release,
    )
