"""What a study asks for, and which of it the store still lacks."""

import platform
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from itertools import product

import numpy as np
from numpy.typing import NDArray

from hazardbench import metrics, plugins
from hazardbench.errors import UserError, unknown
from hazardbench.learners import BUILTINS, describe, method_keys, resolve
from hazardbench.records import row_name
from hazardbench.runner.job import Code, Job, Settings, try_generator
from hazardbench.runner.supervisor import Supervisor
from hazardbench.scenarios import Survey, survey
from hazardbench.store.database import NOT_CONVERGED, OK, TIMEOUT, Contents, Store
from hazardbench.study import MethodSpec, Scenario, Simulation, Study, Validation

DONE, TO_SCORE, TO_FIT = range(3)
_LIBRARIES = ("hazardbench", "numpy", "scipy", "numba", "pandas", "scikit-learn", "scikit-survival")


def settings_of(study: Study) -> Settings:
    names = tuple(study.metrics or metrics.DEFAULT)
    if any(isinstance(one, Validation) and one.cohort for one in study.scenarios):
        names = tuple(dict.fromkeys([*names, *metrics.ACROSS_COHORTS]))
    horizons = tuple(study.horizons)
    wanted = metrics.wanted_by(names, horizons, study.folder)
    names = metrics.at_each(horizons, names)
    own = list(filter(metrics.is_users, names))
    code = [plugins.code_digest(module, study.folder) for module in (metrics.__name__, *own)]
    code += [str(plugins.scope(name, study.folder).loaded) for name in own]
    key = plugins.digest(names, code, horizons)
    return Settings(study.seed, study.folder, study.time_limit, names, key, wanted, horizons)


def surveys_of(study: Study, settings: Settings) -> dict[str, Survey]:
    """A generator is tried in a sandbox. If it fails there, its jobs will record that."""
    surveys = {scenario.name: survey(scenario, study.seed, study.folder) for scenario in study.scenarios}
    with closing(Supervisor(Code(study.folder, {}, ()))) as supervisor:
        for scenario in (one for one in study.scenarios if one.plug_ins):
            with suppress(Exception):
                found = supervisor.sandbox().call(try_generator, scenario, surveys[scenario.name], settings)
                surveys[scenario.name] = found
    return surveys


def goes_with(method: MethodSpec, scenario: Scenario) -> bool:
    if isinstance(scenario, Simulation) and scenario.effects.formula and describe(method).needs_true_coef:
        return False
    return method.runs_on(scenario) and not (isinstance(scenario, Validation) and describe(method).needs_truth)


def contents_of(study: Study, surveys: dict[str, Survey], settings: Settings) -> Contents:
    cells = [(s.name, m.name) for s, m in product(study.scenarios, study.methods) if goes_with(m, s)]
    if not cells:
        raise UserError("None of the chosen methods runs on any of the chosen scenarios.")
    suffixes = {method.name: list(describe(method).rows if method.use in BUILTINS else ()) for method in study.methods}
    keys = method_keys(study.methods, study.folder)  # first, since it names a misspelt method
    _check_rows(study, suffixes)
    return Contents(
        study=study,
        scenario_keys={name: survey.key for name, survey in surveys.items()},
        method_keys=keys,
        metrics_key=settings.metrics_key,
        cells=cells,
        suffixes=suffixes,
        versions={"Python": platform.python_version()} | {name: version(name) for name in _LIBRARIES},
    )


def _check_rows(study: Study, suffixes: dict[str, list[str]]) -> None:
    rows = Counter(row_name(name, suffix) for name, known in suffixes.items() for suffix in known or [""])
    if clash := next((row for row, count in rows.items() if count > 1), None):
        raise UserError(f"Two methods have a row named {clash!r}; rename one.")
    # A user's method may have rows that are known only once it has run.
    open_ended = tuple(f"{name}." for name, known in suffixes.items() if not known)
    if study.reference and study.reference not in rows and not study.reference.startswith(open_ended):
        raise UserError(f"reference: {unknown('row', study.reference, rows)}")


@dataclass(frozen=True)
class Backlog:
    """One scenario's missing work, at a byte a fit. Identical scenarios, and methods, count once."""

    scenario: Scenario
    key: str
    methods: dict[str, MethodSpec]
    needs: NDArray[np.int8]
    """Replicates by methods."""

    def jobs(self, store: Store, settings: Settings) -> Iterator[list[Job]]:
        """Each replicate's jobs."""
        for row in np.flatnonzero(self.needs.any(axis=1)):
            replicate, jobs = int(row) + 1, []
            for need, (key, method) in zip(self.needs[row], self.methods.items(), strict=True):
                if need != DONE:
                    stored = store.load(self.key, key, replicate) if need == TO_SCORE else None
                    jobs.append(Job(settings, self.scenario, self.key, method, key, replicate, stored))
            yield jobs


def backlogs(store: Store, contents: Contents, settings: Settings, retry: bool) -> list[Backlog]:
    study, found = contents.study, []
    scenarios = {scenario.name: scenario for scenario in study.scenarios}
    counts: dict[str, dict[str, int]] = {}
    is_stale = partial(plugins.changed, folder=study.folder)
    for scenario, method in contents.cells:
        wanted = counts.setdefault(contents.scenario_keys[scenario], {})
        key = contents.method_keys[method]
        wanted[key] = max(wanted.get(key, 0), study.replicates_of(scenarios[scenario]))
    scenario_of = {key: scenarios[name] for name, key in contents.scenario_keys.items()}
    method_of = {contents.method_keys[method.name]: method for method in study.methods}
    for scenario_key, wanted in counts.items():
        needs = np.full((max(wanted.values()), len(wanted)), DONE, dtype=np.int8)
        for column, (key, count) in enumerate(wanted.items()):
            needs[:count, column] = TO_FIT
            store.drop_stale(scenario_key, key, is_stale)
            columns = "replicate, status, time_limit, wanted, metrics, fits IS NOT NULL"
            for replicate, *stored in store.rows(columns, scenario_key, key, count):
                needs[replicate - 1, column] = _need(settings, retry, *stored)
        found.append(Backlog(scenario_of[scenario_key], scenario_key, {k: method_of[k] for k in wanted}, needs))
    return found


def code_for(pending: list[Backlog], surveys: dict[str, Survey], settings: Settings) -> Code:
    """Only what has work left, so that stored results need no extra. Refuses a method that cannot take its data."""
    methods, demands = {}, {}
    for backlog in pending:
        for (key, spec), needs in zip(backlog.methods.items(), backlog.needs.T, strict=True):
            if TO_FIT in needs:
                methods[key] = spec
                demands[key, surveys[backlog.scenario.name].demands] = backlog.scenario.name
    for (key, demanded), scenario in demands.items():
        try:
            if demanded:
                resolve(methods[key], settings.folder, demanded)
        except UserError as error:
            raise UserError(f"scenario {scenario!r}: {error}") from error
    generators = [reference for one in pending for reference in one.scenario.plug_ins]
    own_metrics = filter(metrics.is_users, settings.metrics)
    return Code(settings.folder, methods, (*own_metrics, *generators))


def _need(settings: Settings, retry: bool, status: str, limit: float, wanted: str, key: str, fitted: bool) -> int:
    again = (retry and status not in (OK, NOT_CONVERGED)) or (status == TIMEOUT and limit < settings.time_limit)
    if not fitted:
        return TO_FIT if again else DONE
    if again or key != settings.metrics_key:
        return TO_SCORE if settings.wanted.is_in(wanted) else TO_FIT
    return DONE
