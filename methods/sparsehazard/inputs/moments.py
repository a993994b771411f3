"""Each fold's own column means and standard deviations, in one pass over X."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from sparsehazard.kernels.arrays import Floats, Matrix


@dataclass(frozen=True)
class Moments:
    origin: Floats
    """A typical value of each column. Subtracting it first keeps the digits that a large mean would take."""
    mean: Floats
    """Folds by columns, measured from `origin`."""
    sd: Floats
    """Folds by columns, with divisor n. Exactly 0 where a column is constant on a fold's rows."""

    @classmethod
    def from_means(cls, origin: Floats, mean: Floats, square: Floats) -> Self:
        """From the means of the values less their origin, and of the squares of those."""
        variance = square - mean**2
        variance[(variance <= 1e-13 * square) | (variance < 1e-60)] = 0.0
        return cls(origin, np.ascontiguousarray(mean), np.ascontiguousarray(np.sqrt(variance)))

    def inverse_sd(self) -> Floats:
        """What standardises a column, and zeroes a constant one."""
        return np.divide(1.0, self.sd, out=np.zeros(self.sd.shape), where=self.sd > 0)


def typical_row(X: Matrix) -> Floats:
    """The median of three rows, which costs nothing, and which no single outlier moves."""
    a, b, c = X[[0, len(X) // 2, -1]].astype(np.float64)
    return np.maximum(np.minimum(a, b), np.minimum(np.maximum(a, b), c))


def column_moments(X: Matrix, weight: Floats) -> Moments:
    """Moments under each row of `weight`."""
    n, p = X.shape
    share = weight / weight.sum(axis=1, keepdims=True)
    if sparse.issparse(X):
        X = X.astype(np.float64, copy=False)
        return Moments.from_means(np.zeros(p), share @ X, share @ X.power(2))
    origin = typical_row(X)
    mean, square = np.zeros((2, len(weight), p))
    height = min(n, 512)
    width = 2**16 // height  # tiles that stay in cache
    for left in range(0, p, width):
        columns = slice(left, left + width)
        for top in range(0, n, height):
            rows = slice(top, top + height)
            tile = X[rows, columns] - origin[columns]
            mean[:, columns] += share[:, rows] @ tile
            square[:, columns] += share[:, rows] @ np.square(tile, out=tile)
    return Moments.from_means(origin, mean, square)


def column_means(X: Matrix, weight: Floats) -> Floats:
    if X.dtype == np.float64:
        return weight / weight.sum() @ X
    moments = column_moments(X, weight[None])  # the product would convert all of X at once
    return moments.origin + moments.mean[0]
