"""A process in which users' code may crash or hang.

joblib cannot name the task that killed one of its processes, and its timeout ends the whole call. So each of
its workers is a thread that hands its jobs to a sandbox, and one job's end touches no other.
"""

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
from typing import IO, Any, TypeVar

import psutil

T = TypeVar("T")

_THREAD_SETTINGS = ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMBA", "NUMEXPR")
_ONE_THREAD = {f"{name}_NUM_THREADS": "1" for name in _THREAD_SETTINGS} | {"VECLIB_MAXIMUM_THREADS": "1"}


class Crashed(Exception):
    """The process ended during a call."""


class TimedOut(Exception):
    """The process was ended because its alarm went off."""


class Sandbox:
    def __init__(self) -> None:
        # A fixed hash seed keeps the order of a method's sets the same in every worker.
        env = os.environ | _ONE_THREAD | {"PYTHONPATH": os.pathsep.join(sys.path), "PYTHONHASHSEED": "0"}
        code = f"from {__name__} import serve; serve({os.getpid()})"
        self._process: Any = subprocess.Popen(
            [sys.executable, "-P", "-c", code],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=env,
            start_new_session=True,  # Ctrl-C is for the run, which then ends its sandboxes.
        )
        self._deadline = threading.Timer(0, self._expire)
        self._expired = False

    @property
    def alive(self) -> bool:
        return not self._expired and self._process.poll() is None

    def call(self, function: Callable[..., T], *arguments: Any) -> T:
        """Return `function(*arguments, alarm)`, or raise what it raises."""
        try:
            _send(self._process.stdin, (function, arguments))
            kind, value = pickle.load(self._process.stdout)
            while kind == "alarm":
                self._set_alarm(value)
                kind, value = pickle.load(self._process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(timeout=5)
            self.close()
            status = self._process.returncode
            cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
            raise TimedOut() if self._expired else Crashed(cause) from None
        finally:
            self._deadline.cancel()
        if kind == "raise":
            raise value
        return value

    def kill(self) -> None:
        if self._process.poll() is None:
            _kill_children(self._process.pid)
            self._process.kill()

    def close(self) -> None:
        self.kill()
        self._process.wait()
        for pipe in (self._process.stdout, self._process.stdin):
            with suppress(OSError):
                pipe.close()

    def _set_alarm(self, seconds: float | None) -> None:
        self._deadline.cancel()
        if seconds is not None:
            self._deadline = threading.Timer(seconds, self._expire)
            self._deadline.daemon = True
            self._deadline.start()

    def _expire(self) -> None:
        self._expired = True
        self.kill()


def serve(parent: int) -> None:
    """The sandbox's side. It takes the pipes for itself, so that a method's printing cannot garble them."""
    calls, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with, args=[parent], daemon=True).start()
    with suppress(EOFError, BrokenPipeError):
        while True:
            function, arguments = pickle.load(calls)
            try:
                answer = "return", function(*arguments, lambda seconds: _send(answers, ("alarm", seconds)))
            except Exception as error:
                error.add_note(traceback.format_exc())
                answer = "raise", error
            _send(answers, answer)
    os._exit(0)


def _send(pipe: IO[bytes], message: object) -> None:
    pipe.write(pickle.dumps(message))
    pipe.flush()


def _end_with(parent: int) -> None:
    """Leave no fit running after a `kill -9` of the run."""
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(parent)
        while process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.5)
    _kill_children(os.getpid())
    os._exit(1)


def _kill_children(pid: int) -> None:
    with suppress(psutil.NoSuchProcess):
        for child in psutil.Process(pid).children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                child.kill()
