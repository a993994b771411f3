"""Solution paths, with the profile that chose a model from each."""

import numpy as np
from matplotlib.axes import Axes

from hazardbench.evaluation.pipeline import Fitter
from hazardbench.learners import resolve
from hazardbench.learners.estimators import TuningPath, iterations, tuning_path
from hazardbench.records import Floats
from hazardbench.report import style
from hazardbench.report.findings import Findings, NothingToShow
from hazardbench.report.page import Figure
from hazardbench.study.report_spec import PathFigure


def paths(findings: Findings, view: PathFigure) -> Figure:
    """Two panels for each method, from a fresh fit of the first replicate: paths are not stored."""
    scenario, rows = next(iter(findings.chosen(view).items()))
    replicate, found = findings.first_replicate(scenario), {}
    for row in rows:
        spec = findings.method_of(row)
        fits = Fitter(replicate.data).fitted(resolve(spec, findings.study.folder), replicate.splits[0])
        fitted = fits[row.removeprefix(spec.name).removeprefix(".")]
        if path := tuning_path(fitted.estimator):
            found[row] = fitted, path
    if not found:
        raise NothingToShow("its methods have no solution path")
    figure, axes = style.panels(2 * len(found), columns=2)
    for left, right, (row, (fitted, path)) in zip(axes[::2], axes[1::2], found.items(), strict=True):
        first, truth = np.equal(path.lines, path.lines[0]), fitted.task.truth
        _lines(left, path.values[first], path.coef[:, first], truth)
        _parameter_axis(left, path)
        titles = [findings.label(row), ""]
        if em := iterations(fitted.estimator, fitted.task):
            titles = [f"(a) Solution path, {path.lines[0]}", f"(b) Iteration path, {em[0]}"]
            _lines(right, np.arange(em[1].shape[1], dtype=float), em[1], truth)
            right.set_xlabel("Iteration")
            right.locator_params(axis="x", integer=True)
        else:
            left.axvline(path.chosen, color=style.INK, lw=0.7, ls="--")
            draw_profile(right, path)
        for ax, title in zip((left, right), titles, strict=True):
            ax.set_title(title, loc="left", fontweight="bold")
    explanation = "One replicate. The red paths are those of the true effects."
    return Figure(view.name, f"{view.caption} {explanation}".strip(), figure)


def draw_profile(ax: Axes, path: TuningPath) -> None:
    for line in dict.fromkeys(path.lines):
        on = np.equal(path.lines, line)
        ax.plot(path.values[on], path.scores[on], "o-", lw=1, ms=2.5, label=line)
    ax.axvline(path.chosen, color=style.INK, lw=0.7, ls="--", label=f"Chosen: {path.chosen:.3g}")
    ax.set_ylabel(path.criterion)
    ax.legend()
    _parameter_axis(ax, path)


def _parameter_axis(ax: Axes, path: TuningPath) -> None:
    """The sparsest model lies on the left."""
    ax.set_xlabel(path.parameter)
    if 0 < 10 * path.values.min() < path.values.max():
        style.log_x(ax)
    if path.values[0] > path.values[-1]:
        ax.invert_xaxis()


def _lines(ax: Axes, x: Floats, path: Floats, truth: Floats | None) -> None:
    """`path` is columns by steps. The many paths without effect are one line with gaps, which is fast."""
    real = np.zeros(len(path), dtype=bool) if truth is None else np.nan_to_num(truth) != 0
    noise = path[~real & path.any(axis=1)]
    gapped = np.column_stack([noise, np.full(len(noise), np.nan)]).ravel()
    ax.plot(np.tile(np.append(x, np.nan), len(noise)), gapped, color=style.GREY, lw=0.4)
    ax.plot(x, path[real].T, color=style.RED, lw=1, marker="o" if len(x) < 30 else "", ms=2.2)
    ax.set_ylabel("Log hazard ratio")
