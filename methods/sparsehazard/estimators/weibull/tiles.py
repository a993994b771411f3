"""X as SurvEMVS reads it: standardised, column by column, in the order of the sweep."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from sparsehazard.estimators.weibull.likelihood import WeibullLikelihood
from sparsehazard.estimators.weibull.start import Start
from sparsehazard.kernels.arrays import Floats, Indices, Matrix, dense_columns, padded

_CACHED = 2**16
"""About as many numbers as stay in the cache."""


class Tile(NamedTuple):
    """Some standardised columns. The one at `position[k]` of the sweep is entry `slot[k]` of the other fields."""

    position: Indices
    slot: Indices
    values: Floats
    observed: Floats
    """The sum over the events."""
    radius: Floats
    """The trust region, 1 / max|x|. No log hazard then moves by over 1, so Newton's step always descends."""


class Tiles:
    """All columns. They are kept if that takes no more memory than X or the start did, and else read anew."""

    def __init__(self, X: Matrix, likelihood: WeibullLikelihood, start: Start, dtype: type) -> None:
        self.X, self.likelihood, self.start, self.dtype = X, likelihood, start, dtype
        self._width = 8 * max(1, _CACHED // (8 * X.shape[0]))
        self._kept: list[Tile] | None = None
        is_dense = not sparse.issparse(X)
        if is_dense and dtype is np.float32 and np.array_equal(start.copy.rows, likelihood.order):
            self._kept = [self._take_over()] if start.column.size else []
            return
        start.copy.values = np.empty(0, np.float32)  # freed before the next copy is made
        if is_dense and X.dtype.itemsize >= np.dtype(dtype).itemsize:
            self._kept = list(self._read_all())

    def __iter__(self) -> Iterator[Tile]:
        return self._read_all() if self._kept is None else iter(self._kept)

    def _read_all(self) -> Iterator[Tile]:
        positions, width = np.arange(self.start.column.size), self._width
        return (self.read(positions[first : first + width], self.dtype) for first in positions[::width])

    def read(self, position: Indices, dtype: type = np.float64) -> Tile:
        column, order = self.start.column[position], self.likelihood.order
        x = dense_columns(self.X, column).T.take(order, axis=1)
        observed, radius = self._standardize(x, self.start.mean[column], self.start.scale[column])
        values = padded(position.size, order.size, dtype)
        values[:, : order.size] = x
        return Tile(position, np.arange(position.size), values, observed, radius)

    def _take_over(self) -> Tile:
        """Standardise the starting lasso's copy in place, which spares transposing X again."""
        start, values, n = self.start, self.start.copy.values, self.likelihood.order.size
        mean, (observed, radius) = start.mean - start.copy.origin, np.empty((2, len(values)))
        for first in range(0, len(values), self._width):
            part = slice(first, first + self._width)
            observed[part], radius[part] = self._standardize(values[part, :n], mean[part], start.scale[part])
        return Tile(np.arange(start.column.size), start.column, values, observed, radius)

    def _standardize(self, x: Floats, mean: Floats, scale: Floats) -> tuple[Floats, Floats]:
        """In place, and in the precision of `x`. Returns the columns' `observed` and `radius`."""
        x -= mean.astype(x.dtype)[:, None]
        x *= scale.astype(x.dtype)[:, None]
        largest = np.maximum(np.abs(x).max(axis=1), 1e-30)  # a constant column is all 0
        return x @ self.likelihood.rows.event_weight.astype(x.dtype), 1 / largest
