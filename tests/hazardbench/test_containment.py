"""Users' code that hangs, leaks or leaves processes behind, and a machine that fails under it."""

import errno
import shutil
import subprocess
import sys
import tracemalloc
from pathlib import Path

import pytest

from hazardbench.bridge import Program
from hazardbench.errors import UserError
from hazardbench.runner import keeper, run_study
from hazardbench.scenarios import make_replicate
from hazardbench.store import read_results
from small_studies import SCENARIO, has_ended, methods, room_for, wait_until, write_study

PLUG_INS = """
import errno, os, pathlib, time
import numpy as np

HERE = pathlib.Path(__file__).parent
leaked = []

def broken(what, X):
    return (HERE / what).exists() and (HERE / what).read_text() == repr(X[0, 0])

def make(rows, rng):
    X = rng.normal(size=(rows, 3))
    if broken("generator-hangs", X):
        time.sleep(600)
    return {"X": X, "time": rng.exponential(size=rows), "event": np.ones(rows)}

def counted(X):
    with (HERE / "calls").open("a") as calls:
        calls.write(".")
    return {"coef": X[0]}

def first(replicate, fits):
    if broken("metric-hangs", replicate.X):
        time.sleep(600)
    if broken("metric-crashes", replicate.X):
        os.kill(os.getpid(), 9)
    return fits[0].coef[0]

def leaky(X, full_on):
    if X[0, 0] == full_on:
        try:
            raise OSError(errno.EDQUOT, "Disk quota exceeded")
        except OSError as error:
            raise RuntimeError("cannot save") from error
    leaked.append(np.ones(100_000_000 // 8))
    return {"coef": X[0], "extras": {"leaks": len(leaked)}}
"""


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "plug_ins.py").write_text(PLUG_INS)
    return tmp_path


def test_a_generator_or_metric_that_never_returns_is_a_failure_and_costs_no_finished_fit(folder):
    text = """
        replicates = 4
        time_limit = 3
        metrics = ["plug_ins:first"]
        [[scenario]]
        name = "g"
        generator = "plug_ins:make"
        n = 20
    """ + methods("plug_ins:counted")
    study = write_study(folder, text)
    for number, fault in enumerate(["generator-hangs", "metric-hangs", "metric-crashes"], 2):
        (folder / fault).write_text(repr(make_replicate(study.scenarios[0], 1, number, folder).X[0, 0]))
    run_study(study, folder, jobs=1)

    results = read_results(folder)
    assert [(one.replicate, one.status, one.message) for one in results.failures] == [
        (2, "timeout", "The drawing of the data passed its limit of 3 s."),
        (3, "timeout", "The scoring of the fit passed its limit of 3 s."),
        (4, "crashed", "The worker's process ended during the scoring of the fit: Killed."),
    ]
    assert [number for number, _ in results.fits("g", "counted")] == [1, 3, 4]
    assert (folder / "calls").read_text() == "..."

    for fault in ("generator-hangs", "metric-hangs"):
        (folder / fault).unlink()
    assert run_study(write_study(folder, text, "time_limit=60"), folder, jobs=1) == 2
    assert [one.replicate for one in read_results(folder).failures] == [4]
    assert (folder / "calls").read_text() == "...."


def test_a_leak_is_bounded_and_a_full_quota_is_no_methods_failure(folder):
    text = "replicates = 10\n" + SCENARIO + methods("plug_ins:leaky")
    last = make_replicate(write_study(folder, text).scenarios[0], 1, 10).X[0, 0]
    with pytest.raises(UserError, match=r"Disk quota exceeded\. Finished fits are kept"):
        run_study(write_study(folder, text + f"params = {{ full_on = {last} }}"), folder, jobs=1)
    results = read_results(folder)
    leaks = results.table.query("metric == 'leaks'")["value"]
    assert results.failures == [] and len(leaks) == 9 and 5 <= leaks.max() <= 7


FAMILY = """
import os, sys, tempfile, time

def sleeper(orphan, own_session):
    if os.fork() == 0:
        if own_session:
            os.setsid()
        if orphan and os.fork():
            os._exit(0)
        os.write(1, f"{os.getpid()}\\n".encode())
        time.sleep(600)

print(tempfile.mkstemp()[1], flush=True)
sleeper(False, False), sleeper(True, False), sleeper(True, True)
if sys.stdin.readline() == "crash\\n":
    os._exit(3)
print(os.getpid(), flush=True)
sum(range(10**15))  # holds the interpreter's lock
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux hands orphans to their ancestor")
@pytest.mark.parametrize("end", ["crash", "owner killed", "keeper told"])
def test_nothing_outlives_a_sandbox(end):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "start_new_session": True}
    with subprocess.Popen([sys.executable, "-c", "input()"], **pipes) as owner:
        command = [sys.executable, "-P", keeper.__file__, str(owner.pid), sys.executable, "-c", FAMILY]
        with subprocess.Popen(command, **pipes) as kept:
            scratch = Path(kept.stdout.readline().strip())
            family = [int(kept.stdout.readline()) for _ in range(3)]
            assert scratch.exists() and not any(map(has_ended, family))
            print(end, file=kept.stdin, flush=True)
            if end != "crash":
                family.append(int(kept.stdout.readline()))
                (owner if end == "owner killed" else kept).terminate()
            wait_until(lambda: kept.poll() is not None)
        owner.kill()
    assert kept.returncode == (3 if end == "crash" else 137)
    assert all(map(has_ended, family)) and not scratch.parent.exists()


@pytest.mark.skipif(not shutil.which("Rscript"), reason="Rscript is not on the PATH")
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_what_r_prints_takes_neither_memory_nor_disk(tmp_path):
    (tmp_path / "loud.R").write_text("""
        loud <- function(X) {
          line <- strrep("x", 1e6)
          for (i in 1:20) { cat(line); cat(line, file = stderr()) }
          message("\\nlast words, after bytes on disk: ", sum(file.size(sprintf("/proc/%d/fd/%d", Sys.getpid(), 1:2))))
          quit(status = 7)
        }""")
    tracemalloc.start()
    try:
        with pytest.raises(RuntimeError, match=r"status 7: x+ last words, after bytes on disk: 0$"):
            Program(tmp_path / "loud.R", "loud", tmp_path)(X=[[1.0]], time=[1.0], random_state=1)
        assert tracemalloc.get_traced_memory()[1] < 2_000_000
    finally:
        tracemalloc.stop()


@pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX limits")
@pytest.mark.parametrize("columns", [1, 10_000])
def test_a_disk_that_fills_under_a_program_raises_its_true_cause(tmp_path, columns):
    (tmp_path / "silent.py").write_text("")  # Like R, it leaves no answer and no error.
    with pytest.raises(OSError) as raised, room_for(5000):
        Program(tmp_path / "silent.py", "", tmp_path)(X=[[1.0] * columns], time=[1.0])
    assert raised.value.errno == errno.EFBIG
