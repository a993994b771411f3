"""A cohort's model: one replicate of a one-cohort study, and one more fit on all rows."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field, JsonValue, PositiveInt

from hazardbench.analysis.accuracy import Judged, held_out_risk
from hazardbench.analysis.horizons import choose_horizons
from hazardbench.analysis.model import Model, Transform, survival_by
from hazardbench.analysis.storing import baseline_of, store
from hazardbench.cohort import CohortSpec, read_dataset
from hazardbench.cohort.pooling import OTHER_UNIT, pool
from hazardbench.cohort.spec import each_cohort
from hazardbench.cohort.steps import Step
from hazardbench.errors import UserError, one_line, unknown
from hazardbench.evaluation.pipeline import Fitter, by_row, spread
from hazardbench.learners import BUILTINS, Fitted, demands, describe, resolve
from hazardbench.learners.estimators import own_scores, step_curves
from hazardbench.records import Dataset, Fit, Floats, Replicate, Split, row_name
from hazardbench.resampling import CrossValidation
from hazardbench.streams import Streams
from hazardbench.study import MethodSpec
from sparsehazard import InputError
from sparsehazard.tuning.folds import draw_folds

Progress = Callable[[Iterable[Any]], Iterable[Any]]

_ROWS = {row_name(name, suffix): (name, suffix) for name, entry in BUILTINS.items() for suffix in entry.rows}
_SIGNATURES = (1, 2, 5, 10, 20, 50)
"""The sizes that a signature is compared with."""
_COVARIATES = MethodSpec(name="covariates-only", use="covariates-only")


class FitSpec(CohortSpec):
    """All that `hazardbench fit` takes: the keys of `CohortSpec`, and these."""

    further: list[dict[str, Path]] = Field(default_factory=list)
    """The `features` and `outcome` of further cohorts to train on. All other keys hold for them too."""
    method: str = "auto"
    """What a study's `use` takes, or the name of a built-in's row."""
    row: str | None = None
    """The suffix of the row to keep, for a method of your own that gives several."""
    params: dict[str, JsonValue] = Field(default_factory=dict)
    """The method's parameters."""
    signature: PositiveInt | None = None
    """Keep a model of at most so many features."""
    repeats: int = Field(default=1, ge=1, le=100)
    """The draws of the folds that the tuning is averaged over."""
    at: Sequence[float] = ()
    """The times at which survival is judged. By default they follow from the events."""
    folds: int = 10
    """The folds of the pre-validation, which 0 leaves out."""
    seed: int = 0
    """For all folds."""
    jobs: PositiveInt | None = None
    """Workers for the pre-validation. By default they start only if that saves time."""


@dataclass(frozen=True)
class Trained:
    """The fit on all rows."""

    fitted: Fitted
    model: Model | None
    """None where model.json cannot hold it."""


@dataclass(frozen=True)
class Analysis:
    spec: FitSpec
    method: MethodSpec
    suffix: str
    """Of the row that is kept."""
    trained: Trained
    replicate: Replicate
    """Its splits are the pre-validation's: each is prepared, tuned and fitted without the rows that it is tested on."""
    rows: dict[str, list[Fit]]
    """Each of the method's rows in each split."""
    covariate_fits: list[Fit]
    """The same by a Cox model of the covariates alone, if there are any."""
    judged: Judged | None
    """None without pre-validated risks."""

    @property
    def is_dense(self) -> bool:
        return _is_dense(self.spec, self.method)

    @property
    def name(self) -> str:
        return row_name(self.method.name, self.suffix)

    @property
    def data(self) -> Dataset:
        return self.replicate.data

    @property
    def fits(self) -> list[Fit]:
        return self.rows.get(self.suffix, [])


def analyse(spec: FitSpec, progress: Progress = iter) -> Analysis:
    """Read a cohort, fit all of it, and repeat the whole fit without each fold."""
    method, suffix = _choose(spec)
    cohorts = _read(spec)
    data = pool(cohorts) if spec.further else cohorts[0]
    learner, everyone = resolve(method, Path(), demands(data)), np.arange(len(data.X))
    # A function may need some test rows. What it says of these is not used.
    whole = Split(everyone, everyone[:10], draw_folds(data.target, 10, random_state=spec.seed), spec.seed)
    horizons, fitter = choose_horizons(data.target, spec.at), Fitter(data)
    with _blaming(method.name):
        rows, alone = fitter.fitted(learner, whole), _covariates_alone(fitter, whole)
    suffix = next(iter(rows)) if len(rows) == 1 and not spec.row else suffix
    if suffix not in rows:
        raise UserError(f"{method.name} gives the rows {', '.join(rows)}. Name one with --row.")
    name, dense = row_name(method.name, suffix), _is_dense(spec, method)
    trained = Trained(rows[suffix], store(rows[suffix], alone, name, spec, cohorts, dense, horizons))
    if not spec.folds:
        return Analysis(spec, method, suffix, trained, Replicate(data, ()), {}, [], None)

    with _blaming("In the pre-validation, which --folds 0 leaves out"):
        plan = CrossValidation(folds=spec.folds)
        replicate = plan.replicate(data, Streams.of(plan, spec.seed, 1))
        pending = spread(partial(_fit_fold, data, method, suffix, horizons), replicate.splits, spec.jobs)
        folds = [next(pending) for _ in progress(replicate.splits)]
    held_out, covariate_fits = by_row([one.rows for one in folds]), [one.alone for one in folds if one.alone]
    analysis = Analysis(spec, method, suffix, trained, replicate, held_out, covariate_fits, None)
    return analysis if analysis.fits[0].risk is None else replace(analysis, judged=_judge(analysis, folds, horizons))


def _is_dense(spec: FitSpec, method: MethodSpec) -> bool:
    return describe(method).dense and not spec.signature


def _choose(spec: FitSpec) -> tuple[MethodSpec, str]:
    """The method, and the suffix of its row. A mistake in the options is told before any file is read."""
    if spec.folds == 1:
        raise UserError("--folds must be at least 2, or 0 to leave the pre-validation out.")
    if spec.params.keys() & {"groups", "blocks", "unpenalized"}:
        raise UserError("Give groups with --groups, blocks with --blocks and unpenalised columns with --adjust.")
    if ":" not in spec.method and spec.method not in {*BUILTINS, *_ROWS}:
        raise UserError(f"{unknown('method', spec.method, [*BUILTINS, *_ROWS])} (your own is written module:name)")
    use, suffix = _ROWS.get(spec.method, (spec.method, ""))
    sizes = sorted({*_SIGNATURES, spec.signature}) if spec.signature else []
    method = MethodSpec(name=use.rpartition(":")[2], use=use, params=spec.params, signature=sizes)
    if describe(method).needs_truth:
        raise UserError(f"{use} needs the true effects, which only a simulation has.")
    arguments = resolve(method, Path()).arguments
    if spec.repeats > 1:
        if "repeats" not in arguments:
            raise UserError(
                f"--repeats averages a cross-validated tuning, as that of lasso or gsslasso. {use} has none to repeat."
            )
        method = method.model_copy(update={"params": spec.params | {"repeats": spec.repeats}})
    return method, f"signature{spec.signature}" if spec.signature else spec.row or suffix or describe(method).default


def _read(spec: FitSpec) -> list[Dataset]:
    cohorts = [read_dataset(one) for one in each_cohort(spec, spec.further)]
    longest = [one.target.time.max() for one in cohorts]
    if max(longest) > OTHER_UNIT * min(longest) and not any(spec.time[0] in text for text in spec.rescale):
        raise UserError(
            f"The cohorts' longest times are {', '.join(f'{time:g}' for time in longest)}, so their units seem to "
            f"differ. Bring them to the first's, as with --rescale 2:{spec.time[0]}=30.44; a factor of 1 keeps them."
        )
    return cohorts


@dataclass(frozen=True)
class _Fold:
    """What a worker sends back of one split. The arrays are the kept row's, for the test rows."""

    rows: dict[str, Fit]
    alone: Fit | None
    survival: Floats | None
    clinical_risk: Floats
    """The part of the risk that is not the features'."""


def _covariates_alone(fitter: Fitter, split: Split) -> Fitted | None:
    if fitter.data.covariates is None and not fitter.data.target.offset.any():
        return None
    return fitter.fitted(resolve(_COVARIATES, Path()), split)[""]


def _fit_fold(data: Dataset, method: MethodSpec, suffix: str, horizons: Floats, split: Split) -> _Fold:
    fitter = Fitter(data)
    rows, alone = fitter.fitted(resolve(method, Path()), split), _covariates_alone(fitter, split)
    kept = rows[suffix]
    risk, train_risk = kept.parts.risk, kept.parts.train_risk
    survival: Floats | None
    if risk is not None and train_risk is not None:
        survival = survival_by(baseline_of(kept, train_risk), risk, horizons, kept.task.test_options.get("strata"))
    else:
        survival = step_curves(kept.estimator, kept.task.X_test, horizons)
    fits = {name: one.fit for name, one in rows.items()}
    return _Fold(fits, alone.fit if alone else None, survival, _clinical_risk(kept))


def _clinical_risk(fitted: Fitted) -> Floats:
    """The test rows' offsets and, where the model has coefficients, the covariates' centred effects."""
    task = fitted.task
    scorer, coef = own_scores(fitted.estimator) or (None, fitted.parts.coef)
    columns = np.arange(task.columns.size, task.X.shape[1])
    if coef is None or not columns.size or not fitted.parts.log_hazard:
        return task.test_offset
    train, test = task.X[:, columns], task.X_test[:, columns]
    if scorer:
        train, test = map(Transform.of(Step("scores", {}), scorer, columns).apply, (train, test))
    return task.test_offset + (test - np.average(train, axis=0, weights=task.target.weight)) @ coef[columns]


def _judge(analysis: Analysis, folds: Sequence[_Fold], horizons: Floats) -> Judged:
    replicate, task, clinical = analysis.replicate, analysis.trained.fitted.task, analysis.data.covariates
    in_order = np.argsort(np.concatenate([split.test for split in replicate.splits]))
    curves = [one.survival for one in folds if one.survival is not None]
    clinical_risk = np.concatenate([one.clinical_risk for one in folds])[in_order]
    return Judged(
        replicate=replicate,
        fits=analysis.fits,
        covariate_fits=analysis.covariate_fits,
        covariates=task.covariates,
        coded=np.empty((in_order.size, 0)) if clinical is None else task.covariates.transform(clinical),
        score=np.round(held_out_risk(replicate, analysis.fits) - clinical_risk, 6),  # Rounding error is no score.
        horizons=horizons,
        survival=np.vstack(curves)[in_order] if len(curves) == len(folds) else None,
        why_no_survival="The method gives no survival probabilities, so there is no Brier score and no calibration.",
        time_label=", ".join(analysis.spec.time),
    )


@contextmanager
def _blaming(who: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise UserError(f"{who}: {error if isinstance(error, InputError) else one_line(error)}") from error
