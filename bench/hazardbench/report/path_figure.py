"""Solution paths, with the profile that chose a model from each."""

from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from hazardbench.methods import fit_split, resolve
from hazardbench.records import Floats, Replicate
from hazardbench.report import style
from hazardbench.report.findings import Findings, NothingToShow
from hazardbench.report.page import Figure
from hazardbench.scenarios import Streams
from hazardbench.study.report_spec import PathFigure


def paths(findings: Findings, view: PathFigure) -> Figure:
    """Two panels for each method, from a fresh fit of the first replicate: paths are not stored."""
    scenario, rows = next(iter(findings.chosen(view).items()))
    replicate = findings.first_replicate(scenario)
    models = {row: _fit(findings, scenario, row, replicate) for row in rows}
    models = {row: model for row, model in models.items() if hasattr(model, "coef_path_")}
    if not models:
        raise NothingToShow("its methods have no solution path")
    figure, axes = style.panels(2 * len(models), columns=2)
    for left, right, (row, model) in zip(axes[::2], axes[1::2], models.items(), strict=True):
        _tuned_by_cvpl(left, right, model, replicate.truth)
        left.set_title(findings.label(row), loc="left", fontweight="bold")
    explanation = "One replicate. Red paths are true effects, and a dashed line marks the chosen value."
    return Figure(view.name, f"{view.caption} {explanation}".strip(), figure)


def _fit(findings: Findings, scenario: str, row: str, replicate: Replicate) -> Any:
    """The estimator behind a row, fitted through the same door and with the same seed as in the run."""
    spec, study = findings.method_of(row), findings.study
    method, models = resolve(spec, study.folder), []
    to_row = method.rows.get(row.removeprefix(spec.name).removeprefix("."))

    def keep(model: Any) -> Any:
        models.append(to_row(model) if to_row else model)
        return model

    seed = Streams.of(findings.scenarios[scenario], study.seed, 1).integer("fit 0")
    fit_split(replace(method, rows={"": keep}), replicate, replicate.splits[0], seed, curves=False)
    return models[0] if models else None


def _tuned_by_cvpl(left: Axes, right: Axes, model: Any, truth: Floats | None) -> None:
    is_spike = hasattr(model, "s0_")
    grid, chosen = (model.s0_grid_, model.s0_) if is_spike else (model.lambdas_, model.lambda_)
    _lines(left, grid, model.coef_path_, truth)
    right.plot(grid, model.cvpl_path_, "o-", color=style.BLUE, lw=1, ms=2.5)
    right.set_ylabel("CVPL")
    for ax in (left, right):
        ax.axvline(chosen, color=style.INK, lw=0.7, ls="--")
        ax.set_xlabel("Spike scale s\u2080" if is_spike else "\u03bb")
        if not is_spike:
            style.log_x(ax)
            ax.invert_xaxis()


def _lines(ax: Axes, x: Floats, path: Floats, truth: Floats | None) -> None:
    """`path` is columns by steps. The many paths without effect are one line with gaps, which is fast."""
    real = np.zeros(len(path), dtype=bool) if truth is None else truth != 0
    noise = path[~real & path.any(axis=1)]
    gapped = np.column_stack([noise, np.full(len(noise), np.nan)]).ravel()
    ax.plot(np.tile(np.append(x, np.nan), len(noise)), gapped, color=style.GREY, lw=0.4)
    ax.plot(x, path[real].T, color=style.RED, lw=1, marker="o" if len(x) < 30 else "", ms=2.2)
    ax.set_ylabel("Log hazard ratio")
