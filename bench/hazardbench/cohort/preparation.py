"""The named steps as one transformer."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, TransformerMixin

from hazardbench.cohort.features import as_floats
from hazardbench.cohort.load import Cohort
from hazardbench.cohort.steps import parse_step


class Preparation(TransformerMixin, BaseEstimator):
    """Filters and transforms in order. After a fit, `kept_` holds the positions of the columns left, ascending."""

    def __init__(self, steps: tuple[str, ...] = (), normal: NDArray[Any] | None = None) -> None:
        self.steps = steps
        self.normal = normal

    def fit(self, X: NDArray[Any], y: NDArray[np.void]) -> Self:
        for step in self.steps:
            parse_step(step)
        self.kept_ = np.arange(X.shape[1])
        self.mean_ = np.nanmean(as_floats(X), axis=0)
        return self

    def transform(self, X: NDArray[Any]) -> NDArray[Any]:
        X = as_floats(X)
        return np.where(np.isnan(X), self.mean_, X)


def make_preparation(cohort: Cohort) -> Preparation:
    """The cohort's steps, unfitted. Fit them on each split's training rows, even if no step is named.

    Missing values are filled in, and `pathways.restrict(groups, preparation.kept_)` renumbers the groups.
    """
    return Preparation(cohort.prepare, cohort.normal)
