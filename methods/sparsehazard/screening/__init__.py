"""One Cox fit for each of many columns."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.special import erfc

from sparsehazard.inputs.target import Data
from sparsehazard.kernels.arrays import Floats, Indices, Mask, dense_columns
from sparsehazard.likelihood.cox import CoxLikelihood
from sparsehazard.likelihood.robust import score_residuals
from sparsehazard.screening.fitting import arranged, fit_block, fit_covariates
from sparsehazard.screening.series import cumulants, fit_series

TESTS = ("wald", "likelihood-ratio", "score")


@dataclass(frozen=True)
class Screening:
    """One entry a column. One that is constant, or that the covariates explain, has coefficient 0 and p 1."""

    coef: Floats
    standard_error: Floats
    likelihood_ratio: Floats
    score: Floats
    converged: Mask
    inflation: Floats
    """How many times the likelihood overstates the column's evidence. The fields above are corrected for it."""

    @property
    def tested(self) -> Mask:
        return np.isfinite(self.standard_error) | (self.coef != 0)

    def statistic(self, test: str) -> Floats:
        """Chi-squared on one degree of freedom. Wald's vanishes at an infinite coefficient, and gives way there."""
        wald = (self.coef / self.standard_error) ** 2
        wald = np.where(wald < 1e-3 * self.likelihood_ratio, self.likelihood_ratio, wald)
        return dict(zip(TESTS, (wald, self.likelihood_ratio, self.score), strict=True))[test]

    def p_value(self, test: str) -> Floats:
        return erfc(np.sqrt(self.statistic(test) / 2))


def screen(
    likelihood: CoxLikelihood, covariates: Floats, read: Callable[[Indices | slice], Floats], n_columns: int
) -> Screening:
    """Fit each column beside the covariates, which are fitted anew each time. `read` gives a copy of some columns.

    Effective weights suit a typical column, but not one that is large where the weights are. So where the outcome
    needs robust errors, no statistic exceeds that of the robust score test. The sandwich's Wald test would not do:
    its small p-values are far too small.
    """
    Z, (n, q) = arranged(likelihood, covariates), covariates.shape
    width = 32 * max(1, min(4096 // n, 64 // (q + 2)))  # a block and its running sums stay in cache
    blocks = [slice(first, first + width) for first in range(0, n_columns, width)]
    parts: list[Any] = blocks
    results = np.empty((5, n_columns))
    if not q:
        for first in range(0, len(parts), 32):
            sums = np.hstack([cumulants(likelihood, read(part)) for part in parts[first : first + 32]])
            results[:, first * width : (first + 32) * width] = fit_series(sums, likelihood.sets.event_weight[0].sum())
        left = np.flatnonzero(results[-1] == 0)
        parts = [left[first : first + width] for first in range(0, left.size, width)]

    start = fit_covariates(likelihood, Z)
    for part in parts:
        coef, results[1:, part] = fit_block(likelihood, Z, arranged(likelihood, read(part)), start)
        results[0, part] = coef[-1]
    coef, error, ratio, score, converged = results
    if not likelihood.target.needs_robust_errors:
        return Screening(coef, error, ratio, score, converged > 0, np.ones(n_columns))

    eta, robust = likelihood.offset + Z @ start[:q, 0], np.empty(n_columns)
    score_test = _robust_score_test(likelihood, eta, Z.T)
    for block in blocks:
        robust[block] = score_test(arranged(likelihood, read(block)).T)

    def excess(statistic: Floats) -> Floats:
        return np.maximum((statistic + 1e-3) / (robust + 1e-3), 1.0)  # near 0, both are rounding error

    error = error * np.sqrt(excess((coef / error) ** 2))
    return Screening(coef, error, ratio / excess(ratio), score / excess(score), converged > 0, excess(ratio))


def _robust_score_test(likelihood: CoxLikelihood, eta: Floats, covariates: Floats) -> Callable[[Floats], Floats]:
    """A function of some columns, as rows: each one's squared score over the sum of its patients' squared parts."""
    products = likelihood.derivatives(eta, covariates)[2]
    information = products @ covariates.T
    size = np.sqrt(np.maximum(information.diagonal(), 1e-300))[:, None]  # the covariates' units must not matter
    regression = np.linalg.pinv(information / size / size.T, rcond=1e-11, hermitian=True) @ (products / size) / size

    def statistic(vectors: Floats) -> Floats:
        residuals = score_residuals(likelihood, eta, vectors - vectors @ regression.T @ covariates)
        return residuals.sum(axis=1) ** 2 / np.maximum(np.sum(residuals**2, axis=1), 1e-300)

    return statistic


def screen_data(likelihood: CoxLikelihood, data: Data) -> Screening:
    """Fit each column of the training data beside its unpenalised ones."""
    read = partial(dense_columns, data.X)
    return screen(likelihood, read(data.unpenalized), read, data.X.shape[1])


def column_inflation(likelihood: CoxLikelihood, data: Data) -> Floats:
    """`Screening.inflation`, without a fit where it is known to be 1."""
    return screen_data(likelihood, data).inflation if data.target.needs_robust_errors else np.ones(data.X.shape[1])
