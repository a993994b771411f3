"""Writing results without harm: no foreign file is overwritten, and users' text stays text."""

import re
from pathlib import Path

import pandas as pd

from hazardbench.errors import UserError

_MANIFEST = ".hazardbench-files"
_FORMULA = re.compile(r"^(?=['=+\-@\t\r])")


class OutputFolder:
    """A folder that keeps a list of the files written here, and hands out no other file that exists."""

    def __init__(self, root: Path | str) -> None:
        self.root = Path(root)
        manifest = self.root / _MANIFEST
        lines = manifest.read_text(encoding="utf-8").splitlines() if manifest.is_file() else []
        self._ours = set(lines)
        self._claimed: set[str] = set()

    def claim(self, name: str) -> Path:
        """Return the path of `name`, such as "tables/a.csv", ready for writing.

        Claim a command's files before its long work, so that a refusal costs nothing.
        """
        path = self.root / name
        if name not in self._ours and (path.exists() or path.is_symlink()):
            raise UserError(f"{path} exists and hazardbench did not write it. Move it, or use another folder.")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            if name not in self._ours:
                with (self.root / _MANIFEST).open("a", encoding="utf-8") as manifest:
                    manifest.write(name + "\n")
        except OSError as error:
            raise UserError(f"Cannot write into {path.parent}: {error.strerror}.") from error
        self._ours.add(name)
        self._claimed.add(name)
        return path

    def write_text(self, name: str, text: str) -> None:
        self.claim(name).write_text(text, encoding="utf-8")

    def write_csv(self, name: str, frame: pd.DataFrame) -> None:
        spreadsheet_safe(frame).to_csv(self.claim(name), index=False, lineterminator="\n")

    def remove_stale(self, subfolder: str) -> None:
        """Delete what an earlier run wrote into `subfolder` and this one has not claimed."""
        present = {f"{subfolder}/{path.name}" for path in (self.root / subfolder).glob("*")}
        stale = (present & self._ours) - self._claimed
        for name in stale:
            (self.root / name).unlink()
        if stale:
            self._ours -= stale
            (self.root / _MANIFEST).write_text("\n".join(sorted(self._ours)) + "\n", encoding="utf-8")


def safe_name(text: str) -> str:
    """A file name's stem that is valid on every system and cannot leave its folder."""
    return re.sub(r"[^a-z0-9]+", "-", text.lower()).strip("-")[:80] or "unnamed"


def spreadsheet_safe(frame: pd.DataFrame) -> pd.DataFrame:
    """Put an apostrophe before each text that a spreadsheet would run as a formula."""

    def protect(cell: object) -> object:
        return _FORMULA.sub("'", cell) if isinstance(cell, str) else cell

    safe = frame.copy()
    for name in frame.select_dtypes(exclude=["number", "bool"]):
        changes = {cell: protect(cell) for cell in frame[name].dropna().unique() if protect(cell) != cell}
        if changes:
            safe[name] = frame[name].astype(object).replace(changes)
    return safe.rename(columns=protect)


def read_csv(path: Path) -> pd.DataFrame:
    """Read what `write_csv` wrote, all as text, so that a name such as "1" or "NA" stays a name."""
    return pd.read_csv(path, dtype=str, keep_default_na=False).replace("^'", "", regex=True)
