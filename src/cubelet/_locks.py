"""What a fork waits for. A lock that another thread held at the fork stays held in the child."""

import contextlib
import logging  # noqa: F401 (see the end)
import os
import sys
import threading
from collections.abc import Iterator

compiling = threading.RLock()
"""Held to compile anything. LLVM takes one caller at a time."""

_gate = threading.Condition()
_inside: list[int] = []
_held_for_fork = contextlib.ExitStack()


@contextlib.contextmanager
def unforked() -> Iterator[None]:
    """For an import on first use, which holds its module's lock. The block must not compile.

    Many threads may be inside at once, or two could each wait for a module that the other imports.
    """
    with _gate:
        _inside.append(threading.get_ident())
    try:
        yield
    finally:
        with _gate:
            _inside.remove(threading.get_ident())
            _gate.notify_all()


def _before_fork() -> None:
    _held_for_fork.enter_context(compiling)
    _held_for_fork.enter_context(_gate)
    _gate.wait_for(lambda: set(_inside) <= {threading.get_ident()})
    # Any thread's garbage collection may unload a kernel, under llvmlite's own lock.
    if library := getattr(sys.modules.get("llvmlite.binding.ffi"), "lib", None):
        _held_for_fork.enter_context(library._lock)


def _after_fork() -> None:
    _held_for_fork.pop_all().close()  # emptied first, as another thread may be waiting to fork


# The latest hook runs first. After `logging`'s, ours would wait for threads that cannot log.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork
    )
