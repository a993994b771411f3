"""X as the solver reads it: all of it in single precision for screening, and the columns in use exactly."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import blas, lapack

from sparsehazard.arrays import Floats, Indices, Matrix, dense_columns, padded
from sparsehazard.groups import Layout
from sparsehazard.likelihood import CoxLikelihood
from sparsehazard.moments import column_moments
from sparsehazard.penalties import Weights
from sparsehazard.solver.screening import Singles, dense_products, padded_singles

RIDGE = 1e-8
"""Added to a block's correlations. Dependent columns then share their effect, and no rank has to be guessed."""


def _inverse_root(vectors: Floats) -> Floats:
    """The inverse of the lower Cholesky factor of vectors @ vectors.T + RIDGE."""
    gram = blas.dsyrk(1.0, vectors.T, trans=1)
    gram.flat[:: len(gram) + 1] += RIDGE
    root, _ = lapack.dpotrf(gram, overwrite_a=True)
    return lapack.dtrtri(root, overwrite_c=True)[0].T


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
    and `rank` holds each block's rank in each fold.
    """

    def __init__(
        self, X: Matrix, likelihood: CoxLikelihood, layout: Layout, *, standardize: bool, whiten: bool = False
    ) -> None:
        self.X, self.layout, self.order = X, layout, likelihood.order
        self.singles = None if sparse.issparse(X) else padded_singles(*X.shape[::-1])
        moments = column_moments(
            X, likelihood.weight, None if self.singles is None else self.singles[:, : len(X)].T
        )
        self.origin, self.mean, sd = moments.origin, moments.origin + moments.mean[0], moments.sd
        scale, unit = np.divide(1.0, sd, out=np.zeros(sd.shape), where=sd > 0), 1.0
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
            pool=padded(min(X.shape[1], 256), X.shape[0]),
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
        roots = np.sqrt(likelihood.weight / likelihood.weight.sum(axis=1, keepdims=True))
        for g in np.flatnonzero(areas):
            self._whiten(g, roots)

    def _whiten(self, g: int, roots: Floats) -> None:
        columns = self.layout.column[self.layout.bounds[g] : self.layout.bounds[g + 1]]
        values = np.ascontiguousarray(self.exact(columns).T)
        means, scales = self.columns.mean[:, columns, None], self.columns.scale[:, columns, None]
        for fold, root in enumerate(roots):
            vectors = values - means[fold]
            vectors *= scales[fold] / self.columns.unit
            vectors *= root
            inverse = self._matrix(g, fold)
            inverse[:] = _inverse_root(vectors)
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
        """Columns less their origin, with rows in the input's order."""
        return dense_columns(self.X, columns) - self.origin[columns]

    def products(self, residuals: Floats) -> Singles:
        """residuals @ X, in single precision. Residuals sum to zero, so the columns' centring is immaterial."""
        if self.singles is None:
            return np.ascontiguousarray(residuals @ self.X, dtype=np.float32)
        return dense_products(self.singles, residuals)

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
        bounds, whitened = self.layout.bounds, (self.columns.whiten_at >= 0).nonzero()[0]
        latent = latent.copy() if whitened.size else latent
        used = np.logical_or.reduceat(latent != 0, bounds[whitened]) if whitened.size else []
        for g in whitened[used]:
            block = slice(bounds[g], bounds[g + 1])
            latent[block] = latent[block] @ self._matrix(g, 0)
        return self.layout.sum_copies(latent, self.X.shape[1]) * self.columns.scale[0]
