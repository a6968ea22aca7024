"""Turn times into ratios, and ratios into the lines of a table."""

from statistics import geometric_mean

from benchmarks.harness import OURS, TIMESTAMPS, UNCHECKED

ROW = "{:<13} {:<16} {:>10} {:>7}  {:<14} {:>10} {:>7} {}"
HEADING = ROW.format("benchmark", "size", "Cubelet", "checks", "peer", "time", "ratio", "").rstrip()
PRECISION_MODES = "Cubelet's other precision modes"


def result_of(benchmark, times):
    ours = OURS, UNCHECKED, TIMESTAMPS
    peers = {name: time for name, time in times.items() if name not in ours}
    best = min(peers, key=peers.get, default=None)
    return {
        "name": benchmark.name,
        "size": benchmark.size,
        "group": benchmark.group,
        "bytes": getattr(benchmark, "bytes", None),
        "seconds": times,
        "ratios": {name: time / times[OURS] for name, time in peers.items()},
        "best": best,
        "cost_of_checks": times[OURS] / times[UNCHECKED] - 1 if UNCHECKED in times else None,
    }


def best_ratio(result):
    return result["ratios"][result["best"]]


def duration(seconds):
    return f"{seconds * 1e6:.2f} us" if seconds < 1e-4 else f"{seconds * 1e3:.3f} ms"


def rows(result):
    cost, times = result["cost_of_checks"], result["seconds"]
    checks = "" if cost is None else f"{cost:+.1%}"
    ours = result["name"], result["size"], duration(times[OURS]), checks
    if not result["ratios"]:
        yield ROW.format(*ours, "", "", "", "").rstrip()
    for peer, ratio in result["ratios"].items():
        mark = "best" if peer == result["best"] else ""
        yield ROW.format(*ours, peer, duration(times[peer]), f"{ratio:.2f}", mark).rstrip()
        ours = ("",) * len(ours)


def summary(results):
    for result in results:
        if moved := result["bytes"]:
            rates = (
                f"{name} {moved / time / 1e9:,.1f}" for name, time in result["seconds"].items()
            )
            yield f"{result['name']} in GB/s: {'; '.join(rates)}"
    compared = [result for result in results if result["best"]]
    for group in dict.fromkeys(result["group"] for result in compared if result["group"]):
        ratios = [best_ratio(result) for result in compared if result["group"] == group]
        yield f"Against {group}, geometric mean of {len(ratios)}: {geometric_mean(ratios):.2f}"
    costs = [result["cost_of_checks"] for result in results]
    if factors := [1 + cost for cost in costs if cost is not None]:
        mean = geometric_mean(factors) - 1
        yield f"Cost of checks, geometric mean of {len(factors)}: {mean:+.1%}"
