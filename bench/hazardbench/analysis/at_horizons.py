"""Accuracy at fixed times: the AUC with its ROC curve, the Brier score, and calibration."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import roc_curve

from hazardbench.analysis.accuracy import Judged, held_out_risk, with_error
from hazardbench.metrics import measures
from hazardbench.records import Floats, Masks
from hazardbench.report.page import Block, Figure, Table
from hazardbench.report.style import COLUMN_WIDTH, GREY, looks, panels, paper_style
from sparsehazard import Target
from sparsehazard.likelihood.concordance import Estimate

_MOST_CURVES = 5
_GROUP_SIZE, _MOST_GROUPS = 30, 5


@dataclass(frozen=True)
class Horizon:
    """The measures at one time. Those that do not apply are NaN."""

    time: float
    rows: Masks
    """Those whose stratum is followed that long."""
    auc: Estimate
    covariates_auc: Estimate
    brier: float
    null_brier: float


def at_horizons(judged: Judged) -> list[Horizon]:
    alone = held_out_risk(judged.replicate, judged.covariate_fits) if judged.covariate_fits else None
    found = []
    for at, time in enumerate(judged.horizons):
        observed = _stratum_survival(judged.target, time)
        if not (rows := ~np.isnan(observed)).any():
            continue
        target, briers = judged.target[rows], [np.nan, np.nan]
        auc = judged.widened(measures.auc(target, target, judged.risk[rows], time))
        covariates_auc = judged.widened(None if alone is None else measures.auc(target, target, alone[rows], time))
        if judged.survival is not None and (known := rows & ~np.isnan(judged.survival[:, at])).any():
            both = np.column_stack([judged.survival[:, at], observed])[known]
            briers = measures.brier(target, judged.target[known], both, np.full(2, time)).tolist()
        found.append(Horizon(time, rows, auc, covariates_auc, *briers))
    return found


def _strata(target: Target) -> list[Any]:
    """Each stratum's rows."""
    if target.strata is None:
        return [slice(None)]
    return list(pd.Series(target.strata).groupby(target.strata).indices.values())


def _stratum_survival(target: Target, time: float) -> Floats:
    """Each row's survival by its stratum's Kaplan-Meier curve, and NaN where that ends before the time."""
    observed = np.empty(len(target))
    for rows in _strata(target):
        (survival,), (at_risk,) = measures.kaplan_meier(target[rows], np.array([time]))
        observed[rows] = survival if at_risk > 1e-9 or survival < 1e-9 else np.nan
    return observed


def horizon_lines(horizons: Sequence[Horizon]) -> dict[str, str]:
    """For the terminal."""
    found = {}
    for one in horizons:
        brier = "" if np.isnan(one.brier) else f"; Brier score {one.brier:.3f}, null model {one.null_brier:.3f}"
        found[f"AUC at {one.time:g}"] = with_error(one.auc) + brier
    return found


def horizon_blocks(judged: Judged, horizons: Sequence[Horizon]) -> list[Block]:
    if not horizons:
        return ["There is no time with enough patients still at risk to judge the model at."]
    blocks: list[Block] = [_table(judged, horizons)]
    if np.ptp(judged.risk) > 0:
        drawn = horizons[:: -(-len(horizons) // _MOST_CURVES)]
        with paper_style():
            blocks += _roc_figure(judged, drawn) + _calibration_figure(judged, drawn)
    return blocks + ([judged.why_no_survival] if judged.survival is None else [])


def _table(judged: Judged, horizons: Sequence[Horizon]) -> Table:
    rows = []
    for one in horizons:
        target = judged.target[one.rows]
        rows.append(
            {
                "Time": one.time,
                "Events by then": np.count_nonzero(target.event & (target.time <= one.time)),
                "Still at risk": measures.number_at_risk(target, np.array([one.time]), "right")[0],
                "AUC": one.auc.value,
                "SE": one.auc.standard_error,
                "AUC of the covariates": one.covariates_auc.value,
                "Brier score": one.brier,
                "Brier of the null model": one.null_brier,
            }
        )
    numbers = pd.DataFrame(rows).dropna(axis="columns", how="all")
    frame = numbers.assign(**numbers.iloc[:, 3:].map("{:.3f}".format, na_action="ignore"))
    frame["Time"] = numbers["Time"].map("{:g}".format)
    note = "The AUC is the chance that a patient with an event by then has a higher risk than one without."
    if "Brier score" in frame:
        note += " A lower Brier score is better. The null model is the Kaplan-Meier curve of these patients."
    if judged.target.strata is not None:
        note += " Patients are compared within strata. A stratum that is not followed so long is left out."
    return Table("horizons", f"Accuracy of {judged.source} at fixed times.", frame, note, numbers)


def roc(target: Target, risk: Floats, time: float) -> tuple[Floats, Floats]:
    """False and true positive rates. Strata's curves are averaged by their pairs, so that the area is the AUC."""
    status, grid = measures.cases_and_controls(target, target, time), np.linspace(0, 1, 501)
    curves, pairs = [], []
    for rows in _strata(target):
        case, weight = status.event[rows], status.weight[rows]
        if (count := weight[case].sum() * weight[~case].sum()) > 0:
            curves.append(np.interp(grid, *roc_curve(case, risk[rows], sample_weight=weight)[:2]))
            pairs.append(count)
    return np.r_[0, grid], np.r_[0, np.average(curves, axis=0, weights=pairs)]


def _looks(horizons: Sequence[Horizon]) -> list[dict[str, Any]]:
    return list(looks(str(one.time) for one in horizons).values())


def _roc_figure(judged: Judged, horizons: Sequence[Horizon]) -> list[Block]:
    if all(np.isnan(one.auc.value) for one in horizons):
        return []
    figure, (axes,) = panels(width=COLUMN_WIDTH, height=2.9)
    axes.axline((0, 0), slope=1, color=GREY, lw=0.7, ls="--")
    for one, look in zip(horizons, _looks(horizons), strict=True):
        if not np.isnan(one.auc.value):
            curve = roc(judged.target[one.rows], judged.risk[one.rows], one.time)
            axes.plot(*curve, color=look["color"], lw=1.1, label=f"At {one.time:g}: AUC {one.auc.value:.2f}")
    axes.set(xlabel="1 \N{MINUS SIGN} specificity", ylabel="Sensitivity", xlim=(-0.01, 1), ylim=(0, 1.01))
    axes.legend(loc="lower right")
    return [Figure("roc", f"ROC curves of {judged.source} for an event by each time. The diagonal is chance.", figure)]


def calibration_points(target: Target, survival: Floats, time: float) -> Floats:
    """For groups by predicted survival: its mean, then the Kaplan-Meier estimate and its limits."""
    count = int(np.clip(len(target) // _GROUP_SIZE, 2, _MOST_GROUPS))
    groups, points = np.searchsorted(np.quantile(survival, np.arange(1, count) / count), survival), []
    for group in np.unique(groups):
        part, at = target[groups == group], np.array([time])
        observed, low, high = np.ravel(measures.kaplan_meier_band(part, at))
        if observed == 0 or measures.kaplan_meier(part, at)[1][0] > 1e-9:
            points.append((np.average(survival[groups == group], weights=part.weight), observed, low, high))
    return np.reshape(points, (-1, 4))


def _calibration_figure(judged: Judged, horizons: Sequence[Horizon]) -> list[Block]:
    if judged.survival is None or all(np.isnan(one.brier) for one in horizons):
        return []
    figure, (axes,) = panels(width=COLUMN_WIDTH, height=2.9)
    for one, look in zip(horizons, _looks(horizons), strict=True):
        if not np.isnan(one.brier):
            survival = judged.survival[:, np.searchsorted(judged.horizons, one.time)]
            rows = one.rows & ~np.isnan(survival)
            predicted, observed, low, high = calibration_points(judged.target[rows], survival[rows], one.time).T
            axes.vlines(predicted, low, high, look["color"], lw=0.6, alpha=0.6)
            axes.plot(predicted, observed, lw=0.9, ms=3, label=f"At {one.time:g}", **look)
    span = (max(0, min(axes.get_xlim()[0], axes.get_ylim()[0])), 1.01)
    axes.axline((1, 1), slope=1, color=GREY, lw=0.7, ls="--", zorder=0)
    axes.set(xlabel="Predicted survival", ylabel="Observed survival", xlim=span, ylim=span)
    axes.legend(loc="best")
    caption = (
        "Calibration. Patients are grouped by predicted survival, and each group's Kaplan-Meier estimate has its "
        "95% interval. Right predictions lie on the diagonal."
    )
    return [Figure("calibration", caption, figure)]
