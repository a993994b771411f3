import errno
import shutil
import socket
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from hazardbench.errors import UserError
from hazardbench.records import Fit
from hazardbench.store import database, locked, read_results
from hazardbench.store.database import Record, open_store
from hazardbench.store.packing import pack, unpack

FORMAT_1 = Path(__file__).parents[1] / "fixtures" / "results-format-1.db"


@pytest.fixture
def folder(tmp_path):
    shutil.copy(FORMAT_1, tmp_path / "results.sqlite")
    return tmp_path


def test_a_wide_sparse_fit_is_stored_small_and_whole():
    coef = np.zeros(500_000)
    coef[[3, 499_999]] = np.pi, -1e-300
    survival = np.array([[1, 0, 0], [0.5, 0, 0]])
    fit = Fit(coef, coef != 0, np.where(coef, 0.9, 1e-6), np.array([1 / 3]), survival=survival, extras={"k": 2.0})
    blob = pack({"row": [fit]})
    [back] = unpack(blob)["row"]
    assert len(blob) < 500
    assert np.array_equal(back.coef, coef) and back.selected.dtype == bool and back.selected.sum() == 2
    np.testing.assert_allclose(back.inclusion, fit.inclusion, atol=1e-4)
    assert np.array_equal(back.survival, survival)
    assert (back.risk[0], back.train_risk, back.extras) == (1 / 3, None, {"k": 2.0})


def test_format_1_opens(folder):
    results = read_results(folder)
    assert results.study.scenarios[0].covariates.rho == 0.5
    assert list(results.table) == ["scenario", "replicate", "method", "metric", "value", "status"]
    assert list(results.table.query("method == 'truth' and metric == 'tpr'")["value"]) == [1, 1]
    assert [list(fits[0].coef) for _, fits in results.fits("s", "truth")] == [[1, 0, 0, 0, -1, 0, 0, 0]] * 2
    assert [number for number, _ in results.fits("s", "lasso.1se")] == [1, 2]
    failed = results.table.query("status == 'error'")
    assert list(failed["method"]) == ["broken.min", "broken.1se"] * 2
    assert [failure.method for failure in results.failures] == ["broken"] * 2


def test_a_newer_format_is_refused(folder):
    with closing(sqlite3.connect(folder / "results.sqlite")) as link:
        link.execute("PRAGMA user_version = 3")
    with pytest.raises(UserError, match="has format 3"):
        read_results(folder)


@pytest.mark.parametrize("is_database", [True, False])
def test_a_foreign_file_is_left_as_it_is(tmp_path, is_database):
    path = tmp_path / "results.sqlite"
    if is_database:
        with closing(sqlite3.connect(path)) as link:
            link.execute("CREATE TABLE patients (name)")
    else:
        path.write_text("my notes")
    before = path.read_bytes()
    with pytest.raises(UserError, match="Move it"), open_store(tmp_path, write=True):
        pass
    assert path.read_bytes() == before


def records(count):
    return [Record("s", "m", number, "ok", "", 1.0, False, "") for number in range(1, count + 1)]


@pytest.mark.parametrize(("kind", "has_log"), [("ext4", True), ("nfs4", False), ("lustre", False), ("unheard", False)])
def test_only_a_local_disk_gets_a_write_ahead_log(tmp_path, monkeypatch, kind, has_log):
    mounts = {tmp_path.anchor: "xfs", str(tmp_path.resolve().parent): kind, f"{tmp_path}-beside": "tmpfs"}
    listed = [SimpleNamespace(mountpoint=point, fstype=fstype, opts="rw") for point, fstype in mounts.items()]
    monkeypatch.setattr("psutil.disk_partitions", lambda all: listed)
    with open_store(tmp_path, write=True) as writer, open_store(tmp_path) as reader:
        writer.save(*records(450))
        assert (tmp_path / "results.sqlite-wal").exists() == has_log
        rows = reader.rows("replicate", "s", "m", 449)
        assert next(rows) == (1,)
        writer.save(*records(1))  # A report that is being written does not hold up the run.
        assert [number for (number,) in rows] == list(range(2, 450))


def test_without_system_locks_a_live_run_keeps_others_out_and_a_dead_one_does_not(tmp_path, monkeypatch):
    def unsupported(*arguments):
        raise OSError(errno.ENOSYS, "Function not implemented")

    def resume():
        with locked(tmp_path), open_store(tmp_path, write=True) as store:
            store.save(*records(2))

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", unsupported)
    monkeypatch.setattr(database, "_LEASE", 2.0)
    with locked(tmp_path), locked(tmp_path), ThreadPoolExecutor(1) as other:
        [lease] = tmp_path.iterdir()
        claim = lease.read_text()
        with pytest.raises(UserError, match="Another run"):
            other.submit(resume).result()

    # What a run leaves that was killed on another machine, in the middle of a write.
    assert socket.gethostname() in claim
    lease.write_text(claim.replace(socket.gethostname(), "another-node"))
    (tmp_path / "results.sqlite.lock").mkdir()
    resume()
    with open_store(tmp_path) as store:
        assert list(store.rows("replicate", "s", "m", 9)) == [(1,), (2,)]
