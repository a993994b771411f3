"""The classical Weibull model, for few columns."""

import warnings
from dataclasses import dataclass

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from sparsehazard.arrays import dense_columns
from sparsehazard.base import Data, SurvivalModel
from sparsehazard.inputs import check_number, require
from sparsehazard.moments import column_moments
from sparsehazard.newton import maximize
from sparsehazard.weibull.likelihood import WeibullLikelihood


@dataclass(repr=False, eq=False, kw_only=True)
class WeibullPH(SurvivalModel):
    """Maximum likelihood for the cumulative hazard exp(level + risk) * time^shape, one level a stratum.

    `coef_` holds log hazard ratios, which are survreg's coefficients times -shape. The rest is as in `CoxPH`.
    After a fit: `standard_error_`, `shape_`, `shape_standard_error_` and `log_likelihood_`.
    """

    tol: float = 1e-8
    max_iter: int = 50

    def _fit(self, data: Data) -> None:
        check_number("tol", self.tol, 0)
        check_number("max_iter", self.max_iter, 1, whole=True)
        n, p = data.X.shape
        require(p <= max(n, 100), f"X has {p} columns and {n} rows: an unpenalised model needs fewer columns")
        likelihood = WeibullLikelihood(data.outcome)
        moments = column_moments(data.X, data.outcome.weight[None])
        self.mean_ = moments.origin + moments.mean[0]
        scale = np.divide(1, moments.sd[0], out=np.zeros(p), where=moments.sd[0] > 0)
        Z = ((dense_columns(data.X, slice(None)) - self.mean_) * scale)[likelihood.order].T

        best = maximize(
            lambda point: likelihood.derivatives(Z, point[:-1], point[-1]),
            np.append(np.zeros(p), likelihood.first_shape),
            likelihood.rows.events.sum(),
            self.tol,
            self.max_iter,
        )
        self.n_iter_, self.violation_, self.converged_ = (
            best.n_iter,
            best.last_step,
            best.last_step <= self.tol,
        )
        if not self.converged_:
            message = "WeibullPH did not converge: a coefficient or the shape may be infinite"
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        self.coef_, self.standard_error_ = best.coef[:-1] * scale, best.standard_error[:-1] * scale
        self.shape_, self.shape_standard_error_ = float(best.coef[-1]), float(best.standard_error[-1])
        self.selected_, self.log_likelihood_ = scale > 0, best.value
        self.baseline_ = likelihood.baseline(likelihood.offset + best.coef[:-1] @ Z, self.shape_)
