"""The least time that our algorithms could take at this machine's memory and arithmetic rates."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from numpy.typing import NDArray

import sparsehazard as sh
from speed.datasets import N_FOLDS, SEED, simulate
from speed.timing import Row, seconds


def flop_rate(dtype: type, size: int = 1536) -> float:
    """Operations a second in a large matrix product, the best that a core sustains."""
    square: NDArray[np.floating] = np.ones((size, size), dtype)
    return 2 * size**3 / seconds(lambda: square @ square)


def read_rate(n_bytes: int) -> float:
    """Bytes a second from an array of this size, in whichever cache it fits."""
    values = np.ones(n_bytes // 8)
    return n_bytes / seconds(lambda: values @ values)


def _row(job: str, taken: float, passes: int, pass_bytes: int, flops: float, dtype: type, first: float) -> Row:
    """`first` is the time to read the input. After it, the slower of memory and arithmetic sets the pace."""
    reading, arithmetic = read_rate(pass_bytes), flop_rate(dtype)
    floor = first + max(passes * pass_bytes / reading, flops / arithmetic)
    rates = {"read_rate": reading, "flop_rate": arithmetic}
    return {"job": job, "passes": passes, "flops": flops, "floor": floor, "seconds": taken} | rates


def measure() -> Iterator[Row]:
    for p in (1000, 5000, 50_000):
        data = simulate(SEED, p=p)
        X, y, first = data.X, data.y, data.X.nbytes / read_rate(data.X.nbytes)
        lasso = sh.CoxLasso(cv=data.folds)
        taken, steps = seconds(partial(lasso.fit, X, y)), lasso.lambdas_.size
        flops = 2 * X.size * (N_FOLDS + 1) * steps
        yield _row(f"lasso, p = {p:,}", taken, steps, 4 * X.size, flops, np.float32, first)
        if p == 50_000:
            continue
        emvs = sh.SurvEMVS()
        taken, pairs = seconds(partial(emvs.fit, X, y)), zip(emvs.v0_path_, emvs.v1_path_, strict=True)
        sweeps = [sh.SurvEMVS(v0=v0, v1=v1).fit(X, y).n_iter_ for v0, v1 in pairs]
        flops = 8 * X.size * sum(sweeps)
        yield _row(f"SurvEMVS, p = {p:,}", taken, max(sweeps), X.nbytes // 2, flops, np.float32, first)
