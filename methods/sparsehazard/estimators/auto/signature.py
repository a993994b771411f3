"""Small models projected from the full one: nested, so one forward selection serves every size."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import linalg

from sparsehazard.kernels.arrays import Floats, Indices

MOST_FEATURES = 100
RIDGE = 100.0
"""So many patients with uncorrelated features are imagined beside the real ones.

Fitted risks follow each outcome's noise. A few features that copied them would be too spread out in new patients.
"""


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


def project(Z: Floats, weight: Floats, coef: Floats, n_covariates: int) -> Projection:
    """Forward selection among the rows of Z, to minimise (b - coef)' (Z W Z' + ridge) (b - coef).

    The covariates enter first, and have no ridge to speak of.
    """
    p, most = len(Z), min(len(Z), n_covariates + MOST_FEATURES)
    left = np.einsum("ij,ij,j->i", Z, Z, weight)
    available = left > 0
    ridge = np.where(np.arange(p) < n_covariates, 1e-6 * weight.sum(), RIDGE)
    left += ridge
    covariance = Z @ (weight * (coef @ Z)) + ridge * coef
    factor, whitened, rows = np.zeros((most, p)), np.zeros(most), list[int]()
    for step in range(most):
        if step >= n_covariates and not available.any():
            break
        row = step if step < n_covariates else int(np.where(available, covariance**2 / left, -1).argmax())
        pivot = np.sqrt(left[row])
        factor[step] = (Z @ (weight * Z[row]) - factor[:step, row] @ factor[:step]) / pivot
        whitened[step] = covariance[row] / pivot
        covariance -= whitened[step] * factor[step]
        left -= factor[step] ** 2
        factor[step, row], available[row] = pivot, False
        rows.append(row)
    chosen = np.array(rows, dtype=np.intp)
    return Projection(chosen, Z[chosen].astype(np.float32), np.tril(factor[: chosen.size, chosen].T), whitened)
