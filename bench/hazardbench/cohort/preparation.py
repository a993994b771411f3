"""The named steps as one transformer, learned from training rows alone."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, TransformerMixin

from hazardbench.cohort.load import Cohort
from hazardbench.cohort.steps import Step, parse_steps
from hazardbench.errors import UserError
from hazardbench.records import Indices
from sparsehazard.preprocessing import ColumnFilter


@dataclass(frozen=True)
class Learned:
    step: Step
    transformer: Any
    columns: Indices
    """The positions, in the preparation's input, of the columns that this step was given."""


class Preparation(TransformerMixin, BaseEstimator):
    """Filters and transforms in order. After a fit, `kept_` holds the positions of the columns left."""

    def __init__(self, steps: tuple[str, ...] = (), normal: NDArray[Any] | None = None) -> None:
        self.steps = steps
        self.normal = normal

    def fit(self, X: NDArray[Any], y: NDArray[np.void], **screening: Any) -> Self:
        """`screening` goes to the Cox screen: its covariates, strata, entry times, weights and offsets."""
        self.kept_: Indices = np.arange(X.shape[1])
        self.learned_: list[Learned] = []
        for step in parse_steps(self.steps):
            if self.learned_:
                X = self.learned_[-1].transformer.transform(X)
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
            X = learned.transformer.transform(X)
        return X


def make_preparation(cohort: Cohort) -> Preparation:
    """The cohort's steps, unfitted. They fill in missing values, so they are needed even if none is named."""
    return Preparation(cohort.prepare, cohort.normal)
