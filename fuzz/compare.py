"""Runs one case on `check`, and holds every other way of running it to that result."""

from __future__ import annotations

import re
import traceback
from dataclasses import replace
from pathlib import Path
from typing import Any
from unittest import mock

import cubelet as cb
from cubelet._passes.analysis.plans import forcing
from cubelet._targets import backend
from cubelet._targets.webgpu import WGSL
from fuzz import cpython
from fuzz.case import Case, Failure
from fuzz.data import difference


def compare(case: Case, devices: tuple[str, ...]) -> Failure | str:
    """The failure, or else a few words on how the case passed."""
    step = "check"
    try:
        # With its checks on, `check` shows that the others may safely run without theirs.
        expected, fault = _run(case, case.launch(checked=True), "check")
        if fault and fault.kind != case.fault:
            return Failure(f"check reports {fault.kind}", str(fault))
        launch = case.launch()
        for step in devices:
            found, raised = _run(case, launch, step)
            if (raised and raised.kind) != (fault and fault.kind):
                return Failure(f"{step} faults differently", f"check: {fault}\n{step}: {raised}")
            if detail := difference(expected, found, case.is_tame):
                return Failure(f"{step} differs from check", detail)
        if case.is_plain:
            step = "CPython"
            found, arguments = case.allocate()
            cpython.run(case, arguments)
            if detail := difference(found, expected):
                return Failure("check differs from CPython", detail)
        if case.target:
            step = f"compiling for {case.target}"
            with forcing(case.plan):
                launch.compile(*case.allocate()[1], target=case.target)
    except Exception as error:
        return describe(step, error)
    if fault:
        return f"equal, with a {fault.kind} fault"
    return "equal, in CPython too" if case.is_plain else "equal"


def _run(case: Case, launch: cb.Launch, device: str) -> tuple[Any, cb.KernelError | None]:
    buffers, arguments = case.allocate()
    target, plan = backend(device).target, case.plan
    if device == "check":
        target, plan = replace(target, plane_dim=case.plane_dim), None
    elif case.for_browsers:
        target = WGSL
    try:
        with cb.use(device), mock.patch.object(backend(device), "target", target), forcing(plan):
            launch(*arguments)
    except cb.KernelError as error:
        return buffers, error
    return buffers, None


def describe(step: str, error: BaseException) -> Failure:
    if isinstance(error, cb.Error):
        place = re.sub(r"\d+", "#", str(error).partition("\n")[0])[:50]
    else:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        place = f"{Path(frame.filename).name}, {frame.name}"
    detail = "".join(traceback.format_exception(error, limit=-5))
    return Failure(f"{step}: {type(error).__name__}: {place}", detail[-3000:])
