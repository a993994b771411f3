"""A process in which users' code may crash, hang or leak.

joblib cannot name the task that killed one of its processes, and its timeout ends the whole call. So each of
its workers is a thread that hands its jobs to a sandbox, and one job's end touches no other.
"""

import gc
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from math import inf
from typing import IO, Any, TypeVar

import psutil

from hazardbench.runner import keeper

T = TypeVar("T")

_THREAD_SETTINGS = ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMBA", "NUMEXPR")
_ONE_THREAD = {f"{name}_NUM_THREADS": "1" for name in _THREAD_SETTINGS} | {"VECLIB_MAXIMUM_THREADS": "1"}
_REUSE_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**27)}
"""Otherwise glibc hands each replicate's arrays back to the system, which must clear their pages for the next."""
_IDLE = 600
"""Seconds after which an unused sandbox ends. On a cluster, a run that was killed cannot end its own."""


class Ended(Exception):
    """The process ended during a call. `note` is the last that the call had sent."""

    def __init__(self, cause: str, note: Any) -> None:
        super().__init__(cause)
        self.note = note


class Crashed(Ended):
    """It ended by itself, or from outside."""


class TimedOut(Ended):
    """It was ended because its alarm went off."""


class Line:
    """What a function in a sandbox can tell its caller before it returns."""

    def __init__(self, pipe: IO[bytes]) -> None:
        self._pipe = pipe

    def alarm(self, seconds: float | None) -> None:
        """Ask for this process to be ended in so many seconds, or with None take that back."""
        _send(self._pipe, ("alarm", seconds))

    def note(self, value: object) -> None:
        """Leave something for the caller, should the call never return."""
        _send(self._pipe, ("note", value))


class Sandbox:
    def __init__(self) -> None:
        # A fixed hash seed keeps the order of a method's sets the same in every worker.
        env = (
            _REUSE_MEMORY | os.environ | _ONE_THREAD | {"PYTHONPATH": os.pathsep.join(sys.path), "PYTHONHASHSEED": "0"}
        )
        worker = [sys.executable, "-P", "-c", f"import gc; gc.disable(); from {__name__} import serve; serve()"]
        self._keeper: Any = subprocess.Popen(
            [sys.executable, "-P", keeper.__file__, str(os.getpid()), *worker],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=env,
            start_new_session=True,  # Ctrl-C is for the run, which then ends its sandboxes.
        )
        self.memory = 0
        """The bytes that the process held after its last call."""
        self._deadline, self._expired = inf, False
        self._turn = threading.RLock()
        self._killed = threading.Event()
        threading.Thread(target=self._watch, daemon=True).start()

    def reserve(self) -> bool:
        """Whether it can take a call. If so, it will not end for being idle before that."""
        with self._turn:
            self._deadline = inf
            return not self._killed.is_set() and self._keeper.poll() is None

    def call(self, function: Callable[..., T], *arguments: Any, limit: float | None = None) -> T:
        """Return `function(*arguments, line)`, or raise what it raises. The alarm is first set to `limit`."""
        note, kind = None, ""
        self._set_alarm(limit)
        try:
            _send(self._keeper.stdin, (function, arguments))
            while kind not in ("return", "raise"):
                kind, value = pickle.load(self._keeper.stdout)
                if kind == "alarm":
                    self._set_alarm(value)
                elif kind == "note":
                    note = value
        except (EOFError, OSError, ValueError, pickle.UnpicklingError):  # ValueError is a closed pipe's.
            with suppress(subprocess.TimeoutExpired):
                self._keeper.wait(timeout=5)
            self.close()
            raise (TimedOut if self._expired else Crashed)(_cause(self._keeper.returncode), note) from None
        self._set_alarm(_IDLE)
        answer, self.memory = value
        if kind == "raise":
            raise answer
        return answer

    def kill(self) -> None:
        with self._turn:
            if not self._killed.is_set():
                self._killed.set()
                keeper.end_family(self._keeper.pid)  # The keeper may itself have been killed.
                self._keeper.terminate()

    def close(self) -> None:
        self.kill()
        self._keeper.wait()
        for pipe in (self._keeper.stdout, self._keeper.stdin):
            with suppress(OSError):
                pipe.close()

    def _set_alarm(self, seconds: float | None) -> None:
        with self._turn:
            self._deadline = inf if seconds is None else time.monotonic() + seconds

    def _watch(self) -> None:
        while not self._killed.wait(0.05):
            with self._turn:
                if time.monotonic() > self._deadline:
                    self._expired = True
                    self.kill()
        self._keeper.wait()


def _cause(status: int) -> str:
    number = -status if status < 0 else status - keeper.BY_SIGNAL
    return (number in signal.valid_signals() and signal.strsignal(number)) or f"exit status {status}"


def serve() -> None:
    """The sandbox's side. It takes the pipes for itself, so that a method's printing cannot garble them."""
    calls, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    gc.freeze()  # Imports leave many objects and little garbage, so no collection need look at them.
    gc.enable()
    line, process = Line(answers), psutil.Process()
    try:
        while True:
            function, arguments = pickle.load(calls)
            try:
                kind, answer = "return", function(*arguments, line)
            except Exception as error:
                error.add_note(traceback.format_exc())
                kind, answer = "raise", error
            _send(answers, (kind, (answer, process.memory_info().rss)))
    except (EOFError, BrokenPipeError):
        pass
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)  # An ordinary exit would wait for a method's threads.


def _send(pipe: IO[bytes], message: object) -> None:
    pipe.write(pickle.dumps(message))
    pipe.flush()
