"""One job: a method on a replicate, fitted and scored. This is all that a worker does."""

import errno
from dataclasses import dataclass, replace
from pathlib import Path

from hazardbench import metrics, plugins
from hazardbench.errors import one_line
from hazardbench.evaluation.pipeline import Fitter, by_row, score, score_splits
from hazardbench.evaluation.stopwatch import Alarm, Stopwatch
from hazardbench.learners import Learner, demands, method_keys, resolve
from hazardbench.records import Replicate
from hazardbench.scenarios import Survey, make_replicate
from hazardbench.store.database import ERROR, NOT_CONVERGED, OK, Record
from hazardbench.store.packing import pack, unpack
from hazardbench.study import Generated, MethodSpec, Scenario, Validation


@dataclass(frozen=True)
class Settings:
    """What the jobs of a run share."""

    seed: int
    folder: Path
    time_limit: float
    metrics: tuple[str, ...]
    metrics_key: str
    curves: bool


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
        record = Record(*keys, status, message, settings.time_limit, settings.curves, settings.metrics_key)
        if not (stored := self.stored):
            return record
        return replace(record, curves=stored.curves, fits=stored.fits, data=stored.data, loaded=stored.loaded)


@dataclass(frozen=True)
class Code:
    """All that a worker loads when it starts, so that an edit during the run changes nothing."""

    folder: Path
    methods: dict[str, MethodSpec]
    """By key."""
    plug_ins: tuple[str, ...]
    """Users' metrics and generators."""


_learners: dict[str, Learner] = {}
_drawn: dict[tuple[str, int], tuple[Replicate, Fitter]] = {}


def load(code: Code, alarm: Alarm) -> None:
    for reference in code.plug_ins:
        plugins.load(reference, code.folder)
    _learners.update({key: resolve(spec, code.folder) for key, spec in code.methods.items()})
    found = method_keys(list(code.methods.values()), code.folder)
    if changed := [spec.name for key, spec in code.methods.items() if found[spec.name] != key]:
        raise plugins.CodeChanged(
            f"A new worker found other code for the method {changed[0]!r} than the run began with. "
            "Run again if you edited it; on a cluster, give every machine the same files and versions."
        )


def try_generator(scenario: Generated, found: Survey, settings: Settings, alarm: Alarm) -> Survey:
    """What a generator's first replicate adds to its survey. Its key then covers the files that it reads."""
    with Stopwatch(alarm, settings.time_limit):
        first = make_replicate(scenario, settings.seed, 1, settings.folder)
    key = plugins.digest(found.key, first.fingerprint)
    return replace(found, key=key, columns=first.X.shape[1], demands=demands(first.data))


def work(job: Job, alarm: Alarm) -> Record:
    """A method's failure is a record. Only what would fail every job is raised."""
    try:
        replicate, fitter = _draw(job)
        if not (job.stored and job.stored.data == replicate.fingerprint):  # A fit is scored on its own data alone.
            job = replace(job, stored=None)
            if job.method_key not in _learners:
                _learners[job.method_key] = resolve(job.method, job.settings.folder)
            job = replace(job, stored=fit(job, _learners[job.method_key], replicate, fitter, alarm))
        return scored(job, replicate)
    except (Exception, SystemExit) as error:
        if isinstance(error, plugins.CodeChanged) or (isinstance(error, OSError) and error.errno == errno.ENOSPC):
            raise
        failure = job.record(ERROR, one_line(error)[:2000])
        return failure if job.stored else replace(failure, loaded=_loaded(job, _learners.get(job.method_key)))


def fit(job: Job, learner: Learner, replicate: Replicate, fitter: Fitter, alarm: Alarm) -> Record:
    splits = [fitter.fit(learner, split, Stopwatch(alarm, job.settings.time_limit)) for split in replicate.splits]
    return replace(job.record(OK), fits=pack(by_row(splits)), data=replicate.fingerprint, loaded=_loaded(job, learner))


def scored(job: Job, replicate: Replicate) -> Record:
    """Fits are scored as they are stored, so that it makes no difference when a metric is added."""
    rows, settings = unpack(job.record(OK).fits or b""), job.settings
    is_ours = metrics.METRICS.keys() >= set(settings.metrics)
    scoring = replicate if is_ours else replicate.read_only(), rows, settings.metrics, settings.folder
    is_cohort = isinstance(job.scenario, Validation)
    record = replace(job.record(OK), scores=score(*scoring), splits=score_splits(*scoring) if is_cohort else {})
    if not (stalled := [one for fits in rows.values() for one in fits if not one.converged]):
        return record
    message = f"The fit stopped before it converged. {stalled[0].warning}".strip()
    return replace(record, status=NOT_CONVERGED, message=message)


def _loaded(job: Job, learner: Learner | None) -> dict[str, str]:
    loaded = dict(learner.scope.loaded if learner and learner.scope else {})
    if isinstance(job.scenario, Generated):
        loaded |= plugins.scope(job.scenario.generator, job.settings.folder).loaded
    return loaded


def _draw(job: Job) -> tuple[Replicate, Fitter]:
    """The last replicate is kept with its prepared splits, since the next job is often another method on it."""
    key = job.scenario_key, job.replicate
    if key not in _drawn:
        _drawn.clear()
        replicate = make_replicate(job.scenario, job.settings.seed, job.replicate, job.settings.folder)
        _drawn[key] = replicate, Fitter(replicate.data, job.settings.curves)
    return _drawn[key]
