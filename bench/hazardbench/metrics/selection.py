"""Metrics of which variables were chosen and how well their effects were estimated, averaged over splits."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from statistics import fmean

import numpy as np

from hazardbench.metrics.registry import METRICS, SHARE, Measure, Metric, metric
from hazardbench.records import Fit, Floats, Masks, Replicate

_COUNT = (0.0, np.inf)
_FAMILY = "Selection and estimation"


def _of_selection(score: Callable[[Masks, Masks], float | None]) -> Measure:
    """From the chosen and the true columns, among those that a method is free to leave out."""

    def measure(replicate: Replicate, fits: Sequence[Fit]) -> float | None:
        if (truth := replicate.data.truth) is None:
            return None
        free = partial(np.delete, obj=list(replicate.unpenalized)) if replicate.unpenalized else np.asarray
        return mean_of_present(
            score(free(fit.selected), free(truth.support)) for fit in fits if fit.selected is not None
        )

    return measure


def _of_errors(score: Callable[[Floats], float]) -> Measure:
    """From the estimated minus the true log hazard ratios."""

    def measure(replicate: Replicate, fits: Sequence[Fit]) -> float | None:
        if replicate.truth is None:
            return None
        return mean_of_present(score(fit.coef - replicate.truth) for fit in fits if fit.coef is not None)

    return measure


def mean_of_present(scores: Iterable[float | None]) -> float | None:
    present = [score for score in scores if score is not None]
    return fmean(present) if present else None


of_selection = partial(metric, by=_of_selection, family=_FAMILY)
of_errors = partial(metric, by=_of_errors, family=_FAMILY, needs_true_coef=True)


@of_selection("higher", "TPR", bounds=SHARE, headline=1)
def tpr(chosen: Masks, real: Masks) -> float | None:
    """Share of the true effects that are selected."""
    return chosen[real].mean() if real.any() else None


@of_selection("lower", "FPR", bounds=SHARE)
def fpr(chosen: Masks, real: Masks) -> float | None:
    """Share of the variables without effect that are selected."""
    return None if real.all() else chosen[~real].mean()


@of_selection("lower", "FDR", bounds=SHARE, headline=2)
def fdr(chosen: Masks, real: Masks) -> float:
    """False share of a replicate's selections, 0 where there are none."""
    return (~real[chosen]).mean() if chosen.any() else 0


_POOLED = "All replicates' false selections over all selections."
METRICS["fdr_pooled"] = Metric(None, "lower", "Pooled FDR", _POOLED, _FAMILY, SHARE, ratio_of=("n_false", "n_selected"))


@metric(None, "Selected", family=_FAMILY, bounds=_COUNT, headline=5)
def n_selected(replicate: Replicate, fits: Sequence[Fit]) -> float | None:
    """Number of variables selected."""
    return mean_of_present(fit.selected.sum() for fit in fits if fit.selected is not None)


@of_selection("higher", "True selections", bounds=_COUNT, default=False)
def n_true(chosen: Masks, real: Masks) -> float:
    """Number selected that have an effect."""
    return (chosen & real).sum()


@of_selection("lower", "False selections", bounds=_COUNT)
def n_false(chosen: Masks, real: Masks) -> float:
    """Number selected without an effect."""
    return (chosen & ~real).sum()


@of_errors("lower", "MSE")
def mse(error: Floats) -> float:
    """Sum of squared errors of the log hazard ratios, over p."""
    return float(error @ error) / error.size


@of_errors("lower", "MAE")
def mae(error: Floats) -> float:
    """Sum of absolute errors of the log hazard ratios, over p."""
    return l1_error(error) / error.size


@of_errors("lower", "L1 error", headline=3)
def l1_error(error: Floats) -> float:
    """Sum of those absolute errors."""
    return float(np.abs(error).sum())
