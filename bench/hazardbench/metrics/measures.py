"""How well risks predict a target, with its strata, entry times and weights. A risk already holds any offset."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.stats import chi2

from hazardbench.records import Floats, Indices
from sparsehazard import CoxPH, Target
from sparsehazard.likelihood.concordance import Estimate


def calibration_slope(target: Target, risk: Floats) -> Estimate:
    """The risk's own Cox coefficient: 1 where its spread is right, less where it is overfitted."""
    if np.ptp(risk) == 0 or not target.event.any():
        return Estimate()
    cox = CoxPH().fit(risk[:, None], replace(target, offset=np.zeros(risk.size)))
    return Estimate(cox.coef_[0], cox.standard_error_[0]) if cox.converged_ else Estimate()


def kaplan_meier(target: Target, times: Floats, side: str = "right") -> tuple[Floats, Floats]:
    """Survival, and the weight at risk, just after each of the `times`, or "left" of it. Strata are pooled."""

    def up_to(at: Floats, weight: Floats, limits: Floats, side: str) -> Floats:
        order = np.argsort(at)
        return np.r_[0, np.cumsum(weight[order])][np.searchsorted(at[order], limits, side)]  # type: ignore[call-overload]

    def at_risk(limits: Floats, side: str) -> Floats:
        entered = target.weight.sum() if target.entry is None else up_to(target.entry, target.weight, limits, side)
        return entered - up_to(target.time, target.weight, limits, side)

    died = target.event & (target.weight > 0)
    steps, step_of = np.unique(target.time[died], return_inverse=True)
    hazard = np.bincount(step_of, target.weight[died]) / at_risk(steps, "left")
    survival = np.r_[1, np.cumprod(np.maximum(1 - hazard, 0))][np.searchsorted(steps, times, side)]  # type: ignore[call-overload]
    return survival, at_risk(times, side)


def inverse_chance(everyone: Target, rows: Target, times: Floats, side: str) -> Floats:
    """For each of the `rows`, 1 over the chance of being followed up at its `times`, in its stratum of `everyone`.

    Of those still alive, that share is at risk. Without late entry it is the Kaplan-Meier curve of censoring.
    """
    inverse = np.zeros(times.shape)
    for stratum in [None] if rows.strata is None else np.unique(rows.strata):
        own, alike = (slice(None) if one.strata is None else one.strata == stratum for one in (rows, everyone))
        survival, at_risk = kaplan_meier(everyone[alike], times[own], side)
        total = everyone.weight[alike].sum()
        inverse[own] = survival * total / np.where(at_risk > 1e-9 * total, at_risk, np.inf)
    return inverse


def brier(everyone: Target, rows: Target, survival: Floats, times: Floats) -> Floats:
    """The Brier score at each of the `times`, weighted for censoring as Graf et al. do."""
    dead = (rows.time[:, None] <= times) & rows.event[:, None]
    alive = rows.time[:, None] > times
    errors = dead * survival**2 * inverse_chance(everyone, rows, rows.time, "left")[:, None]
    if rows.entry is not None:
        alive &= rows.entry[:, None] <= times
    errors += alive * (1 - survival) ** 2 * inverse_chance(everyone, rows, np.broadcast_to(times, dead.shape), "right")
    return np.average(errors, axis=0, weights=rows.weight)


def tertiles(risk: Floats) -> Indices:
    """0 for low risk, 1 for moderate and 2 for high. Equal risks stay together, so a group can be empty."""
    low, high = np.quantile(risk, [1 / 3, 2 / 3])
    return 1 + (risk > high).astype(np.intp) - (risk < low)


def log_rank(target: Target, groups: Indices) -> float:
    """The p-value of the log-rank test, within strata and without weights. NaN where nothing is compared."""
    from statsmodels.duration.survfunc import survdiff  # Workers have no use for it.

    if np.ptp(groups) == 0:
        return np.nan
    time, strata, entry = target.time, target.strata, target.entry
    if strata is not None and entry is not None:
        # statsmodels fails on the two together. A stretch of time for each stratum gives the same risk sets.
        shift = pd.factorize(strata)[0] * 2 * (time.max() - entry.min())
        time, strata, entry = time + shift, None, entry + shift
    try:
        test = survdiff(time, target.event, groups, strata=strata, entry=entry)
    except np.linalg.LinAlgError:
        return np.nan
    return float(chi2.sf(test[0], np.unique(groups).size - 1))  # statsmodels' 1 - cdf is 0 below 1e-16
