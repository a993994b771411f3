"""Clinical columns as numbers: indicators for categories, and chained imputation where values are missing.

What learns imports scikit-learn and the kernels itself, since a stored model codes new patients without them.
"""

import warnings
from collections.abc import Sequence
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hazardbench.cohort.notes import some
from hazardbench.cohort.samples import labels, level_keys
from hazardbench.errors import UserError
from hazardbench.files.cells import Marks, is_quantity, numbers, tidy
from hazardbench.keys import Stored
from hazardbench.records import Floats, Indices, Masks
from sparsehazard import Target, preprocessing
from sparsehazard.preprocessing.step import observed_mean

MIN_EVENTS = 5
MAX_LEVELS = 50
MAX_STRANGERS = 0.05
_ROUNDS = 5


class Coding(Stored):
    """A number as it is, or a category with one indicator for each of its `levels`."""

    column: str
    reference: Sequence[str] = ()
    """The levels without an indicator: the commonest, then those that training could not tell from it."""
    levels: Sequence[str] = ()
    fences: tuple[float, float] | None = None
    """What a number is clipped to, so that no single value decides a fit or gives an absurd risk."""

    @property
    def names(self) -> list[str]:
        return [f"{self.column}={level}" for level in self.levels] if self.reference else [self.column]

    def encode(self, values: pd.Series) -> Floats:
        if not self.reference:
            return numbers(values).to_numpy().clip(*self.fences or (-np.inf, np.inf))[:, None]
        # A few patients with a new level are imputed. Many mean that the column is coded in another way.
        allowed = max(MAX_STRANGERS * values.count(), 1 if values.count() >= 5 else 0)
        if len(strangers := self.strangers(values)) > allowed:
            known = some([*self.levels, *self.reference], 20)
            raise UserError(f"Column {self.column!r} has {some(strangers.unique())}; the model knows {known}.")
        position = self._positions(values)[:, None]
        return np.where(position < 0, np.nan, position == np.arange(len(self.levels)))

    def without(self, names: Sequence[str]) -> Self:
        """With the levels of these indicators among the reference."""
        gone = [level for level, name in zip(self.levels, self.names, strict=False) if name in names]
        levels = [level for level in self.levels if level not in gone]
        return self.model_copy(update={"levels": levels, "reference": [*self.reference, *gone]})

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
    redundant: Sequence[str] = ()
    """The columns that were left out, since the strata and the covariates before them say the same."""

    @property
    def names(self) -> list[str]:
        return [name for coding in self.codings for name in coding.names]

    @classmethod
    def learn(cls, clinical: pd.DataFrame, strata: NDArray[np.str_] | None = None, chained: bool = True) -> Self:
        """From training rows of what `typed` gives. No outcome enters, so new patients are imputed alike."""
        coded = cls._imputing([_coding(clinical[column]) for column in clinical], clinical, chained)
        if not (redundant := np.compress(_is_redundant(coded.transform(clinical), strata), coded.names).tolist()):
            return coded
        codings = [one.without(redundant) for one in coded.codings if one.reference or one.column not in redundant]
        return cls._imputing(codings, clinical, chained).model_copy(update={"redundant": redundant})

    @classmethod
    def _imputing(cls, codings: list[Coding], clinical: pd.DataFrame, chained: bool) -> Self:
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.experimental import enable_iterative_imputer  # noqa: F401
        from sklearn.impute import IterativeImputer

        X = cls(codings=codings)._encode(clinical)
        if not (X.size and chained):
            return cls(codings=codings, means=observed_mean(X).tolist())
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
    if isinstance(values.dtype, pd.CategoricalDtype):
        counts = values.value_counts(sort=False)
        return Coding(column=values.name, reference=[counts.idxmax()], levels=list(counts.index.drop(counts.idxmax())))
    fences = preprocessing.Winsorizer().fit(values.to_numpy(dtype=float)[:, None])
    return Coding(column=values.name, fences=(fences.low_[0], fences.high_[0]))


def _is_redundant(Z: Floats, strata: NDArray[np.str_] | None) -> Masks:
    """Which columns the strata and the columns before them leave next to nothing of."""
    centred = Z - pd.DataFrame(Z).groupby(np.zeros(len(Z)) if strata is None else strata).transform("mean").to_numpy()
    redundant = np.ptp(Z, axis=0) == 0
    for j, column in enumerate(centred.T):
        before = centred[:, :j][:, ~redundant[:j]]
        left = column - before @ np.linalg.lstsq(before, column)[0]
        redundant[j] |= np.mean(left**2) < 1e-5 * Z[:, j].var()
    return redundant


def shrunk_effects(Z: Floats, target: Target) -> Floats:
    """The effects of the columns that an unpenalised fit cannot be trusted with, and NaN for the others.

    Those are indicators with few events on one side, and whatever runs off to infinity. Each has a standard normal
    prior: for an indicator's whole step, or else for two standard deviations.
    """
    from sparsehazard.likelihood.cox import CoxLikelihood
    from sparsehazard.likelihood.newton import maximize

    at_median = np.abs(Z - np.median(Z, axis=0)) <= np.ptp(Z, axis=0) / 100
    is_indicator = at_median.mean(axis=0) >= 0.5
    events = at_median[target.event].sum(axis=0)
    held = is_indicator & (np.minimum(events, target.event.sum() - events) < MIN_EVENTS)
    scale, likelihood = np.where(is_indicator, np.ptp(Z, axis=0), 2 * Z.std(axis=0)), CoxLikelihood(target)
    columns = np.ascontiguousarray(((Z - Z.mean(axis=0)) / scale)[likelihood.order].T)

    def mode(precision: Floats) -> Floats:
        def derivatives(coef: Floats) -> tuple[float, Floats, Floats]:
            pl, gradient, products = likelihood.derivatives(likelihood.offset + coef @ columns, columns)
            pull = precision * coef
            return pl - pull @ coef / 2, columns @ gradient - pull, products @ columns.T + np.diag(precision)

        return maximize(derivatives, np.zeros(held.size), target.event.sum(), 1e-8, 50).coef

    # Under the faintest prior, a coefficient without a maximum ends far beyond any real effect.
    held |= np.abs(mode(np.where(held, 1, 1e-6))) > 8
    return np.where(held, mode(held * 1.0) / scale, np.nan) if held.any() else np.full(held.size, np.nan)
