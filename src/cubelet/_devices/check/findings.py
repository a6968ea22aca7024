"""Words what the interpreter finds. A launch raises the first."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple, NoReturn

from cubelet._devices.check.units import Launch
from cubelet._errors import KernelError
from cubelet._ir import ops
from cubelet._ir.nodes import Op, Space
from cubelet._ir.reports import name_unit


class Stop(Exception):
    """The launch cannot go on."""


class Access(NamedTuple):
    op: Op
    unit: int


class Element(NamedTuple):
    name: str
    indices: tuple[int, ...]
    shape: tuple[int, ...]

    def __str__(self) -> str:
        return f"{self.name}[{', '.join(map(str, self.indices)) or '()'}]"


class Findings:
    def __init__(self, launch: Launch) -> None:
        self.launch = launch
        self.first: KernelError | None = None

    def _who(self, unit: int) -> str:
        return name_unit(*self.launch.identify(unit))

    def _error(
        self, kind: str, message: str, at: Access, element: Element | None = None
    ) -> KernelError:
        unit, cube = self.launch.identify(at.unit)
        index, shape = element[1:] if element else (None, None)
        return KernelError(
            message, at.op.location, kind=kind, unit=unit, cube=cube, index=index, shape=shape
        )

    def fault(self, at: Access, values: Sequence[Any]) -> None:
        error = at.op.detail.error(values, at.op.location, *self.launch.identify(at.unit))
        self.first = self.first or error

    def uninitialized(self, at: Access, element: Element) -> None:
        message = (
            f"{self._who(at.unit)} reads {element} before anything is stored there. Shared memory "
            "starts undefined: fill it, then call cb.sync_cube()."
        )
        self.first = self.first or self._error("uninitialized", message, at, element)

    def race(self, earlier: Access, later: Access, element: Element) -> None:
        size = self.launch.cube_size
        if self.launch.cube_dim is None:
            remedy = (
                "Units run in any order under `.over`: write to another array, or use cb.atomic."
            )
        elif earlier.unit // size != later.unit // size:
            remedy = "No barrier spans cubes: use cb.atomic, cb.fence() or a second launch."
        elif earlier.op.location == later.op.location and later.op.code is ops.store:
            remedy = "Let one unit write each element, or use cb.atomic."
        else:
            remedy = "Call cb.sync_cube() between the two."
        memory = "shared memory, " if later.op.detail.space is Space.SHARED else ""
        message = (
            f"race on {memory}{element}: {self._act(earlier)}, and {self._act(later)}, "
            f"with nothing to order them. {remedy}"
        )
        if earlier.op.location and earlier.op.location != later.op.location:
            message += f"\n{earlier.op.location.render()}"
        error = self._error("race", message, later, element)
        error.other = self._error("race", self._act(earlier), earlier)
        self.first = self.first or error

    def _act(self, access: Access) -> str:
        op = access.op
        verbs = {
            ops.load: "reads it",
            ops.store: "writes it",
            ops.atomic_load: "loads it atomically",
        }
        line = f" at line {op.location.line}" if op.location else ""
        return f"{self._who(access.unit)} {verbs.get(op.code, 'changes it atomically')}{line}"

    def divergent(self, at: Access, absent: int) -> NoReturn:
        group = "plane" if at.op.code is ops.sync_plane else "cube"
        message = (
            f"{self._who(at.unit)} waits at this barrier, but {self._who(absent)} does not "
            f"reach it. Every unit of the {group} must, unless it has already returned: move the "
            "barrier out of the branch or loop in which they differ."
        )
        self._stop(self._error("barrier", message, at))

    def deadlock(self, at: Access) -> NoReturn:
        message = (
            f"deadlock: {self._who(at.unit)} repeats this loop for ever, with nothing changing. "
            "Units of a cube may wait for each other only at barriers, and a cube only for one "
            "that has started."
        )
        self._stop(self._error("barrier", message, at))

    def _stop(self, error: KernelError) -> NoReturn:
        self.first = self.first or error
        raise Stop
