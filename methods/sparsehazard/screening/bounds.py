"""Limits on the statistics of whole fits, from score tests, for several weightings of the rows at once.

The three tests agree where the likelihood is quadratic. Let b be Newton's first step for a column x, and let
t^2 = b^2 * sum(expected * x^4) / information, which measures how far the information drifts over that step. Wald's
statistic then differs from the score test's by a share of order t^2 / 6, and the likelihood ratio by one of t / 3.
The limits allow 1.5 to 2 times that, and open wide for a rare variant, an outlier or a large effect.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from sparsehazard.kernels.arrays import Floats, Matrix
from sparsehazard.likelihood.cox import CoxLikelihood
from sparsehazard.screening.fitting import ALIASED, arranged, fit_covariates
from sparsehazard.screening.sums import Reals, squared_means, standardised

_ROUNDING, _NEAR_ZERO = 0.002, 1e-4
"""What single precision and the whole fits' tolerance may cost a statistic: a share of it, and an amount."""
_LEAST_LEFT = 0.01
"""Information under this share of a column's sum of squares has lost too many digits to be trusted."""
_BLOCK = 2**19  # numbers


class _Null(NamedTuple):
    """The model of the covariates alone. Rows are in the likelihood's order."""

    expected: Floats
    linear: Floats
    """Times a column, these rows give its score, and then its coefficients on the whitened covariates."""
    norms: Floats
    """Of each whitened covariate: the fourth root of sum(expected * z^4), and its largest size."""
    risk: Floats
    factors: Floats
    """With these two, `squared_means` sums the squared means of the events' risk sets."""


def _null_model(likelihood: CoxLikelihood, covariates: Floats) -> _Null:
    sets, Z = likelihood.sets, arranged(likelihood, covariates)
    eta = likelihood.offset + Z @ fit_covariates(likelihood, Z)[:-1, 0]
    _, gradient, products = likelihood.derivatives(eta, Z.T)
    expected = np.maximum(sets.event_weight[0] - gradient, 0)

    # The symmetric root keeps a covariate that has next to no information from mixing with the others.
    information = products @ Z
    is_free = information.diagonal() > ALIASED * sets.event_weight[0].mean() * np.sum(Z**2, axis=0)
    scale = is_free / np.sqrt(np.where(is_free, information.diagonal(), 1))
    values, vectors = np.linalg.eigh(information * np.outer(scale, scale))
    whitening = (vectors / np.sqrt(np.where(values > 1e-12, values, np.inf))) @ vectors.T * scale
    whitened = whitening @ (Z - expected @ Z / expected.sum()).T
    norms = np.array([(whitened**4 @ expected) ** 0.25, np.abs(whitened).max(axis=1)])

    shift, share = eta[sets.weight[0] > 0].max(), sets.share[0]
    risk = sets.weight[0] * np.exp(np.minimum(eta - shift, 0))
    total = np.exp(likelihood.scratch.log_denominator - shift, where=share > 0, out=np.ones(share.size))
    # A risk set that is lost in the running sums makes every limit infinite.
    least = 1e-25 if likelihood.target.entry is None else 1e-10
    factor = np.sqrt(share) / np.where(total > least * risk.sum(), total, np.nan)
    factors = np.column_stack([factor, factor * (1 - sets.fraction[0])])
    return _Null(expected, np.vstack([gradient, whitening @ products]), norms, risk, factors)


def score_tests(
    likelihoods: Sequence[CoxLikelihood], covariates: Floats, X: Matrix, missing: float
) -> tuple[Reals, Reals]:
    """Likelihoods by columns: the score test's statistic, and t^2, which is infinite where that cannot be trusted.

    The likelihoods differ only in their weights. A value that is NaN or `missing` counts as its column's mean.
    """
    first, (n, p) = likelihoods[0], X.shape
    real: Any = np.float32 if first.target.entry is None else np.float64  # late entries are subtracted
    nulls = [_null_model(likelihood, covariates) for likelihood in likelihoods]
    expected, linear, norms, risk, factors = (np.array(field, dtype=real) for field in zip(*nulls, strict=True))
    most_expected, width = expected.max(axis=0), max(32, _BLOCK // n // 32 * 32)
    score, drift = np.empty((2, len(nulls), p), dtype=real)
    for start in range(0, p, width):
        part = slice(start, start + width)
        block = standardised(X[:, part], first.order, missing, real)
        lanes = block.shape[1]
        products = (linear.reshape(-1, n) @ block).reshape(len(nulls), -1, lanes)
        means, work = np.zeros((len(nulls), lanes), dtype=real), np.empty((2, lanes), dtype=real)
        for at, out in enumerate(means):
            squared_means(first.sets, risk[at], factors[at], block, work, out)
        squares = expected @ np.square(block, out=block)
        fourths = most_expected @ np.square(block, out=block)
        score[:, part], drift[:, part] = _from_sums(products, means, squares, fourths, norms)
    return score, drift


def _from_sums(products: Reals, means: Reals, squares: Reals, fourths: Reals, norms: Reals) -> tuple[Reals, Reals]:
    gradient, regression = products[:, 0], products[:, 1:]
    information = squares - means - np.einsum("kaj,kaj->kj", regression, regression)
    is_constant = fourths == 0
    trusted = (information > _LEAST_LEFT * squares) & (squares > 1e-12)
    with np.errstate(all="ignore"):
        step = np.abs(gradient) / information
        # What counts is the column less its regression on the covariates, whose outliers it may thus inherit.
        added_norm, added_size = np.moveaxis(norms @ np.abs(regression), 1, 0)
        fourths = np.square(np.sqrt(fourths) + added_norm**2)
        # An outlier of whom little is expected gains weight along the step.
        drift = step**2 * fourths / information * np.exp(step * (1 + added_size) / 2)
        score, drift = np.where(trusted, np.abs(gradient) * step, 0), np.where(trusted, drift, np.inf)
    drift[:, is_constant] = 0
    return score, drift


def limits(score: Reals, drift: Reals, test: str) -> tuple[Reals, Reals]:
    """The least and the most that the statistic of a whole fit can be, before any correction for robust errors."""
    margin = np.where(np.isfinite(drift), np.float32(_ROUNDING), np.inf)
    if test != "score":
        # From 1 on a single outlier may hold all the information, and hide what the other rows say.
        drift = np.where(drift < 1, drift, np.inf)
        margin += drift * (1 + drift) / 3
    if test == "likelihood-ratio":
        margin += np.sqrt(drift) / 2
    factor = np.exp(margin)
    return np.maximum(score / factor - _NEAR_ZERO, 0), (score + _NEAR_ZERO) * factor
