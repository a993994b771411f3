"""Whitening a block of columns on each fold's training rows."""

from itertools import pairwise

import numpy as np
from scipy.linalg import blas, lapack

from sparsehazard.kernels.arrays import Floats
from sparsehazard.kernels.jit import inner
from sparsehazard.solver.cells import Cells

RIDGE = 1e-8
"""Added to a block's correlations. Dependent columns then share their effect, and no rank has to be guessed."""
_CELLS_AT_ONCE = 16


class Whitener:
    """Each cell's products are formed only once."""

    def __init__(self, cells: Cells) -> None:
        self.rows = np.argsort(cells.of_row, kind="stable")
        self.cells = [slice(*ends) for ends in pairwise([0, *np.cumsum(np.bincount(cells.of_row))])]
        self.root, self.share = np.sqrt(cells.row_weight)[self.rows, None], cells.share

    def inverse_roots(self, values: Floats, mean: Floats, scale: Floats, out: Floats) -> None:
        """For each fold, the inverse of L, where L L' is RIDGE plus the covariance of (values - mean) * scale.

        `out` takes each lower triangle, row after row.
        """
        size, weighted = values.shape[1], values[self.rows] * self.root
        for at in range(0, len(self.cells), _CELLS_AT_ONCE):
            parts = [weighted[rows] for rows in self.cells[at : at + _CELLS_AT_ONCE]]
            products = np.array([lapack.dtrttp(blas.dsyrk(1.0, part.T))[0] for part in parts])
            if at == 0:
                np.matmul(self.share[:, :_CELLS_AT_ONCE], products, out=out)
            else:
                out += self.share[:, at : at + _CELLS_AT_ONCE] @ products
        for packed, centre, factor in zip(out, mean, scale, strict=True):
            # To LAPACK, which stores by columns, these are upper triangles.
            gram = lapack.dtpttr(size, blas.dspr(size, -1.0, centre, packed, overwrite_ap=True))[0]
            gram *= factor
            gram *= factor[:, None]
            gram.T.flat[:: size + 1] += RIDGE
            upper = lapack.dpotrf(gram, overwrite_a=True, clean=False)[0]
            packed[:] = lapack.dtrttp(lapack.dtrtri(upper, overwrite_c=True)[0])[0]


def ranks(inverse_roots: Floats, size: int) -> Floats:
    """Each fold's rank: the trace of G (G + RIDGE)^-1, to which a direction adds nearly 1 or nearly 0."""
    return np.round(size - RIDGE * np.einsum("ij,ij->i", inverse_roots, inverse_roots))


@inner
def whiten_gradients(matrix: Floats, first: Floats, second: Floats) -> None:
    """Multiply two vectors, which may be the same, by a block's packed triangular matrix, in place."""
    size = first.size
    for j in range(size - 1, -1, -1):
        row, a, b = matrix[j * (j + 1) // 2 :], 0.0, 0.0
        for i in range(j + 1):
            a += row[i] * first[i]
            b += row[i] * second[i]
        first[j], second[j] = a, b


@inner
def unwhiten(matrix: Floats, coef: Floats) -> None:
    """Turn a block's latent coefficients into those of its own columns, in place."""
    for j in range(coef.size):
        latent = coef[j]
        if latent != 0.0:
            row = matrix[j * (j + 1) // 2 :]
            coef[j] = 0.0
            for i in range(j + 1):
                coef[i] += latent * row[i]
