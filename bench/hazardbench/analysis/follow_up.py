"""Outcomes with their strata, entry times, weights and offsets."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hazardbench.analysis.covariates import level_keys
from hazardbench.analysis.spec import Design
from hazardbench.cohort import Cohort
from hazardbench.files.cells import numbers


@dataclass(frozen=True)
class FollowUp:
    y: NDArray[np.void]
    options: dict[str, Any]
    """The keywords of an estimator's `fit` that are in use."""

    @property
    def without_offset(self) -> dict[str, Any]:
        """The options for judging a risk, which already holds its offset."""
        return {name: values for name, values in self.options.items() if name != "offset"}

    def __getitem__(self, rows: NDArray[Any]) -> Self:
        return type(self)(self.y[rows], {name: values[rows] for name, values in self.options.items()})


def _read_options(design: Design, clinical: pd.DataFrame) -> dict[str, Any]:
    columns = {"entry": design.entry, "sample_weight": design.weight, "offset": design.offset}
    options = {key: numbers(clinical[column]).to_numpy() for key, column in columns.items() if column}
    strata = read_strata(design, clinical)
    return options if strata is None else options | {"strata": strata}


def read_strata(design: Design, clinical: pd.DataFrame) -> NDArray[np.str_] | None:
    """One label a row, for each combination of the columns' levels."""
    levels = [level_keys(clinical[column]) for column in design.strata]
    return np.array([", ".join(map(str, row)) for row in zip(*levels, strict=True)]) if levels else None


def usable_rows(cohort: Cohort, design: Design) -> tuple[Cohort, FollowUp]:
    """The cohort less the patients who cannot enter the likelihood, and the follow-up of the rest."""
    for column in design.columns:
        cohort = cohort.without(cohort.clinical[column].isna().to_numpy(), f"samples without {column!r}")
    if design.entry:
        late = numbers(cohort.clinical[design.entry]).to_numpy() >= cohort.y["time"]
        cohort = cohort.without(late, "samples that enter at or after their time")
    return cohort, FollowUp(cohort.y, _read_options(design, cohort.clinical))
