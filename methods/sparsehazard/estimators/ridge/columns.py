"""The centred copy of X that a `Posterior` works on."""

from collections.abc import Iterator

import numpy as np

from sparsehazard.kernels.arrays import Floats, Indices, Matrix, dense_columns
from sparsehazard.likelihood.cox import CoxLikelihood


def column_parts(X: Matrix, columns: Indices) -> Iterator[tuple[slice, Floats]]:
    """A few of `columns` at a time: their places among them, and their values."""
    width = max(8, 2**17 // X.shape[0])
    for start in range(0, columns.size, width):
        part = slice(start, start + width)
        yield part, dense_columns(X, columns[part])


def centred_rows(values: Floats, likelihood: CoxLikelihood, fold: int = 0) -> tuple[Floats, Floats, Floats]:
    """Columns as centred rows in the likelihood's order, their means, and their standard deviations."""
    weight = likelihood.sets.weight[fold]
    share = weight / weight.sum()
    rows = np.take(values.T, likelihood.order, axis=1)
    origin = rows[:, share.argmax()].copy()  # taking off one of its values makes a constant column exactly 0
    rows -= origin[:, None]
    mean = rows @ share
    rows -= mean[:, None]
    return rows, origin + mean, np.sqrt(rows**2 @ share)


def covariate_unit(rows: Floats, sd: Floats) -> Floats:
    """The standard deviation, or half the gap of a column of two values, which keeps a rare level's prior tight."""
    low, high = rows.min(axis=1, keepdims=True), rows.max(axis=1, keepdims=True)
    two_valued = np.all((rows == low) | (rows == high), axis=1)
    return np.where(two_valued & (sd > 0), (high - low)[:, 0] / 2, sd)


def inverse(unit: Floats) -> Floats:
    """What divides by `unit`, and zeroes a constant column."""
    return np.divide(1.0, unit, out=np.zeros(unit.shape), where=unit > 1e-30)
