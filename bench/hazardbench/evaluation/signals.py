"""Ending in good order when a batch system says so."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def tidying_on_sigterm() -> Iterator[None]:
    """Inside, SIGTERM raises `SystemExit`, so that files are closed and workers ended, on a cluster too.

    Use it only while this process waits for others: a method that holds Python's lock would keep the handler out.
    """
    if threading.current_thread() is not threading.main_thread() or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield
        return
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
