"""Which tables and figures a study gets, and the function that makes each kind."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import accumulate
from math import prod
from typing import Any

from hazardbench.errors import UserError
from hazardbench.report import design, fit_figures, grid_figures, metric_figures, path_figure, tables
from hazardbench.report.factors import Settings, factors_of
from hazardbench.report.findings import Findings, NothingToShow
from hazardbench.report.page import Block, Figure, Table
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
    "trend": grid_figures.trend,
    "main-effects": grid_figures.main_effects,
    "nested-loop": grid_figures.nested_loop,
    "scatter": metric_figures.scatter,
    "coefficients": fit_figures.coefficients,
    "calibration": fit_figures.calibration_curves,
    "path": path_figure.paths,
}
_TABLE_LINES, _FIGURE_LINES, _PANELS, _TRENDS, _FREQUENCIES = 600, 48, 6, 4, 3
"""The standard views show the first scenarios only, so that a large study's page stays small."""
_FACETS, _LOOPED = 12, 450
"""The largest grids, in panels and in scenarios, that are drawn as a trend and as a nested loop unasked."""


def own(findings: Findings, views: Sequence[spec.TableSpec | spec.FigureSpec]) -> list[Block]:
    """The study's own views, whose captions may hold mathematics."""
    texts = ({key: findings.typeset(text) for key, text in view if key in ("caption", "together")} for view in views)
    return make(findings, [view.model_copy(update=text) for view, text in zip(views, texts, strict=True)])


def make(findings: Findings, views: Iterable[spec.TableSpec | spec.FigureSpec]) -> list[Block]:
    """A view that cannot be made, as when a run was narrowed or a cohort's files have moved, says why."""
    blocks: list[Block] = []
    for view in views:
        try:
            made = _MAKERS[view.kind](findings, view)
            made = [_with_cautions(findings, view, one) for one in (made if isinstance(made, list) else [made])]
        except (NothingToShow, UserError) as reason:
            made = [f"{view.name} is left out: {str(reason).removesuffix('.')}."]
        blocks += made
    return blocks


def _with_cautions(findings: Findings, view: spec.View, block: Any) -> Block:
    """A table or figure goes into a paper without the page, so it must itself say what it lacks."""
    if isinstance(block, Table):  # Its failures have a column.
        return replace(block, note=f"{block.note} {findings.unfinished}".strip())
    if isinstance(block, Figure) and (lacks := list(filter(None, [findings.unfinished, findings.losses(view)]))):
        block.drawing.suptitle("\n".join(lacks), fontsize="small", style="italic")
    return block


def first_scenarios(findings: Findings, lines: int, among: Sequence[str] = ()) -> list[str]:
    """As many scenarios as have `lines` rows between them, and at least one. By default they are `among` all."""
    names = list(among or findings.rows)
    totals = accumulate(len(findings.rows[name]) for name in names)
    return names[: max(1, sum(total <= lines for total in totals))]


def part(findings: Findings, scenarios: Sequence[str], among: Sequence[str] = ()) -> str:
    """A sentence for a caption, if `scenarios` are not all."""
    total = len(among or findings.rows)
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
                metrics=[name for name in findings.headline if findings.sign(name)][:5] or findings.headline,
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
    """The main one comes first: that of a grid in a study of grids, and otherwise the overview."""
    grids = [view for family in list(findings.grids)[:_TRENDS] for view in _of_grid(findings, family)]
    is_all_grids = len(findings.grids) == len(findings.families)
    views = [*grids, *_overviews(findings)] if is_all_grids else [*_overviews(findings), *grids]
    return [*views, *_of_parameters(findings)[:_TRENDS]]


def _overviews(findings: Findings) -> list[spec.FigureSpec]:
    """Where a few grids have too many scenarios to show, each is averaged."""

    def scope(shown: list[str], title: str) -> dict[str, Any]:
        if len(shown) < len(findings.rows) and findings.grids and len(findings.families) <= _PANELS:
            return {"caption": f"{title}.", "average": True}
        return {"caption": f"{title}.{part(findings, shown)}", "scenarios": shown}

    listed = scope(first_scenarios(findings, _FIGURE_LINES), "The methods side by side")
    views: list[spec.FigureSpec] = [
        spec.MetricsFigure(kind="lollipop", name="overview", metrics=findings.headline[:4], **listed)
    ]
    for x, y, title in (("fdr", "tpr", "TPR against FDR"), ("seconds", "c_index", "Accuracy against time")):
        if {x, y} <= set(findings.metrics):
            shown = scope(list(findings.rows)[:_PANELS], title)
            views.append(spec.ScatterFigure(kind="scatter", name=title, x=x, y=y, **shown))
    return views


def _of_grid(findings: Findings, family: str) -> list[spec.FigureSpec]:
    """The x axis goes to the factor with the most levels, and to one of numbers if there is any."""
    factors = findings.grids[family]
    x = max(factors, key=lambda factor: (len(factor) > 2, bool(factor.numbers), len(factor)))
    shared: dict[str, Any] = {"scenarios": [family], "metrics": findings.headline[: 4 if len(factors) > 1 else 6]}
    views: list[spec.FigureSpec] = []
    if prod(map(len, factors)) / len(x) <= _FACETS:
        key = ",".join(x.keys)
        views.append(spec.TrendFigure(kind="trend", name=f"{family}-by-{key}", factor=key, **shared))
    if len(factors) > 1:
        views.append(spec.GridFigure(kind="main-effects", name=f"{family}-main-effects", **shared))
    if len(factors) > 1 and len(findings.families[family]) <= _LOOPED:
        views.append(spec.GridFigure(kind="nested-loop", name=f"{family}-nested-loop", **shared))
    return views


def _of_parameters(findings: Findings) -> list[spec.FigureSpec]:
    """A trend for each parameter that a method varies, in the first scenario that it runs on."""
    views: dict[str, spec.FigureSpec] = {}
    for scenario, rows in findings.rows.items():
        families: dict[str, dict[str, Settings]] = {}
        for row in rows:
            method = findings.method_of(row)
            families.setdefault(method.family, {})[row] = method.varied
        for family, settings in families.items():
            for key in (factor.keys[0] for factor in factors_of(settings)):
                shown: dict[str, Any] = {"scenarios": [scenario], "methods": list(settings)}
                name, metrics = f"{family}-by-{key}", findings.headline[:6]
                views.setdefault(name, spec.TrendFigure(kind="trend", name=name, metrics=metrics, factor=key, **shown))
    return list(views.values())
