"""Which tables and figures a study gets, and the function that makes each kind."""

from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate
from typing import Any

from hazardbench.errors import UserError
from hazardbench.metrics import METRICS
from hazardbench.outputs import safe_name
from hazardbench.report import design, fit_figures, metric_figures, path_figure, tables
from hazardbench.report.findings import Findings, NothingToShow
from hazardbench.report.page import Block
from hazardbench.study import Simulation, Validation
from hazardbench.study import report_spec as spec

_MAKERS: dict[str, Callable[[Findings, Any], Block | Sequence[Block]]] = {
    "metrics": tables.metrics_table,
    "differences": tables.differences_table,
    "frequencies": tables.frequencies_tables,
    "design": design.design_table,
    "effects": design.effects_table,
    "lollipop": metric_figures.lollipop,
    "boxes": metric_figures.boxes,
    "trend": metric_figures.trend,
    "scatter": metric_figures.scatter,
    "coefficients": fit_figures.coefficients,
    "calibration": fit_figures.calibration_curves,
    "path": path_figure.paths,
}
_HEADLINE = sorted((name for name, one in METRICS.items() if one.headline), key=lambda name: METRICS[name].headline)
_TABLE_LINES, _FIGURE_LINES, _PANELS, _TRENDS, _FREQUENCIES = 600, 48, 6, 4, 3
"""The standard views show the first scenarios only, so that a large study's page stays small."""


def make(findings: Findings, views: Iterable[spec.TableSpec | spec.FigureSpec]) -> list[Block]:
    """A view that cannot be made, as when a run was narrowed or a cohort's files have moved, says why."""
    blocks: list[Block] = []
    for view in views:
        try:
            made = _MAKERS[view.kind](findings, view)
        except (NothingToShow, UserError) as reason:
            made = f"{view.name} is left out: {str(reason).removesuffix('.')}."
        blocks += made if isinstance(made, list) else [made]  # type: ignore[list-item]
    return blocks


def headline(findings: Findings) -> list[str]:
    """The metrics that a reader looks at first: those that the study names, or else the usual ones."""
    named = findings.study.metrics or _HEADLINE
    return [name for name in named if name in findings.metrics][: len(_HEADLINE)] or ["seconds"]


def first_scenarios(findings: Findings, lines: int) -> list[str]:
    """As many scenarios as have `lines` rows between them, and at least one."""
    totals = accumulate(map(len, findings.rows.values()))
    names = list(findings.rows)
    return names[: max(1, sum(total <= lines for total in totals))]


def part(findings: Findings, scenarios: Sequence[str]) -> str:
    """A sentence for a caption, if `scenarios` are not all."""
    total = len(findings.rows)
    return f" The first {len(scenarios)} of {total} scenarios." if len(scenarios) < total else ""


def standard_tables(findings: Findings) -> list[spec.TableSpec]:
    shown = first_scenarios(findings, _TABLE_LINES)
    parts: dict[str, list[str]] = {}
    for name in findings.metrics:
        parts.setdefault(findings.metric(name).family, []).append(name)
    views: list[spec.TableSpec] = [
        spec.MetricsTable(
            kind="metrics", name=title, caption=f"{title}.{part(findings, shown)}", scenarios=shown, metrics=names
        )
        for title, names in parts.items()
        if title
    ]
    if reference := findings.study.reference:
        caption = f"Each method minus {findings.label(reference)}.{part(findings, shown)}"
        views.append(
            spec.DifferencesTable(
                kind="differences",
                name="differences",
                caption=caption,
                scenarios=shown,
                metrics=[name for name in headline(findings) if findings.sign(name)][:5] or headline(findings),
                reference=reference,
            )
        )
    return views


def standard_frequencies(findings: Findings) -> list[spec.TableSpec]:
    """Where a column means the same in every replicate, unless the study asks for its own."""
    stable = [
        name
        for name, one in findings.scenarios.items()
        if isinstance(one, Validation) or (isinstance(one, Simulation) and not one.effects.redraw)
    ][:_FREQUENCIES]
    if not stable or any(view.kind == "frequencies" for view in findings.study.report.table):
        return []
    return [
        spec.FrequenciesTable(kind="frequencies", name="variables", scenarios=stable),
        spec.FrequenciesTable(kind="frequencies", name="groups", scenarios=stable, of="groups"),
    ]


def standard_figures(findings: Findings) -> list[spec.FigureSpec]:
    """An overview, and a trend for each varied factor. A study's own figure of the same name replaces one."""
    metrics, listed = headline(findings), first_scenarios(findings, _FIGURE_LINES)
    caption = f"The methods side by side.{part(findings, listed)}"
    views: list[spec.FigureSpec] = [
        spec.MetricsFigure(kind="lollipop", name="overview", caption=caption, scenarios=listed, metrics=metrics[:4])
    ]
    shown = list(findings.rows)[:_PANELS]
    for x, y, title in (("fdr", "tpr", "TPR against FDR"), ("seconds", "c_index", "Accuracy against time")):
        if {x, y} <= set(findings.metrics):
            caption = f"{title}.{part(findings, shown)}"
            views.append(spec.ScatterFigure(kind="scatter", name=title, caption=caption, scenarios=shown, x=x, y=y))
    views += _trends(findings, metrics[:6])[:_TRENDS]
    taken = {safe_name(view.name) for view in findings.study.report.figure}
    return [view for view in views if safe_name(view.name) not in taken]


def _trends(findings: Findings, metrics: list[str]) -> list[spec.FigureSpec]:
    views: dict[tuple[str, str], spec.FigureSpec] = {}
    for name, scenario in findings.scenarios.items():
        for entry in (scenario, *map(findings.method_of, findings.rows[name])):
            for factor in (factor for factor in entry.varied if (entry.family, factor) not in views):
                rows = [row for row in findings.rows[name] if findings.method_of(row).family == entry.family]
                views[entry.family, factor] = spec.TrendFigure(
                    kind="trend",
                    name=f"{entry.family}-by-{factor}",
                    caption=f"{findings.label(entry.family)}, by {findings.label(factor)}.",
                    scenarios=[scenario.family if entry is scenario else name],
                    methods=[] if entry is scenario else rows,
                    metrics=metrics,
                    factor=factor,
                )
    return list(views.values())
