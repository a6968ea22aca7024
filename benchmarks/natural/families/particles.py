"""Particles and meshes, whose arrays have a short last axis."""

import math

import numpy as np

import cubelet as cb
from benchmarks.natural.case import Case, Launch, prange, real


@cb.kernel
def advance(dt, v, x):
    i = cb.index()
    for k in range(3):
        x[i, k] += dt * v[i, k]


@cb.kernel
def advance_elements(dt, v, x):
    i, k = cb.index(0), cb.index(1)
    x[i, k] += dt * v[i, k]


def advance_loops(dt, v, x):
    for i in prange(len(x)):
        for k in range(3):
            x[i, k] += dt * v[i, k]


@cb.kernel
def advance_column(dt, v, x):
    i = cb.index()
    x[i, 0] += dt * v[i, 0]


def advance_column_loops(dt, v, x):
    for i in prange(len(x)):
        x[i, 0] += dt * v[i, 0]


@cb.kernel
def normalise(v, out):
    i = cb.index()
    x, y, z = v[i]
    length = math.sqrt(x * x + y * y + z * z)
    out[i] = x / length, y / length, z / length


def normalise_loops(v, out):
    for i in prange(len(v)):
        x, y, z = v[i, 0], v[i, 1], v[i, 2]
        length = math.sqrt(x * x + y * y + z * z)
        out[i, 0], out[i, 1], out[i, 2] = x / length, y / length, z / length


@cb.kernel
def lennard_jones(x, neighbours, counts, cutoff, force):
    i = cb.index()
    fx = fy = fz = 0.0
    for n in range(counts[i]):
        j = neighbours[i, n]
        dx, dy, dz = x[i, 0] - x[j, 0], x[i, 1] - x[j, 1], x[i, 2] - x[j, 2]
        r2 = dx * dx + dy * dy + dz * dz
        if 0 < r2 < cutoff * cutoff:
            s2 = 1 / r2
            s6 = s2 * s2 * s2
            f = 48 * s2 * s6 * (s6 - 0.5)
            fx += f * dx
            fy += f * dy
            fz += f * dz
    force[i, 0], force[i, 1], force[i, 2] = fx, fy, fz


def lennard_jones_loops(x, neighbours, counts, cutoff, force):
    for i in prange(len(x)):
        fx = fy = fz = real(0)
        for n in range(counts[i]):
            j = neighbours[i, n]
            dx, dy, dz = x[i, 0] - x[j, 0], x[i, 1] - x[j, 1], x[i, 2] - x[j, 2]
            r2 = dx * dx + dy * dy + dz * dz
            if 0 < r2 < cutoff * cutoff:
                s2 = real(1) / r2
                s6 = s2 * s2 * s2
                f = real(48) * s2 * s6 * (s6 - real(0.5))
                fx += f * dx
                fy += f * dy
                fz += f * dz
        force[i, 0], force[i, 1], force[i, 2] = fx, fy, fz


@cb.kernel
def face_normals(vertices, faces, out):
    f = cb.index()
    a, b, c = vertices[faces[f, 0]], vertices[faces[f, 1]], vertices[faces[f, 2]]
    ux, uy, uz = b[0] - a[0], b[1] - a[1], b[2] - a[2]
    vx, vy, vz = c[0] - a[0], c[1] - a[1], c[2] - a[2]
    out[f] = uy * vz - uz * vy, uz * vx - ux * vz, ux * vy - uy * vx


def face_normals_loops(vertices, faces, out):
    for f in prange(len(faces)):
        a, b, c = vertices[faces[f, 0]], vertices[faces[f, 1]], vertices[faces[f, 2]]
        ux, uy, uz = b[0] - a[0], b[1] - a[1], b[2] - a[2]
        vx, vy, vz = c[0] - a[0], c[1] - a[1], c[2] - a[2]
        out[f, 0], out[f, 1], out[f, 2] = uy * vz - uz * vy, uz * vx - ux * vz, ux * vy - uy * vx


def moving(data, n, m):
    return Launch((0.01, data.normal(n, m), data.normal(n, m)), over=n)


def liquid(data, side, most):
    """Atoms near the points of a cubic lattice, each listing some of those around it."""
    n = side**3
    x = 1.1 * np.indices((side,) * 3).reshape(3, n).T + data.uniform(n, 3, high=0.1)
    around = np.indices((5, 5, 5)).reshape(3, -1).T - 2
    around = around[np.argsort(np.square(around).sum(1), kind="stable")][1 : most + 1]
    steps = np.sort(around @ (side * side, side, 1)).astype(np.int32)
    neighbours = (np.arange(n, dtype=np.int32)[:, None] + steps) % n
    counts = most - data.integers(most // 2, n)
    x = np.ascontiguousarray(x, data.dtype)
    return Launch((x, neighbours, counts, 2.45, data.zeros(n, 3)), over=n)


def mesh(data, n):
    faces = data.near(np.repeat(np.arange(n, dtype=np.int32) // 2, 3).reshape(n, 3), 20, n // 2)
    return Launch((data.normal(n // 2, 3), faces, data.zeros(n, 3)), over=n)


CASES = [
    Case(
        "advance",
        advance,
        advance_loops,
        moving,
        cpu=(700_000, 3),
        cuda=(8_000_000, 3),
        tiny=(77, 3),
    ),
    Case(
        "advance_elements",
        advance_elements,
        advance_loops,
        lambda data, n, m: Launch(moving(data, n, m).arguments, over=(n, m), threads=n * m),
        cpu=(700_000, 3),
        cuda=(8_000_000, 3),
        tiny=(77, 3),
    ),
    Case(
        "advance_column",
        advance_column,
        advance_column_loops,
        moving,
        cpu=(2_000_000, 1),
        cuda=(25_000_000, 1),
        tiny=(77, 1),
    ),
    Case(
        "normalise",
        normalise,
        normalise_loops,
        lambda data, n: Launch((data.normal(n, 3), data.zeros(n, 3)), over=n),
        cpu=(500_000,),
        cuda=(8_000_000,),
        tiny=(77,),
    ),
    Case(
        "lennard_jones",
        lennard_jones,
        lennard_jones_loops,
        liquid,
        cpu=(27, 60),
        cuda=(70, 60),
        tiny=(4, 10),
        slack=10,
        outliers=1e-4,
    ),
    Case(
        "face_normals",
        face_normals,
        face_normals_loops,
        mesh,
        cpu=(400_000,),
        cuda=(6_000_000,),
        tiny=(77,),
    ),
]
