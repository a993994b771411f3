"""Metrics of which variables were chosen and how well their effects were estimated, averaged over splits."""

from collections.abc import Callable, Sequence
from statistics import fmean

import numpy as np

from hazardbench.records import Fit, Floats, Replicate

Measure = Callable[[Replicate, Sequence[Fit]], float | None]


def n_selected(replicate: Replicate, fits: Sequence[Fit]) -> float | None:
    counts = [np.count_nonzero(fit.selected) for fit in fits if fit.selected is not None]
    return fmean(counts) if counts else None


def of_selection(score: Callable[[int, int, int, int], float | None]) -> Measure:
    """A metric from the counts of true and false selections and of the effects and nulls that there are."""

    def measure(replicate: Replicate, fits: Sequence[Fit]) -> float | None:
        if replicate.truth is None:
            return None
        real = replicate.truth != 0
        effects = int(np.count_nonzero(real))
        scores = []
        for chosen in (fit.selected for fit in fits if fit.selected is not None):
            true = int(np.count_nonzero(chosen & real))
            scores.append(score(true, int(np.count_nonzero(chosen)) - true, effects, real.size - effects))
        return _mean(scores)

    return measure


def of_errors(score: Callable[[Floats], float]) -> Measure:
    """A metric from the estimated minus the true log hazard ratios."""

    def measure(replicate: Replicate, fits: Sequence[Fit]) -> float | None:
        if replicate.truth is None:
            return None
        return _mean([score(fit.coef - replicate.truth) for fit in fits if fit.coef is not None])

    return measure


def _mean(scores: Sequence[float | None]) -> float | None:
    present = [score for score in scores if score is not None]
    return fmean(present) if present else None


tpr = of_selection(lambda true, false, effects, nulls: true / effects if effects else None)
fpr = of_selection(lambda true, false, effects, nulls: false / nulls if nulls else None)
fdr = of_selection(lambda true, false, effects, nulls: false / max(true + false, 1))
n_false = of_selection(lambda true, false, effects, nulls: false)
mse = of_errors(lambda error: float(error @ error) / error.size)
mae = of_errors(lambda error: float(np.abs(error).sum()) / error.size)
l1_error = of_errors(lambda error: float(np.abs(error).sum()))
