"""Steps that change values and keep every column."""

from typing import Any, Self

import numpy as np
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from sparsehazard.kernels.arrays import Floats, Matrix
from sparsehazard.preprocessing.base import Step
from sparsehazard.preprocessing.maps import PSEUDOCOUNT, TILE_HEIGHT, imputed, logged, mapped, ranked
from sparsehazard.preprocessing.step import by_column, observed_mean, read_columns


class ValueTransform(OneToOneFeatureMixin, TransformerMixin, Step):
    """Maps each value by what was learned of its column. Genotypes and float32 come out as float32."""

    def fit(self, X: Any, y: Any = None) -> Self:
        self._learn(self._read(X, reset=True))
        return self

    def transform(self, X: Any) -> Matrix:
        check_is_fitted(self)
        return mapped(self._read(X, reset=False), self._map, self._tile_height())

    def _tile_height(self) -> int:
        return TILE_HEIGHT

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

    def __init__(self, pseudocount: float = PSEUDOCOUNT) -> None:
        self.pseudocount = pseudocount

    def _map(self, block: Floats, columns: slice) -> Floats:
        return logged(block, self.pseudocount, lambda at: self._column_name(columns.start + at))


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

    def _tile_height(self) -> int:
        """Each tile reads all the training values of its columns."""
        return max(len(self.sorted_), TILE_HEIGHT)

    def _map(self, block: Floats, columns: slice) -> Floats:
        return ranked(block, self.sorted_[:, columns])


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
        return imputed(block, self.mean_[columns])
