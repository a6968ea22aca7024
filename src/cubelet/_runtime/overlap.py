"""Which of a launch's arrays may share memory."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from cubelet._devices.view import View


def groups(views: Sequence[View], written: Iterable[int]) -> tuple[int, ...] | None:
    """A number for each array, equal for those whose bytes may meet. None if none do.

    Overlap matters only with an array that is written, so two inputs are left apart. A group's
    number is the position of its first array.
    """
    numbers = None
    for position in written:
        view = views[position]
        low, high = view.address + view.layout.low, view.address + view.layout.high
        for other_position, other in enumerate(views):
            if (
                other_position != position
                and other.address + other.layout.low < high
                and low < other.address + other.layout.high
                and view.layout.size
                and other.layout.size
            ):
                numbers = numbers or tuple(range(len(views)))
                kept, merged = sorted((numbers[position], numbers[other_position]))
                numbers = tuple(kept if number == merged else number for number in numbers)
    return numbers
