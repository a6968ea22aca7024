"""Image processing and rendering. Colour images are u8, with the channels last."""

import math

import numpy as np

import cubelet as cb
from benchmarks.natural.case import Case, Launch, prange, real


@cb.kernel
def greyscale(image, out):
    y, x = cb.index(0), cb.index(1)
    out[y, x] = 0.299 * image[y, x, 0] + 0.587 * image[y, x, 1] + 0.114 * image[y, x, 2]


def greyscale_loops(image, out):
    for y in prange(len(image)):
        for x in range(image.shape[1]):
            r, g, b = real(image[y, x, 0]), real(image[y, x, 1]), real(image[y, x, 2])
            out[y, x] = real(0.299) * r + real(0.587) * g + real(0.114) * b


@cb.kernel
def white_balance(image, gains, out):
    y, x = cb.index(0), cb.index(1)
    for c in range(image.shape[2]):
        out[y, x, c] = cb.u8(min(image[y, x, c] * gains[c], 255.0))


def white_balance_loops(image, gains, out):
    for y in prange(len(image)):
        for x in range(image.shape[1]):
            for c in range(3):
                out[y, x, c] = np.uint8(min(real(image[y, x, c]) * gains[c], real(255)))


@cb.kernel
def convolve(image, weights, out):
    y, x = cb.index(0), cb.index(1)
    total = 0.0
    for dy in range(weights.shape[0]):
        for dx in range(weights.shape[1]):
            total += weights[dy, dx] * image[y + dy, x + dx]
    out[y, x] = total


def convolve_loops(image, weights, out):
    for y in prange(len(out)):
        out[y] = 0
        for dy in range(weights.shape[0]):
            for dx in range(weights.shape[1]):
                weight, line = weights[dy, dx], image[y + dy, dx:]
                for x in range(out.shape[1]):
                    out[y, x] += weight * line[x]


@cb.kernel
def box_blur(image, out):
    y, x = cb.index(0), cb.index(1)
    total, count = 0.0, 0
    for v in range(y - 2, y + 3):
        for u in range(x - 2, x + 3):
            if 0 <= v < image.shape[0] and 0 <= u < image.shape[1]:
                total += image[v, u]
                count += 1
    out[y, x] = total / count


def box_blur_loops(image, out):
    height, width = image.shape
    for y in prange(height):
        top, bottom = max(np.int64(y) - 2, 0), min(np.int64(y) + 3, height)
        for x in range(width):
            left, right = max(x - 2, 0), min(x + 3, width)
            total = real(0)
            for v in range(top, bottom):
                for u in range(left, right):
                    total += image[v, u]
            out[y, x] = total / real((bottom - top) * (right - left))


@cb.kernel
def advect(field, velocity, out):
    """Semi-Lagrangian advection, with bilinear sampling."""
    y, x = cb.index(0), cb.index(1)
    v = min(max(y - velocity[y, x, 0], 0.0), field.shape[0] - 1.5)
    u = min(max(x - velocity[y, x, 1], 0.0), field.shape[1] - 1.5)
    i, j = int(v), int(u)
    top = field[i, j] + (u - j) * (field[i, j + 1] - field[i, j])
    bottom = field[i + 1, j] + (u - j) * (field[i + 1, j + 1] - field[i + 1, j])
    out[y, x] = top + (v - i) * (bottom - top)


def advect_loops(field, velocity, out):
    height, width = field.shape
    for y in prange(height):
        for x in range(width):
            v = min(max(real(y) - velocity[y, x, 0], real(0)), real(height - 1.5))
            u = min(max(real(x) - velocity[y, x, 1], real(0)), real(width - 1.5))
            i, j = int(v), int(u)
            top = field[i, j] + (u - real(j)) * (field[i, j + 1] - field[i, j])
            bottom = field[i + 1, j] + (u - real(j)) * (field[i + 1, j + 1] - field[i + 1, j])
            out[y, x] = top + (v - real(i)) * (bottom - top)


@cb.kernel
def ray_march(spheres, depth):
    y, x = cb.index(0), cb.index(1)
    dx, dy = x / depth.shape[1] - 0.5, 0.5 - y / depth.shape[0]
    dz = 1 / math.sqrt(dx * dx + dy * dy + 1)
    dx, dy, t = dx * dz, dy * dz, 0.0
    for _ in range(64):
        distance = t * dy + 1  # to the floor
        for s in range(len(spheres)):
            px, py, pz = t * dx - spheres[s, 0], t * dy - spheres[s, 1], t * dz - spheres[s, 2]
            distance = min(distance, math.sqrt(px * px + py * py + pz * pz) - spheres[s, 3])
        t += distance
        if distance < 1e-3 or t > 20:
            break
    depth[y, x] = t


def ray_march_loops(spheres, depth):
    height, width = depth.shape
    for y in prange(height):
        for x in range(width):
            dx, dy = real(x) / real(width) - real(0.5), real(0.5) - real(y) / real(height)
            dz = real(1) / math.sqrt(dx * dx + dy * dy + real(1))
            dx, dy, t = dx * dz, dy * dz, real(0)
            for _ in range(64):
                distance = t * dy + real(1)
                for s in range(len(spheres)):
                    px, py = t * dx - spheres[s, 0], t * dy - spheres[s, 1]
                    pz = t * dz - spheres[s, 2]
                    distance = min(distance, math.sqrt(px * px + py * py + pz * pz) - spheres[s, 3])
                t += distance
                if distance < real(1e-3) or t > 20:
                    break
            depth[y, x] = t


def photograph(data, n, m):
    return data.integers(256, n, m, 3, dtype=np.uint8)


def balance(data, n, m):
    gains = np.array([1.25, 1.0, 0.875], data.dtype)
    return Launch((photograph(data, n, m), gains, data.zeros(n, m, 3, dtype=np.uint8)), over=(n, m))


def window(data, n, m, side):
    arrays = data.uniform(n + side - 1, m + side - 1), data.normal(side, side), data.zeros(n, m)
    return Launch(arrays, over=(n, m))


def scene(data, n, m, count):
    spheres = data.uniform(count, 4) * (4, 2, 3, 0.4) + (-2, -1, 4, 0.3)
    return Launch((spheres.astype(data.dtype), data.zeros(n, m)), over=(n, m))


CASES = [
    Case(
        "greyscale",
        greyscale,
        greyscale_loops,
        lambda data, n, m: Launch((photograph(data, n, m), data.zeros(n, m)), over=(n, m)),
        cpu=(1080, 1920),
        cuda=(4320, 7680),
        tiny=(3, 77),
    ),
    Case(
        "white_balance",
        white_balance,
        white_balance_loops,
        balance,
        cpu=(720, 1280),
        cuda=(4320, 7680),
        tiny=(3, 77),
    ),
    Case(
        "convolve",
        convolve,
        convolve_loops,
        window,
        cpu=(700, 900, 5),
        cuda=(4000, 5000, 5),
        tiny=(3, 37, 3),
    ),
    Case(
        "box_blur",
        box_blur,
        box_blur_loops,
        lambda data, n, m: Launch((data.uniform(n, m), data.zeros(n, m)), over=(n, m)),
        cpu=(480, 640),
        cuda=(4000, 5000),
        tiny=(6, 37),
    ),
    Case(
        "advect",
        advect,
        advect_loops,
        lambda data, n, m: Launch(
            (data.uniform(n, m), data.normal(n, m, 2), data.zeros(n, m)), over=(n, m)
        ),
        cpu=(600, 700),
        cuda=(4000, 4000),
        tiny=(5, 37),
    ),
    Case(
        "ray_march",
        ray_march,
        ray_march_loops,
        scene,
        cpu=(120, 160, 6),
        cuda=(1440, 2560, 6),
        tiny=(5, 19, 2),
        slack=10,
        outliers=0.011,
    ),
]
