"""Small study files, and the command line, for the tests of the engine."""

import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pandas as pd
import psutil

from hazardbench.store import read_results
from hazardbench.study import load_study

HAZARDBENCH = [sys.executable, "-m", "hazardbench.cli"]

SCENARIO = """
[[scenario]]
name = "s"
n = 60
n_test = 40
p = 8
covariates = { kind = "ar", rho = 0.5, block = 4 }
effects = { values = [1, -1], at = [1, 5] }
censoring = { kind = "uniform", rate = 0.3 }
"""


def methods(*uses):
    return "".join(f'[[method]]\nuse = "{use}"\n' for use in uses)


def write_study(folder, text, *settings):
    path = Path(folder, "study.toml")
    path.write_text(text, encoding="utf-8")
    return load_study(path, settings)


def untimed(directory):
    """A folder's results without the one metric that differs from run to run."""
    table = read_results(directory).table
    table = table[table["metric"] != "seconds"].reset_index(drop=True)
    return table.astype(dict.fromkeys(["scenario", "method", "metric", "status"], str))


@contextmanager
def room_for(size):
    """No file can grow past `size` bytes, as if the disk were full."""
    import resource

    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def wait_until(condition):
    deadline = time.monotonic() + 180
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def has_ended(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    return True


def assert_same_results(one, other):
    pd.testing.assert_frame_equal(untimed(one), untimed(other), check_exact=True)
