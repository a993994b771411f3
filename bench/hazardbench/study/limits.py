"""How large a study may be. What is past a limit is refused before anything is drawn."""

import shutil
from contextlib import suppress
from pathlib import Path

import psutil
from rich.filesize import decimal

from hazardbench.errors import UserError

MAX_FITS = 10_000_000
_COPIES = 4
"""Of a replicate's matrix in a worker: the replicate, the method's copy, and two more to fit it."""
_WORKER_BYTES = 300_000_000


def memory() -> int:
    """The machine's memory, or less where a container or `ulimit -v` says so."""
    total = psutil.virtual_memory().total
    with suppress(OSError, ValueError):
        total = min(total, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    if hasattr(psutil, "RLIMIT_AS") and (cap := psutil.Process().rlimit(psutil.RLIMIT_AS)[0]) > 0:
        total = min(total, cap)
    return total


def worker_bytes(rows: int, columns: int) -> int:
    return _WORKER_BYTES + 8 * _COPIES * rows * columns


def check_matrix(rows: int, columns: int) -> None:
    if (needed := worker_bytes(rows, columns)) > memory():
        raise UserError(
            f"a fit of {rows:,} rows by {columns:,} columns needs about {decimal(needed)} of memory, "
            f"and this machine allows {decimal(memory())}"
        )


def check_fits(fits: int) -> None:
    if fits > MAX_FITS:
        raise UserError(f"the study has {fits:,} fits (scenarios x replicates x methods); the limit is {MAX_FITS:,}")


def check_disk(needed: int, folder: Path) -> None:
    if needed > (free := shutil.disk_usage(folder).free):
        raise UserError(f"the results need about {decimal(needed)}, and {folder} has {decimal(free)} free")
