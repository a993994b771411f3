"""Timing a fit without the time that numba takes to compile it."""

import os
import time
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numba.core import event

Alarm = Callable[[float | None], None]
"""Asks for this process to be ended in so many seconds, or with None takes that back."""

_COMPILING = "numba:compiler_lock"  # held while a kernel is compiled, and while one is read from the cache


def _clocks() -> np.ndarray:
    used = os.times()
    return np.array([time.process_time() + used.children_user + used.children_system, time.monotonic()])


class Stopwatch(event.Listener):
    """Counts CPU `seconds`, which a busy machine does not inflate, and those `elapsed` on the clock.

    While it counts, the alarm is set to what is left of `limit`.
    """

    def __init__(self, alarm: Alarm = lambda seconds: None, limit: float = np.inf) -> None:
        self.seconds = self.elapsed = 0.0
        self._alarm, self._limit = alarm, limit
        self._pauses = 1

    def __enter__(self) -> Self:
        event.register(_COMPILING, self)
        self.on_end()
        return self

    def __exit__(self, *raised: object) -> None:
        self.on_start()
        event.unregister(_COMPILING, self)

    def on_start(self, compiling: Any = None) -> None:
        self._pauses += 1
        if self._pauses == 1:
            cpu, wall = (_clocks() - self._resumed).tolist()
            self.seconds += cpu
            self.elapsed += wall
            self._alarm(None)

    def on_end(self, compiling: Any = None) -> None:
        self._pauses -= 1
        if self._pauses == 0:
            self._alarm(self._limit - self.elapsed)
            self._resumed: np.ndarray = _clocks()
