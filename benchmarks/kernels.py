"""The kernels as a user would write them, with default options, for every device."""

import math

import cubelet as cb

TILE = 16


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


@cb.kernel
def add(a, b, out):
    i = cb.index()
    out[i] = a[i] + b[i]


@cb.kernel
def silu(x, out):
    i = cb.index()
    out[i] = x[i] / (1 + math.exp(-x[i]))


@cb.kernel
def stencil(u, out):
    i, j = cb.index(0) + 1, cb.index(1) + 1
    out[i, j] = 0.2 * (u[i, j] + u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1])


@cb.kernel
def total(x, out):
    partial = cb.shared(cb.PLANE_COUNT, float)
    own = 0.0
    for i in range(cb.ABSOLUTE_POS, len(x), cb.CUBE_COUNT * cb.CUBE_DIM):
        own += x[i]
    of_plane = cb.plane.sum(own)
    if cb.UNIT_POS_IN_PLANE == 0:
        partial[cb.PLANE_POS] = of_plane
    cb.sync_cube()
    if cb.UNIT_POS == 0:
        cb.atomic.add(out, 0, sum(partial))


@cb.kernel
def histogram(x, out):
    """For cubes of 256 units, one for each bin."""
    counts = cb.shared(256, cb.i32)
    counts[cb.UNIT_POS] = 0
    cb.sync_cube()
    for i in range(cb.ABSOLUTE_POS, len(x), cb.CUBE_COUNT * cb.CUBE_DIM):
        cb.atomic.add(counts, x[i], 1)
    cb.sync_cube()
    cb.atomic.add(out, cb.UNIT_POS, counts[cb.UNIT_POS])


@cb.kernel
def nbody(positions, masses, out):
    i = cb.index()
    x, y, z = positions[i, 0], positions[i, 1], positions[i, 2]
    ax = ay = az = 0.0
    for j in range(len(positions)):
        dx, dy, dz = positions[j, 0] - x, positions[j, 1] - y, positions[j, 2] - z
        inverse = 1 / math.sqrt(dx * dx + dy * dy + dz * dz + 0.01)
        pull = masses[j] * inverse * inverse * inverse
        ax += dx * pull
        ay += dy * pull
        az += dz * pull
    out[i, 0], out[i, 1], out[i, 2] = ax, ay, az


@cb.kernel
def softmax(x, out):
    """For a cube of one plane to each row."""
    row, width = cb.CUBE_POS, x.shape[1]
    peak = -math.inf
    for j in range(cb.UNIT_POS, width, cb.CUBE_DIM):
        peak = max(peak, x[row, j])
    peak = cb.plane.max(peak)
    own = 0.0
    for j in range(cb.UNIT_POS, width, cb.CUBE_DIM):
        weight = math.exp(x[row, j] - peak)
        out[row, j] = weight
        own += weight
    scale = 1 / cb.plane.sum(own)
    for j in range(cb.UNIT_POS, width, cb.CUBE_DIM):
        out[row, j] *= scale


@cb.kernel
def tree_sum(x, out):
    partial, unit = cb.shared(cb.CUBE_DIM, float), cb.UNIT_POS
    partial[unit] = x[cb.ABSOLUTE_POS] if cb.ABSOLUTE_POS < len(x) else 0.0
    cb.sync_cube()
    step = cb.CUBE_DIM // 2
    while step > 0:
        if unit < step:
            partial[unit] += partial[unit + step]
        cb.sync_cube()
        step //= 2
    if unit == 0:
        out[cb.CUBE_POS] = partial[0]


@cb.kernel
def matmul(a, b, out):
    left, right = cb.shared((TILE, TILE), float), cb.shared((TILE, TILE), float)
    x, y = cb.UNIT_POS_X, cb.UNIT_POS_Y
    row, column = cb.ABSOLUTE_POS_Y, cb.ABSOLUTE_POS_X
    product = 0.0
    for start in range(0, a.shape[1], TILE):
        left[y, x] = a[row, start + x]
        right[y, x] = b[start + y, column]
        cb.sync_cube()
        for k in range(TILE):
            product += left[y, k] * right[k, x]
        cb.sync_cube()
    out[row, column] = product
