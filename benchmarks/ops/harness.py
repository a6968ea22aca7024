"""Checks a row's result, then times its contenders in turns."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch

OURS = "Cubelet"
ROUNDS = 3
_FLUSH_BYTES = 256 << 20
_SETTLE_SECONDS = 0.03  # idle worker threads spin, and would take cores from the next contender


@dataclass(frozen=True)
class Case:
    """Contenders take no arguments and return their result. The first peer sets the ratio."""

    ours: Callable[[], Any]
    peers: dict[str, Callable[[], Any]]
    expected: Callable[[], Any] | None = None  # by default, the first peer's result
    tolerance: float = 1e-4  # of 1 + |expected|
    check: Callable[[Any], None] | None = None  # given our result, in place of the comparison
    bytes: int = 0
    flops: int = 0


@dataclass(frozen=True)
class Row:
    name: str
    case: Callable[[], Case] = field(repr=False)  # allocates only when the row's turn comes
    target: float | None = None  # our speed over the first peer's


def verify(case):
    actual = case.ours()
    if case.check:
        case.check(actual)
        return
    expected = (case.expected or next(iter(case.peers.values())))()
    pairs = (
        zip(actual, expected, strict=True) if isinstance(actual, tuple) else [(actual, expected)]
    )
    for pair in pairs:
        ours, theirs = map(torch.as_tensor, pair)
        if ours.is_floating_point():
            ours, theirs = ours.float(), theirs.float()
            torch.testing.assert_close(ours, theirs, rtol=case.tolerance, atol=case.tolerance)
        else:
            torch.testing.assert_close(ours, theirs, rtol=0, atol=0, check_dtype=False)


def measure(case, device, seconds):
    """Each contender's median seconds a call."""
    contenders = {OURS: case.ours, **case.peers}
    turn = _gpu_turn if device == "cuda" else _cpu_turn
    samples = {name: [] for name in contenders}
    for contender in contenders.values():
        for _ in range(3):
            contender()
    for _ in range(ROUNDS):
        for name, contender in contenders.items():
            samples[name] += turn(contender, seconds / ROUNDS / len(contenders))
    return {name: statistics.median(times) for name, times in samples.items()}


def _cpu_turn(contender, seconds):
    time.sleep(_SETTLE_SECONDS)
    contender()
    samples, end = [], time.perf_counter() + seconds
    while (start := time.perf_counter()) < end or len(samples) < 2:
        contender()
        samples.append(time.perf_counter() - start)
    return samples


def _gpu_turn(contender, seconds):
    """The GPU is kept busy while calls are queued, so that the host's time is not counted."""
    flush = torch.zeros(_FLUSH_BYTES // 4, device="cuda")
    samples, end = [], time.perf_counter() + seconds
    while time.perf_counter() < end or not samples:
        events = [[torch.cuda.Event(enable_timing=True) for _ in range(2)] for _ in range(5)]
        torch.cuda._sleep(4_000_000)
        for start, stop in events:
            flush.sum()  # reading leaves no dirty lines for the contender to write back
            start.record()
            contender()
            stop.record()
        torch.cuda.synchronize()
        samples += [start.elapsed_time(stop) / 1000 for start, stop in events]
    return samples
