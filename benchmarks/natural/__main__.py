"""Time kernels written the natural way against Numba, or against CUDA C and Triton."""

import argparse
import importlib
import json
import os
import sys
import traceback
from pathlib import Path

import cubelet as cb
from benchmarks.natural import table
from benchmarks.natural.case import DTYPES
from benchmarks.natural.families import CASES, FAMILIES


def parse():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.natural", description=__doc__)
    parser.add_argument("names", nargs="*", help="families, or parts of kernels' names")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--dtype", choices=DTYPES, help="only the rows of this type")
    parser.add_argument("--threads", type=int, help="for Cubelet and Numba (default: all cores)")
    parser.add_argument("--rounds", type=int, default=3, help="turns for each contender")
    parser.add_argument("--json", type=Path, metavar="PATH", help="also write the results here")
    parser.add_argument(
        "--quick",
        action="store_true",
        help="for a busy machine: one thread, Numba with fastmath, and the least CPU time",
    )
    options = parser.parse_args()
    if options.rounds < 1 or (options.threads is not None and options.threads < 1):
        parser.error("--rounds and --threads must be at least 1")
    if options.quick and (options.device != "cpu" or options.threads not in (None, 1)):
        parser.error("--quick runs on one thread of the CPU")
    if options.json and not options.json.parent.is_dir():
        parser.error(f"--json: there is no directory {options.json.parent}")
    chosen = {} if options.names else CASES
    for name in options.names:
        found = FAMILIES.get(name) or [case for case in CASES.values() if name in case.name]
        if not found:
            parser.error(f"nothing matches {name!r}; try {', '.join([*FAMILIES, *CASES])}")
        chosen |= {case.name: case for case in found}
    rows = [(case, dtype) for case in chosen.values() for dtype in case.dtypes]
    return options, [(case, dtype) for case, dtype in rows if options.dtype in (None, dtype)]


def run(suite, rows, options):
    """Print each row as it is measured. Gives the results, and the cause of each failure."""
    results, failures = [], {}
    print(table.HEADING.rstrip(), flush=True)
    for (case, dtype), measure in zip(rows, suite.measurements(rows, options), strict=True):
        try:
            times = measure()
        except Exception as error:
            traceback.print_exc(limit=-3)
            cause = failures[f"{case.name} {dtype}"] = f"{type(error).__name__}: {error}"
            print(f"{case.name} {dtype} FAILED. {cause}", flush=True)
        else:
            size = getattr(case, options.device)
            results.append(table.result_of(case.name, dtype, size, times, suite.PEER))
            print(table.line(results[-1]), flush=True)
    print("", *table.summary(results, suite.PEER), sep="\n")
    return results, failures


def main():
    options, rows = parse()
    if threads := 1 if options.quick else options.threads:
        os.environ["CUBELET_THREADS"] = os.environ["NUMBA_NUM_THREADS"] = str(threads)
    try:
        cb.device(options.device)
        suite = importlib.import_module(f"benchmarks.natural.{options.device}")
    except cb.LaunchError as error:
        sys.exit(str(error))
    except ModuleNotFoundError as error:
        sys.exit(f'{error}. It holds the arrays: pip install ".[benchmarks-cuda]"')
    hardware, versions = suite.describe()
    print(f"{hardware}; {', '.join(f'{name} {version}' for name, version in versions.items())}")
    print("A ratio above 1 means that Cubelet is faster. Checks: the time over checked=False.\n")
    results, failures = run(suite, rows, options)
    if options.json:
        setting = {"device": options.device, "hardware": hardware, "versions": versions}
        record = {**setting, "quick": options.quick, "results": results, "failures": failures}
        options.json.write_text(json.dumps(record, indent=2) + "\n")
    if failures:
        sys.exit(f"Failed: {', '.join(failures)}")


if __name__ == "__main__":
    main()
