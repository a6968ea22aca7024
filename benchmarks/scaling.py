"""How compile time and memory grow with a kernel's size: `python -m benchmarks.scaling`."""

import argparse
import resource
import subprocess
import sys
import time

import numpy as np

import cubelet as cb

TARGETS = ("cpu", "sm_90")
SIZES = (2_000, 20_000)
DEPTHS = (3, 6, 12)

# Each step, and the operators, loads and jumps in it. Constants differ so that nothing folds.
STEPS = {
    "arithmetic": (["s = s * t + {k}.5"], 2),
    "loads": (["s += x[i + {k}]"], 3),
    "branches": (["if s > {k}.5:", "    x[i] = s", "    s = s - t"], 4),
    "exits": (["if s == {k}.5:", "    return", "s = s + t"], 4),
}


def source(shape, size):
    if shape == "nest":
        lines = []
        for depth in range(size):
            step = [f"for k{depth} in range(int(t) + {depth}):", f"    s = s * t + x[k{depth}]"]
            lines += ["    " * depth + line for line in step]
    else:
        step, operations = STEPS[shape]
        lines = [line.format(k=k) for k in range(size // operations) for line in step]
    body = ["i = cb.index()", "s = t = x[i]", *lines, "out[i] = s"]
    return "\n    ".join(["import cubelet as cb\n@cb.kernel\ndef large(x, out):", *body])


def compile_one(shape, size, target):
    x, out = np.zeros((2, 64), np.float32)
    cb.from_source(source(shape, size), "large").over(64).compile(x, out, target=target)


def peak_bytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )


def measure(shape, size, target):
    """CPU seconds and added peak memory, once a small kernel has loaded the compiler."""
    compile_one("arithmetic", 2, target)
    memory, start = peak_bytes(), time.process_time()
    compile_one(shape, size, target)
    return f"{time.process_time() - start:.2f} s, {(peak_bytes() - memory) / 2**20:.0f} MiB"


def in_new_process(shape, size, target, patience):
    command = [sys.executable, "-m", "benchmarks.scaling", "--one", shape, str(size), target]
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=patience)
    except subprocess.TimeoutExpired:
        return f"over {patience} s"
    if done.returncode:
        return f"failed ({done.returncode}): {done.stderr.strip().rpartition(chr(10))[2]}"
    return done.stdout.strip()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--patience", type=int, default=120, help="seconds to wait for each")
    parser.add_argument("--one", nargs=3, metavar=("SHAPE", "SIZE", "TARGET"))
    arguments = parser.parse_args()
    if arguments.one:
        shape, size, target = arguments.one
        print(measure(shape, int(size), target))
        return
    print(f"| Kernel | Size | {' | '.join(TARGETS)} |\n|---|---|---|---|")
    rows = [(shape, size) for shape in STEPS for size in SIZES]
    for shape, size in rows + [("nest", depth) for depth in DEPTHS]:
        cells = [in_new_process(shape, size, target, arguments.patience) for target in TARGETS]
        print(f"| {shape} | {size:,} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
