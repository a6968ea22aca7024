"""Run a plain function or a table of expressions as a kernel, with each kind of operand."""

import math

import numpy as np

import cubelet as cb
from support.latitude import excused, lacks_doubles, quick_options
from support.values import FLOATS, differs, dtype_of, spelling

# Each literal case is code to compile and each uniform one a launch, so those take a sample.
SAMPLE_SIZES = {"literal": 8, "uniform": 64, "varying": None}

# `{record}` writes the results for the operands into row `row` of `out`.
LOOPS = {
    "literal": """
def case(out, cases: cb.Const[tuple]):
    for row in cb.unroll(range(len(cases))):
        {names} = cases[row]
        {record}
""",
    "uniform": """
def case(out, row, {parameters}):
    if cb.index() == 2:
        {record}
""",
    "varying": """
def case(out, {arrays}):
    row = cb.index()
    if row < len(out):
        {names} = {loads}
        {record}
""",
}


def sample(cases, operands):
    cases = list(cases)
    size = SAMPLE_SIZES[operands]
    if size is None or len(cases) <= size:
        return cases
    chosen = np.random.default_rng(len(cases)).choice(len(cases) - 2, size - 2, replace=False)
    return [cases[0], *(cases[place + 1] for place in sorted(chosen)), cases[-1]]


def check_expressions(device, operands, types, cases, table, result="i64", **options):
    """Compare expressions of `a`, `b` and `c` with `table`'s Python function for each.

    `types` names the operands' types. Integer results are compared modulo 2**64.
    """
    __tracebackhide__ = True
    tests_singles = "f64" not in types and any("f32" in each for each in (*types, *table))
    if lacks_doubles(device) and result == "f64" and tests_singles:
        table, result = {text: each for text, each in table.items() if "f64" not in text}, "f32"
    cases = sample(cases, operands)
    names = "abc"[: len(types)]
    typed = list(zip(names, map(spelling, types), strict=True))
    converted = [f"{kind}({name})" if operands == "literal" else name for name, kind in typed]
    source = "\n".join(
        [
            "import math\nimport numpy as np\nimport cubelet as cb",
            f"def record(out, row, {', '.join(names)}):",
            *(f"    out[row, {column}] = {text}" for column, text in enumerate(table)),
            "@cb.kernel"
            + LOOPS[operands].format(
                names=", ".join(names) + ",",
                parameters=", ".join(f"{name}: {kind}" for name, kind in typed),
                arrays=", ".join(f"all_{name}" for name in names),
                loads=", ".join(f"all_{name}[row]" for name in names) + ",",
                record=f"record(out, row, {', '.join(converted)})",
            ),
        ]
    )
    if set(types) & set(FLOATS):
        options = quick_options(device) | options
    kernel = device.from_source(source, "case").with_options(**options)
    out = np.zeros((len(cases), len(table)), dtype_of(result))
    if operands == "literal":
        kernel.over(1)(out, tuple(cases))
    elif operands == "uniform":
        for row, case in enumerate(cases):
            kernel.over(3)(out, row, *case)
    else:
        columns = zip(zip(*cases, strict=True), types, strict=True)
        kernel.over(len(cases) + 2)(out, *(np.array(c, dtype_of(t)) for c, t in columns))
    with np.errstate(all="ignore"):
        expected = [[reference(*case) for reference in table.values()] for case in cases]
    given = [
        np.array(c, dtype_of(t))
        for c, t in zip(zip(*cases, strict=True), types, strict=True)
        if t in FLOATS
    ]
    _compare(device, out, expected, cases, list(table), given)


def _literal_cases(function, out, cases: cb.Const[tuple]):
    for row in cb.unroll(range(len(cases))):
        a, b = cases[row]
        _record(out, row, function(a, b))


def _uniform_case(function, out, row, a, b):
    _record(out[cb.index()], row, function(a, b))


def _varying_cases(function, out, a, b):
    row = cb.index()
    _record(out, row, function(a[row], b[row]))


def _record(out, row, results):
    for column in cb.unroll(range(len(results))):
        out[row, column] = results[column]


def check_function(device, operands, function, cases):
    """Compare `function(a, b)`, from two ints to a tuple of them, as a helper and in CPython."""
    __tracebackhide__ = True
    cases = sample(cases, operands)
    expected = [function(*case) for case in cases]
    out = np.full((len(cases), len(expected[0])), -77, np.int32)
    if operands == "literal":
        device.kernel(_literal_cases).over(1)(function, out, tuple(cases))
    elif operands == "uniform":
        kernel, copies = device.kernel(_uniform_case), np.stack([out] * 19)
        for row, case in enumerate(cases):
            kernel.over(len(copies))(function, copies, row, *case)
        out = copies[0]
        assert (copies == out).all(), "units with equal operands disagree"
    else:
        a, b = np.array(cases, np.int32).T.copy()
        device.kernel(_varying_cases).over(len(cases))(function, out, a, b)
    _compare(device, out, expected, cases, [f"result {column}" for column in range(out.shape[1])])


def _compare(device, out, expected, cases, labels, floats=()):
    __tracebackhide__ = True
    if out.dtype.kind == "f":
        expected = np.array(expected, out.dtype)
    else:
        bits = [[int(value) % 2**64 for value in row] for row in expected]
        expected = np.array(bits, np.uint64).astype(out.dtype)
    wrong = differs(out, expected)
    for column, label in enumerate(labels):
        wrong[:, column] &= ~excused(device, label, out[:, column], expected[:, column], floats)
    lines = [
        f"{labels[column]} of {cases[row]}: got {out[row, column]}, "
        f"expected {expected[row, column]} ({wrong[:, column].sum()} cases differ)"
        for column in range(out.shape[1])
        for row in np.flatnonzero(wrong[:, column])[:2]
    ]
    if lines:
        raise AssertionError("\n".join(lines))


def count_units(extent):
    """The size of a cube count or cube dim."""
    return math.prod(extent) if isinstance(extent, tuple) else extent
