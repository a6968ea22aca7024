"""The natural kernels agree with their peers' loops, and their table has the right ratios."""

import argparse
import dataclasses

import pytest

from benchmarks import harness
from benchmarks.harness import OURS, UNCHECKED
from benchmarks.natural import cpu, results, table
from benchmarks.natural.__main__ import run
from benchmarks.natural.families import CASES


@pytest.mark.sampled
@pytest.mark.parametrize(
    ("name", "dtype"), [(name, dtype) for name, case in CASES.items() for dtype in case.dtypes]
)
def test_a_kernel_agrees_with_its_loops(name, dtype):
    results.require_agreement_with_python(CASES[name], dtype)


def test_small_wrong_results_are_found():
    def doubled(a, x, y, out):
        out[:] = 2 * (x + a * y)

    def faint(data, n):
        launch = CASES["triad"].launch(data, n)
        for array in launch.arguments[1:]:
            array *= 1e-12
        return launch

    wrong = dataclasses.replace(CASES["triad"], loops=doubled, launch=faint)
    with pytest.raises(harness.WrongResult, match="compared with Python, got 77 of 77 wrong"):
        results.require_agreement_with_python(wrong, "f32")


def test_a_missing_peer_is_skipped_and_results_are_still_checked(monkeypatch, capsys):
    monkeypatch.setattr(cpu, "numba", harness.optional("a_peer_that_is_not_installed"))
    triad = dataclasses.replace(CASES["triad"], cpu=(100,))
    broken = dataclasses.replace(triad, name="broken", loops=lambda *arguments: None)
    options = argparse.Namespace(device="cpu", quick=True)
    (result,), failures = run(cpu, [(broken, "f32"), (triad, "f32")], options)
    assert list(result["seconds"]) == [OURS] and result["ratio"] is None
    assert list(failures) == ["broken f32"] and "FAILED" in capsys.readouterr().out


def test_ratios_are_against_the_best_setting_of_each_peer():
    times = {OURS: 2, UNCHECKED: 1, "CUDA C 64": 8, "CUDA C 256": 1}
    rows = {OURS: 1, results.FAST_MATH: 0.5, "CUDA C": 8, "Triton 4 warps": 0.5}
    found = [
        table.result_of("first", "f32", (3, 4), times, "CUDA C"),
        table.result_of("second", "f64", (5,), rows, "CUDA C"),
    ]
    assert table.line(found[1]).endswith("8.00  Triton 0.50, with fast_math 1.00")
    lines = list(table.summary(found, "CUDA C"))
    assert lines[:2] == [
        "Against CUDA C, geometric mean of 2: 2.00",
        "  1 under 0.8. Worst: first f32 0.50, second f64 8.00",
    ]
    assert lines[-1] == "  Worst: first f32 +100%"
