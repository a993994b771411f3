"""The classical, unpenalised fits, for few columns."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from sparsehazard.errors import require
from sparsehazard.estimators.base import SurvivalModel
from sparsehazard.inputs.checks import check_number
from sparsehazard.inputs.moments import column_moments
from sparsehazard.inputs.target import Data
from sparsehazard.kernels.arrays import Floats, Indices, dense_columns
from sparsehazard.likelihood.baseline import estimate_baseline
from sparsehazard.likelihood.cox import CoxLikelihood
from sparsehazard.likelihood.newton import maximize
from sparsehazard.likelihood.robust import score_residuals


@dataclass(repr=False, eq=False, kw_only=True)
class ClassicalModel(SurvivalModel):
    """Maximum likelihood by Newton's method, for few columns.

    Where the likelihood has no maximum, `converged_` is false.

    Parameters
    ----------
    tol : float
        The fit stops at a step smaller than this, in standard deviations of a column.
    max_iter : int
        The most Newton steps.

    Attributes
    ----------
    standard_error_ : array
        One per column. Collinear columns share their effect, and neither they nor a constant column have one. With
        sampling weights, or several rows a patient, these are sandwich errors, clustered by patient.
    log_likelihood_ : float
        At the estimate.
    """

    tol: float = 1e-8
    max_iter: int = 50

    def _maximize(
        self,
        data: Data,
        derivatives: Callable[[Floats, Floats], tuple[float, Floats, Floats]],
        residuals: Callable[[Floats, Floats], Floats],
        order: Indices,
        *others: float,
    ) -> tuple[Floats, Floats, Floats]:
        """Maximise over the coefficients and `others`. Returns `others`, their errors, and the risks of rows `order`.

        `derivatives` and the score's `residuals` take the standardised columns as rows, and a point.
        """
        check_number("tol", self.tol, 0)
        check_number("max_iter", self.max_iter, 1, whole=True)
        (n, p), target = data.X.shape, data.target
        require(p <= max(n, 100), f"X has {p} columns and {n} rows: an unpenalised model needs fewer columns")
        moments = column_moments(data.X, target.weight[None])
        self.mean_, scale = moments.origin + moments.mean[0], moments.inverse_sd()[0]
        Z = np.ascontiguousarray(((dense_columns(data.X, slice(None)) - self.mean_) * scale)[order].T)
        start, events = np.append(np.zeros(p), others), float(target.weight @ target.event)
        best = maximize(partial(derivatives, Z), start, events, self.tol, self.max_iter)

        self.n_iter_, self.violation_, self.log_likelihood_ = best.n_iter, best.last_step, best.value
        self.converged_ = best.last_step <= self.tol
        if not self.converged_:
            message = f"{type(self).__name__} did not converge: a parameter may be infinite"
            warnings.warn(message, ConvergenceWarning, stacklevel=4)
        error = best.standard_error(residuals(Z, best.coef) if target.needs_robust_errors else None)
        self.coef_, self.standard_error_ = best.coef[:p] * scale, error[:p] * scale
        self.selected_ = scale > 0
        return best.coef[p:], error[p:], best.coef[:p] @ Z


@dataclass(repr=False, eq=False, kw_only=True)
class CoxPH(ClassicalModel):
    """The classical Cox model: it maximises the partial likelihood, as R's coxph does.

    It also has the parameters and attributes of `ClassicalModel`.

    Parameters
    ----------
    ties : {"efron", "breslow"}
        The rule for tied event times.
    """

    ties: str = "efron"

    def _fit(self, data: Data) -> None:
        likelihood = CoxLikelihood(data.target, self.ties)

        def derivatives(Z: Floats, coef: Floats) -> tuple[float, Floats, Floats]:
            pl, gradient, products = likelihood.derivatives(likelihood.offset + coef @ Z, Z)
            return pl, Z @ gradient, products @ Z.T

        def residuals(Z: Floats, coef: Floats) -> Floats:
            return score_residuals(likelihood, likelihood.offset + coef @ Z, Z)

        _, _, risk = self._maximize(data, derivatives, residuals, likelihood.order)
        self.baseline_ = estimate_baseline(likelihood, risk[np.argsort(likelihood.order)])
