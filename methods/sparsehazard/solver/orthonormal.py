"""A design whose groups are orthonormal on each fold's training rows, as grpreg makes them."""

import numpy as np
from scipy import sparse

from sparsehazard.inputs.groups import Layout
from sparsehazard.inputs.moments import column_moments
from sparsehazard.kernels.arrays import Floats, Indices, Mask, Matrix, dense_columns
from sparsehazard.likelihood.cox import CoxLikelihood
from sparsehazard.solver.design import Design


class OrthonormalDesign(Design):
    """Whitens every group. A group wider than n is first replaced by at most n columns of the same span."""

    def __init__(self, X: Matrix, likelihood: CoxLikelihood, layout: Layout, tol: float, eligible: Mask | None) -> None:
        moments = column_moments(X, likelihood.weight[:1])
        self.bases: list[tuple[Indices, Floats]] = []
        mean = moments.origin + moments.mean[0]
        if eligible is None:  # else the folds differ in their columns, and can share no basis
            X, layout = self._narrow(X, layout, mean, moments.inverse_sd()[0])
        super().__init__(X, likelihood, layout, standardize=True, whiten=True, tol=tol, eligible=eligible)
        self.mean = mean

    def _narrow(self, X: Matrix, layout: Layout, mean: Floats, inverse_sd: Floats) -> tuple[Matrix, Layout]:
        n = X.shape[0]
        blocks, parts = np.split(layout.column, layout.bounds[1:-1]), [X]
        for g in np.flatnonzero(layout.sizes[1:] > n) + 1:
            columns = blocks[g]
            scale = inverse_sd[columns] / np.sqrt(n * columns.size)
            values = dense_columns(X, columns)
            values -= mean[columns]
            values *= scale
            eigenvalues, vectors = np.linalg.eigh(values @ values.T)
            vectors = vectors[:, eigenvalues > 1e-12 * eigenvalues[-1]] if eigenvalues[-1] > 0 else vectors
            vectors = vectors / np.sqrt(np.maximum(eigenvalues[n - vectors.shape[1] :], 1e-300))
            basis = values.T @ vectors
            blocks[g] = sum(part.shape[1] for part in parts) + np.arange(basis.shape[1])
            parts.append(values @ basis)
            basis *= scale[:, None]
            self.bases.append((columns, basis))
        if not self.bases:
            return X, layout
        X = sparse.hstack(parts, format="csc") if sparse.issparse(X) else np.hstack(parts)
        return X, Layout(np.concatenate(blocks), np.cumsum([0, *map(len, blocks)]), layout.names)

    def coefficients(self, latent: Floats) -> Floats:
        coef, rest = np.split(super().coefficients(latent), [self.mean.size])
        for columns, basis in self.bases:
            part, rest = np.split(rest, [basis.shape[1]])
            if part.any():
                coef[columns] += basis @ part
        return coef
