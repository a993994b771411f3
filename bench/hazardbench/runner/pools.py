"""joblib's two ways to spread jobs: over this machine's cores, or over a Dask cluster."""

import uuid
from collections.abc import Callable, Iterable
from contextlib import closing

from joblib import Parallel, delayed, parallel_config

from hazardbench.errors import UserError
from hazardbench.runner.job import Code, Job
from hazardbench.runner.supervisor import Supervisor
from hazardbench.store.database import Record

Save = Callable[[Record], None]

_IN_FLIGHT = 2000
"""Jobs that a cluster holds at once: enough for workers that join late, and little memory."""
_supervisors: dict[str, Supervisor] = {}


def run_here(bundles: Iterable[list[Job]], code: Code, save: Save, workers: int) -> None:
    """A bundle's jobs go to one worker, which so draws their replicate once. Each is saved as it ends."""
    supervisor = Supervisor(code)

    def work_through(bundle: list[Job]) -> None:
        for job in bundle:
            save(supervisor.run(job))

    pool = Parallel(workers, backend="threading", batch_size=1, return_as="generator_unordered")
    with closing(supervisor):
        for _ in pool(map(delayed(work_through), bundles)):
            pass


def run_on_cluster(jobs: Iterable[Job], code: Code, save: Save, address: str) -> None:
    """Dask gives the jobs of a worker that dies to another. Methods, in their sandboxes, kill none."""
    try:
        from distributed import Client
    except ImportError:
        raise UserError("--cluster needs an extra: pip install 'hazardbench[cluster]'") from None
    run = uuid.uuid4().hex
    with Client(address) as client:
        client.wait_for_workers(1)
        try:
            with parallel_config(backend="dask"):
                pool = Parallel(-1, batch_size=1, pre_dispatch=_IN_FLIGHT, return_as="generator_unordered")
                with closing(pool(delayed(_run_on_worker)(run, code, job) for job in jobs)) as records:
                    for record in records:
                        save(record)
        finally:
            client.run(_end_on_worker, run, on_error="ignore")


def _run_on_worker(run: str, code: Code, job: Job) -> Record:
    # A cluster outlives a run, and the next run must load its methods' code afresh.
    return _supervisors.setdefault(run, Supervisor(code)).run(job)


def _end_on_worker(run: str) -> None:
    if run in _supervisors:
        _supervisors[run].close()
