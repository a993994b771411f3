"""The same fit through each way that users call it: the class, the command and a study."""

import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

import sparsehazard as sh
from hazardbench.learners.builtins import BUILTINS
from speed.commands import CLI, OUTCOME
from speed.datasets import SEED, Dataset, simulate, write_cohort
from speed.timing import Row, seconds, usage

METHODS = (
    *("auto", "ridge", "lasso", "survemvs", "gsslasso", "group-lasso", "group-scad"),
    *("cox-bma", "univariate", "isis", "coxboost"),
)
SHAPES = (150, 400), (800, 4000)
FOLDS = 5

_STUDY = """
name = "timing"
seed = 1
replicates = 1

[[scenario]]
name = "cohort"
folds = {folds}
data = {{ features = "features.parquet", outcome = "outcome.csv", time = "time", event = "event"{groups} }}

[[method]]
use = "{method}"
"""


def _estimator(method: str, data: Dataset) -> Any:
    builtin = BUILTINS[method]
    model = getattr(sh, builtin.target.split(":")[1])(**builtin.params)
    return model.set_params(groups=data.groups) if "group" in builtin.summary.lower() else model


def _through_each(method: str, data: Dataset, folder: Path) -> Row:
    model, run = _estimator(method, data), partial(usage, threads=1)
    grouped = getattr(model, "groups", None) is not None
    in_class = seconds(partial(model.fit, data.X, data.y))

    files = folder / "features.parquet", "--outcome", folder / "outcome.csv"
    options = "--method", method, "--folds", FOLDS, *(("--groups", folder / "sets.gmt") if grouped else ())
    command = run([sys.executable, *CLI, "fit", *files, *OUTCOME, *options, "--out", folder / method])

    study, out = folder / "study.toml", folder / f"{method}-study"
    text = _STUDY.format(folds=FOLDS, method=method, groups=', groups = "sets.gmt"' * grouped)
    study.write_text(text, encoding="utf-8")
    whole = run([sys.executable, *CLI, "run", study, "--jobs", 1, "--out", out])
    fitting = pd.read_csv(out / "summary.csv").query("metric == 'seconds'")["mean"].max()
    return {"in_class": in_class, "command": command.wall, "study": whole.wall, "study_fits": fitting}


def measure() -> Iterator[Row]:
    for n, p in SHAPES:
        data = simulate(SEED + 2, n, p, block=20)
        with TemporaryDirectory() as name:
            folder = Path(name)
            write_cohort(folder, data)
            sets = ["\t".join([group, "-", *(f"G{j}" for j in members)]) for group, members in data.groups.items()]
            (folder / "sets.gmt").write_text("\n".join(sets), encoding="utf-8")
            for method in METHODS:
                yield {"method": method, "shape": f"{n:,} x {p:,}"} | _through_each(method, data, folder)
