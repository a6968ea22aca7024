"""The mistakes that newcomers make most, each as a program that has `cb`, `np`, `x` and `y`."""

import textwrap


def _kernel(body, launch="run.over(len(x))(x, y)", parameters="x, y", before=""):
    body = textwrap.indent(body, "    ")
    return f"{before}@cb.kernel\ndef run({parameters}):\n{body}\n{launch}\n"


def _each(body, *arguments, **keywords):
    return _kernel(f"i = cb.index()\n{body}", *arguments, **keywords)


def _in_cubes(body, launch="run[1, 8](x, y)"):
    return _kernel(f"i = cb.ABSOLUTE_POS\n{body}", launch)


def _with_matrix(body):
    return _kernel(f"m = cb.matrix.fill((8, 8), 1.0)\n{body}", "run[1, 32](x, y)")


def _checked(launch):
    return f'with cb.use("check"):\n    {launch}'


_COPY = "y[i] = x[i]"

MISTAKES = {
    "misspelt name": _each("total = x[i]\ny[i] = totl"),
    "misspelt function": _each("y[i] = cb.syncthreads()"),
    "assigned on one path": _each("if x[i] > 0:\n    sign = 1\ny[i] = sign"),
    "returning a result": _each("return x[i] * 2"),
    "arithmetic on whole arrays": _kernel("y[:] = x * 2"),
    "allocating with NumPy": _each("window = np.zeros(3)\ny[i] = window[0]"),
    "random from NumPy": _each("y[i] = np.random.rand()"),
    "random from Python": _each("y[i] = random.random()", before="import random\n"),
    "summing with NumPy": _each("y[i] = np.sum(x)"),
    "summing with a method": _each("y[i] = x.sum()"),
    "summing with the library": _each("y[i] = cb.ops.sum(x)"),
    "random array in a kernel": _each("y[i] = cb.ops.uniform(seed=1)"),
    "array without axes as a number": _each("y[i] += x", "run.over(8)(x[0, ...], y)"),
    "row as a vector": _each("v = cb.vector(x[:3])"),
    "row plus a vector": _each("y[:2] += cb.vector(1.0, 2.0)"),
    "at sign on matrices": _with_matrix("m @ m"),
    "function of a matrix": _with_matrix("cb.exp(m)"),
    "row added to a matrix": _with_matrix("m + cb.matrix.load(x, (8,))"),
    "tiles not unpacked": _with_matrix("cb.matrix.mma((m,), m, m)"),
    "appending to a list": _each("found = []\nfound.append(x[i])"),
    "capturing an array": _each("y[i] = WEIGHTS[i]", before="WEIGHTS = np.ones(8)\n"),
    "float index": _each("y[i] = x[i / 2]"),
    "too many indices": _each("y[i] = x[i, 0]"),
    "float into an integer array": _each(_COPY, "run.over(8)(x, y.astype(np.int32))"),
    "shared size not constant": _in_cubes("tile = cb.shared(len(x), float)"),
    "barrier under over": _each("cb.sync_cube()"),
    "index in cubes": _each(_COPY, "run[1, 8](x, y)"),
    "index without an axis": _each(_COPY, "run.over((2, 4))(x, y)"),
    "atomic on an element": _each("cb.atomic.add(y[0], x[i])"),
    "raising": _each('if x[i] < 0:\n    raise ValueError("negative")'),
    "mistake in a helper": _each("y[i] = bit(x[i])", before="def bit(v):\n    return v & 1\n"),
    "recursion": _each(
        "y[i] = factorial(i)",
        before="def factorial(n):\n    return n * factorial(n - 1) if n else 1\n",
    ),
    "calling a kernel": _each(_COPY, "run(x, y)"),
    "one number in brackets": _each(_COPY, "run[8](x, y)"),
    "float cube count": _in_cubes(_COPY, "run[len(x) / 4, 4](x, y)"),
    "cube too large": _in_cubes(_COPY, "run[1, (64, 64)](x, y)"),
    "array for a shape": _each(_COPY, "run.over(x)(x, y)"),
    "missing argument": _each(_COPY, "run.over(8)(x)"),
    "list for an array": _each(_COPY, "run.over(2)([1.0, 2.0], y)"),
    "wrong dtype": _each(_COPY, "run.over(8)(np.ones(8), y)", "x: cb.Array[cb.f32], y"),
    "read-only output": _each(_COPY, "run.over(8)(x, np.broadcast_to(y, 8))"),
    "unknown device": 'cb.zeros(8, device="gpu")\n',
    "off by one": _each("y[i] = x[i + 1]"),
    "negative index": _each("y[i] = x[i - 1]"),
    "no bounds test": _in_cubes("y[i] = 1", "run[3, 3](x, y)"),
    "division by zero": _each("y[i] = 10 // i"),
    "failed assert": _each('assert i != 3, f"bad value {x[i]}"'),
    "sum without an atomic": _each("y[0] += x[i]", _checked("run.over(8)(x, y)")),
    "missing barrier": _in_cubes(
        "tile = cb.shared(8, float)\ntile[i] = x[i]\ny[i] = tile[7 - i]",
        _checked("run[1, 8](x, y)"),
    ),
    "shared memory not cleared": _in_cubes(
        "tile = cb.shared(8, float)\ntile[i] += x[i]", _checked("run[1, 8](x, y)")
    ),
    "barrier in a branch": _in_cubes("if i < 4:\n    cb.sync_cube()", _checked("run[1, 8](x, y)")),
    "int overflow": _each("y[i] = i * 1_000_000_000", _checked("run.over(8)(x, y)")),
}
