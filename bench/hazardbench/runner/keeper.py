"""A sandbox's parent, which leaves nothing of it behind: keeper.py PID COMMAND...

It runs the command until that ends, the process PID ends, or it gets SIGTERM. It is a process of its own because a
method can hold Python's lock, and so stop every thread beside it. It imports nothing of hazardbench, and so starts at
once and stays small.
"""

import ctypes
import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress

import psutil

BY_SIGNAL = 128
"""As in a shell, the exit status for a command that a signal ended is this plus the signal's number."""
_PR_SET_CHILD_SUBREAPER = 36
_PATIENCE = 5
"""Seconds for killed processes to go. One that waits for a dead disk never does."""


def keep(owner: psutil.Process, command: list[str]) -> int:
    told_to_end = []
    signal.signal(signal.SIGTERM, lambda *_: told_to_end.append(True))
    if sys.platform == "linux":  # Orphans then pass to this process, even those that have left its session.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))
    with tempfile.TemporaryDirectory(prefix="hazardbench-", ignore_cleanup_errors=True) as scratch:
        worker = subprocess.Popen(command, env=os.environ | {"TMPDIR": scratch})
        while worker.poll() is None and _lives(owner) and not told_to_end:
            time.sleep(0.1)
            _reap_orphans(worker.pid)
        end_family(os.getpid())
    status = worker.wait()
    return status if status >= 0 else BY_SIGNAL - status


def end_family(leader: int) -> None:
    """Kill the descendants of a process and the rest of its session, with any that they start meanwhile."""
    deadline = time.monotonic() + _PATIENCE
    while (family := list(filter(_lives, _family(leader)))) and time.monotonic() < deadline:
        for process in family:
            with suppress(psutil.Error):
                process.kill()
        time.sleep(0.005)


def _family(leader: int) -> list[psutil.Process]:
    family = []
    with suppress(psutil.Error):
        family += psutil.Process(leader).children(recursive=True)
    if sys.platform != "win32":
        for pid in psutil.pids():
            with suppress(OSError, psutil.Error):
                if pid not in (0, leader) and os.getsid(pid) == leader:
                    family.append(psutil.Process(pid))
    return family


def _lives(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def _reap_orphans(worker: int) -> None:
    if sys.platform == "linux":
        while (ended := os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)) and ended.si_pid != worker:
            os.waitpid(ended.si_pid, 0)


if __name__ == "__main__":
    with suppress(psutil.NoSuchProcess):  # The owner has gone already.
        sys.exit(keep(psutil.Process(int(sys.argv[1])), sys.argv[2:]))
