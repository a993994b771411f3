"""model.json: a fitted model as plain data, with all that scoring a new patient needs."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import JsonValue, ValidationError

from hazardbench.analysis.covariates import Covariates
from hazardbench.analysis.spec import Design
from hazardbench.analysis.stored import Stored
from hazardbench.cohort.preparation import Learned, naming_features
from hazardbench.cohort.steps import Step
from hazardbench.errors import UserError
from hazardbench.files.cells import numbers
from sparsehazard.estimators.weibull.likelihood import WeibullBaseline
from sparsehazard.kernels.arrays import Floats, Indices
from sparsehazard.likelihood.baseline import Baseline, StepBaseline

FORMAT = 1


class Transform(Stored):
    """A preparation step that changes values, with what it learned of the model's features."""

    name: Literal["log", "rank", "impute"]
    settings: dict[str, JsonValue]
    state: dict[Literal["mean_", "sorted_"], list[Any]]

    @classmethod
    def of(cls, learned: Learned, used: Indices) -> Self:
        positions = np.searchsorted(learned.columns, used)
        state = {
            name: np.ma.masked_invalid(array[..., positions]).tolist()  # JSON has null, but no NaN.
            for name, array in vars(learned.transformer).items()
            if isinstance(array, np.ndarray)
        }
        return cls.model_validate(asdict(learned.step) | {"state": state})

    def apply(self, X: NDArray[Any]) -> Floats:
        transformer = Step(self.name, self.settings).build()
        vars(transformer).update({name: np.array(values, dtype=float) for name, values in self.state.items()})
        transformer.n_features_in_ = X.shape[1]
        return transformer.transform(X)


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
        return WeibullBaseline(self.shape, self.strata)


def store_baseline(baseline: StepBaseline | WeibullBaseline) -> StepHazard | WeibullHazard:
    if isinstance(baseline, WeibullBaseline):
        with_events = {name: level for name, level in baseline.levels.items() if level > -np.inf}
        return WeibullHazard(shape=baseline.shape, strata=with_events)
    return StepHazard(strata={name: (at.tolist(), log.tolist()) for name, (at, log) in baseline.steps.items()})


class Model(Stored):
    format: Literal[1] = 1
    method: str
    prepare: list[str]
    """The steps as they were named. The filters' work is done: it shows in `features`."""
    features: list[str]
    """Those with a coefficient other than 0."""
    unselected: Sequence[str] = ()
    """Those of them that the method shrank but did not select. A new cohort may lack these."""
    spread: Sequence[float] = ()
    """Each prepared feature's standard deviation, by which a cohort on another scale is noticed."""
    transforms: list[Transform]
    covariates: Covariates
    design: Design
    coef: list[float]
    """Log hazard ratios of the features, then of the covariates."""
    mean: list[float]
    baseline: StepHazard | WeibullHazard
    longest_time: float

    @property
    def clinical_columns(self) -> list[str]:
        """What a new patient's risk needs besides the features."""
        return [*(coding.column for coding in self.covariates.codings), *filter(None, [self.design.offset])]

    def prepared(self, X: NDArray[Any], clinical: pd.DataFrame) -> Floats:
        """The columns that `coef` multiplies, from the model's features as they were read."""
        for transform in self.transforms if self.features else ():
            with naming_features(self.features, range(len(self.features))):
                X = transform.apply(X)
        return np.hstack([X, self.covariates.transform(clinical)])

    def risk(self, X: NDArray[Any], clinical: pd.DataFrame) -> Floats:
        """The log hazard ratio against the mean training patient, plus any offset."""
        risk = (self.prepared(X, clinical) - self.mean) @ self.coef
        return risk + numbers(clinical[self.design.offset]).to_numpy() if self.design.offset else risk

    def survival(self, risk: Floats, times: Floats, strata: NDArray[np.str_] | None = None) -> Floats:
        """Rows by times. A row of a stratum that was not fitted has NaN."""
        if self.design.strata and strata is None:
            raise UserError("The model is stratified: survival needs each row's stratum.")
        last = np.inf if isinstance(self.baseline, WeibullHazard) else self.longest_time
        if not np.all((times >= 0) & (times <= last)):
            raise UserError(f"Times must lie from 0 to {last:g}, in the unit of the cohort that was fitted.")
        baseline, log_cumulative = self.baseline.restore(), np.full((risk.size, times.size), np.nan)
        for name in self.baseline.strata:
            log_cumulative[slice(None) if strata is None else strata == name] = baseline.log_cumulative(times, name)
        with np.errstate(over="ignore"):
            return np.exp(-np.exp(log_cumulative + risk[:, None]))


def read_model(path: Path | str) -> Model:
    """Read a model.json, or the one in a folder that `fit` wrote."""
    path = Path(path) / "model.json" if Path(path).is_dir() else Path(path)
    try:
        stored = json.loads(path.read_bytes())
        if (version := stored["format"]) > FORMAT:
            raise UserError(f"{path} has format {version}; this version reads {FORMAT}. Upgrade hazardbench.")
        model = Model.model_validate(stored)
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}. Name a folder that `fit` wrote.") from error
    except (json.JSONDecodeError, UnicodeError, KeyError, TypeError, ValidationError) as error:
        raise UserError(f"{path} is not a model that `fit` wrote, or it is damaged.") from error
    if not len(model.coef) == len(model.mean) == len(model.features) + len(model.covariates.names):
        raise UserError(f"{path} is damaged: it does not have one coefficient and one mean a column.")
    if len(model.spread) not in (0, len(model.features)):
        raise UserError(f"{path} is damaged: it does not have one spread a feature.")
    return model
