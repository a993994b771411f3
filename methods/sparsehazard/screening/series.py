"""Fits of single columns from one pass, where the effect is small. In a screen that is nearly everywhere.

The log of a risk set's sum is its cumulant generating function. With C_k the k-th cumulant of x summed over the
events, pl(b) - pl(0) = b * sum(x over the events) - sum(C_k b^k / k!).
"""

import numpy as np
from numpy.polynomial.polynomial import polyder, polyval
from scipy.special import factorial

from sparsehazard.kernels.arrays import Floats
from sparsehazard.likelihood.cox import CoxLikelihood
from sparsehazard.screening.walk import N_CUMULANTS, walk

_LAST_TERM = 1e-6
"""The series is trusted where its last term moves the standardised coefficient by less than this."""


def cumulants(likelihood: CoxLikelihood, X: Floats) -> Floats:
    """C_k by columns, for X in the input's order. Row 0 is 0, and row 1 has the events' own sum taken off."""
    sets, order, X = likelihood.sets, likelihood.order, np.ascontiguousarray(X)
    origin, work = X[order[:1]], np.zeros((4, 1, N_CUMULANTS + 1, X.shape[1]))
    walk(sets, likelihood.offset - likelihood.offset.mean(), X[:0], X, order, origin, True, work)
    events = likelihood.weight[0] * likelihood.target.event
    work[0, 0, 1] -= events @ X - events.sum() * origin[0]
    return work[0, 0]


def fit_series(cumulants: Floats, events: float) -> Floats:
    """The fields of `Screening` as rows. `converged` is 0 where the series cannot be trusted."""
    loss = cumulants / factorial(np.arange(N_CUMULANTS + 1))[:, None]
    slope, bend, coef = polyder(loss), polyder(loss, 2), np.zeros(loss.shape[1])
    with np.errstate(all="ignore"):
        for _ in range(4):
            information = polyval(coef, bend, tensor=False)
            step = polyval(coef, slope, tensor=False) / information
            coef -= step
        sd, square = np.sqrt(cumulants[2] / events), coef * coef
        last_term = (np.abs(slope[-1]) + np.abs(slope[-2]) * sd / 2) * square * square * np.abs(coef) / cumulants[2]
        trusted = (last_term + np.abs(step)) * sd < _LAST_TERM
        ratio = np.maximum(-2 * polyval(coef, loss, tensor=False), 0)
        return np.array([coef, information**-0.5, ratio, cumulants[1] ** 2 / cumulants[2], trusted])
