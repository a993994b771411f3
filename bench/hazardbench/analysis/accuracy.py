"""Risks that no outcome of their own has shaped: their headline measures, and the verdict on them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.stats import rankdata

from hazardbench.cohort.covariates import Covariates
from hazardbench.metrics import measures
from hazardbench.metrics.measures import Z95
from hazardbench.metrics.prediction import are_log_hazards, on_test_rows, over_no_variable
from hazardbench.records import Fit, Floats, Replicate
from sparsehazard import Target
from sparsehazard.likelihood.concordance import Estimate, concordance_difference, estimate_concordance

NOT_DEFINED = "not defined"
_ALIKE = 0.01
FEWEST_EVENTS = 10
"""With fewer, a standard error of the C-index can be 0 by luck."""
_PREVALIDATED_VARIANCE = 2.0
"""Of two patients in different folds, each one's outcome shapes the other's risk. Without a signal every such pair so
enters a measure twice, which doubles the variance that a standard error for fixed risks gives."""


def held_out_risk(replicate: Replicate, fits: Sequence[Fit], comparable: bool = True) -> Floats:
    """Each row's risk. Scores that share no scale are made `comparable` as their ranks within a split."""
    risk = np.full(len(replicate.X), np.nan)
    for split, fit in zip(replicate.splits, fits, strict=True):
        risk[split.test] = fit.risk
        if comparable and not fit.log_hazard:
            risk[split.test] = (rankdata(fit.risk) - 0.5) / split.test.size
    return risk


@dataclass(frozen=True)
class Judged:
    """A model's predictions for patients that it has not seen. Another cohort is one split, with no training rows."""

    replicate: Replicate
    fits: Sequence[Fit]
    covariate_fits: Sequence[Fit]
    """The same by a Cox model of the covariates and the offset alone, if there are any."""
    covariates: Covariates
    coded: Floats
    """Rows by the covariates' names."""
    score: Floats
    """The features' part of each risk, or all of it where it has no parts."""
    horizons: Floats
    survival: Floats | None
    """Rows by horizons. NaN in a stratum that was not fitted."""
    why_no_survival: str
    time_label: str

    @property
    def target(self) -> Target:
        return self.replicate.data.target

    @property
    def is_external(self) -> bool:
        return not self.replicate.splits[0].train.size

    @property
    def source(self) -> str:
        return "the stored model's risk" if self.is_external else "pre-validated risk"

    @property
    def inflation(self) -> float:
        """The variance of a measure of these risks, over that of fixed ones."""
        return 1.0 if self.is_external else _PREVALIDATED_VARIANCE

    def widened(self, for_fixed_risks: Estimate | None) -> Estimate:
        value, error = for_fixed_risks or Estimate()
        return Estimate(value, error * np.sqrt(self.inflation))

    @cached_property
    def risk(self) -> Floats:
        return held_out_risk(self.replicate, self.fits)

    @cached_property
    def c_index(self) -> Estimate:
        return self.widened(on_test_rows(self.replicate, self.fits, estimate_concordance))

    @cached_property
    def covariates_c_index(self) -> Estimate:
        pooled = are_log_hazards(self.fits)
        return self.widened(on_test_rows(self.replicate, self.covariate_fits, estimate_concordance, pooled))

    @cached_property
    def gain(self) -> Estimate:
        """In C, over the covariates alone."""
        # Where no feature is used the two models are one, and differ only by their solvers' tolerances.
        if self.covariate_fits and np.ptp(self.risk - held_out_risk(self.replicate, self.covariate_fits)) < _ALIKE:
            return Estimate(0.0, 0.0)
        pairs = [
            replace(fit, risk=np.column_stack([np.asarray(fit.risk), np.asarray(alone.risk)]))
            for fit, alone in zip(self.fits, self.covariate_fits, strict=False)
        ]
        found = on_test_rows(self.replicate, pairs, lambda target, both: concordance_difference(target, *both.T))
        return self.widened(found)

    @cached_property
    def tertiles_p(self) -> float:
        return measures.log_rank(self.target, measures.tertiles(self.risk), self.inflation)


def measured(judged: Judged) -> dict[str, str]:
    """The study's metrics, with their errors, as text."""
    replicate, fits = judged.replicate, judged.fits
    found = {"C-index": with_error(judged.c_index)}
    if are_log_hazards(fits):
        found["Calibration slope"] = with_error(
            judged.widened(on_test_rows(replicate, fits, measures.calibration_slope))
        )
    found["Log-rank p of the tertiles"] = p_text(judged.tertiles_p)
    if (gain := over_no_variable(replicate, fits)) is not None:
        found["CVPL gain over no variable"] = f"{gain:.1f}"
    if judged.covariate_fits:
        found["C-index of the covariates alone"] = with_error(judged.covariates_c_index)
        found["Gain in C over them (95% CI)"] = with_limits(limits(judged.gain), "z.3f")
    return found


def verdict(judged: Judged) -> str:
    events = int(np.count_nonzero(judged.target.event * judged.target.weight))
    gain = judged.gain if judged.covariate_fits else None
    return verdict_on(judged.c_index, gain, events, Z95)


def verdict_on(c_index: Estimate, gain: Estimate | None, events: int, needed: float) -> str:
    """Whether a model beats chance, and the covariates, by the `needed` number of standard errors."""
    if events < FEWEST_EVENTS or np.isnan(c_index.value):
        return f"The model is no better than chance, as far as {events} events can show."

    def distance(estimate: Estimate, origin: float) -> tuple[bool, str]:
        if not (excess := estimate.value - origin) > 0:
            return False, f"is not above {origin:g}"
        z = excess / max(estimate.standard_error, 1e-12)
        return z > needed, f"is {f'{z:.2f}' if z < 100 else 'over 100'} standard errors above {origin:g}"

    predicts, how = distance(c_index, 0.5)
    claim = "beats chance" if predicts else "is no better than chance"
    grounds = f"Its C-index of {c_index.value:.3f} {how}"
    if gain is not None and predicts:
        adds, how = distance(gain, 0)
        claim += ", and it beats the covariates alone" if adds else ", but it is no better than the covariates alone"
        grounds += f", and its gain over the covariates of {gain.value:z.3f} {how}"
    return (
        f"The model {claim}, as far as {events:,} events show. {grounds}. A claim needs {needed:.2f} standard errors."
    )


def limits(estimate: Estimate) -> Floats:
    """The value and its 95% limits."""
    return estimate.value + np.array([0, -Z95, Z95]) * estimate.standard_error


def with_limits(values: Floats, digits: str = ".2f") -> str:
    if not np.isfinite(values).all():
        return NOT_DEFINED
    return "{} ({} to {})".format(*(format(value, digits) for value in values))


def with_error(estimate: Estimate | None) -> str:
    return NOT_DEFINED if estimate is None or np.isnan(estimate.value) else "{:.3f} (SE {:.3f})".format(*estimate)


def p_text(p: float) -> str:
    if np.isnan(p):
        return NOT_DEFINED
    return f"{p:.2g}" if p > 1e-300 else "<1e-300"
