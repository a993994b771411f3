"""Timing a fit without the time that numba takes to compile it."""

import os
import time
from collections.abc import Callable
from typing import Any, Self

from numba.core import event

Alarm = Callable[[float | None], None]
"""Asks for this process to be ended in so many seconds, or with None takes that back."""

_COMPILING = "numba:compiler_lock"  # held while a kernel is compiled, and while one is read from the cache


def _cpu_seconds() -> float:
    used = os.times()
    return time.process_time() + used.children_user + used.children_system


class Stopwatch(event.Listener):
    """Counts CPU seconds, which a busy machine does not inflate, and keeps an alarm set while it counts."""

    def __init__(self, alarm: Alarm, limit: float) -> None:
        self.seconds = 0.0
        self._alarm, self._limit = alarm, limit
        self._holds = 1

    def __enter__(self) -> Self:
        event.register(_COMPILING, self)
        self.on_end()
        return self

    def __exit__(self, *raised: object) -> None:
        self.on_start()
        event.unregister(_COMPILING, self)

    def on_start(self, compiling: Any = None) -> None:
        """Stop counting."""
        self._holds += 1
        if self._holds == 1:
            self.seconds += _cpu_seconds()
            self._limit -= time.monotonic()
            self._alarm(None)

    def on_end(self, compiling: Any = None) -> None:
        """Count again."""
        self._holds -= 1
        if self._holds == 0:
            self._alarm(self._limit)
            self._limit += time.monotonic()
            self.seconds -= _cpu_seconds()
