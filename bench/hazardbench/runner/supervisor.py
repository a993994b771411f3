"""Running jobs in sandboxes, and turning their crashes and time-outs into outcomes."""

import threading
from collections.abc import Callable
from concurrent.futures import CancelledError
from typing import Any, TypeVar

from hazardbench.runner.job import Job, work
from hazardbench.runner.sandbox import Crashed, Sandbox, TimedOut
from hazardbench.store.database import CRASHED, TIMEOUT, Outcome

T = TypeVar("T")


class Supervisor:
    """Keeps one sandbox for each thread that calls it."""

    def __init__(self) -> None:
        self._sandboxes: dict[int, Sandbox] = {}
        self._turn = threading.Lock()
        self._closed = False

    def run(self, job: Job) -> Outcome:
        """A crash counts only if a fresh process repeats it, since its cause may have been outside."""
        for _ in range(2):
            try:
                return self.call(work, job)
            except TimedOut:
                return job.outcome(
                    TIMEOUT, f"The fit passed its time limit of {job.settings.time_limit:g} s."
                )
            except Crashed as crash:
                cause = str(crash)
        return job.outcome(CRASHED, f"The worker's process ended: {cause}.")

    def call(self, function: Callable[..., T], *arguments: Any) -> T:
        thread = threading.get_ident()
        with self._turn:
            if self._closed:
                raise CancelledError
            if thread not in self._sandboxes or not self._sandboxes[thread].alive:
                self._sandboxes[thread] = Sandbox()
        try:
            return self._sandboxes[thread].call(function, *arguments)
        except Crashed:
            if self._closed:  # The run ended it, and the job is not to blame.
                raise CancelledError from None
            raise

    def close(self) -> None:
        with self._turn:
            self._closed = True
        for sandbox in self._sandboxes.values():
            sandbox.kill()
