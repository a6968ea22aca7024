"""Check every contender's result, then time them in turns."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

# Idle worker threads spin for a while, and would take cores from the next contender.
SETTLE_SECONDS = 0.1
TURN_SECONDS = 0.1


@dataclass(frozen=True)
class Benchmark:
    """Contenders all take what `arguments` makes, and leave their result in the last of them."""

    name: str
    size: str
    arguments: Callable[[], tuple[Any, ...]]
    expected: Callable[..., Any]
    cubelet: Callable[..., object]
    peers: dict[str, Callable[..., object]]
    tolerance: float = 1e-5
    outliers: float = 0.0  # the share of results that may miss, where rounding is chaotic

    @property
    def contenders(self):
        return {"Cubelet": self.cubelet, **self.peers}


class WrongResult(Exception):
    """A contender's result is not the expected one."""


def check(benchmark, to_numpy):
    """Raise `WrongResult` unless every contender is right. `arguments` must be repeatable."""
    expected = benchmark.expected(*map(to_numpy, benchmark.arguments()))
    for name, contender in benchmark.contenders.items():
        arguments = benchmark.arguments()
        contender(*arguments)
        tolerance = benchmark.tolerance
        wrong = ~np.isclose(to_numpy(arguments[-1]), expected, tolerance, tolerance)
        if wrong.mean() > benchmark.outliers:
            raise WrongResult(f"{benchmark.name}: {name} got {wrong.sum()} of {wrong.size} wrong")


def measure(benchmark, seconds, rounds):
    """Each contender's median time, all on the same arrays. `seconds` times one call."""
    arguments = benchmark.arguments()
    samples = {name: [] for name in benchmark.contenders}
    order = list(benchmark.contenders.items())
    for _ in range(rounds):
        for name, contender in order:
            time.sleep(SETTLE_SECONDS)
            seconds(contender, arguments)  # wakes its threads and the clocks
            end = time.perf_counter() + TURN_SECONDS
            turn = [seconds(contender, arguments)]
            while time.perf_counter() < end:
                turn.append(seconds(contender, arguments))
            samples[name].append(statistics.median(turn))
        order.reverse()
    return {name: statistics.median(times) for name, times in samples.items()}
