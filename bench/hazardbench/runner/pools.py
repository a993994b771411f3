"""Two ways to spread jobs: over this machine's cores, or over a Dask cluster."""

import uuid
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import closing, suppress
from functools import partial
from itertools import islice
from typing import Any

from joblib import Parallel, delayed

from hazardbench.errors import UserError
from hazardbench.runner.job import Code, Job
from hazardbench.runner.supervisor import Supervisor
from hazardbench.store.database import CRASHED, Record

Save = Callable[[list[Record]], None]

_IN_FLIGHT = 2000
"""Jobs that a cluster holds at once: enough for workers that join late, and little memory."""
_KILLER = "Each Dask worker that was given this job ended, even when it had no other job of this run."
_NO_SCHEDULER = "The Dask scheduler has gone, or has dropped the run. Finished fits are kept: run again."
_supervisors: dict[str, Supervisor] = {}


def run_here(bundles: Iterable[list[Job]], code: Code, save: Save, workers: int) -> None:
    """A bundle's jobs go to one worker, which so draws their replicate once. Each is saved as it ends."""
    supervisor = Supervisor(code)

    def work_through(bundle: list[Job]) -> None:
        for job in bundle:
            save([supervisor.run(job)])

    pool = Parallel(workers, backend="threading", batch_size=1, return_as="generator_unordered")
    with closing(supervisor):
        for _ in pool(map(delayed(work_through), _staggered(bundles, workers))):
            pass


def _staggered(bundles: Iterable[list[Job]], workers: int) -> Iterator[list[Job]]:
    """Each worker begins with another method, so that they compile different kernels and none waits for a lock."""
    for number, bundle in enumerate(bundles):
        first = -number % len(bundle) if number < workers else 0
        yield bundle[first:] + bundle[:first]


def run_on_cluster(jobs: Iterable[Job], code: Code, save: Save, address: str, say: Callable[[str], None]) -> None:
    """Dask gives the jobs of a worker that dies to another, and gives up on a job after a few such deaths.

    joblib's Dask backend would not do: with one thread in the cluster it runs every job in the client, and it never
    hears of a job that Dask gave up on.
    """
    try:
        from distributed import Client
        from distributed.comm import CommClosedError
    except ImportError:
        raise UserError("--cluster needs an extra: pip install 'hazardbench[cluster]'") from None
    run = uuid.uuid4().hex
    with Client(address, set_as_default=False) as client:
        if not client.nthreads():
            say("The cluster has no worker yet. The run waits for one.")
        spread = partial(_spread, client, partial(_run_on_worker, run, code), save)
        try:
            # Dask also blames the jobs that only waited on a dying worker, so each suspect is tried once more, alone.
            for suspect in spread(iter(jobs)):
                if spread(iter([suspect])):
                    save([suspect.record(CRASHED, _KILLER)])
        except (CancelledError, CommClosedError):
            raise UserError(_NO_SCHEDULER) from None
        except OSError:
            if client.status == "running":
                raise
            raise UserError(_NO_SCHEDULER) from None
        finally:
            if client.status == "running":
                with suppress(OSError):  # The scheduler has gone.
                    client.run(_end_on_worker, run, on_error="ignore")


def _spread(client: Any, task: Callable[[Job], Record], save: Save, jobs: Iterator[Job]) -> list[Job]:
    """Save each job's record, and return the jobs that Dask gave up on."""
    from distributed import KilledWorker, as_completed

    running: dict[Any, Job] = {}
    ended = as_completed(loop=client.loop)
    given_up = []

    def top_up() -> None:
        for job in islice(jobs, _IN_FLIGHT - len(running)):
            # With one name before the dash, the scheduler queues the jobs itself, ready for whoever joins.
            future = client.submit(task, job, key=f"fit-{uuid.uuid4().hex}")
            running[future] = job
            ended.add(future)

    top_up()
    for batch in ended.batches():
        finished = {future for future in batch if future.status == "finished"}
        if finished:
            save(client.gather(list(finished), errors="skip"))
        for future in batch:
            job = running.pop(future)
            if future in finished and future.status not in ("error", "cancelled"):
                continue
            try:
                save([future.result()])  # It raises, unless the record was lost with its worker and is made again.
            except KilledWorker:
                given_up.append(job)
        top_up()
    return given_up


def _run_on_worker(run: str, code: Code, job: Job) -> Record:
    # A cluster outlives a run, and the next run must load its methods' code afresh.
    return _supervisors.setdefault(run, Supervisor(code)).run(job)


def _end_on_worker(run: str) -> None:
    if run in _supervisors:
        _supervisors[run].close()
