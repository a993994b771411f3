"""Patients in three groups of risk: their Kaplan-Meier curves and hazard ratios."""

from dataclasses import replace

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from hazardbench.analysis.accuracy import Judged, p_text, with_limits
from hazardbench.analysis.hazard_ratios import ratio
from hazardbench.metrics import measures
from hazardbench.metrics.measures import log_hazard_ratios
from hazardbench.records import Floats, Indices
from hazardbench.report.page import Block, Figure, Table
from hazardbench.report.style import BLUE, COLUMN_WIDTH, RED, panels, paper_style
from sparsehazard import Target
from sparsehazard.likelihood.concordance import Estimate

_NAMES, _COLOURS = ("Low", "Moderate", "High"), (BLUE, "#c98400", RED)
_MOST_STEPS, _MOST_TICKS = 1000, 300


def group_ratios(judged: Judged, groups: Indices) -> dict[str, Estimate]:
    """The log hazard ratio of each group against the lowest that has patients."""
    target, (lowest, *others) = judged.target, np.unique(groups)
    logs = log_hazard_ratios(replace(target, offset=np.zeros(len(target))), 1.0 * (groups[:, None] == others))
    names = [f"{_NAMES[group]} vs {_NAMES[lowest].lower()}" for group in others]
    return dict(zip(names, map(judged.widened, logs), strict=True))


def group_blocks(
    judged: Judged, name: str, what: str, groups: Indices, ratios: dict[str, Estimate], p: float
) -> list[Block]:
    """The figure and the table called `name`, of groups by `what`."""
    if not ratios:
        return [f"By {what}, all patients are in one group."]
    target, present = judged.target, np.unique(groups)
    with paper_style():
        figure, (axes,) = panels(width=COLUMN_WIDTH, height=3.1)
        draw_groups(axes, target, groups, p, judged.time_label)
    caption = f"Kaplan-Meier curves by {what}, with pointwise 95% bands."
    numbers = pd.DataFrame(
        {
            "Risk": np.take(_NAMES, present),
            "Patients": np.bincount(groups)[present],
            "Events": np.bincount(groups, target.event)[present].astype(int),
        }
    )
    frame = numbers.assign(**{"Hazard ratio (95% CI)": ["1", *(with_limits(ratio(log)) for log in ratios.values())]})
    numbers[["Hazard ratio", "95% from", "95% to"]] = [(1, np.nan, np.nan), *map(ratio, ratios.values())]
    note = "The curves pool the strata; the hazard ratios and the test do not." * (target.strata is not None)
    return [Figure(name, caption, figure), Table(name, f"Groups by {what}.", frame, note, numbers)]


def drawn_steps(target: Target) -> Floats:
    """The times of events. Of very many, the last in each short stretch of time, so the sparse tail keeps them all."""
    steps = np.unique(np.r_[0, target.time[target.event], target.time.max()])
    if steps.size <= _MOST_STEPS:
        return steps
    stretch = np.ceil(_MOST_STEPS * steps / steps[-1])
    return steps[np.diff(stretch, append=np.inf) > 0]


def draw_groups(axes: Axes, target: Target, groups: Indices, p: float, time_label: str) -> None:
    """Kaplan-Meier curves with their bands, ticks at censored times, and the numbers at risk underneath."""
    end = target.time.max()
    ticks = np.array(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]).tick_values(0, end))
    ticks = ticks[ticks <= end]
    # Those who enter at time 0 count as at risk there.
    counted_at = np.where((ticks == 0) & (target.entry is not None), np.nextafter(0, 1), ticks)

    def underneath(text: str, x: float, line: int, indent: int = 0, **look: str) -> None:
        below = (indent, -38 - 9.5 * line)
        axes.annotate(text, (x, 0), below, textcoords="offset points", fontsize=7, annotation_clip=False, **look)  # type: ignore[arg-type]

    underneath("At risk", 0, 0, -14, ha="right")
    for line, group in enumerate(np.unique(groups), 1):
        part, colour = target[groups == group], _COLOURS[group]
        steps = drawn_steps(part)
        survival, low, high = measures.kaplan_meier_band(part, steps)
        axes.fill_between(steps, low, high, step="post", color=colour, alpha=0.13, lw=0)
        axes.step(steps, survival, where="post", color=colour, lw=1.1, label=f"{_NAMES[group]} risk")
        if (censored := part.time[~part.event]).size <= _MOST_TICKS:
            axes.plot(censored, measures.kaplan_meier(part, censored)[0], "|", color=colour, ms=3, mew=0.5)
        underneath(_NAMES[group], 0, line, -14, ha="right", color=colour)
        for tick, count in zip(ticks, measures.number_at_risk(part, counted_at, "left"), strict=True):
            underneath(str(count), tick, line, ha="center", color=colour)
    axes.set(xlabel=time_label, ylabel="Survival", xticks=ticks, xlim=(0, 1.02 * end), ylim=(0, 1.02))
    most_survive = measures.kaplan_meier(target, np.array([0.7 * end]))[0][0] > 0.5
    axes.legend(title=f"Log-rank p: {p_text(p)}", alignment="left", loc="lower left" if most_survive else "upper right")
