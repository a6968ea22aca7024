"""The kernels as a user would write them, with default options, for every device."""

import math

import cubelet as cb


@cb.kernel
def saxpy(a, x, y):
    i = cb.index()
    y[i] += a * x[i]


@cb.kernel
def mandelbrot(limit, out):
    row, column = cb.index(0), cb.index(1)
    real = -2.0 + 3.0 * column / out.shape[1]
    imaginary = -1.5 + 3.0 * row / out.shape[0]
    x, y, count = 0.0, 0.0, 0
    while count < limit and x * x + y * y <= 4.0:
        x, y = x * x - y * y + real, 2.0 * x * y + imaginary
        count += 1
    out[row, column] = count


@cb.kernel
def gelu(x, out):
    i = cb.index()
    out[i] = 0.5 * x[i] * (1 + math.erf(x[i] / math.sqrt(2)))


def polynomial(x):
    """Sixteen operations, each of which needs the one before."""
    y = x
    for coefficient in (0.125, -0.25, 0.375, -0.5, 0.625, -0.75, 0.875, 1.0):
        y = y * x + coefficient
    return y


@cb.kernel
def chain(x, out):
    i = cb.index()
    out[i] = polynomial(x[i])


@cb.kernel
def column_sums(x, out):
    group, column = cb.index(0), cb.index(1)
    total = x[group, 0, column]
    for row in range(1, x.shape[1]):
        total += x[group, row, column]
    out[group, column] = total
