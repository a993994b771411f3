"""Metrics of how well a fit predicts rows that it has not seen."""

from collections.abc import Callable, Sequence
from math import isnan, nan
from statistics import fmean

import numpy as np
from numpy.typing import NDArray
from sksurv.metrics import concordance_index_ipcw, integrated_brier_score

import sparsehazard
from hazardbench.records import Fit, Floats, Replicate

Outcome = NDArray[np.void]
_HORIZON = 0.9
"""Uno's C and the Brier score stop at this quantile of the times, past which their weights are unstable."""


def c_index(replicate: Replicate, fits: Sequence[Fit]) -> float | None:
    return _on_test_rows(replicate, fits, sparsehazard.concordance)


def uno_c(replicate: Replicate, fits: Sequence[Fit]) -> float | None:
    horizon = _horizon(replicate)

    def score(y: Outcome, risk: Floats) -> float:
        first_event = y["time"][y["event"]].min(initial=np.inf)
        if first_event >= min(horizon, y["time"].max()):
            return nan
        return concordance_index_ipcw(replicate.y, y, risk, tau=horizon)[0]

    return _on_test_rows(replicate, fits, score)


def test_pl(replicate: Replicate, fits: Sequence[Fit]) -> float | None:
    return _on_test_rows(replicate, fits, sparsehazard.partial_likelihood) if _log_hazards(fits) else None


def cvpl(replicate: Replicate, fits: Sequence[Fit]) -> float | None:
    """Equation 12 of Tang et al.: what each split's test rows add to the partial likelihood."""
    total = 0.0
    for split, fit in zip(replicate.splits, fits, strict=True):
        if not fit.log_hazard or fit.risk is None or fit.train_risk is None:
            return None
        both = replicate.y.take(np.concatenate([split.train, split.test]))
        total += sparsehazard.partial_likelihood(both, np.concatenate([fit.train_risk, fit.risk]))
        total -= sparsehazard.partial_likelihood(both[: split.train.size], fit.train_risk)
    return total


def calibration_slope(replicate: Replicate, fits: Sequence[Fit]) -> float | None:
    def score(y: Outcome, risk: Floats) -> float:
        if np.ptp(risk) == 0 or not y["event"].any():
            return nan
        model = sparsehazard.CoxPH().fit(risk[:, None], y)
        return model.coef_[0] if model.converged_ else nan

    return _on_test_rows(replicate, fits, score) if _log_hazards(fits) else None


def ibs(replicate: Replicate, fits: Sequence[Fit]) -> float | None:
    scores = []
    for split, fit in zip(replicate.splits, fits, strict=True):
        if fit.survival is None or fit.survival_times is None:
            return None
        y, times = replicate.y[split.test], fit.survival_times
        usable = (times >= y["time"].min()) & (times < y["time"].max()) & (times <= _horizon(replicate))
        if usable.sum() > 1 and y["event"].any():
            scores.append(integrated_brier_score(replicate.y, y, fit.survival[:, usable], times[usable]))
    return _mean_of_defined(scores)


def censoring(replicate: Replicate, fits: Sequence[Fit]) -> float:
    return 1 - np.count_nonzero(replicate.y["event"]) / replicate.y.size


def _on_test_rows(replicate: Replicate, fits: Sequence[Fit], score: Callable[[Outcome, Floats], float]) -> float | None:
    """Pool the splits' test rows if their risks share a scale; else judge each split alone, and average."""
    risks = [fit.risk for fit in fits if fit.risk is not None]
    tests = [split.test for split in replicate.splits]
    if len(risks) < len(tests) or not all(test.size for test in tests):
        return None
    if _log_hazards(fits):
        tests, risks = [np.concatenate(tests)], [np.concatenate(risks)]
    return _mean_of_defined([score(replicate.y.take(t), risk) for t, risk in zip(tests, risks, strict=True)])


def _log_hazards(fits: Sequence[Fit]) -> bool:
    return all(fit.log_hazard for fit in fits)


def _horizon(replicate: Replicate) -> float:
    return float(np.quantile(replicate.y["time"], _HORIZON))


def _mean_of_defined(scores: list[float]) -> float:
    return fmean([score for score in scores if not isnan(score)] or [nan])
