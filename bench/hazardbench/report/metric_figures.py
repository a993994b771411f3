"""Figures of the metrics: lollipops, boxes, trends and trade-offs."""

from string import ascii_lowercase
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from hazardbench.report import style
from hazardbench.report.design import words
from hazardbench.report.findings import Findings, NothingToShow
from hazardbench.report.numbers import Scale, scales
from hazardbench.report.page import Figure
from hazardbench.study.report_spec import MetricsFigure, ScatterFigure, TrendFigure
from hazardbench.summary.paired import half_width

_INTERVALS = "Means with 95% Monte Carlo intervals."


def _with_intervals(findings: Findings, view: MetricsFigure | TrendFigure | ScatterFigure) -> pd.DataFrame:
    cells = findings.cells(view, [view.x, view.y] if isinstance(view, ScatterFigure) else view.metrics)
    if not cells["n"].any():
        raise NothingToShow("its metrics are undefined in every replicate")
    low, high = np.transpose([findings.metric(name).bounds for name in cells["metric"]])
    below = half_width(cells).clip(upper=cells["mean"] - low).clip(lower=0)
    above = half_width(cells).clip(upper=high - cells["mean"]).clip(lower=0)
    return cells.assign(below=below, above=above)[cells["n"] > 0]


def _caption(findings: Findings, cells: pd.DataFrame, *sentences: str) -> str:
    if cells["scenario"].map(findings.is_repeated).any():
        sentences += ("A cohort's spread is over repeats, and is not sampling error.",)
    return " ".join(filter(None, sentences))


def lollipop(findings: Findings, view: MetricsFigure) -> Figure:
    cells = _with_intervals(findings, view)
    lines = cells[["scenario", "method"]].drop_duplicates()
    lines["y"] = np.arange(len(lines)) + 1.4 * (pd.factorize(lines["scenario"])[0] + 1)
    cells, look, scale = cells.merge(lines), style.looks(lines["method"].unique()), scales(cells)
    figure, axes = style.panels(len(scale), columns=4, height=0.14 * lines["y"].max() + 0.5, sharey=True)
    for ax, (metric, own) in zip(axes, scale.items(), strict=True):
        part = cells[cells["metric"] == metric]
        mean, below, above = (part[key] * own.factor for key in ("mean", "below", "above"))
        colours = [look[row]["color"] for row in part["method"]]
        ax.hlines(part["y"], mean - below, mean + above, colours, lw=1.4)
        ax.scatter(mean, part["y"], 12, colours, zorder=3)
        ax.set(xlim=ax.get_xlim(), xlabel=own.title(findings.metric_label(metric)))
        ax.hlines(part["y"], ax.get_xlim()[0], mean, style.GREY, lw=0.4, zorder=0)
        ax.locator_params(axis="x", nbins=4)
        ax.tick_params(axis="y", length=0)
    heads = lines.groupby("scenario", sort=False)["y"].min() - 1
    axes[0].set_yticks([*lines["y"], *heads], map(findings.label, [*lines["method"], *heads.index]))
    axes[0].set_ylim(lines["y"].max() + 0.8, -0.2)
    for head in axes[0].get_yticklabels()[len(lines) :]:
        head.set_fontweight("bold")
    return Figure(view.name, _caption(findings, cells, view.caption, _INTERVALS), figure)


def boxes(findings: Findings, view: MetricsFigure) -> Figure:
    cells = _with_intervals(findings, view)
    scale, look = scales(cells), style.looks(cells["method"].unique())
    scenarios = list(cells["scenario"].unique())
    height = 0.22 * len(look) + 0.7
    figure, axes = style.panels(len(scenarios) * len(scale), columns=len(scale), height=height, sharey="row")
    for (scenario, metric), part in cells.groupby(["scenario", "metric"]):
        line = scenarios.index(scenario)
        ax, rows = axes[line * len(scale) + list(scale).index(metric)], findings.chosen(view)[scenario]
        for row in part["method"]:
            values = findings.values.loc[(scenario, row), metric].dropna() * scale[metric].factor
            _box(ax, rows.index(row), values, look[row]["color"])
        ax.set_yticks(range(len(rows)), map(findings.label, rows))
        ax.set(xlabel=scale[metric].title(findings.metric_label(metric)), ylim=(len(rows) - 0.4, -0.6))
        ax.locator_params(axis="x", nbins=5)
        ax.grid(axis="x")
        title = f"({ascii_lowercase[line % 26]}) {findings.label(scenario)}"
        axes[line * len(scale)].set_title(title, loc="left", fontweight="bold")
    explanation = "Boxes show the median and quartiles over the replicates."
    return Figure(view.name, _caption(findings, cells, view.caption, explanation), figure)


def _box(ax: Axes, position: int, values: pd.Series, colour: str) -> None:
    line = {"color": style.INK, "linewidth": 0.6}
    ax.boxplot(
        values,
        positions=[position],
        widths=0.62,
        orientation="horizontal",
        patch_artist=True,
        manage_ticks=False,
        showcaps=False,
        boxprops={"facecolor": (colour, 0.55), "edgecolor": style.INK, "linewidth": 0.6},
        medianprops=line | {"linewidth": 1.1},
        whiskerprops=line,
        flierprops={"markersize": 2.5, "markeredgewidth": 0.5},
    )


def scatter(findings: Findings, view: ScatterFigure) -> Figure:
    cells = _with_intervals(findings, view)
    x, y = (cells[cells["metric"] == metric] for metric in (view.x, view.y))
    points = x.merge(y, on=["scenario", "method"])
    if points.empty:
        raise NothingToShow(f"no method has both {view.x} and {view.y}")
    look, count = style.looks(points["method"].unique()), points["scenario"].nunique()
    width = style.PAGE_WIDTH if count > 1 else 4.6
    figure, axes = style.panels(count, columns=2 if count == 4 else 3, height=2.3, width=width, sharex=True)
    for ax, (scenario, part) in zip(axes, points.groupby("scenario", sort=False), strict=True):
        for point in part.itertuples():
            errors: dict[str, Any] = {
                "xerr": None if view.x == "seconds" else [[point.below_x], [point.above_x]],
                "yerr": [[point.below_y], [point.above_y]],
            }
            label = findings.label(point.method)
            ax.errorbar(point.mean_x, point.mean_y, **errors, ls="", lw=0.7, label=label, **look[point.method])
        ax.set_title(style.wrap(findings.label(scenario)))
        ax.grid()
    if view.x == "seconds" and (points["mean_x"] > 0).all():
        style.log_x(axes[0])
    style.label_edges(axes, findings.metric_label(view.x), findings.metric_label(view.y))
    style.legend_below(figure)
    return Figure(view.name, _caption(findings, cells, view.caption, _INTERVALS), figure)


def trend(findings: Findings, view: TrendFigure) -> Figure:
    cells = _with_intervals(findings, view)
    cells[["x", "line"]] = [_place(findings, view, cell.scenario, cell.method) for cell in cells.itertuples()]
    cells = cells.dropna(subset="x")
    if cells.empty:
        raise NothingToShow(f"its scenarios and methods have no {view.factor}")
    numbers = pd.to_numeric(cells["x"], errors="coerce")
    cells = cells.assign(x=numbers).sort_values("x", kind="stable") if numbers.notna().all() else cells
    scale = scales(cells)
    titles = {metric: own.title(findings.metric_label(metric)) for metric, own in scale.items()}
    if view.together:
        prefix = cells["line"] + ": " if cells["line"].nunique() > 1 else ""
        cells = cells.assign(line=prefix + cells["metric"].map(findings.metric_label), metric="")
        scale, titles = {"": Scale(1, 0)}, {"": view.together}
    look = style.looks(cells["line"].unique())
    width = style.PAGE_WIDTH if len(scale) > 1 else 4.6
    figure, axes = style.panels(len(scale), columns=2 if len(scale) == 4 else 3, width=width)
    for ax, (metric, own) in zip(axes, scale.items(), strict=True):
        for line, part in cells[cells["metric"] == metric].groupby("line", sort=False):
            mean, errors = part["mean"] * own.factor, part[["below", "above"]].to_numpy().T * own.factor
            ax.errorbar(part["x"], mean, errors, lw=1, elinewidth=0.6, ms=3, label=line, **look[str(line)])
        ax.set(xlabel=findings.label(view.factor), ylabel=titles[metric])
        ax.grid()
    style.legend_below(figure)
    return Figure(view.name, _caption(findings, cells, view.caption, _INTERVALS), figure)


def _place(findings: Findings, view: TrendFigure, name: str, row: str) -> tuple[str | None, str]:
    """The factor's value for a row in a scenario, and its line: whatever else tells it from other points."""
    scenario, method = findings.scenarios[name], findings.method_of(row)
    others = {key: value for key, value in (scenario.varied | method.varied).items() if key != view.factor}
    field: object = scenario
    for key in view.factor.split("."):
        field = getattr(field, key, None)
    value = (scenario.varied | method.varied).get(view.factor, field)
    line = [findings.label(method.family + row.removeprefix(method.name)), words(others)]
    if view.factor in method.varied and len(findings.scenarios) > 1:
        line.append(findings.label(scenario.family))
    return None if value is None else words(value), ", ".join(filter(None, line))
