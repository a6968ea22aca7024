"""Links a compiled kernel into this process, and launches it from Python."""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from ctypes import c_char_p, c_int64, c_void_p

import numpy as np

from cubelet._codegen.program import Program, Word, copy_functions
from cubelet._devices import records
from cubelet._devices.host import HostBlock
from cubelet._devices.view import View
from cubelet._errors import Error
from cubelet._float_mode import in_default_mode
from cubelet._locks import unforked
from cubelet._native import jit
from cubelet._targets.cpu.device import pool
from cubelet._targets.cpu.device.entry import CpuEntry, privacy_flag
from cubelet._targets.cpu.device.reporting import FAULT, Reports, new_reports

_GRAIN_INSTRUCTIONS = 20_000
"""Roughly the least work that is worth handing to another thread."""

_Function = ctypes.CFUNCTYPE(None, c_char_p, c_int64, c_int64, c_void_p, c_void_p, c_void_p)


class CpuExecutable:
    def __init__(self, program: Program, address_slots: Sequence[int]) -> None:
        self._program = program
        self.tasks = program.tasks
        self._prints = records.prints(program)
        cost = program.task_cost
        grain = 1 if cost is None else max(1, _GRAIN_INSTRUCTIONS // max(1, cost))
        self._shared_tasks = 2 * grain
        copied = [number for number, each in enumerate(program.atomic_arrays) if each.has_copies]
        names = [program.entry, *(name for number in copied for name in copy_functions(number))]
        address, *functions = jit.link(program.code, names, self)
        self._function = in_default_mode(_Function(address))
        self._plan = (ctypes.c_uint64 * 4)(address, program.scratch_bytes, grain, program.batch)
        self._atomic_arrays = tuple(
            address_slots.index(each.slot) for each in program.atomic_arrays
        )
        self._atomic_run = 0
        if program.atomic_arrays:
            with unforked():
                from cubelet._targets.cpu.device import atomic_launch

            self._plan = atomic_launch.plan_for(program, list(self._plan), functions)
            self._atomic_run = atomic_launch.run_address()

    def entry(self) -> CpuEntry | None:
        if self._prints:
            return None
        return CpuEntry(
            gang=1 if self._program.cube_dim else self._program.gang,
            axis=self._program.axis,
            run=self._atomic_run or pool.native().run_address,
            folded_axes=self._program.folded_axes,
            plan=self._plan,
            shared_tasks=self._shared_tasks,
            threads=pool.threads,
            raise_error=self._raise_error,
            atomic_arrays=self._atomic_arrays,
        )

    def launch(self, slots: bytes, extents: tuple[int, ...], views: Sequence[View]) -> None:
        program = self._program
        tasks = program.tasks(extents)
        reports = new_reports()
        if self._prints:
            log = np.empty(records.LOG_WORDS, np.uint64)
            reports[Word.LOG_CAPACITY], reports[Word.LOG_ADDRESS] = len(log), log.ctypes.data
        is_shared = tasks >= self._shared_tasks
        if is_shared or program.polls or self._atomic_run:
            run = pool.Run(self._atomic_run or pool.native().run_address)
            flags = pool.handles_signals() | privacy_flag(views, self._atomic_arrays)
            workers = pool.workers() if is_shared else None
            failed = run(workers, self._plan, slots, tasks, reports, flags)
        else:  # a direct call, so that a short script never has to compile the pool
            scratch = HostBlock(program.scratch_bytes, False) if program.scratch_bytes else None
            self._function(slots, 0, tasks, scratch and scratch.address, reports, None)
            failed = 0
        if self._prints and not failed:
            dropped = reports[Word.LOG_DROPPED]
            records.show(log[: reports[Word.LOG_USED] - dropped], dropped, [program])
        if failed or reports[FAULT]:
            self._raise_error(failed, ctypes.addressof(reports))

    def _raise_error(self, failed: int, reports: int) -> None:
        program = self._program
        if failed:
            raise Error(
                f"Out of memory on 'cpu': each thread of {program.name} needs "
                f"{program.scratch_bytes:,} bytes for shared and local arrays."
            )
        words = np.array(Reports.from_address(reports), np.uint64)
        raise records.fault(words[FAULT + 1 :], [program])
