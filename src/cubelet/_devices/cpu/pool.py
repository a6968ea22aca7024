"""Compiles and starts the thread pool in `pool.ll`.

Its threads, locks, clock and allocator are CPython's own C functions, which need no GIL and
exist on every system that Python runs on.
"""

from __future__ import annotations

import ctypes
import functools
import os
import re
import sys
import threading
from collections.abc import Callable
from ctypes import c_char_p, c_int32, c_int64, c_void_p
from importlib import resources
from typing import NamedTuple

import llvmlite.binding as llvm

from cubelet._devices import backend
from cubelet._devices.cpu import jit
from cubelet._devices.view import HOST
from cubelet._errors import Error

if sys.version_info >= (3, 13):
    _CLOCK = """
declare i32 @PyTime_MonotonicRaw(ptr)
define internal i64 @now() {
  %result = alloca i64
  call i32 @PyTime_MonotonicRaw(ptr %result)
  %nanoseconds = load i64, ptr %result
  ret i64 %nanoseconds
}
"""
else:
    _CLOCK = """
declare i64 @_PyTime_GetMonotonicClock()
define internal i64 @now() {
  %nanoseconds = call i64 @_PyTime_GetMonotonicClock()
  ret i64 %nanoseconds
}
"""


class Native(NamedTuple):
    start: Callable[..., int | None]
    run: Callable[..., int]


@functools.cache
def native() -> Native:
    source = resources.files(__package__).joinpath("pool.ll").read_text("utf-8") + _CLOCK
    library = llvm.JITLibraryBuilder().add_ir(source)
    for name in re.findall(r"^declare .*@(_?Py\w+)", source, re.MULTILINE):
        library.import_symbol(name, ctypes.cast(ctypes.pythonapi[name], c_void_p).value)
    linked = jit.link(library, "start", "run")
    linked.detach()  # the threads stay in this code until the process ends
    # With PYFUNCTYPE the call holds the GIL, and raises the exception that it leaves set.
    start = ctypes.PYFUNCTYPE(c_void_p, c_int64)
    run = ctypes.PYFUNCTYPE(c_int32, c_void_p, c_char_p, c_char_p, c_int64, c_void_p, c_int32)
    return Native(start(linked["start"]), run(linked["run"]))


_workers: int | None = None
_lock = threading.Lock()


def workers() -> int:
    """The address of this process's pool, which starts on first use."""
    global _workers
    if _workers is None:
        with _lock:
            _workers = _workers or native().start(backend(HOST).device.processors - 1)
        if _workers is None:
            raise Error("The 'cpu' device could not start its threads. Lower CUBELET_THREADS.")
    return _workers


def _forget_workers() -> None:
    """Threads do not survive a fork, so the child starts its own."""
    global _workers, _lock
    _workers, _lock = None, threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_workers)
