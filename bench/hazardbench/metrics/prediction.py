"""Metrics of how well a fit predicts rows that it has not seen."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from hazardbench.metrics import measures
from hazardbench.metrics.registry import METRICS, SHARE, Metric, metric
from hazardbench.records import Fit, Floats, Replicate, curve_times
from sparsehazard import Target, partial_likelihood
from sparsehazard.likelihood.concordance import Estimate, estimate_concordance
from sparsehazard.likelihood.cox import added_likelihood


def _horizon(everyone: Target) -> float:
    """Where Uno's C and the Brier score stop, since their weights are unstable beyond."""
    return float(np.quantile(everyone.time, 0.9))


def on_test_rows(
    replicate: Replicate, fits: Sequence[Fit], score: Callable[[Target, Floats], Estimate], pooled: bool = True
) -> Estimate | None:
    """Pool the splits' test rows if their risks share a scale; else judge each split alone, and average."""
    risks = [fit.risk for fit in fits if fit.risk is not None]
    tests = [split.test for split in replicate.splits]
    if len(risks) < len(tests) or not all(test.size for test in tests):
        return None
    if pooled and are_log_hazards(fits):
        tests, risks = [np.concatenate(tests)], [np.concatenate(risks)]
    return _average([score(replicate.data.target[test], risk) for test, risk in zip(tests, risks, strict=True)])


def are_log_hazards(fits: Sequence[Fit]) -> bool:
    return all(fit.log_hazard for fit in fits)


def _average(estimates: Sequence[Estimate]) -> Estimate:
    if not (defined := [one for one in estimates if not np.isnan(one.value)]):
        return Estimate()
    values, errors = np.transpose(defined)
    return Estimate(values.mean(), float(np.linalg.norm(errors)) / len(defined))


def _value(estimate: Estimate | None) -> float | None:
    return None if estimate is None else estimate.value


@metric("higher", "C-index", bounds=SHARE, headline=4)
def c_index(replicate: Replicate, fits: Sequence[Fit]) -> float | None:
    """Harrell's concordance on the test rows."""
    return _value(on_test_rows(replicate, fits, estimate_concordance))


@metric("higher", "C within folds", bounds=SHARE, default=False)
def c_within(replicate: Replicate, fits: Sequence[Fit]) -> float | None:
    """Harrell's concordance within each split's test rows, averaged over the splits."""
    return _value(on_test_rows(replicate, fits, estimate_concordance, pooled=False))


@metric(None, "SE of C", default=False)
def c_error(replicate: Replicate, fits: Sequence[Fit]) -> float | None:
    """Standard error of the C within folds, from the test rows being a sample. It treats the risks as fixed."""
    estimate = on_test_rows(replicate, fits, estimate_concordance, pooled=False)
    return None if estimate is None else estimate.standard_error


@metric("higher", "Test PL", headline=6, adds_up=True)
def test_pl(replicate: Replicate, fits: Sequence[Fit]) -> float | None:
    """Log partial likelihood of the test rows."""
    if not are_log_hazards(fits):
        return None
    return _value(on_test_rows(replicate, fits, lambda target, risk: Estimate(partial_likelihood(target, risk))))


@metric("higher", "CVPL", adds_up=True)
def cvpl(replicate: Replicate, fits: Sequence[Fit]) -> float | None:
    """Log partial likelihood that the test rows add to the training rows."""
    total = 0.0
    for split, fit in zip(replicate.splits, fits, strict=True):
        if not fit.log_hazard or fit.risk is None or fit.train_risk is None:
            return None
        rows, risk = np.r_[split.train, split.test], np.r_[fit.train_risk, fit.risk]
        total += added_likelihood(replicate.data.target[rows], risk[None], np.arange(rows.size) < split.train.size)[0]
    return total


@metric("higher", "CVPL gain", default=False)
def cvpl_gain(replicate: Replicate, fits: Sequence[Fit]) -> float | None:
    """CVPL less that of a model with no variable, per 100 events. Under 0, the model does harm."""
    events = sum(np.vdot(one.weight, one.event) for one in (replicate.data.target[s.test] for s in replicate.splits))
    gain = over_no_variable(replicate, fits)
    return None if gain is None else 100 * gain / events if events else np.nan


def over_no_variable(replicate: Replicate, fits: Sequence[Fit]) -> float | None:
    offset = replicate.data.target.offset
    empty = [Fit(risk=offset[one.test], train_risk=offset[one.train], log_hazard=True) for one in replicate.splits]
    added = cvpl(replicate, fits)
    return None if added is None else added - (cvpl(replicate, empty) or 0)


@metric("higher", "Uno's C", bounds=SHARE, default=False)
def uno_c(replicate: Replicate, fits: Sequence[Fit]) -> float | None:
    """Concordance weighted for censoring."""
    everyone = replicate.data.target

    def score(rows: Target, risk: Floats) -> Estimate:
        inverse = measures.inverse_chance(everyone, rows, rows.time, "left")
        return estimate_concordance(rows, risk, inverse**2 * (rows.time < _horizon(everyone)))

    return _value(on_test_rows(replicate, fits, score))


@metric("lower", "IBS", bounds=SHARE, default=False, needs_curves=True)
def ibs(replicate: Replicate, fits: Sequence[Fit]) -> float | None:
    """Integrated Brier score of the test rows' survival curves."""
    everyone, scores = replicate.data.target, []
    for split, fit in zip(replicate.splits, fits, strict=True):
        if fit.survival is None or fit.survival_times is None:
            return None
        rows, times = everyone[split.test], fit.survival_times
        usable = (times >= rows.time.min()) & (times < rows.time.max()) & (times <= _horizon(everyone))
        if split.train.size:  # Horizons must not move the grid.
            usable &= np.isin(times, curve_times(everyone[split.train]))
        if usable.sum() > 1 and rows.event.any():
            curve = measures.brier(everyone, rows, fit.survival[:, usable], times[usable])
            scores.append(Estimate(float(np.trapezoid(curve, times[usable]) / np.ptp(times[usable]))))
    return _average(scores).value


def _followed_to(replicate: Replicate, horizon: float | None) -> tuple[float, ...]:
    """Nothing is known of a time that no row has outlived."""
    times = (horizon,) if horizon else replicate.horizons
    return times if max(times) < replicate.data.target.time.max() else ()


@metric("higher", "AUC", bounds=SHARE, default=False, narrows_to="horizon")
def auc(replicate: Replicate, fits: Sequence[Fit], horizon: float | None = None) -> float | None:
    """Chance that a row with an event by the horizon has a higher risk than one without, weighted for censoring."""
    if not (horizon or replicate.horizons) or any(fit.risk is None for fit in fits):
        return None
    everyone = replicate.data.target
    scores = [partial(measures.auc, everyone, time=time) for time in _followed_to(replicate, horizon)]
    values = [_value(on_test_rows(replicate, fits, score)) for score in scores]
    return None if None in values else float(np.mean(np.array(values or np.nan)))


@metric("lower", "Brier score", bounds=SHARE, default=False, needs_curves=True, narrows_to="horizon")
def brier(replicate: Replicate, fits: Sequence[Fit], horizon: float | None = None) -> float | None:
    """Mean squared error of the test rows' survival at the horizon, weighted for censoring."""
    if not (horizon or replicate.horizons):
        return None
    everyone, times, survival = replicate.data.target, np.array(_followed_to(replicate, horizon)), []
    for fit in fits:
        if fit.survival is None or fit.survival_times is None:
            return None
        survival.append(fit.survival[:, np.searchsorted(fit.survival_times, times)])
    rows = everyone[np.concatenate([split.test for split in replicate.splits])]
    return measures.brier(everyone, rows, np.vstack(survival), times).mean() if times.size else np.nan


@metric(None, "Calibration slope", default=False)
def calibration_slope(replicate: Replicate, fits: Sequence[Fit]) -> float | None:
    """Cox coefficient of the test risk; 1 is ideal."""
    return _value(on_test_rows(replicate, fits, measures.calibration_slope)) if are_log_hazards(fits) else None


@metric(None, "Censoring", bounds=SHARE, family="")
def censoring(replicate: Replicate, fits: Sequence[Fit]) -> float:
    """Share of the training rows that are censored."""
    return 1 - replicate.data.target.event[np.concatenate([split.train for split in replicate.splits])].mean()


METRICS["seconds"] = Metric(None, "lower", "Seconds", "Time to fit, tuning included.", headline=7)
