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

from hazardbench.cohort import CohortSpec
from hazardbench.cohort.covariates import Covariates
from hazardbench.cohort.dataset import TargetColumns
from hazardbench.cohort.preparation import Learned, naming_features
from hazardbench.cohort.steps import Step
from hazardbench.errors import UserError
from hazardbench.files.cells import numbers
from hazardbench.keys import Stored
from hazardbench.learners.answers import Fitted, breslow_baseline
from hazardbench.learners.estimators import own_baseline
from sparsehazard.estimators.base import centred_risk
from sparsehazard.estimators.weibull.likelihood import WeibullBaseline
from sparsehazard.inputs.moments import column_means
from sparsehazard.kernels.arrays import Floats, Indices
from sparsehazard.likelihood.baseline import Baseline, StepBaseline
from sparsehazard.preprocessing import ColumnFilter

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


def _store_baseline(baseline: Any) -> StepHazard | WeibullHazard:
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
    design: TargetColumns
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


def store(fitted: Fitted, name: str, spec: CohortSpec) -> Model | None:
    """The model of any method whose risks follow from its coefficients."""
    task, coef, train_risk = fitted.task, fitted.parts.coef, fitted.parts.train_risk
    if coef is None or train_risk is None or fitted.parts.selected is None:
        return None
    mean = column_means(task.X, task.target.weight)
    if not np.allclose(centred_risk(task.X, mean, coef) + task.target.offset, train_risk, atol=1e-3):
        return None
    used = np.flatnonzero(coef[: task.columns.size])
    counted = np.r_[used, np.arange(task.columns.size, coef.size)]
    names = np.array(task.data.names, dtype=object)[task.columns[used]]
    steps = [one for one in task.preparation.learned if not isinstance(one.transformer, ColumnFilter)]
    return Model(
        method=name,
        prepare=list(spec.prepare),
        features=list(names),
        unselected=list(names[~fitted.parts.selected[used]]),
        spread=task.X[:, used].std(axis=0, dtype=float).tolist(),
        transforms=[Transform.of(step, task.columns[used]) for step in steps],
        covariates=task.covariates,
        design=TargetColumns.of(spec),
        coef=coef[counted].tolist(),
        mean=mean[counted].tolist(),
        baseline=_store_baseline(own_baseline(fitted.estimator) or breslow_baseline(task, train_risk)),
        longest_time=task.target.time.max(),
    )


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
    if len(model.spread) not in (0, len(model.features)):
        raise UserError(f"{path} is damaged: it does not have one spread a feature.")
    return model
