"""Figures from elsewhere that a study is held against, and the verdict on each."""

# pydantic copies mutable defaults.
# ruff: noqa: RUF012

import re
import tomllib
from collections.abc import Callable, Iterator
from math import nan, sqrt
from pathlib import Path
from typing import Self

import pandas as pd
from pydantic import PositiveInt, ValidationError, model_validator

from hazardbench.errors import UserError, unknown
from hazardbench.keys import Spec
from hazardbench.learners import BUILTINS, describe
from hazardbench.metrics import METRICS, at_each
from hazardbench.records import row_name
from hazardbench.study import Study
from hazardbench.summary.means import CELL

TOLERANCE = 3
"""Standard errors of the difference within which two figures agree."""

_VARIED = re.compile(r"\[.*\]")

Cell = tuple[str, str, str]
Figures = dict[str, dict[str, list[float]]]
"""By scenario and row, one number for each of the source's metrics."""


class Source(Spec):
    """A table of figures from a paper, or from other software."""

    name: str
    """What the report calls it."""
    published: bool
    """True only for a paper's own figures. Only those reach summary.csv."""
    replicates: PositiveInt
    """How many replicates the source's means are over."""
    metrics: list[str]
    """The metrics of the figures, in their order."""
    figures: Figures
    """By scenario and row, one number for each metric: `figures.s1."lasso.min" = [0.920, 0.792]`."""
    errors: Figures = {}
    """Their standard errors, in the same form. Without them, our standard deviation stands in for the source's."""

    def cells(self, table: Figures) -> Iterator[tuple[Cell, float]]:
        for scenario, rows in table.items():
            for row, numbers in rows.items():
                if len(numbers) != len(self.metrics):
                    raise ValueError(f"{scenario}, {row}: give one number for each of {self.metrics}")
                yield from (((scenario, row, m), x) for m, x in zip(self.metrics, numbers, strict=True))

    @model_validator(mode="after")
    def _check(self) -> Self:
        if dict(self.cells(self.errors)).keys() - dict(self.cells(self.figures)).keys():
            raise ValueError("errors has a cell that figures lacks")
        return self


class Cause(Spec):
    """Why some cells differ from their published figures."""

    scenario: str
    """The cells' scenario."""
    methods: list[str] = []
    """Their rows; by default all."""
    metrics: list[str] = []
    """Their metrics; by default all."""
    cause: str
    """The reason, which is printed beside them."""
    evidence: str
    """What shows it."""

    def covers(self, cell: Cell) -> bool:
        scenario, method, metric = cell
        in_row = scenario == self.scenario and method in (self.methods or [method])
        return in_row and metric in (self.metrics or [metric])


class Benchmarks(Spec):
    """The file that a study's `published` names."""

    source: list[Source] = []
    """The figures."""
    cause: list[Cause] = []
    """Reasons for differences."""


def benchmarks_of(study: Study, found: pd.Index | None = None) -> Benchmarks:
    """A study's figures, checked against its names and the cells `found` in its results."""
    if study.published is None:
        return Benchmarks()
    benchmarks = read_benchmarks(study.published)
    for source in benchmarks.source:
        for cell, _ in source.cells(source.figures):
            if mistake := _misnamed(cell, study, found):
                raise UserError(f"{study.published}: {source.name}: {mistake}")
    return benchmarks


def _misnamed(cell: Cell, study: Study, found: pd.Index | None) -> str:
    """The rows and extras of a user's method are known only from its results. `vary`'s values are not checked."""
    scenario, row, metric = cell
    families = [one.family or one.name for one in study.scenarios]
    if not study.narrowed and scenario.partition("[")[0] not in families:
        return unknown("scenario", scenario, families)
    rows, metrics, is_open = [], [*METRICS, *at_each(study.horizons, study.metrics or ())], False
    for method in study.methods:
        rows += [row_name(method.name, suffix) for suffix in describe(method).rows]
        metrics += method.record
        is_open |= method.use not in BUILTINS and f"{row}.".startswith(f"{method.name}.")
    if found is not None and (found := found[found.get_level_values("metric") != ""]).size:
        rows, metrics = [*rows, *found.unique("method")], [*metrics, *found.unique("metric")]
        is_open &= not found.unique("method").str.startswith(row.partition(".")[0]).any()
    if is_open or (study.narrowed and row not in rows):
        return ""
    if _VARIED.sub("", row) not in {_VARIED.sub("", one) for one in rows}:
        return unknown("row", row, rows)
    return "" if metric in metrics else unknown("metric", metric, metrics)


def read_benchmarks(path: Path) -> Benchmarks:
    try:
        return Benchmarks.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except ValidationError as error:
        first = error.errors()[0]
        raise UserError(f"{path}: {'.'.join(map(str, first['loc']))}: {first['msg']}") from None
    except ValueError as error:
        raise UserError(f"{path} is not valid TOML: {error}") from None
    except OSError as error:
        hint = "Mend the study's `published` and run it again into the same folder, which keeps its fits."
        raise UserError(f"cannot read {path}: {error.strerror}. {hint}") from None


def verdicts(summary: pd.DataFrame, benchmarks: Benchmarks, sign: Callable[[str], int]) -> pd.DataFrame:
    """Each figure that has a cell in `summary`: its distance `z` in standard errors, verdict and cause."""
    lines = []
    for source in benchmarks.source:
        errors = dict(source.cells(source.errors))
        for cell, figure in source.cells(source.figures):
            if cell not in summary.index:
                continue
            mean, sd, mcse = summary.loc[cell, ["mean", "sd", "mcse"]]
            error = sqrt(mcse**2 + errors.get(cell, sd / sqrt(source.replicates)) ** 2)
            verdict = _verdict(mean - figure, error, sign(cell[2]))
            z = (mean - figure) / error if error else nan
            cause = next((n for n, cause in enumerate(benchmarks.cause) if cause.covers(cell)), -1)
            lines.append((*cell, source.name, source.published, figure, mean, mcse, z, verdict, cause))
    columns = [*CELL, "source", "is_published", "figure", "mean", "mcse", "z", "verdict", "cause"]
    return pd.DataFrame(lines, columns=columns).astype({"is_published": bool}).set_index(CELL)


def _verdict(difference: float, error: float, sign: int) -> str:
    if pd.isna(error):
        return ""  # one replicate has no standard error
    if abs(difference) <= TOLERANCE * error + 1e-12:
        return "agrees"
    return "better" if difference * sign > 0 else "differs"
