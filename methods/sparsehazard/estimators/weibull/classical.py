"""The classical Weibull model, for few columns."""

from sparsehazard.estimators.classical import ClassicalModel
from sparsehazard.estimators.weibull.likelihood import WeibullLikelihood
from sparsehazard.inputs.target import Data


class WeibullPH(ClassicalModel):
    """Maximum likelihood for the cumulative hazard exp(level + risk) * time^shape, with a level a stratum.

    `coef_` holds log hazard ratios, which are survreg's coefficients times -shape. It adds `shape_` and
    `shape_standard_error_` to the attributes of `ClassicalModel`.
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
