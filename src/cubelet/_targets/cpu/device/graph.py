"""Replays a graph on the host. Consecutive launches run in a single call of native code."""

from __future__ import annotations

import ctypes
import functools
import itertools
from collections.abc import Callable, Sequence
from ctypes import c_int32, c_int64, c_uint64, c_void_p
from typing import Any

from cubelet._devices import host
from cubelet._devices.protocol import Queued, Step
from cubelet._native import jit
from cubelet._targets.cpu.device import pool
from cubelet._targets.cpu.device.entry import CpuEntry, privacy_flag
from cubelet._targets.cpu.device.reporting import FAULT, new_reports

# `replay` returns -1, or twice the number of the launch that failed plus its status from `run`.
_SOURCE = f"""
%Launch = type {{ptr, ptr, i64, i64, ptr, i32}}
declare ptr @PyErr_Occurred()
declare i32 @PyErr_CheckSignals()
define i64 @replay(ptr %launches, i64 %count, ptr %pool, ptr %reports, i32 %hears) {{
entry:
  %fault.at = getelementptr i64, ptr %reports, i64 {FAULT}
  br label %next
next:
  %number = phi i64 [0, %entry], [%following, %listen]
  %at = getelementptr %Launch, ptr %launches, i64 %number
  %launch = load %Launch, ptr %at
  %plan = extractvalue %Launch %launch, 0
  %slots = extractvalue %Launch %launch, 1
  %tasks = extractvalue %Launch %launch, 2
  %shared_tasks = extractvalue %Launch %launch, 3
  %run = extractvalue %Launch %launch, 4
  %own_flags = extractvalue %Launch %launch, 5
  %flags = or i32 %own_flags, %hears
  %is_shared = icmp sge i64 %tasks, %shared_tasks
  %workers = select i1 %is_shared, ptr %pool, ptr null
  %status = call i32 %run(ptr %workers, ptr %plan, ptr %slots, i64 %tasks, ptr %reports, i32 %flags)
  %failed = zext i32 %status to i64
  %fault = load i64, ptr %fault.at
  %error = call ptr @PyErr_Occurred()
  %raised = ptrtoint ptr %error to i64
  %either = or i64 %failed, %fault
  %any = or i64 %either, %raised
  %stops = icmp ne i64 %any, 0
  br i1 %stops, label %stopped, label %listen
listen:
  %signal = call i32 @PyErr_CheckSignals()
  %is_quiet = icmp eq i32 %signal, 0
  %following = add i64 %number, 1
  %has_more = icmp slt i64 %following, %count
  %goes_on = and i1 %is_quiet, %has_more
  br i1 %goes_on, label %next, label %done
stopped:
  %twice = shl i64 %number, 1
  %result = or i64 %twice, %failed
  ret i64 %result
done:
  ret i64 -1
}}
"""


@functools.cache
def _native() -> Callable[..., int]:
    kind = ctypes.PYFUNCTYPE(c_int64, c_void_p, c_int64, c_void_p, c_void_p, c_int32)
    return kind(jit.link_for_good("replay", lambda: _SOURCE, "replay")["replay"])


class _NativeSequence:
    def __init__(self, launches: Sequence[tuple[Queued, CpuEntry]]) -> None:
        self._launches = launches
        self._replay = _native()
        self._is_shared = False
        words: list[Any] = []
        for step, entry in launches:
            tasks = step.executable.tasks(step.extents)
            slots = ctypes.cast(step.slots, c_void_p).value  # type: ignore[arg-type]
            words += [ctypes.addressof(entry.plan), slots, tasks, entry.shared_tasks]
            words += [entry.run, privacy_flag(step.views, entry.atomic_arrays)]
            self._is_shared |= tasks >= entry.shared_tasks
        self._words = (c_uint64 * len(words))(*words)

    def __call__(self) -> None:
        reports = new_reports()
        address = ctypes.addressof(reports)
        workers = pool.workers() if self._is_shared else None
        result = self._replay(
            self._words, len(self._launches), workers, address, pool.handles_signals()
        )
        if result >= 0:
            number, failed = divmod(result, 2)
            self._launches[number][1].raise_error(failed, address)


def record(steps: Sequence[Step]) -> Callable[[], None]:
    entries = [step.executable.entry() if isinstance(step, Queued) else None for step in steps]
    actions: list[Callable[[], object]] = []
    pairs = zip(steps, entries, strict=True)
    for needs_python, group in itertools.groupby(pairs, lambda pair: pair[1] is None):
        if needs_python:
            actions += [host.action(step) for step, _ in group]
        else:
            actions.append(_NativeSequence(list(group)))  # type: ignore[arg-type]
    return host.in_turn(actions)
