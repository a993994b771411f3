"""What makes a step a scikit-learn transformer."""

from typing import Any

from sklearn.base import BaseEstimator
from sklearn.utils import Tags

from sparsehazard.inputs.columns import read_matrix
from sparsehazard.kernels.arrays import Matrix
from sparsehazard.preprocessing.maps import by_position, require_unlogged


class Step(BaseEstimator):
    """A step accepts missing values. After a fit, a frame's columns are found by name."""

    def _read(self, X: Any, *, reset: bool) -> Matrix:
        layout = "csc" if self.__sklearn_tags__().input_tags.sparse else False
        return read_matrix(self, X, reset=reset, accept_sparse=layout, ensure_all_finite="allow-nan")

    def _require_unlogged(self, X: Matrix) -> None:
        require_unlogged(X, type(self).__name__, self._column_name)

    def _column_name(self, position: int) -> str:
        names = getattr(self, "feature_names_in_", None)
        return by_position(position) if names is None else repr(names[position])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
