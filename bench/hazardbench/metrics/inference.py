"""Metrics of what a fit says beyond its choice: estimates with intervals, a ranking, and credible sets.

Bias, empirical SE, coverage and width are those of Morris, White and Crowther (2019).
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from sklearn.metrics import average_precision_score, roc_auc_score

from hazardbench.metrics.registry import METRICS, SHARE, Measure, Metric, Pooling, TruthOf, metric
from hazardbench.metrics.selection import mean_of_present
from hazardbench.records import Fit, Floats, Indices, Masks, Replicate, Truth

_FAMILY = "Inference"


def estimands(truth: Truth | None, column: float | None = None) -> tuple[Indices, Floats]:
    """One column, counted from 1, or else those with an effect, in the order of its size. With their true values."""
    if truth is None or truth.coef is None:
        return np.empty(0, dtype=np.intp), np.empty(0)
    columns = np.flatnonzero(truth.support if column is None else np.arange(1, truth.coef.size + 1) == column)
    columns = columns[np.argsort(truth.coef[columns], kind="stable")]
    return columns, truth.coef[columns]


@metric(None, "Bias", family=_FAMILY, default=False, needs_true_coef=True, narrows_to="column")
def bias(replicate: Replicate, fits: Sequence[Fit], column: float | None = None) -> float | None:
    """Estimate less truth, over the true effects, each turned to be positive. Under 0, they are shrunk."""
    columns, real = estimands(replicate.data.truth, column)
    sign = np.sign(real) if column is None else 1
    errors = (sign * (fit.coef[columns] - real) for fit in fits if fit.coef is not None)
    return mean_of_present(map(np.mean, errors)) if columns.size else None


def _of_intervals(score: Callable[[Floats, Floats, Floats], Floats]) -> Measure:
    def measure(replicate: Replicate, fits: Sequence[Fit], column: float | None = None) -> float | None:
        columns, real = estimands(replicate.data.truth, column)
        limits = [fit.interval[columns].T for fit in fits if fit.interval is not None]
        return mean_of_present(score(low, high, real).mean() for low, high in limits) if columns.size else None

    return measure


of_intervals = partial(
    metric, by=_of_intervals, family=_FAMILY, default=False, needs="interval", needs_true_coef=True, narrows_to="column"
)


@of_intervals(None, "Coverage", bounds=SHARE)
def coverage(low: Floats, high: Floats, real: Floats) -> Floats:
    """Share of the true effects that lie within their 95% intervals."""
    return (low <= real) & (real <= high)


@of_intervals(None, "Interval width")
def interval_width(low: Floats, high: Floats, real: Floats) -> Floats:
    """Mean width of the true effects' intervals."""
    return high - low


def _error_sums(fits: Sequence[Fit], truth: TruthOf, column: float | None = None) -> Floats | None:
    """For each estimand: the count, the sum and the sum of squares of its errors."""
    if fits[0].coef is None:
        return None
    columns, real = estimands(truth(), column)
    errors = np.array([fit.coef[columns] - real for fit in fits if fit.coef is not None])
    return np.array([(errors**power).sum(axis=0) for power in range(3)]) if columns.size else None


def _empirical_se(sums: Floats) -> float:
    count, total, squares = sums
    return np.sqrt(np.maximum(squares - total**2 / count, 0).mean() / (count[0] - 1)) if count[0] > 1 else np.nan


METRICS["empirical_se"] = Metric(
    None,
    None,
    "Empirical SE",
    "Standard deviation of a true effect's estimates over the replicates; the root mean square over those effects.",
    _FAMILY,
    needs_true_coef=True,
    narrows_to="column",
    pooling=Pooling(_error_sums, _empirical_se),
)


def _selection_counts(fits: Sequence[Fit], truth: TruthOf) -> Floats | None:
    """The number of fits, and then how many of them selected each column."""
    masks = [fit.selected for fit in fits if fit.selected is not None]
    return np.r_[len(masks), np.sum(masks, axis=0)] if masks else None


def _stability(counts: Floats) -> float:
    if (fits := counts[0]) < 2 or not 0 < (mean := counts[1:].mean() / fits) < 1:
        return np.nan
    shares = counts[1:] / fits
    return 1 - fits / (fits - 1) * np.mean(shares * (1 - shares)) / (mean * (1 - mean))


METRICS["stability"] = Metric(
    None,
    "higher",
    "Stability",
    "Agreement of the selections of all fits, by Nogueira et al. (2018): 1 if they are the same, 0 if as by chance.",
    _FAMILY,
    pooling=Pooling(_selection_counts, _stability),
)


def ranking(fit: Fit) -> Floats | None:
    """What a fit ranks the columns by."""
    if fit.importance is not None:
        return fit.importance
    if fit.inclusion is not None:
        return fit.inclusion
    return None if fit.coef is None else np.abs(fit.coef)


def _of_ranking(score: Callable[[Masks, Floats], float]) -> Measure:
    def measure(replicate: Replicate, fits: Sequence[Fit]) -> float | None:
        if (truth := replicate.data.truth) is None:
            return None
        free = partial(np.delete, obj=list(replicate.unpenalized))
        if (real := free(truth.support)).all() or not real.any():
            return None
        return mean_of_present(score(real, free(ranks)) for ranks in map(ranking, fits) if ranks is not None)

    return measure


of_ranking = partial(metric, by=_of_ranking, family=_FAMILY, bounds=SHARE, default=False)


@of_ranking("higher", "Ranking AUC")
def selection_auc(real: Masks, ranks: Floats) -> float:
    """Chance that a true effect ranks above a column without one. Ties count a half."""
    return roc_auc_score(real, ranks)


@of_ranking("higher", "Average precision")
def selection_ap(real: Masks, ranks: Floats) -> float:
    """Mean, over the true effects, of the true share of the columns that rank at least as high."""
    return average_precision_score(real, ranks)


def _of_sets(score: Callable[[Masks, Masks], float | None]) -> Measure:
    def measure(replicate: Replicate, fits: Sequence[Fit]) -> float | None:
        if (truth := replicate.data.truth) is None:
            return None
        real = truth.support.copy()
        real[list(replicate.unpenalized)] = False
        return mean_of_present(score(fit.sets, real) for fit in fits if fit.sets is not None)

    return measure


of_sets = partial(metric, by=_of_sets, family=_FAMILY, default=False, needs="sets")


@of_sets("higher", "Set power", bounds=SHARE)
def set_power(sets: Masks, real: Masks) -> float | None:
    """Share of the true effects that are in a credible set."""
    return sets[:, real].any(axis=0).mean() if real.any() else None


@of_sets("higher", "Set coverage", bounds=SHARE)
def set_coverage(sets: Masks, real: Masks) -> float:
    """Share of the credible sets that hold a true effect; undefined where there is no set."""
    return sets[:, real].any(axis=1).mean() if len(sets) else np.nan


@of_sets("lower", "Set size")
def set_size(sets: Masks, real: Masks) -> float:
    """Mean number of columns in a credible set."""
    return sets.sum(axis=1).mean() if len(sets) else np.nan
