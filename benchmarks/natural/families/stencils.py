"""Stencils on grids of one, two and three axes, as in NPBench and Rodinia."""

import numpy as np

import cubelet as cb
from benchmarks.natural.case import Case, Launch, prange, real


@cb.kernel
def jacobi_1d(u, out):
    i = cb.index()
    if 0 < i < len(u) - 1:
        out[i] = 0.33333 * (u[i - 1] + u[i] + u[i + 1])


def jacobi_1d_loops(u, out):
    # Numba does not vectorise a `prange` whose index is shifted, so the arrays are instead.
    middle, right, inner = u[1:], u[2:], out[1:]
    for i in prange(len(right)):
        inner[i] = real(0.33333) * (u[i] + middle[i] + right[i])


@cb.kernel
def jacobi_2d(u, out):
    i, j = cb.index(0), cb.index(1)
    if 0 < i < u.shape[0] - 1 and 0 < j < u.shape[1] - 1:
        out[i, j] = 0.2 * (u[i, j] + u[i, j - 1] + u[i, j + 1] + u[i - 1, j] + u[i + 1, j])


@cb.kernel
def jacobi_interior(u, out):
    i, j = cb.index(0) + 1, cb.index(1) + 1
    out[i, j] = 0.2 * (u[i, j] + u[i, j - 1] + u[i, j + 1] + u[i - 1, j] + u[i + 1, j])


@cb.kernel
def jacobi_rows(u, out):
    i = cb.index() + 1
    for j in range(1, u.shape[1] - 1):
        out[i, j] = 0.2 * (u[i, j] + u[i, j - 1] + u[i, j + 1] + u[i - 1, j] + u[i + 1, j])


def jacobi_2d_loops(u, out):
    for i in prange(1, u.shape[0] - 1):
        for j in range(1, u.shape[1] - 1):
            total = u[i, j] + u[i, j - 1] + u[i, j + 1] + u[i - 1, j] + u[i + 1, j]
            out[i, j] = real(0.2) * total


@cb.kernel
def heat_3d(u, out):
    i, j, k = cb.index(0) + 1, cb.index(1) + 1, cb.index(2) + 1
    out[i, j, k] = (
        0.125 * (u[i + 1, j, k] - 2 * u[i, j, k] + u[i - 1, j, k])
        + 0.125 * (u[i, j + 1, k] - 2 * u[i, j, k] + u[i, j - 1, k])
        + 0.125 * (u[i, j, k + 1] - 2 * u[i, j, k] + u[i, j, k - 1])
        + u[i, j, k]
    )


def heat_3d_loops(u, out):
    for i in prange(1, u.shape[0] - 1):
        for j in range(1, u.shape[1] - 1):
            for k in range(1, u.shape[2] - 1):
                twice = real(2) * u[i, j, k]
                out[i, j, k] = (
                    real(0.125) * (u[i + 1, j, k] - twice + u[i - 1, j, k])
                    + real(0.125) * (u[i, j + 1, k] - twice + u[i, j - 1, k])
                    + real(0.125) * (u[i, j, k + 1] - twice + u[i, j, k - 1])
                    + u[i, j, k]
                )


def laplacian(u, i, j, k):
    return 4 * u[i, j, k] - (u[i + 1, j, k] + u[i - 1, j, k] + u[i, j + 1, k] + u[i, j - 1, k])


def limited(flux, slope):
    return 0.0 if flux * slope > 0 else flux


@cb.kernel
def horizontal_diffusion(u, coefficient, out):
    i, j, k = cb.index(0) + 2, cb.index(1) + 2, cb.index(2)
    centre, here = laplacian(u, i, j, k), u[i, j, k]
    east = limited(laplacian(u, i + 1, j, k) - centre, u[i + 1, j, k] - here)
    west = limited(centre - laplacian(u, i - 1, j, k), here - u[i - 1, j, k])
    north = limited(laplacian(u, i, j + 1, k) - centre, u[i, j + 1, k] - here)
    south = limited(centre - laplacian(u, i, j - 1, k), here - u[i, j - 1, k])
    out[i - 2, j - 2, k] = here - coefficient[i - 2, j - 2, k] * (east - west + north - south)


def horizontal_diffusion_loops(u, coefficient, out):
    # Numba vectorises the loop only when these are inlined, as inner functions are.
    def laplacian(i, j, k):
        around = u[i + 1, j, k] + u[i - 1, j, k] + u[i, j + 1, k] + u[i, j - 1, k]
        return real(4) * u[i, j, k] - around

    def limited(flux, slope):
        return real(0) if flux * slope > 0 else flux

    for i in prange(2, u.shape[0] - 2):
        for j in range(2, u.shape[1] - 2):
            for k in range(u.shape[2]):
                centre, here = laplacian(i, j, k), u[i, j, k]
                east = limited(laplacian(i + 1, j, k) - centre, u[i + 1, j, k] - here)
                west = limited(centre - laplacian(i - 1, j, k), here - u[i - 1, j, k])
                north = limited(laplacian(i, j + 1, k) - centre, u[i, j + 1, k] - here)
                south = limited(centre - laplacian(i, j - 1, k), here - u[i, j - 1, k])
                change = coefficient[i - 2, j - 2, k] * (east - west + north - south)
                out[i - 2, j - 2, k] = here - change


@cb.kernel
def fdtd_2d(hz, ex, ey):
    i, j = cb.index(0), cb.index(1)
    if i > 0:
        ey[i, j] -= 0.5 * (hz[i, j] - hz[i - 1, j])
    if j > 0:
        ex[i, j] -= 0.5 * (hz[i, j] - hz[i, j - 1])


def fdtd_2d_loops(hz, ex, ey):
    for i in prange(hz.shape[0]):
        if i > 0:
            for j in range(hz.shape[1]):
                ey[i, j] -= real(0.5) * (hz[i, j] - hz[i - 1, j])
        for j in range(1, hz.shape[1]):
            ex[i, j] -= real(0.5) * (hz[i, j] - hz[i, j - 1])


@cb.kernel
def hotspot(temperature, power, out):
    i, j = cb.index(0), cb.index(1)
    rows, columns = temperature.shape
    here = temperature[i, j]
    vertical = temperature[max(i - 1, 0), j] + temperature[min(i + 1, rows - 1), j]
    horizontal = temperature[i, max(j - 1, 0)] + temperature[i, min(j + 1, columns - 1)]
    flow = 0.1 * (vertical - 2 * here) + 0.2 * (horizontal - 2 * here) + 0.01 * (80 - here)
    out[i, j] = here + 0.5 * (power[i, j] + flow)


def hotspot_loops(temperature, power, out):
    rows, columns = temperature.shape
    for i in prange(rows):
        up, down = max(np.int64(i) - 1, 0), min(np.int64(i) + 1, rows - 1)
        for j in range(columns):
            here = temperature[i, j]
            vertical = temperature[up, j] + temperature[down, j]
            horizontal = temperature[i, max(j - 1, 0)] + temperature[i, min(j + 1, columns - 1)]
            flow = real(0.1) * (vertical - here - here) + real(0.2) * (horizontal - here - here)
            flow += real(0.01) * (real(80) - here)
            out[i, j] = here + real(0.5) * (power[i, j] + flow)


@cb.kernel
def srad(image, speckle, out):
    """The diffusion coefficient, on a periodic image."""
    i, j = cb.index(0), cb.index(1)
    rows, columns = image.shape
    here = image[i, j]
    north, south = image[(i - 1) % rows, j] - here, image[(i + 1) % rows, j] - here
    west, east = image[i, (j - 1) % columns] - here, image[i, (j + 1) % columns] - here
    gradient = (north**2 + south**2 + west**2 + east**2) / here**2
    curvature = (north + south + west + east) / here
    q = (0.5 * gradient - curvature**2 / 16) / (1 + 0.25 * curvature) ** 2
    c = 1 / (1 + (q - speckle) / (speckle * (1 + speckle)))
    out[i, j] = min(max(c, 0.0), 1.0)


def srad_loops(image, speckle, out):
    rows, columns = image.shape
    one = real(1)
    for i in prange(rows):
        up, down = (np.int64(i) - 1) % rows, (np.int64(i) + 1) % rows
        for j in range(columns):
            here = image[i, j]
            north, south = image[up, j] - here, image[down, j] - here
            west = image[i, j - 1] - here
            east = image[i, j + 1 if j + 1 < columns else 0] - here
            gradient = (north * north + south * south + west * west + east * east) / (here * here)
            curvature = (north + south + west + east) / here
            below = one + real(0.25) * curvature
            q = (real(0.5) * gradient - curvature * curvature / real(16)) / (below * below)
            c = one / (one + (q - speckle) / (speckle * (one + speckle)))
            out[i, j] = min(max(c, real(0)), one)


def grid(data, *shape, edge=0):
    over = tuple(n - 2 * edge for n in shape)
    return Launch((data.uniform(*shape), data.zeros(*shape)), over=over)


def interior(data, *shape):
    return grid(data, *shape, edge=1)


def atmosphere(data, n, m, levels):
    shape = n, m, levels
    arrays = data.uniform(n + 4, m + 4, levels), data.uniform(*shape), data.zeros(*shape)
    return Launch(arrays, over=shape)


CASES = [
    Case(
        "jacobi_1d",
        jacobi_1d,
        jacobi_1d_loops,
        grid,
        cpu=(2_000_000,),
        cuda=(30_000_000,),
        tiny=(77,),
    ),
    Case(
        "jacobi_2d",
        jacobi_2d,
        jacobi_2d_loops,
        grid,
        cpu=(2500, 2500),
        cuda=(6000, 6000),
        tiny=(6, 77),
    ),
    Case(
        "jacobi_interior",
        jacobi_interior,
        jacobi_2d_loops,
        interior,
        cpu=(2048, 2048),
        cuda=(4096, 8192),
        tiny=(6, 77),
    ),
    Case(
        "jacobi_in_cache",
        jacobi_2d,
        jacobi_2d_loops,
        grid,
        cpu=(200, 250),
        cuda=(1300, 1500),
        tiny=(6, 13),
    ),
    Case(
        "jacobi_rows",
        jacobi_rows,
        jacobi_2d_loops,
        lambda data, n, m: Launch((data.uniform(n, m), data.zeros(n, m)), over=n - 2),
        cpu=(1200, 1300),
        cuda=(30_000, 700),
        tiny=(21, 37),
    ),
    Case(
        "heat_3d",
        heat_3d,
        heat_3d_loops,
        interior,
        cpu=(120, 120, 120),
        cuda=(300, 300, 300),
        tiny=(4, 5, 37),
    ),
    Case(
        "horizontal_diffusion",
        horizontal_diffusion,
        horizontal_diffusion_loops,
        atmosphere,
        cpu=(128, 128, 60),
        cuda=(384, 384, 160),
        tiny=(3, 4, 21),
        outliers=1e-4,
    ),
    Case(
        "fdtd_2d",
        fdtd_2d,
        fdtd_2d_loops,
        lambda data, n, m: Launch(tuple(data.normal(n, m) for _ in range(3)), over=(n, m)),
        cpu=(1000, 1200),
        cuda=(4000, 5000),
        tiny=(5, 37),
        outputs=2,
    ),
    Case(
        "hotspot",
        hotspot,
        hotspot_loops,
        lambda data, n, m: Launch(
            (data.uniform(n, m), data.uniform(n, m), data.zeros(n, m)), over=(n, m)
        ),
        cpu=(1024, 1024),
        cuda=(4096, 4096),
        tiny=(5, 77),
    ),
    Case(
        "srad",
        srad,
        srad_loops,
        lambda data, n, m: Launch(
            (data.uniform(n, m, low=1, high=2), 0.05, data.zeros(n, m)), over=(n, m)
        ),
        cpu=(900, 1000),
        cuda=(4500, 5000),
        tiny=(5, 77),
    ),
]
