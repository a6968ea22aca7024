"""Says which lengths and strides of a tall shape, such as `(n, 3)`, a kernel is compiled for.

The launch table's step `short_axes` applies the same rule in native code.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

LONGEST_ROW = 32
"""The most elements in a shape's short last axes together, and the longest short stride."""
FEWEST_ROWS = 256
"""With fewer rows than this, another compilation would cost more than it could save."""


def short_positions(
    shape: Sequence[int], strides: Sequence[int], unit_axis: int | None, fewest_rows: int
) -> list[int]:
    """The positions in `(*shape, *strides)` of the short last axes, and of the strides over them.

    The first axis never counts as short. The shape of a launch is given without strides.
    """
    rank = len(shape)
    first, row = rank, 1
    while first > 1 and row * shape[first - 1] <= LONGEST_ROW:
        first -= 1
        row *= shape[first]
    if not rank or not row or math.prod(shape) < fewest_rows * row:
        return []
    return [*range(first, rank)] + [
        rank + axis
        for axis in range(first - 1, len(strides))
        if axis != unit_axis and abs(strides[axis]) <= LONGEST_ROW
    ]
