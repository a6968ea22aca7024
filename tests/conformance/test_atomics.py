"""Atomics on global and shared memory, alone and contended."""

import numpy as np
import pytest

import cubelet as cb
from support.values import assert_same, dtype_of, edge_values, random_integers

TYPES = ["i16", "u16", "i32", "u32", "i64", "u64", "f32", "f64"]


def operations(name):
    table = {
        cb.atomic.add: np.add,
        cb.atomic.sub: np.subtract,
        cb.atomic.min: np.minimum,
        cb.atomic.max: np.maximum,
    }
    if name[0] != "f":
        table |= {
            cb.atomic.and_: np.bitwise_and,
            cb.atomic.or_: np.bitwise_or,
            cb.atomic.xor: np.bitwise_xor,
        }
    return table


@pytest.mark.parametrize("space", ["global", "shared"])
@pytest.mark.parametrize("name", TYPES)
def test_each_operation_returns_the_old_value(device, name, space):
    def store(array, index, value):
        old = cb.atomic.load(array, index)
        cb.atomic.store(array, index, value)
        return old

    table = operations(name) | dict.fromkeys((cb.atomic.exchange, store), lambda old, new: new)
    functions = tuple(table)

    @device.kernel
    def run(cells, values, olds):
        me = cb.UNIT_POS
        work = cb.shared((len(functions), cb.CUBE_DIM), cells.dtype) if space == "shared" else cells
        for k, function in enumerate(functions):
            work[k, me] = cells[k, me]
            olds[k, me] = function(work, (k, me), values[me])
            cells[k, me] = work[k, me]

    numbers = [-2.5, 0.0, 1.0, 3e30, np.inf] if name[0] == "f" else edge_values(name)
    first, values = (each.ravel() for each in np.meshgrid(*[np.array(numbers, dtype_of(name))] * 2))
    cells = np.stack([first] * len(table))
    olds = np.zeros_like(cells)
    run[1, len(values)](cells, values, olds)
    assert_same(olds, first)
    with np.errstate(invalid="ignore"):
        assert_same(cells, [reference(first, values) for reference in table.values()])


@pytest.mark.parametrize("name", TYPES)
def test_contended_updates_are_all_kept(device, name):
    table = operations(name)
    functions = tuple(table)

    @device.kernel
    def run(cells, places, values):
        i = cb.index()
        if values[i] != 3:
            for k, function in enumerate(functions):
                function(cells[k], places[i], values[i])

    places, values = random_integers(50_001, high=5), random_integers(50_001, 1, 30, seed=1)
    values, cells = values.astype(dtype_of(name)), np.full((len(table), 5), 15, dtype_of(name))
    expected = cells.copy()
    for row, reference in zip(expected, table.values(), strict=True):
        reference.at(row, places[values != 3], values[values != 3])
    run.over(len(values))(cells, places, values)
    assert_same(cells, expected)


def test_every_unit_draws_its_own_ticket(device, operands):
    @device.kernel
    def run(counter, tickets, ones, one):
        i = cb.index()
        step = 1 if operands == "literal" else one if operands == "uniform" else ones[i]
        if i % 3:
            tickets[i] = cb.atomic.add(counter, 0, step)
        cb.atomic.add(counter, 1, step)

    counter, tickets = np.zeros(2, np.int32), np.full(30_001, -1, np.int32)
    run.over(len(tickets))(counter, tickets, np.ones_like(tickets), 1)
    assert_same(counter, [20_000, 30_001])
    assert_same(np.sort(tickets[tickets >= 0]), np.arange(20_000))


@pytest.mark.parametrize("dim", [7, 33, (16, 16)], ids=str)
def test_histogram_through_shared_memory(device, dim):
    @device.kernel
    def run(x, out):
        bins = cb.shared(20, cb.u32)
        for k in range(cb.UNIT_POS, 20, cb.CUBE_DIM):
            bins[k] = 0
        cb.sync_cube()
        for i in range(cb.ABSOLUTE_POS, len(x), cb.CUBE_COUNT * cb.CUBE_DIM):
            cb.atomic.add(bins, x[i], 1)
        cb.sync_cube()
        for k in range(cb.UNIT_POS, 20, cb.CUBE_DIM):
            cb.atomic.add(out, k, bins[k])

    x, out = random_integers(40_003, high=20, dtype=np.uint8), np.zeros(40, np.uint32)[::-2]
    run[11, dim](x, out)
    assert_same(out, np.bincount(x))


@pytest.mark.parametrize("name", ["u16", "i32", "i64", "f32", "f64"])
def test_a_compare_exchange_loop(device, name):
    @device.kernel
    def run(cells):
        place = cb.index() % 3
        seen = cb.atomic.load(cells, place)
        while True:
            old = cb.atomic.compare_exchange(cells, place, seen, seen + 2)
            if old == seen:
                break
            seen = old

    cells = np.zeros(3, dtype_of(name))
    run.over(1000)(cells)
    assert_same(cells, [668, 666, 666])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_compare_exchange_compares_bits(device, dtype):
    @device.kernel
    def run(cells, expected, olds):
        i = cb.index()
        olds[i] = cb.atomic.compare_exchange(cells, i, expected[i], 7.0)

    before = np.array([0.0, -0.0, np.nan, 1.0], dtype)
    cells, olds = before.copy(), np.zeros_like(before)
    run.over(4)(cells, np.array([-0.0, -0.0, np.nan, 2.0], dtype), olds)
    assert_same(cells, [0.0, 7.0, 7.0, 1.0])
    assert_same(olds, before)


def test_a_cube_waits_for_one_that_has_started(device):
    @device.kernel
    def run(counter, ready, totals):
        if cb.UNIT_POS == 0:
            ticket, total = cb.atomic.add(counter, 0, 1), 0
            if ticket > 0:
                while cb.atomic.load(ready, ticket - 1) == 0:
                    pass
                cb.fence()
                total = totals[ticket - 1]
            totals[ticket] = total + ticket
            cb.fence()
            cb.atomic.store(ready, ticket, 1)

    counter, ready, totals = (np.zeros(n, np.int32) for n in (1, 300, 300))
    run[300, 40](counter, ready, totals)
    assert_same(totals, np.arange(300).cumsum())
