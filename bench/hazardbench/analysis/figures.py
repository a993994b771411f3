"""The figures of a fit."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from statsmodels.duration.survfunc import SurvfuncRight

from hazardbench.analysis.accuracy import log_rank, tertiles
from hazardbench.analysis.follow_up import FollowUp
from hazardbench.records import Floats
from hazardbench.report.page import Figure
from hazardbench.report.style import BLUE, GREY, PAGE_WIDTH, RED, log_x, panels, paper_style

_TERTILES = (("Low", BLUE), ("Moderate", "#e69f00"), ("High", RED))
_CVPL = "Cross-validated partial likelihood"


def draw_tertiles(axes: Axes, follow_up: FollowUp, risk: Floats, time_label: str) -> None:
    """Kaplan-Meier curves of the risk's tertiles, with ticks at censored times and the log-rank test."""
    groups = tertiles(risk)
    for group in np.unique(groups):
        part, (name, colour) = follow_up[groups == group], _TERTILES[group]
        time, event, options = part.y["time"], part.y["event"], part.options
        curve = SurvfuncRight(time, event, entry=options.get("entry"), freq_weights=options.get("sample_weight"))
        survival = np.r_[1, curve.surv_prob]
        label = f"{name} risk: {time.size} patients, {event.sum()} events"
        steps = np.r_[0, curve.surv_times, time.max()], np.r_[survival, survival[-1]]
        axes.step(*steps, where="post", color=colour, label=label)
        censored = time[~event]
        height = survival[np.searchsorted(curve.surv_times, censored, side="right")]
        axes.plot(censored, height, "|", color=colour, markeredgewidth=0.5)
    axes.set(xlabel=time_label, ylabel="Survival", xlim=(0, None), ylim=(0, 1.02))
    axes.legend(title=f"Log-rank p = {log_rank(follow_up, groups):.2g}", alignment="left", loc="best")


def tertile_figure(follow_up: FollowUp, risk: Floats, time_label: str, caption: str) -> Figure:
    with paper_style():
        figure, (axes,) = panels(width=0.7 * PAGE_WIDTH, height=3)
        draw_tertiles(axes, follow_up, risk, time_label)
    return Figure("tertiles", caption, figure)


def tuning_figures(estimator: Any) -> list[Figure]:
    """The criterion along the path, for a method that has one."""
    if hasattr(estimator, "ebic_path_"):
        x_label, y_label, chosen = "Spike variance v0", "EBIC", estimator.v0_
        slabs = {f"v1 = {v1:g}": estimator.v1_path_ == v1 for v1 in np.unique(estimator.v1_path_)}
        curves = {name: (estimator.v0_path_[on], estimator.ebic_path_[on]) for name, on in slabs.items()}
    elif hasattr(estimator, "s0_grid_"):
        x_label, y_label, chosen = "Spike scale s0", _CVPL, estimator.s0_
        curves = {"": (estimator.s0_grid_, estimator.cvpl_path_)}
    elif hasattr(estimator, "cvpl_path_"):
        x_label, y_label, chosen = "lambda", _CVPL, estimator.lambda_
        curves = {"": (estimator.lambdas_, estimator.cvpl_path_)}
    else:
        return []
    grid = np.concatenate([x for x, _ in curves.values()])
    if grid.size < 2:
        return []
    with paper_style():
        figure, (axes,) = panels(width=0.7 * PAGE_WIDTH)
        for name, curve in curves.items():
            axes.plot(*curve, marker="o", markersize=2.5, label=name)
        axes.axvline(chosen, color=GREY, linestyle="--", label=f"Chosen: {chosen:.3g}")
        axes.set(xlabel=x_label, ylabel=y_label)
        axes.legend()
        if 0 < 10 * grid.min() < grid.max():
            log_x(axes)
    return [Figure("tuning", "The tuning curve. It chose the model, so it does not measure accuracy.", figure)]
