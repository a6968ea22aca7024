"""Turn a row's times into ratios, and ratios into the lines of a table."""

from statistics import geometric_mean

from benchmarks.harness import OURS, UNCHECKED
from benchmarks.natural.results import FAST_MATH
from benchmarks.report import duration

LINE = "{:<22} {:<5} {:<18} {:>10} {:>7}  {:<16} {:>10} {:>6}  {}"
HEADING = LINE.format("kernel", "type", "size", "Cubelet", "checks", "peer", "time", "ratio", "")
WORST = 8


def result_of(name, dtype, size, times, peer):
    def best(prefix):
        return min((each for each in times if each.startswith(prefix)), key=times.get, default=None)

    def ratio(theirs, ours):
        return times[theirs] / times[ours] if theirs else None

    return {
        "name": name,
        "dtype": dtype,
        "size": "x".join(map(str, size)),
        "seconds": times,
        "best": best(peer),
        "ratio": ratio(best(peer), OURS),
        "triton_ratio": ratio(best("Triton"), OURS),
        "triton_ratio_fast_math": ratio(best("Triton"), FAST_MATH),
        "cost_of_checks": times[OURS] / times[UNCHECKED] - 1 if UNCHECKED in times else None,
    }


def line(result):
    times, best, cost = result["seconds"], result["best"], result["cost_of_checks"]
    ours = duration(times[OURS]), "" if cost is None else f"{cost:+.0%}"
    theirs = (best, duration(times[best]), f"{result['ratio']:.2f}") if best else ("", "", "")
    note = ""
    if ratio := result["triton_ratio"]:
        note = f"Triton {ratio:.2f}, with fast_math {result['triton_ratio_fast_math']:.2f}"
    names = result["name"], result["dtype"], result["size"]
    return LINE.format(*names, *ours, *theirs, note).rstrip()


def summary(results, peer):
    def values(key):
        return sorted(
            (each[key], f"{each['name']} {each['dtype']}")
            for each in results
            if each[key] is not None
        )

    for key, against in (
        ("ratio", peer),
        ("triton_ratio", "Triton"),
        ("triton_ratio_fast_math", "Triton, with fast_math"),
    ):
        if ratios := values(key):
            mean = geometric_mean(ratio for ratio, _ in ratios)
            slow = sum(ratio < 0.8 for ratio, _ in ratios)
            yield f"Against {against}, geometric mean of {len(ratios)}: {mean:.2f}"
            worst = ", ".join(f"{name} {ratio:.2f}" for ratio, name in ratios[:WORST])
            yield f"  {slow} under 0.8. Worst: {worst}"
    if costs := values("cost_of_checks")[::-1]:
        mean = geometric_mean(1 + cost for cost, _ in costs) - 1
        yield f"Cost of checks, geometric mean of {len(costs)}: {mean:+.1%}"
        yield "  Worst: " + ", ".join(f"{name} {cost:+.0%}" for cost, name in costs[:WORST])
