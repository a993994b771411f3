"""One job: a method on a replicate, fitted and scored. This is all that a worker does."""

import errno
from collections.abc import Callable
from dataclasses import dataclass, replace
from math import isfinite, nan
from pathlib import Path
from statistics import fmean

import numpy as np

from hazardbench import metrics, plugins
from hazardbench.errors import UserError, one_line
from hazardbench.methods import Method, fit_split, method_keys, resolve
from hazardbench.records import Fit, Replicate
from hazardbench.runner.stopwatch import Alarm, Stopwatch
from hazardbench.scenarios import Streams, make_replicate
from hazardbench.store.database import ERROR, NOT_CONVERGED, OK, Outcome
from hazardbench.store.packing import pack, unpack
from hazardbench.study import MethodSpec, Scenario


@dataclass(frozen=True)
class Settings:
    """What the jobs of a run share."""

    seed: int
    folder: Path
    time_limit: float
    metrics: tuple[str, ...]
    metrics_key: str

    @property
    def curves(self) -> bool:
        """Whether survival curves are needed. They are larger than all else in a fit."""
        return "ibs" in self.metrics

    @property
    def own_metrics(self) -> list[str]:
        return [name for name in self.metrics if name not in metrics.METRICS]


@dataclass(frozen=True)
class Job:
    """It holds no data: a worker draws the replicate from the seed."""

    settings: Settings
    scenario: Scenario
    scenario_key: str
    method_key: str
    replicate: int
    stored: bytes | None = None
    """Fits from an earlier run, which only need scoring."""

    def outcome(self, status: str, message: str = "") -> Outcome:
        keys = self.scenario_key, self.method_key, self.replicate
        settings = self.settings
        return Outcome(
            *keys, status, message, settings.time_limit, settings.curves, settings.metrics_key, fits=self.stored
        )


@dataclass(frozen=True)
class Code:
    """All that a worker loads when it starts, so that an edit during the run changes nothing."""

    folder: Path
    methods: dict[str, MethodSpec]
    """By key."""
    plug_ins: tuple[str, ...]
    """Users' metrics and generators."""


_methods: dict[str, Method] = {}
_drawn: dict[tuple[str, int], Replicate] = {}


def load(code: Code, alarm: Alarm) -> None:
    for reference in code.plug_ins:
        plugins.load(reference, code.folder)
    _methods.update({key: resolve(spec, code.folder) for key, spec in code.methods.items()})
    found = method_keys(list(code.methods.values()), code.folder)
    if changed := [spec.name for key, spec in code.methods.items() if found[spec.name] != key]:
        raise UserError(
            f"A new worker found other code for the method {changed[0]!r} than the run began with. "
            "Run again if you edited it; on a cluster, give every machine the same files and versions."
        )


def work(job: Job, alarm: Alarm) -> Outcome:
    """A method's failure is an outcome. Only what would fail every job is raised."""
    try:
        replicate = _draw(job)
        job = replace(job, stored=job.stored or pack(fit(job, _methods[job.method_key], replicate, alarm)))
        return score(job, replicate)
    except (Exception, SystemExit) as error:
        if isinstance(error, OSError) and error.errno == errno.ENOSPC:
            raise
        return job.outcome(ERROR, one_line(error)[:2000])


def fit(job: Job, method: Method, replicate: Replicate, alarm: Alarm) -> dict[str, list[Fit]]:
    streams = Streams.of(job.scenario, job.settings.seed, job.replicate)
    rows: dict[str, list[Fit]] = {}
    for number, split in enumerate(replicate.splits):
        with Stopwatch(alarm, job.settings.time_limit) as watch:
            fits = fit_split(method, replicate, split, streams.integer(f"fit {number}"), job.settings.curves)
        for suffix, one in fits.items():
            rows.setdefault(suffix, []).append(replace(one, extras={"seconds": watch.seconds, **one.extras}))
    return rows


def score(job: Job, replicate: Replicate) -> Outcome:
    """Fits are scored as they are stored, so that it makes no difference when a metric is added."""
    scores, replicate = {}, _read_only(replicate)
    for suffix, fits in unpack(job.stored or b"").items():
        values = metrics.evaluate(replicate, fits, job.settings.metrics)
        for name in fits[0].extras:
            combine: Callable[[list[float]], float] = sum if name == "seconds" else fmean
            values.setdefault(name, combine([one.extras[name] for one in fits if name in one.extras]))
        # The last digits differ between processors. An infinite value has no mean, and counts as undefined.
        values = {name: float(f"{value:.10g}") if isfinite(value) else nan for name, value in values.items()}
        scores[suffix] = (OK if all(one.converged for one in fits) else NOT_CONVERGED, values)
    if all(status == OK for status, _ in scores.values()):
        return replace(job.outcome(OK), scores=scores)
    return replace(job.outcome(NOT_CONVERGED, "The fit stopped before it converged."), scores=scores)


def _draw(job: Job) -> Replicate:
    """The last replicate is kept, since the next job is often another method on it."""
    key = job.scenario_key, job.replicate
    if key not in _drawn:
        _drawn.clear()
        _drawn[key] = make_replicate(job.scenario, job.settings.seed, job.replicate, job.settings.folder)
    return _drawn[key]


def _read_only(replicate: Replicate) -> Replicate:
    """For users' metrics. Methods are not given this, since numba would compile their kernels a second time."""
    views = {name: array.view() for name, array in vars(replicate).items() if isinstance(array, np.ndarray)}
    for view in views.values():
        view.flags.writeable = False
    return replace(replicate, **views)  # type: ignore[arg-type]
