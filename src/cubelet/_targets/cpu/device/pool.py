"""Compiles and starts the thread pool in `pool.ll`.

Its threads, locks, clock and allocator are CPython's own C functions, which need no GIL and
exist on every system that Python runs on.
"""

from __future__ import annotations

import ctypes
import functools
import os
import sys
import threading
from collections.abc import Callable
from ctypes import c_char_p, c_int32, c_int64, c_uint64, c_void_p
from typing import NamedTuple

from cubelet._devices.view import HOST
from cubelet._errors import Error
from cubelet._locks import compiling
from cubelet._native import float_mode, jit
from cubelet._targets import backend

# The performance counter, because the monotonic clock may tick only every 15.6 ms on Windows.
if sys.version_info >= (3, 13):
    _CLOCK = """
declare i32 @PyTime_PerfCounterRaw(ptr)
define i64 @now() {
  %result = alloca i64
  call i32 @PyTime_PerfCounterRaw(ptr %result)
  %nanoseconds = load i64, ptr %result
  ret i64 %nanoseconds
}
"""
else:
    _CLOCK = """
declare i64 @_PyTime_GetPerfCounter()
define i64 @now() {
  %nanoseconds = call i64 @_PyTime_GetPerfCounter()
  ret i64 %nanoseconds
}
"""


# With PYFUNCTYPE the call holds the GIL, and raises the exception that it leaves set.
Run = ctypes.PYFUNCTYPE(c_int32, c_void_p, c_void_p, c_char_p, c_int64, c_void_p, c_int32)

HANDLES_SIGNALS, HAS_PRIVATE_ARRAYS = 1, 2
"""The flags of `run`. The second says that no other process can reach the arrays of atomics."""


class Native(NamedTuple):
    start: Callable[..., int | None]
    run_address: int
    share_address: int
    now_address: int


def _source() -> str:
    from importlib import resources

    text = resources.files(__package__).joinpath("pool.ll").read_text("utf-8")
    return text + _CLOCK + float_mode.definitions()


@functools.cache
def native() -> Native:
    # The pool's time goes to calls and atomics, so optimising it would only delay the first launch.
    linked = jit.link_for_good("pool", _source, "start", "run", "share", "now", level=0)
    start = ctypes.PYFUNCTYPE(c_void_p, c_int64)
    addresses = (linked[name] for name in ("run", "share", "now"))
    return Native(start(linked["start"]), *addresses)


_POOL, _MAIN_THREAD = range(2)
threads = (c_uint64 * 2)(0, threading.main_thread().ident or 0)
"""This process's pool and main thread, where native code can read them."""


def workers() -> int:
    """The address of this process's pool, which starts on first use."""
    if not threads[_POOL]:
        count = backend(HOST).device.processors - 1
        with compiling:
            threads[_POOL] = threads[_POOL] or native().start(count) or 0
        if not threads[_POOL]:
            raise Error("The 'cpu' device could not start its threads. Lower CUBELET_THREADS.")
    return int(threads[_POOL])


def handles_signals() -> bool:
    return bool(threading.get_ident() == threads[_MAIN_THREAD])


def _forget_workers() -> None:
    """Threads do not survive a fork, so the child starts its own."""
    threads[_POOL], threads[_MAIN_THREAD] = 0, threading.get_ident()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_workers)
