"""A run's results as every table and figure sees them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd

from hazardbench import learners
from hazardbench.metrics import METRICS, Metric, describe
from hazardbench.records import Fit, Floats, Replicate, Truth
from hazardbench.report import style
from hazardbench.report.factors import Factor, Settings, Wording, factors_of
from hazardbench.report.mathematics import marked
from hazardbench.report.numbers import Scale, scales
from hazardbench.scenarios import make_replicate, true_effects
from hazardbench.store import Results
from hazardbench.study import MethodSpec, Scenario, Study, Validation
from hazardbench.study.report_spec import View
from hazardbench.summary.means import ROW, summarise, values_of
from hazardbench.summary.paired import Folds, judge_claim
from hazardbench.summary.published import Benchmarks, benchmarks_of, verdicts

OUTCOMES = ["holds", "undecided", "contradicted"]
_HEADLINE = sorted((name for name, one in METRICS.items() if one.headline), key=lambda name: METRICS[name].headline)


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
    def lost(self) -> dict[tuple[str, str], int]:
        """For each scenario and row, the replicates that failed and left no value."""
        table = self.results.table
        return table[table["metric"] == ""].groupby(ROW, observed=True).size().to_dict()  # type: ignore[return-value]

    @cached_property
    def fit_statuses(self) -> pd.DataFrame:
        """Each row's status in each replicate, under the name of its method."""
        fits = self.results.table[[*ROW, "replicate", "status"]].drop_duplicates()
        return fits.assign(method=fits["method"].astype(str).map(self.results.method_of))

    @cached_property
    def n_fits(self) -> int:
        return len(self.fit_statuses.drop_duplicates([*ROW, "replicate"]))

    @cached_property
    def unfinished(self) -> str:
        """A sentence, if fits are still to be made."""
        replicates = {one.name: self.study.replicates_of(one) for one in self.study.scenarios}
        asked = sum(replicates[scenario] for scenario, _ in self.results.contents.cells)
        done = self.n_fits
        return f"The run is not finished: these results are from {done:,} of its {asked:,} fits." * (done < asked)

    def losses(self, view: View) -> str:
        """A sentence, if some of the fits that a view would show have failed."""
        shown = [(scenario, row) for scenario, rows in self.chosen(view).items() for row in rows]
        asked = {key: self.study.replicates_of(self.scenarios[key[0]]) for key in shown if key in self.lost}
        if not asked:
            return ""
        worst = max(asked, key=lambda key: self.lost[key] / asked[key])
        where = "a scenario" if len(self.scenarios) > 1 else "all"
        count = f"{self.lost[worst]} of {asked[worst]}"
        return f"Failed fits are left out: up to {count} in {where}, by {self.label(worst[1])}."

    @cached_property
    def claims(self) -> list[tuple[str, int, pd.DataFrame]]:
        """Each claim's verdict, the fits that its methods lost, and its comparisons."""
        judged = []
        for claim in self.study.report.claim:
            scenarios = self.scenarios_called(claim.scenarios)
            cells = judge_claim(claim, self.values, scenarios, self.sign, self.lost, self.folds)
            verdict = next((one for one in reversed(OUTCOMES) if one in set(cells["outcome"])), "not tested")
            rows = {claim.method, *claim.better_than, *claim.no_worse_than}
            failed = sum(count for (scenario, row), count in self.lost.items() if scenario in scenarios and row in rows)
            judged.append(("undecided" if failed and verdict != "contradicted" else verdict, failed, cells))
        return judged

    @cached_property
    def all_rows(self) -> list[str]:
        """In the order of the study's methods."""
        names = [method.name for method in self.study.methods]
        return sorted(self.results.method_of, key=lambda row: names.index(self.results.method_of[row]))

    @cached_property
    def yardsticks(self) -> list[str]:
        """The rows that know the truth or select nothing, and so are no choice for a user."""
        methods = {row: self.method_of(row) for row in self.all_rows}
        return [row for row, one in methods.items() if learners.describe(one).needs_truth or one.use == "empty-model"]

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

    @cached_property
    def headline(self) -> list[str]:
        """The metrics that a reader looks at first: those that the study names, or else the usual ones."""
        return self.headline_of(list(self.rows))

    def headline_of(self, scenarios: Sequence[str]) -> list[str]:
        """The same among the metrics that any of these scenarios has."""
        present = set(self.summary.index[self.summary.index.isin(scenarios, "scenario")].unique("metric"))
        named = self.study.metrics or _HEADLINE
        return [name for name in named if name in present][: len(_HEADLINE)] or ["seconds"]

    def told_singly(self, has_cohorts: bool) -> list[str]:
        """The scenarios, less those of `cohorts` where the report compares methods over them."""
        together = {name for name, one in self.scenarios.items() if isinstance(one, Validation) and one.cohort}
        return [name for name in self.scenarios if not (has_cohorts and name in together)]

    @cached_property
    def families(self) -> dict[str, list[str]]:
        """By each name in the study file, the scenarios that were made of it."""
        families: dict[str, list[str]] = {}
        for name in self.scenarios:
            families.setdefault(self.family_of(name), []).append(name)
        return families

    @cached_property
    def grids(self) -> dict[str, list[Factor]]:
        """The factors of each family that has any."""
        factors = {family: factors_of(self.settings(names)) for family, names in self.families.items()}
        return {family: own for family, own in factors.items() if own}

    def family_of(self, scenario: str) -> str:
        return self.scenarios[scenario].family or scenario

    def settings(self, scenarios: Iterable[str]) -> dict[str, Settings]:
        """What tells each scenario from the others of its family: the values of `vary`, and its cohort."""
        settings: dict[str, Settings] = {}
        for one in map(self.scenarios.__getitem__, scenarios):
            settings[one.name] = one.varied
            if isinstance(one, Validation) and one.cohort:
                trained = {"trained on": "others" if len(one.train) > 1 else next(iter(one.train))} if one.train else {}
                settings[one.name] = one.varied | trained | {"cohort": one.cohort}
        return settings

    def typeset(self, text: str) -> str:
        """A label or caption of the study's, with its formulas marked if it asks for mathematics."""
        return marked(text) if self.study.report.math else text

    @cached_property
    def wording(self) -> Wording:
        return Wording({name: self.typeset(label) for name, label in self.study.report.labels.items()})

    def label(self, name: str) -> str:
        """What is printed for a name. One that `vary` made is put together from the labels of its parts."""
        if name in self.wording.labels:
            return self.wording.labels[name]
        if name in self.results.method_of:
            return self.row_label(name)
        if name in self.scenarios and (settings := self.settings([name])[name]):
            told = self.label(settings["cohort"]) if list(settings) == ["cohort"] else self.wording.settings(settings)
            return f"{self.label(self.family_of(name))}: {told}" if len(self.families) > 1 else told
        return name

    def row_label(self, row: str, without: Sequence[str] = ()) -> str:
        """By the label of its row or of its method, with the parameters that it varies, other than those `without`."""
        method, labels = self.method_of(row), self.wording.labels
        family, suffix = method.family or method.name, row.removeprefix(method.name)
        name, details = labels.get(family + suffix, family + suffix), []
        if family + suffix not in labels and (own := labels.get(family)):
            name, details = own, [suffix.removeprefix(".")]
        if method.name in labels and not without:
            name, details = labels[method.name], [suffix.removeprefix(".")]
        else:
            details.append(self.wording.settings({k: v for k, v in method.varied.items() if k not in without}))
        return f"{name} ({told})" if (told := ", ".join(filter(None, details))) else name

    @cached_property
    def _looks(self) -> dict[str, dict[str, Any]]:
        black = {row: {"color": style.INK, "marker": marker} for row, marker in zip(self.yardsticks, cycle("*<>h"))}
        return style.looks(row for row in self.all_rows if row not in black) | black

    def look(self, row: str) -> dict[str, Any]:
        """The `color`, `marker` and `label` that a method's row has in every figure, as keywords for `plot`."""
        return self._looks[row] | {"label": self.label(row)}

    def metric(self, name: str) -> Metric:
        return describe(name, self.study.folder)

    def metric_label(self, name: str) -> str:
        return self.wording.labels.get(name) or self.metric(name).label or name

    def factor(self, metric: str) -> int:
        """What the study asks to have a metric multiplied by."""
        return self.study.report.scale.get(metric, 1)

    def metric_title(self, name: str) -> str:
        return Scale(self.factor(name), 0).title(self.metric_label(name))

    def scales(self, cells: pd.DataFrame, error: str = "mcse") -> dict[str, Scale]:
        return scales(cells, error, self.study.report.scale)

    def scaled(self, cells: pd.DataFrame) -> pd.DataFrame:
        """A figure's cells in the units of `metric_title`."""
        factors = cells["metric"].map(self.factor)
        return cells.assign(**{key: cells[key] * factors for key in ("mean", "below", "above")})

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

    def rows_called(self, names: Sequence[str]) -> list[str]:
        """A name that is no row's stands for all the rows of its method, and of all that `vary` made of it."""
        rows = []
        for name in names:
            of_method = [row for row in self.all_rows if self.method_of(row).is_called(name)]
            rows += [name] if name in self.results.method_of else of_method
        return list(dict.fromkeys(rows))

    def chosen(self, view: View) -> dict[str, list[str]]:
        """The rows that a view asks for in each of its scenarios, in its own order."""
        called = self.rows_called(view.methods)
        chosen = {
            scenario: [row for row in called if row in self.rows[scenario]] if view.methods else self.rows[scenario]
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
        report = self.study.report
        known |= {name for view in (*report.table, *report.figure) for name in view.methods if self.rows_called([name])}
        return sorted({*report.names(), self.study.reference or ""} - known - {""})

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
