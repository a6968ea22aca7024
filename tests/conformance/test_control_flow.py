"""Each function here runs in CPython and as a helper, with units that take different paths."""

import enum
import itertools

import numpy as np
import pytest

import cubelet as cb
from support.cases import check_function
from support.values import assert_same, random_integers

# Shuffled, so that neighbouring units disagree, and of a length that leaves a ragged tail.
GRID = list(itertools.product(range(-3, 14), range(-2, 9)))
GRID = [GRID[place] for place in np.random.default_rng(0).permutation(len(GRID))]
GRID = [(0, 0), *GRID, (5, 4)]
CASES = []


def case(function):
    CASES.append(function)
    return function


@case
def nested_branches(a, b):
    x, y = 1, 2
    if a > 3:
        if b > 2:
            x = a * b
            if (a + b) % 2:
                y = x + 1
            elif a > 9:
                x, y = y, x
        else:
            y = b - a
    elif a == b:
        x = 0
    elif b:
        y = 7 if a < 0 else 8 if a < 2 else 9
    return x, y


@case
def rotation(a, b):
    p, q, r = 1, 2, 3
    for _ in range(b):
        p, q, r = q, r, p
    s, t = a, b
    while s > 0:
        s, t = t - 2, s
    return p, q, r, s, t


@case
def loop_variable_outlives_its_loop(a, b):
    k = -1
    for k in range(a):
        pass
    j = -1
    for j in range(10):
        if j * 2 > b:
            break
    return k, j


@case
def assigning_in_the_body_leaves_the_range_alone(a, b):
    total, i, n = 0, 50, a
    for i in range(n):
        total += i
        i *= b
        n -= 1
    return total, i, n


@case
def range_with_any_step(a, b):
    total, count, i = 0, 0, 99
    for i in range(a, 3, b - 3 if b != 3 else 5):
        total = (total * 3 + i) % 1009
        count += 1
    for j in range(a, b, -2):
        total += j
    for j in reversed(range(b, a, 3)):
        total = (total * 2 + j) % 1009
    return total, count, i


@case
def break_and_continue_at_depth(a, b):
    total = 0
    for i in range(a):
        if i % 3 == 1:
            continue
        j = 0
        while True:
            j += 1
            if j > b:
                break
            if (i + j) % 2:
                if j > 4:
                    total += 100
                    break
                total += 10
                continue
            total += i * j
        if total > 250:
            if b % 2:
                break
            total -= 200
            continue
        total += j
    return (total,)


@case
def return_at_depth(a, b):
    if a == b:
        return -1, -1
    for i in range(a):
        for j in range(b):
            if i * j == 6:
                return i, j
            while j > 3:
                j -= 2
                if i + j == 9:
                    return 100 + i, j
        if i > 10:
            return i, -2
    return -3, a


@case
def loop_else(a, b):
    found = 0
    for i in range(2, a):
        if a % i == 0:
            found = i
            break
    else:
        found = -1
    n, steps = b, 0
    while n > 0:
        n -= 2
        steps += 1
        if n == 3:
            break
    else:
        steps += 100
    return found, steps


@case
def else_acts_on_the_outer_loop(a, b):
    total = 0
    for i in range(a):
        for j in range(b):
            if i + j == 7:
                break
        else:
            total += 1
            if i > 8:
                break
            continue
        total += 20
    else:
        total += 1000
    return (total,)


@case
def uniform_values_leave_a_divergent_loop(a, b):
    count, power, flag, last = 0, 1, False, -1
    for i in range(12):
        if i >= a:
            break
        count += 1
        power *= 2
        flag = not flag
        if i == b:
            continue
        last = i
    return count, power, flag, last


@case
def uniform_loop_inside_a_divergent_branch(a, b):
    total = 5
    if a % 3:
        for i in range(4):
            if i == 2:
                continue
            total += i
            if b > i + 3:
                total *= 2
    else:
        k = 0
        while k < 3:
            k += 1
        total = k
    return (total,)


@case
def collatz(a, b):
    n, steps, peak = abs(a * 7 + b) + 1, 0, 0
    while n != 1:
        n = n // 2 if n % 2 == 0 else 3 * n + 1
        steps += 1
        peak = max(peak, n)
    return steps, peak


@case
def idle_units_do_not_divide(a, b):
    x = a // b if b else -1
    y = b != 0 and a % b == 0
    while b:
        a, b = b, a % b
    return x, y, a


@case
def boolean_operators_give_an_operand(a, b):
    return a and b, a or b, (a and b) or 7, not a, a > 0 and (b < 3 or not a % 2), bool(a)


@case
def chained_comparisons(a, b):
    return 1 < a < 3, 0 <= a < b <= 7, a == b != 4, a < b > 2, 1 < 5 < a, a != 0 < b


@case
def tuple_comparisons(a, b):
    left, right = (a % 3, b), (b % 3, a)
    return left < right, left <= right, left == right, left != right, left > (1,), a in (1, 5, b)


@case
def match_on_integers(a, b):
    total = 0
    for i in range(b):
        match a - i:
            case 0:
                total += 1
            case 1 | 2 | -1:
                continue
            case 5 if b > 4:
                break
            case 7:
                return (-total,)
            case other:
                total += other
        total += 100
    match a:
        case 3:
            total += 5
    return (total,)


class Turn(enum.IntEnum):
    LEFT = 0
    RIGHT = 1


@case
def match_on_enum_members(a, b):
    match a % 3:
        case Turn.LEFT:
            result = b
        case Turn.RIGHT:
            result = -b
        case _:
            result = 50
    return (result,)


def first_multiple(start, of):
    while True:
        if start % of == 0:
            return start
        start += 1


@case
def helpers_return_inside_conditions_and_loops(a, b):
    total = 0
    while first_multiple(a, 4) < 16:
        if b > 0 and first_multiple(a, b) > 8:
            break
        total += first_multiple(total + a, 3)
        a += 3
    return total, a


@case
def unrolled_loops_with_run_time_exits(a, b):
    total = 0
    for i in cb.unroll(range(4)):
        if i == a:
            continue
        if i == b:
            break
        total += 10**i
    for weight in (3, 5, 7):
        if weight == a:
            return (-total,)
        total += weight
    return (total,)


@pytest.mark.parametrize("function", CASES, ids=lambda function: function.__name__)
def test_means_what_it_means_in_python(device, operands, function):
    check_function(device, operands, function, GRID)


def walk(start, stop, step):
    count, first, last = 0, -1, -1
    for i in range(start, stop, step):
        first = i if count == 0 else first
        last = i
        count += 1
    return count, first, last


@pytest.mark.parametrize(
    ("function", "cases"),
    [
        (lambda a, b: walk(a, 0, b), [(9, -4), (9, 4), (0, -4), (-9, 4)]),
        (lambda a, b: walk(a, 2**31 - 1, b), [(2**31 - 6, 4), (-(2**31), 2**30), (5, 2**31 - 1)]),
        (lambda a, b: walk(a, -(2**31), b), [(5 - 2**31, -4), (2**31 - 1, -(2**31)), (0, 1)]),
    ],
    ids=["down", "to_the_top", "to_the_bottom"],
)
def test_range_never_wraps(device, operands, function, cases):
    check_function(device, operands, function, cases)


def test_range_of_narrow_bounds_never_wraps(device):
    @device.kernel
    def count(bounds, out):
        i = cb.index()
        out[i] = walk(bounds[i, 0], bounds[i, 1], bounds[i, 2])[0]

    for dtype, rows in [
        (np.uint8, [(250, 255, 4), (0, 255, 200), (9, 3, 1)]),
        (np.int8, [(-128, 127, 100), (127, -128, -128), (120, 127, 5)]),
    ]:
        out = np.zeros(3, np.int32)
        count.over(3)(np.array(rows, dtype), out)
        assert_same(out, [len(range(*row)) for row in rows])


def bump(counter):
    counter[0] += 1
    return counter[0]


def effects(n, counters):
    if n > 0 and bump(counters[0:]) > 0:
        counters[4] += 1
    if n > 1 or bump(counters[1:]) > 5:
        counters[4] += 10
    if 1 < n < bump(counters[2:]) + 2 < bump(counters[2:]) + 9:
        counters[4] += 100
    counters[4] += bump(counters[3:]) if n == 3 else 1000
    counters[bump(counters[5:]) + 5] += 7
    while n > 0 and bump(counters[7:]) < 3:
        n -= 1


def test_operands_are_evaluated_once_and_only_when_python_would(device, operands):
    @device.kernel
    def run(counters, ns, n):
        i = cb.index()
        if operands == "varying":
            effects(ns[i], counters[i])
        elif operands == "uniform":
            effects(n, counters[i])
        else:
            effects(0, counters[i])

    ns = np.arange(37, dtype=np.int32) % 5 * (operands == "varying")
    counters, expected = np.zeros((2, 37, 8), np.int32)
    run.over(37)(counters, ns, 0)
    for n, row in zip(ns, expected, strict=True):
        effects(n, row)
    assert_same(counters, expected)


def stop_at(value, limit):
    if value > limit:
        cb.terminate()
    return value + 1


@pytest.mark.parametrize("n", [1, 15, 16, 17, 100])
def test_a_unit_that_ended_stores_nothing_more(device, n):
    @device.kernel
    def run(x, out):
        i = cb.index()
        if x[i] < 10:
            return
        for j in range(6):
            out[i, j] = stop_at(x[i] + 8 * j, 90)
            if x[i] % 7 == j:
                return
        out[i, 6] = 1

    x, out = random_integers(n), np.zeros((n, 7), np.int32)
    expected = out.copy()
    for value, row in zip(x, expected, strict=True):
        for j in range(6 if value >= 10 else 0):
            if value + 8 * j > 90:
                break
            row[j] = value + 8 * j + 1
            if value % 7 == j:
                break
            row[6] = j == 5
    run.over(n)(x, out)
    assert_same(out, expected)


def test_a_branch_that_no_unit_takes_has_no_effect(device):
    @device.kernel
    def run(x, out, zero):
        i = cb.index()
        if x[i] < 0:
            out[0] = 1 // zero
            out[1] = x[zero + 1_000_000]
            cb.atomic.add(out, 2, 1)
            while zero == 0:
                out[3] = 1
        for _ in range(zero):
            out[4] = x[1_000_000] // zero

    out = np.full(5, 9, np.int32)
    run.over(50)(random_integers(50), out, 0)
    assert_same(out, 9)
