"""A design whose groups are orthonormal on each fold's training rows, as grpreg makes them."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from sparsehazard.inputs.groups import Layout
from sparsehazard.inputs.moments import column_moments
from sparsehazard.kernels.arrays import Floats, Indices, Mask, Matrix, dense_columns
from sparsehazard.likelihood.cox import CoxLikelihood
from sparsehazard.solver.cells import Cells
from sparsehazard.solver.design import LARGEST_FOR_SINGLES, Design
from sparsehazard.solver.penalties import Weights
from sparsehazard.solver.whitening import Whitener

_OUT_OF_REACH = 1e30
"""The penalty factor of a dormant group."""


class _WideGroup(NamedTuple):
    columns: Indices
    scale: Floats
    eigenvalues: Floats
    """Of the products of its scaled rows. Each belongs to one of the columns that stand for the group."""


class OrthonormalDesign(Design):
    """Whitens every group. A group wider than n is first replaced by at most n columns of the same span.

    A group of more than n / 2 columns lies dormant: it takes much time and memory to whiten, and seldom enters. Its
    gradient is no longer than the residuals, so it is woken only once its penalty has fallen to their length.
    """

    def __init__(self, X: Matrix, likelihood: CoxLikelihood, layout: Layout, tol: float, eligible: Mask | None) -> None:
        self._given, self._weight = X, likelihood.sets.weight
        self._wide: list[_WideGroup] = []
        self._dormant = np.zeros(layout.sizes.size, dtype=bool)
        if eligible is None:  # else the folds differ in their columns, and can share no basis
            self._dormant[1:] = layout.sizes[1:] > X.shape[0] / 2
            X, layout = self._narrow(X, layout, likelihood)
        super().__init__(X, likelihood, layout, standardize=True, whiten=True, tol=tol, eligible=eligible)
        self.mean = self.mean[: self._given.shape[1]]

    def _narrow(self, X: Matrix, layout: Layout, likelihood: CoxLikelihood) -> tuple[Matrix, Layout]:
        n = X.shape[0]
        blocks, parts = np.split(layout.column, layout.bounds[1:-1]), [X]
        for g in np.flatnonzero(layout.sizes[1:] > n) + 1:
            values = dense_columns(X, blocks[g])
            moments = column_moments(values, likelihood.weight[:1])
            scale = moments.inverse_sd()[0] / np.sqrt(n * blocks[g].size)
            values -= moments.origin + moments.mean[0]
            values *= scale
            eigenvalues, vectors = np.linalg.eigh(values @ values.T)
            kept = eigenvalues >= 1e-12 * eigenvalues[-1]
            self._wide.append(_WideGroup(blocks[g], scale, eigenvalues[kept]))
            blocks[g] = sum(part.shape[1] for part in parts) + np.arange(kept.sum())
            parts.append(vectors[:, kept] * np.sqrt(eigenvalues[kept]))
        if not self._wide:
            return X, layout
        X = sparse.hstack(parts, format="csc") if sparse.issparse(X) else np.hstack(parts)
        return X, Layout(np.concatenate(blocks), np.cumsum([0, *map(len, blocks)]), layout.names)

    def _whiten_blocks(self, cells: Cells) -> bool:
        weight = self._weight
        self._whitener, all_rows = Whitener(cells), Whitener(Cells(weight[:1]))
        largest = max(self._whiten(all_rows if self._dormant[g] else self._whitener, g) for g in self._whitened)
        # Until a group wakes, its rank in a fold is only bounded: each row left out can take one away.
        left_out = np.sum((weight[0] > 0) & (weight == 0), axis=1, keepdims=True)
        self.rank[:, self._dormant] = self.rank[0, self._dormant] - left_out
        return largest < LARGEST_FOR_SINGLES and not self._dormant.any()

    def _roots_of_ranks(self) -> Floats:
        return np.sqrt(np.maximum(self.rank, 1))

    def group_factors(self) -> Weights:
        """Each group is penalised by the root of its rank."""
        return self.factors(block=np.where(self._dormant, _OUT_OF_REACH, self._roots_of_ranks()))

    def wake(self, lam: float, residuals: Floats, factors: Weights) -> bool:
        if not self._dormant.any():
            return False
        length = np.sqrt(self.columns.total * np.sum(residuals**2 / np.maximum(self._weight, 1e-300), axis=1))
        could_enter = np.any(lam * self._roots_of_ranks() <= length[:, None], axis=0)
        woken = np.flatnonzero(self._dormant & could_enter)
        for g in woken.tolist():
            self._whiten(self._whitener, g)
            self._dormant[g] = False
            factors.block[:, g] = self._roots_of_ranks()[:, g]
        return woken.size > 0

    def coefficients(self, latent: Floats) -> Floats:
        effects = super().coefficients(latent)
        coef, first = effects[: self.mean.size], self.mean.size
        for columns, scale, eigenvalues in self._wide:
            narrow = slice(first, first + eigenvalues.size)
            first = narrow.stop
            if effects[narrow].any():
                rows = dense_columns(self.X, narrow) @ (effects[narrow] / eigenvalues)
                coef[columns] += scale**2 * (rows @ (dense_columns(self._given, columns) - self.mean[columns]))
        return coef
