"""Running jobs in sandboxes, and turning their crashes and time-outs into records."""

import threading
from concurrent.futures import CancelledError
from dataclasses import replace

from hazardbench.errors import UserError
from hazardbench.runner.job import Code, Job, Stage, load, work
from hazardbench.runner.sandbox import Crashed, Sandbox, TimedOut
from hazardbench.store.database import CRASHED, TIMEOUT, Record

_LOADING = 900
"""Seconds for a worker to import the study's code. A busy network disk can take minutes."""
_LEAK_BYTES = 500_000_000


class Supervisor:
    """Keeps one sandbox for each thread that calls it."""

    def __init__(self, code: Code) -> None:
        self._code = code
        self._sandboxes: dict[int, Sandbox] = {}
        self._first_sizes: dict[Sandbox, int] = {}
        self._turn = threading.Lock()
        self._closed = False

    def run(self, job: Job) -> Record:
        """A crash counts only if a fresh process repeats it, since its cause may have been outside."""
        crashed_in = set()
        while True:
            sandbox = self.sandbox()
            try:
                record = sandbox.call(work, job)
            except (TimedOut, Crashed) as end:
                self._stop_if_closed()  # The run has ended the sandboxes, and no job is to blame.
                stage = end.note or Stage.drawing(job)
                if isinstance(end, TimedOut):
                    message = f"{stage.name.capitalize()} passed its limit of {job.settings.time_limit:g} s."
                    return replace(stage.record, status=TIMEOUT, message=message)
                if stage.name in crashed_in:
                    message = f"The worker's process ended during {stage.name}: {end}."
                    return replace(stage.record, status=CRASHED, message=message)
                crashed_in.add(stage.name)
                job = replace(job, stored=stage.record if stage.record.fits else None)
            else:
                self._end_if_grown(sandbox)
                return record

    def close(self) -> None:
        with self._turn:
            self._closed = True
        for sandbox in self._sandboxes.values():
            sandbox.kill()
        for sandbox in self._sandboxes.values():
            sandbox.close()

    def sandbox(self) -> Sandbox:
        thread = threading.get_ident()
        if earlier := self._sandboxes.get(thread):
            if earlier.reserve():
                return earlier
            earlier.close()
            self._first_sizes.pop(earlier, None)
        with self._turn:
            self._stop_if_closed()
            sandbox = self._sandboxes[thread] = Sandbox()
        try:
            sandbox.call(load, self._code, limit=_LOADING)
        except TimedOut:
            raise UserError(f"A worker has not imported the study's code after {_LOADING} s.") from None
        except Crashed as crash:
            raise UserError(f"A worker ended while it imported the study's code: {crash}.") from None
        except Exception:
            sandbox.close()
            raise
        return sandbox

    def _end_if_grown(self, sandbox: Sandbox) -> None:
        """Only a new process frees what a method leaks. The first job shows what the data themselves need."""
        first = self._first_sizes.setdefault(sandbox, sandbox.memory)
        if sandbox.memory > first + max(first, _LEAK_BYTES):
            sandbox.close()

    def _stop_if_closed(self) -> None:
        if self._closed:
            raise CancelledError
