"""Cross-validation by pooled linear predictors (Dai and Breheny): one likelihood of all the out-of-fold predictions."""

import numpy as np

from sparsehazard.errors import require
from sparsehazard.kernels.arrays import Floats
from sparsehazard.likelihood.cox import CoxLikelihood


class Pooling:
    """Joins the folds' predictions of their held-out rows. Rows are in the likelihood's order, and folds count from 1.

    A Cox model has no intercept, so the folds' predictors share a scale only once they are centred alike. Dai and
    Breheny centre X on all rows. Here that is done within each stratum, as only rows of one stratum are compared.
    """

    def __init__(self, likelihood: CoxLikelihood) -> None:
        self._likelihood, weight = likelihood, likelihood.sets.weight
        counted = weight[0] > 0
        self._held_out = counted & (weight == 0)
        self._repeat = (np.cumsum(self._held_out.sum(axis=1)) - 1) // counted.sum()
        self._n_repeats = int(self._repeat[-1]) + 1
        times_held_out = [self._held_out[self._repeat == repeat].sum(axis=0) for repeat in range(self._n_repeats)]
        require(
            np.all(np.equal(times_held_out, counted)),
            "criterion='pooled' needs folds that hold out each row once, and those of cv do not; use 'cvpl'",
        )
        sizes = np.diff(likelihood.sets.bounds)
        self._stratum = np.repeat(np.arange(sizes.size), sizes)
        self._share = weight[0] / np.maximum(np.bincount(self._stratum, weight[0]), 1e-300)[self._stratum]

    def empty(self) -> Floats:
        """Repeats by rows, for `add` to fill."""
        return np.zeros((self._n_repeats, self._stratum.size))

    def add(self, pooled: Floats, fold: int, eta: Floats) -> None:
        """`eta` is the fold's predictor of all rows, with the offset."""
        risk, rows = eta - self._likelihood.offset, self._held_out[fold]
        centre = np.bincount(self._stratum, self._share * risk)
        pooled[self._repeat[fold], rows] = risk[rows] - centre[self._stratum[rows]]

    def score(self, pooled: Floats) -> float:
        """pl, averaged over the repeats."""
        likelihood = self._likelihood
        return float(np.mean([likelihood.derivatives(risk + likelihood.offset)[0] for risk in pooled]))

    def score_folds(self, eta: Floats) -> float:
        """From the predictors of the fit on all rows and of each fold."""
        pooled = self.empty()
        for fold in range(1, len(eta)):
            self.add(pooled, fold, eta[fold])
        return self.score(pooled)
