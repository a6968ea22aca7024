"""Check Cubelet's and its peers' results, time them in turns, and print the ratios."""

import argparse
import importlib
import sys

import cubelet as cb
from benchmarks.harness import WrongResult, check, measure

ROW = "{:<12} {:<16} {:>11}  {:<13} {:>10} {:>7}"


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", help="the benchmarks to run (default: all)")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--rounds", type=int, default=9, help="turns for each contender")
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    cb.device(options.device)
    try:
        suite = importlib.import_module(f"benchmarks.{options.device}")
    except ModuleNotFoundError as error:
        extra = "benchmarks" if options.device == "cpu" else "benchmarks-cuda"
        sys.exit(f'{error}. Install the peers with: pip install ".[{extra}]"')
    known = {benchmark.name: benchmark for benchmark in suite.BENCHMARKS}
    if unknown := [name for name in options.names if name not in known]:
        parser.error(f"no benchmark {unknown[0]!r} on {options.device}; try {', '.join(known)}")

    print(f"{suite.describe()}. A ratio above 1 means that Cubelet is faster.")
    print(ROW.format("benchmark", "size", "Cubelet ms", "peer", "peer ms", "ratio"))
    for name in options.names or known:
        benchmark = known[name]
        check(benchmark, suite.to_numpy)
        times = measure(benchmark, suite.seconds, options.rounds)
        ours = times.pop("Cubelet")
        for peer, theirs in times.items():
            figures = f"{ours * 1e3:.3f}", peer, f"{theirs * 1e3:.3f}", f"{theirs / ours:.2f}"
            print(ROW.format(name, benchmark.size, *figures), flush=True)


if __name__ == "__main__":
    try:
        main()
    except (WrongResult, cb.LaunchError) as error:
        sys.exit(str(error))
