"""What a person waits for, by the wall clock."""

import os
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from hazardbench.cohort import load_matrix
from hazardbench.runner import run_study
from hazardbench.store import read_results
from hazardbench.study import load_study, narrow
from speed.datasets import SEED
from speed.timing import Row, once, python, seconds

_wall = partial(seconds, clock=time.perf_counter)
_wall_once = partial(once, clock=time.perf_counter)

_FIT = """
import sys
from sparsehazard import *
from speed.datasets import simulate
data = simulate(0, 100, 100)
for name in sys.argv[1:]:
    globals()[name]().fit(data.X, data.y)
"""


def _help() -> Row:
    command = "-m", "hazardbench.cli", "--help"
    imported = {line.split("|")[-1].strip() for line in python("-X", "importtime", *command).splitlines()}
    note = f"imports {'' if 'numpy' in imported else 'no '}NumPy"
    return {"job": "`hazardbench --help`", "seconds": _wall(partial(python, *command)), "note": note}


def _compilation() -> Iterator[Row]:
    others = "GroupCox", "GroupSpikeSlabCox", "SurvEMVS", "CoxBMA", "UnivariateCox"
    with TemporaryDirectory() as cache:
        fit = partial(python, "-c", _FIT, env=os.environ | {"NUMBA_CACHE_DIR": cache})
        lasso, rest = _wall_once(lambda: fit("CoxLasso")), _wall_once(lambda: fit(*others))
        later = _wall_once(lambda: fit("CoxLasso"))
    yield {"job": "an installation's first lasso", "seconds": lasso, "note": "imports and compilation"}
    yield {"job": "then the other estimators' first fits", "seconds": rest, "note": ", ".join(others)}
    yield {"job": "a later process's first lasso", "seconds": later, "note": "imports and cached kernels"}


def _reading(genes: int = 20_000, samples: int = 500) -> Iterator[Row]:
    values = np.random.default_rng(SEED).gamma(4, 2, (samples, genes)).round(4)
    table = {"gene": [f"G{j}" for j in range(genes)]} | {f"S{i}": one for i, one in enumerate(values)}
    with TemporaryDirectory() as folder:
        file = Path(folder, "expression.tsv")
        csv.write_csv(pa.table(table), file, csv.WriteOptions(delimiter="\t", quoting_style="none"))
        ours = _wall(partial(load_matrix, file))
        read = partial(pd.read_csv, file, sep="\t", index_col=0)
        default, arrow = _wall(read), _wall(partial(read, engine="pyarrow"))
    note = f"pandas: {default:.2f}; with its pyarrow engine: {arrow:.2f}"
    yield {"job": f"reading {genes:,} genes x {samples} samples", "seconds": ours, "note": note}


def measure() -> Iterator[Row]:
    yield _help()
    yield from _compilation()
    yield from _reading()


def _run(folder: str, workers: int, replicates: int) -> float:
    spec = narrow(load_study("duan2018"), ("s1", "s2"), replicates=replicates)
    return _wall_once(lambda: run_study(spec, folder, jobs=workers, say=lambda _: None))


def study(replicates: int = 200) -> Iterator[Row]:
    for workers in (1, 2):
        # A new process, so that no run finds workers already started.
        with TemporaryDirectory() as folder, ProcessPoolExecutor(1, get_context("spawn")) as fresh:
            taken = fresh.submit(_run, folder, workers, replicates).result()
            times = read_results(folder).table.query("metric == 'seconds'")
            shared = times.assign(method=times["method"].str.split(".").str[0])  # a method's rows share a fit
            fits = shared.drop_duplicates(["scenario", "replicate", "method"])["value"]
            report = _wall_once(partial(python, "-m", "hazardbench.cli", "report", folder))
        yield {"workers": workers, "fits": fits.size, "seconds": taken, "fitting": fits.sum(), "report": report}
