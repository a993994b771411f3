"""Clinical columns as numbers: indicators for categories, and chained imputation where values are missing."""

import warnings
from collections.abc import Sequence
from typing import Self

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer

from hazardbench.cohort.notes import some
from hazardbench.cohort.samples import labels
from hazardbench.errors import UserError
from hazardbench.files.cells import Marks, is_quantity, numbers, tidy
from hazardbench.keys import Stored
from hazardbench.records import Floats, Indices

MIN_LEVEL = 5
MAX_LEVELS = 50
MAX_STRANGERS = 0.05
_ROUNDS = 5


class Coding(Stored):
    """A number as it is, or a category with one indicator for each of its `levels`."""

    column: str
    reference: Sequence[str] = ()
    """The levels without an indicator: the commonest, then those too rare for a coefficient of their own."""
    levels: Sequence[str] = ()

    @property
    def names(self) -> list[str]:
        return [f"{self.column}={level}" for level in self.levels] if self.reference else [self.column]

    def encode(self, values: pd.Series) -> Floats:
        if not self.reference:
            return numbers(values).to_numpy()[:, None]
        # A few patients with a new level are imputed. Many mean that the column is coded in another way.
        if len(strangers := self.strangers(values)) > MAX_STRANGERS * values.count():
            known = some([*self.levels, *self.reference], 20)
            raise UserError(f"Column {self.column!r} has {some(strangers.unique())}; the model knows {known}.")
        position = self._positions(values)[:, None]
        return np.where(position < 0, np.nan, position == np.arange(len(self.levels)))

    def strangers(self, values: pd.Series) -> pd.Series:
        """The values that are no level of the fitted cohort."""
        return values[(self._positions(values) < 0) & values.notna()] if self.reference else values.iloc[:0]

    def _positions(self, values: pd.Series) -> Indices:
        return pd.Index([*self.levels, *self.reference]).str.casefold().get_indexer(level_keys(values))


class Regression(Stored):
    """One link of the chain: a missing value of column `target` becomes `intercept + row @ coef`."""

    target: int
    intercept: float
    coef: list[float]


class Covariates(Stored):
    codings: list[Coding]
    means: Sequence[float] = ()
    chain: Sequence[Regression] = ()

    @property
    def names(self) -> list[str]:
        return [name for coding in self.codings for name in coding.names]

    @classmethod
    def learn(cls, clinical: pd.DataFrame) -> Self:
        """From training rows of what `typed` gives. No outcome enters, so new patients are imputed alike."""
        codings = [_coding(clinical[column]) for column in clinical]
        X = cls(codings=codings)._encode(clinical)
        if not X.size:
            return cls(codings=codings)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            imputer = IterativeImputer(max_iter=_ROUNDS, keep_empty_features=True).fit(X)
        chain = []
        for target, sources, regression in imputer.imputation_sequence_:
            coef = np.zeros(X.shape[1])
            coef[sources] = regression.coef_
            chain.append(Regression(target=target, intercept=regression.intercept_, coef=coef.tolist()))
        return cls(codings=codings, means=imputer.initial_imputer_.statistics_.tolist(), chain=chain)

    def transform(self, clinical: pd.DataFrame) -> Floats:
        X = self._encode(clinical)
        missing = np.isnan(X)
        X = np.where(missing, self.means, X)
        for link in self.chain:
            rows = missing[:, link.target]
            X[rows, link.target] = link.intercept + X[rows] @ link.coef
        return X

    def _encode(self, clinical: pd.DataFrame) -> Floats:
        blocks = [coding.encode(clinical[coding.column]) for coding in self.codings]
        return np.hstack([np.empty((len(clinical), 0)), *blocks])


def level_keys(values: pd.Series) -> pd.Series:
    """Levels as text in lower case, so that MALE and male are one."""
    return labels(values).str.casefold()


def typed(values: pd.Series, categorical: bool) -> pd.Series:
    """A covariate as numbers or as a category. A fold's rows then know the levels that they lack."""
    if values.isna().all():
        raise UserError(f"Column {values.name!r} has no value for any patient.")
    if values.dtype == object or isinstance(values.dtype, pd.CategoricalDtype):  # a frame that no reader has tidied
        categorical, values = categorical or values.dtype != object, tidy(values, Marks())
    if is_quantity(values) and not categorical:
        return numbers(values, "; or name the column with --categorical")
    category = labels(values).groupby(level_keys(values)).transform("min").astype("category")
    if (count := category.nunique()) > MAX_LEVELS:
        raise UserError(f"Column {values.name!r} has {count} categories; the limit is {MAX_LEVELS}.")
    return category


def _coding(values: pd.Series) -> Coding:
    if not isinstance(values.dtype, pd.CategoricalDtype):
        return Coding(column=values.name)
    counts = values.value_counts(sort=False)
    commonest, others = counts.idxmax(), counts.drop(counts.idxmax())
    rare = others < MIN_LEVEL
    return Coding(column=values.name, reference=[commonest, *others.index[rare]], levels=list(others.index[~rare]))
