"""Compare devices on random kernels, only compile them, or edit them and expect a clear error."""

from __future__ import annotations

import argparse
import functools
import math
import os
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from random import Random

import cubelet as cb
from cubelet._passes.analysis.plans import Plan
from fuzz import compiling, edits, webgpu
from fuzz.campaign import Campaign
from fuzz.case import Case, Failure
from fuzz.compare import compare
from fuzz.generator import generate


def _seeds(text: str) -> range:
    first, _, end = text.partition(":")
    return range(int(first), int(end or int(first) + 1))


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m fuzz", description=__doc__)
    add = parser.add_argument
    add("--edits", action="store_true", help="edit the kernels, which mostly makes them invalid")
    add("--compile-only", action="store_true", help="compile for --targets, and run nothing")
    add("--targets", default=",".join(compiling.TARGETS), help="default: %(default)s")
    add("--rotate", action="store_true", help="give each seed one of --targets, in turn")
    add("--devices", help="those to compare with check, with commas between (default: all)")
    add("--browser-target", action="store_true", help="on webgpu, run the code that browsers get")
    add("--dawn", action="store_true", help="as --browser-target, and give Dawn each export")
    plans = [plan.name.lower() for plan in Plan]
    add("--plan", choices=[*plans, "each"], help="force this plan, or for each seed one at random")
    add("--seeds", type=_seeds, default="0:200", help="one seed, or FIRST:END (default: 0:200)")
    add("--jobs", type=int, default=1, help="worker processes (default: 1)")
    add("--output", type=Path, default="build/fuzz", help="the directory for failures")
    add("--seconds", type=float, default=math.inf, help="start no case after this long")
    add("--timeout", type=float, default=60, help="seconds after which a case hangs (default: 60)")
    add("--shrink", type=float, default=20, help="seconds to shrink each failure (default: 20)")
    add("--show", action="store_true", help="print the cases as scripts, and run nothing")
    options = parser.parse_args()

    os.environ["CUBELET_CACHE"] = "0"
    os.environ["CUBELET_THREADS"] = "2"
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    if options.compile_only:
        targets = tuple(options.targets.split(","))
        make = functools.partial(compiling.for_one_of, targets) if options.rotate else generate
        return int(_run(make, compiling.compile_only, targets, options))
    try:
        found = map(cb.device, options.devices.split(",")) if options.devices else cb.devices()
        devices = tuple(str(device) for device in found if device.kind != "check")
    except cb.LaunchError as error:
        parser.error(str(error))
    for_browsers = options.browser_target or options.dawn
    adapters = [] if options.edits else [name for name in devices if name.startswith("webgpu")]
    if for_browsers and not adapters:
        parser.error("--browser-target and --dawn need a webgpu device, and no --edits")
    make, judge = (edits.edited, edits.judge) if options.edits else (generate, compare)
    exact = tuple(name for name in devices if name not in adapters)
    failed = (exact or not adapters) and _run(make, judge, exact, options)
    for name in adapters:
        make = functools.partial(webgpu.case_for, name, for_browsers)
        judge = webgpu.compare_and_export if options.dawn else compare
        failed = _run(make, judge, (name,), options, "-wgsl" * for_browsers) or failed
    return int(failed)


def _with_plan(make: Callable[[int], Case], plans: tuple[Plan | None, ...], seed: int) -> Case:
    # Not in order of the seeds, since `--rotate` goes by that too.
    return replace(make(seed), plan=Random(f"plan {seed}").choice(plans))


def _run(
    make: Callable[[int], Case],
    judge: Callable[[Case, tuple[str, ...]], Failure | str],
    devices: tuple[str, ...],
    options: argparse.Namespace,
    suffix: str = "",
) -> bool:
    """Whether any case failed."""
    if options.plan:
        plans = (None, *Plan) if options.plan == "each" else (Plan[options.plan.upper()],)
        make = functools.partial(_with_plan, make, plans)
    if options.show:
        print(*(make(seed).script(devices) for seed in options.seeds), sep="\n")
        return False
    start = time.monotonic()
    name = f"{'edits' if options.edits else 'kernels'}-{'-'.join(devices)}{suffix}.txt"
    limits = start + options.seconds, options.timeout, options.shrink
    campaign = Campaign(make, judge, devices, options.output / name, *limits)
    campaign.run(options.seeds, options.jobs)
    names = devices if options.compile_only else ("check", *devices)
    print(f"{', '.join(names)}{suffix}, in {time.monotonic() - start:.0f} s:")
    print(campaign.summary(len(options.seeds)))
    return bool(campaign.failed)


if __name__ == "__main__":
    sys.exit(main())
