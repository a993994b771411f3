"""Steps that take the weight off outlying values, in the training rows and in new ones."""

import numpy as np

from sparsehazard.kernels.arrays import Floats, Indices, Matrix
from sparsehazard.preprocessing.step import by_column
from sparsehazard.preprocessing.transforms import ValueTransform

BULK, REACH = 0.9, 3.0
"""A fence lies REACH times as far from the median as the share BULK of the values do: 4.9 sd for normal ones."""


class Winsorizer(ValueTransform):
    """Clips each column to `low_` and `high_`, fences that well-behaved values do not reach.

    They lie on either side of the training median, at three times the 90th percentile of the distances from it.
    Values at the median are not counted, so a rare mutation or genotype sets its own scale and is kept. The
    largest distance is never the percentile, unless it is the only one. Missing values stay missing.
    """

    def _learn(self, X: Matrix) -> None:
        self.low_, self.high_ = by_column(_fences, X)

    def _map(self, block: Floats, columns: slice) -> Floats:
        np.maximum(block, self.low_[columns], out=block)
        return np.minimum(block, self.high_[columns], out=block)


def _fences(block: Floats) -> Floats:
    values = _sorted_columns(block)
    observed = np.count_nonzero(~np.isnan(values), axis=1)
    median = _quantiles(values, observed, np.array([0.5]))[0]
    distance = np.abs(values - median[:, None])
    distance.sort(axis=1)
    apart = np.count_nonzero(distance > 0, axis=1)
    rank = observed - apart + np.floor(BULK * (apart - 1)).astype(np.intp)
    reach = REACH * np.nan_to_num(distance[np.arange(rank.size), rank])
    return np.array([median - reach, median + reach])


def _sorted_columns(block: Floats) -> Floats:
    """Each column as a sorted row, with the missing last. Ranks differ by column, which rules out a partition."""
    values = np.array(block.T, order="C")
    values.sort(axis=1)
    return values


def _quantiles(values: Floats, observed: Indices, shares: Floats) -> Floats:
    """Shares by columns, from `_sorted_columns`. A column without a value has quantiles of 0."""
    place = shares[:, None] * np.maximum(observed - 1, 0)
    columns = np.arange(observed.size)
    below = values[columns, np.floor(place).astype(np.intp)]
    above = values[columns, np.ceil(place).astype(np.intp)]
    return np.nan_to_num(below + (above - below) * (place % 1))
