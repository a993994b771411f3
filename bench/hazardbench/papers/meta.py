"""Random-effects meta-analysis of hazard ratios that are known by their 95% intervals."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import chi2, norm
from statsmodels.stats.meta_analysis import combine_effects

_Z = norm.ppf(0.975)


@dataclass(frozen=True)
class Pooled:
    hazard_ratio: float
    low: float
    high: float
    p: float
    heterogeneity_p: float
    i_squared: float


def pool(hazard_ratio: ArrayLike, low: ArrayLike, high: ArrayLike) -> Pooled:
    """DerSimonian and Laird's estimate."""
    effect, error = np.log(hazard_ratio), (np.log(high) - np.log(low)) / (2 * _Z)
    result = combine_effects(effect, error**2, method_re="dl")
    # statsmodels leaves the moment estimate negative, where DerSimonian and Laird take 0: the fixed effect.
    if result.tau2 > 0:
        mean, sd = result.mean_effect_re, result.sd_eff_w_re
    else:
        mean, sd = result.mean_effect_fe, result.sd_eff_w_fe
    return Pooled(
        hazard_ratio=np.exp(mean),
        low=np.exp(mean - _Z * sd),
        high=np.exp(mean + _Z * sd),
        p=2 * norm.sf(abs(mean / sd)),
        heterogeneity_p=chi2.sf(result.q, effect.size - 1),
        i_squared=max(result.i2, 0),
    )
