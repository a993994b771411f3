"""Stability selection (Meinshausen and Bühlmann 2010) with the Cox lasso."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from sparsehazard.estimators.refit import RefittedCox
from sparsehazard.inputs.checks import check_number
from sparsehazard.inputs.groups import make_layout
from sparsehazard.inputs.target import Data
from sparsehazard.kernels.arrays import Mask
from sparsehazard.likelihood.cox import CoxLikelihood
from sparsehazard.solver.design import Design
from sparsehazard.solver.driver import Solver
from sparsehazard.solver.penalties import Form
from sparsehazard.tuning.folds import training_masks

_LAMBDAS = 1.5 * 0.92 ** np.arange(90)  # as shares of the largest lambda of one half


@dataclass(repr=False, eq=False, kw_only=True)
class StabilitySelection(RefittedCox):
    """Selects the columns that are among the lasso's first q in the share `threshold` of half samples.

    The rows are split `n_splits` times into two halves with equally many events. The expected number of false
    selections is bounded by q^2 / ((2 threshold - 1) p), and q is the largest count, from 1, that keeps this
    within `max_false`. After a fit: `n_entries_`, which is q, and `selection_frequency_`, one a column.
    """

    threshold: float = 0.6
    max_false: float = 1.0
    n_splits: int = 50
    random_state: Any = 0

    def _select(self, data: Data) -> tuple[Mask, bool]:
        check_number("threshold", self.threshold, 0.501, 1)
        check_number("max_false", self.max_false, 0)
        check_number("n_splits", self.n_splits, 1, 1000, whole=True)
        halves = training_masks(2, data.target, random_state=self.random_state, repeats=self.n_splits)[1:]
        likelihood, layout = CoxLikelihood(data.target, self.ties, halves), make_layout(data)
        design = Design(data.X, likelihood, layout, standardize=True)
        solver = Solver(likelihood, design, Form(), design.factors(single=1.0), tol=1e-3, max_iter=2000)
        penalized = layout.column[layout.bounds[1] :]
        p = np.count_nonzero(design.columns.scale.max(axis=0)[penalized])
        self.n_entries_ = max(1, int(np.sqrt((2 * self.threshold - 1) * self.max_false * p) + 1e-9))

        self.selection_frequency_ = np.zeros(data.X.shape[1])
        self.selection_frequency_[penalized] = _first_entries(solver, self.n_entries_).mean(axis=0)
        converged = bool(solver.converged.all())
        if not converged:
            warnings.warn("the lasso did not converge in every half", ConvergenceWarning, stacklevel=4)
        return self.selection_frequency_ >= self.threshold, converged


def _first_entries(solver: Solver, count: int) -> Mask:
    """Each fold's `count` largest coefficients, at the first lambda that lets so many in."""
    running, penalized = solver.folds, slice(solver.design.layout.bounds[1], None)
    for lam in solver.lambda_max * _LAMBDAS:
        solver.solve(lam, running)
        running = running[np.count_nonzero(solver.state.coef[running, penalized], axis=1) < count]
        if not running.size:
            break
    size = np.abs(solver.state.coef[:, penalized])
    runner_up = np.sort(size)[:, -count - 1, None] if count < size.shape[1] else 0.0
    return size > runner_up
