"""Learning the blocks' prior variances from Laplace's approximation of the evidence, in place of folds."""

from dataclasses import dataclass

import numpy as np

from sparsehazard.estimators.ridge.posterior import Posterior
from sparsehazard.kernels.arrays import Floats

RISK_VARIANCE, RISK_SPREAD = 0.3, 1.5
"""The prior median of the variance of the features' risk, and the standard deviation of its logarithm."""

_LONGEST_STEP = 1.5


@dataclass(frozen=True)
class VariancePrior:
    """A normal prior on the logarithms of the blocks' variances. Without spread, a block's variance is fixed."""

    mean: Floats
    covariance: Floats

    def improve(self, posterior: Posterior, pulls: Floats | None = None) -> Floats:
        """The variances after one Newton step up the evidence times this prior, with H held as it is.

        If the posterior's offset is uncertain, `pulls` holds draws of what that adds to its coefficients' gradient.
        """
        variance, squares = posterior.variance, posterior.coef() ** 2
        if pulls is not None:
            squares += np.repeat(variance, posterior.sizes) ** 2 * np.mean(pulls**2, axis=0)
        penalty = np.array([squares[block].sum() for block in posterior.blocks]) / variance
        slope = (penalty - posterior.degrees_of_freedom()) / 2

        # The average information of Gilmour, Thompson and Cullis, and what the logarithm adds to it.
        curvature = posterior.risk_information() / 2 + np.diag(np.maximum(-slope, 0))
        system = np.eye(variance.size) + self.covariance @ curvature
        step = np.linalg.solve(system, self.covariance @ slope + self.mean - np.log(variance))
        return variance * np.exp(step / max(1, np.abs(step).max() / _LONGEST_STEP))
