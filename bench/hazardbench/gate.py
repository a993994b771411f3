"""The accuracy gate: has any method become worse than a stored summary, beyond Monte Carlo error?"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

from hazardbench import plugins
from hazardbench.errors import UserError
from hazardbench.learners import method_keys
from hazardbench.metrics import describe
from hazardbench.outputs import read_csv
from hazardbench.store import read_results
from hazardbench.store.database import FILE, NOT_CONVERGED, open_store
from hazardbench.summary.means import CELL, ROW, summarise, values_of

FALSE_ALARMS = 0.05
"""The chance that unchanged code fails on any cell at all."""
_NUMBERS = ["mean", "sd", "n", "failed"]

Row = tuple[str, str]


@dataclass(frozen=True)
class Verdict:
    """What moved, one line each, and how many cells were tested."""

    regressions: list[str]
    improvements: list[str]
    cells: int

    @property
    def passed(self) -> bool:
        return not self.regressions

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        ending = "Passed" if self.passed else f"Failed with {len(self.regressions)} findings"
        return "\n".join([*self.improvements, *self.regressions, f"{ending}: {self.cells} cells tested."])


def check(directory: Path | str, baseline: Path | str) -> Verdict:
    """Hold the results in `directory` against an earlier summary.csv. In a test: `assert check(...)`."""
    directory, earlier, folder = Path(directory), _read(Path(baseline)), Path()
    if (directory / FILE).is_file():  # The CSV files may be from an earlier run.
        results = read_results(directory)
        table, folder = results.table, results.study.folder
        if table.empty:
            raise UserError(f"{directory} holds no finished fit yet.")
        _refuse_stale(directory)
        current = summarise(table, values_of(results))
    else:
        current, lines = _read(directory / "summary.csv"), directory / "results.csv"
        table = read_csv(lines) if lines.is_file() else pd.DataFrame(columns=[*ROW, "replicate", "status"])
    unconverged = table[table["status"] == NOT_CONVERGED].groupby(ROW, observed=True)["replicate"].nunique()
    return compare(current, earlier, lambda metric: describe(metric, folder).sign, unconverged.to_dict())


def _refuse_stale(directory: Path) -> None:
    """Fits of earlier code say nothing of today's. Those of another release or machine cannot be told from them."""
    with open_store(directory) as store:
        contents = store.contents()
        study = contents.study
        if contents.versions.get("hazardbench") != version("hazardbench") or not study.folder.is_dir():
            return
        keys, is_stale = method_keys(study.methods, study.folder), partial(plugins.changed, folder=study.folder)
        for scenario, method in contents.cells:
            key = contents.method_keys[method]
            if keys[method] != key or store.has_stale(contents.scenario_keys[scenario], key, is_stale):
                raise UserError(f"The code of {method!r} has changed since {directory} was made. Run the study again.")


def compare(
    current: pd.DataFrame, baseline: pd.DataFrame, sign: Callable[[str], int], unconverged: Mapping[Row, int]
) -> Verdict:
    """Compare two summaries, indexed by cell.

    `sign` is 1 where higher is better, -1 where lower, and else 0. `unconverged` says how many of each row's
    current failures only did not converge.
    """
    cells = baseline[_NUMBERS].add_suffix("_was").join(current[_NUMBERS], how="inner")
    cells["sign"] = [0 if metric == "seconds" else sign(metric) for _, _, metric in cells.index]
    cells = cells[(cells["sign"] != 0) & (cells["n"] > 1) & (cells["n_was"] > 1)]
    tests = len(cells) + len(baseline.index.droplevel("metric").unique())
    level = FALSE_ALARMS / max(tests, 1)  # Bonferroni's share
    lost = _lost(current, baseline) + _more_failures(current, baseline, unconverged, level)
    if cells.empty and not lost:
        raise UserError("nothing can be tested: that takes two replicates of a metric with a direction")
    gain = cells["sign"] * (cells["mean"] - cells["mean_was"])
    allowed = _allowance(cells, level)

    def tell(word: str, moved: pd.Series) -> list[str]:
        return [
            f"{word:8} {', '.join(cell)}: {was:.4g} -> {now:.4g} (chance allows {allowed[cell]:.2g})"
            for cell, was, now in cells.loc[moved, ["mean_was", "mean"]].itertuples()
        ]

    return Verdict(lost + tell("worse", gain < -allowed), tell("better", gain > allowed), len(cells))


def _allowance(cells: pd.DataFrame, level: float) -> pd.Series:
    """How far each mean may move by chance, by Welch's one-sided test or Student's, whichever allows more.

    A few replicates often have one TPR between them, and Welch's test alone would take their mean as exact.
    """
    now, was = cells["sd"] ** 2 / cells["n"], cells["sd_was"] ** 2 / cells["n_was"]
    freedom = (now + was) ** 2 / (now**2 / (cells["n"] - 1) + was**2 / (cells["n_was"] - 1))
    welch = np.sqrt(now + was) * stats.t.isf(level, freedom)
    both = cells["n"] + cells["n_was"] - 2
    pooled = ((cells["n"] - 1) * cells["sd"] ** 2 + (cells["n_was"] - 1) * cells["sd_was"] ** 2) / both
    student = np.sqrt(pooled * (1 / cells["n"] + 1 / cells["n_was"])) * stats.t.isf(level, both)
    rounding = 1e-9 * (1 + cells["mean_was"].abs())
    return np.fmax(welch, student) + rounding


def _lost(current: pd.DataFrame, baseline: pd.DataFrame) -> list[str]:
    """The baseline's rows and cells that are gone, or have too few replicates left to be tested."""
    rows = current.index.droplevel("metric")
    gone = ~baseline.index.droplevel("metric").isin(rows)
    lines = [f"missing  {', '.join(row)}" for row in baseline.index[gone].droplevel("metric").unique()]
    if lines and (new := rows[~rows.isin(baseline.index.droplevel("metric"))]).size:
        lines[-1] += f" (if it is now {', '.join(new[0])}, give it that name in the baseline too)"
    for cell, was in baseline["n"][~gone].items():
        if (now := current["n"].get(cell, 0)) < min(was, 2) and cell[2] != "seconds":
            lines.append(f"missing  {', '.join(cell)}: {was} -> {now} replicates")
    return lines


def _more_failures(
    current: pd.DataFrame, baseline: pd.DataFrame, unconverged: Mapping[Row, int], level: float
) -> list[str]:
    """Any rise in lost fits counts. Sound code fails to converge now and then, so that gets Fisher's test."""
    now, was = (summary.groupby(ROW)[["failed", "n"]].max() for summary in (current, baseline))
    lines = []
    for row, failed_was, n_was, failed, n in was.add_suffix("_was").join(now, how="inner").itertuples():
        lost = failed - unconverged.get(row, 0)
        chance = stats.hypergeom.sf(failed - 1, n + n_was, failed + failed_was, n) if failed else 1
        if lost * n_was > failed_was * n or chance < level:
            lines.append(f"failures {', '.join(row)}: {failed_was} -> {failed}")
    return lines


def _read(path: Path) -> pd.DataFrame:
    try:
        cells = read_csv(path).set_index(CELL)[_NUMBERS]
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from None
    except (KeyError, ValueError):
        raise UserError(
            f"{path} is not a summary.csv as a run writes it: its first line must have the columns "
            f"{', '.join([*CELL, *_NUMBERS])}, between commas. Copy it again, without saving it from a spreadsheet."
        ) from None
    if cells.empty:
        raise UserError(f"nothing can be tested: {path} has no line under its header")
    if cells.index.has_duplicates:
        raise UserError(f"{path} has two lines for {', '.join(cells.index[cells.index.duplicated()][0])}")
    summary = cells.apply(pd.to_numeric, errors="coerce")
    may_be_empty = (cells == "").assign(n=False, failed=False) & np.tile(summary[["n"]] <= 1, len(_NUMBERS))
    for row, column in np.argwhere(summary.isna() & ~may_be_empty)[:1]:
        found = repr(cells.iloc[row, column]) if cells.iloc[row, column] else "empty"
        raise UserError(f"{path}: {_NUMBERS[column]} of {', '.join(cells.index[row])} is {found}, and not a number")
    return summary
