"""What the tiled products share: their tiles, their inner loop and their operands' layouts."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

import cubelet as cb
from cubelet.ops._arrays import Array, Shape, ceil_div, is_float, scratch
from cubelet.ops._hardware import Tiling, hardware_of
from cubelet.ops._monoids import accumulator
from cubelet.ops._teams import next_power_of_two

ALIGNMENT = 16
"""A GPU copies a row or column quickly only if it starts on a multiple of this."""


@functools.cache
def total_type(dtype: np.dtype[Any]) -> Any:
    """The type in which products of this dtype are summed."""
    return accumulator(dtype) if is_float(dtype) or is_wide_integer(dtype) else cb.i32


def is_wide_integer(dtype: np.dtype[Any]) -> bool:
    """Whether it has values that i32 does not hold, so that `cb.matrix.mma` refuses it."""
    return dtype.kind in "iu" and (dtype.itemsize == 8 or dtype == np.uint32)


@functools.cache
def uses_tensor_cores(device: cb.Device, dtype: np.dtype[Any], tf32: bool = False) -> bool:
    return dtype.name in device.capabilities.tensor_core_types and (tf32 or dtype != np.float32)


def cubes_for(device: cb.Device, tiles: int, dtype: np.dtype[Any], tf32: bool = False) -> int:
    """The number of cubes for a kernel in which each cube loops over its share of the tiles."""
    is_persistent = hardware_of(device).has_persistent_cubes
    if is_persistent and uses_tensor_cores(device, dtype, tf32):
        return min(tiles, device.processors)
    return min(tiles, device.max_cube_count[0])


@functools.lru_cache(maxsize=256)
def tilings(
    device: cb.Device, dtype: np.dtype[Any], tf32: bool, shape: Shape, depth: int
) -> list[Tiling]:
    """The candidates for a result of this shape and sums of this depth, the cheapest first."""
    size, count, (rows, columns) = dtype.itemsize, math.prod(shape[:-2]), shape[-2:]
    hardware = hardware_of(device)
    if hardware.tensor_tilings and uses_tensor_cores(device, dtype, tf32):
        listed = hardware.fp8_tilings if size == 1 and is_float(dtype) else ()
        found = [
            each._replace(depth=each.depth // size) for each in listed or hardware.tensor_tilings
        ]
    else:
        found = list(hardware.f64_tilings if size == 8 else ()) or list(hardware.tilings)
    if device.capabilities.units_are_lanes:
        # A CPU pays for padding as for any other element, so the tile shrinks to fit the product.
        width = 32 if columns <= 32 else 64 if columns <= 64 else 128
        steps = [each for each in (256, 128, 64, 32, 8) if each * size <= 1024]
        step = min(steps, key=lambda each: ceil_div(depth, each) * (each + 16))
        found = [each._replace(columns=min(each.columns, width)) for each in found]
        found = [each._replace(depth=min(each.depth, step)) for each in found]
    elif hardware.shortens_steps:
        step = max(next_power_of_two(depth), 32 // size, 16)  # tensor cores take at least 32 bytes
        found = [each._replace(depth=min(each.depth, step)) for each in found]

    def cost(each: Tiling) -> int:
        """An estimate: the number of waves of tiles, times a tile's multiplications and loads."""
        tiles = count * ceil_div(rows, each.rows) * ceil_div(columns, each.columns)
        work = each.rows * each.columns + hardware.load_cost * (each.rows + each.columns)
        return int(ceil_div(tiles, device.processors) * work)

    return sorted(found, key=cost)


def grid(device: cb.Device, cubes: int) -> tuple[int, int]:
    """A grid of at least this many cubes, within the device's limit along x."""
    layers = ceil_div(cubes, device.max_cube_count[0])
    return ceil_div(cubes, layers), layers


def stream(
    sources: tuple[Any, ...], stages: int
) -> Callable[[Any, Callable[[Any], Any]], tuple[Callable[[Any], Any], Callable[[Any], None]]]:
    """In a kernel, a pipeline that runs `stages - 1` steps ahead of its reader.

    Call it with a count of steps and a function from a step to its blocks' indices. That gives
    `take(step)`, for the step's tiles, and `advance(step)`, to be called once in each step after
    it. With one stage nothing runs ahead, which keeps the least in a CPU's cache.
    """
    pipe = cb.pipeline(*sources, stages=stages) if stages > 1 else None

    def start(steps: Any, origins: Callable[[Any], Any]) -> Any:
        def fetch(step: Any) -> None:
            if pipe is not None and step < steps:
                cb.copy_async(pipe, *origins(step))

        def take(step: Any) -> Any:
            if pipe is not None:
                return pipe.wait()
            single = cb.pipeline(*sources, stages=1)
            cb.copy_async(single, *origins(step))
            return single.wait()

        for step in range(stages - 1):
            fetch(step)
        return take, lambda step: fetch(step + (stages - 1))

    return start


def summed_products(
    start: Any, steps: Any, origins: Any, zeros: cb.matrix.Matrix, tf32: bool = False
) -> cb.matrix.Matrix:
    """In a kernel, the sum of the products of the pairs of tiles from a `stream`."""
    take, advance = start(steps, origins)
    total = zeros
    for step in range(steps):
        left, right = take(step)
        if cb.target().capabilities.tensor_core_types and left.dtype in (cb.f8e4m3fn, cb.f8e5m2):
            # Tensor cores keep fewer bits than f32 has when they sum products of 8-bit floats.
            total += cb.matrix.mma(left, right, zeros)
        else:
            total = cb.matrix.mma(left, right, total, tf32)
        advance(step)
    return total


def has_aligned_lines(x: Array, axis: int) -> bool:
    """Whether `axis` is contiguous, and all other strides are multiples of `ALIGNMENT`."""
    width, strides = ALIGNMENT // x.dtype.itemsize, list(x.strides)
    return strides.pop(axis) == 1 and all(each >= 0 and each % width == 0 for each in strides)


def aligned_scratch(like: Any, shape: Shape, dtype: np.dtype[Any]) -> Array:
    """Scratch whose rows are aligned. Long rows are aligned to cache lines."""
    multiple = ALIGNMENT * (8 if shape[-1] > 512 else 1) // dtype.itemsize
    whole = scratch(like, (*shape[:-1], ceil_div(shape[-1], multiple) * multiple), dtype)
    rows: Array = whole[..., : shape[-1]]
    return rows


def swapped(x: Array) -> Array:
    """A view with the last two axes exchanged."""
    return x.transpose(*range(x.ndim - 2), -1, -2)
