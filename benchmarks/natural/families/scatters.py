"""Sums into shared places, with atomics. Numba has none on the CPU, so it mostly runs serially."""

import math

import numpy as np

import cubelet as cb
from benchmarks.natural.case import Case, Launch, prange, real


@cb.kernel
def weighted_histogram(x, weights, bins):
    i = cb.index()
    cb.atomic.add(bins, min(int(x[i] * len(bins)), len(bins) - 1), weights[i])


def weighted_histogram_loops(x, weights, bins):
    for i in range(len(x)):
        bins[min(int(x[i] * real(len(bins))), len(bins) - 1)] += weights[i]


@cb.kernel
def particle_to_grid(x, mass, grid):
    p = cb.index()
    u, v = x[p, 0] * (grid.shape[0] - 1), x[p, 1] * (grid.shape[1] - 1)
    i, j = int(u), int(v)
    fu, fv = u - i, v - j
    cb.atomic.add(grid, (i, j), mass[p] * (1 - fu) * (1 - fv))
    cb.atomic.add(grid, (i, j + 1), mass[p] * (1 - fu) * fv)
    cb.atomic.add(grid, (i + 1, j), mass[p] * fu * (1 - fv))
    cb.atomic.add(grid, (i + 1, j + 1), mass[p] * fu * fv)


def particle_to_grid_loops(x, mass, grid):
    one = real(1)
    for p in range(len(x)):
        u, v = x[p, 0] * real(grid.shape[0] - 1), x[p, 1] * real(grid.shape[1] - 1)
        i, j = int(u), int(v)
        fu, fv = u - real(i), v - real(j)
        grid[i, j] += mass[p] * (one - fu) * (one - fv)
        grid[i, j + 1] += mass[p] * (one - fu) * fv
        grid[i + 1, j] += mass[p] * fu * (one - fv)
        grid[i + 1, j + 1] += mass[p] * fu * fv


@cb.kernel
def springs(x, ends, rest, force):
    s = cb.index()
    a, b = ends[s, 0], ends[s, 1]
    d = [x[b, k] - x[a, k] for k in range(3)]
    length = math.sqrt(d[0] ** 2 + d[1] ** 2 + d[2] ** 2) + 1e-6
    pull = 50 * (length - rest[s]) / length
    for k in range(3):
        cb.atomic.add(force, (a, k), pull * d[k])
        cb.atomic.sub(force, (b, k), pull * d[k])


def springs_loops(x, ends, rest, force):
    for s in range(len(ends)):
        a, b = ends[s, 0], ends[s, 1]
        d = x[b, 0] - x[a, 0], x[b, 1] - x[a, 1], x[b, 2] - x[a, 2]
        length = real(math.sqrt(d[0] * d[0] + d[1] * d[1] + d[2] * d[2])) + real(1e-6)
        pull = real(50) * (length - rest[s]) / length
        for k in range(3):
            force[a, k] += pull * d[k]
            force[b, k] -= pull * d[k]


@cb.kernel
def kmeans_sums(points, labels, sums, counts):
    i = cb.index()
    for k in range(points.shape[1]):
        cb.atomic.add(sums, (labels[i], k), points[i, k])
    cb.atomic.add(counts, labels[i], 1)


def kmeans_sums_loops(points, labels, sums, counts):
    for i in range(len(points)):
        label = labels[i]
        for k in range(points.shape[1]):
            sums[label, k] += points[i, k]
        counts[label] += 1


@cb.kernel
def grid_stride_dot(x, y, out):
    partial = cb.shared(cb.CUBE_DIM, x.dtype)
    total = 0.0
    for i in range(cb.ABSOLUTE_POS, len(x), cb.CUBE_COUNT * cb.CUBE_DIM):
        total += x[i] * y[i]
    partial[cb.UNIT_POS] = total
    cb.sync_cube()
    step = cb.CUBE_DIM // 2
    while step > 0:
        if cb.UNIT_POS < step:
            partial[cb.UNIT_POS] += partial[cb.UNIT_POS + step]
        cb.sync_cube()
        step //= 2
    if cb.UNIT_POS == 0:
        cb.atomic.add(out, 0, partial[0])


def dot_loops(x, y, out):
    total = real(0)
    for i in prange(len(x)):
        total += x[i] * y[i]
    out[0] += total


@cb.kernel
def residual(x, y, out):
    i = cb.index()
    cb.atomic.add(out, 0, (x[i] - y[i]) ** 2)


def residual_loops(x, y, out):
    total = real(0)
    for i in prange(len(x)):
        total += (x[i] - y[i]) * (x[i] - y[i])
    out[0] += total


def network(data, n):
    first = np.arange(n, dtype=np.int32) // 4
    ends = np.stack([first, data.near(first, 30, n // 4)], axis=1)
    return Launch((data.normal(n // 4, 3), ends, data.uniform(n), data.zeros(n // 4, 3)), over=n)


def clusters(data, n, centres, features):
    outputs = data.zeros(centres, features), data.zeros(centres, dtype=np.int32)
    return Launch((data.uniform(n, features), data.integers(centres, n), *outputs), over=n)


def two_vectors(data, n):
    return data.uniform(n), data.uniform(n), data.zeros(1)


CASES = [
    Case(
        "weighted_histogram",
        weighted_histogram,
        weighted_histogram_loops,
        lambda data, n, m: Launch((data.uniform(n), data.uniform(n), data.zeros(m)), over=n),
        cpu=(1_000_000, 1000),
        cuda=(10_000_000, 1000),
        tiny=(77, 10),
    ),
    Case(
        "particle_to_grid",
        particle_to_grid,
        particle_to_grid_loops,
        lambda data, n, m: Launch(
            (data.uniform(n, 2, high=0.999), data.uniform(n), data.zeros(m, m)), over=n
        ),
        cpu=(300_000, 128),
        cuda=(5_000_000, 512),
        tiny=(77, 6),
        slack=10,
    ),
    Case("springs", springs, springs_loops, network, cpu=(200_000,), cuda=(5_000_000,), tiny=(76,)),
    Case(
        "kmeans_sums",
        kmeans_sums,
        kmeans_sums_loops,
        clusters,
        cpu=(60_000, 20, 32),
        cuda=(300_000, 20, 32),
        tiny=(37, 3, 32),
        outputs=2,
    ),
    # One f32 accumulator loses three digits over millions of terms.
    Case(
        "grid_stride_dot",
        grid_stride_dot,
        dot_loops,
        lambda data, n: Launch(two_vectors(data, n), cubes=(256, 256)),
        cpu=(4_000_000,),
        cuda=(30_000_000,),
        tiny=(777,),
        slack=100,
    ),
    Case(
        "residual",
        residual,
        residual_loops,
        lambda data, n: Launch(two_vectors(data, n), over=n),
        cpu=(1_000_000,),
        cuda=(1_000_000,),
        tiny=(77,),
        slack=100,
    ),
]
