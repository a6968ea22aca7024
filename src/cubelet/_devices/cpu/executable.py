"""A program loaded on the host, and one launch of it."""

from __future__ import annotations

import ctypes
import struct
import threading
from collections.abc import Sequence

import llvmlite.binding as llvm
import numpy as np

from cubelet._codegen.program import Program, Word
from cubelet._devices import records
from cubelet._devices.cpu import jit, pool
from cubelet._devices.view import View
from cubelet._errors import Error

_GRAIN_INSTRUCTIONS = 20_000
"""About the least work that repays handing it to another thread."""

# The reports, then the fault that they point at.
_FAULT = len(Word)
_Reports = ctypes.c_uint64 * (_FAULT + records.FAULT_WORDS)


class CpuExecutable:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._prints = records.prints(program)
        code = llvm.JITLibraryBuilder().add_object_img(program.code)
        self._library = jit.link(code, program.entry)
        cost = program.task_cost
        self._grain = 1 if cost is None else max(1, _GRAIN_INSTRUCTIONS // max(1, cost))
        entry = self._library[program.entry]
        self._plan = struct.pack("3Q", entry, program.scratch_bytes, self._grain)
        self._run = pool.native().run

    def launch(self, slots: bytes, extents: tuple[int, ...], views: Sequence[View]) -> None:
        program = self._program
        tasks = program.tasks(extents)
        reports = _Reports()
        reports[Word.FAULT_ADDRESS] = ctypes.addressof(reports) + _FAULT * records.WORD_BYTES
        if self._prints:
            log = np.empty(records.LOG_WORDS, np.uint64)
            reports[Word.LOG_CAPACITY], reports[Word.LOG_ADDRESS] = len(log), log.ctypes.data
        workers = pool.workers() if tasks >= 2 * self._grain else None
        hears_signals = threading.get_ident() == threading.main_thread().ident
        if self._run(workers, self._plan, slots, tasks, reports, hears_signals):
            raise Error(
                f"Out of memory on 'cpu': each thread of {program.name} needs "
                f"{program.scratch_bytes:,} bytes for shared and local arrays."
            )
        if self._prints:
            dropped = reports[Word.LOG_DROPPED]
            records.show(log[: reports[Word.LOG_USED] - dropped], dropped, [program])
        if reports[_FAULT]:
            raise records.fault(np.array(reports, np.uint64)[_FAULT + 1 :], [program])
