"""A block of an array, seen as a matrix: its last axis is the columns, and the rest the rows."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from cubelet._lang import internal


class Window(NamedTuple):
    array: Any
    at: tuple[Any, ...]
    """The index of its first element, which need not be in the array."""
    shape: tuple[int, ...]
    """One length for each axis of the array."""

    def row(self, number: Any) -> tuple[Any, ...]:
        """The indices on all axes but the last."""
        outer = self.shape[:-1]
        return tuple(self.at[k] + _digit(number, outer, k) for k in range(len(outer)))

    def has_row(self, indices: tuple[Any, ...]) -> Any:
        is_inside = True
        for index, length in zip(indices, self.array.shape[:-1], strict=True):
            is_inside &= (index >= 0) & (index < length)
        return is_inside

    def has_column(self, index: Any) -> Any:
        return (index >= 0) & (index < self.array.shape[-1])

    def is_whole(self) -> Any:
        is_inside = True
        for start, count, length in zip(self.at, self.shape, self.array.shape, strict=True):
            is_inside &= (start >= 0) & (start <= length - count)
        return is_inside


def _digit(number: Any, lengths: tuple[int, ...], axis: int) -> Any:
    if lengths[axis] == 1:
        return 0
    whole = number // math.prod(lengths[axis + 1 :])
    return whole % lengths[axis] if math.prod(lengths[:axis]) > 1 else whole


def flattened(shape: tuple[int, ...]) -> tuple[int, int]:
    return math.prod(shape[:-1]), shape[-1]


def check_shape(shape: Any, what: str) -> None:
    if not isinstance(shape, tuple) or len(shape) == 0:
        internal.refuse(f"{what} must be a tuple of ints, not {internal.describe(shape)}.")
    for length in shape:
        if not internal.is_constant(length):
            internal.refuse(
                f"{what} must be known when compiling. Pass its lengths as cb.Const[int]."
            )
        if not isinstance(length, int) or length < 1:
            internal.refuse(f"{what} must hold positive ints, not {internal.describe(length)}.")


def padded(array: Any, shape: tuple[int, ...], what: str) -> tuple[int, ...]:
    """A block's shape with a length for each axis of the array."""
    if not internal.is_array(array) or array.ndim == 0:
        internal.refuse(f"{what} needs an array of scalars, not {internal.describe(array)}.")
    extra = len(shape) - array.ndim
    if extra > 0 and math.prod(shape[:extra]) > 1:
        internal.refuse(f"{what} cannot take a block of {shape} from {internal.describe(array)}.")
    return shape[extra:] if extra >= 0 else (1,) * -extra + shape


def origin(at: Any, rank: int, what: str) -> tuple[Any, ...]:
    if at is None:
        return (0,) * rank
    indices = at if isinstance(at, tuple) else (at,)
    if len(indices) != rank:
        internal.refuse(f"{what} needs {rank} indices, one for each axis, not {len(indices)}.")
    for index in indices:
        if not isinstance(index, int):
            internal.refuse(f"{what} needs integer indices, not {internal.describe(index)}.")
    # An index too wide for i32 must stay outside the array, and not wrap into it.
    return tuple(int(index) if int(index) == index else -(2**30) for index in indices)
