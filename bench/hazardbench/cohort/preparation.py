"""The named steps as one transformer, learned from training rows alone."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri
from sklearn.base import BaseEstimator, TransformerMixin

from hazardbench.cohort.load import Cohort
from hazardbench.cohort.steps import Step, parse_steps
from hazardbench.errors import UserError
from hazardbench.records import Indices, Masks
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

    def fit(self, X: NDArray[Any], y: NDArray[np.void], tuning: Masks | None = None, **screening: Any) -> Self:
        """`screening` goes to the Cox screen: its covariates, strata, entry times, weights and offsets.

        `tuning` has a mask of rows for each fit that a method will make of X, all rows first. The screen then
        runs on each, and keeps what passes on any. `eligible_` says which of `kept_` passed on which.
        """
        self.kept_: Indices = np.arange(X.shape[1])
        self.eligible_: Masks | None = None
        self.learned_: list[Learned] = []
        for step in parse_steps(self.steps):
            if self.learned_:
                X = self._apply(self.learned_[-1], X)
            with naming_features(self.names, self.kept_):
                screens = step.name == "screen"
                transformer = self._screen(step, X, y, tuning, screening) if screens else self._learn(step, X)
            self.learned_.append(Learned(step, transformer, self.kept_))
            if isinstance(transformer, ColumnFilter):
                self.kept_ = self.kept_[transformer.support_]
                self.eligible_ = None if self.eligible_ is None else self.eligible_[:, transformer.support_]
            if not self.kept_.size:
                raise UserError(f"The step {step.name} leaves no feature. It suits unlogged expression.")
        return self

    def _learn(self, step: Step, X: NDArray[Any]) -> Any:
        transformer = step.build()
        if step.name == "fold-change" and self.normal is not None:
            transformer.set_params(normal=self.normal[:, self.kept_])
        return transformer.fit(X)

    def _screen(
        self, step: Step, X: NDArray[Any], y: NDArray[np.void], tuning: Masks | None, screening: dict[str, Any]
    ) -> Any:
        def fitted(columns: NDArray[Any], rows: Any) -> Any:
            weight = screening.get("sample_weight", 1) * rows
            screen = step.build().fit(columns, y, **screening | {"sample_weight": weight})
            screen.support_[screen.p_value_.argmin()] = True  # A method needs one column.
            return screen

        whole = fitted(X, np.ones(len(y)))
        if tuning is not None:
            # To pass on a fold's rows from further down, a column would need a z of -5 on the rows held out.
            z, trained = -ndtri(whole.p_value_ / 2), tuning.mean(axis=1).min()
            cut = min(z[whole.support_].min(), -ndtri(whole.p_value / 2))
            near = np.flatnonzero(z >= cut * np.sqrt(trained) - 5 * np.sqrt(1 - trained))
            passed, candidates = np.zeros((len(tuning), z.size), dtype=bool), X[:, near]
            passed[:, near] = [whole.support_[near], *(fitted(candidates, rows).support_ for rows in tuning[1:])]
            self.eligible_ = passed if self.eligible_ is None else passed & self.eligible_
            whole.support_ = passed.any(axis=0)
        return whole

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
