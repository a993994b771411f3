"""The named steps as one transformer, learned from training rows alone."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hazardbench.cohort.names import naming_features
from hazardbench.cohort.steps import Step, parse_steps
from hazardbench.errors import UserError
from hazardbench.records import Dataset, Floats, Indices, Masks
from sparsehazard import Target
from sparsehazard.preprocessing import ColumnFilter, CoxScreen


@dataclass(frozen=True)
class Learned:
    step: Step
    transformer: Any
    columns: Indices
    """The positions, in the preparation's input, of the columns that this step was given."""


class Preparation:
    """A data set's filters and transforms, in order."""

    def __init__(self, data: Dataset) -> None:
        self.data, self.names = data, data.features or ()
        self.kept: Indices = np.arange(data.X.shape[1])
        self.eligible: Masks | None = None
        """After a screen: which of `kept` passed it on the rows of each mask."""
        self.n_candidates: int | None = None
        """The number of columns that the first screen saw."""
        self.learned: list[Learned] = []

    def fit_transform(self, X: NDArray[Any], target: Target, covariates: Floats, tuning: Masks) -> NDArray[Any]:
        """Learn from the training rows `X`. `tuning` has a mask of them for each fit that a method will make.

        A screen runs on each mask, beside the `covariates`, and keeps what passes on any. The first is all rows.
        """
        data = self.data
        for step in () if data.prepare is None else parse_steps(data.prepare):
            if step.name == "clip" and X.dtype == np.int8:  # Genotypes have no outliers, and must stay small.
                continue
            forced = np.isin(self.kept, data.unpenalized)
            with naming_features(self.names, self.kept):
                transformer = step.build()
                if step.name == "screen":
                    transformer.set_params(unpenalized=forced)
                    self._screen(transformer, X, target, covariates, tuning, step.is_repeated)
                elif step.name == "fold-change" and data.normal is not None:
                    transformer.set_params(normal=data.normal[:, self.kept]).fit(X)
                else:
                    transformer.fit(X)
            self.learned.append(Learned(step, transformer, self.kept))
            if isinstance(transformer, ColumnFilter):
                transformer.support_ |= forced
                self.kept = self.kept[transformer.support_]
                self.eligible = None if self.eligible is None else self.eligible[:, transformer.support_]
            if not self.kept.size:
                raise UserError(f"The step {step.name} leaves no feature. It suits unlogged expression.")
            X = self._apply(self.learned[-1], X)
        return X

    def _screen(
        self, screen: CoxScreen, X: NDArray[Any], target: Target, covariates: Floats, tuning: Masks, repeated: bool
    ) -> None:
        passed = screen.fit_masks(X, target, tuning if repeated else tuning[:1], covariates=covariates)
        passed = passed if repeated else np.tile(passed, (len(tuning), 1))
        self.n_candidates = self.n_candidates or int(np.count_nonzero(~screen.unpenalized))
        self.eligible = passed if self.eligible is None else passed & self.eligible

    def transform(self, X: NDArray[Any]) -> NDArray[Any]:
        for learned in self.learned:
            X = self._apply(learned, X)
        return X

    def _apply(self, learned: Learned, X: NDArray[Any]) -> NDArray[Any]:
        with naming_features(self.names, learned.columns):
            return learned.transformer.transform(X)
