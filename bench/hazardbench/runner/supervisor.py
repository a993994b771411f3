"""Running jobs in sandboxes, and turning their crashes and time-outs into records."""

import threading
from concurrent.futures import CancelledError

from hazardbench.errors import UserError
from hazardbench.runner.job import Code, Job, load, work
from hazardbench.runner.sandbox import Crashed, Sandbox, TimedOut
from hazardbench.store.database import CRASHED, TIMEOUT, Record


class Supervisor:
    """Keeps one sandbox for each thread that calls it."""

    def __init__(self, code: Code) -> None:
        self._code = code
        self._sandboxes: dict[int, Sandbox] = {}
        self._turn = threading.Lock()
        self._closed = False

    def run(self, job: Job) -> Record:
        """A crash counts only if a fresh process repeats it, since its cause may have been outside."""
        for _ in range(2):
            try:
                return self.sandbox().call(work, job)
            except TimedOut:
                return job.record(TIMEOUT, f"The fit passed its limit of {job.settings.time_limit:g} s.")
            except Crashed as crash:
                self._stop_if_closed()
                cause = str(crash)
        return job.record(CRASHED, f"The worker's process ended: {cause}.")

    def close(self) -> None:
        with self._turn:
            self._closed = True
        for sandbox in self._sandboxes.values():
            sandbox.close()

    def sandbox(self) -> Sandbox:
        thread = threading.get_ident()
        with self._turn:
            self._stop_if_closed()
            if thread in self._sandboxes and self._sandboxes[thread].alive:
                return self._sandboxes[thread]
            sandbox = self._sandboxes[thread] = Sandbox()
        try:
            sandbox.call(load, self._code)
        except Crashed as crash:
            raise UserError(f"A worker ended while it imported the study's code: {crash}.") from None
        except Exception:
            sandbox.close()
            raise
        return sandbox

    def _stop_if_closed(self) -> None:
        if self._closed:  # The run has ended the sandboxes, and no job is to blame.
            raise CancelledError
