"""Solution paths, with the profile that chose a model from each."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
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
    fitters = {row: partial(_fit, findings, scenario, row, replicate) for row in rows}
    models = {row: model for row in rows if hasattr(model := fitters[row](), "coef_path_")}
    if not models:
        raise NothingToShow("its methods have no solution path")
    figure, axes = style.panels(2 * len(models), columns=2)
    for left, right, (row, model) in zip(axes[::2], axes[1::2], models.items(), strict=True):
        if hasattr(model, "v0_path_"):
            _variances_and_iterations(left, right, model, fitters[row], replicate.truth)
        else:
            _path_and_profile(left, right, model, replicate.truth)
            left.set_title(findings.label(row), loc="left", fontweight="bold")
    explanation = "One replicate. The red paths are those of the true effects."
    return Figure(view.name, f"{view.caption} {explanation}".strip(), figure)


def _fit(findings: Findings, scenario: str, row: str, replicate: Replicate, **params: Any) -> Any:
    """The estimator behind a row, fitted through the same door and with the same seed as in the run."""
    spec, study = findings.method_of(row), findings.study
    method, models = resolve(spec, study.folder), []
    to_row = method.rows.get(row.removeprefix(spec.name).removeprefix("."))

    def keep(model: Any) -> Any:
        models.append(to_row(model) if to_row else model)
        return model

    seed = Streams.of(findings.scenarios[scenario], study.seed, 1).integer("fit 0")
    keeping = replace(method, params={**method.params, **params}, rows={"": keep})
    fit_split(keeping, replicate, replicate.splits[0], seed, curves=False)
    return models[0] if models else None


def _variances_and_iterations(
    left: Axes, right: Axes, model: Any, refit: Callable[..., Any], truth: Floats | None
) -> None:
    """SurvEMVS along v0 at its narrowest slab, and the EM's iterations at the last of those pairs."""
    v1 = model.v1_path_.min()
    v0 = model.v0_path_[model.v1_path_ == v1]
    _lines(left, v0, model.coef_path_[:, model.v1_path_ == v1], truth)
    left.set_title(f"(a) Solution path, v\u2081 = {v1:g}", loc="left", fontweight="bold")
    left.set_xlabel("Spike variance v\u2080")
    style.log_x(left)
    iterates = refit(v0=v0[-1], v1=v1).iteration_path_
    _lines(right, np.arange(iterates.shape[1], dtype=float), iterates, truth)
    right.set_title(f"(b) Iteration path, v\u2080 = {v0[-1]:g}", loc="left", fontweight="bold")
    right.set_xlabel("Iteration")
    right.locator_params(axis="x", integer=True)


def _path_and_profile(left: Axes, right: Axes, model: Any, truth: Floats | None) -> None:
    is_spike = hasattr(model, "s0_")
    grid, chosen = (model.s0_grid_, model.s0_) if is_spike else (model.lambdas_, model.lambda_)
    _lines(left, grid, model.coef_path_, truth)
    right.plot(grid, model.cvpl_path_, "o-", color=style.BLUE, lw=1, ms=2.5)
    right.set_ylabel("CVPL")
    for ax in (left, right):
        ax.axvline(chosen, color=style.INK, lw=0.7, ls="--", label="Chosen")
        ax.set_xlabel("Spike scale s\u2080" if is_spike else "\u03bb")
        if not is_spike:
            style.log_x(ax)
            ax.invert_xaxis()
    right.legend(loc="lower center")


def _lines(ax: Axes, x: Floats, path: Floats, truth: Floats | None) -> None:
    """`path` is columns by steps. The many paths without effect are one line with gaps, which is fast."""
    real = np.zeros(len(path), dtype=bool) if truth is None else truth != 0
    noise = path[~real & path.any(axis=1)]
    gapped = np.column_stack([noise, np.full(len(noise), np.nan)]).ravel()
    ax.plot(np.tile(np.append(x, np.nan), len(noise)), gapped, color=style.GREY, lw=0.4)
    ax.plot(x, path[real].T, color=style.RED, lw=1, marker="o" if len(x) < 30 else "", ms=2.2)
    ax.set_ylabel("Log hazard ratio")
