"""A cohort's model: one replicate of a one-cohort study, and one more fit on all rows."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field, JsonValue, PositiveInt

from hazardbench.analysis.model import Model
from hazardbench.analysis.storing import store
from hazardbench.cohort import Cohort, CohortSpec, read_dataset
from hazardbench.errors import UserError, one_line, unknown
from hazardbench.evaluation.pipeline import Fitter, spread
from hazardbench.learners import BUILTINS, Fitted, demands, describe, resolve
from hazardbench.records import Dataset, Fit, Replicate, Split, row_name
from hazardbench.resampling import CrossValidation
from hazardbench.streams import Streams
from hazardbench.study import MethodSpec
from sparsehazard import InputError
from sparsehazard.tuning.folds import draw_folds

Progress = Callable[[Iterable[Any]], Iterable[Any]]

_ROWS = {row_name(name, suffix): (name, suffix) for name, entry in BUILTINS.items() for suffix in entry.rows}
_COVARIATES = MethodSpec(name="covariates-only", use="covariates-only")


class FitSpec(CohortSpec):
    method: str = "lasso"
    """What a study's `use` takes, or the name of a built-in's row."""
    row: str | None = None
    """The suffix of the row to keep, for a method of your own that gives several."""
    params: dict[str, JsonValue] = Field(default_factory=dict)
    folds: int = 10
    """Of the pre-validation, which 0 leaves out."""
    seed: int = 0
    jobs: PositiveInt | None = None


@dataclass(frozen=True)
class Trained:
    """The fit on all rows."""

    fitted: Fitted
    model: Model | None
    """None where model.json cannot hold it."""


@dataclass(frozen=True)
class Analysis:
    spec: FitSpec
    name: str
    """Of the method's row."""
    cohort: Cohort
    trained: Trained
    replicate: Replicate
    """Its splits are the pre-validation's: each is prepared, tuned and fitted without the rows that it is tested on."""
    fits: list[Fit]
    covariate_fits: list[Fit]
    """The same by a Cox model of the covariates alone, if there are any."""


def analyse(spec: FitSpec, progress: Progress = iter) -> Analysis:
    """Read a cohort, fit all of it, and repeat the whole fit without each fold."""
    method, suffix = _choose(spec)
    data, cohort = read_dataset(spec)
    learner, everyone = resolve(method, Path(), demands(data)), np.arange(len(data.X))
    # A function may need some test rows. What it says of these is not used.
    whole = Split(everyone, everyone[:10], draw_folds(data.target, 10, random_state=spec.seed), spec.seed)
    with _blaming(method.name):
        rows = Fitter(data).fitted(learner, whole)
    suffix = next(iter(rows)) if len(rows) == 1 and not spec.row else suffix
    if suffix not in rows:
        raise UserError(f"{method.name} gives the rows {', '.join(rows)}. Name one with --row.")
    name = row_name(method.name, suffix)
    trained = Trained(rows[suffix], store(rows[suffix], name, spec))

    replicate, results = Replicate(data, ()), []
    if spec.folds == 1:
        raise UserError("--folds must be at least 2, or 0 to leave the pre-validation out.")
    if spec.folds:
        with _blaming("In the pre-validation, which --folds 0 leaves out"):
            plan = CrossValidation(folds=spec.folds)
            replicate = plan.replicate(data, Streams.of(plan, spec.seed, 1))
            folds = spread(partial(_fit_fold, data, method, suffix), replicate.splits, spec.jobs)
            results = [next(folds) for _ in progress(replicate.splits)]
    covariate_fits = [fits[1] for fits in results if data.covariates is not None]
    return Analysis(spec, name, cohort, trained, replicate, [fits[0] for fits in results], covariate_fits)


def _choose(spec: FitSpec) -> tuple[MethodSpec, str]:
    if spec.params.keys() & {"groups", "unpenalized"}:
        raise UserError("Give groups with --groups and unpenalised columns with --adjust, not as parameters.")
    if ":" not in spec.method and spec.method not in {*BUILTINS, *_ROWS}:
        raise UserError(f"{unknown('method', spec.method, [*BUILTINS, *_ROWS])} (your own is written module:name)")
    use, suffix = _ROWS.get(spec.method, (spec.method, ""))
    method = MethodSpec(name=use.rpartition(":")[2], use=use, params=spec.params)
    if describe(method).needs_truth:
        raise UserError(f"{use} needs the true effects, which only a simulation has.")
    resolve(method, Path())  # A mistake in it is told before any file is read.
    return method, spec.row or suffix or describe(method).default


def _fit_fold(data: Dataset, method: MethodSpec, suffix: str, split: Split) -> tuple[Fit, Fit]:
    fitter = Fitter(data)
    return fitter.fit(resolve(method, Path()), split)[suffix], fitter.fit(resolve(_COVARIATES, Path()), split)[""]


@contextmanager
def _blaming(who: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise UserError(f"{who}: {error if isinstance(error, InputError) else one_line(error)}") from error
