"""A run's results as every table and figure sees them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from hazardbench.metrics import METRICS, Metric, describe
from hazardbench.records import Fit, Floats, Replicate, Truth
from hazardbench.scenarios import make_replicate, true_effects
from hazardbench.store import Results
from hazardbench.study import MethodSpec, Scenario, Study, Validation
from hazardbench.study.report_spec import View
from hazardbench.summary.means import ROW, summarise, values_of
from hazardbench.summary.paired import Folds
from hazardbench.summary.published import Benchmarks, benchmarks_of, verdicts


class NothingToShow(Exception):
    """A table or figure cannot be made from this run. The report says why, and goes on."""


@dataclass(frozen=True)
class Findings:
    results: Results

    @property
    def study(self) -> Study:
        return self.results.study

    @cached_property
    def values(self) -> pd.DataFrame:
        return values_of(self.results)

    @cached_property
    def summary(self) -> pd.DataFrame:
        return summarise(self.results.table, self.values)

    @cached_property
    def folds(self) -> Folds:
        """Another cohort is tested whole, so its splits give no error."""
        cohorts = [one for one in self.scenarios.values() if isinstance(one, Validation) and not one.permute]
        overlap = {one.name: np.nan if one.train else one.plan.overlap for one in cohorts}
        return Folds(self.results.by_split(cohorts), overlap)

    @cached_property
    def benchmarks(self) -> Benchmarks:
        return benchmarks_of(self.study, self.summary.index)

    @cached_property
    def verdicts(self) -> pd.DataFrame:
        return verdicts(self.summary, self.benchmarks, self.sign)

    @cached_property
    def published(self) -> pd.DataFrame:
        """The figure and verdict of each cell that a paper has printed."""
        cells = self.verdicts.loc[self.verdicts["is_published"], ["figure", "verdict"]]
        return cells[~cells.index.duplicated()]

    @cached_property
    def rows(self) -> dict[str, list[str]]:
        """The method rows of each scenario that has results, both in the study's order."""
        present = self.summary.index.to_frame(index=False)[ROW].drop_duplicates()
        return {str(name): list(part["method"]) for name, part in present.groupby("scenario", sort=False)}

    @cached_property
    def metrics(self) -> list[str]:
        found = [name for name in self.summary.index.unique("metric") if name]
        return list(dict.fromkeys([*(name for name in METRICS if name in found), *found]))

    @cached_property
    def scenarios(self) -> dict[str, Scenario]:
        return {scenario.name: scenario for scenario in self.study.scenarios if scenario.name in self.rows}

    def label(self, name: str) -> str:
        return self.study.report.labels.get(name, name)

    def metric(self, name: str) -> Metric:
        return describe(name, self.study.folder)

    def metric_label(self, name: str) -> str:
        return self.study.report.labels.get(name) or self.metric(name).label or name

    def sign(self, metric: str) -> int:
        return self.metric(metric).sign

    def method_of(self, row: str) -> MethodSpec:
        return next(method for method in self.study.methods if method.name == self.results.method_of[row])

    def is_repeated(self, scenario: str) -> bool:
        """Whether its replicates are repeats on one cohort, whose spread is not sampling error."""
        spec = self.scenarios[scenario]
        return isinstance(spec, Validation) and not spec.permute

    def scenarios_called(self, names: Sequence[str]) -> list[str]:
        """A name may stand for all the scenarios that `vary` made of it, and no name for all there are."""
        called = (key for name in names for key, one in self.scenarios.items() if one.is_called(name))
        return list(dict.fromkeys(called) if names else self.scenarios)

    def chosen(self, view: View) -> dict[str, list[str]]:
        """The rows that a view asks for in each of its scenarios, in its own order."""
        chosen = {
            scenario: [row for row in view.methods or self.rows[scenario] if row in self.rows[scenario]]
            for scenario in self.scenarios_called(view.scenarios)
        }
        if not any(chosen.values()):
            raise NothingToShow("its scenarios and methods have no results")
        return {scenario: rows for scenario, rows in chosen.items() if rows}

    def cells(self, view: View, metrics: Sequence[str], table: pd.DataFrame | None = None) -> pd.DataFrame:
        """The lines of the summary, or of a table like it, that a view asks for, in its own order."""
        table = self.summary if table is None else table
        rows = [(scenario, row) for scenario, rows in self.chosen(view).items() for row in rows]
        wanted = pd.MultiIndex.from_tuples([(*row, m) for row in rows for m in metrics], names=table.index.names)
        cells = table.loc[wanted[wanted.isin(table.index)]]
        if cells.empty:
            raise NothingToShow(f"there are no results for {', '.join(metrics)}")
        return cells.reset_index()

    def unknown_names(self) -> list[str]:
        """What the study's views and claims name and the results lack: a misprint, or a narrowed run."""
        known = {*self.results.method_of, *self.metrics, *self.scenarios}
        known |= {scenario.family for scenario in self.scenarios.values()}
        return sorted({*self.study.report.names(), self.study.reference or ""} - known - {""})

    def first_replicate(self, scenario: str) -> Replicate:
        return make_replicate(self.scenarios[scenario], self.study.seed, 1, self.study.folder)

    def truth(self, scenario: str, replicate: int) -> Truth:
        if truth := true_effects(self.scenarios[scenario], self.study.seed, replicate, self.study.folder):
            return truth
        raise NothingToShow(f"{scenario} has no true effects")

    def true_coef(self, scenario: str, replicate: int) -> Floats:
        if (coef := self.truth(scenario, replicate).coef) is None:
            raise NothingToShow(f"{scenario} has no true coefficients")
        return coef

    def fits(self, scenario: str, row: str) -> Iterator[Fit]:
        return (fit for _, fits in self.results.fits(scenario, row) for fit in fits)
