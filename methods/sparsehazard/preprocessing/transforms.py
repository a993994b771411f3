"""Steps that change values and keep every column."""

from typing import Any, Self

import numpy as np
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from sparsehazard.errors import require
from sparsehazard.inputs.checks import check_number
from sparsehazard.kernels.arrays import Floats, Matrix
from sparsehazard.preprocessing.step import Step, blocks, by_column, observed_mean, read_columns


class ValueTransform(OneToOneFeatureMixin, TransformerMixin, Step):
    """Maps each value by what was learned of its column. Genotypes and float32 come out as float32."""

    def fit(self, X: Any, y: Any = None) -> Self:
        self._learn(self._read(X, reset=True))
        return self

    def transform(self, X: Any) -> Matrix:
        check_is_fitted(self)
        X = self._read(X, reset=False)
        result = np.empty_like(X, dtype=np.result_type(X.dtype, np.float32))
        for columns, block in blocks(X):
            result[:, columns] = self._map(block, columns)
        return result

    def _learn(self, X: Matrix) -> None:
        pass

    def _map(self, block: Floats, columns: slice) -> Floats:
        raise NotImplementedError


class LogTransform(ValueTransform):
    """Gives `log2(x + pseudocount)`. It learns nothing.

    Parameters
    ----------
    pseudocount : float
        Added before the logarithm.
    """

    def __init__(self, pseudocount: float = 1.0) -> None:
        self.pseudocount = pseudocount

    def _map(self, block: Floats, columns: slice) -> Floats:
        check_number("pseudocount", self.pseudocount, 0)
        low = np.any(block <= -self.pseudocount, axis=0)
        require(
            not low.any(),
            f"log2(x + {self.pseudocount:g}) is not defined for all of column "
            f"{self._column_name(columns.start + low.argmax())}: is it logged or centred already?",
        )
        return np.log2(block + self.pseudocount)


class RankTransform(ValueTransform):
    """Gives the share of a column's training values that lie below x, with equal ones counting a half.

    Missing values stay missing.

    Attributes
    ----------
    sorted_ : array
        The training values, rows by columns, with the missing last.
    """

    def _learn(self, X: Matrix) -> None:
        self.sorted_ = np.sort(read_columns(X, slice(None)), axis=0)

    def _map(self, block: Floats, columns: slice) -> Floats:
        known = self.sorted_[:, columns]
        twice = np.empty(block.shape[::-1])
        for out, column, values in zip(
            twice, np.ascontiguousarray(known.T), np.ascontiguousarray(block.T), strict=True
        ):
            order = values.argsort()  # sorted values are found several times as fast
            out[order] = column.searchsorted(values[order], "left") + column.searchsorted(values[order], "right")
        count = np.maximum(np.sum(~np.isnan(known), axis=0), 1)
        return np.where(np.isnan(block), np.nan, twice.T / (2 * count))


class MeanImputer(ValueTransform):
    """Fills a missing value with its column's training mean.

    Attributes
    ----------
    mean_ : array
        Each column's mean, which is 0 if no value was observed.
    """

    def _learn(self, X: Matrix) -> None:
        self.mean_ = by_column(observed_mean, X)

    def _map(self, block: Floats, columns: slice) -> Floats:
        return np.where(np.isnan(block), self.mean_[columns], block)
