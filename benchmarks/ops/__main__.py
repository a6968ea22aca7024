"""Time cubelet.ops against its peers: python -m benchmarks.ops --device cuda."""

import argparse
import contextlib
import importlib
import json
import pkgutil
import sys
import traceback
from pathlib import Path
from unittest import mock

import cubelet as cb
from benchmarks.harness import optional
from cubelet._tuning.search import Search

harness = optional("benchmarks.ops.harness")


def areas():
    found = pkgutil.iter_modules([str(Path(__file__).parent)])
    return [each.name for each in found if each.name != "harness" and each.name[0] != "_"]


def tune(case):
    """Search wherever no result is stored, and show the time of each candidate."""
    trial = Search._try

    def shown(search, candidate, *others):
        seconds = trial(search, candidate, *others)
        print(f"    {candidate}: {seconds * 1e3:.4g} ms", flush=True)
        return seconds

    with mock.patch.object(Search, "_try", shown), cb.autotuning():
        case.ours()


def run(row, options):
    case = row.case()
    if options.tune:
        tune(case)
    harness.verify(case)
    times = harness.measure(case, options.device, options.seconds)
    ours, peer = times[harness.OURS], next(iter(case.peers), None)
    ratio = times[peer] / ours if peer else None

    def describe(name):
        rate = f" {case.bytes / times[name] / 1e9:.0f} GB/s" if case.bytes else ""
        rate += f" {case.flops / times[name] / 1e12:.3g} TFLOP/s" if case.flops else ""
        return f"{name} {times[name] * 1e3:.4g} ms{rate}"

    verdict = f"{ratio:.2f}x" if ratio else ""
    if ratio and row.target:
        verdict += f" ({'meets' if ratio >= row.target else 'MISSES'} {row.target})"
    print(f"{row.name}: {verdict} | " + " | ".join(map(describe, times)), flush=True)
    return {"name": row.name, "seconds": times, "ratio": ratio, "target": row.target}


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.ops", description=__doc__)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--only", nargs="+", default=[""], help="parts of rows' or areas' names")
    parser.add_argument("--tune", action="store_true", help="search, and show each candidate")
    parser.add_argument("--seconds", type=float, default=0.3, help="of timing for each row")
    parser.add_argument("--json", type=Path, help="also write the results here")
    options = parser.parse_args()
    if not harness:
        print("Skipped: PyTorch, which makes every row's operands, is not installed.")
        return False
    results = []

    @contextlib.contextmanager
    def reporting(name):
        try:
            yield
        except Exception as error:
            print(f"{name}: FAILED\n{traceback.format_exc(limit=-3)}", flush=True)
            results.append({"name": name, "error": str(error)})

    for area in areas():
        with reporting(area):
            for row in importlib.import_module(f"benchmarks.ops.{area}").rows(options.device):
                if any(part in f"{area} {row.name}" for part in options.only):
                    with reporting(row.name):
                        results.append(run(row, options))
    if options.json:
        options.json.write_text(json.dumps(results, indent=1))
    return any("error" in result for result in results)


if __name__ == "__main__":
    sys.exit(main())
