"""The layouts, in 64-bit words, of what the native code of a launch with atomics works on."""

from __future__ import annotations

from enum import IntEnum, auto

from cubelet._devices.launch_tables.words import Int64
from cubelet._targets.cpu.device.claims import Claim


class Plan(IntEnum):
    """One for each executable. It starts as the pool's plan does, and `Array`s follow it."""

    ENTRY = 0
    SCRATCH_BYTES = auto()
    GRAIN = auto()
    BATCH = auto()
    SHARE = auto()
    """The address of the pool's function `share`, as the next is of its `now`."""
    NOW = auto()
    SHARED_WORDS = auto()
    LOCKING = auto()
    SLOT_COUNT = auto()
    ARRAY_COUNT = auto()


class Array(IntEnum):
    """An `AtomicArray`. The functions are null if it can have no copies."""

    SLOT = 0
    RANK = auto()
    STEP = auto()
    SIZE = auto()
    FILL = auto()
    MERGE = auto()


class Launch(IntEnum):
    """One for each launch. It follows the launch's claim."""

    PLAN = len(Claim)
    SLOTS = auto()
    USES = auto()
    """The address of a `Use` for each array."""
    THREADS = auto()
    """The address of each thread's words: whether it has started, and then its slots."""
    THREAD_WORDS = auto()
    THREAD_COUNT = auto()
    """The threads that may take part in this round."""
    IN_PLACE = auto()
    """1 if the calling thread updates the arrays themselves without locks, and so needs no copy."""
    COPIES = auto()
    COPY_BYTES = auto()
    """The size of all the copies of one thread."""
    MERGED = auto()
    """The number of the array that is being merged."""
    # The pool's `Range`.
    FIRST = auto()
    END = auto()
    MOST_THREADS = auto()
    DEADLINE = auto()
    # The plan that the pool runs.
    ENTRY = auto()
    SCRATCH_BYTES = auto()
    GRAIN = auto()
    BATCH = auto()


LAUNCH_WORDS = len(Claim) + len(Launch)


class Use(IntEnum):
    """How a launch uses one array."""

    START = 0
    """The array's span, rounded outwards to whole lines."""
    BYTES = auto()
    OFFSET = auto()
    """Where its copy is among a thread's copies, or -1 if it has none."""
    UPDATES = auto()
    """The atomics that the last round did on it."""


def array_of(launch: Int64, number: Int64) -> Int64:
    return launch[Launch.PLAN].at(number * len(Array) + len(Plan))


def use_of(launch: Int64, number: Int64) -> Int64:
    return launch[Launch.USES].at(number * len(Use))


def thread_of(launch: Int64, number: Int64) -> Int64:
    return launch[Launch.THREADS].at(number * launch[Launch.THREAD_WORDS])
