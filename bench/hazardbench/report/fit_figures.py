"""Figures of the stored fits themselves: averaged coefficients, and calibration of probabilities."""

from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes

from hazardbench.metrics.measures import Z95
from hazardbench.records import Floats
from hazardbench.report import style
from hazardbench.report.findings import Findings, NothingToShow
from hazardbench.report.page import Figure
from hazardbench.study.report_spec import CalibrationFigure, CoefficientsFigure
from hazardbench.summary.variables import calibration

_FEWEST = 10


def coefficients(findings: Findings, view: CoefficientsFigure) -> Figure:
    """Of the view's first scenario. The true effects are averaged too, so they should not be redrawn."""
    scenario, rows = next(iter(findings.chosen(view).items()))
    stacks = {row: [fit.coef for fit in findings.fits(scenario, row) if fit.coef is not None] for row in rows}
    stacks = {row: stack for row, stack in stacks.items() if stack}
    if not stacks:
        raise NothingToShow("its methods give no coefficients")
    replicates = findings.values.loc[scenario].index.unique("replicate")
    truth = np.mean([findings.true_coef(scenario, int(number)) for number in replicates], axis=0)
    figure, axes = style.panels(len(stacks), columns=2, height=1.55, sharex=True, sharey=True)
    for ax, (row, stack) in zip(axes, stacks.items(), strict=True):
        _estimates(ax, np.array(stack), truth, view.intervals, findings.look(row)["color"])
        ax.set_title(findings.label(row))
    style.label_edges(axes, "Variable", "Log hazard ratio")
    explanation = "Triangles are the true effects. " + (
        "Points are means and lines span 95% of the replicates; grey lines are variables without effect."
        if view.intervals
        else "Lines are the mean estimates."
    )
    return Figure(view.name, f"{view.caption} {explanation}".strip(), figure)


def _estimates(ax: Axes, estimates: Floats, truth: Floats, intervals: bool, colour: str) -> None:
    x, real, mean = np.arange(1, truth.size + 1), truth != 0, estimates.mean(axis=0)
    ax.axhline(0, color=style.GREY, lw=0.5)
    if intervals:
        low, high = np.quantile(estimates, [0.025, 0.975], axis=0)
        ax.vlines(x[~real], low[~real], high[~real], style.GREY, lw=0.5)
        ax.vlines(x[real], low[real], high[real], colour, lw=0.7)
        ax.plot(x[real], mean[real], "o", color=colour, ms=2.2, zorder=3)
    else:
        ax.vlines(x[mean != 0], 0, mean[mean != 0], colour, lw=0.7)
    ax.plot(x[real], truth[real], "^", color=style.INK, mfc="none", mew=0.7)


def calibration_curves(findings: Findings, view: CalibrationFigure) -> Figure:
    def pairs(scenario: str, row: str) -> Iterator[tuple[Floats, Floats]]:
        for number, fits in findings.results.fits(scenario, row):
            if fits[0].inclusion is not None:
                yield fits[0].inclusion, findings.truth(scenario, number).support

    chosen = findings.chosen(view)
    bins = {(name, row): calibration(pairs(name, row)) for name, rows in chosen.items() for row in rows}
    bins = {key: frame[frame["count"] >= _FEWEST] for key, frame in bins.items() if len(frame)}
    if not bins:
        raise NothingToShow("its methods give no inclusion probabilities")
    scenarios = list(dict.fromkeys(scenario for scenario, _ in bins))
    width = min(style.PAGE_WIDTH, 1.4 + 2 * len(scenarios))
    figure, axes = style.panels(len(scenarios), columns=4, height=2, width=width, sharex=True, sharey=True)
    for (scenario, row), frame in bins.items():
        ax, errors = axes[scenarios.index(scenario)], Z95 * frame["mcse"]
        ax.errorbar(frame["stated"], frame["share"], errors, ls="", lw=0.8, ms=3, **findings.look(row))
    for ax, scenario in zip(axes, scenarios, strict=True):
        ax.axline((0, 0), slope=1, color=style.GREY, lw=0.7, ls="--", zorder=0)
        ax.set(title=style.wrap(findings.label(scenario), 26), xlim=(-0.04, 1.04), ylim=(-0.04, 1.04))
        ax.set(xticks=[0, 0.5, 1], yticks=[0, 0.5, 1])
    style.label_edges(axes, "Inclusion probability", "Share with an effect")
    style.legend_below(figure)
    explanation = (
        f"Variables are binned by their probability, and bins with at least {_FEWEST} are drawn. Calibrated "
        "probabilities lie on the diagonal. Bars are 95% Monte Carlo intervals."
    )
    return Figure(view.name, f"{view.caption} {explanation}".strip(), figure)
