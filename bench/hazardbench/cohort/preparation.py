"""The named steps as one transformer, learned from training rows alone."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, TransformerMixin

from hazardbench.cohort.load import Cohort
from hazardbench.cohort.steps import Step, parse_steps
from hazardbench.errors import UserError
from hazardbench.records import Indices
from sparsehazard import InputError
from sparsehazard.preprocessing import ColumnFilter


@dataclass(frozen=True)
class Learned:
    step: Step
    transformer: Any
    columns: Indices
    """The positions, in the preparation's input, of the columns that this step was given."""


@contextmanager
def naming_features(names: Sequence[str], columns: Sequence[int] | Indices) -> Iterator[None]:
    """Steps get bare arrays, which are faster than frames. Put the feature's name into their messages."""
    try:
        yield
    except InputError as error:
        if not names:
            raise
        message = re.sub(r"column (\d+) \(from 0\)", lambda at: repr(names[columns[int(at[1])]]), str(error))
        raise InputError(message) from None


class Preparation(TransformerMixin, BaseEstimator):
    """Filters and transforms in order. After a fit, `kept_` holds the positions of the columns left."""

    def __init__(
        self, steps: tuple[str, ...] = (), normal: NDArray[Any] | None = None, names: Sequence[str] = ()
    ) -> None:
        self.steps = steps
        self.normal = normal
        self.names = names

    def fit(self, X: NDArray[Any], y: NDArray[np.void], **screening: Any) -> Self:
        """`screening` goes to the Cox screen: its covariates, strata, entry times, weights and offsets."""
        self.kept_: Indices = np.arange(X.shape[1])
        self.learned_: list[Learned] = []
        for step in parse_steps(self.steps):
            if self.learned_:
                X = self._apply(self.learned_[-1], X)
            with naming_features(self.names, self.kept_):
                transformer = self._learn(step, X, y, screening)
            self.learned_.append(Learned(step, transformer, self.kept_))
            if isinstance(transformer, ColumnFilter):
                self.kept_ = self.kept_[transformer.support_]
            if not self.kept_.size:
                raise UserError(f"The step {step.name} leaves no feature. It suits unlogged expression.")
        return self

    def _learn(self, step: Step, X: NDArray[Any], y: NDArray[np.void], screening: dict[str, Any]) -> Any:
        transformer = step.build()
        if step.name == "screen":
            transformer.fit(X, y, **screening)
            transformer.support_[transformer.p_value_.argmin()] = True  # A method needs one column.
            return transformer
        if step.name == "fold-change" and self.normal is not None:
            transformer.set_params(normal=self.normal[:, self.kept_])
        return transformer.fit(X)

    def transform(self, X: NDArray[Any]) -> NDArray[Any]:
        for learned in self.learned_:
            X = self._apply(learned, X)
        return X

    def _apply(self, learned: Learned, X: NDArray[Any]) -> NDArray[Any]:
        with naming_features(self.names, learned.columns):
            return learned.transformer.transform(X)


def make_preparation(cohort: Cohort) -> Preparation:
    """The cohort's steps, unfitted. They fill in missing values, so they are needed even if none is named."""
    return Preparation(cohort.prepare, cohort.normal, cohort.features)
