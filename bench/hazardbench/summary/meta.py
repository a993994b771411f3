"""Random-effects meta-analysis, by DerSimonian and Laird's method."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, logit
from scipy.stats import chi2, norm

from hazardbench.metrics.measures import Z95
from sparsehazard.likelihood.concordance import Estimate


@dataclass(frozen=True)
class Pooled:
    """An estimate with its 95% interval."""

    estimate: float
    low: float
    high: float
    p: float
    heterogeneity_p: float
    i_squared: float


@dataclass(frozen=True)
class Combined:
    """The mean of estimates, on their own scale."""

    mean: Estimate
    heterogeneity_p: float
    i_squared: float


def pool(hazard_ratio: ArrayLike, low: ArrayLike, high: ArrayLike) -> Pooled:
    """Of hazard ratios that are known by their 95% intervals."""
    return _pool(np.log(hazard_ratio), (np.log(high) - np.log(low)) / (2 * Z95), np.exp)


def pool_concordance(c_index: ArrayLike, error: ArrayLike) -> Pooled:
    """On the logit scale, where the p-value is that of a C-index of 0.5."""
    c = np.asarray(c_index)
    return _pool(logit(c), np.asarray(error) / (c * (1 - c)), expit)


def combine(effect: np.ndarray, error: np.ndarray) -> Combined:
    """Of estimates with their standard errors."""
    from statsmodels.stats.meta_analysis import combine_effects  # It is slow to import, and seldom needed.

    with np.errstate(all="ignore"):
        result = combine_effects(effect, error**2, method_re="dl")
    # statsmodels leaves the moment estimate negative, where DerSimonian and Laird take 0: the fixed effect.
    if result.tau2 > 0:
        mean = Estimate(result.mean_effect_re, result.sd_eff_w_re)
    else:
        mean = Estimate(result.mean_effect_fe, result.sd_eff_w_fe)
    return Combined(mean, chi2.sf(result.q, effect.size - 1), max(result.i2, 0))


def _pool(effect: np.ndarray, error: np.ndarray, back: np.ufunc) -> Pooled:
    combined = combine(effect, error)
    mean, sd = combined.mean
    return Pooled(
        estimate=back(mean),
        low=back(mean - Z95 * sd),
        high=back(mean + Z95 * sd),
        p=2 * norm.sf(abs(mean / sd)),
        heterogeneity_p=combined.heterogeneity_p,
        i_squared=combined.i_squared,
    )
