"""How well risks predict a target, with its strata, entry times and weights. A risk already holds any offset."""

import warnings
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.stats import chi2, norm
from sklearn.exceptions import ConvergenceWarning

from hazardbench.records import Floats, Indices
from sparsehazard import CoxPH, Target
from sparsehazard.likelihood.concordance import Estimate, estimate_concordance
from sparsehazard.likelihood.cox import CoxLikelihood
from sparsehazard.likelihood.robust import with_effective_weights

Z95 = float(norm.ppf(0.975))


def log_hazard_ratios(target: Target, X: Floats) -> list[Estimate]:
    """Of one Cox model of these columns. They are NaN where it has no maximum."""
    if not (X.size and target.weight[target.event].any()):
        return [Estimate()] * X.shape[1]
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        cox = CoxPH().fit(X, target)
    pairs = zip(cox.coef_, cox.standard_error_, strict=True)
    return [Estimate(*pair) if cox.converged_ and pair[1] > 0 else Estimate() for pair in pairs]


def calibration_slope(target: Target, risk: Floats) -> Estimate:
    """The risk's own Cox coefficient: 1 where its spread is right, less where it is overfitted."""
    if np.ptp(risk) == 0:
        return Estimate()
    return log_hazard_ratios(replace(target, offset=np.zeros(risk.size)), risk[:, None])[0]


def _up_to(at: Floats, values: Floats, limits: Floats, side: str) -> Floats:
    """The sum of the `values` whose `at` is at most each limit, or "left" of it."""
    order = np.argsort(at)
    return np.r_[0, np.cumsum(values[order])][np.searchsorted(at[order], limits, side)]  # type: ignore[call-overload]


def _at_risk(target: Target, values: Floats, times: Floats, side: str) -> Floats:
    """The sum of the `values` of the rows at risk."""
    entered = values.sum() if target.entry is None else _up_to(target.entry, values, times, side)
    return entered - _up_to(target.time, values, times, side)


def _hazards(target: Target) -> tuple[Floats, Floats, Floats]:
    """The times of events, the share that has one at each, and the weight at risk."""
    died = target.event & (target.weight > 0)
    steps, step_of = np.unique(target.time[died], return_inverse=True)
    at_risk = _at_risk(target, target.weight, steps, "left")
    return steps, np.bincount(step_of, target.weight[died]) / at_risk, at_risk


def kaplan_meier(target: Target, times: Floats, side: str = "right") -> tuple[Floats, Floats]:
    """Survival, and the weight at risk, just after each of the `times`, or "left" of it. Strata are pooled."""
    steps, hazard, _ = _hazards(target)
    survival = np.r_[1, np.cumprod(np.maximum(1 - hazard, 0))][np.searchsorted(steps, times, side)]  # type: ignore[call-overload]
    return survival, _at_risk(target, target.weight, times, side)


def number_at_risk(target: Target, times: Floats, side: str) -> Indices:
    """The rows at risk just after each of the `times`, or "left" of it, whatever their weights."""
    return _at_risk(target, np.ones(len(target), dtype=np.intp), times, side)


def kaplan_meier_band(target: Target, times: Floats) -> tuple[Floats, Floats, Floats]:
    """Survival at the `times`, and its pointwise 95% limits on the log-log scale.

    The variance is the infinitesimal jackknife's, which is Greenwood's without late entry and sampling weights.
    """
    steps, hazard, at_risk = _hazards(target)
    jump = 1 / np.where(hazard < 1 - 1e-9, at_risk * (1 - hazard), np.inf)

    def expected(limits: Floats) -> Floats:
        return _up_to(steps, hazard * jump, limits, "right")

    # A row's influence on log survival is its own event's jump, less what was expected of it while at risk.
    at_entry = np.zeros(len(target)) if target.entry is None else expected(target.entry)
    own = target.event * np.r_[jump, 0][np.searchsorted(steps, target.time)]
    weight, now = target.weight ** (2 if target.sampled else 1), expected(times)
    variance = _up_to(target.time, weight * (own - expected(target.time) + at_entry) ** 2, times, "right")
    count, first, second = (_at_risk(target, weight * at_entry**power, times, "right") for power in range(3))
    variance += count * now**2 - 2 * first * now + second

    survival = kaplan_meier(target, times)[0]
    inside = np.where((survival > 0) & (survival < 1), survival, 0.5)  # 0 and 1 are their own limits.
    factor = np.exp(np.minimum(Z95 * np.sqrt(np.maximum(variance, 0)) / -np.log(inside), 50))
    return survival, survival**factor, survival ** (1 / factor)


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


def _known_status(everyone: Target, rows: Target, times: Floats) -> tuple[Floats, Floats]:
    """Rows by times: how many patients a row stands for as dead, and as alive. One that was lost has 0 in both."""
    dead = (rows.time[:, None] <= times) & rows.event[:, None]
    alive = rows.time[:, None] > times
    if rows.entry is not None:
        alive &= rows.entry[:, None] <= times
    return (
        dead * inverse_chance(everyone, rows, rows.time, "left")[:, None],
        alive * inverse_chance(everyone, rows, np.broadcast_to(times, dead.shape), "right"),
    )


def brier(everyone: Target, rows: Target, survival: Floats, times: Floats) -> Floats:
    """The Brier score at each of the `times`, weighted for censoring as Graf et al. do."""
    dead, alive = _known_status(everyone, rows, times)
    return np.average(dead * survival**2 + alive * (1 - survival) ** 2, axis=0, weights=rows.weight)


def cases_and_controls(everyone: Target, rows: Target, time: float) -> Target:
    """Those dead by a time as events, before those alive as censored, with weights that make up for the lost."""
    dead, alive = (status[:, 0] for status in _known_status(everyone, rows, np.array([time])))
    return replace(rows, event=dead > 0, time=1.0 * (dead == 0), entry=None, weight=rows.weight * (dead + alive))


def auc(everyone: Target, rows: Target, risk: Floats, time: float) -> Estimate:
    """The chance that a patient dead by `time` has a higher risk than one alive then, in the same stratum.

    This is the cumulative AUC of R's riskRegression. Its error takes the weights for censoring as known.
    """
    return estimate_concordance(cases_and_controls(everyone, rows, time), risk)


def proportional_hazards(target: Target, X: Floats, coef: Floats, terms: Sequence[Indices]) -> Floats:
    """R's cox.zph of a fitted Cox model: the score test that effects change with the Kaplan-Meier curve.

    For each of the `terms`, which are columns of X: chi-squared, its degrees of freedom and p.
    """
    likelihood = CoxLikelihood(with_effective_weights(target))
    sets, order = likelihood.sets, likelihood.order
    columns = np.ascontiguousarray(((X - X.mean(axis=0)) / X.std(axis=0))[order].T)
    eta = likelihood.offset + (coef * X.std(axis=0)) @ columns
    # Adding 1 to the transformed time changes no test, and keeps the weights below positive.
    clock = 2 - kaplan_meier(replace(target, weight=np.ones(len(target))), target.time[order], "left")[0]

    def weighted_by(factor: Floats) -> tuple[Floats, Floats]:
        """The score and the information, with each event's term multiplied by a factor."""
        share = sets.share * factor[sets.event_row]
        likelihood.sets = sets._replace(share=share, event_weight=sets.event_weight * factor)
        _, gradient, products = likelihood.derivatives(eta, columns)
        return columns @ gradient, products @ columns.T

    (_, constant), (score, mixed), (_, changing) = (weighted_by(clock**power) for power in range(3))
    information = changing - mixed @ np.linalg.pinv(constant, rcond=1e-10, hermitian=True) @ mixed
    tests = []
    for term in terms:
        values, vectors = np.linalg.eigh(information[np.ix_(term, term)])
        known = values > 1e-9 * changing.diagonal().max()
        statistic = np.sum((score[term] @ vectors[:, known]) ** 2 / values[known])
        tests.append((statistic, known.sum(), chi2.sf(statistic, known.sum())))
    return np.array(tests)


def tertile_cut_offs(risk: Floats) -> tuple[float, float]:
    low, high = np.quantile(risk, [1 / 3, 2 / 3])
    return low, high


def tertiles(risk: Floats, cut_offs: Sequence[float] = ()) -> Indices:
    """0 for low risk, 1 for moderate and 2 for high, by default by these risks' own thirds.

    Equal risks stay together, so a group can be empty.
    """
    low, high = cut_offs or tertile_cut_offs(risk)
    return 1 + (risk > high).astype(np.intp) - (risk < low)


def log_rank(target: Target, groups: Indices, inflation: float = 1.0) -> float:
    """The p-value of the log-rank test, within strata and without weights. NaN where nothing is compared.

    `inflation` is the factor by which the statistic's variance exceeds that of groups fixed beforehand.
    """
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
    return float(chi2.sf(test[0] / inflation, np.unique(groups).size - 1))  # statsmodels' 1 - cdf is 0 below 1e-16
