"""The part of a report that judges risks which no outcome of their own has shaped."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy.stats import rankdata

from hazardbench.metrics import measures
from hazardbench.metrics.prediction import are_log_hazards, cvpl, on_test_rows
from hazardbench.records import Fit, Floats, Replicate
from hazardbench.report.page import Block, Figure, Table
from hazardbench.report.style import BLUE, PAGE_WIDTH, RED, panels, paper_style
from sparsehazard import Target
from sparsehazard.likelihood.concordance import Estimate, estimate_concordance

_TERTILES = (("Low", BLUE), ("Moderate", "#e69f00"), ("High", RED))


def held_out_risk(replicate: Replicate, fits: Sequence[Fit], comparable: bool = True) -> Floats:
    """Each row's risk. Scores that share no scale are made `comparable` as their ranks within a split."""
    risk = np.full(len(replicate.X), np.nan)
    for split, fit in zip(replicate.splits, fits, strict=True):
        risk[split.test] = fit.risk
        if comparable and not fit.log_hazard:
            risk[split.test] = (rankdata(fit.risk) - 0.5) / split.test.size
    return risk


def measured(replicate: Replicate, fits: Sequence[Fit], covariate_fits: Sequence[Fit] = ()) -> dict[str, str]:
    """The study's metrics, with their errors, as text."""
    if not fits or fits[0].risk is None:
        return {}
    target, pooled = replicate.data.target, are_log_hazards(fits)
    found = {"C-index": _text(on_test_rows(replicate, fits, estimate_concordance))}
    if pooled:
        found["Calibration slope"] = _text(on_test_rows(replicate, fits, measures.calibration_slope))
    p = measures.log_rank(target, measures.tertiles(held_out_risk(replicate, fits)))
    found["Log-rank p of the tertiles"] = "not defined" if np.isnan(p) else f"{p:.2g}"
    if (added := cvpl(replicate, fits)) is not None:
        offsets = ((target.offset[split.test], target.offset[split.train]) for split in replicate.splits)
        empty = [Fit(risk=test, train_risk=train, log_hazard=True) for test, train in offsets]
        found["CVPL gain over no variable"] = f"{added - (cvpl(replicate, empty) or 0):.1f}"
    if covariate_fits:
        alike = [replace(fit, log_hazard=pooled) for fit in covariate_fits]
        found["C-index of the covariates alone"] = _text(on_test_rows(replicate, alike, estimate_concordance))
    return found


def _text(estimate: Estimate | None) -> str:
    return "not defined" if estimate is None or np.isnan(estimate.value) else "{:.3f} (SE {:.3f})".format(*estimate)


def accuracy_blocks(found: dict[str, str], target: Target, risk: Floats, time_label: str, source: str) -> list[Block]:
    note = (
        "A C-index of 0.5 is chance. A slope under 1 means that the risks are too extreme. "
        "Standard errors treat the risks as fixed."
    )
    table = Table("accuracy", f"Accuracy of {source}.", pd.DataFrame(found.items(), columns=["Measure", "Value"]), note)
    if np.ptp(risk) == 0:
        return [table, "All patients have the same risk, so there are no tertiles."]
    with paper_style():
        figure, (axes,) = panels(width=0.7 * PAGE_WIDTH, height=3)
        draw_tertiles(axes, target, risk, time_label)
    caption = f"Kaplan-Meier curves by tertile of {source}. Ticks mark censored times."
    return [table, Figure("tertiles", caption, figure)]


def draw_tertiles(axes: Axes, target: Target, risk: Floats, time_label: str) -> None:
    """Kaplan-Meier curves of the risk's tertiles, with ticks at censored times and the log-rank test."""
    groups = measures.tertiles(risk)
    for group in np.unique(groups):
        part, (name, colour) = target[groups == group], _TERTILES[group]
        label = f"{name} risk: {len(part)} patients, {part.event.sum()} events"
        steps, censored = np.unique(np.r_[0, part.time[part.event], part.time.max()]), part.time[~part.event]
        axes.step(steps, measures.kaplan_meier(part, steps)[0], where="post", color=colour, label=label)
        axes.plot(censored, measures.kaplan_meier(part, censored)[0], "|", color=colour, markeredgewidth=0.5)
    axes.set(xlabel=time_label, ylabel="Survival", xlim=(0, None), ylim=(0, 1.02))
    axes.legend(title=f"Log-rank p = {measures.log_rank(target, groups):.2g}", alignment="left", loc="best")
