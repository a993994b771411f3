"""A comparison from Python, with no file."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from hazardbench import metrics as known
from hazardbench.errors import UserError, one_line
from hazardbench.evaluation.pipeline import Fitter, by_row, score, spread
from hazardbench.learners import Learner, adapt, demands, resolve
from hazardbench.records import Dataset, Fit, Split, Wanted, row_name
from hazardbench.resampling import CrossValidation, Resampling
from hazardbench.store.database import ERROR
from hazardbench.store.results import Lines
from hazardbench.streams import Streams
from hazardbench.study import MethodSpec


def compare(
    methods: Mapping[str, Any],
    data: Dataset,
    resampling: Resampling = CrossValidation(),  # noqa: B008  # It is frozen.
    *,
    replicates: int = 1,
    seed: int = 1,
    metrics: Sequence[str] = known.DEFAULT,
    horizons: Sequence[float] = (),
    jobs: int | None = None,
) -> pd.DataFrame:
    """Compare methods on one data set, and return the table that a study would write as results.csv.

    Parameters
    ----------
    methods : mapping
        From a name to an estimator, an estimator's class, a function, or what a study's `use` takes, such as "lasso" or
        "mine.R:elastic". One that fails gets rows with the status `error`, and a warning gives its message.
    data : Dataset
        From `make_dataset`.
    resampling : CrossValidation or HoldOut
        How the rows are split.
    replicates : int
        How often the resampling is repeated.
    seed : int
        With the same seed and folds, a study's cohort scenario gives the same numbers.
    metrics : list of str
        The names of any metrics of one replicate.
    horizons : list of float
        The times of the metrics `auc` and `brier`.
    jobs : int
        The number of workers. By default all cores are used once that saves time.
    """
    for name, method in methods.items():
        _learner(name, method, data)
    times = tuple(map(float, horizons))
    names = known.at_each(times, metrics)
    plans = [resampling.replicate(data, Streams.of(resampling, seed, number)) for number in range(1, replicates + 1)]
    work = partial(_fit_split, methods, data, known.wanted_by(metrics, times))
    results, lines = spread(work, [split for plan in plans for split in plan.splits], jobs), Lines()
    for number, plan in enumerate(plans, 1):
        splits = [next(results) for _ in plan.splits]
        for name in methods:
            if messages := [split[name] for split in splits if isinstance(split[name], str)]:
                warnings.warn(f"{name} failed in replicate {number}: {messages[0]}", stacklevel=2)
                lines.add("data", number, name, ERROR, {})
                continue
            rows = by_row([split[name] for split in splits])
            for suffix, (status, values) in score(replace(plan, horizons=times), rows, names).items():
                lines.add("data", number, row_name(name, suffix), status, values)
    return lines.frame()


def _learner(name: str, method: Any, data: Dataset) -> Learner:
    if isinstance(method, str):
        return resolve(MethodSpec(name=name, use=method), Path(), demands(data))
    try:
        learner = adapt(method)
        learner.check(demands(data))
    except UserError as error:
        raise UserError(f"method {name!r}: {error}") from error
    return learner


def _fit_split(methods: Mapping[str, Any], data: Dataset, wanted: Wanted, split: Split) -> dict[str, Any]:
    """Each method's rows, or the message of its failure."""
    fitter = Fitter(data, wanted)
    results: dict[str, dict[str, Fit] | str] = {}
    for name, method in methods.items():
        try:
            results[name] = fitter.fit(_learner(name, method, data), split)
        except Exception as error:
            results[name] = one_line(error)
    return results
