"""The classical Cox model, for few columns."""

import warnings
from dataclasses import dataclass

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from sparsehazard.arrays import dense_columns
from sparsehazard.base import Data, SurvivalModel
from sparsehazard.baseline import estimate_baseline
from sparsehazard.inputs import check_number, require
from sparsehazard.likelihood import CoxLikelihood
from sparsehazard.moments import column_moments


@dataclass(repr=False, eq=False, kw_only=True)
class CoxPH(SurvivalModel):
    """Maximises pl by Newton's method, as R's coxph does. `tol` bounds the last step, in standard deviations.

    After a fit: `standard_error_` and `log_likelihood_`. Collinear columns share their effect, and neither they
    nor a constant column have a standard error. Where pl has no maximum, `converged_` is false.
    """

    ties: str = "efron"
    tol: float = 1e-8
    max_iter: int = 30

    def _fit(self, data: Data) -> None:
        check_number("tol", self.tol, 0)
        check_number("max_iter", self.max_iter, 1, whole=True)
        n, p = data.X.shape
        require(p <= max(n, 100), f"X has {p} columns and {n} rows: an unpenalised model needs fewer columns")
        likelihood = CoxLikelihood(data.outcome, self.ties)
        moments = column_moments(data.X, likelihood.weight)
        self.mean_ = moments.origin + moments.mean[0]
        scale = np.divide(1, moments.sd[0], out=np.zeros(p), where=moments.sd[0] > 0)
        Z = np.ascontiguousarray(
            ((dense_columns(data.X, slice(None)) - self.mean_) * scale)[likelihood.order].T
        )

        coef, self.converged_ = np.zeros(p), False
        for self.n_iter_ in range(1, self.max_iter + 1):
            pl, gradient, products = likelihood.derivatives(likelihood.offset + coef @ Z, Z)
            information = products @ Z.T
            if self.n_iter_ == 1:  # directions that the data say nothing about are left out for good
                values, vectors = np.linalg.eigh(information)
                basis = vectors[:, values > 1e-11 * likelihood.sets.event_weight.sum()]
            values, vectors = np.linalg.eigh(basis.T @ information @ basis)
            root = basis @ vectors / np.sqrt(np.maximum(values, 1e-14 * values.max(initial=1e-200)))
            step = root @ (root.T @ (Z @ gradient))
            self.violation_ = float(np.abs(step).max())
            self.converged_ = self.violation_ <= self.tol
            while likelihood.derivatives(likelihood.offset + (coef + step) @ Z)[0] < pl - 1e-12 * abs(pl):
                step /= 2
            coef += step
            if self.converged_ or values.min() < 1e-9 * likelihood.sets.event_weight.sum():
                break
        if not self.converged_:
            warnings.warn(
                "CoxPH did not converge: a coefficient may be infinite", ConvergenceWarning, stacklevel=3
            )

        self.coef_, self.selected_ = coef * scale, scale > 0
        identified = np.sum(basis**2, axis=1) > 1 - 1e-6
        self.standard_error_ = np.where(identified, np.linalg.norm(root, axis=1) * scale, np.nan)
        self.log_likelihood_ = likelihood.derivatives(likelihood.offset + coef @ Z)[0]
        self.baseline_ = estimate_baseline(likelihood, (coef @ Z)[np.argsort(likelihood.order)])
