"""Optimisation remarks: the source lines for which the compiler had to generate slow code."""

from __future__ import annotations

from dataclasses import dataclass

from cubelet._errors import cell_name
from cubelet._ir import machine, ops
from cubelet._ir.nodes import Flag, Kernel, Op, Space
from cubelet._ir.reports import Fault
from cubelet._passes.analysis.cost import usual_path
from cubelet._passes.analysis.counters import depends_on_data, find_counter
from cubelet._passes.analysis.uniformity import Uniformity


@dataclass(frozen=True, order=True, slots=True)
class Remark:
    """Why one line of a kernel is slower than it might be."""

    file: str
    """The file that holds the line."""
    line: int
    """The line, from 1."""
    kind: str
    """`"gather"`, `"spill"`, `"check"`, `"atomic"`, `"narrow"`, `"copy"` or `"product"`."""
    message: str
    """What the compiler had to do, and why."""

    def __str__(self) -> str:
        return f"{cell_name(self.file) or self.file}:{self.line}: {self.kind}: {self.message}"


def remarks(kernel: Kernel, is_ganged: bool) -> set[Remark]:
    """The remarks on the path that runs when nothing faults.

    Gathers are visible only after the `gang` stage, and the other kinds only before it.
    """
    return {
        Remark(op.location.file, op.location.line, *found)
        for op in usual_path(kernel.body)
        if op.location and (found := _remark(op, is_ganged))
    }


def uneven_loops(kernel: Kernel) -> set[Remark]:
    """The loops whose lengths neighbouring units read from memory, each its own."""
    axis = kernel.axis % max(kernel.rank, 1)
    across = Uniformity(kernel, is_lane=lambda op: op.detail == axis)
    return {
        Remark(op.location.file, op.location.line, "uneven", _UNEVEN)
        for op in usual_path(kernel.body)
        if op.code is ops.loop and op.location and (counter := find_counter(op))
        if any(depends_on_data(end) and not across.is_uniform(end) for end in counter[1:3])
    }


def stated_remarks(kernel: Kernel) -> set[Remark]:
    """The remarks that the front end wrote into the IR as operations."""
    return {
        Remark(op.location.file, op.location.line, *op.detail_as(ops.Note))
        for op in kernel.walk()
        if op.code is ops.remark and op.location
    }


_CHECK = "this test runs each time, since the compiler cannot decide it in advance"
_GATHER = "`{}` is accessed unit by unit, since neighbours' elements may not be adjacent"
_UNEVEN = (
    "neighbouring units may run this loop for different lengths, so some wait or all take turns. "
    "Sort the rows by length, or share a long row among the units of a plane"
)
_SPILL = "`{}` lives in memory instead of registers, since it is large or has a run-time index"


def _remark(op: Op, is_ganged: bool) -> tuple[str, str] | None:
    if is_ganged:
        is_scattered = op.code in (machine.gather, machine.scatter) or op.flags & Flag.SCATTERED
        return ("gather", _GATHER.format(op.buffer.name)) if is_scattered else None
    if op.code is ops.require and op.detail_as(Fault).kind != "assert":
        return "check", f"{op.detail_as(Fault).kind}: {_CHECK}"
    if op.code is ops.load and op.buffer.space is Space.LOCAL:
        return "spill", _SPILL.format(op.buffer.name)
    return None
