"""The benchmark harness refuses wrong results and gives every contender its turns."""

import dataclasses

import numpy as np
import pytest

from benchmarks import harness, kernels

SAXPY = harness.Benchmark(
    "saxpy",
    "100",
    arguments=lambda: (2.0, np.arange(100, dtype=np.float32), np.ones(100, np.float32)),
    expected=lambda a, x, y: a * x + y,
    cubelet=lambda a, x, y: kernels.saxpy.over(len(x))(a, x, y),
    peers={"NumPy": lambda a, x, y: np.add(a * x, y, out=y)},
)


def test_a_wrong_contender_is_named():
    harness.check(SAXPY, np.asarray)
    lazy = dataclasses.replace(SAXPY, peers={"Lazy": lambda a, x, y: None})
    with pytest.raises(harness.WrongResult, match="Lazy got 99 of 100 wrong"):
        harness.check(lazy, np.asarray)


def test_contenders_take_turns(monkeypatch):
    monkeypatch.setattr(harness, "SETTLE_SECONDS", 0)
    monkeypatch.setattr(harness, "TURN_SECONDS", 0)
    calls = []

    def seconds(contender, arguments):
        calls.append(1 if contender is SAXPY.cubelet else 3)
        return calls[-1]

    assert harness.measure(SAXPY, seconds, rounds=2) == {"Cubelet": 1, "NumPy": 3}
    assert calls == [1, 1, 3, 3, 3, 3, 1, 1]
