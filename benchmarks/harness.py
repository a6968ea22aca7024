"""Check every contender's result, then time them in turns."""

import importlib
import math
import platform
import re
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

OURS, UNCHECKED = "Cubelet", "Cubelet, unchecked"
TIMESTAMPS = "Cubelet, by timestamps"

# Idle worker threads spin for a while, and would take cores from the next contender.
SETTLE_SECONDS = 0.1
TURN_SECONDS = 0.1


class WrongResult(Exception):
    """A contender's result is not the expected one."""


@dataclass(frozen=True)
class Throughput:
    """Contenders all take what `arguments` makes, and leave their result in the last of them."""

    name: str
    size: str
    arguments: Callable[[], tuple[Any, ...]]  # gives the same values every time
    expected: Callable[..., Any]
    kernel: Any
    grid: Callable[..., Any]  # from the kernel and the arguments to `k.over(...)` or `k[...]`
    peers: dict[str, Callable[..., object]]
    tolerance: float = 1e-5
    outliers: float = 0.0  # the share of results that may miss, where rounding is chaotic
    group: str | None = None  # the rows of a group also get a geometric mean

    def contenders(self):
        return {
            OURS: launcher(self.kernel, self.grid),
            UNCHECKED: launcher(self.kernel.with_options(checked=False), self.grid),
            **self.peers,
        }

    def measure(self, seconds, rounds):
        """Each contender's median time, all on the same arrays. `seconds` times one call."""
        contenders = self.contenders()
        expected = self.expected(*self.arguments())
        for name, contender in contenders.items():
            arguments = self.arguments()
            contender(*arguments)
            require_close(name, arguments[-1], expected, self.tolerance, self.outliers)
        arguments = self.arguments()
        turns = {
            name: partial(one_turn, partial(seconds, contender, arguments))
            for name, contender in contenders.items()
        }
        return in_turns(turns, rounds)


@dataclass(frozen=True)
class Latency:
    """Each contender does the job, checks its result and gives the seconds that it took."""

    name: str
    size: str
    contenders: dict[str, Callable[[], float]]
    group: str | None = None

    def measure(self, seconds, rounds):
        for contender in self.contenders.values():
            contender()  # loads the compiler, and brings its files into memory
        return in_turns(self.contenders, rounds)


def optional(module):
    """The module, or None if it needs a peer that is not installed."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        if (error.name or "").startswith(("benchmarks", "cubelet")):
            raise
        return None


def versions(peers):
    return {name: peer.__version__ if peer else "not installed" for name, peer in peers.items()}


def processor(device):
    listing = Path("/proc/cpuinfo")
    model = listing.exists() and re.search(r"model name\s*: (.+)", listing.read_text())
    return f"{model[1] if model else platform.machine()}, {device.processors} threads"


def launcher(kernel, grid):
    return lambda *arguments: grid(kernel, *arguments)(*arguments)


def require_close(name, actual, expected, tolerance=0.0, outliers=0.0):
    """Compare with operators alone, so that a GPU's arrays stay where they are."""
    wrong = ~(abs(actual - expected) <= tolerance * (1 + abs(expected)))
    count, size = int(wrong.sum()), math.prod(wrong.shape)
    if count > outliers * size:
        raise WrongResult(f"{name} got {count} of {size} wrong")


def one_turn(sample, seconds=None):
    sample()  # wakes its threads and the clocks
    end = time.perf_counter() + (TURN_SECONDS if seconds is None else seconds)
    samples = [sample()]
    while time.perf_counter() < end:
        samples.append(sample())
    return statistics.median(samples)


def in_turns(turns, rounds, settle=None):
    samples = {name: [] for name in turns}
    order = list(turns)
    for _ in range(rounds):
        for name in order:
            time.sleep(SETTLE_SECONDS if settle is None else settle)
            samples[name].append(turns[name]())
        order.reverse()
    return {name: statistics.median(times) for name, times in samples.items()}
