"""Where each mode rounds 16-bit floats: the manual's table, and each place that it names."""

import math

import numpy as np
import pytest

import cubelet as cb
from support.latitude import lacks_doubles
from support.values import MODES, assert_same, dtype_of

INF = math.inf


def squared(a):
    return a * a


def named(a, taken):
    t = a * a
    return t / a


def merged(a, taken):
    t = a
    if taken:
        t = a * a
    return t / a


def merged_at_compile_time(a, taken):
    t = a
    if cb.PLANE_DIM > 0:
        t = a * a
    return t / a


def unrolled(a, taken):
    t = a
    for _ in cb.unroll(range(1)):
        t = t * a
    return t / a


def carried(a, taken):
    t = a
    for _ in range(int(taken)):
        t = t * a
    return t / a


def used_in_a_loop(a, taken):
    t, total = a * a, 0.0
    for _ in range(int(taken)):
        total += t / a
    return total


def passing_a_branch(a, taken):
    t, u = a * a, a
    if taken:
        u = -a
    return -t / u


def through_a_local_array(a, taken):
    cell = cb.local(1, cb.f16)
    cell[0] = a * a
    return cell[0] / a


def through_a_lane(a, taken):
    v = cb.vector(a, a * a)
    v[0] = v[1]
    return v[0] / a


def loading_in_a_conditional_expression(a, taken):
    cell = cb.local(2, cb.f16)
    cell[1] = a
    return (cell[int(taken)] * a if taken else cell[0]) / a


def square_or_same(a, taken):
    if taken:
        return a * a
    return a


def past_an_early_return(a, taken):
    t = a * a
    if not taken:
        return a
    return t / a


def past_a_continue(a, taken):
    total = 0.0
    for k in range(1 + int(taken)):
        t = a * a
        if k == 0:
            continue
        total += t / a
    return total


# With a = 300, whose square is past the largest f16. A result for each of MODES.
OVERFLOWS = {
    "a * a / a": (lambda a, taken: a * a / a, INF, 300, 300),
    "named": (named, INF, 300, 300),
    "cast": (lambda a, taken: cb.f16(a * a) / a, INF, INF, INF),
    "merged": (merged, INF, INF, 300),
    "helper": (lambda a, taken: squared(a) / a, INF, 300, 300),
    "merged at compile time": (merged_at_compile_time, INF, 300, 300),
    "unrolled": (unrolled, INF, 300, 300),
    "carried": (carried, INF, INF, 300),
    "used in a loop": (used_in_a_loop, INF, 300, 300),
    "passing a branch": (passing_a_branch, INF, 300, 300),
    "local array": (through_a_local_array, INF, INF, INF),
    "lane": (through_a_lane, INF, 300, 300),
    "conditional expression": (lambda a, taken: (a * a if taken else a) / a, INF, 300, 300),
    "conditional load": (loading_in_a_conditional_expression, INF, 300, 300),
    "two returns": (lambda a, taken: square_or_same(a, taken) / a, INF, INF, 300),
    "past a return": (past_an_early_return, INF, 300, 300),
    "past a continue": (past_a_continue, INF, 300, 300),
    "run-time item": (lambda a, taken: (a, a * a)[int(taken)] / a, INF, 300, 300),
    "power": (lambda a, taken: a**3 / a ** (1 + int(taken)), math.nan, 300, 300),
    "select": (lambda a, taken: cb.select(taken, a * a, a) / a, INF, 300, 300),
    "min": (lambda a, taken: min(a * a, a * a * a) / a, INF, 300, 300),
    "max": (lambda a, taken: max(a * a, a) / a, INF, 300, 300),
    "sqrt": (lambda a, taken: cb.sqrt(a * a), INF, 300, 300),
    "math function": (lambda a, taken: cb.log2(a * a) < 17, 0, 1, 1),
    "broadcast": (lambda a, taken: (a * a / cb.splat(a, 3))[2], INF, 300, 300),
    "to f32": (lambda a, taken: cb.f32(a * a), INF, 90000, 90000),
    "to f64": (lambda a, taken: cb.f64(a * a), INF, 90000, 90000),
    "to bf16": (lambda a, taken: cb.bf16(a * a), INF, 90112, 90112),
    "to an integer": (lambda a, taken: cb.i32(a * a), 2.0**31, 90000, 90000),
    "meeting an f32": (lambda a, taken: a * a + cb.f32(a), INF, 90300, 90300),
    "compared": (lambda a, taken: a * a == a * a * a, 1, 1, 1),
    "tested": (lambda a, taken: cb.isinf(a * a), 1, 1, 1),
    "reinterpreted": (lambda a, taken: cb.reinterpret(a * a, cb.u16), *[0x7C00] * 3),
    "shuffled": (lambda a, taken: cb.plane.shuffle_xor(a * a, 0) / a, INF, INF, INF),
    "literal": (lambda a, taken: a * 100000.0 / 100000.0, math.nan, 300, 300),
    "integer": (lambda a, taken: a * 0 + cb.i32(a) * 300, INF, 90000, 90000),
    "compared integer": (lambda a, taken: a * 10 == cb.i32(a) * 10 + 1, 1, 0, 0),
    "compared literal": (lambda a, taken: a * 10 == 3001, 1, 1, 1),
    "cast integer": (lambda a, taken: cb.f16(cb.i32(a) * 300) / a, INF, INF, INF),
    "literal lane": (lambda a, taken: cb.vector(a, 90000)[1] / a, INF, 300, 300),
    "literal arm": (lambda a, taken: (90000.0 if taken else a) / a, INF, 300, 300),
    "to a small float": (lambda a, taken: cb.f8e8m0fnu(a * a), 2.0**127, 2**17, 2**17),
    "typed constants": (lambda a, taken: cb.f16(300) * cb.f16(300) / a, INF, 300, 300),
}


@pytest.mark.parametrize("mode", MODES)
def test_where_an_overflow_shows(device, mode):
    table = {t: row for t, row in OVERFLOWS.items() if t != "to f64" or not lacks_doubles(device)}
    functions = tuple(function for function, *_ in table.values())

    @device.kernel(precision=mode)
    def run(x, flags, out):
        me = cb.UNIT_POS
        for row, function in enumerate(functions):
            out[row, me] = function(x[me], flags[me])

    flags = np.arange(37) % 3 != 1
    out = np.zeros((len(functions), 37), np.float32)
    run[1, 37](np.full(37, 300, np.float16), flags, out)
    expected = {text: row[1 + MODES.index(mode)] for text, row in table.items()}
    actual = {text: str(row[0]) for text, row in zip(table, out.tolist(), strict=True)}
    assert actual == {text: str(float(value)) for text, value in expected.items()}
    assert_same(out[:, flags], out[:, :1])


@pytest.mark.parametrize(("name", "mode"), [*(("f16", m) for m in MODES), ("bf16", "accumulators")])
def test_only_accumulators_keep_counting(device, name, mode):
    @device.kernel(precision=mode)
    def count(x, counts, out):
        i = cb.index()
        start, one = x[0], x[1]
        s, relayed, lanes, branched, nested = start, start, cb.splat(start, 4), start, start
        cell = cb.local(1, x.dtype)
        cell[0] = start
        for k in range(counts[i]):
            s += one
            following = relayed + one
            relayed = following
            lanes += one
            cell[0] += one
            if k >= i - 100:
                branched += one
            for _ in range(counts[1] // 1000):
                nested += one
        left, k = start, 0
        while True:
            if k == counts[i]:
                break
            left, k = left + one, k + 1
        for column, value in enumerate((s, relayed, *lanes, branched, nested, left, cell[0])):
            out[i, column] = value

    counts = np.array([0, 1000, 1000, 7, 999] * 4)
    out = np.zeros((len(counts), 10), np.float32)
    count.over(len(counts))(np.array([2048, 1], dtype_of(name)), counts, out)
    assert_same(out[:, :-1], 2048 + counts[:, None] * (mode == "accumulators"))
    assert_same(out[:, -1], 2048)


@pytest.mark.parametrize("mode", MODES)
def test_composite_operations_compute_in_f32(device, mode):
    @device.kernel(precision=mode)
    def run(x, out):
        small, large, three, a, zero, one, edge, near = [x[k] for k in range(8)]
        results = (
            cb.log1p(small),
            large % three,
            cb.magnitude(cb.vector(a, zero)),
            cb.hypot(a, zero),
            cb.rhypot(a, zero),
            cb.normalize(cb.vector(a, zero))[0],
            cb.dot(cb.vector(a, a), cb.vector(a, -a)),
            cb.vector(edge, one, one).sum(),
            cb.fma(near, near, -(one + 2**-9)),
            cb.degrees(three),
            cb.radians(large),
            cb.erf(small),
            cb.clamp(a, zero, large),
        )
        for column, result in enumerate(results):
            out[column] = result

    x = np.array([0.0004, 4100, 3, 300, 0, 1, 2048, 1 + 2**-10], np.float16)
    out = np.zeros(13, np.float16)
    run.over(1)(x, out)
    expected = [math.log1p(x[0]), 2, 300, 300, 1 / 300, 1, 0, 2050, 2**-20]
    assert_same(out, [*expected, math.degrees(3), math.radians(4100), math.erf(x[0]), 300])
    assert out[0] == pytest.approx(0.0004, rel=1e-3)


@pytest.mark.parametrize("mode", MODES)
def test_a_literal_does_not_start_a_16_bit_sum(device, mode):
    @device.kernel(precision=mode)
    def total(x, out):
        s, whole = 0.0, 0
        for value in x:
            s += value
            whole += value
        out[0], out[1], out[2] = s, whole, sum(x)

    out = np.zeros(3, np.float32)
    total.over(1)(np.array([2048, 1, 1, 1], np.float16), out)
    assert_same(out, 2051)


def test_printing_rounds(device, capsys):
    @device.kernel(precision="accumulators")
    def show(x):
        print(x[0] * x[0], f"{x[0] / 7:.5f}", cb.f32(x[0] * x[0]))

    show.over(1)(np.array([300], np.float16))
    assert capsys.readouterr().out == "inf 42.84375 90000.0\n"
