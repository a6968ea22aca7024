"""`histogram`."""

from __future__ import annotations

import builtins
import math
import operator
from typing import Any

import numpy as np

import cubelet as cb
from cubelet.ops import _reductions
from cubelet.ops._arrays import (
    Result,
    ceil_div,
    detached,
    is_float,
    reshaped,
    runner,
    scratch,
    view,
)
from cubelet.ops._copying import copy
from cubelet.ops._teams import in_groups, lanes, vector_width

_MOST_SHARED_BINS = 4096
_UNITS = 256


def histogram(
    x: Any, bins: int = 10, range: tuple[float, float] | None = None, *, out: Any = None
) -> tuple[Any, Any]:
    """The i64 counts of all elements in `bins` equal bins, and the `bins + 1` edges.

    A bin includes its lower edge, and the last also its upper one. Elements outside `range` are
    left out. By default that is from the least element to the greatest. `out` is for the counts.
    """
    source = view(x := detached(x))
    if isinstance(bins, bool) or getattr(bins, "shape", None) or not hasattr(bins, "__index__"):
        raise cb.LaunchError(f"bins must be the number of equal bins, not {type(bins).__name__}.")
    if not 0 < (bins := operator.index(bins)) < 2**31 - 1:
        raise cb.LaunchError(f"bins must be from 1 to {2**31 - 2:,}, not {bins}.")
    device = runner(x=source)
    has_f64 = device.kind != "webgpu" or "shader-f64" in device.features
    is_single = is_float(source.dtype) and source.dtype.itemsize < 8
    dtype = cb.f64 if has_f64 and not is_single else cb.f32
    limits: Any = _checked_range((0, 1) if range is None else range, dtype)
    counts, edges = Result(x, (bins,), cb.i64, out), Result(x, (bins + 1,), dtype)
    order = sorted(builtins.range(source.ndim), key=lambda axis: -abs(source.strides[axis]))
    line = reshaped(x, source.transpose(order), (source.size,))
    if is_found := range is None and source.size > 0:
        limits = [scratch(x, (), source.dtype) for _ in "lh"]
        _reductions.min(x, out=limits[0])
        _reductions.max(x, out=limits[1])
    totals = scratch(x, (bins,), cb.u32 if source.size < 2**32 else cb.i64)
    prepare = _wide_prepare if has_f64 else _prepare
    prepare.over(bins + 1)(*limits, edges.array, totals, is_found)
    width = vector_width(device, source.dtype) if line.strides == (1,) else 1
    width = min(width, 4)
    cubes = 256 if device.kind == "webgpu" else 8 * device.processors
    chunk = min(max(ceil_div(source.size, cubes * _UNITS * width), 16), 2**16) * _UNITS
    shared = 0 if bins > _MOST_SHARED_BINS else 256 if bins <= 256 else _MOST_SHARED_BINS
    units = 32 if device.kind == "cpu" else _UNITS
    _count[ceil_div(source.size, chunk * width), units](
        line, edges.array, totals, chunk, width, shared
    )
    copy(totals, counts.array)
    return counts.finish(), edges.finish()


def _checked_range(limits: Any, dtype: Any) -> tuple[float, float]:
    try:
        low, high = map(float, limits)
    except (TypeError, ValueError):
        raise cb.LaunchError(f"range must be two numbers, not {limits!r}.") from None
    if not -math.inf < low <= high < math.inf:
        raise cb.LaunchError(f"range must be finite, with its lower end first, not {limits!r}.")
    if max(-low, high, high - low) > float(np.finfo(dtype.dtype).max):
        raise cb.LaunchError(
            f"range must be narrow enough for edges of {dtype.__name__}, not {limits!r}."
        )
    return low, high


@cb.kernel(contract=False)
def _prepare(low: Any, high: Any, edges: Any, totals: Any, is_found: cb.Const[bool]) -> None:
    """Clears the totals, and rounds the edges as `np.linspace` does."""
    index, bins = cb.index(), len(totals)
    if is_found:
        low, high = edges.dtype(low[()]), edges.dtype(high[()])
    if low == high:
        low, high = low - 0.5, high + 0.5
    edges[index] = high if index == bins else index * ((high - low) / bins) + low
    if index < bins:
        totals[index] = 0
    else:
        assert cb.isfinite(low) and cb.isfinite(high), "x is not finite, so pass a range."
        assert cb.isfinite(high - low), "the span of x overflows, so pass a range."


_wide_prepare = _prepare.with_options(float_bits=64)


@cb.kernel
def _count(
    x: Any, edges: Any, totals: Any, chunk: int, width: cb.Const[int], shared: cb.Const[int]
) -> None:
    bins = len(totals)
    counts = totals
    if shared:
        counts = cb.shared(shared, cb.u32)
        for place in range(cb.UNIT_POS, bins, cb.CUBE_DIM):
            counts[place] = 0
        cb.sync_cube()
    low, high = edges[0], edges[bins]
    scale = bins / (high - low)

    def count(element: Any) -> None:
        value = edges.dtype(element)
        if low <= value <= high:
            place = min(int((value - low) * scale), bins - 1)
            # The edges decide, where rounding has put the estimate beside the bin.
            while value < edges[place]:
                place -= 1
            while place < bins - 1 and value >= edges[place + 1]:
                place += 1
            cb.atomic.add(counts, place, 1)

    groups, start = in_groups(x, width), cb.CUBE_POS * chunk
    for index in range(start + cb.UNIT_POS, start + min(chunk, len(groups) - start), cb.CUBE_DIM):
        for element in lanes(groups[index], width):
            count(element)
    if width > 1 and len(x) % width > cb.ABSOLUTE_POS:
        count(x[len(groups) * width + cb.ABSOLUTE_POS])
    if shared:
        cb.sync_cube()
        for place in range(cb.UNIT_POS, bins, cb.CUBE_DIM):
            if counts[place]:
                cb.atomic.add(totals, place, counts[place])
