"""NumPy, in place wherever it can be."""

import numpy as np


def saxpy(a, x, y):
    y += a * x


def stencil(u, out):
    inner = np.add(u[1:-1, 1:-1], u[:-2, 1:-1], out=out[1:-1, 1:-1])
    for neighbour in u[2:, 1:-1], u[1:-1, :-2], u[1:-1, 2:]:
        inner += neighbour
    inner *= 0.2


def total(x, out):
    out += x.sum()


def histogram(x, out):
    out += np.bincount(x, minlength=len(out))


def mandelbrot(limit, out):
    rows, columns = np.indices(out.shape, np.float32).reshape(2, -1)
    c = (3 * columns / out.shape[1] - 2) + 1j * (3 * rows / out.shape[0] - 1.5)
    z, places = np.zeros_like(c), np.arange(out.size)
    out[:] = limit
    for count in range(limit):
        inside = z.real**2 + z.imag**2 <= 4
        out.flat[places[~inside]] = count
        z, c, places = z[inside], c[inside], places[inside]
        z = z * z + c


def nbody(positions, masses, out):
    axes = np.ascontiguousarray(positions.T)
    for start in range(0, len(positions), 16):  # blocks that stay in the cache
        offsets = axes[:, None] - axes[:, start : start + 16, None]
        squares = np.einsum("aij,aij->ij", offsets, offsets) + 0.01
        pulls = masses / (squares * np.sqrt(squares))
        out[start : start + 16] = np.einsum("aij,ij->ia", offsets, pulls)


def softmax(x, out):
    np.subtract(x, x.max(axis=1, keepdims=True), out=out)
    np.exp(out, out=out)
    out /= out.sum(axis=1, keepdims=True)
