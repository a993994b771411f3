"""model.json: a fitted model as plain data, with all that scoring a new patient needs."""

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
import scipy
from numpy.typing import NDArray
from pydantic import Field, JsonValue, ValidationError

from hazardbench.cohort.covariates import Covariates
from hazardbench.cohort.dataset import TargetColumns
from hazardbench.cohort.names import naming_features
from hazardbench.cohort.pooling import normal_scores
from hazardbench.cohort.steps import Step
from hazardbench.errors import UserError
from hazardbench.files.cells import numbers
from hazardbench.keys import Stored
from sparsehazard import preprocessing
from sparsehazard.kernels.arrays import Floats, Indices
from sparsehazard.likelihood.baseline import NO_STRATUM, Baseline, StepBaseline
from sparsehazard.preprocessing import maps
from sparsehazard.preprocessing.step import observed_mean

FORMAT = 2
_MOST_VALUES, _QUANTILES = 100_000, 24
"""A rank step whose training values are more than the first keeps only so many quantiles of each feature."""
_MAPS: dict[str, tuple[Callable[..., Floats], tuple[str, ...]]] = {
    "rank": (maps.ranked, ("sorted_",)),
    "clip": (maps.clipped, ("low_", "high_")),
    "impute": (maps.imputed, ("mean_",)),
    "scores": (maps.broken_line, ("knots_", "normality_")),
}
"""For each step that learns something: its function, and the parts of the state that this takes."""


class Transform(Stored):
    """A step that changes values, with what it learned of the model's columns."""

    name: Literal["log", "rank", "clip", "impute", "scores"]
    settings: dict[str, JsonValue]
    state: dict[Literal["mean_", "sorted_", "low_", "high_", "knots_", "normality_"], list[Any]]

    @classmethod
    def of(cls, step: Step, transformer: Any, positions: Indices) -> Self:
        state = {name: x[..., positions] for name, x in vars(transformer).items() if isinstance(x, np.ndarray)}
        if state.get("sorted_", positions[:0]).size > _MOST_VALUES:
            shares = (np.arange(_QUANTILES) + 0.5) / _QUANTILES
            state["sorted_"] = np.nanquantile(state["sorted_"], shares, axis=0)
        lists = {name: np.ma.masked_invalid(x).tolist() for name, x in state.items()}  # JSON has null, but no NaN.
        return cls.model_validate(asdict(step) | {"state": lists})

    def apply(self, X: NDArray[Any]) -> Floats:
        learned: dict[str, Floats] = {name: np.array(values, dtype=float) for name, values in self.state.items()}

        def of_block(block: Floats, columns: slice) -> Floats:
            if self.name == "log":
                return maps.logged(block, _pseudocount(self.settings), lambda at: maps.by_position(columns.start + at))
            function, keys = _MAPS[self.name]
            return function(block, *(learned[key][..., columns] for key in keys))

        return maps.mapped(X, of_block)


def _pseudocount(settings: dict[str, JsonValue]) -> Any:
    return settings.get("pseudocount", maps.PSEUDOCOUNT)


class Depth(Stored):
    """What the step `normalise` learned. It needs its reference genes, however few the model's features are."""

    settings: dict[str, JsonValue]
    reference: dict[str, float]
    """The log of each reference gene's geometric mean count."""

    def apply(self, X: NDArray[Any], names: Sequence[str]) -> Floats:
        """The logs of normalised counts. The columns that are named like reference genes give the depth."""
        reference = np.array([self.reference.get(name, np.nan) for name in names])
        with naming_features(names, range(len(names))):
            return maps.normalised(X, reference, _pseudocount(self.settings), maps.by_position)


class Scale(Stored):
    """Where a column lay in the fitted cohort, as read or normalised. A cohort on another scale is noticed by these."""

    low: float
    high: float
    """The 1% and 99% quantiles."""
    mean: float
    sd: float

    @classmethod
    def of_columns(cls, table: pd.DataFrame) -> dict[str, Self]:
        low, high = table.quantile(0.01), table.quantile(0.99)
        inside = table.clip(low, high, axis="columns")
        scales = pd.DataFrame({"low": low, "high": high, "mean": inside.mean(), "sd": inside.std()})[high > low]
        return {str(name): cls(**row) for name, row in scales.map(lambda x: float(f"{x:.5g}")).iterrows()}


class StepHazard(Stored):
    strata: dict[str, tuple[list[float], list[float]]]
    """For each stratum: its event times, and the log cumulative hazard from each on."""

    def restore(self) -> Baseline:
        return StepBaseline({name: (np.array(at), np.array(log)) for name, (at, log) in self.strata.items()})


class WeibullHazard(Stored):
    shape: float
    strata: dict[str, float]
    """For each stratum: the log cumulative hazard at time 1."""

    def restore(self) -> Baseline:
        from sparsehazard.estimators.weibull.likelihood import WeibullBaseline  # It brings numba with it.

        return WeibullBaseline(self.shape, self.strata)


def survival_by(
    hazard: StepHazard | WeibullHazard, risk: Floats, times: Floats, strata: NDArray[np.str_] | None
) -> Floats:
    """Rows by times, with NaN in a stratum that the hazard lacks."""
    baseline, log_cumulative = hazard.restore(), np.full((risk.size, times.size), np.nan)
    for name in [NO_STRATUM] if strata is None else hazard.strata:
        log_cumulative[slice(None) if strata is None else strata == name] = baseline.log_cumulative(times, name)
    with np.errstate(over="ignore"):
        return np.exp(-np.exp(log_cumulative + risk[:, None]))


class Model(Stored):
    format: Literal[1, 2] = 2
    method: str
    prepare: list[str]
    """The steps as they were named. The filters' work is done: it shows in `features`."""
    features: list[str]
    """Those with a coefficient other than 0."""
    unselected: Sequence[str] = ()
    """Those of them that the method shrank but did not select. A new cohort may lack these."""
    spread: Sequence[float] = ()
    """Each prepared feature's standard deviation, which says how much of the model it holds."""
    dense: bool = False
    """Whether a new cohort may lack any of the features, as long as it has most of the model."""
    aligned: bool = False
    """Whether it was fitted to several cohorts' normal scores, so that a new one is always aligned."""
    scales: dict[str, Scale] = Field(default_factory=dict)
    """Of the main features, and of some others."""
    covariate_scales: dict[str, Scale] = Field(default_factory=dict)
    depth: Depth | None = None
    """It comes before the transforms."""
    transforms: list[Transform]
    scores: Transform | None = None
    """The method's own transform of the features and the covariates."""
    covariates: Covariates
    held: Sequence[float] = ()
    """The shrunk effects of coded covariates that were fixed before the fit. They add to the risk as an offset does."""
    design: TargetColumns
    coef: list[float]
    """Log hazard ratios of the features, then of the covariates."""
    mean: list[float]
    baseline: StepHazard | WeibullHazard
    longest_time: float
    cut_offs: tuple[float, float] | tuple[()] = ()
    """The tertiles of the training patients' risks."""
    horizons: Sequence[float] = ()
    """The times at which the fit was judged."""
    covariate_coef: Sequence[float] = ()
    """Log hazard ratios in a Cox model of the coded covariates alone."""

    @property
    def clinical_columns(self) -> list[str]:
        """What a new patient's risk needs besides the features."""
        return [*(coding.column for coding in self.covariates.codings), *filter(None, [self.design.offset])]

    @property
    def known_features(self) -> list[str]:
        return list(dict.fromkeys([*self.features, *self.scales, *(self.depth.reference if self.depth else ())]))

    def prepared(self, X: NDArray[Any], clinical: pd.DataFrame, align: bool = False) -> Floats:
        """The columns that `coef` multiplies, from the model's features as they were read, or normalised."""
        p, values = len(self.features), X
        for transform in self.transforms if p and not align else ():
            with naming_features(self.features, range(p)):
                values = transform.apply(values)
        columns = np.hstack([values, self.covariates.transform(clinical)])
        if self.scores and columns.size:
            columns = self.scores.apply(columns)
        if align and p:
            columns[:, :p] = self.mean[:p] + self.spread * np.nan_to_num(self._standardised(X))
        return columns

    def _standardised(self, X: NDArray[Any]) -> Floats:
        """A new cohort by its own ranks, in the shape that the model's columns had."""
        shaped = normal_scores(X)
        if self.scores:
            scorer = preprocessing.QuantileScores().fit(shaped)
            scorer.normality_ = np.array(self.scores.state["normality_"][: X.shape[1]], dtype=float)
            shaped = scorer.transform(shaped)
        elif any(transform.name == "rank" for transform in self.transforms):
            shaped = scipy.special.ndtr(shaped)
        centred = shaped - observed_mean(shaped)
        sd = np.sqrt(observed_mean(centred**2))
        return centred / np.where(sd > 1e-9, sd, np.inf)

    def risk(self, prepared: Floats, clinical: pd.DataFrame) -> Floats:
        """The log hazard ratio against the mean training patient, plus any offset."""
        risk = (prepared - self.mean) @ self.coef
        if self.held:
            risk += self.covariates.transform(clinical) @ self.held
        return risk + numbers(clinical[self.design.offset]).to_numpy() if self.design.offset else risk

    def survival(self, risk: Floats, times: Floats, strata: NDArray[np.str_] | None = None) -> Floats:
        """Rows by times. A row of a stratum that was not fitted has NaN."""
        if self.design.strata and strata is None:
            raise UserError("The model is stratified: survival needs each row's stratum.")
        last = np.inf if isinstance(self.baseline, WeibullHazard) else self.longest_time
        if not np.all((times >= 0) & (times <= last)):
            raise UserError(f"Times must lie from 0 to {last:g}, in the unit of the cohort that was fitted.")
        return survival_by(self.baseline, risk, times, strata)


def read_model(path: Path | str) -> Model:
    """Read a model.json, or the one in a folder that `fit` wrote."""
    path = Path(path) / "model.json" if Path(path).is_dir() else Path(path)
    try:
        stored = json.loads(path.read_bytes())
        if (version := stored["format"]) > FORMAT:
            raise UserError(f"{path} has format {version}; this version reads {FORMAT}. Upgrade hazardbench.")
        model = Model.model_validate(stored)
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}. Name a folder where `fit` stored a model.") from error
    except (json.JSONDecodeError, UnicodeError, KeyError, TypeError, ValidationError) as error:
        raise UserError(f"{path} is not a model that `fit` wrote, or it is damaged.") from error
    if not len(model.coef) == len(model.mean) == len(model.features) + len(model.covariates.names):
        raise UserError(f"{path} is damaged: it does not have one coefficient and one mean a column.")
    if not {len(model.held), len(model.covariate_coef)} <= {0, len(model.covariates.names)}:
        raise UserError(f"{path} is damaged: it does not have one effect a covariate.")
    if len(model.spread) not in (0, len(model.features)):
        raise UserError(f"{path} is damaged: it does not have one spread a feature.")
    return model
