"""The estimators beside those of release 0.1.0, which shows a change whatever the machine."""

import pickle
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from sparsehazard.estimators.spike_slab import PAPER_GRID
from speed.datasets import SEED, Dataset, simulate
from speed.jobs import UNTUNED, grouped_data
from speed.timing import Row

_PROGRAM = Path(__file__).parent / "programs" / "fit.py"


def _jobs() -> Iterator[tuple[str, str, dict[str, Any], Dataset]]:
    for p in (1000, 50_000):
        data = simulate(SEED, p=p)
        yield f"lasso, p = {p:,}", "CoxLasso", {"cv": data.folds}, data
    yield "SurvEMVS, p = 1,000", "SurvEMVS", {}, simulate(SEED)
    data = grouped_data()
    grouped = {"groups": data.groups, "cv": data.folds}
    yield "gsslasso", "GroupSpikeSlabCox", grouped | {"s0": PAPER_GRID}, data
    yield "group lasso", "GroupCox", grouped, data
    yield "group SCAD", "GroupCox", grouped | {"penalty": "scad"}, data
    for name, design in UNTUNED.items():
        data = simulate(SEED + 1, **design)
        yield f"lasso, {name}", "CoxLasso", {"cv": data.folds, "ties": "breslow"}, data


def measure(release: str | None) -> Iterator[Row]:
    with TemporaryDirectory() as folder:
        names, files = [], list[Path]()
        for name, estimator, params, data in _jobs():
            names.append(name)
            files.append(Path(folder, str(len(files))))
            files[-1].write_bytes(pickle.dumps((estimator, params, data.X, data.y, data.strata)))

        def timed(python: str | None) -> list[float]:
            if python is None:
                return [np.nan] * len(files)
            return list(map(float, subprocess.check_output([python, "-I", _PROGRAM, *files]).split()))

        for name, ours, earlier in zip(names, timed(sys.executable), timed(release), strict=True):
            yield {"job": name, "ours": ours, "release": earlier}
