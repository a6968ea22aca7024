"""Measures the table in docs/math.md: `python tools/ulp_table.py [function ...]`."""

import sys
from pathlib import Path

import numpy as np

import cubelet as cb

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support import accuracy

SAMPLES = 30_000
SCREENED = 1 << 23


def worst_error(name, dtype):
    function = accuracy.FUNCTIONS[name]
    groups = [
        accuracy.special_operands(dtype, function.arity),
        accuracy.random_operands(name, dtype, SAMPLES),
    ]
    if dtype is np.float32:
        # mpmath is slow, so f64 arithmetic picks the worst of many more inputs for it.
        many = accuracy.random_operands(name, dtype, SCREENED, seed=1)
        results = accuracy.evaluate(cb.kernel, accuracy.spelling(name), *many)
        errors = accuracy.single_errors(name, results, *many)
        worst = np.argpartition(errors, -100)[-100:]
        groups.append([each[worst] for each in many])
    operands = [np.concatenate(each) for each in zip(*groups, strict=True)]
    results = accuracy.evaluate(cb.kernel, accuracy.spelling(name), *operands)
    return accuracy.errors(name, results, *operands).max()


def main():
    print("| Function | Bound | f32 | f64 |\n|---|---|---|---|")
    for name in sys.argv[1:] or accuracy.FUNCTIONS:
        single, double = (worst_error(name, dtype) for dtype in (np.float32, np.float64))
        bound = accuracy.FUNCTIONS[name].bound
        print(f"| `{name}` | {bound} | {single:.2f} | {double:.2f} |", flush=True)


if __name__ == "__main__":
    main()
