"""The clocks."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

Row = dict[str, Any]

# Linux counts a parent's peak memory into its child's, so a small process stands between them.
_WATCH = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss)
"""


def once(job: Callable[[], object], clock: Callable[[], float] = time.process_time) -> float:
    start = clock()
    job()
    return clock() - start


def repeated(job: Callable[[], object], clock: Callable[[], float] = time.process_time) -> float:
    """The median of as many runs as fill half a second."""
    times = [once(job, clock)]
    while sum(times) < 0.5:
        times.append(once(job, clock))
    return median(times)


def seconds(job: Callable[[], object], clock: Callable[[], float] = time.process_time) -> float:
    """As `repeated`, after a run that loads or compiles the kernels."""
    job()
    return repeated(job, clock)


def python(*arguments: object, env: dict[str, str] | None = None) -> str:
    """Run a new interpreter, and return what it wrote to standard error."""
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, env=env, check=True, capture_output=True, text=True).stderr


class Usage(NamedTuple):
    wall: float
    cpu: float
    peak: int
    """Bytes, in the largest of its processes."""


def limited_to(threads: int) -> dict[str, str]:
    return dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), str(threads))


def usage(command: Sequence[object], kernels: Path | None = None, threads: int | None = None) -> Usage:
    """What a command takes, with the processes that it starts."""
    env = os.environ | (limited_to(threads) if threads else {}) | ({"NUMBA_CACHE_DIR": str(kernels)} if kernels else {})
    start = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-S", "-c", _WATCH, *map(str, command)], env=env, capture_output=True, text=True
    )
    if done.returncode:
        raise RuntimeError(f"{command} failed:\n{done.stderr}")
    cpu, kilobytes = done.stdout.split()
    return Usage(time.perf_counter() - start, float(cpu), int(kilobytes) * 1024)
