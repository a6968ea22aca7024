"""Sparse matrices and graphs: loops of uneven length, with gathers."""

import numpy as np

import cubelet as cb
from benchmarks.natural.case import Case, Launch, prange, real


@cb.kernel
def csr_product(starts, columns, values, x, y):
    row = cb.index()
    total = 0.0
    for k in range(starts[row], starts[row + 1]):
        total += values[k] * x[columns[k]]
    y[row] = total


def csr_product_loops(starts, columns, values, x, y):
    for row in prange(len(y)):
        total = real(0)
        for k in range(starts[row], starts[row + 1]):
            total += values[k] * x[columns[k]]
        y[row] = total


@cb.kernel
def csr_times_dense(starts, columns, values, x, y):
    row, j = cb.index(0), cb.index(1)
    total = 0.0
    for k in range(starts[row], starts[row + 1]):
        total += values[k] * x[columns[k], j]
    y[row, j] = total


def csr_times_dense_loops(starts, columns, values, x, y):
    for row in prange(len(y)):
        y[row] = 0
        for k in range(starts[row], starts[row + 1]):
            value, column = values[k], columns[k]
            for j in range(y.shape[1]):
                y[row, j] += value * x[column, j]


@cb.kernel
def bfs_level(starts, edges, frontier, visited, depth, distance, following):
    node = cb.index()
    if frontier[node]:
        for k in range(starts[node], starts[node + 1]):
            other = edges[k]
            if not visited[other]:
                distance[other] = depth + 1
                following[other] = True


def bfs_level_loops(starts, edges, frontier, visited, depth, distance, following):
    for node in prange(len(frontier)):
        if frontier[node]:
            for k in range(starts[node], starts[node + 1]):
                other = edges[k]
                if not visited[other]:
                    distance[other] = depth + real(1)
                    following[other] = True


@cb.kernel
def pagerank(starts, sources, degree, rank, out):
    node = cb.index()
    total = 0.0
    for source in sources[starts[node] : starts[node + 1]]:
        total += rank[source] / degree[source]
    out[node] = 0.15 + 0.85 * total


def pagerank_loops(starts, sources, degree, rank, out):
    for node in prange(len(out)):
        total = real(0)
        for k in range(starts[node], starts[node + 1]):
            total += rank[sources[k]] / real(degree[sources[k]])
        out[node] = real(0.15) + real(0.85) * total


def graph(data, lengths):
    n = len(lengths)
    starts = np.concatenate([[0], np.cumsum(lengths)]).astype(np.int32)
    return starts, data.near(np.repeat(np.arange(n, dtype=np.int32), lengths), min(n, 5000), n)


def even(data, n):
    return graph(data, 12 + data.integers(9, n))


def power_law(data, n):
    return graph(data, np.minimum(3 + 5 * data.generator.pareto(1.5, n), 2000).astype(np.int32))


def product(data, structure, *shape):
    starts, columns = structure(data, shape[0])
    arrays = data.normal(len(columns)), data.normal(*shape), data.zeros(*shape)
    return Launch((starts, columns, *arrays), over=shape)


def search(data, n):
    level = data.integers(10, n)
    outputs = data.zeros(n), data.zeros(n, dtype=bool)
    return Launch((*power_law(data, n), level < 2, level < 6, 3.0, *outputs), over=n)


def ranking(data, n):
    arrays = 1 + data.integers(20, n), data.uniform(n), data.zeros(n)
    return Launch((*graph(data, data.integers(16, n)), *arrays), over=n)


CASES = [
    Case(
        "csr_even",
        csr_product,
        csr_product_loops,
        lambda data, n: product(data, even, n),
        cpu=(100_000,),
        cuda=(1_500_000,),
        tiny=(50,),
    ),
    Case(
        "csr_power_law",
        csr_product,
        csr_product_loops,
        lambda data, n: product(data, power_law, n),
        cpu=(100_000,),
        cuda=(1_500_000,),
        tiny=(50,),
    ),
    Case(
        "csr_times_dense",
        csr_times_dense,
        csr_times_dense_loops,
        lambda data, n, m: product(data, power_law, n, m),
        cpu=(15_000, 48),
        cuda=(120_000, 48),
        tiny=(20, 7),
    ),
    Case(
        "bfs_level",
        bfs_level,
        bfs_level_loops,
        search,
        cpu=(150_000,),
        cuda=(2_000_000,),
        tiny=(70,),
        outputs=2,
    ),
    Case(
        "pagerank", pagerank, pagerank_loops, ranking, cpu=(120_000,), cuda=(2_000_000,), tiny=(50,)
    ),
]
