"""X as the solver reads it: sorted, in single precision for screening, and with a pool of the columns in use."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from sparsehazard.inputs.groups import Layout
from sparsehazard.inputs.moments import column_moments
from sparsehazard.kernels.arrays import Floats, Indices, Mask, Matrix, Singles, dense_columns, padded
from sparsehazard.kernels.jit import leaf
from sparsehazard.likelihood.cox import CoxLikelihood
from sparsehazard.solver.cells import Cells, read_dense
from sparsehazard.solver.penalties import Weights
from sparsehazard.solver.screening import dense_products, in_fours
from sparsehazard.solver.whitening import Whitener, ranks, unwhiten

LARGEST_FOR_SINGLES = 30
"""A larger entry of an inverse root would magnify the rounding errors of single precision too far."""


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
    widest: Floats
    total: Floats
    event_rate: Floats
    """Each fold's largest spread, its weight, and its events' share of that."""
    whiten: Floats
    whiten_at: Indices
    """A whitened block with correlations L L' has the coefficients L' b. Each fold's row of `whiten` holds the
    inverse of L, packed, from this place on; -1 marks the other blocks."""


def _smallest_first(areas: Indices) -> Indices:
    """Where each block's matrix starts. The largest may never be written, and lie together so as to cost no memory."""
    order, starts = np.argsort(areas, kind="stable"), np.empty_like(areas)
    starts[order] = np.cumsum(areas[order]) - areas[order]
    return np.where(areas > 0, starts, -1)


@leaf
def _sum_effects(columns: Columns, latent: Floats, effects: Floats) -> None:
    for fold in range(len(latent)):
        coef = latent[fold]
        for g in range(columns.sizes.size):
            if columns.whiten_at[g] >= 0:
                unwhiten(columns.whiten[fold, columns.whiten_at[g] :], coef[columns.bounds[g] : columns.bounds[g + 1]])
        for j in range(coef.size):
            if coef[j] != 0.0:
                effects[fold, columns.column[j]] += coef[j] * columns.scale[fold, columns.column[j]]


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
        cells = Cells(weight)
        if sparse.issparse(X):
            moments = column_moments(X, likelihood.weight)  # first, so that its copy of X is gone before the next
            self.screening = X[self.order]
        else:
            moments, self.screening = read_dense(X, self.order, cells)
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
        areas = layout.sizes * (layout.sizes + 1) // 2
        areas[1:] *= whiten
        spread, total = np.multiply(sd, scale, out=sd), weight.sum(axis=1)
        self.columns = Columns(
            column=layout.column,
            bounds=layout.bounds,
            sizes=layout.sizes,
            pool=np.empty((0, 0)),
            slot=np.full(X.shape[1], -1, dtype=np.intp),
            mean=moments.mean,
            scale=scale,
            spread=spread,
            unit=unit,
            widest=spread.max(axis=1),
            total=total,
            event_rate=likelihood.sets.event_weight.sum(axis=1) / total,
            whiten=np.empty((len(sd), areas.sum())),
            whiten_at=_smallest_first(areas),
        )
        self.n_loaded = 0
        self.rank = np.zeros((len(sd), areas.size))
        self._whitened: list[int] = np.flatnonzero(areas).tolist()
        # Columns of unequal scale would magnify rounding errors.
        single = self._whiten_blocks(cells) and tol >= 1e-4 and standardize
        self.resolution = 1e-7 if single else 1e-13 * unit
        """The smallest violation that can be told from rounding error."""
        if single and not sparse.issparse(X):
            self.columns = self.columns._replace(pool=self.screening, slot=np.arange(p))
        else:
            self.columns = self.columns._replace(pool=padded(1, n, np.float32 if single else np.float64))

    def _whiten_blocks(self, cells: Cells) -> bool:
        """Returns whether single precision will do. Here only the unpenalised block can be whitened."""
        return not self._whitened or self._whiten(Whitener(cells), 0) < LARGEST_FOR_SINGLES

    def _whiten(self, whitener: Whitener, g: int) -> float:
        """Whiten block g in the whitener's folds, and return the largest entry of its inverse roots."""
        columns, folds = self.layout.column[self.layout.bounds[g] : self.layout.bounds[g + 1]], len(whitener.share)
        mean, scale = self.columns.mean[:folds, columns], self.columns.scale[:folds, columns] / self.columns.unit
        matrices = self._matrices(g)[:folds]
        whitener.inverse_roots(self.exact(columns), mean, scale, matrices)
        self.rank[:folds, g] = ranks(matrices, columns.size)
        return float(max(matrices.max(), -matrices.min()))

    def _matrices(self, g: int) -> Floats:
        at, size = self.columns.whiten_at[g], self.columns.sizes[g]
        return self.columns.whiten[:, at : at + size * (size + 1) // 2]

    def wake(self, lam: float, residuals: Floats, factors: Weights) -> bool:
        """Prepare the blocks that were put off until they could enter, and say whether there were any."""
        return False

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
        values = dense_columns(self.X, columns).take(self.order, axis=0)
        values -= self.origin[columns]
        return values

    def rounded(self, columns: Indices) -> Singles:
        """As `exact`, in single precision and with a row for each column."""
        if sparse.issparse(self.screening):
            return self.screening[:, columns].T.astype(np.float32).toarray()
        return self.screening[columns, : self.order.size]

    def products(self, residuals: Floats) -> Singles:
        """residuals @ X, in single precision. Residuals sum to zero, so the columns' centring is immaterial."""
        return self.products_of(np.arange(self.X.shape[1]), self.vectors(residuals))[:, : len(residuals)].T

    def vectors(self, residuals: Floats) -> Singles:
        """Residuals as `products_of` takes them."""
        vectors = padded(in_fours(len(residuals)), self.order.size, np.float32)
        vectors[: len(residuals), : self.order.size] = residuals
        return vectors

    def products_of(self, columns: Indices, vectors: Singles) -> Singles:
        """Some columns by vectors."""
        if sparse.issparse(self.screening):
            over_rows = vectors[:, : self.order.size].T
            if 4 * columns.size > self.X.shape[1]:  # a copy of so many columns would save no time
                return (self.screening.T @ over_rows)[columns].astype(np.float32)
            return (self.screening[:, columns].T @ over_rows).astype(np.float32)
        return dense_products(self.screening, columns, vectors)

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

    def effects(self, latent: Floats) -> Floats:
        """The first folds' latent coefficients, as one log hazard ratio for each column that the design holds."""
        effects = np.zeros((len(latent), self.X.shape[1]))
        _sum_effects(self.columns, latent.copy(), effects)
        return effects

    def coefficients(self, latent: Floats) -> Floats:
        """The latent coefficients of the fit on all rows, as one log hazard ratio for each column of X."""
        return self.effects(latent[None])[0]
