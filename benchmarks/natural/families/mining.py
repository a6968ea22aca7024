"""Data mining: distances between rows of features, and searches."""

import math

import numpy as np

import cubelet as cb
from benchmarks.natural.case import Case, Launch, prange, real


@cb.kernel
def kmeans_assign(points, centres, labels):
    i = cb.index()
    best, nearest = math.inf, 0
    for c in range(len(centres)):
        distance = 0.0
        for k in range(points.shape[1]):
            difference = points[i, k] - centres[c, k]
            distance += difference * difference
        if distance < best:
            best, nearest = distance, c
    labels[i] = nearest


def kmeans_assign_loops(points, centres, labels):
    for i in prange(len(points)):
        best, nearest = real(1e30), 0
        for c in range(len(centres)):
            distance = real(0)
            for k in range(points.shape[1]):
                difference = points[i, k] - centres[c, k]
                distance += difference * difference
            if distance < best:
                best, nearest = distance, c
        labels[i] = nearest


@cb.kernel
def pairwise_distances(a, b, out):
    i, j = cb.index(0), cb.index(1)
    total = 0.0
    for k in range(a.shape[1]):
        total += (a[i, k] - b[j, k]) ** 2
    out[i, j] = math.sqrt(total)


def pairwise_distances_loops(a, b, out):
    for i in prange(len(a)):
        for j in range(len(b)):
            total = real(0)
            for k in range(a.shape[1]):
                difference = a[i, k] - b[j, k]
                total += difference * difference
            out[i, j] = math.sqrt(total)


@cb.kernel
def interpolate(knots, values, x, out):
    i = cb.index()
    low, high = 0, len(knots) - 1
    while high - low > 1:
        middle = (low + high) // 2
        if knots[middle] <= x[i]:
            low = middle
        else:
            high = middle
    t = (x[i] - knots[low]) / (knots[high] - knots[low])
    out[i] = values[low] + t * (values[high] - values[low])


def interpolate_loops(knots, values, x, out):
    for i in prange(len(x)):
        low, high = 0, len(knots) - 1
        while high - low > 1:
            middle = (low + high) // 2
            if knots[middle] <= x[i]:
                low = middle
            else:
                high = middle
        t = (x[i] - knots[low]) / (knots[high] - knots[low])
        out[i] = values[low] + t * (values[high] - values[low])


@cb.kernel
def row_argmax(x, out):
    i = cb.index()
    best = 0
    for j in range(1, x.shape[1]):
        if x[i, j] > x[i, best]:
            best = j
    out[i] = best


def row_argmax_loops(x, out):
    for i in prange(len(x)):
        best, peak = 0, x[i, 0]
        for j in range(1, x.shape[1]):
            if x[i, j] > peak:
                best, peak = j, x[i, j]
        out[i] = best


def clusters(data, n, centres, features):
    arrays = data.normal(n, features), data.normal(centres, features)
    return Launch((*arrays, data.zeros(n, dtype=np.int32)), over=n)


def pairs(data, n, m, features):
    arrays = data.normal(n, features), data.normal(m, features), data.zeros(n, m)
    return Launch(arrays, over=(n, m))


def table(data, n, m):
    knots = np.cumsum(data.uniform(m, low=0.5, high=1.5))
    x = data.uniform(n, low=knots[0], high=knots[-1])
    return Launch((knots, data.normal(m), x, data.zeros(n)), over=n)


def scores(data, n, m):
    return Launch((data.normal(n, m), data.zeros(n, dtype=np.int32)), over=n)


CASES = [
    Case(
        "kmeans_assign",
        kmeans_assign,
        kmeans_assign_loops,
        clusters,
        cpu=(20_000, 20, 32),
        cuda=(500_000, 20, 32),
        tiny=(37, 3, 32),
        outliers=1e-3,
    ),
    Case(
        "pairwise_distances",
        pairwise_distances,
        pairwise_distances_loops,
        pairs,
        cpu=(400, 500, 50),
        cuda=(2000, 2500, 50),
        tiny=(5, 37, 19),
    ),
    Case(
        "distances_3d",
        pairwise_distances,
        pairwise_distances_loops,
        pairs,
        cpu=(900, 1100, 3),
        cuda=(5000, 6000, 3),
        tiny=(5, 37, 3),
    ),
    Case(
        "interpolate",
        interpolate,
        interpolate_loops,
        table,
        cpu=(100_000, 3000),
        cuda=(10_000_000, 3000),
        tiny=(50, 13),
    ),
    Case(
        "row_argmax",
        row_argmax,
        row_argmax_loops,
        scores,
        cpu=(15_000, 100),
        cuda=(300_000, 100),
        tiny=(37, 21),
    ),
]
