"""The compiler's own `dataclass` must behave as the standard one does."""

import dataclasses

import pytest

from cubelet import _records


def observe(decorator, **options):
    @decorator(**options)
    class Point:
        x: float
        note: str = dataclasses.field(default="", compare=False, repr=False)

    @decorator(**options)
    class Other(Point):
        pass

    first = Point(1.0, "first")
    pairs = (first, Point(1.0)), (first, Point(2.0)), (first, Other(1.0))
    size = len({each for pair in pairs for each in pair}) if Point.__hash__ else None
    changed = dataclasses.replace(first, x=3.0)
    return [a == b for a, b in pairs], size, repr(changed), changed.note, Point.__match_args__


@pytest.mark.parametrize("frozen", [False, True])
@pytest.mark.parametrize("eq", [False, True])
@pytest.mark.parametrize("slots", [False, True])
def test_records_match_dataclasses(frozen, eq, slots):
    options = {"frozen": frozen, "eq": eq, "slots": slots}
    assert observe(_records.dataclass, **options) == observe(dataclasses.dataclass, **options)
