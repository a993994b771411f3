import os
import random
import shlex
import signal
import sqlite3
import subprocess
import sys
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress

import numba
import psutil
import pytest

from hazardbench.cli import main
from hazardbench.errors import UserError
from hazardbench.evaluation.stopwatch import Stopwatch
from hazardbench.runner import run_study
from hazardbench.scenarios import make_replicate
from hazardbench.store import locked, read_results
from small_studies import (
    HAZARDBENCH,
    SCENARIO,
    assert_same_results,
    has_ended,
    methods,
    untimed,
    wait_until,
    write_study,
)

posix = pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX signals and limits")

PLUG_INS = """
import os, pathlib, subprocess, sys, time
import numpy as np
import psutil, threadpoolctl

HERE = pathlib.Path(__file__).parent

def failing(X, how, on):
    print("a method may print")
    if X[0, 0] == on:
        if how == "exit":
            os._exit(3)
        if how == "hang":
            child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
            (HERE / "child").write_text(str(child.pid))
            sum(range(10**15))  # holds the interpreter's lock
        if how == "raise" and not (HERE / "mended").exists():
            raise ValueError("no luck")
    threads = max(pool["num_threads"] for pool in threadpoolctl.threadpool_info())
    return {"coef": X[0], "converged": how != "stall" or X[0, 0] != on, "extras": {"threads": threads}}

def owner():
    return psutil.Process().parent().parent()  # The parent is the sandbox's keeper.

def deadly(X, on, spare):
    if X[0, 0] == on and owner().pid != spare:
        owner().kill()
        time.sleep(600)
    return {"coef": X[0]}

def noisy(X):
    with (HERE / "calls").open("a") as calls:
        calls.write(".")
    (HERE / f"ran-for-{owner().pid}").touch()
    while (HERE / "hold").exists() and len(list(HERE.glob("ran-for-*"))) < 2:
        time.sleep(0.01)
    time.sleep(0.01)
    return {"coef": np.random.normal(size=X.shape[1])}

def first(replicate, fits):
    return fits[0].coef[0]
"""
STUDY = "replicates = 120\n" + SCENARIO + methods("oracle", "plug_ins:noisy")


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "plug_ins.py").write_text(PLUG_INS)
    return tmp_path


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("undisturbed")
    (folder / "plug_ins.py").write_text(PLUG_INS)
    run_study(write_study(folder, STUDY), folder, jobs=1)
    return folder


def stored(out):
    with (
        suppress(sqlite3.OperationalError),
        closing(sqlite3.connect(f"file:{out}/results.sqlite?mode=ro", uri=True)) as link,
    ):
        return link.execute("SELECT count(*) FROM fits").fetchone()[0]
    return 0


def test_each_kind_of_failure_costs_one_fit_and_can_be_replayed(folder, monkeypatch, capsys):
    monkeypatch.setenv("OMP_NUM_THREADS", "8")
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "8")
    text = "replicates = 6\ntime_limit = 2\n" + SCENARIO + methods("plug_ins:failing")
    fourth = make_replicate(write_study(folder, text).scenarios[0], 1, 4).X[0, 0]
    text += f'params = {{ on = {fourth} }}\nvary = {{ how = ["exit", "hang", "raise", "stall"] }}'
    study = write_study(folder, text)
    run_study(study, folder, jobs=2)

    results = read_results(folder)
    assert [(one.replicate, one.status) for one in results.failures] == [
        (4, status) for status in ("crashed", "timeout", "error", "not-converged")
    ]
    threads = results.table.query("metric == 'threads'")
    assert list(threads.groupby("method", observed=True).size()) == [5, 5, 5, 6] and set(threads["value"]) == {1}
    assert has_ended(int((folder / "child").read_text()))
    crash, _, error, stall = results.failures
    assert "exit status 3" in crash.message and error.message == "ValueError: no luck"

    monkeypatch.delitem(sys.modules, "plug_ins", raising=False)
    with pytest.raises(ValueError, match="no luck"):
        main(shlex.split(error.command)[1:])
    with pytest.raises(SystemExit):
        main(shlex.split(stall.command)[1:])
    value = results.table.query("method == @stall.method and replicate == 4 and metric == 'mse'")["value"].item()
    assert f"{value:.6g}" in capsys.readouterr().out

    assert run_study(study, folder) == 0
    (folder / "mended").touch()
    study = write_study(folder, text, "failing.params.how=raise")
    assert run_study(study, folder, jobs=1, retry=True) == 1
    assert read_results(folder).failures == []


def test_only_what_is_new_is_computed_and_nothing_stale_is_shown(folder, undisturbed):
    def run(text, *settings):
        (folder / "calls").write_text("")
        todo = run_study(write_study(folder, text, *settings), folder, jobs=1)
        return todo, len((folder / "calls").read_text())

    assert run(STUDY, "replicates=3") == (6, 3)
    twin = STUDY + SCENARIO.replace('"s"', '"twin"')
    assert run(twin, "replicates=2") == (0, 0)
    table = untimed(folder).set_index("scenario")
    assert set(table["replicate"]) == {1, 2} and list(table.loc["twin", "value"]) == list(table.loc["s", "value"])

    more = STUDY + methods("truth"), "replicates=4", 'metrics=["mse", "plug_ins:first"]'
    assert run(*more) == (12, 1)
    assert set(untimed(folder)["metric"]) == {"mse", "plug_ins:first"}
    same = "metric == 'mse' and method == 'noisy' and replicate <= 4"
    assert list(untimed(folder).query(same)["value"]) == list(untimed(undisturbed).query(same)["value"])

    (folder / "plug_ins.py").write_text(PLUG_INS.replace("normal(", "random("))
    assert run(*more)[1] == 4
    assert min(fits[0].coef.min() for _, fits in read_results(folder).fits("s", "noisy")) > 0


@posix
def test_a_run_that_is_killed_or_interrupted_resumes_to_the_same_results(folder, undisturbed):
    study, rng = write_study(folder, STUDY), random.Random(1)
    for how in (signal.SIGKILL, signal.SIGINT):
        goal = stored(folder) + rng.randint(1, 4)
        command = [*HAZARDBENCH, "run", folder / "study.toml", "--out", folder, "--jobs", "2"]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as run:
            wait_until(lambda goal=goal: stored(folder) >= goal)
            with pytest.raises(UserError, match="Another run"), locked(folder):
                pass
            workers = psutil.Process(run.pid).children(recursive=True)
            time.sleep(rng.uniform(0, 0.02))
            run.send_signal(how)
            said = run.stderr.read()
        assert stored(folder) >= goal
        wait_until(lambda workers=workers: all(has_ended(worker.pid) for worker in workers))
    assert run.returncode == 130 and "Finished fits are kept" in said and "Traceback" not in said
    assert 0 < run_study(study, folder, jobs=2) < 240
    assert len((folder / "calls").read_text()) <= 120 + 4  # Two workers each lose a fit, twice.
    assert_same_results(folder, undisturbed)


@posix
def test_a_full_disk_ends_the_run_with_a_message_and_keeps_its_fits(folder, undisturbed):
    import resource

    study, limits = write_study(folder, STUDY), resource.getrlimit(resource.RLIMIT_FSIZE)

    def fill(message):
        resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, limits[1]))

    try:
        with pytest.raises(UserError, match="Finished fits are kept"):
            run_study(study, folder, jobs=1, say=fill)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    kept = untimed(folder)
    assert len(kept) and kept.equals(untimed(undisturbed)[: len(kept)])


@posix
def test_sigterm_ends_a_method_that_holds_the_interpreters_lock(folder):
    text = "replicates = 1\n" + SCENARIO + methods("plug_ins:failing")
    first = make_replicate(write_study(folder, text).scenarios[0], 1, 1).X[0, 0]
    write_study(folder, text + f'params = {{ on = {first}, how = "hang" }}')
    with subprocess.Popen([*HAZARDBENCH, "run", folder / "study.toml", "--out", folder, "--jobs", "2"]) as run:
        wait_until((folder / "child").exists)
        family = psutil.Process(run.pid).children(recursive=True)
        run.terminate()
    assert run.returncode == 143 and len(family) >= 3 and all(has_ended(one.pid) for one in family)
    assert stored(folder) == 0 and not list(folder.glob("*-wal"))


@contextmanager
def local_cluster(workers, deaths_allowed=3):
    distributed, dask = pytest.importorskip("distributed"), pytest.importorskip("dask")
    options = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": None}
    with (
        dask.config.set({"distributed.scheduler.allowed-failures": deaths_allowed}),
        distributed.LocalCluster(n_workers=workers, threads_per_worker=1, **options) as cluster,
    ):
        yield cluster


@posix
def test_a_cluster_that_grows_from_one_worker_and_loses_it_gives_the_same_results(folder, undisturbed):
    def owners():
        return {int(file.name.removeprefix("ran-for-")) for file in folder.glob("ran-for-*")}

    (folder / "hold").touch()  # The first worker cannot finish the study before the second has had work.
    with local_cluster(workers=1) as cluster, ThreadPoolExecutor(1) as background:
        first = cluster.workers[0].pid
        run = background.submit(run_study, write_study(folder, STUDY), folder, cluster=cluster.scheduler_address)
        try:
            wait_until(owners)
            assert owners() == {first}
            cluster.scale(2)
            wait_until(lambda: len(owners()) == 2)
        finally:
            (folder / "hold").unlink()
        assert owners() == {first, cluster.workers[1].pid}
        family = psutil.Process(first).children(recursive=True)
        psutil.Process(first).kill()
        assert run.result() == 240
        wait_until(lambda: all(has_ended(one.pid) for one in family))
    assert os.getpid() not in owners()
    assert_same_results(folder, undisturbed)


@posix
def test_a_job_that_keeps_killing_its_dask_worker_is_the_only_crash(folder):
    text = "replicates = 2\n" + SCENARIO + methods("plug_ins:deadly")
    first = make_replicate(write_study(folder, text).scenarios[0], 1, 1).X[0, 0]
    study = write_study(folder, text + f"params = {{ on = {first}, spare = {os.getpid()} }}")
    with local_cluster(workers=1, deaths_allowed=0) as cluster:  # Dask at once blames the job that waits there too.
        assert run_study(study, folder, cluster=cluster.scheduler_address) == 2
        assert run_study(study, folder, cluster=cluster.scheduler_address) == 0
    results = read_results(folder)
    assert [(one.replicate, one.status) for one in results.failures] == [(1, "crashed")]
    assert [number for number, _ in results.fits("s", "deadly")] == [2]


def test_a_run_that_waits_for_a_worker_says_so_and_ends_with_its_scheduler(folder):
    said, study = [], write_study(folder, SCENARIO + methods("truth"))
    with ThreadPoolExecutor(1) as background:
        with local_cluster(workers=0) as cluster:
            run = background.submit(run_study, study, folder, cluster=cluster.scheduler_address, say=said.append)
            wait_until(lambda: len(cluster.scheduler.tasks) == study.replicates)
        with pytest.raises(UserError, match="scheduler has gone"):
            run.result()
    assert "no worker yet" in said[-1] and stored(folder) == 0


def test_code_that_cannot_be_loaded_stops_the_run_and_records_no_failure(folder):
    with pytest.raises(UserError, match="method 'absent': cannot load 'plug_ins:absent'"):
        run_study(write_study(folder, SCENARIO + methods("truth", "plug_ins:absent")), folder, jobs=1)
    assert stored(folder) == 0


def test_memory_does_not_grow_with_the_fits(tmp_path):
    study = write_study(tmp_path, SCENARIO + methods("truth"), "replicates=1500", 'metrics=["tpr"]')
    try:
        assert run_study(study, tmp_path, jobs=1, say=lambda message: tracemalloc.start()) == 1500
        assert 0 < tracemalloc.get_traced_memory()[1] < 500_000  # The outcomes alone take over 1.5 MB.
    finally:
        tracemalloc.stop()
    assert run_study(study, tmp_path) == 0


def test_the_clock_and_the_alarm_stop_while_numba_compiles():
    alarms = []
    before = time.process_time()
    with Stopwatch(alarms.append, 10) as watch:
        assert numba.njit(lambda x: x + 1)(1) == 2
    assert 0 < watch.seconds < (time.process_time() - before) / 2
    assert alarms[:2] == [10, None] and 9 < alarms[-2] < 10 and alarms[-1] is None
