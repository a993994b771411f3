"""One split as a method may see it: prepared, with its covariates coded, and without the test rows' outcomes."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from hazardbench.cohort.covariates import Covariates, shrunk_effects
from hazardbench.cohort.preparation import Preparation
from hazardbench.records import (
    Dataset,
    Floats,
    Groups,
    Indices,
    Masks,
    Split,
    Wanted,
    curve_times,
    places_among,
    restrict,
)
from sparsehazard import Target


@dataclass(frozen=True)
class Task:
    """The columns of `X` and `X_test` are the data set's features `columns`, then the coded covariates."""

    data: Dataset
    split: Split
    preparation: Preparation
    covariates: Covariates
    X: Floats
    X_test: Floats
    target: Target
    folds: Indices
    columns: Indices
    eligible: Masks | None
    """After a screen: the columns that passed it on all training rows, and on those of each tuning fold."""
    test_offset: Floats
    shrunk: Floats
    """For each coded covariate, its effect if it needs shrinking, and otherwise NaN."""
    holds_shrunk: bool = False
    """Whether those effects are in the offsets, and their columns blank."""
    wanted: Wanted = field(default_factory=Wanted)

    @property
    def unpenalized(self) -> Indices:
        forced = places_among(np.array(self.data.unpenalized, dtype=np.intp), self.columns)
        return np.r_[forced, np.arange(self.columns.size, self.X.shape[1])]

    @cached_property
    def groups(self) -> Groups | None:
        return restrict(self.data.groups or {}, self.columns) or None

    @property
    def blocks(self) -> Groups | None:
        return restrict(self.data.blocks or {}, self.columns) or None

    @property
    def truth(self) -> Floats | None:
        """The true coefficients, with NaN for the covariates."""
        if self.data.truth is None or self.data.truth.coef is None:
            return None
        return np.r_[self.data.truth.coef[self.columns], np.full(len(self.covariates.names), np.nan)]

    @property
    def support(self) -> Indices | None:
        """The positions of the features that have an effect."""
        return None if self.data.truth is None else np.flatnonzero(self.data.truth.support[self.columns])

    @property
    def times(self) -> Floats | None:
        """Where survival curves are wanted."""
        if "curves" not in self.wanted.parts:
            return None
        return np.union1d(curve_times(self.target), self.wanted.horizons)

    @property
    def test_options(self) -> dict[str, Any]:
        """The test rows' strata and offsets, where there are any."""
        strata, offset = self.data.target.strata, self.test_offset
        options = {} if strata is None else {"strata": strata[self.split.test]}
        return options | ({"offset": offset} if self.target.offset.any() or offset.any() else {})

    @property
    def held(self) -> Floats:
        """For each column, the coefficient that is in the offsets."""
        return np.r_[np.zeros(self.columns.size), np.nan_to_num(self.shrunk) * self.holds_shrunk]

    @property
    def passed(self) -> Indices:
        """The features that passed the preparation on all training rows. The other `columns` serve only the tuning."""
        return self.columns if self.eligible is None else self.columns[self.eligible[0, : self.columns.size]]

    def screened_once(self) -> Self:
        """With only the columns that `passed`."""
        if self.eligible is None:
            return self
        keep = self.eligible[0]
        return replace(self, X=self.X[:, keep], X_test=self.X_test[:, keep], columns=self.passed, eligible=None)

    def holding_shrunk(self) -> Self:
        """With the shrunk effects fixed, since a method leaves covariates unpenalised."""
        if np.isnan(self.shrunk).all():
            return self
        held = replace(self, holds_shrunk=True).held
        free = np.r_[np.ones(self.columns.size, dtype=bool), np.isnan(self.shrunk)]
        target = replace(self.target, offset=self.target.offset + self.X @ held)
        blanked = replace(self, X=self.X * free, X_test=self.X_test * free, holds_shrunk=True)
        return replace(blanked, target=target, test_offset=self.test_offset + self.X_test @ held)

    def widen(self, values: Any) -> Any:
        """One value for each of the data set's features. Those that the preparation dropped get 0."""
        wide = np.zeros((self.data.X.shape[1], *values.shape[1:]), dtype=values.dtype)
        wide[self.columns] = values[: self.columns.size]
        return wide


def prepare(data: Dataset, split: Split, tuning: Masks | None) -> Task:
    """Learn the covariates' coding and the preparation from the training rows. A screen is repeated on `tuning`."""
    clinical, target = data.covariates, data.target[split.train]
    covariates = Covariates(codings=[])
    Z: Floats = np.empty((len(data.X), 0))
    if clinical is not None:
        # The imputation's chain is slow to learn. Only missing values need it, and a model for later patients.
        chained = split.train.size == len(clinical) or clinical.isna().to_numpy().any()
        covariates = Covariates.learn(clinical.iloc[split.train], target.strata, chained)
        Z = covariates.transform(clinical)
    preparation = Preparation(data)
    tuning = np.ones((1, len(target)), dtype=bool) if tuning is None else tuning
    X = preparation.fit_transform(_take(data.X, split.train), target, Z[split.train], tuning)
    X_test = preparation.transform(_take(data.X, split.test))
    eligible = preparation.eligible if len(tuning) > 1 else None
    if Z.size:
        X, X_test = np.hstack([X, Z[split.train]]), np.hstack([X_test, Z[split.test]])
        eligible = None if eligible is None else np.pad(eligible, [(0, 0), (0, Z.shape[1])], constant_values=True)
    shrunk = shrunk_effects(Z[split.train], target) if Z.size and target.event.any() else np.full(Z.shape[1], np.nan)
    columns, test_offset = preparation.kept, data.target.offset[split.test]
    return Task(
        data, split, preparation, covariates, X, X_test, target, split.folds, columns, eligible, test_offset, shrunk
    )


def _take(X: Floats, rows: Indices) -> Floats:
    """Neighbouring rows as a view. Only our own code, which changes no input, ever sees it."""
    return X[rows[0] : rows[-1] + 1] if rows.size and X.flags.c_contiguous and (np.diff(rows) == 1).all() else X[rows]
