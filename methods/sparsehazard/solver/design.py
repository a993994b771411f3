"""X as the solver reads it: sorted, in single precision for screening, and with a pool of the columns in use."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from sparsehazard.inputs.groups import Layout
from sparsehazard.inputs.moments import column_moments
from sparsehazard.kernels.arrays import Floats, Indices, Mask, Matrix, dense_columns, padded
from sparsehazard.likelihood.cox import CoxLikelihood
from sparsehazard.solver.penalties import Weights
from sparsehazard.solver.screening import Singles, dense_products
from sparsehazard.solver.whitening import Whitener, ranks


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
        eligible: Mask | None = None,
    ) -> None:
        self.X, self.layout, self.order = X, layout, likelihood.order
        (n, p), weight = X.shape, likelihood.sets.weight
        if sparse.issparse(X):
            moments = column_moments(X, likelihood.weight)  # first, so that its copy of X is gone before the next
            self.screening = X[self.order]
        else:
            self.screening = padded(p, n, np.float32)
            moments = column_moments(X, weight, self.order, self.screening[:, :n].T)
        self.origin, self.mean, sd = moments.origin, moments.origin + moments.mean[0], moments.sd
        if eligible is not None:
            sd *= eligible  # to its fold, a column that is not eligible is a constant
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
        self._whitened: list[int] = np.flatnonzero(areas).tolist()
        if self._whitened:
            self._whiten(Whitener(weight))
        # A large entry of an inverse root would magnify rounding errors, and so would columns of unequal scale.
        largest = max(self.columns.whiten.max(initial=0), -self.columns.whiten.min(initial=0))
        single = tol >= 1e-4 and standardize and largest < 30
        self.resolution = 1e-7 if single else 1e-13 * unit
        """The smallest violation that can be told from rounding error."""
        if single and not sparse.issparse(X):
            self.columns = self.columns._replace(pool=self.screening, slot=np.arange(p))
        else:
            self.columns = self.columns._replace(pool=padded(1, n, np.float32 if single else np.float64))

    def _whiten(self, whitener: Whitener) -> None:
        layout, mean, scale = self.layout, self.columns.mean, self.columns.scale / self.columns.unit
        for g in self._whitened:
            columns = layout.column[layout.bounds[g] : layout.bounds[g + 1]]
            whitener.inverse_roots(self.exact(columns), mean[:, columns], scale[:, columns], self._matrices(g))
            self.rank[:, g] = ranks(self._matrices(g))

    def _matrices(self, g: int) -> Floats:
        at = self.columns.whiten_at[g]
        return self.columns.whiten[:, at : at + self.columns.sizes[g] ** 2]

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
        if self._whitened:
            latent, bounds = latent.copy(), self.layout.bounds
            for g in np.compress(np.logical_or.reduceat(latent != 0, bounds[self._whitened]), self._whitened):
                block = latent[bounds[g] : bounds[g + 1]]
                block[:] = block @ self._matrices(g)[0].reshape(block.size, block.size)
        return self.layout.sum_copies(latent, self.X.shape[1]) * self.columns.scale[0]
