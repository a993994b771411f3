"""Ridge regression for the Cox model."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from sparsehazard.estimators.base import SurvivalModel
from sparsehazard.estimators.ridge.columns import centred_rows, column_parts, covariate_unit, inverse
from sparsehazard.estimators.ridge.evidence import RISK_SPREAD, RISK_VARIANCE, VariancePrior
from sparsehazard.estimators.ridge.posterior import make_posterior
from sparsehazard.inputs.checks import check_number
from sparsehazard.inputs.groups import make_layout
from sparsehazard.inputs.target import Data
from sparsehazard.kernels.arrays import Floats, Mask
from sparsehazard.likelihood.baseline import estimate_baseline
from sparsehazard.likelihood.cox import CoxLikelihood

COVARIATE_VARIANCE = 2.0
_MOST_ROUNDS = 30
_SETTLED = 0.05  # a step in the logarithm of the penalty


class RidgeProblem:
    """One fold's scaled columns, in two blocks: the unpenalised ones, then the others."""

    def __init__(
        self, data: Data, likelihood: CoxLikelihood, fold: int, *, standardize: bool, factors: Floats | None = None
    ) -> None:
        """A column's penalty is multiplied by its entry of `factors`. An infinite one leaves it out."""
        n, p = data.X.shape
        self.column, n_free = make_layout(data).column, data.unpenalized.size
        self.total_weight = float(likelihood.weight[fold].sum())
        Z, self.mean, sd = np.empty((p, n)), np.empty(p), np.empty(p)
        for part, values in column_parts(data.X, self.column):
            Z[part], self.mean[self.column[part]], sd[part] = centred_rows(values, likelihood, fold)
        self._scale = inverse(sd) if standardize else 1.0 * (sd > 0)
        if factors is not None:
            self._scale[n_free:] /= np.sqrt(factors[self.column[n_free:]])
        self._scale[:n_free] = inverse(covariate_unit(Z[:n_free], sd[:n_free]))
        Z *= self._scale[:, None]
        self.total_variance = float(np.sum((sd * self._scale)[n_free:] ** 2)) or 1.0
        self.posterior = make_posterior(likelihood, Z, np.array([0, n_free, p]), fold)

    def solve(self, penalty: float, covariate_variance: float, tol: float) -> None:
        variance = np.array([covariate_variance, 1 / (self.total_weight * penalty)])
        self.posterior.solve(variance, self.posterior.likelihood.offset, tol)

    def violation(self) -> float:
        """The largest gradient of the objective in a penalised coefficient, as a share of the penalty."""
        posterior, block = self.posterior, self.posterior.blocks[1]
        gradient = posterior.variance[1] * (posterior.Z[block] @ posterior.gradient) - posterior.coef()[block]
        return float(np.abs(gradient).max(initial=0))

    def coef(self) -> Floats:
        """On the input's scale and in its order."""
        coef = np.empty(self.column.size)
        coef[self.column] = self.posterior.coef() * self._scale
        return coef


@dataclass(repr=False, eq=False, kw_only=True)
class CoxRidge(SurvivalModel):
    """Cox ridge regression. With n the total weight it minimises, as glmnet does at alpha = 0,

        -pl / n + penalty * sum(b^2) / 2

    Parameters
    ----------
    penalty : float
        glmnet's lambda. By default it is chosen without folds, by Laplace's approximation of the evidence.
    unpenalized : list of int or str
        Columns outside the penalty, by position or name. Each has the weak prior N(0, 2) on its effect per standard
        deviation, or per half of the gap between its two values, so that a rare level's effect stays finite.
    ties : {"efron", "breslow"}
        The rule for tied event times.
    standardize : bool
        Whether the penalty applies to standardised columns. `coef_` is on the scale of X either way.

    Attributes
    ----------
    penalty_ : float
        The penalty of the fit.
    selected_ : array of bool
        Every penalised column that varies, since ridge regression drops none.
    """

    penalty: float | None = None
    unpenalized: Any = None
    ties: str = "efron"
    standardize: bool = True

    def _fit(self, data: Data) -> None:
        if self.penalty is not None:
            check_number("penalty", self.penalty, 1e-10)
        likelihood = CoxLikelihood(data.target, self.ties)
        problem = RidgeProblem(data, likelihood, 0, standardize=self.standardize)
        self.penalty_, settled = _tune(problem) if self.penalty is None else (float(self.penalty), True)
        problem.solve(self.penalty_, COVARIATE_VARIANCE, tol=1e-7)

        self.coef_, self.mean_ = problem.coef(), problem.mean
        selected: Mask = self.coef_ != 0
        selected[data.unpenalized] = False
        self.selected_ = selected
        self.baseline_ = estimate_baseline(likelihood, problem.posterior.risk[np.argsort(likelihood.order)])
        self.converged_ = settled and problem.posterior.converged
        if not self.converged_:
            warnings.warn("CoxRidge did not converge", ConvergenceWarning, stacklevel=3)


def _tune(problem: RidgeProblem) -> tuple[float, bool]:
    """The most probable penalty, and whether the search settled."""
    variance = RISK_VARIANCE / problem.total_variance
    prior = VariancePrior(np.log([COVARIATE_VARIANCE, variance]), np.diag([0, RISK_SPREAD**2]))
    for count in range(_MOST_ROUNDS):
        problem.solve(1 / (problem.total_weight * variance), COVARIATE_VARIANCE, tol=1e-3)
        step = np.log(prior.improve(problem.posterior)[1] / variance)
        variance *= np.exp(step)
        settled = bool(count and abs(step) < _SETTLED)  # the first round's curvature is that of the empty model
        if settled:
            break
    return float(1 / (problem.total_weight * variance)), settled
