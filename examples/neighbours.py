"""Farthest-point sampling and k nearest neighbours, as networks for point clouds use them."""

import argparse
import math

import numpy as np
from scipy.spatial import KDTree

import cubelet as cb

UNITS = 256


def point(points, i):
    return cb.vector(points[i, 0], points[i, 1], points[i, 2])


def squared_distance(a, b):
    return cb.dot(a - b, a - b)


@cb.kernel
def search(points, queries, distances, indices, k: cb.Const[int]):
    """Each unit keeps its query's k best so far, in order, and inserts any point that is closer."""
    query = cb.index()
    centre = point(queries, query)
    best, found = cb.local(k, float), cb.local(k, int)
    for slot in range(k):
        best[slot], found[slot] = math.inf, -1
    for i in range(len(points)):
        distance = squared_distance(point(points, i), centre)
        if distance < best[k - 1]:
            slot = k - 1
            while slot > 0 and distance < best[slot - 1]:
                best[slot], found[slot] = best[slot - 1], found[slot - 1]
                slot -= 1
            best[slot], found[slot] = distance, i
    for slot in range(k):
        distances[query, slot], indices[query, slot] = cb.sqrt(best[slot]), found[slot]


def cube_argmax(value, index):
    """The index that goes with the cube's largest value, or the lowest of several."""
    values, indices = cb.shared(cb.PLANE_COUNT, float), cb.shared(cb.PLANE_COUNT, int)
    largest = cb.plane.max(value)
    lowest = cb.plane.min(index if value == largest else 2**31 - 1)
    if cb.plane.elect():
        values[cb.PLANE_POS], indices[cb.PLANE_POS] = largest, lowest
    cb.sync_cube()
    _, negated = max((values[plane], -indices[plane]) for plane in range(cb.PLANE_COUNT))
    cb.sync_cube()  # or the next call could write while others still read
    return -negated


@cb.kernel
def sample(points, gaps, chosen):
    """One cube makes every choice. `gaps` has each point's squared distance to those chosen."""
    latest = 0
    for step in range(len(chosen)):
        if cb.UNIT_POS == 0:
            chosen[step] = latest
        centre, widest, farthest = point(points, latest), -1.0, 0
        for i in range(cb.UNIT_POS, len(points), cb.CUBE_DIM):
            gap = squared_distance(point(points, i), centre)
            gaps[i] = gap = min(gap, gaps[i]) if step else gap
            if gap > widest:
                widest, farthest = gap, i
        latest = cube_argmax(widest, farthest)


def nearest(points: cb.Array, queries: cb.Array, k: int) -> tuple[cb.Array, cb.Array]:
    """Distances and indices, nearest first. Past the last point they are infinity and -1."""
    distances = cb.empty((len(queries), k), points.dtype, device=points.device)
    indices = cb.empty((len(queries), k), int, device=points.device)
    search.over(len(queries))(points, queries, distances, indices, k)
    return distances, indices


def farthest_points(points: cb.Array, count: int) -> cb.Array:
    """The indices of the first point, and then of whichever is farthest from those before it."""
    gaps = cb.empty(len(points), points.dtype, device=points.device)
    chosen = cb.empty(count, int, device=points.device)
    sample[1, UNITS](points, gaps, chosen)
    return chosen


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--points", type=int, default=20_000)
    parser.add_argument("--samples", type=int, default=512)
    options = parser.parse_args()
    cloud = np.random.default_rng(0).standard_normal((options.points, 3), np.float32)
    points = cb.asarray(cloud, device=options.device)

    centres = cloud[farthest_points(points, options.samples).numpy()]
    distances, _ = nearest(points, cb.asarray(centres, device=options.device), k=16)
    for name, some in (("farthest", centres), ("random", cloud[: options.samples])):
        gaps, _ = KDTree(some).query(cloud)
        print(f"{len(some)} {name} points leave no point farther away than {np.max(gaps):.3f}")
    expected, _ = KDTree(cloud).query(centres, k=16)
    error = abs(distances.numpy() - expected).max()
    print(f"The distances to 16 neighbours of each are at most {error:.1e} from SciPy's")


if __name__ == "__main__":
    main()
