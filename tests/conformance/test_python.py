"""Helpers, structures, builtins and compile-time values."""

import dataclasses
import enum
import runpy
import textwrap
from typing import NamedTuple

import numpy as np
import pytest

import cubelet as cb
from support.cases import check_function
from support.values import assert_same, random_integers

GRID = [(a, b) for a in (-7, -1, 0, 2, 5, 12) for b in (3, -4, 1, 8)]
SCALE = 2


class Point(NamedTuple):
    x: int
    y: int = 9

    def dot(self, other):
        return self.x * other.x + self.y * other.y


@dataclasses.dataclass(frozen=True)
class Gaussian:
    real: int
    imaginary: int

    def __add__(self, other):
        return Gaussian(self.real + other.real, self.imaginary + other.imaginary)

    def __rmul__(self, factor):
        return Gaussian(factor * self.real, factor * self.imaginary)

    def __neg__(self):
        return -1 * self

    def __lt__(self, other):
        return self.norm < other.norm

    @property
    def norm(self):
        return self.real**2 + self.imaginary**2

    @staticmethod
    def unit():
        return Gaussian(0, 1)

    @classmethod
    def of(cls, real):
        return cls(real, imaginary=0)


def affine(x, /, scale=3, *rest, offset=1):
    return x * scale + offset + sum(rest)


def power(x, n):
    return 1 if n == 0 else x * power(x, n - 1)


def adder(amount):
    return lambda x: x + amount


def calls(a, b):
    def inner(x):
        return x * b

    def clobber(a):
        a += 100
        return a

    twice = lambda f, x: f(f(x))
    plain = affine(a), affine(a, b), affine(a, offset=b, scale=2), affine(*(a, b, 4, b))
    return (*plain, inner(a), twice(inner, 2), twice(adder(a), b), power(a, 3), clobber(a), a)


def assignments(a, b):
    (p, q), r = (a, b), a + b
    first, *middle, last = a, b, r, 4
    x = y = p * q
    x += 1
    z: int = y - 1
    z //= 3
    z <<= 2
    z ^= 5
    if (w := a - b) > 0:
        z += w
    return p, q, r, first, middle[1], len(middle), last, x, y, z, w


def builtins(a, b):
    items = a, b, 3
    extremes = min(items), max(items), min(a, b, 0), max(x * x for x in items)
    tests = any(x < 0 for x in items), all((a, b)), any(()), all(())
    return (
        *extremes,
        *tests,
        abs(a),
        sum(items),
        sum(items, b),
        *divmod(a, b),
        pow(a, 2),
        round(a),
    )


def iteration(a, b):
    total = 0
    for i, (x, y) in enumerate(zip((a, b, 1), reversed((2, a, b)), strict=True), 1):
        total = total * 2 + i * x - y
    squares = [x * x + a for x in range(4) if x != 2]
    nested = tuple(x * y for x in (a, b) for y in (1, -1))
    joined = (a, b, 7)[1:] + nested[::-1]
    return total, squares[-1], len(squares), sum(squares), *joined


def named_tuples(a, b):
    p = Point(a, y=b)
    q = Point(b) if a > 0 else p
    for _ in range(b):
        q = Point(q.y, q.x + 1)
    x, y = q
    return p.dot(q), x, y, q[0], p == q, len(p), p._replace(x=1).x


def frozen_dataclasses(a, b):
    z = Gaussian(a, b)
    total = Gaussian.of(1)
    for i in range(b):
        total += i * z
        if z < total:
            total = -total + Gaussian.unit()
    return total.real, total.imaginary, z.norm, z == Gaussian(2, 3)


@pytest.mark.parametrize(
    "function", [calls, assignments, builtins, iteration, named_tuples, frozen_dataclasses]
)
def test_means_what_it_means_in_python(device, operands, function):
    check_function(device, operands, function, GRID)


def test_structures_are_arguments_and_hold_arrays(device):
    @dataclasses.dataclass(frozen=True)
    class Ring:
        cells: object
        start: int

        def __getitem__(self, i):
            return self.cells[(self.start + i) % len(self.cells)]

    class Job(NamedTuple):
        source: Ring
        target: object
        weights: tuple

    @device.kernel
    def run(job):
        i = cb.index()
        job.target[i] = job.source[i] * job.weights[0] + job.weights[1]

    x, out = random_integers(21), np.zeros(21, np.float32)
    for start in (4, 20):
        run.over(21)(Job(Ring(x, start), out, (start, 0.5)))
        assert_same(out, np.roll(x, -start) * start + 0.5)


class Mode(enum.Enum):
    ADD = "add"
    NEGATE = "negate"


def test_arguments_that_are_compile_time_values(device):
    @device.kernel
    def run(out, bias, word, mode, dtype, function, width: cb.Const[int]):
        scratch = cb.local(width * 2, dtype)
        scratch[0] = function(cb.index() + 250)
        value = int(scratch[0]) + len(scratch)
        if bias is not None:
            value += bias[0]
        if word == "double":
            value *= 2
        match mode:
            case Mode.ADD:
                value += 1
            case Mode.NEGATE:
                value = -value
        out[cb.index()] = value

    out, i = np.zeros(9, np.int32), np.arange(9) + 250
    run.over(9)(out, None, "double", Mode.ADD, cb.u8, lambda x: x + 1, 2)
    assert_same(out, ((i + 1) % 256 + 4) * 2 + 1)
    run.over(9)(out, np.array([5], np.int32), "", Mode.NEGATE, np.int16, adder(7), 3)
    assert_same(out, -(i + 7 + 6 + 5))


def test_only_the_branch_taken_is_compiled(device):
    @device.kernel
    def run(x, out):
        if x.ndim == 1:
            value = x[1]
        else:
            value = x[1, 1]
        if x.dtype == cb.f64:
            open("never")
        for k in cb.unroll(range(3)):
            if k == 0:
                parts = (value,)
            else:
                parts = (*parts, parts[k - 1] * 2)
        out[0] = parts[2]

    out = np.zeros(1, np.int32)
    for x, expected in [(np.arange(4), 4), (np.arange(4).reshape(2, 2), 12)]:
        run.over(1)(x, out)
        assert out[0] == expected


def test_constants_are_told_apart_by_type_and_bits(device):
    @device.kernel
    def run(out, value: cb.Const[object]):
        out[0] = value
        out[1] = cb.comptime(len(repr(value)))

    out = np.zeros(2, np.float32)
    for value in (1, 1.0, True, 0.0, -0.0):
        run.over(1)(out, value)
        assert_same(out, [value, len(repr(value))])


def test_comptime_evaluates_any_pure_python(device):
    @device.kernel
    def run(out, n: cb.Const[int]):
        primes = cb.comptime(tuple(sorted({p for p in range(2, n) if pow(2, p, p) == 2 % p})))
        for k, prime in enumerate(primes):
            out[k] = prime
        out[-2] = cb.comptime(int(f"{n}1", 16))
        out[-1] = ((1 << 100) - 1) % 1000 + cb.comptime(cb.target() is not None)

    out = np.zeros(7, np.int32)
    run.over(1)(out, 12)
    assert_same(out, [2, 3, 5, 7, 11, 0x121, 376])


def scaled(x):
    return x * SCALE


def test_rebinding_recompiles(device, monkeypatch):
    offset = 0

    @device.kernel
    def run(out):
        out[0] = scaled(10) + offset

    def result():
        out = np.zeros(1, np.int32)
        run.over(1)(out)
        return out[0]

    assert result() == 20
    monkeypatch.setitem(globals(), "SCALE", 3)
    assert result() == 30
    offset = 4
    assert result() == 34
    monkeypatch.setitem(globals(), "scaled", lambda x: -x)
    assert result() == -6


def test_print_and_f_strings(device, capfd):
    @device.kernel
    def run(x, flag):
        i = cb.index()
        if i % 20 == 1:
            print("unit", i, flag, f"100% {x[i]} {{%d}} é", x[i] * 0.5)

    run.over(30)(np.arange(30, dtype=np.int32) * -3, True)
    lines = sorted(capfd.readouterr().out.splitlines())
    assert lines == ["unit 1 True 100% -3 {%d} é -1.5", "unit 21 True 100% -63 {%d} é -31.5"]


@pytest.mark.parametrize("newline", ["\n", "\r\n"], ids=["lf", "crlf"])
def test_source_as_people_write_it(device, tmp_path, newline):
    source = textwrap.dedent('''\
        from __future__ import annotations
        import cubelet as cb

        def factory(steps):
        \t@cb.kernel
        \tdef größe(x: cb.Array[cb.f32], Δt: float) -> None:
        \t\t"""A docstring
        that leaves the margin."""
        # So does this comment.
        \t\tshared = x[cb.index()]
        \t\thalf = Δt / 2
        \t\tx[cb.index()] = shared + \\
        half * steps
        \treturn größe
        ''')
    path = tmp_path / "maße.py"
    path.write_text(source, encoding="utf-8", newline=newline)
    x = np.arange(5, dtype=np.float32)
    device.watch(runpy.run_path(str(path))["factory"](3)).over(5)(x, 1.0)
    assert_same(x, np.arange(5) + 1.5)
