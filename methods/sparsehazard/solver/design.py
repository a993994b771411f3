"""X as the solver reads it: all of it in single precision for screening, and the columns in use exactly."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from sparsehazard.arrays import Floats, Indices, Matrix, dense_columns, padded
from sparsehazard.groups import Layout
from sparsehazard.likelihood import CoxLikelihood
from sparsehazard.moments import column_moments
from sparsehazard.penalties import Weights


class Columns(NamedTuple):
    """In each fold, latent coefficient j multiplies (pool[slot[c]] - mean[c]) * scale[c], with c = column[j]."""

    column: Indices
    bounds: Indices
    sizes: Indices
    pool: Floats
    slot: Indices
    mean: Floats
    scale: Floats
    spread: Floats
    """The standard deviation after scaling."""
    whiten: Floats
    whiten_at: Indices
    """Where a block's matrix starts in a fold's row of `whiten`, or -1. See `orthonormal`."""


class Design:
    """Every fold is standardised on its own training rows, and no fold has a copy of X."""

    def __init__(self, X: Matrix, likelihood: CoxLikelihood, layout: Layout, *, standardize: bool) -> None:
        self.X, self.layout, self.order = X, layout, likelihood.order
        self.screening = X if sparse.issparse(X) else np.empty_like(X, dtype=np.float32)
        moments = column_moments(X, likelihood.weight, self.screening)
        self.origin, self.mean, sd = moments.origin, moments.origin + moments.mean[0], moments.sd
        scale = np.divide(1.0, sd, out=np.zeros(sd.shape), where=sd > 0)
        self.unit = 1.0
        """A typical column's standard deviation after scaling."""
        if not standardize:
            # Unpenalised columns are free to take any scale, so they take that of the others.
            penalized = layout.column[layout.bounds[1] :]
            varying = sd[0, penalized][sd[0, penalized] > 0]
            self.unit = float(np.median(varying)) if varying.size else 1.0
            scale *= self.unit
            scale[:, penalized] = sd[:, penalized] > 0
        self.columns = Columns(
            column=layout.column,
            bounds=layout.bounds,
            sizes=layout.sizes,
            pool=padded(min(X.shape[1], 256), X.shape[0]),
            slot=np.full(X.shape[1], -1, dtype=np.intp),
            mean=moments.mean,
            scale=scale,
            spread=np.multiply(sd, scale, out=sd),
            whiten=np.empty((len(sd), 0)),
            whiten_at=np.full(layout.sizes.size, -1, dtype=np.intp),
        )
        self.n_loaded = 0

    def factors(self, single: Floats | float = 0.0, block: Floats | float = 0.0) -> Weights:
        """Penalty factors for every fold, with zeros for the unpenalised columns."""
        n_folds, bounds = len(self.columns.mean), self.layout.bounds
        factors = Weights(
            np.full((n_folds, bounds[-1]), single, float), np.full((n_folds, bounds.size - 1), block, float)
        )
        factors.single[:, : bounds[1]] = factors.block[:, 0] = 0.0
        return factors

    def exact(self, columns: Indices) -> Floats:
        """Columns less their origin, with rows in the input's order."""
        return dense_columns(self.X, columns) - self.origin[columns]

    def products(self, residuals: Floats) -> NDArray[np.float32]:
        """residuals @ X, in single precision. Residuals sum to zero, so the columns' centring is immaterial."""
        if sparse.issparse(self.screening):
            return np.ascontiguousarray(residuals @ self.screening, dtype=np.float32)
        return residuals.astype(np.float32) @ self.screening  # type: ignore[no-any-return]

    def load(self, columns: Indices) -> None:
        """Add columns to the pool that all folds share."""
        (n, p), pool = self.X.shape, self.columns.pool
        start, stop = self.n_loaded, self.n_loaded + columns.size
        if stop > len(pool):
            larger = padded(min(p, 4 * stop), n)  # pages that are never written cost no memory
            larger[:start] = pool[:start]
            self.columns = self.columns._replace(pool=larger)
        self.columns.slot[columns] = np.arange(start, stop)
        self.n_loaded = stop
        for first in range(0, columns.size, 16):
            part = columns[first : first + 16]
            self.columns.pool[self.columns.slot[part], :n] = self.exact(part)[self.order].T

    def coefficients(self, latent: Floats) -> Floats:
        """The latent coefficients of the fit on all rows, as one log hazard ratio for each column of X."""
        return self.layout.sum_copies(latent, self.X.shape[1]) * self.columns.scale[0]  # type: ignore[no-any-return]
