"""Dense linear algebra, as in PolyBench."""

import cubelet as cb
from benchmarks.natural.case import Case, Launch, prange, real


@cb.kernel
def saxpy(a, x, y):
    i = cb.index()
    y[i] += a * x[i]


def saxpy_loops(a, x, y):
    for i in prange(len(x)):
        y[i] += a * x[i]


@cb.kernel
def triad(a, x, y, out):
    i = cb.index()
    out[i] = x[i] + a * y[i]


def triad_loops(a, x, y, out):
    for i in prange(len(x)):
        out[i] = x[i] + a * y[i]


@cb.kernel
def matmul(a, b, out):
    i, j = cb.index(0), cb.index(1)
    total = 0.0
    for k in range(a.shape[1]):
        total += a[i, k] * b[k, j]
    out[i, j] = total


def matmul_loops(a, b, out):
    for i in prange(len(a)):
        out[i] = 0
        for k in range(a.shape[1]):
            factor = a[i, k]
            for j in range(b.shape[1]):
                out[i, j] += factor * b[k, j]


@cb.kernel
def gemv(a, x, y):
    i = cb.index()
    total = 0.0
    for j in range(a.shape[1]):
        total += a[i, j] * x[j]
    y[i] = total


def gemv_loops(a, x, y):
    for i in prange(len(a)):
        total = real(0)
        for j in range(a.shape[1]):
            total += a[i, j] * x[j]
        y[i] = total


@cb.kernel
def gemv_transposed(a, x, y):
    """The second half of PolyBench's atax."""
    j = cb.index()
    total = 0.0
    for i in range(a.shape[0]):
        total += a[i, j] * x[i]
    y[j] = total


def gemv_transposed_loops(a, x, y):
    y[:] = 0
    for i in range(len(a)):
        factor = x[i]
        for j in range(a.shape[1]):
            y[j] += a[i, j] * factor


@cb.kernel
def syrk(alpha, beta, a, c):
    i, j = cb.index(0), cb.index(1)
    if j <= i:
        c[i, j] *= beta
        for k in range(a.shape[1]):
            c[i, j] += alpha * a[i, k] * a[j, k]


def syrk_loops(alpha, beta, a, c):
    for i in prange(len(a)):
        for j in range(i + 1):
            total = real(0)
            for k in range(a.shape[1]):
                total += a[i, k] * a[j, k]
            c[i, j] = beta * c[i, j] + alpha * total


@cb.kernel
def rank_two_update(u1, v1, u2, v2, a):
    i, j = cb.index(0), cb.index(1)
    a[i, j] += u1[i] * v1[j] + u2[i] * v2[j]


def rank_two_update_loops(u1, v1, u2, v2, a):
    for i in prange(len(a)):
        first, second = u1[i], u2[i]
        for j in range(a.shape[1]):
            a[i, j] += first * v1[j] + second * v2[j]


@cb.kernel
def transpose(a, out):
    i, j = cb.index(0), cb.index(1)
    out[j, i] = a[i, j]


def transpose_loops(a, out):
    for j in prange(a.shape[1]):
        for i in range(len(a)):
            out[j, i] = a[i, j]


@cb.kernel
def small_products(a, b, out):
    n = cb.index()
    for i in range(a.shape[1]):
        for j in range(b.shape[2]):
            total = 0.0
            for k in range(a.shape[2]):
                total += a[n, i, k] * b[n, k, j]
            out[n, i, j] = total


def small_products_loops(a, b, out):
    for n in prange(len(a)):
        for i in range(a.shape[1]):
            for j in range(b.shape[2]):
                total = real(0)
                for k in range(a.shape[2]):
                    total += a[n, i, k] * b[n, k, j]
                out[n, i, j] = total


CASES = [
    Case(
        "saxpy",
        saxpy,
        saxpy_loops,
        lambda data, n: Launch((0.5, data.normal(n), data.normal(n)), over=n),
        cpu=(6_000_000,),
        cuda=(30_000_000,),
        tiny=(77,),
    ),
    Case(
        "triad",
        triad,
        triad_loops,
        lambda data, n: Launch((0.5, data.normal(n), data.normal(n), data.zeros(n)), over=n),
        cpu=(5_000_000,),
        cuda=(25_000_000,),
        tiny=(77,),
    ),
    Case(
        "matmul",
        matmul,
        matmul_loops,
        lambda data, n, k, m: Launch(
            (data.normal(n, k), data.normal(k, m), data.zeros(n, m)), over=(n, m)
        ),
        cpu=(250, 300, 350),
        cuda=(1500, 1600, 1700),
        tiny=(5, 9, 37),
    ),
    Case(
        "gemv",
        gemv,
        gemv_loops,
        lambda data, n, m: Launch((data.normal(n, m), data.normal(m), data.zeros(n)), over=n),
        cpu=(1900, 2100),
        cuda=(20_000, 1500),
        tiny=(37, 21),
    ),
    Case(
        "gemv_transposed",
        gemv_transposed,
        gemv_transposed_loops,
        lambda data, n, m: Launch((data.normal(n, m), data.normal(n), data.zeros(m)), over=m),
        cpu=(1900, 2100),
        cuda=(1500, 20_000),
        tiny=(21, 37),
    ),
    Case(
        "syrk",
        syrk,
        syrk_loops,
        lambda data, n, k: Launch((1.5, 0.5, data.normal(n, k), data.normal(n, n)), over=(n, n)),
        cpu=(300, 240),
        cuda=(1200, 500),
        tiny=(19, 7),
    ),
    Case(
        "rank_two_update",
        rank_two_update,
        rank_two_update_loops,
        lambda data, n, m: Launch(
            (*map(data.normal, (n, m, n, m)), data.normal(n, m)), over=(n, m)
        ),
        cpu=(1500, 1700),
        cuda=(5000, 6001),
        tiny=(5, 37),
    ),
    Case(
        "transpose",
        transpose,
        transpose_loops,
        lambda data, n, m: Launch((data.normal(n, m), data.zeros(m, n)), over=(n, m)),
        cpu=(1100, 1300),
        cuda=(5000, 6000),
        tiny=(19, 37),
    ),
    Case(
        "small_products",
        small_products,
        small_products_loops,
        lambda data, n, m: Launch(
            (data.normal(n, m, m), data.normal(n, m, m), data.zeros(n, m, m)), over=n
        ),
        cpu=(30_000, 4),
        cuda=(1_000_000, 4),
        tiny=(19, 4),
    ),
]
