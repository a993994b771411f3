"""The paragraph that states what was run, as REMARK and TRIPOD ask of a paper."""

from collections.abc import Mapping
from dataclasses import replace
from importlib.metadata import version

import numpy as np

from hazardbench.analysis.accuracy import FEWEST_EVENTS
from hazardbench.analysis.fitting import Analysis
from hazardbench.analysis.judgement import Judgement
from hazardbench.cohort.dataset import TargetColumns
from hazardbench.learners import describe
from hazardbench.learners.estimators import tuning_folds, tuning_path
from hazardbench.metrics import measures
from hazardbench.metrics.measures import Z95
from sparsehazard import Target

_STEPS = {
    "expression": "filtered by mean expression",
    "zeros": "filtered by their share of zeros",
    "variation": "filtered by their coefficient of variation",
    "fold-change": "filtered by their fold change against normal tissue",
    "normalise": "normalised by the median ratio and logged",
    "log": "logged",
    "rank": "turned into ranks",
    "clip": "clipped where far outlying",
    "impute": "filled in with means where missing",
    "screen": "screened by one Cox model each",
}


def fit_methods(analysis: Analysis, judgement: Judgement | None) -> str:
    spec, fitted = analysis.spec, analysis.trained.fitted
    task = fitted.task
    sentences = [
        f"The model was developed on {patients(analysis.data.target)}, with {len(analysis.data.names):,} candidate "
        f"features. The outcome's columns were {listed([*map(repr, spec.time), repr(spec.event)])}."
    ]
    if spec.shared_with:
        sentences.append("Only the features that the validation data also have were candidates.")
    if spec.further:
        sentences.append(f"The {1 + len(spec.further)} cohorts each had their own normal scores and baseline hazard.")
    steps = [
        _STEPS.get(one.step.name, one.step.name) + _settings(one.step.settings) for one in task.preparation.learned
    ]
    sentences.append(f"Features were {listed(steps)}.")
    if columns := [coding.column for coding in task.covariates.codings]:
        sentences.append(
            f"The model always held {listed(columns)}; missing values were imputed once, without the outcome."
        )
    sentences += design(TargetColumns.of(spec))
    summary = describe(analysis.method).in_words or describe(analysis.method).summary
    sentences.append(f"The method was {analysis.name}{_settings(spec.params)}{f': {summary}' if summary else ''}.")
    if folds := tuning_folds(fitted.estimator, task):
        draws = f", averaged over {spec.repeats} draws of the folds" * (spec.repeats > 1)
        sentences.append(f"It was tuned by the partial likelihood in {folds}-fold cross-validation{draws}.")
    elif path := tuning_path(fitted.estimator):
        sentences.append(f"It was tuned by {path.criterion}.")
    if spec.signature:
        sentences.append(f"The full model was then projected onto at most {spec.signature} features.")
    if judgement:
        sentences.append(
            f"Accuracy was estimated by pre-validation in {len(analysis.replicate.splits)} folds, stratified by event "
            f"(seed {spec.seed}): imputation, preparation, tuning and fit were all repeated without each fold."
        )
        sentences += measuring([judgement])
    else:
        sentences.append("Its accuracy was not estimated.")
    return " ".join([*sentences, software()])


def patients(target: Target) -> str:
    """With the median follow-up by the reverse Kaplan-Meier curve, where that reaches a half."""
    text, times = f"{len(target):,} patients with {target.event.sum():,} events", np.unique(target.time)
    followed = measures.kaplan_meier(replace(target, event=~target.event), times)[0]
    return f"{text} (median follow-up {times[followed <= 0.5][0]:.4g})" if followed[-1] <= 0.5 else text


def design(columns: TargetColumns) -> list[str]:
    said = {
        f"Baseline hazards were stratified by {listed(list(columns.strata))}.": columns.strata,
        f"Patients were at risk from {columns.entry}.": columns.entry,
        f"Rows were weighted by {columns.weight}, as {'counts' if columns.counts else 'a sample'}.": columns.weight,
        f"The offset was {columns.offset}.": columns.offset,
    }
    return [sentence for sentence, applies in said.items() if applies]


def measuring(judgements: list[Judgement]) -> list[str]:
    judged, horizons = judgements[0].judged, [horizon for one in judgements for horizon in one.horizons]
    sentences = ["Discrimination was measured by Harrell's C."]
    if times := [f"{time:g}" for time in sorted({horizon.time for horizon in horizons})]:
        has_brier = any(not np.isnan(horizon.brier) for horizon in horizons)
        what = "The cumulative AUC and the Brier score were" if has_brier else "The cumulative AUC was"
        sentences.append(f"{what} taken at times {listed(times)}, weighted by the inverse chance of being followed.")
    own = "the fitted risks in the training cohort" if judgements[0].cut_offs else judged.source
    sentences.append(f"Risk groups were cut at the tertiles of {own}.")
    if judged.covariate_fits:
        where = "the training cohort" if judged.is_external else "the same folds"
        sentences.append(f"The model was compared with a Cox model of the covariates alone, fitted on {where}.")
    if any(one.joint for one in judgements):
        sentences.append("Proportional hazards were tested by Grambsch and Therneau's score test.")
    needed = f"{Z95:.2f} standard errors (one-sided 2.5%)"
    if not judged.is_external:
        needed = (
            f"{Z95:.2f} standard errors (one-sided 2.5%; the variance of each measure was doubled as folds overlap)"
        )
    return [*sentences, f"A claim of better C needed {FEWEST_EVENTS} events and {needed}."]


def software() -> str:
    return f"The software was hazardbench {version('hazardbench')}."


def listed(words: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def _settings(settings: Mapping[str, object]) -> str:
    return f" ({', '.join(f'{key}={value}' for key, value in settings.items())})" if settings else ""
