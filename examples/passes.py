"""Print what each of the five numeric passes does to a small kernel, from `.stages`."""

import re

import numpy as np

import cubelet as cb


def ratio(x, out):
    """f16 arithmetic runs in f32, and rounds where it is stored."""
    a = x[cb.index()]
    out[cb.index()] = a * a / a


def threshold(x, out):
    """Each literal takes the type that its position needs."""
    a = x[cb.index()]
    out[cb.index()] = cb.select(a < 200, a + 55, 255)


def parabola(x, out):
    """A product that only a sum or difference uses fuses with it."""
    a = x[cb.index()]
    out[cb.index()] = 1 - a * a


def scrub(x, out):
    """A test for NaN becomes integer work, which fast_math cannot remove."""
    a = x[cb.index()]
    out[cb.index()] = cb.select(cb.isnan(a), 0, a)


def negate(x, out):
    """A vector wider than the target's becomes several."""
    out[cb.index()] = -x[cb.index()]


def show(name, function, dtype, width=None, **options):
    arrays = [np.zeros(320, dtype) for _ in range(2)]
    if width:
        arrays = [cb.as_vectors(array, width) for array in arrays]
    kernel = cb.kernel(function, checked=False, **options)  # bounds checks would crowd the listing
    stages = kernel.over(8).compile(*arrays, target="sm_90").stages
    names = list(stages)
    print(f"== {name}: {function.__doc__}")
    for label, stage in (("before", names[names.index(name) - 1]), ("after", name)):
        body = stages[stage].split("body:\n")[1]
        print(f"{label}:")
        print(re.sub(r"  # line \d+", "", body))


if __name__ == "__main__":
    show("precision", ratio, np.float16)
    show("constants", threshold, np.uint8)
    show("fma", parabola, np.float32)
    show("predicates", scrub, np.float32, fast_math=True)
    show("unroll", negate, np.float32, width=20)
