"""The results file: one SQLite row for each fit of a method to a replicate, found by content, not name."""

import json
import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from filelock import BaseFileLock, FileLock, SoftFileLease, Timeout

from hazardbench.errors import UserError
from hazardbench.store import filesystem
from hazardbench.study import Study

FILE = "results.sqlite"
FORMAT = 2
_APPLICATION = int.from_bytes(b"hzrd")
_LEASE = 20.0
"""Where the system has no locks, the seconds after which a lock that is no longer renewed is taken over."""
_PAGE = 200
_SCHEMA = f"""
BEGIN;
PRAGMA application_id = {_APPLICATION};
PRAGMA user_version = 1;
CREATE TABLE contents (id INTEGER PRIMARY KEY CHECK (id = 1), json TEXT NOT NULL);
CREATE TABLE fits (
    scenario TEXT, method TEXT, replicate INTEGER, status TEXT, message TEXT, time_limit REAL,
    curves INTEGER, metrics TEXT, scores TEXT, fits BLOB,
    PRIMARY KEY (scenario, method, replicate)
);
COMMIT;
"""
_TO_FORMAT_2 = """
BEGIN;
ALTER TABLE fits ADD COLUMN data TEXT DEFAULT '';
ALTER TABLE fits ADD COLUMN loaded TEXT DEFAULT '{}';
ALTER TABLE fits ADD COLUMN splits TEXT DEFAULT '{}';
ALTER TABLE fits RENAME COLUMN curves TO wanted;
UPDATE fits SET wanted = CASE WHEN wanted THEN 'curves' ELSE '' END;
PRAGMA user_version = 2;
COMMIT;
"""

OK, NOT_CONVERGED, ERROR, CRASHED, TIMEOUT = "ok", "not-converged", "error", "crashed", "timeout"
Scores = dict[str, tuple[str, dict[str, float]]]
"""Each row's status and metrics, by its suffix."""


@dataclass(frozen=True)
class Record:
    """A line of the table `fits`. `scenario`, `method` and `metrics` are keys."""

    scenario: str
    method: str
    replicate: int
    status: str
    message: str
    time_limit: float
    wanted: str
    """The parts on request that the fits were asked for."""
    metrics: str
    scores: Scores = field(default_factory=dict)
    fits: bytes | None = None
    data: str = ""
    """The fingerprint of the replicate that was fitted."""
    loaded: dict[str, str] = field(default_factory=dict)
    """The state of each file of users' code that the fit ran."""
    splits: dict[str, list[dict[str, float]]] = field(default_factory=dict)
    """For a cohort, each row's metrics in each split alone."""


_AS_JSON = ("scores", "loaded", "splits")
_INSERT = f"INSERT OR REPLACE INTO fits VALUES ({', '.join(f':{column.name}' for column in fields(Record))})"


@dataclass(frozen=True)
class Contents:
    """What the last run asked for, and so which stored rows are current. The others are kept for later."""

    study: Study
    scenario_keys: dict[str, str]
    method_keys: dict[str, str]
    metrics_key: str
    cells: list[tuple[str, str]]
    """The names of each scenario and method that go together."""
    suffixes: dict[str, list[str]]
    """Each method's rows, as far as they are known before it has run."""
    versions: dict[str, str]


class Store:
    """An open results file. Each write is a transaction of its own, and any thread may make it."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self._turn = threading.Lock()

    def save(self, *records: Record) -> None:
        rows = [vars(one) | {name: json.dumps(getattr(one, name)) for name in _AS_JSON} for one in records]
        with self._turn, self._connection:
            self._connection.execute("BEGIN IMMEDIATE")
            self._connection.executemany(_INSERT, rows)

    def load(self, scenario: str, method: str, replicate: int) -> Record:
        query = "SELECT * FROM fits WHERE scenario = ? AND method = ? AND replicate = ?"
        with self._turn:
            *plain, scores, fits, data, loaded, _ = next(self._connection.execute(query, (scenario, method, replicate)))
        return Record(*plain, json.loads(scores), fits, data, json.loads(loaded))  # type: ignore[call-arg]

    def drop_stale(self, scenario: str, method: str, is_stale: Callable[[dict[str, str]], object]) -> None:
        """Delete the fits whose loaded code `is_stale`."""
        for loaded in self._loaded(scenario, method):
            if is_stale(json.loads(loaded)):
                query = "DELETE FROM fits WHERE scenario = ? AND method = ? AND loaded = ?"
                self._one(query, (scenario, method, loaded))

    def has_stale(self, scenario: str, method: str, is_stale: Callable[[dict[str, str]], object]) -> bool:
        return any(is_stale(json.loads(loaded)) for loaded in self._loaded(scenario, method))

    def _loaded(self, scenario: str, method: str) -> list[str]:
        query = "SELECT DISTINCT loaded FROM fits WHERE scenario = ? AND method = ?"
        return [loaded for (loaded,) in self._connection.execute(query, (scenario, method)).fetchall()]

    def rows(self, columns: str, scenario: str, method: str, replicates: int) -> Iterator[Any]:
        """They are read a page at a time, since without a write-ahead log a reader keeps the writer out."""
        where = "scenario = ? AND method = ? AND replicate > ? AND replicate <= ?"
        query = f"SELECT {columns} FROM fits WHERE {where} ORDER BY replicate"
        for start in range(0, replicates, _PAGE):
            page = start, min(start + _PAGE, replicates)
            yield from self._connection.execute(query, (scenario, method, *page)).fetchall()

    def set_contents(self, contents: Contents) -> None:
        study = contents.study.model_dump(mode="json", by_alias=True, exclude_unset=True)
        self._one(
            "INSERT OR REPLACE INTO contents VALUES (1, ?)",
            [json.dumps(vars(contents) | {"study": study, "format": FORMAT})],
        )

    def contents(self) -> Contents:
        if not (text := self._one("SELECT json FROM contents", ())):
            raise UserError("No study has been run into this folder yet.")
        parts = json.loads(text)
        if parts.pop("format", 1) == 1:
            _from_format_1(parts["study"])
        parts["study"] = Study.model_validate_json(json.dumps(parts["study"]))
        parts["cells"] = list(map(tuple, parts["cells"]))
        return Contents(**parts)

    @property
    def format(self) -> int:
        return self._one("PRAGMA user_version", ())

    def drop_log(self) -> None:
        """Without its write-ahead log the file opens from a read-only folder, and over a network."""
        with self._turn, suppress(sqlite3.OperationalError):  # A reader, or a full disk, may prevent it.
            self._connection.executescript("PRAGMA busy_timeout = 0; PRAGMA journal_mode = DELETE")

    def close(self) -> None:
        with self._turn:  # After Ctrl-C, a worker's thread may be in the middle of a write.
            self._connection.close()

    def _one(self, query: str, values: Any) -> Any:
        with self._turn:
            return next(self._connection.execute(query, values), [None])[0]


def _from_format_1(study: dict[str, Any]) -> None:
    """Say what was the rule then, so that a report draws the data that were fitted."""
    study["narrowed"] = True
    for scenario in study["scenario"]:
        scenario["share_draws"] = False
        if "effects" in scenario:
            scenario["truth"] = "nominal"


@contextmanager
def locked(directory: Path) -> Iterator[None]:
    """Keep other runs out of a folder. The lock is lifted however its process ends."""
    directory.mkdir(parents=True, exist_ok=True)
    lock = _lock(directory, "")
    try:
        held = lock.acquire(timeout=1.5 * _LEASE if isinstance(lock, SoftFileLease) else 0)
    except Timeout:
        raise UserError(f"Another run is writing into {directory}. Wait for it, or use another folder.") from None
    with held:
        yield


def report_lock(directory: Path) -> BaseFileLock:
    """Reports of one folder take turns, and a run keeps none of them out."""
    return _lock(_existing(directory).parent, "-report")


def _lock(directory: Path, purpose: str) -> BaseFileLock:
    directory = directory.resolve()
    if filesystem.has_locks(directory):
        return FileLock(directory / f".hazardbench-lock{purpose}", is_singleton=True)
    # filelock's own fallback would honour for ever the lock of a run that died on another machine.
    return SoftFileLease(directory / f".hazardbench-lease{purpose}", lease_duration=_LEASE, is_singleton=True)


def _existing(directory: Path) -> Path:
    if not (directory / FILE).is_file():
        raise UserError(f"{directory} holds no results: there is no {FILE} in it.")
    return directory / FILE


@contextmanager
def open_store(directory: Path, write: bool = False) -> Iterator[Store]:
    path = directory / FILE if write else _existing(directory)
    try:
        link = _connect(path, write)
        with closing(Store(link)) as store:
            _check_format(link, path, write)
            if write and filesystem.is_local(directory) and filesystem.has_locks(directory):
                link.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")
            elif write:  # The log's index is shared memory, which SQLite does not support on a network.
                link.executescript("PRAGMA journal_mode = DELETE")
            try:
                yield store
            finally:
                if write:
                    store.drop_log()
    except sqlite3.OperationalError as error:
        advice = " Finished fits are kept. Free some space if the disk is full, and run again." * write
        raise UserError(f"Cannot use {path}: {error}.{advice}") from error
    except sqlite3.DatabaseError as error:
        raise UserError(f"Cannot use {path}: {error}. Move it, or use another folder.") from error


def _connect(path: Path, write: bool) -> sqlite3.Connection:
    address = str(path.absolute())
    if not filesystem.has_locks(path.parent):
        # SQLite then locks by making a folder, which a killed run leaves behind. A writer has the run's lock.
        address = f"{path.absolute().as_uri()}?vfs=unix-dotfile"
        if write:
            with suppress(FileNotFoundError):
                Path(f"{path}.lock").rmdir()
    return sqlite3.connect(address, uri=True, isolation_level=None, check_same_thread=False, timeout=30)


def _check_format(link: sqlite3.Connection, path: Path, write: bool) -> None:
    if write and not link.execute("SELECT 1 FROM sqlite_master").fetchall():
        link.executescript(_SCHEMA)
    application, version = link.execute("SELECT * FROM pragma_application_id, pragma_user_version").fetchall()[0]
    if application != _APPLICATION:
        raise UserError(f"{path} is not a results file of hazardbench. Move it, or use another folder.")
    if version > FORMAT:
        raise UserError(f"{path} has format {version}, and this release reads up to {FORMAT}. Upgrade hazardbench.")
    if write and version == 1:
        link.executescript(_TO_FORMAT_2)
