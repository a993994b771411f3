"""A cohort's model, and its pre-validation."""

import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from hazardbench.analysis.covariates import typed
from hazardbench.analysis.follow_up import FollowUp, usable_rows
from hazardbench.analysis.spec import FitSpec
from hazardbench.analysis.training import Choice, Trained, choose_method, train
from hazardbench.cohort import Cohort, load_cohort
from hazardbench.errors import UserError
from hazardbench.records import Floats, Indices
from sparsehazard import CoxPH, InputError, make_folds, partial_likelihood

Progress = Callable[[Iterable[Any]], Iterable[Any]]


@dataclass(frozen=True)
class Prevalidation:
    """Each patient's risk by a model that was prepared, tuned and fitted without that patient's fold."""

    folds: Indices
    risk: Floats
    clinical_risk: Floats | None
    """The same by a Cox model of the covariates alone."""
    cvpl_gain: float
    """Cross-validated partial likelihood, less that of a model with no variable."""
    frequency: Floats
    """The share of the folds that selected each feature."""
    unconverged: int


@dataclass(frozen=True)
class Analysis:
    spec: FitSpec
    choice: Choice
    cohort: Cohort
    follow_up: FollowUp
    trained: Trained
    prevalidation: Prevalidation | None


def analyse(spec: FitSpec, progress: Progress = iter) -> Analysis:
    """Read a cohort, fit all of it, and repeat the whole fit without each fold."""
    choice = choose_method(spec)
    cohort = load_cohort(spec, list(dict.fromkeys([*spec.covariates, *spec.design.columns])))
    if choice.is_weibull:
        cohort = cohort.without(cohort.y["time"] == 0, "samples with a time of 0, which no Weibull model has")
    cohort, follow_up = usable_rows(cohort, spec.design)
    covariates = {name: typed(cohort.clinical[name], name in spec.categorical) for name in spec.covariates}
    cohort = replace(cohort, clinical=cohort.clinical.assign(**covariates))
    trained = train(spec, choice, cohort, follow_up, np.arange(len(cohort.y)))
    try:
        prevalidation = prevalidate(spec, choice, cohort, follow_up, progress) if spec.folds else None
    except InputError as error:
        raise UserError(f"In the pre-validation, which --folds 0 leaves out: {error}") from error
    return Analysis(spec, choice, cohort, follow_up, trained, prevalidation)


def prevalidate(
    spec: FitSpec, choice: Choice, cohort: Cohort, follow_up: FollowUp, progress: Progress = iter
) -> Prevalidation:
    folds = make_folds(cohort.y["event"], spec.folds, random_state=spec.seed)
    offset = follow_up.options.get("offset", np.zeros(folds.size))
    risk, clinical_risk = np.zeros((2, folds.size))
    selections, gain, unconverged = np.zeros(len(cohort.features)), 0.0, 0
    for fold in progress(range(folds.max() + 1)):
        rows, held_out = np.flatnonzero(folds != fold), folds == fold
        trained = train(spec, choice, cohort, follow_up, rows)
        everyone = trained.model.risk(cohort.X[:, trained.used], cohort.clinical)
        risk[held_out] = everyone[held_out]
        gain += _added_likelihood(follow_up, everyone, rows) - _added_likelihood(follow_up, offset, rows)
        selections[trained.kept] += trained.estimator.selected_[: trained.kept.size]
        unconverged += not trained.estimator.converged_
        if (Z := trained.model.covariates.transform(cohort.clinical)).size:
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                cox = CoxPH().fit(Z[rows], follow_up[rows].y, **follow_up[rows].options)
            clinical_risk[held_out] = cox.predict(Z[held_out]) + offset[held_out]
    frequency = selections / (folds.max() + 1)
    return Prevalidation(folds, risk, clinical_risk if spec.covariates else None, gain, frequency, unconverged)


def _added_likelihood(follow_up: FollowUp, risk: Floats, rows: Indices) -> float:
    """What the held-out rows add to the partial likelihood of the training `rows`."""
    training = follow_up[rows]
    whole = partial_likelihood(follow_up.y, risk, **follow_up.without_offset)
    return whole - partial_likelihood(training.y, risk[rows], **training.without_offset)
