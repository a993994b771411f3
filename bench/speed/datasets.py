"""Inputs for the timings."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sksurv.util import Surv

from hazardbench.cohort import CohortSpec, read_dataset
from hazardbench.learners.task import prepare
from hazardbench.records import Split
from sparsehazard import make_folds

SEED, N_FOLDS = 1, 10
DUAN_EFFECTS = (0.2, -0.2, 0.3, -0.3, 0.4, -0.4)
TANG_EFFECTS = (0.8, -0.7, 1.0, -0.9, -0.8, 0.9, -1.0, 0.7)


@dataclass(frozen=True)
class Dataset:
    X: NDArray[np.float64]
    y: NDArray[np.void]
    folds: NDArray[np.intp]
    groups: dict[str, NDArray[np.intp]]
    strata: NDArray[np.intp] | None = None

    @property
    def stratum(self) -> NDArray[np.intp]:
        return np.zeros_like(self.folds) if self.strata is None else self.strata


@dataclass(frozen=True)
class Contrast:
    """An effect of the difference between one column and the sum of some others, which it follows closely."""

    correlation: float
    sd: float
    """That of its part of the log hazard."""
    n_others: int = 1
    suppressor: bool = False
    """Whether the others, taken alone, are unrelated to the outcome. If not, both sides are equally related to it."""

    def plant(self, columns: NDArray[np.float64], rng: np.random.Generator) -> NDArray[np.float64]:
        """Overwrite one of the `columns`, which are rows here, and return the log hazard."""
        follower, *others = rng.choice(len(columns), 1 + self.n_others, replace=False)
        leader, own = columns[others].sum(axis=0), rng.normal(size=columns.shape[1])
        leader /= leader.std()
        columns[follower] = self.correlation * leader + np.sqrt(1 - self.correlation**2) * own
        difference = own if self.suppressor else columns[follower] - leader
        return self.sd * difference / np.std(difference)


def simulate(
    seed: int,
    n: int = 500,
    p: int = 1000,
    *,
    effects: tuple[float, ...] = DUAN_EFFECTS,
    rho: float = 0.6,
    block: int = 50,
    exchangeable: bool = False,
    clustered: bool = False,
    censoring: float = 0.4,
    distinct_times: int | None = None,
    n_strata: int = 1,
    contrasts: tuple[Contrast, ...] = (),
) -> Dataset:
    """Normal columns in blocks, autoregressive unless `exchangeable`, with exponential times."""
    rng = np.random.default_rng(seed)
    label = np.arange(p) // block
    columns = rng.normal(size=(p, n))
    if exchangeable:
        columns = np.sqrt(1 - rho) * columns + np.sqrt(rho) * rng.normal(size=(label[-1] + 1, n))[label]
    else:
        for j in np.flatnonzero(np.arange(p) % block):
            columns[j] = rho * columns[j - 1] + np.sqrt(1 - rho**2) * columns[j]
    hidden = np.zeros(n)
    for contrast in contrasts:
        hidden += contrast.plant(columns, rng)
    at = rng.choice(min(p, 3 * block) if clustered else p, len(effects), replace=False)
    time = rng.exponential(size=n) / np.exp(np.array(effects) @ columns[at] + hidden)
    limit = rng.exponential(size=n)
    limit *= np.quantile(time / limit, 1 - censoring)
    observed = np.minimum(time, limit)
    if distinct_times:
        observed = 1.0 + np.argsort(np.argsort(observed)) * distinct_times // n
    return Dataset(
        np.ascontiguousarray(columns.T),
        Surv.from_arrays(time <= limit, observed),
        make_folds(time <= limit, N_FOLDS, random_state=rng),
        {f"g{g}": np.flatnonzero(label == g) for g in range(label[-1] + 1)},
        rng.integers(n_strata, size=n) if n_strata > 1 else None,
    )


def cohort(folder: Path, name: str, gene_sets: str | None = None) -> Dataset:
    """A TCGA cohort's overall survival. With `gene_sets`, only the genes that lie in a set."""
    spec = CohortSpec(
        features=folder / "cohorts" / f"{name}.expr.tsv.gz",
        outcome=folder / "cohorts" / f"{name}.survival.tsv",
        time=("OS.time",),
        event="OS",
        groups=folder / "genesets" / gene_sets if gene_sets else None,
        pathway_genes_only=bool(gene_sets),
    )
    data = read_dataset(spec)
    rows, y = np.arange(len(data.X)), data.target.y
    task = prepare(data, Split(rows, rows[:1], make_folds(y["event"], N_FOLDS, random_state=0)), None)
    return Dataset(np.ascontiguousarray(task.X, dtype=np.float64), y, task.folds, dict(task.groups or {}))


def outcome_table(data: Dataset) -> pd.DataFrame:
    samples = [f"S{i}" for i in range(len(data.y))]
    return pd.DataFrame({"sample": samples, "time": data.y["time"], "event": data.y["event"].astype(int)})


def write_cohort(folder: Path, data: Dataset) -> tuple[Path, Path]:
    """The files of the features, which are G0, G1 and so on, and of the outcome."""
    files, outcome = (folder / "features.parquet", folder / "outcome.csv"), outcome_table(data)
    features = pd.DataFrame(data.X).add_prefix("G")
    pd.concat([outcome["sample"], features], axis=1).to_parquet(files[0])
    outcome.to_csv(files[1], index=False)
    return files
