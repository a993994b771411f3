"""`CoxRidge` and `AutoCox`: beside glmnet's cross-validated ridge on real cohorts, and alone on large inputs."""

import os
import subprocess
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy.stats import rankdata

import sparsehazard as sh
from hazardbench.cohort import CohortSpec, read_dataset
from hazardbench.learners.task import Task, prepare
from hazardbench.records import Split
from speed.datasets import N_FOLDS, SEED, simulate
from speed.peers import Peers
from speed.scaling import peak_bytes
from speed.timing import Row, limited_to, once, seconds

TARGETS = {sh.CoxRidge: 50, sh.AutoCox: 10}
"""How many times as fast as the peer each aims to be."""
COHORTS = ("glioma_nutt", "mcl_rosenwald", "ov_karlan", "bladder_dyrskjot", "tcga_luad", "tcga_gbmlgg")
SHAPES = ((1000, 20_000), (20_000, 2000), (100_000, 300))


def _cohort(suite: Path, name: str) -> Task:
    """With its covariates, clipped and imputed as `fit` does it."""
    covariates = pd.read_csv(suite / "index.csv", index_col="name", keep_default_na=False)["covariates"][name]
    spec = CohortSpec(
        features=suite / name / "features.tsv.gz",
        outcome=suite / name / "clinical.tsv",
        time=("time",),
        event="event",
        adjust=covariates.split(),
    )
    data = read_dataset(spec)
    rows = np.arange(len(data.X))
    return prepare(data, Split(rows, rows[:1], sh.make_folds(data.target.event, N_FOLDS, random_state=0)), None)


def _glmnet_seconds(peers: Peers, task: Task) -> float:
    if "glmnet" not in peers.versions:
        return np.nan
    time = rankdata(task.target.time, "dense")  # glmnet refuses a time of 0, and only the order matters
    with TemporaryDirectory() as folder:
        file, program = Path(folder, "cohort"), Path(__file__).parent / "programs" / "ridge.R"
        np.vstack([time, task.target.event, task.folds + 1, task.X.T]).tofile(file)
        arguments = (program, file, len(task.X), len(task.covariates.names))
        command = [peers.interpreters["glmnet"], *map(str, arguments)]
        return float(subprocess.run(command, env=os.environ | limited_to(1), check=True, capture_output=True).stdout)


def cohorts(peers: Peers, folder: Path | None) -> Iterator[Row]:
    """A row for each cohort and estimator. Without the data there is none, and without glmnet no ratio."""
    if folder is None:
        return
    for name in COHORTS:
        task = _cohort(folder / "suite", name)
        peer, covariates = _glmnet_seconds(peers, task), np.arange(task.columns.size, task.X.shape[1])
        about = {"cohort": name, "n": len(task.X), "p": task.columns.size, "covariates": covariates.size}
        for estimator, target in TARGETS.items():
            ours = seconds(partial(estimator(unpenalized=covariates).fit, task.X, task.target.y))
            timings = {"seconds": ours, "peer_seconds": peer, "ratio": peer / ours, "target": target}
            yield about | {"method": estimator.__name__} | timings


def large() -> Iterator[Row]:
    """A row for each shape and estimator."""
    small = simulate(SEED, 200, 100)
    sh.AutoCox().fit(small.X, small.y)  # so that no kernel's loading counts
    for n, p in SHAPES:
        data = simulate(SEED, n, p)
        for estimator in TARGETS:
            fit = partial(estimator().fit, data.X, data.y)
            sizes = {"seconds": once(fit), "extra_bytes": peak_bytes(fit), "matrix_bytes": data.X.nbytes}
            yield {"method": estimator.__name__, "n": n, "p": p} | sizes
