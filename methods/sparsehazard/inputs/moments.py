"""Each fold's own column means and standard deviations, in one pass over X."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from sparsehazard.kernels.arrays import Floats, Indices, Matrix


@dataclass(frozen=True)
class Moments:
    origin: Floats
    """A typical value of each column. Subtracting it first keeps the digits that a large mean would take."""
    mean: Floats
    """Folds by columns, measured from `origin`."""
    sd: Floats
    """Folds by columns, with divisor n. Exactly 0 where a column is constant on a fold's rows."""

    def inverse_sd(self) -> Floats:
        """What standardises a column, and zeroes a constant one."""
        return np.divide(1.0, self.sd, out=np.zeros(self.sd.shape), where=self.sd > 0)


def column_moments(X: Matrix, weight: Floats, order: Indices | None = None, shifted: Matrix | None = None) -> Moments:
    """Moments under each row of `weight`.

    A dense X may be read with its rows in another `order`, which is then that of `weight` too, and be written to
    `shifted` less its origin.
    """
    n, p = X.shape
    share = weight / weight.sum(axis=1, keepdims=True)
    if sparse.issparse(X):
        origin = np.zeros(p)
        X = X.astype(np.float64, copy=False)
        mean, square = share @ X, share @ X.power(2)
    else:
        # The median of three rows costs nothing, and no single outlier moves it.
        a, b, c = X[[0, n // 2, n - 1]].astype(np.float64)
        origin = np.maximum(np.minimum(a, b), np.minimum(np.maximum(a, b), c))
        mean, square = np.zeros((2, len(weight), p))
        height = min(n, 512)
        width = 2**16 // height  # tiles that stay in cache
        for left in range(0, p, width):
            columns = slice(left, left + width)
            for top in range(0, n, height):
                rows = slice(top, top + height)
                tile = X[rows if order is None else order[rows], columns] - origin[columns]
                if shifted is not None:
                    shifted[rows, columns] = tile
                mean[:, columns] += share[:, rows] @ tile
                square[:, columns] += share[:, rows] @ np.square(tile, out=tile)
    variance = square - mean**2
    variance[(variance <= 1e-13 * square) | (variance < 1e-60)] = 0.0
    return Moments(origin, np.ascontiguousarray(mean), np.ascontiguousarray(np.sqrt(variance)))


def column_means(X: Matrix, weight: Floats) -> Floats:
    if X.dtype == np.float64:
        return weight / weight.sum() @ X
    moments = column_moments(X, weight[None])  # the product would convert all of X at once
    return moments.origin + moments.mean[0]
