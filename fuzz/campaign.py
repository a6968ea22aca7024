"""Shares seeds among workers, shrinks what fails, and keeps the counts."""

from __future__ import annotations

import contextlib
import textwrap
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from fuzz.case import Case, Failure
from fuzz.shrink import shrink
from fuzz.workers import Worker

# One fault can fail thousands of seeds. All are listed, but only the first few are shrunk.
_SHRUNK_PER_KIND = 6
_SHRUNK_IN_ALL = 40
# How the kind of a failure starts when a GPU's launch raised an error.
_DRIVERS = ("cuda:", "webgpu:")


@dataclass
class Campaign:
    make: Callable[[int], Case]
    judge: Callable[[Case, tuple[str, ...]], Failure | str]
    devices: tuple[str, ...]
    report: Path
    deadline: float
    timeout: float
    shrink_seconds: float
    passed: Counter[str] = field(default_factory=Counter)
    failed: dict[str, list[int]] = field(default_factory=dict)
    shrunk: int = 0
    lock: threading.Lock = field(default_factory=threading.Lock)

    def run(self, seeds: range, jobs: int) -> None:
        self.report.parent.mkdir(parents=True, exist_ok=True)
        self.report.write_text("")
        remaining = iter(seeds)
        with ThreadPoolExecutor(jobs) as threads:
            try:
                for job in [threads.submit(self._work, remaining) for _ in range(jobs)]:
                    job.result()
            finally:
                self.deadline = 0  # so that Ctrl-C stops the threads

    def _work(self, seeds: Iterator[int]) -> None:
        with contextlib.closing(Worker(self.timeout)) as worker:
            while time.monotonic() < self.deadline:
                with self.lock:
                    seed = next(seeds, None)
                if seed is None:
                    return
                case = self.make(seed)
                outcome = worker.call(self.judge, case, self.devices)
                if isinstance(outcome, Failure):
                    self._record(worker, seed, case, outcome)
                else:
                    with self.lock:
                        self.passed[outcome] += 1

    def _record(self, worker: Worker, seed: int, case: Case, failure: Failure) -> None:
        def still_fails(candidate: Case) -> bool:
            nonlocal failure
            outcome = worker.call(self.judge, candidate, self.devices)
            if isinstance(outcome, Failure) and outcome.kind.startswith(_DRIVERS):
                worker.close()  # an error from the driver can leave its context unusable
            if isinstance(outcome, Failure) and outcome.kind == failure.kind:
                failure = outcome
                return True
            return False

        with self.lock:
            seeds = self.failed.setdefault(failure.kind, [])
            seeds.append(seed)
            is_shrunk = len(seeds) <= _SHRUNK_PER_KIND and self.shrunk < _SHRUNK_IN_ALL
            self.shrunk += is_shrunk
            print(f"seed {seed}: {failure.kind}", flush=True)
        if failure.kind.startswith(_DRIVERS):
            worker.close()
        if is_shrunk and failure.kind != "hang":
            seconds = min(self.shrink_seconds, self.deadline - time.monotonic())
            case = shrink(case, still_fails, seconds)
        heading = f"==== seed {seed}: {failure.kind}\n{failure.detail.rstrip()}"
        text = textwrap.indent(heading, "# ") + "\n" + case.script(self.devices) * is_shrunk
        with self.lock, self.report.open("a", encoding="utf-8") as file:
            file.write(text + "\n")

    def summary(self, asked: int) -> str:
        passed, failed = self.passed.total(), sum(map(len, self.failed.values()))
        lines = [f"{count:>7}  {outcome}" for outcome, count in self.passed.most_common()]
        lines += [
            f"{len(seeds):>7}  FAILED {kind} (seeds {', '.join(map(str, sorted(seeds)[:8]))})"
            for kind, seeds in self.failed.items()
        ]
        total = f"{passed + failed} of {asked} seeds ran: {passed} passed, {failed} failed"
        return "\n".join([*lines, total + (f". See {self.report}" if failed else "")])
