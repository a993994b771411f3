"""A run from start to end: check, plan, fit what is missing."""

from collections.abc import Callable, Iterable
from contextlib import closing
from itertools import chain
from pathlib import Path

import joblib
import numpy as np
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from hazardbench import plugins
from hazardbench.errors import UserError
from hazardbench.methods import resolve
from hazardbench.runner import plan, pools
from hazardbench.runner.job import Job, Settings, load_metrics
from hazardbench.runner.sandbox import Crashed
from hazardbench.runner.stopwatch import Alarm
from hazardbench.runner.supervisor import Supervisor
from hazardbench.scenarios import Survey, survey
from hazardbench.store.database import Outcome, locked, open_store
from hazardbench.study import Generated, Study, limits

_console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def run_study(
    study: Study,
    directory: Path | str,
    *,
    jobs: int | None = None,
    cluster: str | None = None,
    retry: bool = False,
    say: Callable[[str], None] = _console.print,
) -> int:
    """Fit what `directory` lacks of a study, and return how many fits that was.

    `jobs` is the number of workers, by default one a core as far as memory allows. `cluster` is a Dask
    scheduler's address. `retry` also repeats the fits that failed before.
    """
    directory = Path(directory)
    limits.check_fits(
        sum(study.replicates_of(s) * sum(m.runs_on(s) for m in study.methods) for s in study.scenarios)
    )
    settings = plan.settings_of(study)
    surveys = {scenario.name: survey(scenario, study.seed, study.folder) for scenario in study.scenarios}
    contents = plan.contents_of(study, surveys, settings)
    for name, found in surveys.items():
        for note in found.notes:
            say(f"{name}: {note}")

    with locked(directory), open_store(directory, write=True) as store:
        backlogs = plan.backlogs(store, contents, settings, retry)
        missing = sum(int(np.count_nonzero(backlog.needs)) for backlog in backlogs)
        if missing:
            limits.check_disk(sum(_bytes(one, surveys[one.scenario.name]) for one in backlogs), directory)
            _check_code(study, settings)
        store.set_contents(contents)
        say(
            f"{study.name}: {missing:,} fits to do."
            if missing
            else f"{study.name}: every fit is already there."
        )

        bundles: Iterable[list[Job]] = chain.from_iterable(
            backlog.jobs(store, settings) for backlog in backlogs
        )
        workers = jobs or _workers(surveys)
        if sum(int(backlog.needs.any(axis=1).sum()) for backlog in backlogs) < 4 * workers:
            bundles = ([job] for bundle in bundles for job in bundle)  # Else some workers would stand idle.
        columns = *Progress.get_default_columns(), MofNCompleteColumn()
        with Progress(*columns, console=_console, transient=True, disable=not _console.is_terminal) as bar:
            task = bar.add_task("Fitting", total=missing)

            def save(outcome: Outcome) -> None:
                store.save(outcome)
                bar.advance(task)

            if missing and cluster:
                pools.run_on_cluster(chain.from_iterable(bundles), save, cluster)
            elif missing:
                pools.run_here(bundles, save, workers)
    return missing


def _workers(surveys: dict[str, Survey]) -> int:
    largest = max(limits.worker_bytes(found.rows, found.columns) for found in surveys.values())
    return max(1, min(joblib.cpu_count(), limits.memory() // largest))


def _bytes(backlog: plan.Backlog, found: Survey) -> int:
    """The least that the missing fits will take: a risk for each row, and their scores."""
    return int(np.count_nonzero(backlog.needs == plan.TO_FIT)) * (500 + 8 * found.rows * found.splits)


def _check_code(study: Study, settings: Settings) -> None:
    """Load all that the study names before anything is fitted. Users' code is loaded in a sandbox."""
    generators = [scenario.generator for scenario in study.scenarios if isinstance(scenario, Generated)]
    if not any(":" in name for name in (*generators, *settings.metrics, *(m.use for m in study.methods))):
        return _load_code(study, settings, generators)
    with closing(Supervisor()) as supervisor:
        try:
            return supervisor.call(_load_code, study, settings, generators)
        except Crashed as crash:
            raise UserError(f"Importing the study's code ended the process: {crash}.") from None


def _load_code(study: Study, settings: Settings, generators: list[str], alarm: Alarm | None = None) -> None:
    load_metrics(settings)
    for method in study.methods:
        resolve(method, study.folder)
    for generator in generators:
        plugins.load(generator, study.folder)
