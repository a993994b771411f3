"""X as the solver reads it: sorted, in single precision for screening, and with a pool of the columns in use."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from sparsehazard.arrays import Floats, Indices, Matrix, dense_columns, padded
from sparsehazard.groups import Layout
from sparsehazard.likelihood import CoxLikelihood
from sparsehazard.moments import column_moments
from sparsehazard.penalties import Weights
from sparsehazard.solver.screening import Singles, dense_products

RIDGE = 1e-8
"""Added to a block's correlations. Dependent columns then share their effect, and no rank has to be guessed."""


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
    unit: float
    """That of a typical column, and of every whitened one."""
    whiten: Floats
    whiten_at: Indices
    """A whitened block with correlations L L' has the coefficients L' b. Each fold's row of `whiten` holds the
    inverse of L from this place on; -1 marks the other blocks."""


class Design:
    """Every fold is standardised on its own training rows, and no fold has a copy of X.

    The unpenalised block is whitened, which makes its correlations harmless. With `whiten`, so is every group,
    and `rank` holds each block's rank in each fold. The pool is in single precision, which is twice as fast,
    wherever that cannot keep a solver from reaching `tol`.
    """

    def __init__(
        self,
        X: Matrix,
        likelihood: CoxLikelihood,
        layout: Layout,
        *,
        standardize: bool,
        whiten: bool = False,
        tol: float = 1e-3,
    ) -> None:
        self.X, self.layout, self.order = X, layout, likelihood.order
        (n, p), weight = X.shape, likelihood.sets.weight
        if sparse.issparse(X):
            self.screening, moments = X[self.order], column_moments(X, likelihood.weight)
        else:
            self.screening = padded(p, n, np.float32)
            moments = column_moments(X, weight, self.order, self.screening[:, :n].T)
        self.origin, self.mean, sd = moments.origin, moments.origin + moments.mean[0], moments.sd
        scale, unit = moments.inverse_sd(), 1.0
        if not standardize:
            # Unpenalised columns are free to take any scale, so they take that of the others.
            penalized = layout.column[layout.bounds[1] :]
            varying = sd[0, penalized][sd[0, penalized] > 0]
            unit = float(np.median(varying)) if varying.size else 1.0
            scale *= unit
            scale[:, penalized] = sd[:, penalized] > 0
        areas = layout.sizes**2
        areas[1:] *= whiten
        self.columns = Columns(
            column=layout.column,
            bounds=layout.bounds,
            sizes=layout.sizes,
            pool=np.empty((0, 0)),
            slot=np.full(X.shape[1], -1, dtype=np.intp),
            mean=moments.mean,
            scale=scale,
            spread=np.multiply(sd, scale, out=sd),
            unit=unit,
            whiten=np.empty((len(sd), areas.sum())),
            whiten_at=np.where(areas > 0, np.cumsum(areas) - areas, -1),
        )
        self.n_loaded = 0
        self.rank = np.zeros((len(sd), areas.size))
        if areas.any():
            self._whiten(weight)
        # A large entry of an inverse root would magnify rounding errors, and so would columns of unequal scale.
        single = tol >= 1e-4 and standardize and np.abs(self.columns.whiten).max(initial=0) < 30
        self.resolution = 1e-7 if single else 1e-13 * unit
        """The smallest violation that can be told from rounding error."""
        if single and not sparse.issparse(X):
            self.columns = self.columns._replace(pool=self.screening, slot=np.arange(p))
        else:
            self.columns = self.columns._replace(pool=padded(1, n, np.float32 if single else np.float64))

    def _whiten(self, weight: Floats) -> None:
        """Rows that train the same folds form a cell, and each cell's products are formed once."""
        _, first, cell = np.unique(weight > 0, axis=1, return_index=True, return_inverse=True)
        rows = np.argsort(cell, kind="stable")
        share = (weight[:, first] > 0) / weight.sum(axis=1, keepdims=True)
        root, edges = np.sqrt(weight.max(axis=0))[rows, None], np.cumsum(np.bincount(cell))[:-1]
        for g in np.flatnonzero(self.columns.whiten_at >= 0):
            columns = self.layout.column[self.layout.bounds[g] : self.layout.bounds[g + 1]]
            cells = np.split(self.exact(columns)[rows] * root, edges)
            gram = np.zeros((len(share), columns.size**2))
            for at in range(0, len(cells), 16):
                gram += share[:, at : at + 16] @ np.array([(x.T @ x).ravel() for x in cells[at : at + 16]])
            gram = gram.reshape(-1, columns.size, columns.size)
            mean, scale = self.columns.mean[:, columns], self.columns.scale[:, columns] / self.columns.unit
            gram -= mean[:, :, None] * mean[:, None]
            gram *= scale[:, :, None]
            gram *= scale[:, None]
            gram += RIDGE * np.eye(columns.size)
            for fold, matrix in enumerate(gram):
                upper = lapack.dpotrf(matrix.T, overwrite_a=True)[0]
                self._matrix(g, fold)[:] = inverse = lapack.dtrtri(upper, overwrite_c=True)[0].T
                self.rank[fold, g] = round(columns.size - RIDGE * np.vdot(inverse, inverse))

    def _matrix(self, g: int, fold: int) -> Floats:
        at, size = self.columns.whiten_at[g], self.columns.sizes[g]
        return self.columns.whiten[fold, at : at + size**2].reshape(size, size)

    def factors(self, single: Floats | float = 0.0, block: Floats | float = 0.0) -> Weights:
        """Penalty factors for every fold, with zeros for the unpenalised columns."""
        n_folds, bounds = len(self.columns.mean), self.layout.bounds
        factors = Weights(
            np.full((n_folds, bounds[-1]), single, float), np.full((n_folds, bounds.size - 1), block, float)
        )
        factors.single[:, : bounds[1]] = factors.block[:, 0] = 0.0
        return factors

    def exact(self, columns: Indices) -> Floats:
        """Columns less their origin, with sorted rows."""
        return dense_columns(self.X, columns)[self.order] - self.origin[columns]

    def products(self, residuals: Floats) -> Singles:
        """residuals @ X, in single precision. Residuals sum to zero, so the columns' centring is immaterial."""
        if sparse.issparse(self.screening):
            return np.ascontiguousarray(residuals @ self.screening, dtype=np.float32)
        return dense_products(self.screening, residuals)

    def load(self, columns: Indices) -> None:
        """Add columns to the pool that all folds share."""
        (n, p), pool = self.X.shape, self.columns.pool
        start, stop = self.n_loaded, self.n_loaded + columns.size
        if stop > len(pool):
            larger = padded(min(p, 4 * stop), n, pool.dtype)  # pages that are never written cost no memory
            larger[:start] = pool[:start]
            self.columns = self.columns._replace(pool=larger)
        self.columns.slot[columns] = np.arange(start, stop)
        self.n_loaded = stop
        for first in range(0, columns.size, 16):
            part = columns[first : first + 16]
            self.columns.pool[self.columns.slot[part], :n] = self.exact(part).T

    def coefficients(self, latent: Floats) -> Floats:
        """The latent coefficients of the fit on all rows, as one log hazard ratio for each column of X."""
        bounds, whitened = self.layout.bounds, (self.columns.whiten_at >= 0).nonzero()[0]
        latent = latent.copy() if whitened.size else latent
        used = np.logical_or.reduceat(latent != 0, bounds[whitened]) if whitened.size else []
        for g in whitened[used]:
            block = slice(bounds[g], bounds[g + 1])
            latent[block] = latent[block] @ self._matrix(g, 0)
        return self.layout.sum_copies(latent, self.X.shape[1]) * self.columns.scale[0]
