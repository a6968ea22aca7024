"""Everything that Cubelet keeps on a GPU that it has begun to use."""

from __future__ import annotations

import atexit
import functools
from typing import Any

from cuda.bindings import driver as cu

from cubelet._devices.cuda.clock import Clock
from cubelet._devices.cuda.driver import Context, is_forked
from cubelet._devices.cuda.memory import Allocator
from cubelet._devices.cuda.reports import Reports
from cubelet._devices.cuda.streams import Loans
from cubelet._devices.protocol import Device


class Gpu:
    def __init__(self, device: Device, ordinal: int, handle: Any) -> None:
        self.device = device
        self.ordinal = ordinal
        self.context = Context(handle)
        self.allocator = Allocator(self.context, device)
        self.loans = Loans()
        with self.context.entered():
            self.reports = Reports()
        atexit.register(self._print_last_lines)

    @functools.cached_property
    def clock(self) -> Clock:
        return Clock(self.context)

    def synchronize(self) -> None:
        with self.context.entered(), self.reports.lock:
            self.allocator.wait()
            self.loans.release_finished()
            self.reports.deliver()

    def _print_last_lines(self) -> None:
        if self.reports.may_print and not is_forked():
            with self.context.entered():
                (failed,) = cu.cuCtxSynchronize()
                if not failed:
                    self.reports.print_log()
