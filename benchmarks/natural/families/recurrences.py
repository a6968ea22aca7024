"""Dynamic programming, and loops in which each step needs the one before."""

import numpy as np

import cubelet as cb
from benchmarks.natural.case import Case, Launch, prange, real


@cb.kernel
def pathfinder(wall, previous, out):
    j = cb.index()
    best = previous[j]
    if j > 0:
        best = min(best, previous[j - 1])
    if j < len(previous) - 1:
        best = min(best, previous[j + 1])
    out[j] = wall[j] + best


def pathfinder_loops(wall, previous, out):
    out[0] = wall[0] + min(previous[0], previous[1])
    out[-1] = wall[-1] + min(previous[-2], previous[-1])
    one = np.uint64(1)  # Numba vectorises a `prange` with a shifted index only if that is unsigned.
    for index in prange(1, len(previous) - 1):
        j = np.uint64(index)
        out[j] = wall[j] + min(previous[j - one], previous[j], previous[j + one])


@cb.kernel
def floyd_warshall(k, distance):
    i, j = cb.index(0), cb.index(1)
    through = distance[i, k] + distance[k, j]
    if through < distance[i, j]:
        distance[i, j] = through


def floyd_warshall_loops(k, distance):
    onward = distance[k].copy()
    for i in prange(len(distance)):
        first = distance[i, k]
        for j in range(len(distance)):
            distance[i, j] = min(distance[i, j], first + onward[j])


@cb.kernel
def tridiagonal(lower, diagonal, upper, right, scratch, x):
    """The Thomas algorithm, with one system in each row."""
    s, n = cb.index(), x.shape[1]
    scratch[s, 0] = upper[s, 0] / diagonal[s, 0]
    x[s, 0] = right[s, 0] / diagonal[s, 0]
    for i in range(1, n):
        pivot = 1 / (diagonal[s, i] - lower[s, i] * scratch[s, i - 1])
        scratch[s, i] = upper[s, i] * pivot
        x[s, i] = (right[s, i] - lower[s, i] * x[s, i - 1]) * pivot
    for i in range(n - 2, -1, -1):
        x[s, i] -= scratch[s, i] * x[s, i + 1]


def tridiagonal_loops(lower, diagonal, upper, right, scratch, x):
    n = x.shape[1]
    for s in prange(len(x)):
        scratch[s, 0] = upper[s, 0] / diagonal[s, 0]
        x[s, 0] = right[s, 0] / diagonal[s, 0]
        for i in range(1, n):
            pivot = real(1) / (diagonal[s, i] - lower[s, i] * scratch[s, i - 1])
            scratch[s, i] = upper[s, i] * pivot
            x[s, i] = (right[s, i] - lower[s, i] * x[s, i - 1]) * pivot
        for i in range(n - 2, -1, -1):
            x[s, i] -= scratch[s, i] * x[s, i + 1]


@cb.kernel
def moving_average(rate, x, out):
    row = cb.index()
    mean = 0.0
    for t in range(x.shape[1]):
        mean += rate * (x[row, t] - mean)
        out[row, t] = mean


def moving_average_loops(rate, x, out):
    for row in prange(len(x)):
        mean = real(0)
        for t in range(x.shape[1]):
            mean += rate * (x[row, t] - mean)
            out[row, t] = mean


@cb.kernel
def one_unit_map(x, y, out):
    for i in range(len(x)):
        out[i] = 2 * x[i] + y[i] * y[i]


def one_unit_map_loops(x, y, out):
    for i in range(len(x)):
        out[i] = real(2) * x[i] + y[i] * y[i]


@cb.kernel
def one_unit_scan(x, out):
    total = 0.0
    for i in range(len(x)):
        total += x[i]
        out[i] = total


def one_unit_scan_loops(x, out):
    total = real(0)
    for i in range(len(x)):
        total += x[i]
        out[i] = total


def systems(data, n, m):
    bands = data.uniform(n, m), data.uniform(n, m, low=3, high=4), data.uniform(n, m)
    return Launch((*bands, data.normal(n, m), data.zeros(n, m), data.zeros(n, m)), over=n)


CASES = [
    Case(
        "pathfinder",
        pathfinder,
        pathfinder_loops,
        lambda data, n: Launch((data.uniform(n), data.uniform(n), data.zeros(n)), over=n),
        cpu=(1_500_000,),
        cuda=(20_000_000,),
        tiny=(77,),
    ),
    Case(
        "floyd_warshall",
        floyd_warshall,
        floyd_warshall_loops,
        lambda data, n: Launch((n // 3, data.uniform(n, n)), over=(n, n)),
        cpu=(1500,),
        cuda=(5500,),
        tiny=(37,),
    ),
    Case(
        "tridiagonal",
        tridiagonal,
        tridiagonal_loops,
        systems,
        cpu=(3000, 100),
        cuda=(60_000, 100),
        tiny=(37, 21),
        outputs=2,
    ),
    Case(
        "moving_average",
        moving_average,
        moving_average_loops,
        lambda data, n, m: Launch((0.1, data.normal(n, m), data.zeros(n, m)), over=n),
        cpu=(1000, 750),
        cuda=(30_000, 750),
        tiny=(37, 21),
    ),
    Case(
        "one_unit_map",
        one_unit_map,
        one_unit_map_loops,
        lambda data, n: Launch((data.normal(n), data.normal(n), data.zeros(n)), over=1),
        cpu=(1_500_000,),
        cuda=(30_000,),
        tiny=(77,),
    ),
    Case(
        "one_unit_scan",
        one_unit_scan,
        one_unit_scan_loops,
        lambda data, n: Launch((data.uniform(n), data.zeros(n)), over=1),
        cpu=(1_000_000,),
        cuda=(30_000,),
        tiny=(77,),
    ),
]
