"""Figures of the factors that `vary` made: trends in facets, main effects and nested loops."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle
from math import ceil, prod
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Drawing
from matplotlib.lines import Line2D

from hazardbench.records import Floats
from hazardbench.report import style
from hazardbench.report.factors import Factor, Settings, factors_of
from hazardbench.report.findings import Findings, NothingToShow
from hazardbench.report.mathematics import printed_length
from hazardbench.report.metric_figures import INTERVALS, averaged, caption_of, means_of
from hazardbench.report.page import Figure
from hazardbench.study.report_spec import GridFigure, TrendFigure

COLUMNS = 5
"""The most panels that stand side by side."""
_BANDS, _MOST_PANELS, _TICKS = 4, 120, 8
_STRIP, _STRIPS = 75, 6
"""The most scenarios in one strip of a nested loop, and the most strips in one figure."""
_CHARACTER = 0.064
"""Inches that a character of a tick takes."""
_DASHES = ("-", "--", ":", "-.")


@dataclass(frozen=True)
class _Facets:
    """The panels of one metric, row by row, each with its scenarios."""

    rows: list[list[list[str]]]
    titles: list[list[str]]
    sides: list[str]
    """What stands right of each row. Where there is something, the first row's titles serve all."""


def trend(findings: Findings, view: TrendFigure) -> list[Figure]:
    """One factor is the x axis, and the others are the columns and rows of the panels."""
    cells = means_of(findings, view)
    x, cells, settings = _x_factor(findings, view, cells)
    facets = _facets(findings, view, settings)
    if view.together:
        cells = cells.assign(panel="")
        titles = {"": view.together}
    else:
        cells = findings.scaled(cells).assign(panel=cells["metric"])
        titles = {metric: findings.metric_title(metric) for metric in cells["metric"].unique()}
    names = list(titles)
    is_single = len(facets.rows) == len(facets.rows[0]) == 1
    each = len(names) if is_single else max(1, _BANDS // len(facets.rows))
    figures = []
    for first in range(0, len(names), each):
        own = {name: titles[name] for name in names[first : first + each]}
        drawing = _trend_figure(findings, cells[cells["panel"].isin(list(own))], x, facets, own)
        name = f"{view.name}-{names[first]}" if first else view.name
        shown = f"{style.listed(list(own.values()))} against {findings.wording.axis(x.keys)}."
        caption = caption_of(findings, cells, view.caption or _about(findings, cells, shown), INTERVALS)
        figures.append(Figure(name, caption, drawing))
    return figures


def _about(findings: Findings, cells: pd.DataFrame, sentence: str) -> str:
    """Name the scenarios, unless they are all that there are."""
    shown = list(cells["scenario"].unique())
    families = {findings.family_of(name) for name in shown}
    if len(shown) == len(findings.scenarios) or len(families) > 1:
        return sentence
    return f"{findings.label(shown[0] if len(shown) == 1 else families.pop())}: {sentence}"


def _x_factor(
    findings: Findings, view: TrendFigure, cells: pd.DataFrame
) -> tuple[Factor, pd.DataFrame, dict[str, Settings]]:
    """The factor; the cells with their `level` and the `line` that joins them; and what else tells scenarios apart."""
    settings = findings.settings(cells["scenario"].unique())
    rows = {row: findings.method_of(row).varied for row in cells["method"].unique()}
    if rows := {row: varied for row, varied in rows.items() if view.factor in varied}:
        x = next((one for one in factors_of(rows) if one.is_called(view.factor)), Factor.of([view.factor], rows))
        cells = cells[cells["method"].isin(list(rows))]
        lines = cells["method"].map(lambda row: findings.row_label(row, without=x.keys))
        cells = cells.assign(level=cells["method"].map(x.level_of), line=lines)
    else:
        x = next((one for one in factors_of(settings) if one.is_called(view.factor)), None) or _field(findings, view)
        if not all(x.levels):  # Some scenarios have it without varying it.
            x = _field(findings, view)
        cells = cells[cells["scenario"].isin(list(x.level_of))]
        cells = cells.assign(level=cells["scenario"].map(x.level_of), line=cells["method"].map(findings.label))
    if cells.empty:
        raise NothingToShow(f"its scenarios and methods have no {view.factor}")
    rest: dict[str, Settings] = {
        name: {key: value for key, value in settings[name].items() if rows or key not in x.keys}
        for name in cells["scenario"].unique()
    }
    places = cells.assign(rest=cells["scenario"].map(lambda name: repr(rest[name])))
    if places.duplicated(["rest", "level", "method", "metric"]).any():
        rest = {name: {"scenario": findings.family_of(name), **others} for name, others in rest.items()}
    return x, cells, rest


def _field(findings: Findings, view: TrendFigure) -> Factor:
    """A factor that the scenarios set one by one."""
    settings = {}
    for name in findings.chosen(view):
        field: object = findings.scenarios[name]
        for key in view.factor.split("."):
            field = getattr(field, key, None)
        if (value := findings.scenarios[name].varied.get(view.factor, field)) is not None:
            settings[name] = {view.factor: value}
    return Factor.of([view.factor], settings)


def _in_order(factors: list[Factor], first: Sequence[str]) -> list[Factor]:
    for name in first:
        if not any(factor.is_called(name) for factor in factors):
            others = style.listed([",".join(factor.keys) for factor in factors]) or "none"
            raise NothingToShow(f"{name} is not among the factors that it can arrange ({others})")
    return sorted(factors, key=lambda factor: [not factor.is_called(name) for name in first])


def _facets(findings: Findings, view: TrendFigure, settings: dict[str, Settings]) -> _Facets:
    widest_first = sorted(factors_of(settings), key=lambda factor: (len(factor) > COLUMNS, -len(factor)))
    factors = _in_order(widest_first, view.facets)
    panels: dict[tuple[int, ...], list[str]] = {}
    for name in settings:
        panels.setdefault(tuple(factor.level_of[name] for factor in factors), []).append(name)
    if len(panels) > _MOST_PANELS:
        raise NothingToShow(f"it would have {len(panels)} panels; draw a nested-loop or main-effects figure")

    def title(levels: Sequence[int], own: Sequence[Factor]) -> str:
        told = {key: value for one, level in zip(own, levels, strict=True) for key, value in one.levels[level].items()}
        family = [findings.label(told.pop("scenario"))] if "scenario" in told else []
        return ", ".join(filter(None, [*family, findings.wording.settings(told)]))

    if len(factors) > 1 and len(factors[0]) <= COLUMNS:
        across, down = range(len(factors[0])), sorted({key[1:] for key in panels})
        rows = [[panels.get((column, *row), []) for column in across] for row in down]
        titles = [title([column], factors[:1]) for column in across]
        return _Facets(rows, [titles] * len(rows), [title(row, factors[1:]) for row in down])
    keys = sorted(panels)
    width = len(keys) if len(keys) <= COLUMNS else 4 if len(keys) > 6 else 3
    lines = [keys[first : first + width] for first in range(0, len(keys), width)]
    rows = [[panels[key] for key in line] for line in lines]
    return _Facets(rows, [[title(key, factors) for key in line] for line in lines], [""] * len(rows))


def _trend_figure(
    findings: Findings, cells: pd.DataFrame, x: Factor, facets: _Facets, titles: dict[str, str]
) -> Drawing:
    looks = _line_looks(findings, cells)
    columns, depth = len(facets.rows[0]), len(facets.rows)
    axis_title = findings.wording.axis(x.keys)
    if columns == depth == 1:  # The metrics take the facets' place.
        columns = 2 if len(titles) == 4 else min(3, len(titles))
        figure, axes = style.panels(len(titles), columns=columns, height=2.1, width=_width(columns))
        for ax, (panel, title) in zip(axes, titles.items(), strict=True):
            _draw_lines(ax, findings, cells[cells["panel"] == panel], x, looks, _width(columns) / columns)
            ax.set(xlabel=axis_title, ylabel=title)
    else:
        height = 1.85 if len(titles) * depth < 3 else 1.55
        figure, axes = style.panels(
            len(titles) * depth * columns, columns=columns, height=height, width=_width(columns)
        )
        grid, room = np.reshape(np.array(axes), (len(titles), depth, columns)), _width(columns) / columns
        for number, (block, (panel, title)) in enumerate(zip(grid, titles.items(), strict=True)):
            own = cells[cells["panel"] == panel]
            for (row, column), ax in np.ndenumerate(block):
                if column >= len(facets.rows[row]):
                    ax.set_axis_off()
                    continue
                _draw_lines(ax, findings, own[own["scenario"].isin(facets.rows[row][column])], x, looks, room)
                if row == number == 0 or (depth > 1 and not facets.sides[row]):
                    ax.set_title(style.wrap(facets.titles[row][column], int(13 * room)))
                if facets.sides[row] and column == columns - 1:
                    style.side_title(ax, style.wrap(facets.sides[row], 24))
                is_lowest = row == depth - 1 or column >= len(facets.rows[row + 1])
                has_axis = is_lowest and number == len(grid) - 1
                ax.tick_params(labelbottom=has_axis, labelleft=column == 0)
                ax.set(xlabel=axis_title if has_axis else "", ylabel="" if column else title)
            _one_scale([ax for ax in block.flat if ax.lines])
    _finish(figure, dict(looks.values()))
    return figure


def _finish(figure: Drawing, looks: dict[str, dict[str, Any]]) -> None:
    figure.align_labels()
    style.legend_below(figure, {label: Line2D([], [], **look) for label, look in looks.items()})


def _width(columns: int) -> float:
    return 4.2 if columns == 1 else style.PAGE_WIDTH


def _one_scale(axes: Sequence[Axes]) -> None:
    """Quicker than shared axes, which tell each other of every change."""
    limits = np.array([ax.get_ylim() for ax in axes])
    for ax in axes:
        ax.set_ylim(limits.min(), limits.max())


_Looks = dict[tuple[str, str], tuple[str, dict[str, Any]]]
"""For each line, and each metric that shares its panel: the legend's text and the look."""


def _line_looks(findings: Findings, cells: pd.DataFrame) -> _Looks:
    """A line has the look of its first method. Metrics in one panel differ in their dashes."""
    is_shared = (cells["panel"] != cells["metric"]).any()
    dashes = dict(zip(cells["metric"].unique(), cycle(_DASHES if is_shared else "-")))
    looks: _Looks = {}
    for line, metric, row in cells.drop_duplicates(["line", "metric"])[["line", "metric", "method"]].to_numpy():
        label = findings.metric_label(metric) if is_shared else line
        if is_shared and cells["line"].nunique() > 1:
            label = f"{line}: {label}"
        look = findings.look(row) | {"ls": dashes[metric], "lw": 1, "ms": 3}
        looks[line, metric] = label, look | ({} if dashes[metric] == "-" else {"mfc": "white", "mew": 0.7})
    return looks


def _draw_lines(ax: Axes, findings: Findings, cells: pd.DataFrame, x: Factor, looks: _Looks, room: float) -> None:
    """`room` is the panel's width in inches. The lines are shifted a little, so that their intervals show."""
    places = _x_axis(ax, x, x.texts(findings.wording), room)
    lines = list(dict.fromkeys(line for line, _ in looks))
    span = np.ptp(places) or 1
    step = min(0.012 * span, 0.4 * np.diff(places).min(initial=span) / len(lines))
    for (line, metric), part in cells.sort_values("level").groupby(["line", "metric"], sort=False):
        _, look = looks[str(line), str(metric)]
        at = places[part["level"].to_numpy(int)] + step * (lines.index(str(line)) - (len(lines) - 1) / 2)
        mean, below, above = part[["mean", "below", "above"]].to_numpy().T
        ax.plot(at, mean, **look)
        ax.vlines(at, mean - below, mean + above, look["color"], lw=0.6)
    margin = span * max(0.08, 0.3 / len(x) if x.numbers else 0.5 / len(x))
    ax.set_xlim(places[0] - margin, places[-1] + margin)
    ax.locator_params(axis="y", nbins=6, steps=[1, 2, 5, 10])
    ax.grid(axis="y")


def _x_axis(ax: Axes, x: Factor, texts: list[str], room: float) -> Floats:
    """Where each level lies: by its number, on the log scale if that spreads them far more evenly, or else in turn."""
    places = np.array(x.numbers or range(len(x)), dtype=float)
    if x.numbers and len(x) > 2 and places[0] > 0 and _crowding(np.log(places)) < _crowding(places) / 1.4:
        places = np.log(places)
    elif x.numbers and len(x) > _TICKS:
        return places
    slanted = [style.wrap(text, 24) for text in texts]
    if len(x.keys) > 1:
        texts = [text.replace(", ", "\n") for text in texts]
    gap = 0.8 * room / len(x)
    if len(x.keys) == 1 and not x.numbers:
        width = max(int(gap / _CHARACTER), *(printed_length(word) for text in texts for word in text.split()), 1)
        texts = [style.wrap(text, width) for text in texts]
    longest = max(printed_length(line) for text in texts for line in text.splitlines() or [""])
    if not x.numbers and _CHARACTER * longest > gap:
        ax.set_xticks(
            places,
            slanted,
            rotation=40,
            ha="right",
            rotation_mode="anchor",
        )
        return places
    shown = [0]
    for level in range(1, len(x)):  # A number that would touch the one before it is left out.
        if not x.numbers or 0.75 * room * (places[level] - places[shown[-1]]) / np.ptp(places) > _CHARACTER * longest:
            shown.append(level)
    ax.set_xticks(places, [text if level in shown else "" for level, text in enumerate(texts)])
    return places


def _crowding(places: Floats) -> float:
    """The whole span over the smallest gap."""
    return np.ptp(places) / np.diff(places).min() if len(places) > 1 and np.diff(places).all() else 1.0


def _grids(findings: Findings, view: GridFigure) -> list[tuple[str, list[Factor], pd.DataFrame]]:
    """For each of the view's scenarios that `vary` made a grid of: the figure's name, its factors and its cells."""
    cells = means_of(findings, view)
    families = cells.groupby(cells["scenario"].map(findings.family_of), sort=False)
    found = [(family, factors_of(findings.settings(own["scenario"].unique())), own) for family, own in families]
    if not (found := [(family, factors, own) for family, factors, own in found if factors]):
        raise NothingToShow("none of its scenarios varies a factor")
    return [
        (f"{view.name}-{family}" if len(found) > 1 else view.name, _in_order(factors, view.factors), own)
        for family, factors, own in found
    ]


def main_effects(findings: Findings, view: GridFigure) -> list[Figure]:
    """A row for each metric and a column for each factor, averaged over the other factors."""
    figures = []
    for name, factors, cells in _grids(findings, view):
        metrics, room = list(cells["metric"].unique()), _width(len(factors)) / len(factors)
        figure, axes = style.panels(
            len(metrics) * len(factors), columns=len(factors), height=1.55, width=_width(len(factors))
        )
        looks = _line_looks(findings, cells.assign(line=cells["method"].map(findings.label), panel=cells["metric"]))
        grid = np.reshape(np.array(axes), (len(metrics), len(factors)))
        for column, factor in zip(grid.T, factors, strict=True):
            means = findings.scaled(averaged(findings, cells, factor.level_of))
            means = means.assign(level=means["scenario"], line=means["method"].map(findings.label))
            for ax, metric in zip(column, metrics, strict=True):
                _draw_lines(ax, findings, means[means["metric"] == metric], factor, looks, room)
                ax.tick_params(labelbottom=ax is column[-1], labelleft=factor is factors[0])
            column[-1].set_xlabel(style.wrap(findings.wording.axis(factor.keys), int(13 * room)))
        for row, metric in zip(grid, metrics, strict=True):
            row[0].set_ylabel(findings.metric_title(metric))
            _one_scale(list(row))
        _finish(figure, dict(looks.values()))
        shown = _about(findings, cells, "The effect of each factor.")
        explanation = "Each point is the mean over all levels of the other factors, with its 95% Monte Carlo interval."
        figures.append(Figure(name, caption_of(findings, cells, view.caption or shown, explanation), figure))
    return figures


def nested_loop(findings: Findings, view: GridFigure) -> list[Figure]:
    """Rücker and Schwarzer (2014). A long loop is cut into strips, one for each level of its outermost factors."""
    figures = []
    for name, factors, cells in _grids(findings, view):
        cut = next(k for k in range(len(factors)) if prod(map(len, factors[k:])) <= _STRIP or k == len(factors) - 1)
        outer, inner = factors[:cut], factors[cut:]
        scenarios = cells["scenario"].unique()
        strips = {one: tuple(factor.level_of[one] for factor in outer) for one in scenarios}
        steps = {one: tuple(factor.level_of[one] for factor in inner) for one in scenarios}
        order = sorted(set(steps.values()))
        cells = findings.scaled(cells).assign(step=cells["scenario"].map(lambda one: order.index(steps[one])))  # noqa: B023
        metrics, levels = list(cells["metric"].unique()), sorted(set(strips.values()))
        each = max(1, _BANDS // len(levels))
        depth = ceil(len(levels) / ceil(len(levels) / _STRIPS))
        for first in range(0, len(metrics), each):
            for top in range(0, len(levels), depth):
                bands = []
                for metric in metrics[first : first + each]:
                    for strip in levels[top : top + depth]:
                        own = cells["scenario"].isin([one for one in scenarios if strips[one] == strip])
                        told = (findings.wording.settings(one.levels[k]) for one, k in zip(outer, strip, strict=True))
                        bands.append((", ".join(told), cells[own & (cells["metric"] == metric)], metric))
                shown = style.listed([findings.metric_title(metric) for metric in metrics[first : first + each]])
                shown = _about(findings, cells, f"{shown} in every scenario, as a nested-loop plot.")
                explanation = "Each step is one scenario's mean, and the grey steps below give its factors' levels."
                figures.append(
                    Figure(
                        f"{name}-{metrics[first]}" if first else name,
                        caption_of(findings, cells, view.caption or shown, explanation),
                        _loop_figure(findings, bands, inner, np.array(order)),
                    )
                )
    return figures


def _loop_figure(
    findings: Findings, bands: list[tuple[str, pd.DataFrame, str]], factors: list[Factor], levels: np.ndarray
) -> Drawing:
    """A panel for each band's title, cells and metric. `levels` is steps by factors."""
    heights = [1.35 if len(bands) > 2 else 2.0] * len(bands) + [0.34 * len(factors)]
    figure, (*axes, key) = style.stack(heights)
    edges = np.arange(len(levels) + 1)
    looks: dict[str, dict[str, Any]] = {}
    for ax, (title, cells, metric) in zip(axes, bands, strict=True):
        for row, part in cells.groupby("method", sort=False):
            means = part.set_index("step")["mean"].reindex(edges[:-1]).to_numpy()
            look = looks[str(row)] = findings.look(str(row)) | {"lw": 0.9, "ms": 2.7}
            ax.stairs(means, edges, baseline=None, color=look["color"], lw=look["lw"])
            every = ceil(len(levels) / 12)  # A few markers tell the lines apart without colour.
            marked = slice(list(looks).index(str(row)) % every, None, every)
            ax.plot(edges[:-1][marked] + 0.5, means[marked], ls="", **look)
        ax.set_ylabel(findings.metric_title(metric))
        ax.set_title(title, loc="left", pad=3)
        ax.locator_params(axis="y", nbins=6, steps=[1, 2, 5, 10])
        ax.grid(axis="y")
    for metric in {metric for _, _, metric in bands}:
        _one_scale([ax for ax, band in zip(axes, bands, strict=True) if band[2] == metric])
    for number, factor in enumerate(factors):
        key.stairs(0.45 * levels[:, number] / (len(factor) - 1) - number, edges, baseline=None, color="#777777", lw=0.8)
        texts = factor.texts(findings.wording)
        texts = texts if len(texts) <= _TICKS else [*texts[:2], "...", texts[-1]]
        separator = "; " if len(factor.keys) > 1 else ", "
        title = f"{', '.join(map(findings.wording.key, factor.keys))}: {separator.join(texts)}"
        key.text(0, 0.53 - number, title, size=7, va="bottom", in_layout=False)
    key.set_ylim(0.9 - len(factors), 1)
    key.set_axis_off()
    for ax in (*axes, key):
        ax.set(xlim=(0, len(levels)), xticks=[])
    for ax in axes:
        for edge in np.flatnonzero(np.diff(levels[:, 0])) + 1 if len(factors) > 1 else ():
            ax.axvline(float(edge), color=style.GREY, lw=0.5, zorder=0)
    _finish(figure, {look["label"]: look for look in looks.values()})
    return figure
