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
from hazardbench.cohort import CohortSpec, read_dataset
from hazardbench.cohort.pooling import OTHER_UNIT, pool
from hazardbench.cohort.spec import each_cohort
from hazardbench.errors import UserError, one_line, unknown
from hazardbench.evaluation.pipeline import Fitter, by_row, spread
from hazardbench.learners import BUILTINS, Fitted, demands, describe, resolve
from hazardbench.records import Dataset, Fit, Replicate, Split, row_name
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
    further: list[dict[str, Path]] = Field(default_factory=list)
    """The `features` and `outcome` of further cohorts to train on. All other keys hold for them too."""
    method: str = "auto"
    """What a study's `use` takes, or the name of a built-in's row."""
    row: str | None = None
    """The suffix of the row to keep, for a method of your own that gives several."""
    params: dict[str, JsonValue] = Field(default_factory=dict)
    signature: PositiveInt | None = None
    """Keep a model of at most so many features."""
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
    with _blaming(method.name):
        rows = Fitter(data).fitted(learner, whole)
    suffix = next(iter(rows)) if len(rows) == 1 and not spec.row else suffix
    if suffix not in rows:
        raise UserError(f"{method.name} gives the rows {', '.join(rows)}. Name one with --row.")
    dense = describe(method).dense and not spec.signature
    model = store(rows[suffix], row_name(method.name, suffix), spec, cohorts, dense)

    replicate, results = Replicate(data, ()), []
    if spec.folds:
        with _blaming("In the pre-validation, which --folds 0 leaves out"):
            plan = CrossValidation(folds=spec.folds)
            replicate = plan.replicate(data, Streams.of(plan, spec.seed, 1))
            folds = spread(partial(_fit_fold, data, method), replicate.splits, spec.jobs)
            results = [next(folds) for _ in progress(replicate.splits)]
    covariate_fits = [alone for _, alone in results if data.covariates is not None]
    held_out = by_row([own for own, _ in results]) if results else {}
    return Analysis(spec, method, suffix, Trained(rows[suffix], model), replicate, held_out, covariate_fits)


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
    resolve(method, Path())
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


def _fit_fold(data: Dataset, method: MethodSpec, split: Split) -> tuple[dict[str, Fit], Fit]:
    fitter = Fitter(data)
    return fitter.fit(resolve(method, Path()), split), fitter.fit(resolve(_COVARIATES, Path()), split)[""]


@contextmanager
def _blaming(who: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise UserError(f"{who}: {error if isinstance(error, InputError) else one_line(error)}") from error
