"""How time and memory grow with the input, and what further cores give to one fit."""

import time
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import joblib
import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

import sparsehazard as sh
from speed.datasets import SEED, simulate
from speed.timing import Row, repeated, seconds

SHAPES = {"p": [(500, 500), (500, 5000), (500, 50_000)], "n": [(500, 200), (5000, 200), (50_000, 200)]}


def peak_bytes(job: Callable[[], object]) -> int:
    tracemalloc.start()
    try:
        job()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def _cases(n: int, p: int) -> Iterator[tuple[str, Callable[[], object], int]]:
    """A name, a fit, and the bytes of its matrix."""
    data = simulate(SEED, n, p)
    tail = sparse.csc_array(np.where(data.X > 1.645, data.X, 0))  # 5% of the entries
    cases: dict[str, tuple[Any, Any]] = {
        "lasso": (sh.CoxLasso(), data.X),
        "lasso, float32": (sh.CoxLasso(), data.X.astype(np.float32)),
        "lasso, sparse": (sh.CoxLasso(), tail),
        "group lasso": (sh.GroupCox(data.groups), data.X),
        "gsslasso": (sh.GroupSpikeSlabCox(data.groups), data.X),
        "SurvEMVS": (sh.SurvEMVS(), data.X),
    }
    for name, (model, X) in cases.items():
        parts = (X.data, X.indices, X.indptr) if sparse.issparse(X) else (X,)
        yield name, partial(model.fit, X, data.y), sum(part.nbytes for part in parts)


def growth() -> Iterator[Row]:
    for _, fit, _ in _cases(200, 100):
        fit()  # so that no kernel's loading counts as memory
    for axis, shapes in SHAPES.items():
        for n, p in shapes:
            for name, fit, matrix in _cases(n, p):
                sizes = {"extra_bytes": peak_bytes(fit), "matrix_bytes": matrix, "seconds": repeated(fit)}
                yield {"method": name, "axis": axis, "size": {"n": n, "p": p}[axis]} | sizes


def cores(n: int = 2000, p: int = 20_000) -> Iterator[Row]:
    data = simulate(SEED, n, p)
    for name, model in {"lasso": sh.CoxLasso(), "SurvEMVS": sh.SurvEMVS()}.items():
        found: Row = {"job": f"{name}, {n:,} x {p:,}"}
        for label, threads in {"one": 1, "all": joblib.cpu_count()}.items():
            with threadpool_limits(threads):
                found[label] = seconds(partial(model.fit, data.X, data.y), time.perf_counter)
        yield found
