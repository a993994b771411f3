"""Running a peer in its own interpreter, through one of `programs/`.

Given a package's name, a program prints its version. Given a peer and a folder, it reads each `NAME.in`
there as doubles, and fits the grid on all rows (fold 0) and then on each fold's, until the budget is spent.
A fit writes `SLACK-FOLD.out`: its CPU seconds, its number of steps, and the columns, steps and values of its
nonzero coefficients.
"""

import os
import subprocess
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy import sparse
from scipy.stats import rankdata

from sparsehazard.kernels.arrays import Floats, Indices
from speed.datasets import N_FOLDS, Dataset

R_PACKAGES = ("glmnet", "grpreg", "SGL", "BhGLM", "survival")
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}


@dataclass(frozen=True)
class Task:
    data: Dataset
    grid: Floats
    grouped: bool = False
    most: int | None = None
    """grpreg's `dfmax`: the path ends past so many nonzero coefficients."""
    slacks: tuple[float, ...] = (1000, 100, 10, 1)
    """The multiples of its default tolerance at which a peer is tried, loosest first."""
    budget: float = 15
    """CPU seconds after which no further fold is timed."""
    patience: float = 40
    """Seconds past the budget after which a peer counts as stalled."""

    @cached_property
    def members(self) -> list[Indices]:
        """The peer's groups. It gets a copy of a column for each group that holds it."""
        return list(self.data.groups.values()) if self.grouped else [np.arange(self.data.X.shape[1])]


@dataclass(frozen=True)
class Run:
    """One peer at `slack` times its default tolerance: the fit on all rows, then the timed folds."""

    peer: str
    slack: float
    seconds: list[float]
    paths: list[sparse.csc_array]
    """Empty if the peer stalled. `seconds` then holds how long it had been running."""

    @property
    def cv_seconds(self) -> float:
        """A fold that was not timed counts as the mean of the others, or else as its share of the rows."""
        whole, *folds = self.seconds
        return whole + (N_FOLDS * float(np.mean(folds)) if folds else (N_FOLDS - 1) * whole)


@dataclass(frozen=True)
class Peers:
    interpreters: Mapping[str, str]
    """For each package."""

    def _command(self, name: str) -> list[str]:
        package = name.split()[0]
        program = Path(__file__).parent / "programs" / ("peer.R" if package in R_PACKAGES else "peer.py")
        return [self.interpreters[package], str(program), name]

    @cached_property
    def versions(self) -> dict[str, str]:
        """Of the packages that are installed."""
        found = {}
        for package in self.interpreters:
            try:
                found[package] = subprocess.check_output(self._command(package), stderr=subprocess.DEVNULL)
            except (OSError, subprocess.CalledProcessError):
                continue
        return {package: version.decode().strip() for package, version in found.items()}

    def run(self, peer: str, task: Task, slacks: Sequence[float], budget: float = 0) -> list[Run]:
        """One run for each slack, or none if the peer is absent. Without a budget no fold is fitted."""
        if peer.split()[0] not in self.versions:
            return []
        with TemporaryDirectory() as name:
            folder, stalled = Path(name), 0.0
            _write(folder, task, slacks, budget)
            try:
                command, env = [*self._command(peer), name], os.environ | ONE_THREAD
                subprocess.run(command, env=env, timeout=budget + task.patience, check=True, capture_output=True)
            except subprocess.TimeoutExpired:
                stalled = sum(time.time() - mark.stat().st_mtime for mark in folder.glob("started"))
            except subprocess.CalledProcessError as error:
                raise RuntimeError(f"{peer} failed:\n{error.stderr.decode()}") from None
            runs = []
            for slack in slacks:
                files = [folder / f"{slack:g}-{fold}.out" for fold in range(N_FOLDS + 1)]
                fits = [_read(file, task) for file in files if file.exists()]
                runs.append(Run(peer, slack, [fit[0] for fit in fits] or [stalled], [fit[1] for fit in fits]))
                if not fits:
                    break
            return runs


def _write(folder: Path, task: Task, slacks: Sequence[float], budget: float) -> None:
    data, column = task.data, np.concatenate(task.members)
    given = {
        "X": data.X.T[column],
        "group": np.repeat(1 + np.arange(len(task.members)), list(map(len, task.members))),
        "time": rankdata(data.y["time"], "dense"),  # glmnet refuses a time of 0, and only the order matters
        "event": data.y["event"],
        "folds": data.folds + 1,
        "strata": data.stratum,
        "grid": task.grid,
        "most": task.most or column.size,
        "slack": slacks,
        "budget": budget,
    }
    for name, values in given.items():
        np.ascontiguousarray(values, dtype=np.float64).tofile(folder / f"{name}.in")


def _read(file: Path, task: Task) -> tuple[float, sparse.csc_array]:
    """The seconds, and the coefficients with a column's copies summed."""
    (seconds, steps), entries = np.split(np.fromfile(file), [2])
    copy, step, value = entries.reshape(3, -1)
    at = np.concatenate(task.members)[copy.astype(int)], step.astype(int)
    return float(seconds), sparse.csc_array((value, at), shape=(task.data.X.shape[1], int(steps)))
