"""How large a study may be. What is past a limit is refused before anything is drawn."""

import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil
from rich.filesize import decimal

from hazardbench.errors import UserError

MAX_FITS = 10_000_000
_COPIES = 4
"""Of a replicate's matrix in a worker: the replicate, the method's copy, and two more to fit it."""
_WORKER_BYTES = 300_000_000
_CGROUPS, _OWN_CGROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


def memory() -> int:
    """The machine's memory, or less where a container, SLURM or `ulimit -v` says so."""
    limits = [psutil.virtual_memory().total, *_cgroup_limits(), *_slurm_limits()]
    if hasattr(psutil, "RLIMIT_AS"):
        limits.append(psutil.Process().rlimit(psutil.RLIMIT_AS)[0])
    return min(limit for limit in limits if limit > 0)  # The others stand for no limit.


def _cgroup_limits() -> Iterator[int]:
    """Those of this process's control group and of each above it, in both versions of cgroups."""
    for line in _OWN_CGROUPS.read_text().splitlines() if _OWN_CGROUPS.is_file() else []:
        _, controllers, group = line.split(":", 2)
        if not controllers:
            root, file = _CGROUPS, "memory.max"
        elif "memory" in controllers.split(","):
            root, file = _CGROUPS / controllers, "memory.limit_in_bytes"
        else:
            continue
        own = Path(group.lstrip("/"))
        for folder in (own, *own.parents):
            with suppress(OSError, ValueError):  # A container sees only the root, and "max" is no limit.
                yield int((root / folder / file).read_text())


def _slurm_limits() -> Iterator[int]:
    """SLURM may enforce a job's memory by polling, with no control group. It counts in MiB."""
    with suppress(KeyError, ValueError):
        yield 2**20 * int(os.environ["SLURM_MEM_PER_NODE"])
    with suppress(KeyError, ValueError):
        yield 2**20 * int(os.environ["SLURM_MEM_PER_CPU"]) * int(os.environ["SLURM_CPUS_ON_NODE"])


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
