"""Steps that take the weight off outlying values, in the training rows and in new ones."""

import numpy as np

from sparsehazard.kernels.arrays import Floats, Indices, Matrix
from sparsehazard.preprocessing.maps import NORMAL_SCORES, SHARES, broken_line, clipped
from sparsehazard.preprocessing.step import by_column, read_columns
from sparsehazard.preprocessing.transforms import ValueTransform

BULK, REACH = 0.9, 3.0
"""A fence lies REACH times as far from the median as the share BULK of the values do: 4.9 sd for normal ones."""

DIGITS = 5
_AVERAGED = 3


class Winsorizer(ValueTransform):
    """Clips each column to fences that well-behaved values do not reach.

    They lie on either side of the training median, at three times the 90th percentile of the distances from it. That is
    4.9 standard deviations for normal data. Values at the median are not counted, so a rare mutation, genotype or copy
    number sets its own scale and is kept. The largest distance is never the percentile, unless it is the only one.
    Where a training value lies beyond a fence, that fence moves in to the last value within it. Missing values stay
    missing.

    Attributes
    ----------
    low_, high_ : array
        Each column's fences.
    """

    def _learn(self, X: Matrix) -> None:
        self.low_, self.high_ = by_column(_fences, X)

    def _map(self, block: Floats, columns: slice) -> Floats:
        return clipped(block, self.low_[columns], self.high_[columns])


class QuantileScores(ValueTransform):
    """Scores between -2.5 and 2.5: a broken line through 11 quantiles of each column, and flat beyond them.

    Equal knots share the middle of their scores, so a rare mutation keeps a small variance. Missing values stay
    missing.

    Attributes
    ----------
    knots_ : array
        The quantiles, by columns, or a normal distribution's where the column is close to one. The outer two are means
        of the three outermost values.
    normality_ : array
        What a column's knots map to: at 0, which `fit` sets, their ranks; at 1 their normal scores; between, a blend.
    """

    def _learn(self, X: Matrix) -> None:
        self.knots_ = by_column(_quantile_knots, X)
        self.normality_ = np.zeros(X.shape[1])

    def _map(self, block: Floats, columns: Indices | slice) -> Floats:
        return broken_line(block, self.knots_[:, columns], self.normality_[columns])

    def make_linear(self, X: Matrix, columns: Indices) -> None:
        """Score these columns in proportion to their values, over the range that is left by a `Winsorizer`."""
        if not columns.size:
            return
        values = read_columns(X, columns)
        values = np.clip(values, *_fences(values))
        knots = np.linspace(np.nanmin(values, axis=0), np.nanmax(values, axis=0), SHARES.size)
        self.knots_[:, columns] = _rounded(knots)
        self.normality_[columns] = 1.0


def _quantile_knots(block: Floats) -> Floats:
    values = _sorted_columns(block)
    observed = np.count_nonzero(~np.isnan(values), axis=1)
    knots = _quantiles(values, observed, SHARES)

    # A stored model must not hold a column's extreme, which is one patient's value.
    outermost = np.arange(_AVERAGED)[:, None] / np.maximum(observed - 1, _AVERAGED - 1)
    below = _quantiles(values, observed, outermost) - knots[1]
    above = _quantiles(values, observed, 1 - outermost) - knots[-2]
    knots[0] = knots[1] + np.minimum(below.mean(axis=0), 0)
    knots[-1] = knots[-2] + np.maximum(above.mean(axis=0), 0)

    # Sample quantiles are noisy, and would put kinks into a straight effect. The allowance is three standard errors
    # of the outer ones, and at most 0.4 sd.
    sd = values.std(axis=1)
    normal = values.mean(axis=1) + sd * NORMAL_SCORES[:, None]
    close = np.abs(knots - normal)[1:-1].max(axis=0) < min(8 / np.sqrt(len(block)), 0.4) * sd
    return _rounded(np.where(close, normal, knots))


def _rounded(knots: Floats) -> Floats:
    """Knots that print briefly: `DIGITS` digits of the narrowest central range that is not 0."""
    spread = np.where(knots[0] == 0, 1.0, np.abs(knots[0]))
    for k in range(min(len(knots) // 2, 4)):
        central = knots[-k - 1] - knots[k]
        spread = np.where(central > 0, central, spread)
    decimals = np.clip(DIGITS - 1 - np.floor(np.log10(spread)), -200, 200)
    # Whole powers of ten are exact and their inverses are not, so the last step divides or multiplies by one.
    up, down = 10.0 ** np.maximum(decimals, 0), 10.0 ** np.maximum(-decimals, 0)
    return np.round(knots * up / down) * down / up


def _fences(block: Floats) -> Floats:
    values = _sorted_columns(block)
    observed = np.count_nonzero(~np.isnan(values), axis=1)
    median = _quantiles(values, observed, np.array([0.5]))[0]
    apart = observed - np.count_nonzero(values == median[:, None], axis=1)
    rank = observed - apart + np.floor(BULK * (apart - 1)).astype(np.intp)
    columns = np.arange(rank.size)
    reach = REACH * _distance_at(rank, values, median, observed)
    low, high = median - reach, median + reach

    # Left at the fence, a wild value would still be the most influential of its column by far.
    under = np.count_nonzero(values < low[:, None], axis=1)
    over = np.count_nonzero(values > high[:, None], axis=1)
    low = np.where(under > 0, values[columns, under], low)
    high = np.where(over > 0, values[columns, observed - over - 1], high)
    return np.array([low, high])


def _distance_at(rank: Indices, values: Floats, median: Floats, observed: Indices) -> Floats:
    """The distance from the median that has this rank, from 0, in each of the `_sorted_columns`.

    The nearest values lie side by side, so it is the reach of the tightest such run. At a high rank there are few.
    """
    first = np.arange((observed - rank).max())
    last = first + rank[:, None]
    ends = np.take_along_axis(values, np.minimum(last, values.shape[1] - 1), axis=1)
    reach = np.maximum(median[:, None] - values[:, : first.size], ends - median[:, None])
    return np.nan_to_num(reach.min(axis=1, where=last < observed[:, None], initial=np.inf))


def _sorted_columns(block: Floats) -> Floats:
    """Each column as a sorted row, with the missing last. Ranks differ by column, which rules out a partition."""
    values = np.array(block.T, order="C")
    values.sort(axis=1)
    return values


def _quantiles(values: Floats, observed: Indices, shares: Floats) -> Floats:
    """Shares by columns, from `_sorted_columns`. A column without a value has quantiles of 0."""
    place = shares.reshape(len(shares), -1) * np.maximum(observed - 1, 0)
    columns = np.arange(observed.size)
    below = values[columns, np.floor(place).astype(np.intp)]
    above = values[columns, np.ceil(place).astype(np.intp)]
    return np.nan_to_num(below + (above - below) * (place % 1))
