"""The classical Weibull model, for few columns."""

from sparsehazard.estimators.classical import ClassicalModel
from sparsehazard.estimators.weibull.likelihood import WeibullLikelihood
from sparsehazard.inputs.target import Data


class WeibullPH(ClassicalModel):
    """The classical Weibull model, with the cumulative hazard `exp(level + risk) * time^shape` and a level per
    stratum.

    It also has the parameters and attributes of `ClassicalModel`.

    Attributes
    ----------
    coef_ : array
        Log hazard ratios, which are the coefficients of R's survreg times minus the shape.
    shape_, shape_standard_error_ : float
        The Weibull shape and its standard error.
    """

    def _fit(self, data: Data) -> None:
        likelihood = WeibullLikelihood(data.target)
        shape, error, risk = self._maximize(
            data,
            lambda Z, point: likelihood.derivatives(Z, point[:-1], point[-1]),
            lambda Z, point: likelihood.score_residuals(Z, point[:-1], point[-1]),
            likelihood.order,
            likelihood.first_shape,
        )
        self.shape_, self.shape_standard_error_ = shape.item(), error.item()
        self.baseline_ = likelihood.baseline(likelihood.offset + risk, self.shape_)
