"""Stability selection (Meinshausen and Bühlmann 2010) with the Cox lasso."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning

from sparsehazard.estimators.refit import RefittedCox
from sparsehazard.inputs.checks import check_number
from sparsehazard.inputs.groups import make_layout
from sparsehazard.inputs.target import Data, Target, check_target
from sparsehazard.kernels.arrays import Floats, Mask
from sparsehazard.likelihood.cox import CoxLikelihood
from sparsehazard.screening import column_inflation
from sparsehazard.solver.design import Design
from sparsehazard.solver.driver import Solver
from sparsehazard.solver.penalties import Form
from sparsehazard.tuning.folds import check_eligible, training_masks

_LAMBDAS = 1.5 * 0.92 ** np.arange(90)  # as shares of the largest lambda of one half


@dataclass(repr=False, eq=False, kw_only=True)
class StabilitySelection(RefittedCox):
    """Selects the columns that are often among the lasso's first q in half samples.

    The expected number of false selections is bounded by `q^2 / ((2 threshold - 1) p)`, and q is the largest count,
    from 1, that keeps this within `max_false`.

    It also has the parameters of `RefittedCox`, which gives it `coef_`.

    Parameters
    ----------
    threshold : float
        The share of the half samples that must choose a column.
    max_false : float
        The bound on the expected number of false selections. Raise it to select more columns.
    n_splits : int
        How often the rows are split into two halves with equally many events.
    random_state : int
        The seed of the splits.
    n_candidates : int
        After a screen, the number of penalised columns that it saw. It is then p, and a half's lasso ends at the latest
        where q of p columns of noise would be in.
    eligible : array of bool
        After a screen, the columns that pass it on each mask of `training_rows`. Without it, the bound rests on the
        scores of noise columns being normal.

    Attributes
    ----------
    n_entries_ : int
        The count q.
    selection_frequency_ : array
        For each column, the share of the half samples that chose it.
    """

    threshold: float = 0.6
    max_false: float = 1.0
    n_splits: int = 50
    random_state: Any = 0
    n_candidates: int | None = None
    eligible: Any = None

    def training_rows(self, y: Any, sample_weight: ArrayLike | None = None) -> Mask:
        """The rows that a fit to `y` trains on: a mask of all of them, then one for each half."""
        return self._training(check_target(y, sample_weight))

    def _training(self, target: Target) -> Mask:
        check_number("n_splits", self.n_splits, 1, 1000, whole=True)
        return training_masks(2, target, random_state=self.random_state, repeats=self.n_splits)

    def _select(self, data: Data) -> tuple[Mask, bool]:
        check_number("threshold", self.threshold, 0.501, 1)
        check_number("max_false", self.max_false, 0)
        training = self._training(data.target)
        eligible = check_eligible(self.eligible, len(training), data)
        likelihood, layout = CoxLikelihood(data.target, self.ties, training[1:]), make_layout(data)
        in_halves = None if eligible is None else eligible[1:]
        design = Design(data.X, likelihood, layout, standardize=True, eligible=in_halves)
        # The bound needs the columns of noise to be alike, so one whose score varies more is penalised more.
        spread = np.sqrt(column_inflation(CoxLikelihood(data.target, self.ties), data))
        solver = Solver(likelihood, design, Form(), design.factors(spread[layout.column]), tol=1e-3, max_iter=2000)
        penalized = layout.column[layout.bounds[1] :]
        p = np.count_nonzero(design.columns.scale.max(axis=0)[penalized]) + data.n_screened_out
        self.n_entries_ = max(1, int(np.sqrt((2 * self.threshold - 1) * self.max_false * p) + 1e-9))

        lambdas = solver.lambda_max * _LAMBDAS
        if data.n_screened_out:  # further down, the columns that were dropped would have filled the places
            last = solver.chance_lambda(min(self.n_entries_ / p, 1))
            lambdas = np.append(lambdas[lambdas > last], last)
        self.selection_frequency_ = np.zeros(data.X.shape[1])
        self.selection_frequency_[penalized] = _first_entries(solver, lambdas, self.n_entries_).mean(axis=0)
        converged = bool(solver.converged.all())
        if not converged:
            warnings.warn("the lasso did not converge in every half", ConvergenceWarning, stacklevel=4)
        return self.selection_frequency_ >= self.threshold, converged


def _first_entries(solver: Solver, lambdas: Floats, count: int) -> Mask:
    """Each fold's `count` largest coefficients, at the first of `lambdas` that lets so many in, or at the last."""
    running, penalized = solver.folds, slice(solver.design.layout.bounds[1], None)
    for lam in lambdas:
        solver.solve(lam, running)
        running = running[np.count_nonzero(solver.state.coef[running, penalized], axis=1) < count]
        if not running.size:
            break
    size = np.abs(solver.state.coef[:, penalized])
    runner_up = np.sort(size)[:, -count - 1, None] if count < size.shape[1] else 0.0
    return size > runner_up
