"""Compile time in CPU time, beside another source tree and a peer.

Every sample comes from a fresh process, and the contenders take turns, so that a busy machine
slows them alike. A ratio above 1 means that this tree is faster.
"""

import argparse
import compileall
import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from benchmarks.compile_jobs import JOBS
from benchmarks.harness import OURS

ROOT = Path(__file__).resolve().parent.parent
OTHER = "The other tree"
# Each of these jobs runs a second time, with the cache that its first process left.
CACHED = ("matmul", "attention", "softmax", "sort", "convolution", "stencil")
PEERS = {("reactions", "cpu"): "numba", ("small", "cuda"): "triton"}


class Contender(NamedTuple):
    name: str
    library: str
    python: str
    tree: Path


def sample(job, contender, device, directory):
    """Run a job in a new process with its caches in `directory`, and give seconds by row."""
    paths = [
        contender.tree,
        ROOT,
        *filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep)),
    ]
    environment = {
        **os.environ,
        "PYTHONPATH": os.pathsep.join(map(os.path.abspath, paths)),
        "CUBELET_CACHE": "1",
        "CUBELET_CACHE_DIR": str(Path(directory, "cubelet")),
        "CUBELET_AUTOTUNE": "0",
        "TRITON_CACHE_DIR": str(Path(directory, "triton")),
        "CUDA_CACHE_PATH": str(Path(directory, "driver")),
        "CUDA_CACHE_DISABLE": "0" if job in CACHED else "1",
        # Idle worker threads spin, which would count as CPU time.
        **dict.fromkeys(("CUBELET_THREADS", "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"), "1"),
    }
    command = [contender.python, "-m", "benchmarks.compile_jobs", job, contender.library, device]
    output = subprocess.check_output(command, env=environment, cwd=directory, text=True)
    return json.loads(output.splitlines()[-1])


def one_turn(job, contender, device):
    with tempfile.TemporaryDirectory() as directory:
        seconds = sample(job, contender, device, directory)
        if job not in CACHED:
            return seconds
        again = sample(job, contender, device, directory)
    return {
        f"{row}, {cache} cache": found[row]
        for cache, found in (("empty", seconds), ("warm", again))
        for row in found
    }


def measure(job, contenders, device, rounds):
    """The median seconds of each of the job's rows, by contender."""
    samples, order = defaultdict(lambda: defaultdict(list)), list(contenders)
    for _ in range(rounds):
        for contender in order:
            for row, seconds in one_turn(job, contender, device).items():
                samples[row][contender.name].append(seconds)
        order.reverse()
    return {
        row: {name: statistics.median(times) for name, times in found.items()}
        for row, found in samples.items()
    }


def table_row(row, seconds):
    def cells(name):
        if name not in seconds:
            return ["", ""]
        label = "" if name == OTHER else f"{name}, "
        return [f"{label}{seconds[name] * 1000:,.1f} ms", f"{seconds[name] / seconds[OURS]:.2f}"]

    peer = next((name for name in seconds if name not in (OURS, OTHER)), None)
    return (
        f"| {' | '.join([row, f'{seconds[OURS] * 1000:,.1f} ms', *cells(OTHER), *cells(peer)])} |"
    )


def is_installed(package, python):
    source = f"import importlib.util as u; raise SystemExit(not u.find_spec({package!r}))"
    return subprocess.run([python, "-c", source]).returncode == 0


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.compile_time", description=__doc__)
    parser.add_argument("jobs", nargs="*", help=f"some of {', '.join(JOBS)} (default: all)")
    parser.add_argument("--against", type=Path, metavar="SRC", help="another checkout's src folder")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--rounds", type=int, default=3, help="turns for each contender")
    parser.add_argument(
        "--peer-python", default=sys.executable, metavar="PATH", help="one that has Numba or Triton"
    )
    options = parser.parse_args()
    if unknown := [job for job in options.jobs if job not in JOBS]:
        parser.error(f"no job {unknown[0]!r}; try {', '.join(JOBS)}")
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    trees = {OURS: ROOT / "src"} | ({OTHER: options.against.resolve()} if options.against else {})
    for tree in trees.values():
        if not (tree / "cubelet").is_dir():
            parser.error(f"there is no cubelet package in {tree}")
        compileall.compile_dir(tree, quiet=1)  # as pip does when it installs a package

    print(f"| Work on `{options.device}` | {OURS} | {OTHER} | Ratio | Peer | Ratio |")
    print("|---" * 6 + "|")
    failed = []
    for job in options.jobs or JOBS:
        contenders = [Contender(name, "cubelet", sys.executable, trees[name]) for name in trees]
        if peer := PEERS.get((job, options.device)):
            if is_installed(peer, options.peer_python):
                contenders.append(Contender(peer.title(), peer, options.peer_python, trees[OURS]))
            else:
                print(f"{peer} is not installed, so {job} has no peer", file=sys.stderr)
        try:
            for row, seconds in measure(job, contenders, options.device, options.rounds).items():
                print(table_row(row, seconds), flush=True)
        except subprocess.CalledProcessError:  # whose process has printed the cause
            failed.append(job)
    if failed:
        sys.exit(f"Failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
