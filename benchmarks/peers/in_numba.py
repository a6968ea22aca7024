"""Numba, with `parallel` and `fastmath`, and with every float kept to 32 bits."""

import math

import numba
import numpy as np

f32 = np.float32
jit = numba.njit(parallel=True, fastmath=True, error_model="numpy")

FIRST_RESULT = """
import numba
import numpy as np

@numba.njit(parallel=True, fastmath=True)
def add(a, b, out):
    for i in numba.prange(len(a)):
        out[i] = a[i] + b[i]

a, out = np.arange(256, dtype=np.float32), np.zeros(256, np.float32)
add(a, a, out)
assert (out == 2 * a).all()
"""


@jit
def add(a, b, out):
    for i in numba.prange(len(a)):
        out[i] = a[i] + b[i]


@jit
def saxpy(a, x, y):
    for i in numba.prange(len(x)):
        y[i] += f32(a) * x[i]


@jit
def stencil(u, out):
    for i in numba.prange(1, u.shape[0] - 1):
        above, here, below, result = u[i - 1], u[i], u[i + 1], out[i]
        # Counting from 0 shows that no index is negative, which lets the loop vectorise.
        for j in range(u.shape[1] - 2):
            around = above[j + 1] + below[j + 1] + here[j] + here[j + 2]
            result[j + 1] = f32(0.2) * (here[j + 1] + around)


@jit
def total(x, out):
    result = f32(0)
    for i in numba.prange(len(x)):
        result += x[i]
    out[0] += result


@jit
def histogram(x, out):
    parts = 16
    counts = np.zeros((parts, 256), np.int32)
    for part in numba.prange(parts):
        own, values = counts[part], x[part * len(x) // parts : (part + 1) * len(x) // parts]
        for i in range(len(values)):
            own[values[i]] += 1
    for part in range(parts):
        for value in range(256):
            out[value] += counts[part, value]


@jit
def mandelbrot(limit, out):
    height, width = out.shape
    for row in numba.prange(height):
        for column in range(width):
            real = f32(-2) + f32(3) * f32(column) / f32(width)
            imaginary = f32(-1.5) + f32(3) * f32(row) / f32(height)
            x, y, count = f32(0), f32(0), 0
            while count < limit and x * x + y * y <= f32(4):
                x, y = x * x - y * y + real, f32(2) * x * y + imaginary
                count += 1
            out[row, column] = count


@jit
def nbody(positions, masses, out):
    for i in numba.prange(len(positions)):
        x, y, z = positions[i, 0], positions[i, 1], positions[i, 2]
        ax = ay = az = f32(0)
        for j in range(len(positions)):
            dx, dy, dz = positions[j, 0] - x, positions[j, 1] - y, positions[j, 2] - z
            inverse = f32(1) / math.sqrt(dx * dx + dy * dy + dz * dz + f32(0.01))
            pull = masses[j] * inverse * inverse * inverse
            ax += dx * pull
            ay += dy * pull
            az += dz * pull
        out[i, 0], out[i, 1], out[i, 2] = ax, ay, az


@jit
def nbody_by_columns(positions, masses, out):
    """Numba is far faster on a contiguous copy of each coordinate than on rows of three."""
    xs, ys, zs = positions[:, 0].copy(), positions[:, 1].copy(), positions[:, 2].copy()
    for i in numba.prange(len(positions)):
        ax = ay = az = f32(0)
        for j in range(len(positions)):
            dx, dy, dz = xs[j] - xs[i], ys[j] - ys[i], zs[j] - zs[i]
            inverse = f32(1) / math.sqrt(dx * dx + dy * dy + dz * dz + f32(0.01))
            pull = masses[j] * inverse * inverse * inverse
            ax += dx * pull
            ay += dy * pull
            az += dz * pull
        out[i, 0], out[i, 1], out[i, 2] = ax, ay, az


@jit
def softmax(x, out):
    for row in numba.prange(len(x)):
        peak, weights = x[row, 0], f32(0)
        for j in range(x.shape[1]):
            peak = max(peak, x[row, j])
        for j in range(x.shape[1]):
            out[row, j] = math.exp(x[row, j] - peak)
            weights += out[row, j]
        for j in range(x.shape[1]):
            out[row, j] /= weights
