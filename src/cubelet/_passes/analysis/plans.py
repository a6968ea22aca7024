"""The choices that the compiler makes by estimates of cost, and a way for tests to force each.

Every plan gives the same results, apart from the order of float atomics and `fast_math`.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from enum import Enum, auto


class Plan(Enum):
    LANES = auto()
    """Every loop runs with the units of a gang as its lanes, and takes no other plan for loops."""
    UNIT_BY_UNIT = auto()
    """A loop runs for one unit after another, as scalar code."""
    UNTIL_FEW = auto()
    """A loop runs in lanes until few units are left in it, which then finish one after another."""
    ALONG_ROWS = auto()
    """A loop runs for one unit after another, with its iterations as the lanes of vectors."""
    JAMMED = auto()
    """A gang runs several rows of an `.over` launch in one pass through its loops."""
    TRANSPOSED = auto()
    """A loop whose units walk their own rows loads blocks of those rows, and transposes them."""
    SHORT_ROWS = auto()
    """A kernel is compiled for the short last axes of its arrays and launch, however few rows."""
    TILED = auto()
    """A loop-free kernel that accesses an array across its rows works on a tile at a time."""
    SEGMENTS = auto()
    """A loop-free kernel's rows are cut into segments and streamed, however short they are."""
    ALONG_Y = auto()
    """A gang's units, and the cubes that follow one another, are neighbours in y."""
    PRIVATE_COPIES = auto()
    """Each thread does its atomics on a copy of the array, and the copies are merged."""
    INTERCHANGED = auto()
    """Neighbouring gangs and cubes take turns in a loop, a few iterations at a time."""
    LOCKED_ATOMICS = auto()
    """Atomics on global arrays use locked instructions, even on one thread."""
    ROUNDS = auto()
    """On CUDA, an inner loop runs in rounds of iterations, whose loads and checks go first."""
    COARSENED = auto()
    """On CUDA, a thread interleaves the units of several rows, and blocks are tiles."""
    AGGREGATED = auto()
    """On CUDA, a warp whose float atomics turn out to share an address combines them."""


_forced: ContextVar[Plan | None] = ContextVar("forced plan", default=None)


def is_forced(plan: Plan) -> bool:
    """Whether to take the plan wherever it is legal, whatever it costs."""
    return _forced.get() is plan


@contextmanager
def forcing(plan: Plan | None) -> Iterator[None]:
    """Force a plan in this thread. The caches do not know of it, so compile new kernels only."""
    token = _forced.set(plan)
    try:
        yield
    finally:
        _forced.reset(token)
