"""Newton's method for each column of a block, beside the same covariates."""

import numpy as np

from sparsehazard.kernels.arrays import Floats
from sparsehazard.likelihood.cox import CoxLikelihood
from sparsehazard.screening.walk import walk

_MAX_STEPS = 60
_DECREMENT = 1e-9
ALIASED = 1e-13
"""Information under this share of a column's sum of squares is rounding error."""


def arranged(likelihood: CoxLikelihood, values: Floats) -> Floats:
    """A sorted and centred copy of some columns."""
    values = values.take(likelihood.order, axis=0)
    values -= values[0].copy()  # a constant column becomes exact zeros
    values -= values.mean(axis=0)
    return values


def _newton_step(
    likelihood: CoxLikelihood, Z: Floats, X: Floats, coef: Floats, observed: Floats, floor: Floats
) -> tuple[Floats, Floats, Floats, Floats]:
    """For each column: pl less a constant, Newton's step, its decrement, and the column's information."""
    m, lanes = coef.shape
    work = np.zeros((4, m + 1, m + 1, lanes))
    offset = likelihood.offset - likelihood.offset.mean()
    walk(likelihood.sets, offset, Z, X, np.arange(len(X)), np.ascontiguousarray(coef), False, work)
    value = np.sum(coef * observed, axis=0) - work[0, 0, 0]
    sums = np.where(np.isfinite(work[0]).all(axis=(0, 1)), work[0], 0.0)
    gradient, lower = observed - sums[1:, 0], sums[1:, 1:]

    # Gaussian elimination, with the column last. A pivot under its floor is aliased, and takes no step.
    step, pivot = gradient.copy(), np.empty(coef.shape)
    for a in range(m):
        pivot[a] = np.where(lower[a, a] > floor[a], lower[a, a], np.inf)
        lower[a + 1 :, a + 1 :] -= lower[a + 1 :, a, None] * (lower[a + 1 :, a] / pivot[a])
        step[a + 1 :] -= lower[a + 1 :, a] * (step[a] / pivot[a])
    for a in reversed(range(m)):
        step[a] = (step[a] - np.sum(lower[a + 1 :, a] * step[a + 1 :], axis=0)) / pivot[a]
    return value, step, np.sum(gradient * step, axis=0), pivot[-1]


def fit_block(likelihood: CoxLikelihood, Z: Floats, X: Floats, start: Floats) -> tuple[Floats, Floats]:
    """Fit Z with each column of X, sorted and centred. Returns all coefficients, and the other fields."""
    events, lanes = likelihood.sets.event_weight[0], X.shape[1]
    coef = np.repeat(start, lanes, axis=1)
    observed = np.vstack([np.tile((events @ Z)[:, None], lanes), events @ X])
    squares = np.vstack([np.tile(np.sum(Z**2, axis=0)[:, None], lanes), np.einsum("ij,ij->j", X, X)])
    floor = ALIASED * events.mean() * squares
    value, step, decrement, information = _newton_step(likelihood, Z, X, coef, observed, floor)
    null, score = value.copy(), decrement.copy()
    for _ in range(_MAX_STEPS):
        at = np.flatnonzero(decrement > _DECREMENT)
        if not at.size:
            break
        trial = coef[:, at] + step[:, at]
        part = X if at.size == lanes else X.take(at, axis=1)
        new = _newton_step(likelihood, Z, part, trial, observed[:, at], floor[:, at])
        better = new[0] >= value[at] - 1e-12 * np.abs(value[at])
        step[:, at] /= 2
        for old, fresh in zip((coef, value, step, decrement, information), (trial, *new), strict=True):
            old[..., at[better]] = fresh[..., better]
    converged = decrement <= _DECREMENT
    error = np.where(np.isfinite(information), information**-0.5, np.inf)
    return coef + step * converged, np.array([error, np.maximum(2 * (value - null), 0), score, converged])


def fit_covariates(likelihood: CoxLikelihood, Z: Floats) -> Floats:
    """The start of `fit_block`: the coefficients of Z alone and then 0, as one column."""
    n, q = Z.shape
    return fit_block(likelihood, Z, np.zeros((n, 1)), np.zeros((q + 1, 1)))[0]
