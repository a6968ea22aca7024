"""The messages of `print` and the faults of `require`.

Text never leaves the host. A device sends only the values of the fields, and the host formats them.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from cubelet._errors import KernelError, Location
from cubelet._records import dataclass


@dataclass(frozen=True, slots=True)
class Field:
    """A placeholder for the next operand in a message, with its format specification."""

    specification: str = ""


@dataclass(frozen=True, slots=True)
class Message:
    parts: tuple[str | Field, ...]

    def template(self) -> str:
        return "".join(part if isinstance(part, str) else "{}" for part in self.parts)

    def render(self, values: Sequence[Any]) -> str:
        """The text, given a NumPy scalar for each field."""
        remaining = iter(values)
        return "".join(
            part if isinstance(part, str) else _format(next(remaining), part.specification)
            for part in self.parts
        )


def _format(value: Any, specification: str) -> str:
    return format(value.item(), specification) if specification else str(value)


def name_unit(unit: tuple[int, ...], cube: tuple[int, ...] | None) -> str:
    name = f"unit {unit[0] if len(unit) == 1 else unit}"
    return name if cube is None else f"{name} of cube {cube}"


@dataclass(frozen=True, slots=True)
class Fault:
    kind: str
    message: Message
    rank: int = 0
    """For an index out of bounds, the fields are this many indices and then as many lengths."""
    remedy: str = ""

    def error(
        self,
        values: Sequence[Any],
        location: Location | None,
        unit: tuple[int, ...],
        cube: tuple[int, ...] | None,
    ) -> KernelError:
        text = f"{self.message.render(values)}, in {name_unit(unit, cube)}"
        numbers = tuple(int(value) for value in values[: 2 * self.rank])
        return KernelError(
            f"{text}. {self.remedy}" if self.remedy else text,
            location,
            kind=self.kind,
            unit=unit,
            cube=cube,
            index=numbers[: self.rank] or None,
            shape=numbers[self.rank :] or None,
        )
