"""Whitening a block of columns on each fold's training rows."""

import numpy as np
from scipy.linalg import lapack

from sparsehazard.kernels.arrays import Floats

RIDGE = 1e-8
"""Added to a block's correlations. Dependent columns then share their effect, and no rank has to be guessed."""


class Whitener:
    """Rows that train the same folds form a cell, and each cell's products are formed only once."""

    def __init__(self, weight: Floats) -> None:
        _, first, cell = np.unique(weight > 0, axis=1, return_index=True, return_inverse=True)
        self.rows = np.argsort(cell, kind="stable")
        self.edges = np.cumsum(np.bincount(cell))[:-1]
        self.root = np.sqrt(weight.max(axis=0))[self.rows, None]
        self.share = (weight[:, first] > 0) / weight.sum(axis=1, keepdims=True)

    def inverse_roots(self, values: Floats, mean: Floats, scale: Floats, out: Floats) -> None:
        """For each fold, the inverse of L, where L L' is RIDGE plus the covariance of (values - mean) * scale."""
        size = values.shape[1]
        cells = np.split(values[self.rows] * self.root, self.edges)
        out[:] = 0.0
        for at in range(0, len(cells), 16):
            out += self.share[:, at : at + 16] @ np.array([(x.T @ x).ravel() for x in cells[at : at + 16]])
        for row, centre, factor in zip(out, mean, scale, strict=True):
            gram = row.reshape(size, size)
            gram -= centre[:, None] * centre
            gram *= factor[:, None] * factor
            row[:: size + 1] += RIDGE
            upper = lapack.dpotrf(gram.T, overwrite_a=True)[0]
            gram[:] = lapack.dtrtri(upper, overwrite_c=True)[0].T


def ranks(inverse_roots: Floats) -> Floats:
    """Each fold's rank: the trace of G (G + RIDGE)^-1, to which a direction adds nearly 1 or nearly 0."""
    size = np.sqrt(inverse_roots.shape[1])
    return np.round(size - RIDGE * np.einsum("ij,ij->i", inverse_roots, inverse_roots))
