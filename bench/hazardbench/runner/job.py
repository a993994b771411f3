"""One job: a method on a replicate, fitted and scored. This is all that a worker does."""

import errno
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from hazardbench import bridge, metrics, plugins
from hazardbench.errors import UserError, one_line
from hazardbench.evaluation.pipeline import Fitter, by_row, score, score_splits
from hazardbench.evaluation.stopwatch import Alarm, Stopwatch
from hazardbench.learners import Learner, demands, method_keys, resolve
from hazardbench.records import Replicate, Wanted
from hazardbench.runner.sandbox import Line
from hazardbench.scenarios import Survey, make_replicate
from hazardbench.store.database import ERROR, NOT_CONVERGED, OK, Record
from hazardbench.store.packing import pack, unpack
from hazardbench.study import MethodSpec, Scenario, Validation

_MACHINE_FAULTS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO, errno.ESTALE, errno.ENFILE)


@dataclass(frozen=True)
class Settings:
    """What the jobs of a run share."""

    seed: int
    folder: Path
    time_limit: float
    metrics: tuple[str, ...]
    metrics_key: str
    wanted: Wanted
    horizons: tuple[float, ...]

    @property
    def has_users_metrics(self) -> bool:
        return any(map(metrics.is_users, self.metrics))


@dataclass(frozen=True)
class Job:
    """It holds no data: a worker draws the replicate from the seed."""

    settings: Settings
    scenario: Scenario
    scenario_key: str
    method: MethodSpec
    method_key: str
    replicate: int
    stored: Record | None = None
    """Fits from an earlier run, which only need scoring."""

    def record(self, status: str, message: str = "") -> Record:
        keys, settings = (self.scenario_key, self.method_key, self.replicate), self.settings
        record = Record(*keys, status, message, settings.time_limit, str(settings.wanted), settings.metrics_key)
        if not (stored := self.stored):
            return record
        return replace(record, wanted=stored.wanted, fits=stored.fits, data=stored.data, loaded=stored.loaded)


@dataclass(frozen=True)
class Code:
    """All that a worker loads when it starts, so that an edit during the run changes nothing."""

    folder: Path
    methods: dict[str, MethodSpec]
    """By key."""
    plug_ins: tuple[str, ...]
    """Users' metrics and generators."""


@dataclass(frozen=True)
class Stage:
    """How far a job has come, and the record that is left if it gets no further."""

    name: str
    record: Record

    @classmethod
    def drawing(cls, job: Job) -> Self:
        return cls("the drawing of the data", _so_far(job))


_learners: dict[str, Learner] = {}
_drawn: dict[tuple[str, int], tuple[Replicate, Fitter]] = {}


def load(code: Code, line: Line) -> None:
    for reference in code.plug_ins:
        bridge.load(reference, code.folder)
    _learners.update({key: resolve(spec, code.folder) for key, spec in code.methods.items()})
    found = method_keys(list(code.methods.values()), code.folder)
    if changed := [spec.name for key, spec in code.methods.items() if found[spec.name] != key]:
        raise plugins.CodeChanged(
            f"A new worker found other code for the method {changed[0]!r} than the run began with. "
            "Run again if you edited it; on a cluster, give every machine the same files and versions."
        )


def try_generator(scenario: Scenario, found: Survey, settings: Settings, line: Line) -> Survey:
    """What a generator's first replicate adds to its survey. Its key then covers the files that it reads."""
    with Stopwatch(line.alarm, settings.time_limit):
        first = make_replicate(scenario, settings.seed, 1, settings.folder)
    key = plugins.digest(found.key, first.fingerprint)
    return replace(found, key=key, columns=first.X.shape[1], demands=demands(first.data))


def work(job: Job, line: Line) -> Record:
    """A failure of users' code is a record. Only what would fail every job is raised.

    Our own simulators and metrics always end, and so have no time limit.
    """
    settings = job.settings
    try:
        line.note(Stage.drawing(job))
        with Stopwatch(line.alarm, settings.time_limit) if job.scenario.plug_ins else nullcontext():
            replicate, fitter = _draw(job)
        if not (job.stored and job.stored.data == replicate.fingerprint):  # A fit is scored on its own data alone.
            job = replace(job, stored=None)
            if job.method_key not in _learners:
                _learners[job.method_key] = resolve(job.method, settings.folder)
            line.note(Stage("the fit", _so_far(job)))
            job = replace(job, stored=fit(job, _learners[job.method_key], replicate, fitter, line.alarm))
        line.note(Stage("the scoring of the fit", _so_far(job)))
        limit = settings.time_limit * len(replicate.splits)
        with Stopwatch(line.alarm, limit) if settings.has_users_metrics else nullcontext():
            return scored(job, replicate)
    except plugins.CodeChanged:
        raise
    except (Exception, SystemExit) as error:
        if fault := _machine_fault(error):
            raise UserError(f"A worker's machine failed: {fault}. Finished fits are kept: run again.") from None
        return replace(_so_far(job), status=ERROR, message=one_line(error)[:2000])


def fit(job: Job, learner: Learner, replicate: Replicate, fitter: Fitter, alarm: Alarm) -> Record:
    splits = [fitter.fit(learner, split, Stopwatch(alarm, job.settings.time_limit)) for split in replicate.splits]
    return replace(job.record(OK), fits=pack(by_row(splits)), data=replicate.fingerprint, loaded=_loaded(job, learner))


def scored(job: Job, replicate: Replicate) -> Record:
    """Fits are scored as they are stored, so that it makes no difference when a metric is added."""
    rows, settings = unpack(job.record(OK).fits or b""), job.settings
    shown = replace(replicate.read_only() if settings.has_users_metrics else replicate, horizons=settings.horizons)
    record = replace(job.record(OK), scores=score(shown, rows, settings.metrics, settings.folder))
    if isinstance(job.scenario, Validation):
        record = replace(record, splits=score_splits(shown, rows, settings.metrics, settings.folder))
    if not (stalled := [one for fits in rows.values() for one in fits if not one.converged]):
        return record
    message = f"The fit stopped before it converged. {stalled[0].warning}".strip()
    return replace(record, status=NOT_CONVERGED, message=message)


def _so_far(job: Job) -> Record:
    """The job's fits if it has any, and else the code that it has run, so that an edit to that is tried."""
    record = job.record(OK)
    return record if job.stored else replace(record, loaded=_loaded(job, _learners.get(job.method_key)))


def _machine_fault(error: BaseException) -> OSError | None:
    """A full or failing disk behind an error, which libraries often wrap in one of their own."""
    causes = [error]
    while (cause := causes[-1].__cause__ or causes[-1].__context__) and cause not in causes:
        causes.append(cause)
    return next((one for one in causes if isinstance(one, OSError) and one.errno in _MACHINE_FAULTS), None)


def _loaded(job: Job, learner: Learner | None) -> dict[str, str]:
    loaded = dict(learner.scope.loaded if learner and learner.scope else {})
    for reference in job.scenario.plug_ins:
        loaded |= bridge.load(reference, job.settings.folder)[1].loaded
    return loaded


def _draw(job: Job) -> tuple[Replicate, Fitter]:
    """The last replicate is kept with its prepared splits, since the next job is often another method on it."""
    key = job.scenario_key, job.replicate
    if key not in _drawn:
        _drawn.clear()
        replicate = make_replicate(job.scenario, job.settings.seed, job.replicate, job.settings.folder)
        _drawn[key] = replicate, Fitter(replicate.data, job.settings.wanted)
    return _drawn[key]
