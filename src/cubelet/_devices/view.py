"""Describes where an array's elements are in memory, for every library and device."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cubelet._devices.current_stream import default_stream
from cubelet._ir.types import Type
from cubelet._records import dataclass
from cubelet._target import OFFSET_MARGIN

HOST = "cpu"
"""The device that holds NumPy's arrays, and runs a launch when nothing says otherwise."""
MAX_ALIGNMENT = 16
SAFE_REACH = 2**31 - OFFSET_MARGIN - 1
"""The largest `reach` at which an array's size has no effect on the generated code."""

_nothing = np.zeros(1024, np.uint8)
EMPTY_ADDRESS = -(-_nothing.ctypes.data // 64) * 64
"""The address that is passed for any empty array. It is aligned, and readable on the host."""


@dataclass(frozen=True, eq=False, slots=True)
class ArrayLayout:
    """A shape and its strides, with derived facts that every launch needs."""

    element: Type
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    """In bytes."""
    size: int
    low: int
    high: int
    """The elements lie in the bytes from `low` up to `high`, counted from the address."""
    step: int
    """The bytes in one unit of stride: the element's size, or 1 if a stride is not a multiple."""
    unit_axis: int | None
    """The last axis whose elements are adjacent, if any."""
    stride_bits: int
    """The `or` of all strides but the unit axis's, whose low bits tell their alignment."""
    slots: tuple[int, ...]
    """The lengths, then the strides in steps."""
    reach: int
    """The largest number that indexing the array needs an `int` to hold."""

    @property
    def is_contiguous(self) -> bool:
        dense = dense_strides(self.element, self.shape)
        axes = zip(self.shape, self.strides, dense, strict=True)
        return all(length == 1 or stride == wanted for length, stride, wanted in axes)

    @property
    def has_negative_stride(self) -> bool:
        return min(self.strides, default=0) < 0


@functools.lru_cache(maxsize=1024)
def layout(element: Type, shape: tuple[int, ...], strides: tuple[int, ...]) -> ArrayLayout:
    shape, size, width = tuple(shape), math.prod(shape), element.size
    ends = [(length - 1) * stride for length, stride in zip(shape, strides, strict=True)]
    low = sum(end for end in ends if end < 0) if size else 0
    high = sum(end for end in ends if end > 0) + width if size else 0
    step = 1 if any(stride % width for stride in strides) else width
    unit_axes = [axis for axis, stride in enumerate(strides) if stride == width == step]
    is_near_wrapping = SAFE_REACH < (high - low) // step < 2**31
    unit_axis = None if is_near_wrapping else max(unit_axes, default=None)
    stride_bits = 0
    for axis, stride in enumerate(strides):
        if axis != unit_axis:
            stride_bits |= stride
    slots = (*shape, *(stride // step for stride in strides))
    reach = max(size, (high - low) // step, *map(abs, slots))
    return ArrayLayout(
        element, shape, strides, size, low, high, step, unit_axis, stride_bits, slots, reach
    )


def dense_strides(element: Type, shape: tuple[int, ...]) -> tuple[int, ...]:
    """The strides of an array in C order."""
    return tuple(element.size * math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


@dataclass(eq=False, slots=True)
class View:
    """An array of any library, as a launch sees it."""

    device: str
    address: int
    layout: ArrayLayout
    writable: bool
    owner: object
    """Keeps the memory alive."""
    stream: Callable[[int], int] = default_stream
    """Given a GPU's ordinal, the stream on which the owner's library now queues its work."""
    borrowed: bool = False
    """Whether the owner may reuse the memory without waiting for that stream."""

    def as_numpy(self, dtype: np.dtype[Any] | None = None) -> NDArray[Any]:
        """A NumPy array at the same address. Only one of host memory may be read or written."""
        return np.asarray(_Interface(self)).view(dtype or self.layout.element.dtype)


class _Interface:
    def __init__(self, view: View) -> None:
        self.owner = view.owner
        # NumPy 2.1.0 crashes on a void type with no `descr`, so the elements go as integers.
        self.__array_interface__ = {
            "version": 3,
            "data": (view.address if view.layout.size else EMPTY_ADDRESS, not view.writable),
            "shape": view.layout.shape,
            "strides": view.layout.strides,
            "typestr": f"=u{view.layout.element.size}",
        }
