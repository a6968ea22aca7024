"""`matmul`, and its main kernel, in which each cube computes tiles of the result."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

import cubelet as cb
from cubelet import ops
from cubelet.ops import _split_k, _tiling
from cubelet.ops._arrays import (
    Array,
    Result,
    as_dtype,
    ceil_div,
    is_array,
    is_float,
    unravel,
    view,
)
from cubelet.ops._epilogues import Epilogue, batch_of
from cubelet.ops._hardware import Tiling, hardware_of
from cubelet.ops._keywords import also_takes
from cubelet.ops._tiling import swapped

_FAMILIES = ({"int8", "uint8"}, {"float8_e4m3fn", "float8_e5m2"})
"""Sets of types that may be multiplied together."""
_BAND = 16
"""Tiles are visited column by column in bands of this many rows, so they share cached blocks."""
_WORTH_ALIGNING = 1 << 24
"""The multiplications from which copying an operand to align it pays."""
_WORTH_TRANSPOSING = 256
"""The uses of each element above which a CPU transposes an operand first."""


@also_takes(input="a", other="b")
def matmul(
    a: Any,
    b: Any,
    out: Any = None,
    *,
    epilogue: Callable[..., Any] | None = None,
    arguments: tuple[Any, ...] = (),
    dtype: Any = None,
    tf32: bool = False,
) -> Any:
    """`a @ b` by NumPy's rules for shapes, summed in at least 32 bits.

    Each element is `epilogue(total, row, column, *arguments)` if that is given, which is compiled
    into the kernel. The result's type is `dtype`, or that of `out`, or that of the operands, but
    f32 for floats under 16 bits and i32 for narrower integers. `tf32` lets tensor cores take f32
    operands, of which they keep 10 bits of fraction.
    """
    left, right = view(a, "a"), view(b, "b")
    device = cb.device_for(a=left, b=right)
    finish = Epilogue.checked(epilogue, arguments)
    result_type = _result_type(left, right, dtype, out, epilogue is not None)
    shape = _result_shape(left.shape, right.shape)
    result = Result(a, shape, result_type, out, [left, right, *finish.arrays()])
    target = result.array
    if target.size:
        if right.ndim == 1:
            right, target = right.reshape(len(right), 1), target.reshape(*target.shape, 1)
        if left.ndim == 1:
            left = left.reshape(1, len(left))
            target = target.reshape(*target.shape[:-1], 1, target.shape[-1])
        operands = _with_fewest_axes(left, right, target, finish)
        multiply, depth = functools.partial(_multiply, a, device, bool(tf32)), left.shape[-1]
        if (length := _split_k.part_length(device, left.dtype, operands[2], depth)) < depth:
            _split_k.multiply(a, *operands, length, multiply)
        else:
            multiply(*operands)
    return result.finish()


@functools.cache
def _usual_type(a: np.dtype[Any], b: np.dtype[Any]) -> np.dtype[Any]:
    """The result's type if nothing asks for another."""
    if a != b and {a.name, b.name} not in _FAMILIES:
        raise cb.LaunchError(f"a is {a} but b is {b}. Convert one to the other's type.")
    if not is_float(a) and a.kind not in "iu":
        raise cb.LaunchError(f"matmul takes floats and integers, not {a}. Convert the operands.")
    return as_dtype(a if is_float(a) and a.itemsize > 1 else _tiling.total_type(a))


def _result_type(a: Array, b: Array, dtype: Any, out: Any, has_epilogue: bool) -> np.dtype[Any]:
    usual = _usual_type(a.dtype, b.dtype)
    if dtype is None:
        if not is_array(out):
            return usual
        dtype = view(out, "out").dtype
    found = as_dtype(dtype)
    if is_float(a.dtype) and not is_float(found) and not has_epilogue:
        raise cb.LaunchError(
            f"A product of {a.dtype} cannot be stored as {found}. Round it in an epilogue."
        )
    return found


def _result_shape(a: tuple[int, ...], b: tuple[int, ...]) -> tuple[int, ...]:
    if not a or not b:
        raise cb.LaunchError(
            f"matmul needs an axis in each operand, but their shapes are {a}, {b}."
        )
    if a[-1] != (depth := b[-2:][0]):
        raise cb.LaunchError(
            f"Cannot multiply {a} by {b}: the inner lengths {a[-1]}, {depth} differ."
        )
    try:
        batch = a[:-2] if len(b) <= 2 else np.broadcast_shapes(a[:-2], b[:-2])
    except ValueError:
        raise cb.LaunchError(f"Cannot multiply {a} by {b}: the batches do not broadcast.") from None
    return (*batch, *a[-2:-1], *b[1:][-1:])


def _with_fewest_axes(
    a: Array, b: Array, out: Array, finish: Epilogue
) -> tuple[Array, Array, Array, Epilogue]:
    """Drop the batch axes that are not needed. An axis that is broadcast gets the length 1."""
    if out.ndim == 2:
        return a, b, out, finish
    if math.prod(b.shape[:-2]) == 1:
        rows, b = math.prod(out.shape[:-1]), b.reshape(b.shape[-2:])
        # One tall product has fewer partial tiles than a batch of short ones.
        tall_a, tall_out = (rows, a.shape[-1]), (rows, out.shape[-1])
        if a.can_reshape(tall_a) and out.can_reshape(tall_out):
            return a.reshape(tall_a), b, out.reshape(tall_out), finish.repeating(out.shape[-2])

    def compact(x: Array) -> Array:
        if x.ndim == 2:
            return x
        x = x.broadcast_to((*out.shape[:-2], *x.shape[-2:]))
        axes = zip(out.shape[:-2], x.strides, strict=False)
        kept: Array = x[tuple(0 if n == 1 else slice(None if step else 1) for n, step in axes)]
        return kept

    return compact(a), compact(b), compact(out), finish


def _multiply(
    like: Any, device: cb.Device, tf32: bool, a: Array, b: Array, out: Array, finish: Epilogue
) -> None:
    rows, columns = out.shape[-2:]
    hardware = hardware_of(device)
    if min(rows, columns) <= hardware.most_vector_rows or _tiling.is_wide_integer(a.dtype):
        if rows <= columns:
            ops._matrix_vector.multiply(device, a, b, out, finish)
        else:
            ops._matrix_vector.multiply(
                device, swapped(b), swapped(a), swapped(out), finish.transposed()
            )
        return
    if hardware.aligns_operands and out.size * a.shape[-1] >= _WORTH_ALIGNING:
        # Tensor cores transpose only 16-bit operands.
        needs_rows = a.dtype.itemsize != 2 and _tiling.uses_tensor_cores(device, a.dtype, tf32)
        a, b = _aligned(like, a, needs_rows), swapped(_aligned(like, swapped(b), needs_rows))
    elif device.capabilities.units_are_lanes:
        # Without a copy, each tile would gather its blocks again.
        a = _aligned(like, a, True) if a.strides[-1] != 1 and columns > _WORTH_TRANSPOSING else a
        b = _aligned(like, b, True) if b.strides[-1] != 1 and rows > _WORTH_TRANSPOSING else b
    _by_tiles(a, b, out, finish, tf32)


def _aligned(like: Any, x: Array, needs_rows: bool) -> Array:
    """`x` or a copy, with contiguous, aligned rows. Columns will do unless `needs_rows`."""
    if not needs_rows and abs(x.strides[-2]) < abs(x.strides[-1]):
        return swapped(_aligned(like, swapped(x), True))
    if _tiling.has_aligned_lines(x, -1):
        return x
    ops._copying.copy(x, padded := _tiling.aligned_scratch(like, x.shape, x.dtype))
    return padded


def _candidates(a: Array, b: Array, out: Array, finish: Epilogue, tf32: bool) -> Any:
    found = _tiling.tilings(cb.device_for(out), a.dtype, tf32, out.shape, a.shape[-1])
    return [{"tiling": each} for each in found]


@cb.autotune(_candidates, on_demand=True)
def _by_tiles(
    a: Array, b: Array, out: Array, finish: Epilogue, tf32: cb.Const[bool], *, tiling: Tiling
) -> None:
    device, (rows, columns) = cb.device_for(out), out.shape[-2:]
    tiles = ceil_div(rows, tiling.rows) * ceil_div(columns, tiling.columns)
    tiles *= math.prod(out.shape[:-2])
    cubes = _tiling.cubes_for(device, tiles, a.dtype, tf32)
    total = _tiling.total_type(a.dtype)
    _multiply_tiles[cubes, tiling.units](a, b, out, finish, tiling, total, tf32)


@cb.kernel
def _multiply_tiles(
    a: Any,
    b: Any,
    out: Any,
    finish: Epilogue,
    tiling: cb.Const[Tiling],
    total_type: cb.Const[Any],
    tf32: cb.Const[bool],
) -> None:
    rows, columns, depth, stages, _ = tiling
    height, width = out.shape[-2:]
    down, across = ceil_div(height, rows), ceil_div(width, columns)
    start = _tiling.stream(((a, (rows, depth)), (b, (depth, columns))), stages)

    def multiply(tile: Any) -> None:
        place = unravel(tile, (*out.shape[:-2], down * across))
        batch, (band, within) = place[:-1], divmod(place[-1], _BAND * across)
        column, row = divmod(within, max(min(down - band * _BAND, _BAND), 1))
        top, left = (band * _BAND + row) * rows, column * columns

        def origins(step: Any) -> Any:
            k = step * depth
            return (*batch_of(a, batch), top, k), (*batch_of(b, batch), k, left)

        def finished(total: Any, i: Any, j: Any) -> Any:
            is_inside = (top + i < height) & (left + j < width)
            return finish.apply(total, top + i, left + j, out.dtype) if is_inside else out.dtype(0)

        zeros = cb.matrix.fill((rows, columns), 0, total_type)
        total = _tiling.summed_products(start, ceil_div(a.shape[-1], depth), origins, zeros, tf32)
        if finish.function is not None:
            total = total.map(finished, *total.indices())
        total.store(out, (*batch, top, left))

    for tile in range(cb.CUBE_POS, down * across * math.prod(out.shape[:-2]), cb.CUBE_COUNT):
        multiply(tile)
