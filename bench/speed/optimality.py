"""The judge of both sides' answers, in plain NumPy. It shares no code with the estimators.

A path is a matrix of columns by steps. A violation is the largest over the path, as a share of lambda.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from sparsehazard.kernels.arrays import Floats, Mask
from speed.datasets import Dataset

Violation = Callable[[Dataset, Floats, Floats], float]
"""From the data, the grid and the path."""


def breslow(data: Dataset, eta: Floats, rows: Mask | bool = True) -> tuple[Floats, Floats]:
    """For each column of `eta`, the partial likelihood of `rows`, and its derivative in eta."""
    value, residual = np.zeros(eta.shape[1]), np.zeros(eta.shape)
    for stratum in np.unique(data.stratum):
        at = np.flatnonzero((data.stratum == stratum) & rows)
        at = at[np.argsort(data.y["time"][at])]
        time, event, shifted = data.y["time"][at], data.y["event"][at, None], eta[at] - eta[at].max(axis=0)
        hazard = np.exp(shifted.clip(-700))
        at_risk = hazard[::-1].cumsum(axis=0)[::-1][time.searchsorted(time)]
        value += np.sum(event * (shifted - np.log(at_risk)), axis=0)
        residual[at] = event - hazard * (event / at_risk).cumsum(axis=0)[time.searchsorted(time, "right") - 1]
    return value, residual


def best_step(data: Dataset, paths: Sequence[Any]) -> int:
    """Where the folds' sparse paths have their best CVPL, among the steps that all of them reached."""
    steps = min(path.shape[1] for path in paths)
    cvpl = np.zeros(steps)
    for fold, path in enumerate(paths):
        used = np.unique(path.indices)
        eta = data.X[:, used] @ path[used, :steps].toarray()
        cvpl += breslow(data, eta)[0] - breslow(data, eta, data.folds != fold)[0]
    return int(cvpl.argmax())


def _residual(data: Dataset, path: Floats) -> Floats:
    return breslow(data, data.X @ path)[1] / len(data.X)


def _standardised(data: Dataset, path: Floats) -> tuple[Floats, Floats]:
    """The coefficients, and the gradient of pl / n."""
    scale = np.where(np.ptp(data.X, axis=0), data.X.std(axis=0), 1)[:, None]
    return path * scale, data.X.T @ _residual(data, path) / scale


def _gap(coef: Floats, gradient: Floats, slope: Floats) -> Floats:
    """The gradient's distance from the subdifferential of slope * |coef|."""
    return np.where(coef, np.abs(gradient - slope * np.sign(coef)), np.maximum(np.abs(gradient) - slope, 0))


def _norm(block: Floats) -> Floats:
    return np.linalg.norm(block, axis=0)


def _direction(block: Floats) -> Floats:
    return block / np.maximum(_norm(block), 1e-300)


def lasso(data: Dataset, grid: Floats, path: Floats) -> float:
    return np.max(_gap(*_standardised(data, path), grid) / grid)


def sparse_group(data: Dataset, grid: Floats, path: Floats, alpha: float = 0.95) -> float:
    (coef, gradient), worst = _standardised(data, path), 0.0
    for group in data.groups.values():
        b, pull = coef[group], (1 - alpha) * grid * np.sqrt(group.size)
        gap = _gap(b, gradient[group] - pull * _direction(b), alpha * grid)
        worst = max(worst, np.max(np.where(b.any(axis=0), gap.max(axis=0), _norm(gap) - pull) / grid))
    return worst


def composite_mcp(data: Dataset, grid: Floats, path: Floats, gamma: float = 3) -> float:
    (coef, gradient), lam, worst = _standardised(data, path), np.sqrt(grid), 0.0
    for group in data.groups.values():
        size = np.minimum(np.abs(coef[group]), gamma * lam)
        inner = np.sum(lam * size - size**2 / (2 * gamma), axis=0)
        slope = (lam - inner / (group.size * gamma * lam / 2)) * (lam - size / gamma)
        worst = max(worst, np.max(_gap(coef[group], gradient[group], slope) / grid))
    return worst


def _basis(X: Floats) -> Floats:
    """Uncorrelated columns of variance 1 that span the centred X."""
    vectors, values, _ = np.linalg.svd(X - X.mean(axis=0), full_matrices=False)
    return vectors[:, values > 1e-6 * values[0]] * np.sqrt(len(X))


def group(data: Dataset, grid: Floats, path: Floats, penalty: str) -> float:
    """Of orthonormalised groups. A group's lambda is the step's times the root of its rank."""
    residual, worst = _residual(data, path), 0.0
    for columns in data.groups.values():
        basis = _basis(data.X[:, columns])
        b, gradient = basis.T @ data.X[:, columns] @ path[columns] / len(basis), basis.T @ residual
        lam, size = grid * np.sqrt(basis.shape[1]), _norm(b)
        slope = np.clip({"lasso": lam, "mcp": lam - size / 3, "scad": (4 * lam - size) / 3}[penalty], 0, lam)
        gap = np.where(size, _norm(gradient - slope * _direction(b)), _norm(gradient) - lam)
        worst = max(worst, np.max(gap / lam))
    return worst


def overlapping_group_lasso(data: Dataset, grid: Floats, path: Floats) -> float:
    """Summed copies show only a necessary condition: the steepest group's gradient equals its lambda."""
    residual = _residual(data, path)
    bases = (_basis(data.X[:, columns]) for columns in data.groups.values())
    steepest = np.max([_norm(b.T @ residual) / np.sqrt(max(b.shape[1], 1)) for b in bases], axis=0)
    return np.max(np.abs(steepest / grid - 1))


def spike_slab(data: Dataset, grid: Floats, path: Floats) -> float:
    """Of the EM's fixed point with s1 = 1, where the grid is s0 and lambda is 1 / (n s0)."""
    (coef, gradient), lam, worst = _standardised(data, path), 1 / (len(data.X) * grid), 0.0
    for group in data.groups.values():
        spike_odds, theta = np.exp(-np.abs(coef[group]) * (1 / grid - 1)) / grid, np.full(grid.size, 0.5)
        for _ in range(200):
            slab = theta / (theta + (1 - theta) * spike_odds)
            theta = slab.mean(axis=0).clip(0.01, 0.99)
        worst = max(worst, np.max(_gap(coef[group], gradient[group], lam * (1 - slab * (1 - grid))) / lam))
    return worst


def univariate(data: Dataset, coef: Floats) -> float:
    """The largest standardised score of one Cox model a column, divided by n."""
    score = np.sum(data.X * breslow(data, data.X * coef)[1], axis=0)
    return np.max(np.abs(score) / data.X.std(axis=0)) / len(data.X)
