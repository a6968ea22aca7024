"""Launches a kernel on the host from native code, for the fast launch path and for graphs."""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from cubelet._codegen.program import Word
from cubelet._devices.records import FAULT_WORDS
from cubelet._targets.cpu.device.ownership import is_private
from cubelet._targets.cpu.device.pool import HAS_PRIVATE_ARRAYS
from cubelet._targets.cpu.device.reporting import FAULT

if TYPE_CHECKING:
    from cubelet._devices.launch_tables.builder import TableBuilder
    from cubelet._devices.launch_tables.steps import StepWriter
    from cubelet._devices.launch_tables.words import Int64
    from cubelet._devices.view import View


class CpuEntry(NamedTuple):
    """What native code needs to launch an executable on the host."""

    gang: int
    """The units in a task, or 1 if each task is a cube."""
    axis: int
    folded_axes: int
    run: int
    """The address of the thread pool's `run`."""
    plan: ctypes.Array[Any]
    shared_tasks: int
    """A launch of at least this many tasks is shared among the pool's workers."""
    threads: ctypes.Array[Any]
    """The pool, or zero until it has started, and the main thread's identifier."""
    raise_error: Callable[[int, int], None]
    """Raises the launch's error, given the result of `run` and the address of the reports."""
    atomic_arrays: tuple[int, ...]
    """The numbers of the arrays that atomics use."""

    def add_launch(self, table: TableBuilder, extents: int, views: Sequence[View]) -> None:
        table.keep(self)
        flags = _privacy_steps(table, self.atomic_arrays, views)
        table.launch(
            run_on_cpu,
            extents - self.folded_axes,
            self.gang,
            self.axis,
            self.run,
            ctypes.addressof(self.plan),
            self.shared_tasks,
            ctypes.addressof(self.threads),
            id(self.raise_error),
            flags,
            registers=FAULT + FAULT_WORDS,
        )


def privacy_flag(views: Sequence[View], numbers: Sequence[int]) -> int:
    return HAS_PRIVATE_ARRAYS * all(is_private(views[number]) for number in numbers)


def _privacy_steps(table: TableBuilder, numbers: Sequence[int], views: Sequence[View]) -> int:
    """The example's flag, and guards for it."""
    for number in numbers:
        table.require_identity(
            table.call(is_private, table.arrays[number]), is_private(views[number])
        )
    return privacy_flag(views, numbers)


def run_on_cpu(
    m: StepWriter,
    into: Int64,
    rank: Int64,
    gang: Int64,
    gang_axis: Int64,
    run: Int64,
    plan: Int64,
    shared_tasks: Int64,
    threads: Int64,
    raise_error: Int64,
    flags: Int64,
) -> None:
    """The last step of a launch table. The launch's reports go `into` registers."""
    tasks, reports = m.count_tasks(rank, gang, gang_axis), m.registers.at(into)
    is_shared, workers, main_thread = tasks >= shared_tasks, threads[0], threads[1]
    m.require(is_shared.choose(workers, 1))
    for index in range(FAULT + 1):
        reports[index] = 0
    reports[int(Word.FAULT_ADDRESS)] = reports.at(FAULT)
    unused_bits = 64 - 8 * ctypes.sizeof(ctypes.c_ulong)
    is_main = ((m.invoke("PyThread_get_thread_ident") - main_thread) << unused_bits).equals(0)
    helpers, flags = is_shared.choose(workers, 0), flags | is_main
    failed = m.invoke(run, helpers, plan, m.registers, tasks, reports, flags, result="i32")
    with m.when(failed | reports[FAULT]), m.when(m.invoke("PyErr_Occurred").equals(0)):
        arguments = m.invoke("PyTuple_New", 2)
        m.finish_unless(arguments)
        for index, value in enumerate((failed, reports)):
            number = m.invoke("PyLong_FromLongLong", value)
            m.invoke("PyTuple_SetItem", arguments, index, number, result="i32")
        m.invoke("Py_DecRef", m.invoke("PyObject_Call", raise_error, arguments, 0), result="void")
        m.invoke("Py_DecRef", arguments, result="void")
