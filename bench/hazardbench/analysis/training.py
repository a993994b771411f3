"""Everything that is learned from data, learned from one set of rows."""

import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from hazardbench.analysis.covariates import Covariates
from hazardbench.analysis.follow_up import FollowUp
from hazardbench.analysis.model import Model, Transform, store_baseline
from hazardbench.analysis.spec import FitSpec
from hazardbench.cohort import Cohort, make_preparation
from hazardbench.errors import UserError
from hazardbench.methods import BUILTINS, Method, resolve, row_name
from hazardbench.records import Indices, restrict
from hazardbench.study import MethodSpec, unknown
from sparsehazard.preprocessing import ColumnFilter

# Only these give coefficients and a baseline, which model.json can hold.
METHODS = {name: entry for name, entry in BUILTINS.items() if entry.target.startswith("sparsehazard:")}
_ROWS = {row_name(name, suffix): (name, suffix) for name, entry in METHODS.items() for suffix in entry.rows}
_ROWS |= {name: (name, entry.default) for name, entry in METHODS.items()}


@dataclass(frozen=True)
class Choice:
    """One row of a built-in method."""

    use: str
    suffix: str
    method: Method

    @property
    def name(self) -> str:
        return row_name(self.use, self.suffix)

    @property
    def is_weibull(self) -> bool:
        return self.use == "survemvs"


@dataclass(frozen=True)
class Trained:
    model: Model
    estimator: Any
    """Its columns are the features `kept`, then the covariates."""
    kept: Indices
    passed: Indices
    """Those of them that passed the preparation on all its rows. The others served only the tuning."""
    used: Indices
    """The cohort's columns that are `model.features`."""


def choose_method(spec: FitSpec) -> Choice:
    if spec.method in BUILTINS.keys() - METHODS:
        raise UserError(f"{spec.method} runs in a study only. `fit` takes {', '.join(METHODS)}.")
    if spec.method not in _ROWS:
        raise UserError(unknown("method", spec.method, _ROWS))
    if spec.params.keys() & {"groups", "unpenalized"}:
        raise UserError("Give groups with --groups and unpenalised columns with --adjust, not as parameters.")
    use, suffix = _ROWS[spec.method]
    return Choice(use, suffix, resolve(MethodSpec(name=use, use=use, params=spec.params), Path()))


def train(spec: FitSpec, choice: Choice, cohort: Cohort, follow_up: FollowUp, rows: Indices) -> Trained:
    """Learn the imputation, the preparation, the tuning and the coefficients from `rows` alone."""
    X, clinical, follow_up = cohort.X[rows], cohort.clinical.iloc[rows], follow_up[rows]
    covariates = Covariates.learn(clinical[spec.covariates])
    Z = covariates.transform(clinical)
    tuning = choice.method.tuning_rows(follow_up.y, follow_up.options.get("sample_weight"), random_state=spec.seed)
    preparation = make_preparation(cohort).fit(X, follow_up.y, tuning, covariates=Z, **follow_up.options)
    X, kept, eligible = preparation.transform(X), preparation.kept_, preparation.eligible_

    estimator = choice.method.call(
        groups=restrict(cohort.groups or {}, kept) or None,
        unpenalized=kept.size + np.arange(Z.shape[1]) if Z.size else None,
        eligible=None if eligible is None else np.pad(eligible, [(0, 0), (0, Z.shape[1])]),
        random_state=spec.seed,
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # `converged_` is reported.
        estimator.fit(np.hstack([X, Z]) if Z.size else X, follow_up.y, **follow_up.options)
    if row := choice.method.rows[choice.suffix]:
        estimator = row(estimator)

    nonzero = estimator.coef_[: kept.size] != 0
    counted, used = np.r_[nonzero, np.ones(Z.shape[1], dtype=bool)], kept[nonzero]
    transforms = [step for step in preparation.learned_ if not isinstance(step.transformer, ColumnFilter)]
    model = Model(
        method=choice.name,
        prepare=list(spec.prepare),
        features=[cohort.features[column] for column in used],
        unselected=[cohort.features[column] for column in kept[nonzero & ~estimator.selected_[: kept.size]]],
        spread=X[:, nonzero].std(axis=0, dtype=float).tolist(),
        transforms=[Transform.of(step, used) for step in transforms],
        covariates=covariates,
        design=spec.design,
        coef=estimator.coef_[counted].tolist(),
        mean=estimator.mean_[counted].tolist(),
        baseline=store_baseline(estimator.baseline_),
        longest_time=follow_up.y["time"].max(),
    )
    return Trained(model, estimator, kept, kept if eligible is None else kept[eligible[0]], used)
