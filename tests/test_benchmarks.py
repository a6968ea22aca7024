"""The benchmark harness refuses wrong results, takes turns and reports the right ratios."""

import dataclasses
import subprocess
import sys

import numpy as np
import pytest

from benchmarks import compile_jobs, compile_time, grids, harness, kernels, latency, report
from benchmarks.__main__ import run
from benchmarks.harness import OURS, UNCHECKED

SAXPY = harness.Throughput(
    "saxpy",
    "100",
    arguments=lambda: (2.0, np.arange(100, dtype=np.float32), np.ones(100, np.float32)),
    expected=lambda a, x, y: a * x + y,
    kernel=kernels.saxpy,
    grid=grids.each_result,
    peers={"NumPy": lambda a, x, y: np.add(a * x, y, out=y)},
)


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr(harness, "SETTLE_SECONDS", 0)
    monkeypatch.setattr(harness, "TURN_SECONDS", 0)


def one_second(contender, arguments):
    return 1.0


def arange(n):
    return np.arange(n, dtype=np.float32)


@pytest.mark.parametrize(
    ("peer", "count"), [(lambda a, x, y: None, 99), (lambda a, x, y: y.fill(np.nan), 100)]
)
def test_a_wrong_contender_is_named(peer, count):
    wrong = dataclasses.replace(SAXPY, peers={"Lazy": peer})
    with pytest.raises(harness.WrongResult, match=f"Lazy got {count} of 100 wrong"):
        wrong.measure(one_second, rounds=1)


def test_contenders_take_turns():
    calls = []
    turns = {"a": lambda: calls.append("a") or 1, "b": lambda: calls.append("b") or 3}
    assert harness.in_turns(turns, rounds=3) == {"a": 1, "b": 3}
    assert "".join(calls) == "abbaab"


def test_a_failure_is_reported_and_the_rest_go_on(capsys):
    broken = dataclasses.replace(SAXPY, name="broken", peers={"Lazy": lambda a, x, y: None})
    results, failures = run([broken, SAXPY], one_second, rounds=1)
    assert failures == {"broken": "WrongResult: Lazy got 99 of 100 wrong"}
    assert [result["seconds"] for result in results] == [{OURS: 1, UNCHECKED: 1, "NumPy": 1}]
    assert "broken FAILED" in capsys.readouterr().out


def test_ratios_are_against_the_fastest_peer():
    grouped = dataclasses.replace(SAXPY, group="rivals")
    results = [
        report.result_of(grouped, {OURS: 2.42, UNCHECKED: 2, "Slow": 24.2, "Fast": 1.21}),
        report.result_of(grouped, {OURS: 1, UNCHECKED: 1, "Slow": 8}),
        report.result_of(SAXPY, {OURS: 1, "Slow": 100}),
    ]
    slow, fast = report.rows(results[0])
    assert "+21.0%" in slow and slow.endswith("10.00") and fast.endswith("0.50 best")
    assert list(report.summary(results)) == [
        "Against rivals, geometric mean of 2: 2.00",
        "Cost of checks, geometric mean of 2: +10.0%",
    ]


def test_peers_that_are_not_installed_are_skipped():
    hide = "import sys; sys.modules.update(torch=None, numba=None, pyopencl=None)"
    script = f"{hide}; from benchmarks.__main__ import main; main()"
    command = [sys.executable, "-c", script, "matmul", "--rounds", "1"]
    output = subprocess.check_output(command, cwd=compile_time.ROOT, text=True)
    assert "PyTorch not installed, Numba not installed, PoCL not installed" in output
    assert "matmul        512x512" in output


def test_latencies_check_their_results():
    latency.warm_launch("k.over(n)(a, b, c)", kernels.add, arange)
    latency.new_process(latency.FIRST_RESULT)
    with pytest.raises(harness.WrongResult):
        latency.warm_launch("pass", kernels.add, arange)
    with pytest.raises(subprocess.CalledProcessError):
        latency.new_process("assert False")


def test_compile_jobs_check_their_results(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(compile_jobs, "SMALL_KERNELS", 1)
    monkeypatch.setattr(compile_jobs, "REACTIONS", 2)
    library = compile_jobs.Library("cubelet", "cpu")
    assert [len(compile_jobs.JOBS[job](library)) for job in ("small", "reactions")] == [1, 2]
    wrong = compile_jobs.SMALL_KERNEL["cubelet"].replace("2 *", "3 *")
    monkeypatch.setitem(compile_jobs.SMALL_KERNEL, "cubelet", wrong)
    with pytest.raises(harness.WrongResult):
        compile_jobs.small(library)


def test_compile_times_are_compared_with_the_same_state_of_the_cache(monkeypatch):
    used = set()

    def sample(job, contender, device, directory):
        seconds = 0.5 if directory in used else 1.0
        used.add(directory)
        return {"Work": seconds * (1 if contender.name == OURS else 3)}

    monkeypatch.setattr(compile_time, "sample", sample)
    names = OURS, compile_time.OTHER
    contenders = [compile_time.Contender(name, "cubelet", sys.executable, None) for name in names]
    rows = compile_time.measure("matmul", contenders, "cpu", rounds=2)
    assert [compile_time.table_row(*row) for row in rows.items()] == [
        "| Work, empty cache | 1,000.0 ms | 3,000.0 ms | 3.00 |  |  |",
        "| Work, warm cache | 500.0 ms | 1,500.0 ms | 3.00 |  |  |",
    ]
