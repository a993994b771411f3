import errno
import importlib.util
import subprocess
import sys
import threading
from pathlib import Path

import numba
import pytest
from filelock import FileLock
from threadpoolctl import ThreadpoolController, threadpool_limits

from sparsehazard.kernels import cache, threads

TINY = """
from sparsehazard.kernels.jit import leaf

@leaf
def twice(x):
    return 2 * x
"""


@pytest.fixture
def fresh(tmp_path, monkeypatch):
    """Gives the kernel as a new process would find it."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    (tmp_path / "tiny.py").write_text(TINY)

    def load():
        spec = importlib.util.spec_from_file_location("tiny", tmp_path / "tiny.py")
        module = importlib.util.module_from_spec(spec)
        monkeypatch.setitem(sys.modules, "tiny", module)
        spec.loader.exec_module(module)
        return module.twice

    return load


def compiles(kernel, x=21):
    assert kernel(x) == 2 * x
    return bool(kernel.stats.cache_misses)


@pytest.mark.parametrize(
    "damage", [lambda _: b"", lambda whole: whole[:500], lambda whole: whole[:900] + bytes(200) + whole[1100:]]
)
def test_a_damaged_entry_is_compiled_again_and_mended(fresh, tmp_path, damage):
    assert compiles(fresh()) and not compiles(fresh())
    [entry] = tmp_path.rglob("*.nbc")
    entry.write_bytes(damage(entry.read_bytes()))
    assert compiles(fresh()) and not compiles(fresh())


def test_an_entry_that_holds_other_code_is_not_run(fresh, tmp_path):
    assert compiles(fresh(), 21) and compiles(fresh(), 0.25)
    one, other = tmp_path.rglob("*.nbc")
    swapped = {one: other.read_bytes(), other: one.read_bytes()}
    for entry, content in swapped.items():
        entry.write_bytes(content)
    assert compiles(fresh(), 21) and compiles(fresh(), 0.25)


@pytest.mark.parametrize("refused", ["pathlib.Path.write_bytes", "os.makedirs"])
def test_a_full_quota_costs_only_a_compilation(fresh, tmp_path, monkeypatch, refused):
    def full(*arguments, **options):
        raise OSError(errno.EDQUOT, "Disk quota exceeded")

    with monkeypatch.context() as patch:
        patch.setattr(refused, full)
        assert compiles(fresh())
    assert not list(tmp_path.rglob("*.nbc"))


def test_a_process_waits_for_the_one_that_compiles_and_takes_its_code(fresh, tmp_path):
    script = """
import sys, tiny
from numba.core import event

class Pause(event.Listener):
    def on_start(self, _):
        print("compiling", flush=True)
        sys.stdin.readline()
    def on_end(self, _): ...

event.register("numba:compile", Pause())
tiny.twice(21)
"""
    kernel = fresh()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path, text=True, **pipes) as first:
        assert first.stdout.readline() == "compiling\n"
        threading.Timer(1, first.stdin.close).start()
        assert not compiles(kernel)


def test_a_compiler_that_never_finishes_holds_nobody_up_for_ever(fresh, tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "_PATIENCE", 0.1)
    assert compiles(fresh(), 0.25)
    [entry] = tmp_path.rglob("*.nbc")
    with FileLock(Path(entry).with_suffix("").with_suffix(".lock")):
        assert compiles(fresh(), 21)


def test_threads_are_used_and_limited_where_the_blas_is_apples(monkeypatch):
    def parts():
        found = []
        threads.in_parts(found.append, count=8, cost=10**9)
        return len(found)

    without_blas = ThreadpoolController().select(user_api="openmp")
    monkeypatch.setattr(threads, "_libraries", lambda: without_blas)
    monkeypatch.delenv("VECLIB_MAXIMUM_THREADS", raising=False)
    with threadpool_limits(1):
        assert parts() == 1
    with threadpool_limits(3, user_api="openmp"):
        assert parts() == 3
        monkeypatch.setenv("VECLIB_MAXIMUM_THREADS", "2")
        assert parts() == 2
