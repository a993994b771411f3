"""A run from start to end: check, plan, fit what is missing."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

import joblib
import numpy as np
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from hazardbench.evaluation.signals import tidying_on_sigterm
from hazardbench.runner import plan, pools
from hazardbench.runner.job import Job
from hazardbench.scenarios import Survey
from hazardbench.store.database import Record, Store, locked, open_store
from hazardbench.study import Study, limits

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
    """Fit what a folder lacks of a study, and return how many fits that was.

    Parameters
    ----------
    study : Study
        From `load_study`.
    directory : path
        The folder of the results.
    jobs : int
        The number of workers, by default one a core as far as memory allows.
    cluster : str
        The address of a Dask scheduler to run on.
    retry : bool
        Whether the fits that failed before are repeated too.
    say : callable
        Takes each line of progress.
    """
    directory = Path(directory)
    limits.check_fits(sum(study.replicates_of(s) * sum(m.runs_on(s) for m in study.methods) for s in study.scenarios))
    settings = plan.settings_of(study)
    surveys = plan.surveys_of(study, settings)
    contents = plan.contents_of(study, surveys, settings)
    for name, found in surveys.items():
        for note in found.notes:
            say(f"{name}: {note}")

    with locked(directory), open_store(directory, write=True) as store:
        backlogs = plan.backlogs(store, contents, settings, retry)
        limits.check_disk(sum(_bytes(one, surveys[one.scenario.name]) for one in backlogs), directory)
        code = plan.code_for(backlogs, surveys, settings)
        store.set_contents(contents)
        missing = sum(int(np.count_nonzero(backlog.needs)) for backlog in backlogs)
        say(f"{study.name}: {missing:,} fits to do.")
        if not missing:
            return 0

        workers = jobs or _workers(surveys)
        bundles: Iterable[list[Job]] = chain.from_iterable(one.jobs(store, settings) for one in backlogs)
        if sum(backlog.needs.any(axis=1).sum() for backlog in backlogs) < 4 * workers:
            bundles = ([job] for bundle in bundles for job in bundle)  # Else some workers would stand idle.
        with tidying_on_sigterm(), _saving(store, missing) as save:
            if cluster:
                pools.run_on_cluster(chain.from_iterable(bundles), code, save, cluster, say)
            else:
                pools.run_here(bundles, code, save, workers)
    return missing


@contextmanager
def _saving(store: Store, total: int) -> Iterator[pools.Save]:
    """A function that stores records and moves the progress bar."""
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with Progress(*columns, console=_console, transient=True, disable=not _console.is_terminal) as bar:
        task = bar.add_task("Fitting", total=total)

        def save(records: list[Record]) -> None:
            store.save(*records)
            bar.advance(task, len(records))

        yield save


def _workers(surveys: dict[str, Survey]) -> int:
    largest = max(limits.worker_bytes(found.rows, found.columns) for found in surveys.values())
    return max(1, min(joblib.cpu_count(), limits.memory() // largest))


def _bytes(backlog: plan.Backlog, found: Survey) -> int:
    """The least that the missing fits will take: a risk for each row, and their scores."""
    return int(np.count_nonzero(backlog.needs == plan.TO_FIT)) * (500 + 8 * found.rows * found.splits)
