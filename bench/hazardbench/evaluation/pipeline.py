"""Fitting learners to a replicate's splits, and scoring their fits."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from math import isfinite, nan
from pathlib import Path
from statistics import fmean
from typing import TypeVar

import joblib
from threadpoolctl import threadpool_limits

from hazardbench import metrics
from hazardbench.evaluation.signals import tidying_on_sigterm
from hazardbench.evaluation.stopwatch import Stopwatch
from hazardbench.learners import Fitted, Learner, demands
from hazardbench.learners.task import Task, prepare
from hazardbench.records import Dataset, Fit, Replicate, Split, Wanted
from hazardbench.store.database import NOT_CONVERGED, OK, Scores

Item = TypeVar("Item")
Result = TypeVar("Result")

_KEPT_BYTES = 2**28
_WORKER_START = 2.5
"""About the seconds that a worker's imports take."""


class Fitter:
    """Fits learners to the splits of one data set. A prepared split serves them all, while there is room for it."""

    def __init__(self, data: Dataset, wanted: Wanted = Wanted()) -> None:  # noqa: B008  # It is frozen.
        self.data, self.demands = data, demands(data)
        # Another cohort has a baseline of its own, and so gets no curves.
        self.wanted = wanted if data.external is None else Wanted(wanted.parts - {"curves"})
        self._tasks: dict[bytes, Task] = {}

    def task(self, learner: Learner, split: Split) -> Task:
        tuning = learner.tuning_rows(self.data, split) if "eligible" in self.demands else None
        key = split.train.tobytes() + (b"" if tuning is None else tuning.tobytes())
        if key not in self._tasks:
            if sum(kept.X.nbytes for kept in self._tasks.values()) > _KEPT_BYTES:
                self._tasks.popitem()  # The latest makes way, so that the next method finds the first splits ready.
            self._tasks[key] = replace(prepare(self.data, split, tuning), wanted=self.wanted)
        return self._tasks[key]

    def fitted(self, learner: Learner, split: Split, watch: Stopwatch | None = None) -> dict[str, Fitted]:
        learner.check(self.demands)
        task = self.task(learner, split)
        with watch or Stopwatch():
            return learner.fit(task)

    def fit(self, learner: Learner, split: Split, watch: Stopwatch | None = None) -> dict[str, Fit]:
        """Each row's fit, with the `seconds` that they took together."""
        watch = watch or Stopwatch()
        fits = {suffix: one.fit for suffix, one in self.fitted(learner, split, watch).items()}
        return {suffix: replace(fit, extras={"seconds": watch.seconds, **fit.extras}) for suffix, fit in fits.items()}


def by_row(splits: Sequence[Mapping[str, Fit]]) -> dict[str, list[Fit]]:
    """From each split's rows to each row's splits."""
    return {suffix: [rows[suffix] for rows in splits] for suffix in splits[0]}


def score(
    replicate: Replicate, rows: Mapping[str, Sequence[Fit]], names: Sequence[str], folder: Path = Path()
) -> Scores:
    scores = {}
    for suffix, fits in rows.items():
        values = metrics.evaluate(replicate, fits, names, folder)
        for name in fits[0].extras:
            extras = [one.extras[name] for one in fits if name in one.extras]
            values.setdefault(name, sum(extras) if name == "seconds" else fmean(extras))
        # The last digits differ between processors. An infinite value has no mean, and counts as undefined.
        values = {name: float(f"{value:.10g}") if isfinite(value) else nan for name, value in values.items()}
        scores[suffix] = (OK if all(one.converged for one in fits) else NOT_CONVERGED, values)
    return scores


def score_splits(
    replicate: Replicate, rows: Mapping[str, Sequence[Fit]], names: Sequence[str], folder: Path
) -> dict[str, list[dict[str, float]]]:
    """The metrics with a direction in each split alone, on the scale of the whole replicate's."""
    judged = {name: metric for name in names if (metric := metrics.describe(name, folder)).direction}

    def alone(split: Split, fit: Fit) -> dict[str, float]:
        values = metrics.evaluate(replace(replicate, splits=(split,)), [fit], list(judged), folder)
        scale = {name: len(replicate.splits) if metric.adds_up else 1 for name, metric in judged.items()}
        return {name: float(f"{x * scale[name]:.6g}") for name, x in values.items() if name in judged and isfinite(x)}

    return {suffix: list(map(alone, replicate.splits, fits)) for suffix, fits in rows.items()}


def spread(work: Callable[[Item], Result], items: Sequence[Item], jobs: int | None = None) -> Iterator[Result]:
    """The results in order, each from one thread. By default workers start once they would save time."""
    workers, done = jobs or joblib.cpu_count(), 0
    in_workers = workers > 1 and jobs is not None
    while done < len(items) and not in_workers:
        with Stopwatch() as watch:
            result = _on_one_thread(work, items[done])
        yield result
        done += 1
        in_workers = watch.elapsed * (len(items) - done) * (1 - 1 / workers) > _WORKER_START
    if rest := items[done:]:
        pool = joblib.Parallel(min(workers, len(rest)), return_as="generator", mmap_mode="c")
        with tidying_on_sigterm():
            yield from pool(map(joblib.delayed(partial(_on_one_thread, work)), rest))


def _on_one_thread(work: Callable[[Item], Result], item: Item) -> Result:
    with threadpool_limits(1):
        return work(item)
