"""The methods of `cb.Array` that give the same memory another shape."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Sequence
from typing import Any, Self

from cubelet._devices.view import ArrayLayout, View, dense_strides, layout
from cubelet._errors import LaunchError


class Reshaping:
    __slots__ = ()
    _view: View
    _layout: ArrayLayout

    @property
    def T(self) -> Self:
        """A view with the axes reversed."""
        return self.transpose()

    def transpose(self, *axes: int | Sequence[int]) -> Self:
        """A view with the axes in this order, or reversed if none is given."""
        return self._laid_out(_transposed(self._layout, _integers(axes)))

    def reshape(self, *shape: int | Sequence[int]) -> Self:
        """A view of the elements in C order. One length may be -1. It raises rather than copy."""
        old, wanted = self._layout, _integers(shape)
        if (new := _reshaped(old, wanted)) is None:
            raise LaunchError(
                f"An array of shape {old.shape} with these strides has no view of shape "
                f"{wanted}. Copy it first, with cubelet.ops.contiguous."
            )
        return self._laid_out(new)

    def can_reshape(self, *shape: int | Sequence[int]) -> bool:
        """Whether the strides let `reshape` give a view. A shape of another size is an error."""
        return _reshaped(self._layout, _integers(shape)) is not None

    def broadcast_to(self, shape: int | Sequence[int]) -> Self:
        """A view that repeats elements by NumPy's rules, and is read-only if it does."""
        old = self._layout
        new = _broadcast(old, _integers((shape,)))
        return self._laid_out(new, writable=new.size <= old.size)

    def _laid_out(self, new: ArrayLayout, writable: bool = True) -> Self:
        if new is self._layout:
            return self
        old = self._view
        writable &= old.writable
        return self._viewing(
            View(old.device, old.address, new, writable, old.owner, old.stream, old.borrowed)
        )

    def _viewing(self, view: View) -> Self:
        raise NotImplementedError


def _integers(given: tuple[Any, ...]) -> tuple[int, ...]:
    items = given[0] if len(given) == 1 and isinstance(given[0], tuple | list) else given
    try:
        return tuple(map(operator.index, items))
    except TypeError:
        raise LaunchError(f"Lengths and axes must be integers, not {items!r}.") from None


@functools.lru_cache(maxsize=1024)
def _transposed(old: ArrayLayout, axes: tuple[int, ...]) -> ArrayLayout:
    rank = len(old.shape)
    order = [axis + rank if axis < 0 else axis for axis in axes] or list(range(rank))[::-1]
    if sorted(order) != list(range(rank)):
        raise LaunchError(f"transpose needs each of the array's {rank} axes once, not {axes}.")
    shape, strides = (tuple(each[axis] for axis in order) for each in (old.shape, old.strides))
    return layout(old.element, shape, strides)


@functools.lru_cache(maxsize=1024)
def _reshaped(old: ArrayLayout, wanted: tuple[int, ...]) -> ArrayLayout | None:
    """The layout of the same elements in another shape, or None if that would take a copy."""
    shape = wanted
    if wanted.count(-1) == 1 and (known := -math.prod(wanted)) > 0:
        shape = tuple(old.size // known if length == -1 else length for length in wanted)
    if math.prod(shape) != old.size or min(shape, default=0) < 0:
        raise LaunchError(f"An array of shape {old.shape} cannot be reshaped to {wanted}.")
    if old.size <= 1:
        return layout(old.element, shape, dense_strides(old.element, shape))
    axes = [axis for axis in zip(old.shape, old.strides, strict=True) if axis[0] != 1]
    strides: list[int] = []
    left, stride = axes.pop()  # the evenly spaced elements that new axes have yet to cover
    for length in reversed(shape):
        if left == 1 and axes and length != 1:
            left, stride = axes.pop()
        while left % length:
            outer_length, outer_stride = axes.pop()
            if outer_stride != left * stride:
                return None
            left *= outer_length
        # An axis of length 1 must not be mistaken for the contiguous axis.
        is_spare = length == 1 and strides and stride == old.element.size
        strides.append(0 if is_spare else stride)
        left, stride = left // length, stride * length
    return layout(old.element, shape, tuple(reversed(strides)))


@functools.lru_cache(maxsize=1024)
def _broadcast(old: ArrayLayout, shape: tuple[int, ...]) -> ArrayLayout:
    added = len(shape) - len(old.shape)
    axes = list(zip(old.shape, old.strides, shape[max(added, 0) :], strict=False))
    if added < 0 or min(shape, default=0) < 0 or any(n not in (1, new) for n, _, new in axes):
        raise LaunchError(f"An array of shape {old.shape} cannot be broadcast to {shape}.")
    kept = (stride if length == new else 0 for length, stride, new in axes)
    return layout(old.element, shape, (*(0,) * added, *kept))
