"""The exceptions, and the source locations they point at."""

from __future__ import annotations

import itertools
import sys
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Location:
    """A span of one line of the user's source, and the call that was inlined to reach it."""

    file: str
    line: int
    function: str
    text: str = ""
    start: int = 0  # in characters of `text`
    end: int = 0
    caller: Location | None = None

    def chain(self) -> Iterator[Location]:
        """This location, then its callers out to the kernel."""
        location: Location | None = self
        while location is not None:
            yield location
            location = location.caller

    def render(self) -> str:
        """The chain of helpers as Python shows a traceback: outermost first, with carets."""
        lines = []
        outermost_first = reversed(list(self.chain()))
        for _, run in itertools.groupby(outermost_first, lambda at: (at.file, at.line, at.start)):
            location, *repeats = run
            source = cell_name(location.file) or f'File "{location.file}"'
            lines.append(f"  {source}, line {location.line}, in {location.function}")
            text = location.text.rstrip()
            if text:
                indent = len(text) - len(text.lstrip())
                before = _width(text[indent : location.start])
                carets = max(1, _width(text[location.start : location.end]))
                lines.append("    " + text[indent:].replace("\t", " "))
                lines.append("    " + " " * before + "^" * carets)
            if repeats:
                lines.append(f"  [{len(repeats) + 1} nested calls are at this place]")
        return "\n".join(lines)


def cell_name(file: str) -> str | None:
    """IPython's name for the cell that it keeps as `file`, such as `Cell In[3]`."""
    ipython = sys.modules.get("IPython")
    shell = ipython and ipython.get_ipython()
    name = (
        shell
        and hasattr(shell.compile, "format_code_name")
        and shell.compile.format_code_name(file)
    )
    return " ".join(name) if name else None


def _width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in text)


class Error(Exception):
    """The base of every exception that Cubelet raises."""

    __module__ = "cubelet"


class _SourceError(Error):
    def __init__(self, message: str, location: Location | None = None) -> None:
        super().__init__(message)
        self.message = message
        """What went wrong, without the place."""
        self._location = location

    @property
    def file(self) -> str | None:
        """The file at fault."""
        return self._location.file if self._location else None

    @property
    def line(self) -> int | None:
        """The line at fault, from 1."""
        return self._location.line if self._location else None

    def __str__(self) -> str:
        return f"{self.message}\n{self._location.render()}" if self._location else self.message


class CompileError(_SourceError):
    """The kernel is not valid, or the device lacks a feature that it needs."""

    __module__ = "cubelet"


class LaunchError(Error):
    """An argument, a shape, a limit or a missing device stopped a launch. Nothing ran."""

    __module__ = "cubelet"


class KernelError(_SourceError):
    """A fault while a kernel ran.

    `kind` names the fault. `unit` is the unit's index under `.over`, and otherwise its
    `(x, y, z)` within the cube at `cube`. A `"bounds"` fault also has `index` and `shape`. A
    `"race"` has those too, and `other`, which gives the file, line and unit of the other access.
    """

    __module__ = "cubelet"

    def __init__(
        self,
        message: str,
        location: Location | None = None,
        *,
        kind: str = "",
        unit: tuple[int, ...] = (),
        cube: tuple[int, ...] | None = None,
        index: tuple[int, ...] | None = None,
        shape: tuple[int, ...] | None = None,
    ) -> None:
        super().__init__(message, location)
        self.kind = kind
        """The fault's name, such as `"bounds"` or `"race"`."""
        self.unit = unit
        """The unit's index under `.over`, and otherwise its `(x, y, z)` in its cube."""
        self.cube = cube
        """The cube's `(x, y, z)`, or None under `.over`."""
        self.index = index
        """The index of the access at fault, if there is one."""
        self.shape = shape
        """The shape of the array that `index` is for."""
        self.other: KernelError | None = None
        """For a race, the other access."""
