"""What the steps share: reading a matrix that has missing values, a block of columns at a time."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags

from sparsehazard.errors import require
from sparsehazard.inputs.columns import read_matrix
from sparsehazard.kernels.arrays import Floats, Indices, Matrix, dense_columns

MISSING_GENOTYPE = -127
"""What bed-reader puts in an int8 matrix for a missing call."""


class Step(BaseEstimator):
    """A step accepts missing values. After a fit, a frame's columns are found by name."""

    def _read(self, X: Any, *, reset: bool) -> Matrix:
        layout = "csc" if self.__sklearn_tags__().input_tags.sparse else False
        return read_matrix(self, X, reset=reset, accept_sparse=layout, ensure_all_finite="allow-nan")

    def _require_unlogged(self, X: Matrix) -> None:
        negative = by_column(lambda block: np.any(block < 0, axis=0), X)
        require(
            not negative.any(),
            f"{type(self).__name__} needs expression that is neither logged nor centred. "
            f"Negative values in data: column {self._column_name(negative.argmax())}",
        )

    def _column_name(self, position: int | np.integer) -> str:
        names = getattr(self, "feature_names_in_", None)
        return f"{position} (from 0)" if names is None else repr(names[position])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def read_columns(X: Matrix, columns: Indices | slice) -> Floats:
    """A float64 copy of some columns, with NaN where missing."""
    block = dense_columns(X, columns)
    if X.dtype == np.int8:
        block[block == MISSING_GENOTYPE] = np.nan
    return block


def blocks(X: Matrix) -> Iterator[tuple[slice, Floats]]:
    width = max(1, 2**18 // X.shape[0])
    for start in range(0, X.shape[1], width):
        columns = slice(start, start + width)
        yield columns, read_columns(X, columns)


def by_column(statistic: Callable[[Floats], Any], X: Matrix) -> Any:
    return np.concatenate([statistic(block) for _, block in blocks(X)], axis=-1)


def observed_mean(block: Floats) -> Floats:
    """Each column's mean without its missing values, and 0 if all are missing."""
    observed = ~np.isnan(block)
    return block.sum(axis=0, where=observed) / np.maximum(observed.sum(axis=0), 1)


def fill_with_mean(block: Floats) -> Floats:
    missing = np.isnan(block)
    if missing.any():
        np.copyto(block, observed_mean(block), where=missing)
    return block
