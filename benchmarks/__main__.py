"""Check Cubelet's and its peers' results, time them in turns, and print the ratios."""

import argparse
import importlib
import json
import platform
import sys
import traceback
from pathlib import Path

import numpy as np

import cubelet as cb
from benchmarks import report


def run(benchmarks, seconds, rounds):
    """Print each row as it is measured. Gives the results, and the cause of each failure."""
    results, failures = [], {}
    print(report.HEADING)
    for benchmark in benchmarks:
        try:
            results.append(report.result_of(benchmark, benchmark.measure(seconds, rounds)))
        except Exception as error:
            traceback.print_exc()
            failures[benchmark.name] = f"{type(error).__name__}: {error}"
            print(f"{benchmark.name} FAILED. {failures[benchmark.name]}", flush=True)
        else:
            print(*report.rows(results[-1]), sep="\n", flush=True)
    print("", *report.summary(results), sep="\n")
    return results, failures


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", help="the benchmarks to run (default: all)")
    parser.add_argument("--device", choices=["cpu", "cuda", "webgpu"], default="cpu")
    parser.add_argument("--rounds", type=int, default=5, help="turns for each contender")
    parser.add_argument("--json", type=Path, metavar="PATH", help="also write the results here")
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    if options.json and not options.json.parent.is_dir():
        parser.error(f"--json: there is no directory {options.json.parent}")
    try:
        device = cb.device(options.device)
        suite = importlib.import_module(f"benchmarks.{options.device}")
    except cb.LaunchError as error:
        sys.exit(str(error))
    except ModuleNotFoundError as error:
        sys.exit(f'{error}. It holds the arrays: pip install ".[benchmarks-cuda]"')
    known = {benchmark.name: benchmark for benchmark in suite.BENCHMARKS}
    if unknown := [name for name in options.names if name not in known]:
        parser.error(f"no benchmark {unknown[0]!r} on {options.device}; try {', '.join(known)}")

    hardware = suite.hardware(device)
    versions = {"Python": platform.python_version(), "NumPy": np.__version__, **suite.versions()}
    print(f"{hardware}; {', '.join(f'{name} {version}' for name, version in versions.items())}")
    print("A ratio above 1 means that Cubelet is faster. Checks: the time over checked=False.\n")
    chosen = [known[name] for name in options.names or known]
    results, failures = run(chosen, suite.seconds, options.rounds)
    if options.json:
        setting = {"device": options.device, "hardware": hardware, "versions": versions}
        record = {**setting, "rounds": options.rounds, "results": results, "failures": failures}
        options.json.write_text(json.dumps(record, indent=2) + "\n")
    if failures:
        sys.exit(f"Failed: {', '.join(failures)}")


if __name__ == "__main__":
    main()
