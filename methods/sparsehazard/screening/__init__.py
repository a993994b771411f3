"""One Cox fit for each of many columns."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import erfc

from sparsehazard.kernels.arrays import Floats, Indices, Mask
from sparsehazard.likelihood.cox import CoxLikelihood
from sparsehazard.screening.fitting import fit_block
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

    @property
    def tested(self) -> Mask:
        return np.isfinite(self.standard_error) | (self.coef != 0)

    def statistic(self, test: str) -> Floats:
        """Chi-squared on one degree of freedom."""
        wald = (self.coef / self.standard_error) ** 2
        return dict(zip(TESTS, (wald, self.likelihood_ratio, self.score), strict=True))[test]

    def p_value(self, test: str) -> Floats:
        return erfc(np.sqrt(self.statistic(test) / 2))


def screen(
    likelihood: CoxLikelihood, covariates: Floats, read: Callable[[Indices | slice], Floats], n_columns: int
) -> Screening:
    """Fit each column beside the covariates, which are fitted anew each time. `read` gives a copy of some columns."""

    def arranged(values: Floats) -> Floats:
        values = values.take(likelihood.order, axis=0)
        values -= values[0].copy()  # a constant column becomes exact zeros
        values -= values.mean(axis=0)
        return values

    Z, (n, q) = arranged(covariates), covariates.shape
    width = 32 * max(1, min(4096 // n, 64 // (q + 2)))  # a block and its running sums stay in cache
    parts: list[Any] = [slice(first, first + width) for first in range(0, n_columns, width)]
    results = np.empty((5, n_columns))
    if not q:
        for first in range(0, len(parts), 32):
            sums = np.hstack([cumulants(likelihood, read(part)) for part in parts[first : first + 32]])
            results[:, first * width : (first + 32) * width] = fit_series(sums, likelihood.sets.event_weight[0].sum())
        left = np.flatnonzero(results[-1] == 0)
        parts = [left[first : first + width] for first in range(0, left.size, width)]

    start = fit_block(likelihood, Z, np.zeros((n, 1)), np.zeros((q + 1, 1)))[0]
    for part in parts:
        coef, results[1:, part] = fit_block(likelihood, Z, arranged(read(part)), start)
        results[0, part] = coef[-1]
    coef, error, ratio, score, converged = results
    return Screening(coef, error, ratio, score, converged > 0)
