"""Writing results without harm: no foreign file is overwritten, none is left half written, and text stays text."""

import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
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
        self._drafts: dict[str, Path] | None = None
        self._removed: set[str] = set()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """What is written and removed inside takes effect at the end, and not at all after an error.

        A transaction inside another is part of it.
        """
        if self._drafts is not None:
            yield
            return
        drafts: dict[str, Path] = {}
        self._drafts = drafts
        try:
            yield
            self._commit(drafts)
        except OSError as error:
            raise UserError(f"Cannot write into {self.root}: {error.strerror or error}.") from error
        finally:
            self._drafts, self._removed = None, set()
            for draft in drafts.values():
                draft.unlink(missing_ok=True)

    def claim(self, name: str) -> Path:
        """Return the path of `name`, such as "tables/a.csv", ready for writing. In a transaction it is a draft's.

        Claim a command's files before its long work, so that a refusal costs nothing.
        """
        path = self.root / name
        if name not in self._ours and (path.exists() or path.is_symlink()):
            raise UserError(f"{path} exists and hazardbench did not write it. Move it, or use another folder.")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            if name not in self._ours:
                with (self.root / _MANIFEST).open("a", encoding="utf-8") as manifest:
                    manifest.write(f"\n{name}\n")  # A full disk may have cut the last line short.
        except OSError as error:
            raise UserError(f"Cannot write into {path.parent}: {error.strerror}.") from error
        self._ours.add(name)
        self._claimed.add(name)
        self._removed.discard(name)
        return path if self._drafts is None else self._drafts.setdefault(name, _draft_of(path))

    def write_text(self, name: str, text: str) -> None:
        with self.transaction():
            self.claim(name).write_text(text, encoding="utf-8")

    def write_csv(self, name: str, frame: pd.DataFrame) -> None:
        with self.transaction():
            spreadsheet_safe(frame).to_csv(self.claim(name), index=False, lineterminator="\n")

    def remove(self, name: str) -> None:
        """Delete a file, if it was written here."""
        with self.transaction():
            self._removed |= {name} & self._ours

    def remove_stale(self, subfolder: str) -> None:
        """Delete what an earlier run wrote into `subfolder` and this one has not claimed."""
        present = {f"{subfolder}/{path.name}" for path in (self.root / subfolder).glob("*")}
        with self.transaction():
            for name in present - self._claimed:
                self.remove(name)

    def _commit(self, drafts: dict[str, Path]) -> None:
        """All that needs room comes before the first file is replaced."""
        if self._removed:
            drafts[_MANIFEST] = _draft_of(self.root / _MANIFEST)
            drafts[_MANIFEST].write_text("\n".join(sorted(self._ours - self._removed)) + "\n", encoding="utf-8")
        for name in self._removed:
            (self.root / name).unlink(missing_ok=True)
        for name, draft in drafts.items():
            if name not in self._removed and draft.exists():
                with suppress(OSError):  # A file that its owner made private stays so.
                    shutil.copymode(self.root / name, draft)
                draft.replace(self.root / name)
        self._ours -= self._removed


def _draft_of(path: Path) -> Path:
    """It lies beside the file, so that a rename replaces that, and has its suffix, which tells a writer the format."""
    return path.with_name(f".draft-{uuid.uuid4().hex[:8]}-{path.name}")


def safe_name(text: str) -> str:
    """A file name's stem that is valid on every system and cannot leave its folder."""
    return re.sub(r"[^a-z0-9]+", "-", text.lower()).strip("-")[:80] or "unnamed"


def spreadsheet_safe(frame: pd.DataFrame) -> pd.DataFrame:
    """Put an apostrophe before each text that a spreadsheet would run as a formula."""

    def protect(cell: object) -> object:
        return _FORMULA.sub("'", cell) if isinstance(cell, str) else cell

    safe = frame.copy()
    for name in frame.select_dtypes(exclude=["number", "bool"]):
        cells = frame[name].dropna().unique().tolist()  # A list is walked many times as fast as Arrow's array.
        changes = {cell: protect(cell) for cell in cells if isinstance(cell, str) and _FORMULA.match(cell)}
        if changes:
            safe[name] = frame[name].astype(object).replace(changes)
    return safe.rename(columns=protect)


def read_csv(path: Path) -> pd.DataFrame:
    """Read what `write_csv` wrote, all as text, so that a name such as "1" or "NA" stays a name."""
    return pd.read_csv(path, dtype=str, keep_default_na=False).replace("^'", "", regex=True)
