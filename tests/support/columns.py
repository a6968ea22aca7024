"""Run many expressions of whole arrays in one kernel, on scalars or on vectors."""

import re

import numpy as np

import cubelet as cb
from support.latitude import excused, is_software, lacks_doubles, quick_options
from support.values import differs

SOURCE = """\
import math
import numpy as np
import cubelet as cb

@cb.kernel
def columns({parameters}):
    i = cb.index()
    T = all_a.dtype
    if {condition}:
        {body}
"""


def evaluate(device, inputs, columns, width=None, divergent=False, **options):
    """Each `(text, dtype)` of `columns`, as an array. The text may call the dtype of `a` `T`.

    With `divergent`, a random half of the units run, and then the others.
    """
    asked = [np.dtype(dtype) for _, dtype in columns]
    if is_software(device):
        columns = [_in_a_word(text, np.dtype(dtype)) for text, dtype in columns]
    count = len(inputs["a"])
    units = -(-count // (width or 1))
    size = units * (width or 1)
    dtypes = list(dict.fromkeys(np.dtype(dtype) for _, dtype in columns))
    rows = [0] * len(dtypes)
    places, lines = [], [f"{name} = all_{name}[i]" for name in inputs]
    for text, dtype in columns:
        group = dtypes.index(np.dtype(dtype))
        places.append((group, rows[group]))
        lines.append(f"out{group}[{rows[group]}, i] = {text}")
        rows[group] += 1
    outs = [np.zeros((height, size), dtype) for height, dtype in zip(rows, dtypes, strict=True)]
    names = [f"all_{name}" for name in inputs] + [f"out{group}" for group in range(len(outs))]
    source = SOURCE.format(
        parameters=", ".join(["chosen", *names]),
        condition="chosen[i]" if divergent else "True",
        body="\n        ".join(lines),
    )
    arrays = [np.resize(values, size) for values in inputs.values()] + outs
    arrays = [cb.as_vectors(array, width) for array in arrays] if width else arrays
    options = quick_options(device) | options
    launch = device.from_source(source, "columns").with_options(**options).over(units)
    chosen = np.random.default_rng(0).random(units) < 0.5
    launch(chosen, *arrays)
    if divergent:
        for out in outs:
            idle = out.view(np.uint8).reshape(len(out), units, -1)[:, ~chosen]
            assert not idle.any(), "a unit outside the branch wrote"
        launch(~chosen, *arrays)
    return [
        outs[group][row, :count].astype(dtype, copy=False)
        for (group, row), dtype in zip(places, asked, strict=True)
    ]


def _in_a_word(text, dtype):
    """A store of part of a word is a loop, which a software driver is slow to compile."""
    if dtype.kind not in "biu" or dtype.itemsize >= 4:
        return text, dtype
    kind = "bool" if dtype.kind == "b" else f"cb.{dtype.kind}{8 * dtype.itemsize}"
    return f"cb.i32({kind}({text}))", np.dtype(np.int32)


def check_columns(device, inputs, expected, strict=False, **options):
    """Compare each `(text, array)` of `expected`, stored as that array's dtype, bit for bit.

    With `strict`, WebGPU gets none of its latitude. A target without f64 leaves those columns out.
    """
    __tracebackhide__ = True
    expected = list(expected)
    if lacks_doubles(device) and all(each.dtype != np.float64 for each in inputs.values()):
        expected = [(text, array) for text, array in expected if array.dtype != np.float64]
    columns = [(text, array.dtype) for text, array in expected]
    compare(device, inputs, evaluate(device, inputs, columns, **options), expected, strict)


def compare(device, inputs, results, expected, strict=False):
    __tracebackhide__ = True
    lines = []
    for actual, (text, right) in zip(results, expected, strict=True):
        wrong = differs(actual, right)
        if not strict:
            operands = [
                values for name, values in inputs.items() if re.search(rf"\b{name}\b", text)
            ]
            wrong &= ~excused(device, text, actual, right, operands)
        wrong = np.flatnonzero(wrong)
        for row in wrong[:2]:
            given = ", ".join(f"{name}={values[row].item()!r}" for name, values in inputs.items())
            lines.append(
                f"{text} as {right.dtype} at {row} ({given}): got {actual[row].item()!r}, "
                f"expected {right[row].item()!r} ({len(wrong)} differ)"
            )
    if lines:
        raise AssertionError("\n".join(lines))
