"""Draw each benchmark's ratio against its best peer, from files that `--json` wrote."""

import argparse
import json
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from benchmarks.report import PRECISION_MODES, best_ratio

FASTER, SLOWER = "#2b6cb0", "#dd6b20"
STYLE = {"font.size": 9, "svg.fonttype": "none", "svg.hashsalt": "cubelet"}


def bars(run):
    """The label and ratio of every row that has a peer. A row that failed has no ratio."""
    measured = [
        (f"{result['name']} vs {result['best']}", best_ratio(result))
        for result in run["results"]
        if result["best"] and result["group"] != PRECISION_MODES
    ]
    return measured + [(f"{name} (failed)", None) for name in run["failures"]]


def draw_panel(axes, title, rows):
    for place, (_, ratio) in enumerate(rows):
        if ratio is None:
            continue
        side = 1 if ratio >= 1 else -1
        axes.barh(place, ratio - 1, left=1, height=0.7, color=FASTER if side > 0 else SLOWER)
        axes.annotate(
            f"{ratio:.2f}" if ratio < 10 else f"{ratio:.0f}",
            (ratio, place),
            xytext=(3 * side, 0),
            textcoords="offset points",
            ha="left" if side > 0 else "right",
            va="center",
        )
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_yticks(range(len(rows)), [label for label, _ in rows])
    axes.set_ylim(len(rows) - 0.4, -0.6)
    axes.set_title(title, loc="left", fontsize=9, fontweight="bold")
    axes.tick_params(left=False)
    axes.spines[["left", "top", "right"]].set_visible(False)


def draw(runs):
    panels = [bars(run) for run in runs]
    heights = [len(rows) + 1 for rows in panels]
    figure = Figure(figsize=(6.4, 0.7 + 0.2 * sum(heights)), layout="constrained")
    grid = figure.subplots(len(runs), sharex=True, squeeze=False, height_ratios=heights)
    for run, rows, axes in zip(runs, panels, grid[:, 0], strict=True):
        draw_panel(axes, run["hardware"], rows)
    ratios = [1, *(ratio for rows in panels for _, ratio in rows if ratio)]
    low, high = min(ratios), max(ratios)
    margin = 1.3 * (high / low) ** 0.1  # room for the figures beside the bars
    axes.set_xscale("log", base=2)
    axes.set_xlim(low / margin, high * margin)
    axes.xaxis.set_major_locator(LogLocator(base=2))
    axes.xaxis.set_major_formatter("{x:.3g}")
    axes.set_xlabel("Speed relative to the best peer (above 1, Cubelet is faster)")
    return figure


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.chart", description=__doc__)
    parser.add_argument("results", nargs="+", type=Path, help="a panel is drawn for each")
    parser.add_argument("--output", type=Path, required=True, help="an .svg or .png file")
    options = parser.parse_args()
    try:
        runs = [json.loads(path.read_text()) for path in options.results]
        with matplotlib.rc_context(STYLE):
            draw(runs).savefig(options.output, dpi=150, metadata={"Date": None})
    except (json.JSONDecodeError, KeyError):
        parser.error("the results must be files from `python -m benchmarks --json PATH`")
    except (OSError, ValueError) as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
