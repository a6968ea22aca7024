"""Runs cases in a separate process, so that a crash or a hang is only one more failure."""

from __future__ import annotations

import multiprocessing
import warnings
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any

from fuzz.case import Failure

_SECONDS_TO_START = 120


def _serve(connection: Connection) -> None:
    warnings.simplefilter("ignore", SyntaxWarning)  # from kernels that are partly shrunk
    connection.send("ready")
    while True:
        try:
            function, arguments = connection.recv()
        except EOFError:
            return
        connection.send(function(*arguments))


class Worker:
    """Starts its process when there is work, and again after losing it."""

    def __init__(self, timeout: float) -> None:
        self.timeout = timeout
        self.process: Any = None

    def call(self, function: Callable[..., Failure | str], *arguments: Any) -> Failure | str:
        if self.process is None:
            self._start()
        try:
            self.connection.send((function, arguments))
            if self.connection.poll(self.timeout):
                return self.connection.recv()
            failure = Failure("hang", f"No result after {self.timeout:g} s.")
        except (EOFError, ConnectionError):
            self.process.join()
            failure = Failure("crash", f"The process ended with status {self.process.exitcode}.")
        self.close()
        return failure

    def _start(self) -> None:
        context = multiprocessing.get_context("spawn")
        self.connection, other_end = context.Pipe()
        self.process = context.Process(target=_serve, args=(other_end,), daemon=True)
        self.process.start()
        other_end.close()
        if not self.connection.poll(_SECONDS_TO_START):
            self.close()
            raise TimeoutError("A worker process did not start.")
        self.connection.recv()

    def close(self) -> None:
        if self.process is not None:
            self.process.kill()
            self.process.join()
            self.connection.close()
            self.process = None
