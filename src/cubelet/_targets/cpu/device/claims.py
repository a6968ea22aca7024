"""Writes the native code by which the launches of one process agree who may skip locks.

While it runs tasks, each launch with atomics has a *claim* in a list. It *owns* its arrays if no
other claim overlapped them when it was made, and may then update them with plain stores. A later
launch on the same memory tells the owner to stop early, and waits for that.
"""

from __future__ import annotations

import ctypes
import os
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum

from cubelet._devices.launch_tables.words import Int64, Variable, WordWriter

_NAP_MICROSECONDS = 50
_NAPS_BETWEEN_SIGNALS = 64


class Shared(IntEnum):
    """The words that all launches share."""

    LOCK = 0
    CLAIMS = 1
    SPARE_BLOCK = 2
    """The memory of an earlier launch's copies, whose pages are already mapped."""


class Claim(IntEnum):
    NEXT = 0
    THREAD = 1
    OWNS = 2
    DEADLINE = 3
    """The address of the launch's deadline, which a waiting launch sets to zero."""
    SPAN_COUNT = 4
    SPANS = 5
    """The address of a pair of words for each array: its first byte, and its end."""


shared = (ctypes.c_uint64 * len(Shared))()
ctypes.pythonapi.Py_IncRef(ctypes.py_object(shared))  # a daemon thread may outlive this module


def _forget_claims() -> None:
    """The launches of other threads do not survive a fork."""
    shared[Shared.LOCK] = shared[Shared.CLAIMS] = 0


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_claims)


def exchange(m: WordWriter, address: Int64, value: Int64 | int) -> Int64:
    return m.word(f"atomicrmw xchg ptr {address.pointer()}, i64 {value} acq_rel")


def make(m: WordWriter, words: Int64, claim: Int64, may_own: Int64, python: Int64) -> Int64:
    """Add a claim, and wait for any owner. It gives 1 if a signal handler raised meanwhile."""
    naps, lock, raised = Variable(m, 0), Variable(m, 0), Variable(m, 0)
    again = m.fresh("again")
    m.arrive(again)
    is_first, is_blocked = naps.get().equals(0), Variable(m, 0)
    with _locked(m, words):
        with m.when(is_first):
            claim[Claim.OWNS], claim[Claim.NEXT] = may_own, words[Shared.CLAIMS]
            words[Shared.CLAIMS] = claim
        with _links(m, words) as link, m.when(link[0].differs(claim)):
            other = link[0]
            with m.when(_overlap(m, claim, other)):
                claim[Claim.OWNS] = 0
                # An owner on this thread is in a signal handler, and writes nothing until we end.
                with m.when(other[Claim.OWNS] & other[Claim.THREAD].differs(claim[Claim.THREAD])):
                    exchange(m, other[Claim.DEADLINE], 0)
                    is_blocked.set(1)
    with m.when(is_blocked.get()):
        with m.when(lock.get().equals(0)):
            lock.set(m.invoke("PyThread_allocate_lock"))
        with m.when(lock.get()):  # Acquiring it again is the only sleep that CPython exports.
            m.invoke("PyThread_acquire_lock_timed", lock.get(), _NAP_MICROSECONDS, 0, result="i32")
        naps.set(naps.get() + 1)
        with m.when(python.differs(0) & (naps.get() % _NAPS_BETWEEN_SIGNALS).equals(0)):
            m.invoke("PyEval_RestoreThread", python, result="void")
            raised.set(m.invoke("PyErr_CheckSignals", result="i32").differs(0))
            m.invoke("PyEval_SaveThread")
        m.leave_unless(raised.get(), again)
    with m.when(lock.get()):
        m.invoke("PyThread_release_lock", lock.get(), result="void")
        m.invoke("PyThread_free_lock", lock.get(), result="void")
    return raised.get()


def drop(m: WordWriter, words: Int64, claim: Int64) -> None:
    dropped = m.fresh("dropped")
    with _locked(m, words):
        with _links(m, words) as link, m.when(link[0].equals(claim)):
            link[0] = claim[Claim.NEXT]
            m.jump(dropped)
            m.start(m.fresh("unreached"))
        m.arrive(dropped)


@contextmanager
def _locked(m: WordWriter, words: Int64) -> Iterator[None]:
    spin = m.fresh("spin")
    m.arrive(spin)
    m.leave_unless(exchange(m, words.at(Shared.LOCK), 1).equals(0), spin)
    yield
    m.do(f"store atomic i64 0, ptr {words.at(Shared.LOCK).pointer()} release, align 8")


@contextmanager
def _links(m: WordWriter, words: Int64) -> Iterator[Int64]:
    """Loop over the words that point to claims."""
    place, head, end = Variable(m, words.at(Shared.CLAIMS)), m.fresh("head"), m.fresh("end")
    m.arrive(head)
    link = place.get()
    m.leave_unless(link[0], end)
    yield link
    place.set(link[0].at(Claim.NEXT))
    m.jump(head)
    m.start(end)


def _overlap(m: WordWriter, first: Int64, second: Int64) -> Int64:
    found = Variable(m, 0)
    with m.repeat(first[Claim.SPAN_COUNT]) as i, m.repeat(second[Claim.SPAN_COUNT]) as j:
        one, other = first[Claim.SPANS].at(i * 2), second[Claim.SPANS].at(j * 2)
        found.set(found.get() | ((one[0] < other[1]) & (other[0] < one[1])))
    return found.get()
