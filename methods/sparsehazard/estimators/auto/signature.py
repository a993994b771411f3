"""Small models projected from the full one: nested, so one forward selection serves every size."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import linalg

from sparsehazard.kernels.arrays import Floats, Indices

MOST_FEATURES = 100
LEAST_RIDGE = 100.0
_PROBED = 200
_BATCH = 24  # one pass over Z serves the row that enters and so many that may follow it


@dataclass(frozen=True)
class Projection:
    """The covariates and then the features in the order of their entry, with a Cholesky factor of their Gram matrix."""

    rows: Indices
    scores: NDArray[np.float32]
    """Those rows of Z, which a signature's baseline needs."""
    root: Floats
    whitened: Floats
    """The inverse of `root` times the rows' covariances with the risk."""

    def coef(self, count: int) -> Floats:
        """The coefficients of the first `count` rows, when they stand alone."""
        return linalg.solve_triangular(self.root[:count, :count], self.whitened[:count], lower=True, trans="T")


def _ridge(Z: Floats, weight: Floats, coef: Floats, n_covariates: int) -> float:
    """How many patients with uncorrelated features are imagined beside the real ones.

    Features that copied the fitted risks through chance correlations would be too spread out in new patients. The
    inverse of the mean squared true correlation, here of the leading features, is Ledoit and Wolf's shrinkage.
    """
    size = np.abs(coef[n_covariates:])
    leading = n_covariates + np.argsort(-size)[: min(_PROBED, np.count_nonzero(size))]
    if leading.size < 2:
        return LEAST_RIDGE
    rows = Z[leading]
    rows *= np.sqrt(weight)
    gram = rows @ rows.T
    squared = gram**2 / np.outer(np.diag(gram), np.diag(gram))
    by_chance = weight @ weight / weight.sum() ** 2
    true = squared[np.triu_indices(leading.size, 1)].mean() - by_chance
    return max(LEAST_RIDGE, 1 / max(float(true), 1e-4))


def project(Z: Floats, weight: Floats, coef: Floats, n_covariates: int) -> Projection:
    """Forward selection among the rows of Z, to minimise (b - coef)' (Z W Z' + ridge) (b - coef).

    The covariates enter first, and have no ridge to speak of.
    """
    p, most = len(Z), min(len(Z), n_covariates + MOST_FEATURES)
    left = np.einsum("ij,ij,j->i", Z, Z, weight)
    available = left > 0
    ridge = np.where(np.arange(p) < n_covariates, 1e-6 * weight.sum(), _ridge(Z, weight, coef, n_covariates))
    left += ridge
    covariance = Z @ (weight * (coef @ Z)) + ridge * coef
    factor, whitened, rows = np.zeros((most, p)), np.zeros(most), list[int]()
    products: dict[int, Floats] = {}  # rows of Z W Z'
    for step in range(most):
        if step >= n_covariates and not available.any():
            break
        gain = np.where(available, covariance**2 / left, -1)
        row = step if step < n_covariates else int(gain.argmax())
        if Z.shape[1] <= p:  # among many features, the next to enter cannot be foreseen
            products = {row: Z @ (weight * Z[row])}
        elif row not in products:
            gain[step:n_covariates] = np.inf
            gain[[*products]] = -np.inf
            batch = np.union1d(row, np.argsort(-gain)[:_BATCH])
            products |= zip(batch.tolist(), (Z[batch] * weight) @ Z.T, strict=True)
        pivot = np.sqrt(left[row])
        factor[step] = (products[row] - factor[:step, row] @ factor[:step]) / pivot
        whitened[step] = covariance[row] / pivot
        covariance -= whitened[step] * factor[step]
        left -= factor[step] ** 2
        factor[step, row], available[row] = pivot, False
        rows.append(row)
    chosen = np.array(rows, dtype=np.intp)
    return Projection(chosen, Z[chosen].astype(np.float32), np.tril(factor[: chosen.size, chosen].T), whitened)
