"""A score test for signal that a penalised model has yet to fit.

Columns enter a path in the order of their own scores. A contrast of correlated columns has small scores and a large
joint effect, so it enters after much noise has, and CVPL falls before it rises.
"""

import numpy as np
from scipy import linalg, sparse

from sparsehazard.kernels.arrays import Floats, Indices, Singles
from sparsehazard.solver.design import Design
from sparsehazard.solver.driver import Solver

_SUSPECTS = 32
"""Of many columns, this many single ones and this many pairs are tested."""
_ALWAYS_TESTED, _MOST_TESTED = 150, 600
"""All columns are tested if there are at most so many: the first, or the second if the rows are as many."""
_SKETCH = 40
"""So many numbers a column are enough to find its close correlates."""
_RIDGE = 1e-3
"""Added to the unit diagonal of the information, so that copies of a column are no contrast."""


def unfitted_gain(solver: Solver) -> float:
    """What one more column, or all together, would add to pl of the fit on all rows, beyond what chance gives.

    A column is tested alone, beside each other one and beside all others.
    """
    design, likelihood = solver.design, solver.likelihood
    residual = likelihood.derivatives(solver.state.eta[0])[1]
    expected = np.maximum(likelihood.sets.event_weight[0] - residual, 0)
    varying = np.flatnonzero(design.columns.scale[0])
    if not varying.size:
        return 0.0
    tests_all = varying.size <= np.clip(residual.size, _ALWAYS_TESTED, _MOST_TESTED)
    tested = varying if tests_all else _suspects(design, residual)
    z, correlation = _standardized_scores(design, tested, residual, expected)

    factor = linalg.cholesky(correlation + _RIDGE * np.eye(z.size), lower=True)
    root = linalg.lapack.dtrtri(factor, lower=True)[0]
    whitened = root @ z
    beside_all = (whitened @ root) ** 2 / np.sum(root**2, axis=0)
    largest = max(np.max(z**2), _beside(z[:, None], z, correlation).max(), beside_all.max())
    excess = largest - 2 * np.log(varying.size) - 2
    if tests_all:  # chi-squared, less its mean and two standard deviations
        excess = max(excess, whitened @ whitened - z.size - 2 * np.sqrt(2 * z.size))
    return max(float(excess), 0.0) / 2


def _beside(z: Floats, other: Floats, correlation: Floats) -> Floats:
    """The score statistic of a column, in a model that holds one other."""
    return (z - correlation * other) ** 2 / (1 + _RIDGE - correlation**2)


def _suspects(design: Design, residual: Floats) -> Indices:
    """The columns with the largest scores, and the pairs of close correlates whose scores disagree most.

    One column of a pair must enter by its own score. The wider X is, the fewer columns can before noise swamps
    the model, and the fewer need a search for their correlates.
    """
    scale, spread = design.columns.scale[0], design.columns.spread[0]
    score = design.products(residual[None])[0] * scale / np.maximum(spread, 1e-300)
    n, p = design.X.shape
    count = min(max(n * n // p, _SUSPECTS), np.count_nonzero(scale))
    leaders = np.argpartition(-np.abs(score), count - 1)[:count]

    sketch = _sketch(design)
    partners = np.empty(count, dtype=np.intp)
    step = max(2**18 // p, 16)
    for first in range(0, count, step):
        part = leaders[first : first + step]
        likeness = sketch[:, part].T @ sketch
        likeness[np.arange(part.size), part] = 0
        partners[first : first + step] = np.abs(likeness, out=likeness).argmax(axis=1)
    correlation = np.einsum("ij,ij->j", sketch[:, leaders], sketch[:, partners])
    pairs = np.argsort(-_beside(score[leaders], score[partners], correlation))[:_SUSPECTS]
    singles = np.argsort(-np.abs(score[leaders]))[:_SUSPECTS]
    suspects = np.unique(np.r_[leaders[singles], leaders[pairs], partners[pairs]])
    return suspects[scale[suspects] > 0]


def _sketch(design: Design) -> Singles:
    """A few rows of X, centred, with columns of length 1. In a sparse X they would be empty, so sums of rows serve."""
    n = design.order.size
    if sparse.issparse(design.X):
        summing = sparse.csr_array((np.ones(n), (np.arange(n) % _SKETCH, np.arange(n))))
        sketch = (summing @ design.screening).toarray()
    else:
        sketch = design.X[design.order[np.linspace(0, n - 1, min(n, _SKETCH), dtype=np.intp)]]
    sketch = (sketch - sketch.mean(axis=0)).astype(np.float32)
    sketch *= design.columns.scale[0].astype(np.float32)
    sketch /= np.sqrt(np.einsum("ij,ij->j", sketch, sketch)) + np.float32(1e-30)
    return sketch


def _standardized_scores(design: Design, columns: Indices, residual: Floats, expected: Floats) -> tuple[Floats, Floats]:
    """The columns' scores in standard deviations, and their correlations, with diag(expected) as the information."""
    spread = design.columns.spread[0, columns] / design.columns.scale[0, columns]
    values = design.rounded(columns)
    values *= (1 / spread[:, None]).astype(np.float32)
    values -= (values @ (expected / expected.sum()).astype(np.float32))[:, None]
    score = values @ residual.astype(np.float32)
    values *= np.sqrt(expected).astype(np.float32)
    information = (values @ values.T).astype(np.float64)
    sd = np.sqrt(information.diagonal()) + 1e-150
    return score / sd, information / sd / sd[:, None]
