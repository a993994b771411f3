"""Figures of the metrics: lollipops, boxes and trade-offs."""

from collections.abc import Mapping
from string import ascii_lowercase
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.transforms import blended_transform_factory

from hazardbench.report import style
from hazardbench.report.findings import Findings, NothingToShow
from hazardbench.report.page import Figure
from hazardbench.study.report_spec import GridFigure, MetricsFigure, ScatterFigure, TrendFigure
from hazardbench.summary.averages import averages
from hazardbench.summary.means import CELL, ROW
from hazardbench.summary.paired import half_width

INTERVALS = "Means with 95% Monte Carlo intervals."


def means_of(findings: Findings, view: MetricsFigure | TrendFigure | GridFigure | ScatterFigure) -> pd.DataFrame:
    """The view's cells, with how far their intervals reach `below` and `above`."""
    cells = findings.cells(view, [view.x, view.y] if isinstance(view, ScatterFigure) else view.metrics)
    if not cells["n"].any():
        raise NothingToShow("its metrics are undefined in every replicate")
    return _with_intervals(findings, cells[cells["n"] > 0])


def averaged(findings: Findings, cells: pd.DataFrame, group_of: Mapping[str, Any]) -> pd.DataFrame:
    """Cells whose `scenario` is a group of scenarios. A method that lacks one of them has no mean there."""
    members = cells[["scenario"]].drop_duplicates().merge(cells[["method"]].drop_duplicates(), how="cross")
    members["group"] = members["scenario"].map(group_of)
    means = averages(findings.values[cells["metric"].unique()], members, ["group", "method"]).rename_axis(CELL)
    order = cells[CELL].assign(scenario=cells["scenario"].map(group_of)).drop_duplicates()
    if (means := order.join(means, on=CELL, how="inner")).empty:
        raise NothingToShow("no method has results in all the scenarios that it averages")
    return _with_intervals(findings, means)


def _with_intervals(findings: Findings, cells: pd.DataFrame) -> pd.DataFrame:
    bounds = {name: findings.metric(name).bounds for name in cells["metric"].unique()}
    low, high = np.transpose([bounds[name] for name in cells["metric"]])
    below = half_width(cells).clip(upper=cells["mean"] - low).clip(lower=0)
    above = half_width(cells).clip(upper=high - cells["mean"]).clip(lower=0)
    return cells.assign(below=below, above=above)


def _points(findings: Findings, view: MetricsFigure | ScatterFigure) -> tuple[pd.DataFrame, str]:
    """The cells to draw, and the caption."""
    cells = means_of(findings, view)
    if not view.average:
        return findings.scaled(cells), caption_of(findings, cells, view.caption, INTERVALS)
    families = {name: findings.family_of(name) for name in cells["scenario"].unique()}
    explanation = f"Means over each grid's scenarios, {len(families)} in all, with 95% Monte Carlo intervals."
    return findings.scaled(averaged(findings, cells, families)), caption_of(findings, cells, view.caption, explanation)


def caption_of(findings: Findings, cells: pd.DataFrame, *sentences: str) -> str:
    if cells["scenario"].map(findings.is_repeated).any():
        sentences += ("A cohort's spread is over repeats, and is not sampling error.",)
    return " ".join(filter(None, sentences))


def lollipop(findings: Findings, view: MetricsFigure) -> Figure:
    cells, caption = _points(findings, view)
    lines = cells[ROW].drop_duplicates()
    has_heads = lines["scenario"].nunique() > 1 or len(findings.families if view.average else findings.scenarios) > 1
    lines["y"] = np.arange(len(lines)) + (1.4 * (pd.factorize(lines["scenario"])[0] + 1) if has_heads else 0.6)
    cells, metrics = cells.merge(lines), cells["metric"].unique()
    figure, axes = style.panels(len(metrics), columns=4, height=0.14 * lines["y"].max() + 0.5, sharey=True)
    for ax, metric in zip(axes, metrics, strict=True):
        part = cells[cells["metric"] == metric]
        colours = [findings.look(row)["color"] for row in part["method"]]
        ax.hlines(part["y"], part["mean"] - part["below"], part["mean"] + part["above"], colours, lw=1.4)
        for row, own in part.groupby("method"):
            ax.plot(own["mean"], own["y"], ls="", ms=3.6, **findings.look(str(row)))
        ax.set(xlim=ax.get_xlim(), xlabel=findings.metric_title(metric))
        ax.hlines(part["y"], ax.get_xlim()[0], part["mean"], style.GREY, lw=0.4, zorder=0)
        ax.locator_params(axis="x", nbins=4 if part["mean"].abs().max() > 0.01 else 2)
        ax.tick_params(axis="y", length=0)
    heads = lines.groupby("scenario", sort=False)["y"].min() - 1
    axes[0].set_yticks(lines["y"], map(findings.label, lines["method"]))
    axes[0].set_ylim(lines["y"].max() + 0.8, -0.2)
    for name, y in heads.items() if has_heads else ():
        _head(axes[0], findings.label(str(name)), y)
    return Figure(view.name, caption, figure)


def _head(ax: Axes, title: str, y: float) -> None:
    """It starts at the figure's edge and may run over the panels, so that a long one takes no room from them."""
    place = blended_transform_factory(ax.figure.transFigure, ax.transData)
    ground = {"facecolor": "white", "edgecolor": "none", "pad": 1}
    ax.figure.text(0.006, y, title, transform=place, va="center", weight="bold", size=7.5, bbox=ground, in_layout=False)


def boxes(findings: Findings, view: MetricsFigure) -> Figure:
    cells, chosen = means_of(findings, view), findings.chosen(view)
    metrics, scenarios = list(cells["metric"].unique()), list(cells["scenario"].unique())
    height = 0.22 * cells["method"].nunique() + 0.7
    figure, axes = style.panels(len(scenarios) * len(metrics), columns=len(metrics), height=height, sharey="row")
    for (scenario, metric), part in cells.groupby(["scenario", "metric"]):
        line = scenarios.index(scenario)
        ax, rows = axes[line * len(metrics) + metrics.index(metric)], chosen[scenario]
        for row in part["method"]:
            values = findings.values.loc[(scenario, row), metric].dropna() * findings.factor(metric)
            _box(ax, rows.index(row), values, findings.look(row)["color"])
        ax.set_yticks(range(len(rows)), map(findings.label, rows))
        ax.set(xlabel=findings.metric_title(metric), ylim=(len(rows) - 0.4, -0.6))
        ax.locator_params(axis="x", nbins=5)
        ax.grid(axis="x")
        title = f"({ascii_lowercase[line % 26]}) {findings.label(scenario)}"
        axes[line * len(metrics)].set_title(title, loc="left", fontweight="bold")
    explanation = "Boxes show the median and quartiles over the replicates."
    return Figure(view.name, caption_of(findings, cells, view.caption, explanation), figure)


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
    cells, caption = _points(findings, view)
    x, y = (cells[cells["metric"] == metric] for metric in (view.x, view.y))
    points = x.merge(y, on=["scenario", "method"])
    if points.empty:
        raise NothingToShow(f"no method has both {view.x} and {view.y}")
    count = points["scenario"].nunique()
    width = style.PAGE_WIDTH if count > 1 else 4.6
    figure, axes = style.panels(
        count,
        columns=2 if count == 4 else 3,
        height=2.3,
        width=width,
        sharex=True,
        sharey=len({findings.family_of(name) for name in findings.chosen(view)}) == 1,
    )
    for ax, (scenario, part) in zip(axes, points.groupby("scenario", sort=False), strict=True):
        for point in part.itertuples():
            errors: dict[str, Any] = {
                "xerr": None if view.x == "seconds" else [[point.below_x], [point.above_x]],
                "yerr": [[point.below_y], [point.above_y]],
            }
            ax.errorbar(point.mean_x, point.mean_y, **errors, ls="", lw=0.7, **findings.look(point.method))
        if not view.average or len(findings.families) > 1:
            ax.set_title(style.wrap(findings.label(scenario)))
        ax.grid()
    if view.x == "seconds" and (points["mean_x"] > 0).all():
        style.log_x(axes[0])
    style.label_edges(axes, findings.metric_title(view.x), findings.metric_title(view.y))
    style.legend_below(figure)
    return Figure(view.name, caption, figure)
