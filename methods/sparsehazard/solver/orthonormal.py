"""A design whose groups are orthonormal on each fold's training rows, as grpreg makes them.

With a group's covariance G = L L', the solver's coefficients are L' b, whose norm is that of the group's linear
predictor. Only the inverse of L is stored for each fold; the columns stay shared.
"""

import numpy as np
from scipy import sparse
from scipy.linalg import blas, lapack

from sparsehazard.arrays import Floats, Indices, Matrix, dense_columns
from sparsehazard.groups import Layout
from sparsehazard.likelihood import CoxLikelihood
from sparsehazard.moments import column_moments
from sparsehazard.solver.design import Design

RIDGE = 1e-8
"""Added to G's diagonal. Dependent columns then share their effect evenly, and no rank has to be guessed."""


def _inverse_root(vectors: Floats) -> Floats:
    """The inverse of the lower Cholesky factor of vectors @ vectors.T + RIDGE."""
    gram = blas.dsyrk(1.0, vectors.T, trans=1)
    gram.flat[:: len(gram) + 1] += RIDGE
    root, _ = lapack.dpotrf(gram, overwrite_a=True)
    return lapack.dtrtri(root, overwrite_c=True)[0].T  # type: ignore[no-any-return]


class OrthonormalDesign(Design):
    """`rank` holds each block's rank in each fold."""

    def __init__(self, X: Matrix, likelihood: CoxLikelihood, layout: Layout) -> None:
        moments = column_moments(X, likelihood.weight[:1])
        self.n_columns = X.shape[1]
        self.bases: list[tuple[Indices, Floats]] = []
        X, layout = self._narrow(X, layout, moments.origin + moments.mean[0], moments.sd[0])
        super().__init__(X, likelihood, layout, standardize=True)
        self.mean = self.mean[: self.n_columns]

        sizes = layout.sizes
        areas = np.r_[0, sizes[1:] ** 2]
        starts = np.r_[-1, np.cumsum(areas)[:-1]]
        whiten = np.empty((len(likelihood.weight), areas.sum()))
        self.rank = np.zeros((len(whiten), sizes.size))
        roots = np.sqrt(likelihood.weight / likelihood.weight.sum(axis=1, keepdims=True))
        for g in range(1, sizes.size):
            columns = layout.column[layout.bounds[g] : layout.bounds[g + 1]]
            values = np.ascontiguousarray(self.exact(columns).T)
            for fold, root in enumerate(roots):
                vectors = values - self.columns.mean[fold, columns, None]
                vectors *= self.columns.scale[fold, columns, None]
                vectors *= root
                inverse = _inverse_root(vectors).ravel()
                whiten[fold, starts[g] : starts[g] + areas[g]] = inverse
                self.rank[fold, g] = round(sizes[g] - RIDGE * (inverse @ inverse))
        self.columns = self.columns._replace(whiten=whiten, whiten_at=starts)

    def _narrow(self, X: Matrix, layout: Layout, mean: Floats, sd: Floats) -> tuple[Matrix, Layout]:
        """Stand n new columns of the same span in for each group that is wider than n."""
        n = X.shape[0]
        blocks, parts = np.split(layout.column, layout.bounds[1:-1]), [X]
        for g in np.flatnonzero(layout.sizes[1:] > n) + 1:
            columns = blocks[g]
            scale = np.divide(1, sd[columns], out=np.zeros(columns.size), where=sd[columns] > 0)
            scale /= np.sqrt(n * columns.size)
            values = (dense_columns(X, columns) - mean[columns]) * scale
            eigenvalues, vectors = np.linalg.eigh(values @ values.T)
            vectors = vectors[:, eigenvalues > 1e-12 * eigenvalues[-1]] if eigenvalues[-1] > 0 else vectors
            vectors = vectors / np.sqrt(np.maximum(eigenvalues[n - vectors.shape[1] :], 1e-300))
            basis = values.T @ vectors
            blocks[g] = sum(part.shape[1] for part in parts) + np.arange(basis.shape[1])
            parts.append(values @ basis)
            self.bases.append((columns, basis * scale[:, None]))
        if not self.bases:
            return X, layout
        X = sparse.hstack(parts, format="csc") if sparse.issparse(X) else np.hstack(parts)
        return X, Layout(np.concatenate(blocks), np.cumsum([0, *map(len, blocks)]), layout.names)

    def coefficients(self, latent: Floats) -> Floats:
        latent, bounds = latent.copy(), self.layout.bounds
        for g in np.unique(np.searchsorted(bounds, np.flatnonzero(latent), side="right") - 1):
            at, size = self.columns.whiten_at[g], self.layout.sizes[g]
            if at >= 0:
                block = slice(bounds[g], bounds[g + 1])
                latent[block] = latent[block] @ self.columns.whiten[0, at : at + size**2].reshape(size, size)
        coef, rest = np.split(super().coefficients(latent), [self.n_columns])
        for columns, basis in self.bases:
            part, rest = np.split(rest, [basis.shape[1]])
            if part.any():
                coef[columns] += basis @ part
        return coef
