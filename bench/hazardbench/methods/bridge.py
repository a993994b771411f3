"""Methods that run as a program of their own: R functions, and glmstar, whose licence asks for it.

Values cross as files, one each, so that no user's text is ever parsed as code. The program is given a folder.
It reads `in/NAME.KIND` and `params/NAME.KIND`, and writes `out/ROW/PART.f8`, with the rows' names in
`out/rows.txt`, or else its error in `error.txt`. The kinds are `f8` (doubles, a matrix by rows), `flag` (doubles
that stand for truth values) and `txt` (one string a line).
"""

import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from hazardbench.errors import UserError
from hazardbench.records import Floats, Groups, Indices

PROGRAMS = Path(__file__).with_name("programs")


@dataclass(frozen=True)
class Program:
    """A function in an R file, or a Python script."""

    file: Path
    function: str

    def command(self) -> list[str]:
        if not self.file.is_file():
            raise UserError(f"there is no file {self.file}")
        if self.file.suffix == ".py":
            return [sys.executable, str(self.file)]
        if not (rscript := shutil.which("Rscript")):
            raise UserError("it needs R, and Rscript is not on the PATH")
        return [rscript, str(PROGRAMS / "bridge.R"), str(self.file), self.function]

    def sources(self) -> Iterator[Path]:
        """The files that it runs, with those that R code reads by `source("...")`."""
        files = [Path(__file__), PROGRAMS / "bridge.R", self.file]
        for file in filter(Path.is_file, files):
            yield file
            named = re.findall(r"""\bsource\(\s*["']([^"']+)""", file.read_text("utf-8", errors="replace"))
            files += sorted({self.file.parent / name for name in named} - set(files))

    def __call__(
        self,
        X: Floats,
        time: Floats,
        event: Any,
        X_test: Floats,
        folds: Indices,
        random_state: int,
        groups: Groups | None = None,
        unpenalized: Indices | None = None,
        **params: Any,
    ) -> dict[str, dict[str, Any]]:
        # Positions count from 1 on the other side.
        values = {"X": X, "time": time, "event": event, "X_test": X_test, "random_state": random_state}
        values |= {"folds": folds + 1, "unpenalized": None if unpenalized is None else unpenalized + 1}
        if groups:
            values["groups"] = np.concatenate(list(groups.values())) + 1
            values["group_of"] = np.repeat(list(groups), [len(columns) for columns in groups.values()])
        with tempfile.TemporaryDirectory(prefix="hazardbench-") as folder:
            _write(Path(folder, "in"), values)
            _write(Path(folder, "params"), params)
            done = subprocess.run(
                [*self.command(), folder], cwd=self.file.parent, capture_output=True, text=True, errors="replace"
            )
            if (error := Path(folder, "error.txt")).is_file():
                raise UserError(f"{self.file.name}: {error.read_text('utf-8', errors='replace').strip()}")
            if done.returncode:
                said = " ".join(done.stderr.strip().splitlines()[-4:])
                raise RuntimeError(f"{self.file.name} ended with status {done.returncode}: {said}")
            rows = Path(folder, "out", "rows.txt").read_text(encoding="utf-8").splitlines()
            return {row: _read(Path(folder, "out", str(number))) for number, row in enumerate(rows, 1)}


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
            array.astype(float, copy=False).tofile(folder / f"{name}.{'flag' if array.dtype == bool else 'f8'}")


def _read(folder: Path) -> dict[str, Any]:
    parts: dict[str, Any] = {file.stem: np.fromfile(file) for file in folder.iterdir()}
    seconds = parts.pop("seconds")[0]  # The program times itself, so that its start does not count.
    return parts | {"extras": {"seconds": seconds}}
