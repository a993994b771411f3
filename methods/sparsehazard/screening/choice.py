"""The columns that pass a screen, with whole fits only for those whose score tests leave a doubt."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from sparsehazard.kernels.arrays import Floats, Indices, Mask, Matrix
from sparsehazard.likelihood.cox import CoxLikelihood
from sparsehazard.screening import screen
from sparsehazard.screening.bounds import limits, score_tests
from sparsehazard.screening.sums import Reals, standardised

_UNTESTED = -1.0


class Statistics:
    """Each column's statistic as `screen` gives it. It lies between `low` and `high`, which a whole fit makes equal."""

    def __init__(
        self,
        likelihood: CoxLikelihood,
        covariates: Floats,
        read: Callable[[Indices], Floats],
        test: str,
        score: Reals,
        drift: Reals,
    ) -> None:
        self._likelihood, self._covariates, self._read, self._test = likelihood, covariates, read, test
        self._score = score
        self.low, self.high = np.array(limits(score, drift, test), dtype=np.float64)
        if likelihood.target.needs_robust_errors:  # the robust test can only lower a statistic
            self.low[:] = 0

    def above(self, threshold: float) -> Mask:
        self._settle(np.flatnonzero((self.low <= threshold) & (self.high > threshold)))
        return self.low > threshold

    def best(self, count: int) -> Indices:
        """At most so many of the columns that can be tested, best first."""
        count = min(count, self.low.size)
        self._settle(np.sort(np.argsort(-self._score)[: count * 3 // 2]))
        contenders = np.flatnonzero(self.high >= np.partition(self.low, -count)[-count])
        self._settle(contenders)
        ranked = contenders[np.argsort(-self.low[contenders], kind="stable")[:count]]
        return ranked[self.low[ranked] > _UNTESTED]

    def _settle(self, columns: Indices) -> None:
        columns = columns[self.low[columns] < self.high[columns]]
        if columns.size:
            fits = screen(self._likelihood, self._covariates, lambda part: self._read(columns[part]), columns.size)
            self.low[columns] = self.high[columns] = np.where(fits.tested, fits.statistic(self._test), _UNTESTED)


def bounded_statistics(
    likelihoods: Sequence[CoxLikelihood], covariates: Floats, X: Matrix, test: str, missing: float = np.nan
) -> Iterator[Statistics]:
    """For each of some likelihoods that differ only in their weights. NaN and `missing` count as a column's mean."""

    def read(columns: Indices) -> Floats:
        return standardised(X[:, columns], np.arange(X.shape[0]), missing, np.float64)

    for likelihood, score, drift in zip(likelihoods, *score_tests(likelihoods, covariates, X, missing), strict=True):
        yield Statistics(likelihood, covariates, read, test, score, drift)
