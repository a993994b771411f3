"""Tables of means, of paired differences and of selection frequencies."""

from collections.abc import Sequence

import pandas as pd

from hazardbench.report.factors import with_factors
from hazardbench.report.findings import Findings
from hazardbench.report.formats import Table
from hazardbench.report.numbers import Scale
from hazardbench.study import Simulation
from hazardbench.study.report_spec import DifferencesTable, FrequenciesTable, MetricsTable, View
from hazardbench.summary.means import CELL, ROW
from hazardbench.summary.paired import paired_differences
from hazardbench.summary.published import TOLERANCE
from hazardbench.summary.variables import selection_frequency

_SIDE_BY_SIDE = 6
"""Scenarios stand side by side while that takes no more columns than this."""
_MARKS = {"agrees": "", "better": "* ", "differs": "\u2020 "}
_REPEATS = "A cohort's spread is over repeats on the same patients: it is not sampling error."


Lines = dict[tuple[str, str, bool], dict[str, str]]
"""Texts by their column's title, for each scenario and row and whether they are the published figures."""


def metrics_table(findings: Findings, view: MetricsTable, side_by_side: int = _SIDE_BY_SIDE) -> Table:
    cells = findings.cells(view, view.metrics).join(findings.published, on=CELL)
    repeated = cells["scenario"].map(findings.is_repeated)
    cells["error"] = cells[view.spread].where(~repeated, cells["sd"])
    scale, usual = findings.scales(cells, "error"), cells["n"].mode().max()
    lines, titles = _blank_lines(findings, view), _titles(findings, view.metrics, scale)
    for cell in cells.itertuples():
        own, title = scale[cell.metric], titles[cell.metric]
        count = f" [n = {cell.n}]" if cell.n != usual else ""
        text = _MARKS.get(cell.verdict, "") + own.with_error(cell.mean, cell.error) + count
        lines[cell.scenario, cell.method, False][title] = text
        if pd.notna(cell.figure):
            lines[cell.scenario, cell.method, True][title] = own.exact(cell.figure)

    spread = "standard deviation" if view.spread == "sd" or repeated.all() else "Monte Carlo standard error"
    note = f"Mean ({spread}) over {usual} {'repeats' if repeated.all() else 'replicates'}."
    if repeated.any():
        note += f" {_REPEATS}" if repeated.all() else f" Cohorts have the standard deviation. {_REPEATS}"
    note += _against_what(findings, cells)
    if cells["figure"].notna().any():
        note += f" * Better than published, \u2020 different from it, by over {TOLERANCE} standard errors."
    frame = _arrange(findings, lines, list(titles.values()), side_by_side)
    numbers = with_factors(cells[[*CELL, *findings.summary.columns]], findings.results)
    return Table(view.name, view.caption or "Results.", frame, note, numbers)


def differences_table(findings: Findings, view: DifferencesTable) -> Table:
    cells = findings.cells(view, view.metrics, paired_differences(findings.values, view.reference, findings.folds))
    scale = findings.scales(cells)
    lines, titles = _blank_lines(findings, view), _titles(findings, view.metrics, scale)
    for metric, part in cells.groupby("metric"):
        for scenario, row, text in zip(part["scenario"], part["method"], scale[metric].intervals(part), strict=True):
            lines[scenario, row, False][titles[metric]] = text
    caption = view.caption or f"Each method minus {findings.label(view.reference)}."
    note = "Mean paired difference (95% interval), over the replicates in which both methods have a result."
    if cells["scenario"].map(findings.is_repeated).any():
        note += " Within a cohort, the interval allows for the overlap of its folds, by Nadeau and Bengio's rule."
    note += _against_what(findings, cells)
    return Table(
        view.name, caption, _arrange(findings, lines, list(titles.values()), 0), note, cells.drop(columns="freedom")
    )


def _against_what(findings: Findings, cells: pd.DataFrame) -> str:
    """Where hazards are not proportional, an error can be measured against two things."""
    errors = cells[[findings.metric(name).needs_true_coef for name in cells["metric"]]]
    scenarios: dict[str, dict[str, None]] = {}
    for one in map(findings.scenarios.get, errors["scenario"]):
        if isinstance(one, Simulation) and not one.times.proportional:
            truth = "the nominal effects" if one.has_nominal_truth else "the Cox model's own limit"
            scenarios.setdefault(truth, {})[findings.label(one.family or one.name)] = None
    return "".join(f" In {', '.join(names)}, errors are against {truth}." for truth, names in scenarios.items())


def _blank_lines(findings: Findings, view: View) -> Lines:
    chosen = findings.chosen(view)
    return {(name, row, theirs): {} for name in chosen for row in chosen[name] for theirs in (False, True)}


def _titles(findings: Findings, metrics: Sequence[str], scale: dict[str, Scale]) -> dict[str, str]:
    return {name: scale[name].title(findings.metric_label(name)) for name in metrics if name in scale}


def _arrange(findings: Findings, lines: Lines, titles: Sequence[str], side_by_side: int) -> pd.DataFrame:
    """Lay the lines out. A row keeps its line if it has a text, or failures to count."""
    failed = findings.summary["failed"].groupby(ROW).max().to_dict()
    counts = {key: "" if key[2] else str(failed[key[:2]]) for key in lines}
    lines = {key: texts for key, texts in lines.items() if texts or counts[key] not in ("", "0")}
    frame = pd.DataFrame(list(lines.values()), pd.MultiIndex.from_tuples(lines), list(dict.fromkeys(titles)))
    if set(counts.values()) - {"", "0"}:
        frame["Failed"] = [counts[key] for key in lines]

    def names(keys: pd.Index) -> list[str]:
        return ["\u2003published" if theirs else findings.label(row) for row, theirs in keys]

    scenarios = frame.index.unique(0)
    if 1 < len(scenarios) <= side_by_side / len(titles):
        keys = frame.index.droplevel(0).unique()
        keys = keys[pd.factorize(keys.get_level_values(0))[0].argsort(kind="stable")]
        parts = [frame.loc[scenario].reindex(keys) for scenario in scenarios]
        frame = pd.concat(parts, axis="columns", keys=[findings.label(name) for name in scenarios])
        frame.insert(0, ("", "Method"), names(keys))
    else:
        frame.insert(0, "Method", names(frame.index.droplevel(0)))
        for title, column in reversed(_scenario_columns(findings, [name for name, _, _ in lines])):
            frame.insert(0, title, column, allow_duplicates=True)
    return frame.reset_index(drop=True)


def _scenario_columns(findings: Findings, names: list[str]) -> list[tuple[str, list[str]]]:
    """Each line's scenario, told where it changes: by its factors' values if all are of one grid."""
    settings, wording = findings.settings(dict.fromkeys(names)), findings.wording
    keys = list(dict.fromkeys(key for one in settings.values() for key in one))
    is_grid = keys and len(findings.families) == 1 and not wording.labels.keys() & settings.keys()
    if not is_grid:
        return [("Scenario", once([findings.label(name) for name in names]))]
    firsts = [settings[name] if name else {} for name in once(names)]
    return [(wording.key(key), [wording.value(key, one[key]) if key in one else "" for one in firsts]) for key in keys]


def once(names: Sequence[str], again: str = "") -> list[str]:
    """Print a name only where it changes."""
    return [again if name and name == before else name for before, name in zip(["", *names], names, strict=False)]


def frequencies_tables(findings: Findings, view: FrequenciesTable) -> list[Table]:
    tables = [_frequencies(findings, view, *pair) for pair in findings.chosen(view).items()]
    return [table for table in tables if table]


def _frequencies(findings: Findings, view: FrequenciesTable, scenario: str, rows: list[str]) -> Table | None:
    first = findings.first_replicate(scenario)
    groups = (first.groups or {}) if view.of == "groups" else None
    shares = {row: selection_frequency(findings.fits(scenario, row), groups) for row in rows}
    shares = {findings.label(row): share for row, share in shares.items() if share is not None}
    everything = pd.DataFrame(shares, list(first.data.names if groups is None else groups))
    order = everything.mean(axis="columns").reset_index(drop=True).sort_values(ascending=False, kind="stable")
    everything = everything.iloc[order.index[order > 0]].rename_axis(view.of.removesuffix("s").capitalize())
    if everything.empty:
        return None
    top = everything.head(view.top).map("{:.2f}".format).reset_index(allow_duplicates=True)
    caption = f"{view.caption or f'The {view.of} that are selected most often.'} {findings.label(scenario)}."
    note = "Share of the fits. The CSV file has all that were ever selected."
    numbers = everything.round(4).reset_index(allow_duplicates=True)
    return Table(f"{view.name}-{scenario}", caption, top, note, numbers)
