"""The clocks."""

import subprocess
import sys
import time
from collections.abc import Callable
from statistics import median
from typing import Any

Row = dict[str, Any]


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
