"""Operations that normalise each row: `softmax`, `layer_norm` and `rms_norm`."""

from __future__ import annotations

import functools
import math
import numbers
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

import cubelet as cb
from cubelet.ops._arrays import (
    LEAST_TUNED,
    Array,
    Result,
    Shape,
    as_dtype,
    densely,
    is_dense,
    is_float,
    is_worth_tuning,
    merged_axes,
    normal_axis,
    reshaped,
    signature,
    view,
)
from cubelet.ops._hardware import ROW_LOADS, hardware_of
from cubelet.ops._keywords import also_takes
from cubelet.ops._rows import own_row, row_layout
from cubelet.ops._standardising import standardise
from cubelet.ops._teams import in_groups

_MOST_PLANS = 1024
_SHORTEST_PLANNED = 32


@also_takes(input="x", axis="dim")
def softmax(x: Any, dim: int = -1, *, dtype: Any = None, out: Any = None) -> Any:
    """`exp(x)` over its sum along the axis `dim`, in the dtype of `x` unless `dtype` says."""
    key = _key(x, dim, dtype) if out is None and type(dim) is int and dtype is None else None
    if found := _plans.get(key):
        return found.run(x)
    source = view(x)
    dtype = source.dtype if dtype is None else as_dtype(dtype)
    if not is_float(dtype):
        raise cb.LaunchError(f"softmax gives floats, not {dtype}. Pass dtype=cb.f32.")
    axis = normal_axis(dim, source.ndim or 1, "dim")
    device = cb.device_for(x=source)
    hardware = hardware_of(device)
    is_rough = hardware.approximates_exp and dtype.itemsize <= 2
    kernel = _variant(_softmax, "softmax" not in hardware.unchecked, is_rough)
    if key and axis == source.ndim - 1 and _is_plain(source):
        return _new_plan(key, kernel, device, source).run(x)
    result = Result(x, source.shape, dtype, out, [source], in_place=True)
    if source.size:
        arrays = [each if each.ndim else each.reshape(1) for each in (source, result.array)]
        if axis != (rank := arrays[0].ndim) - 1:
            arrays = [each.transpose(*range(axis), *range(axis + 1, rank), axis) for each in arrays]
        _run(kernel, device, *arrays)
    return result.finish()


@also_takes(input="x")
def layer_norm(
    x: Any,
    normalized_shape: int | Sequence[int],
    weight: Any = None,
    bias: Any = None,
    eps: float = 1e-5,
    *,
    out: Any = None,
) -> Any:
    """`(x - mean) / sqrt(variance + eps) * weight + bias`, over the last axes of this shape."""
    return _norm(x, normalized_shape, weight, bias, eps, out, centres=True)


@also_takes(input="x")
def rms_norm(
    x: Any,
    normalized_shape: int | Sequence[int],
    weight: Any = None,
    eps: float | None = None,
    *,
    out: Any = None,
) -> Any:
    """`x / sqrt(mean(x * x) + eps) * weight`, over the last axes of this shape.

    By default `eps` is the epsilon of f32, or of f64 if `x` is that.
    """
    return _norm(x, normalized_shape, weight, None, eps, out, centres=False)


def _norm(x: Any, tail: Any, weight: Any, bias: Any, eps: Any, out: Any, centres: bool) -> Any:
    if type(tail) is int:
        tail = (tail,)
    else:
        tail = tuple(tail) if isinstance(tail, tuple | list) else (tail,)
        if any(getattr(each, "ndim", 0) for each in tail):
            raise cb.LaunchError(
                "normalized_shape must be lengths, as in x.shape[-1]. weight is next."
            )
    key = None
    if out is None and (eps is None or type(eps) is float):
        parameters = [() if each is None else signature(each) for each in (weight, bias)]
        if None not in parameters and len(tail) == 1 and type(tail[0]) is int:
            key = _key(x, tail, eps, centres, *parameters)
    if found := _plans.get(key):
        return found.run(x, weight, bias)
    source = view(x)
    shape, dtype = source.shape, source.dtype
    if not is_float(dtype):
        raise cb.LaunchError(f"x must hold floats to be normalised, not {dtype}. Convert it.")
    if not tail or tail != shape[-len(tail) :]:
        raise cb.LaunchError(
            f"normalized_shape must be the last lengths of x's shape, {shape}, not {tail}."
        )
    if eps is None and not centres:
        eps = 2.0**-52 if dtype.itemsize == 8 else 2.0**-23
    if not isinstance(eps, float | numbers.Real):
        raise cb.LaunchError(f"eps must be a number, not {eps!r}.")
    scales, shifts = _parameter(weight, "weight", tail), _parameter(bias, "bias", tail)
    device = cb.device_for(x=source, weight=scales, bias=shifts)
    kernel = _variant(_normalise, "norm" not in hardware_of(device).unchecked, False)
    if (
        key
        and _is_plain(source)
        and all(each is None or is_dense(each) for each in (scales, shifts))
    ):
        return _new_plan(key, kernel, device, source, float(eps), centres).run(x, weight, bias)
    is_flat = len(tail) == 1
    inputs = [source, scales, shifts]
    result = Result(x, shape, dtype, out, inputs, dense=not is_flat, in_place=True)
    if source.size:
        target = result.array
        if not is_flat:
            flat = (*shape[: -len(tail)], math.prod(shape[-len(tail) :]))
            source, target = reshaped(x, source, flat), target.reshape(flat)
        lines = [None if each is None else densely(x, each).reshape(-1) for each in inputs[1:]]
        _run(kernel, device, source, target, *lines, float(eps), centres)
    return result.finish()


class _Plan(NamedTuple):
    """The launch of an earlier call. For a small call the checks take longer than the kernel."""

    launch: cb.Launch
    shape: Shape
    dtype: Any
    constants: tuple[Any, ...]

    def run(self, x: Any, *parameters: Any) -> Any:
        out = cb.empty_like(x, self.dtype, shape=self.shape)
        self.launch(x, out, *parameters, *self.constants)
        return out


_plans: dict[object, _Plan] = {}


def _key(x: Any, *others: object) -> object:
    if (found := signature(x)) is None:
        return None
    try:
        # Without arrays the answer is that for the host's memory, and it comes sooner.
        device = cb.device_for() if type(x) is np.ndarray else cb.device_for(x)
        return found, device.name, others
    except cb.LaunchError:  # the full checks give a better message
        return None


def _is_plain(x: Array) -> bool:
    """Whether `x` can go to the kernel as it is, with no tuning."""
    is_small = x.ndim > 1 and 0 < x.size < LEAST_TUNED
    return is_small and x.shape[-1] >= _SHORTEST_PLANNED and is_dense(x)


def _new_plan(key: object, kernel: cb.Kernel, device: cb.Device, x: Array, *scalars: Any) -> _Plan:
    count, dim, *constants = row_layout(device, x.shape, (1, 1), x.dtype, ROW_LOADS[0])
    if len(_plans) >= _MOST_PLANS:
        _plans.clear()
    _plans[key] = found = _Plan(kernel[count, dim], x.shape, x.dtype, (*scalars, *constants))
    return found


def _parameter(given: Any, name: str, shape: Shape) -> Array | None:
    if given is None:
        return None
    array = view(given, name)
    if array.shape != shape:
        raise cb.LaunchError(f"{name} must have normalized_shape, {shape}, not {array.shape}.")
    return array


def _as_rows(x: Array, out: Array) -> tuple[Array, Array]:
    if x.ndim == 2:
        return x, out
    rows = merged_axes(x.shape[:-1], x.strides[:-1], out.strides[:-1])[0] or (1,)
    return x.reshape(*rows, x.shape[-1]), out.reshape(*rows, x.shape[-1])


def _run(kernel: Any, device: cb.Device, x: Array, out: Array, *others: Any) -> None:
    if is_worth_tuning(device, x):
        _tuned_rows(kernel, device, *_as_rows(x, out), *others)
    else:
        _rows(kernel, device, *_as_rows(x, out), *others, each=ROW_LOADS[0])


def _rows(kernel: Any, device: Any, x: Array, out: Array, *others: Any, each: int) -> None:
    steps = x.strides[-1], out.strides[-1]
    count, dim, *constants = row_layout(device, x.shape, steps, x.dtype, each)
    kernel[count, dim](x, out, *others, *constants)


_tuned_rows = cb.autotune(each=ROW_LOADS, on_demand=True)(_rows)


@cb.kernel
def _softmax(
    x: Any, out: Any, width: cb.Const[int], held: cb.Const[int], is_full: cb.Const[bool]
) -> None:
    row = own_row(x, out, width, held, is_full)
    capabilities = cb.target().capabilities
    # Each is one instruction on its target. If `max` drops a NaN, the sum still meets it.
    greater = cb.maximum if capabilities.has_ptx else max
    peak = row.reduce(lambda value: value, greater, -math.inf)
    # On a CPU, storing the exponentials costs less than computing them twice.
    keeps = capabilities.units_are_lanes and out.dtype == row.dtype
    scale = 1 / row.reduce(lambda value: cb.exp(value - peak), operator.add, 0.0, keeps)
    if keeps:
        row.write(lambda _, index: row.out[index] * scale)
    else:
        row.write(lambda value, _: cb.exp(value - peak) * scale)


@cb.kernel
def _normalise(
    x: Any,
    out: Any,
    weight: Any,
    bias: Any,
    eps: float,
    centres: cb.Const[bool],
    width: cb.Const[int],
    held: cb.Const[int],
    is_full: cb.Const[bool],
) -> None:
    row = own_row(x, out, width, held, is_full)

    def normalised(value: Any, index: Any) -> Any:
        if weight is not None:
            value *= row.dtype(in_groups(weight, width)[index])
        return value if bias is None else value + row.dtype(in_groups(bias, width)[index])

    standardise(row, row.dtype(x.shape[-1]), row.dtype(eps), centres, normalised)


@functools.cache
def _variant(kernel: cb.Kernel, checked: bool, fast_math: bool) -> cb.Kernel:
    return kernel.with_options(checked=checked, fast_math=fast_math)
