"""Functions that run as a program of their own: R functions, and glmstar, whose licence asks for it.

Values cross as files, one each, so that no user's text is ever parsed as code. The program is given a folder. It
reads `in/NAME.KIND` and `params/NAME.KIND`. The kinds are `f8` (doubles, a matrix by rows), `flag` (doubles that stand
for truth values) and `txt` (one string a line). It writes `out/ROW/PART.f8`, with the names in `rows.txt` and
`out/ROW/extras.txt`, or else `error.txt`. Without `in` it only lists its `arguments.txt`. R adds `warnings.txt`, and in
`loaded.txt` the digest and name of each file that it ran.
"""

import re
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, cached_property
from inspect import Parameter, Signature
from pathlib import Path
from typing import Any

import numpy as np

from hazardbench import plugins
from hazardbench.errors import UserError
from hazardbench.keys import flatten

PROGRAMS = Path(__file__).with_name("programs")
_OFFERED = ("X", "time", "event", "X_test", "folds", "random_state", "groups", "blocks", "unpenalized")
_IF_NAMED = ("strata", "entry", "weight", "offset", "eligible", "n_candidates", "support")
_echoes = ContextVar("echoes", default=False)
_NOT_CONVERGED = re.compile(r"converge|out of iterations|may be infinite", re.IGNORECASE)


class Program(plugins.Scope):
    """A function in an R file, or a Python script, as a Python function."""

    def __init__(self, file: Path, function: str, folder: Path) -> None:
        super().__init__(folder)
        self.file, self.function = file, function
        self.sources = [Path(__file__), PROGRAMS / "bridge.R", file]

    @cached_property
    def _text(self) -> bytes:
        """Read once, so that an edit during a run changes nothing."""
        if not self.file.is_file():
            raise UserError(f"there is no file {self.file}")
        return self.file.read_bytes()

    @cached_property
    def __signature__(self) -> Signature:
        with self._run(None, {}) as folder:
            named = _lines(folder / "arguments.txt")
        needed = {"folds"} - set(named)  # Whether it takes them says whether it tunes.
        names = [*(name for name in _OFFERED if name not in needed), *(name for name in _IF_NAMED if name in named)]
        arguments = [Parameter(name, Parameter.KEYWORD_ONLY, default=None) for name in names]
        return Signature([*arguments, Parameter("params", Parameter.VAR_KEYWORD)])

    def __call__(self, **given: Any) -> dict[str, dict[str, Any]]:
        values = {name: given.pop(name, None) for name in (*_OFFERED, *_IF_NAMED)}
        for name in ("folds", "unpenalized", "support"):  # Positions count from 1 on the other side.
            values[name] = None if values[name] is None else np.add(values[name], 1)
        for name in ("groups", "blocks"):
            if members := values[name]:
                values[name] = np.concatenate(list(members.values())) + 1
                values[f"{name}_of"] = np.repeat(list(members), [len(columns) for columns in members.values()])
        with self._run(values, given) as folder:
            doubts = [line for line in _lines(folder / "warnings.txt") if _NOT_CONVERGED.search(line)]
            said = {"converged": False, "warning": doubts[0]} if doubts else {}
            rows = enumerate(_lines(folder / "rows.txt"), 1)
            return {row: said | _read(folder / "out" / str(number)) for number, row in rows}

    @contextmanager
    def _run(self, values: dict[str, Any] | None, params: dict[str, Any]) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(prefix="hazardbench-") as name:
            folder = Path(name)
            (source := folder / f"source{self.file.suffix}").write_bytes(self._text)
            if values is not None:
                _write(folder / "in", values)
                _write(folder / "params", dict(flatten(params)))  # TOML reads the name z.cut as a table.
            command = [*self._interpreter(), source, self.function, folder]
            status, said = _call(command, self.file.parent)
            # On a full disk R only warns, and cuts its answer short. This write raises the true cause.
            (folder / "room").write_bytes(bytes(2**16))
            self._note_loaded(_lines(folder / "loaded.txt"))
            if error := _lines(folder / "error.txt"):
                raise UserError(f"{self.file.name}: {' '.join(error).strip()}")
            if status:
                raise RuntimeError(f"{self.file.name} ended with status {status}: {said}")
            yield folder

    def _interpreter(self) -> list[str | Path]:
        if self.file.suffix == ".py":
            return [sys.executable]
        if not (rscript := shutil.which("Rscript")):
            raise UserError("it needs R, and Rscript is not on the PATH")
        return [rscript, PROGRAMS / "bridge.R"]

    def _note_loaded(self, lines: list[str]) -> None:
        for state, _, file in (line.partition(" ") for line in lines):
            name = plugins.relative(self.file.parent / file, self.folder)
            if self.loaded.setdefault(name, state) != state:
                raise plugins.CodeChanged(f"{name} was changed during the run. Run again: finished fits are kept.")


def is_r(reference: str) -> bool:
    return reference.rpartition(":")[0].lower().endswith(".r")


@cache
def load(reference: str, folder: Path) -> tuple[Any, plugins.Scope]:
    """A user's function in Python or R that draws data, and its scope."""
    if not is_r(reference):
        return plugins.load(reference, folder), plugins.scope(reference, folder)
    file, _, function = reference.rpartition(":")
    program = Program(folder.absolute() / file, function, folder)
    return program, program


def code_digest(reference: str, folder: Path) -> str:
    return (
        plugins.state(reference.rpartition(":")[0], folder)
        if is_r(reference)
        else plugins.code_digest(reference, folder)
    )


@contextmanager
def echoing() -> Iterator[None]:
    """Let programs print to the terminal. R then also shows the calls that led to an error."""
    earlier = _echoes.set(True)
    try:
        yield
    finally:
        _echoes.reset(earlier)


def _call(command: list[str | Path], folder: Path) -> tuple[int, str]:
    """A program's exit status and its last words on standard error. The rest takes neither memory nor disk."""
    if _echoes.get():
        return subprocess.run(command, cwd=folder, check=False).returncode, "see above"
    process: Any = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    tail = b""

    def listen() -> None:
        nonlocal tail
        with process.stderr:
            while chunk := process.stderr.read1():
                tail = (tail + chunk)[-500:]

    listener = threading.Thread(target=listen, daemon=True)
    listener.start()
    try:
        status = process.wait()
    finally:
        process.kill()
    if status:
        listener.join(timeout=2)  # A process that it left behind may keep the pipe open.
    return status, " ".join(tail.decode(errors="replace").split())


def _lines(file: Path) -> list[str]:
    return file.read_text("utf-8", errors="replace").splitlines() if file.is_file() else []


def _write(folder: Path, values: dict[str, Any]) -> None:
    folder.mkdir()
    for name, value in values.items():
        if value is None:
            continue
        array = np.asarray(value)
        if not re.fullmatch(r"\w[\w.]*", name) or array.dtype.kind not in "biufU":
            raise UserError(f"the parameter {name!r} must be a plain name for numbers, strings or booleans")
        if array.dtype.kind == "U":
            (folder / f"{name}.txt").write_text("".join(f"{line}\n" for line in array.flat), encoding="utf-8")
        else:
            file = folder / f"{name}.{'flag' if array.dtype == bool else 'f8'}"
            file.write_bytes(np.ascontiguousarray(array, float).data)  # `tofile` would hide that a disk is full.


def _read(folder: Path) -> dict[str, Any]:
    """The program times itself, as the extra `seconds`, so that its start does not count."""
    extras = dict(zip(_lines(folder / "extras.txt"), np.fromfile(folder / "extras.f8"), strict=True))
    parts: dict[str, Any] = {file.stem: np.fromfile(file) for file in folder.glob("*.f8")} | {"extras": extras}
    if "interval" in parts and parts["interval"].size % 2 == 0:
        parts["interval"] = parts["interval"].reshape(-1, 2)
    if "sets" in parts:  # A NaN ends each.
        ends = np.flatnonzero(np.isnan(parts["sets"])) + 1
        parts["sets"] = [members[:-1] - 1 for members in np.split(parts["sets"], ends)[:-1]]
    return parts
