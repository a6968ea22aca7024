"""The kernels as a user would write them, with default options, for every device."""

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
