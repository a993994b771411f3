"""The passes over a block of columns that a score test needs and no matrix product gives. Columns are SIMD lanes."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray
from scipy import sparse

from sparsehazard.kernels.arrays import Floats, Indices, Matrix
from sparsehazard.kernels.jit import leaf
from sparsehazard.likelihood.cox import RiskSets

Reals = NDArray[np.floating[Any]]


@leaf
def _centred(x: float, mean: float, missing: float) -> float:
    return x - mean if (x == x) & (x != missing) else 0.0


@leaf
def _has_one_value(column: NDArray[Any], missing: float) -> bool:
    low, high = np.inf, -np.inf
    for x in column:
        if (x == x) & (x != missing):
            low, high = min(low, x), max(high, x)
    return low == high


@leaf
def _standardise(X: NDArray[Any], order: Indices, missing: float, mean: Floats, scale: Floats, out: Reals) -> None:
    """`mean` and `scale` are working memory, and start as zeros."""
    for i in range(len(X)):
        for j in range(mean.size):
            x = np.float64(X[i, j])
            mean[j] += _centred(x, 0.0, missing)
            scale[j] += (x == x) & (x != missing)
    for j in range(mean.size):
        mean[j] /= max(scale[j], 1.0)
        scale[j] = 0.0
    for i in range(len(X)):
        for j in range(mean.size):
            scale[j] = max(scale[j], abs(_centred(np.float64(X[i, j]), mean[j], missing)))
    for j in range(mean.size):
        could_be_rounding = scale[j] <= 1e-10 * abs(mean[j])
        is_constant = scale[j] < 1e-300 or (could_be_rounding and _has_one_value(X[:, j], missing))
        scale[j] = 0.0 if is_constant else 1 / scale[j]
    for i in range(len(X)):
        row = X[order[i]]
        for j in range(mean.size):
            out[i, j] = _centred(np.float64(row[j]), mean[j], missing) * scale[j]


def standardised(given: Matrix, order: Indices, missing: float, real: DTypeLike) -> NDArray[Any]:
    """The rows `order` of some columns, centred and scaled to reach 1 or -1. NaN and `missing` become 0."""
    given = given.toarray() if sparse.issparse(given) else given
    given = np.require(given, np.int8 if given.dtype == np.int8 else np.float64, ["C", "W"])
    mean, scale = np.zeros((2, given.shape[1]))
    result = np.empty(given.shape, dtype=real)
    _standardise(given, order, missing, mean, scale, result)
    return result


@leaf
def _add(factor: float, values: Reals, sums: Reals) -> None:
    if factor != 0:
        for j in range(sums.size):
            sums[j] += factor * values[j]


@leaf
def squared_means(sets: RiskSets, risk: Reals, factors: Reals, X: Reals, work: Reals, out: Reals) -> None:
    """Add to `out` the sum over the events of (factors[e, 0] * a + factors[e, 1] * b)^2, for each column of X.

    b is the sum of risk * x over an event's tie, if it has one, and a is that over the rest of its risk set.
    """
    sums, tied, e = work[0], work[1], 0
    tied.fill(0)
    for s in range(sets.bounds.size - 1):
        row = gone = np.int64(sets.bounds[s])
        sums.fill(0)
        while e < sets.event_row.size and sets.event_row[e] < sets.bounds[s + 1]:
            before, through = sets.before[e] - s, sets.through[e] - s
            is_tied = through - before > 1
            while row < through:
                _add(risk[row], X[row], tied if is_tied and row >= before else sums)
                row += 1
            while sets.waiting.size and gone < sets.waiting[e] - s:
                _add(-risk[sets.by_entry[gone]], X[sets.by_entry[gone]], sums)
                gone += 1
            for _ in range(through - before):
                of_rest, of_tie = factors[e, 0], factors[e, 1]
                if of_rest != 0:
                    for j in range(out.size):
                        mean = of_rest * sums[j] + of_tie * tied[j]
                        out[j] += mean * mean
                e += 1
            if is_tied:
                for j in range(out.size):
                    sums[j] += tied[j]
                    tied[j] = 0
