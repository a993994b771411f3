"""How well risks that no outcome of their own has shaped order and scale the hazards."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.stats import chi2
from statsmodels.duration.survfunc import survdiff

from hazardbench.analysis.follow_up import FollowUp
from hazardbench.records import Floats, Indices
from sparsehazard import CoxPH


@dataclass(frozen=True)
class Estimate:
    value: float = np.nan
    standard_error: float = np.nan

    def __str__(self) -> str:
        return "not defined" if np.isnan(self.value) else f"{self.value:.3f} (SE {self.standard_error:.3f})"


def c_index(follow_up: FollowUp, risk: Floats) -> Estimate:
    """Harrell's C over the weighted pairs at risk together in one stratum, with R survival's jackknife error.

    `sparsehazard.concordance` is faster, but has no strata, entry times, weights or error.
    """
    time, event, options = follow_up.y["time"], follow_up.y["event"], follow_up.options
    weight, entry = options.get("sample_weight", np.ones(time.size)), options.get("entry", -np.inf)
    strata = pd.factorize(options.get("strata", np.zeros(time.size)))[0]
    pairs, agreeing = np.zeros((2, time.size))
    for i in np.flatnonzero(event):
        outlives = (time > time[i]) | ((time == time[i]) & ~event)
        counted = weight[i] * weight * (outlives & (entry < time[i]) & (strata == strata[i]))
        for total, part in ((pairs, counted), (agreeing, counted * (1 + np.sign(risk[i] - risk)) / 2)):
            total += part
            total[i] += part.sum()
    if not pairs.any():
        return Estimate()
    c = agreeing.sum() / pairs.sum()
    return Estimate(c, float(2 * np.linalg.norm(agreeing - c * pairs) / pairs.sum()))


def calibration_slope(follow_up: FollowUp, risk: Floats) -> Estimate:
    """The risk's own Cox coefficient: 1 where its spread is right, less where it is overfitted."""
    if np.ptp(risk) == 0:
        return Estimate()
    cox = CoxPH().fit(risk[:, None], follow_up.y, **follow_up.without_offset)
    return Estimate(cox.coef_[0], cox.standard_error_[0]) if cox.converged_ else Estimate()


def tertiles(risk: Floats) -> Indices:
    """0 for low risk, 1 for moderate and 2 for high. Equal risks stay together, so a group can be empty."""
    low, high = np.quantile(risk, [1 / 3, 2 / 3])
    return 1 + (risk > high).astype(np.intp) - (risk < low)


def log_rank(follow_up: FollowUp, groups: Indices) -> float:
    """The p-value of the log-rank test, within strata and without weights. NaN where nothing is compared."""
    if np.ptp(groups) == 0:
        return np.nan
    time, strata, entry = follow_up.y["time"], *map(follow_up.options.get, ("strata", "entry"))
    if strata is not None and entry is not None:
        # statsmodels fails on the two together. A stretch of time for each stratum gives the same risk sets.
        shift = pd.factorize(strata)[0] * 2 * (time.max() - entry.min())
        time, strata, entry = time + shift, None, entry + shift
    try:
        test = survdiff(time, follow_up.y["event"], groups, strata=strata, entry=entry)
    except np.linalg.LinAlgError:
        return np.nan
    return float(chi2.sf(test[0], np.unique(groups).size - 1))  # statsmodels' 1 - cdf is 0 below 1e-16
