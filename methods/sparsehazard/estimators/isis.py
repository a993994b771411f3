"""Iterative sure independence screening for the Cox model (Fan, Feng and Wu 2010)."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sparsehazard.estimators.base import SurvivalModel, centred_risk
from sparsehazard.estimators.lasso import CoxSCAD
from sparsehazard.inputs.checks import check_number
from sparsehazard.inputs.moments import column_means
from sparsehazard.inputs.target import Data
from sparsehazard.kernels.arrays import Floats, Indices, dense_columns
from sparsehazard.likelihood.baseline import estimate_baseline
from sparsehazard.likelihood.cox import CoxLikelihood
from sparsehazard.screening.choice import bounded_statistics


@dataclass(repr=False, eq=False, kw_only=True)
class CoxISIS(SurvivalModel):
    """Iterative sure independence screening, which can find a column whose effect shows only beside others.

    A round ranks the other columns by the likelihood ratio of each beside the selected and `unpenalized` ones, fills
    the selection up to `size` with the best, and lets SCAD select among these. The first round fills two thirds of the
    places. It ends when all places are taken, when a selection comes back, or after `max_iter` rounds.

    Parameters
    ----------
    size : int
        The number of places. By default it is n / (4 log n), and at least 2.
    tau : float
        SCAD's lambda minimises `-2 pl + k (log n + 2 tau log p)` for k selected columns of p. That is BIC at 0, and
        otherwise an extended BIC, which allows for the search among p.
    max_iter : int
        The most rounds.
    ties : {"efron", "breslow"}
        The rule for tied event times.
    unpenalized : list of int or str
        Columns that are in every model, such as age and stage, by position or name.
    n_candidates : int
        After a screen, the number of penalised columns that it saw. It is then p.

    Attributes
    ----------
    size_, n_iter_ : int
        The number of places, and of rounds.
    screened_ : array of bool
        Marks the columns that the last round selected among.
    """

    size: int | None = None
    tau: float = 0.0
    max_iter: int = 5
    ties: str = "efron"
    unpenalized: Any = None
    n_candidates: int | None = None

    def _fit(self, data: Data) -> None:
        check_number("tau", self.tau, 0)
        check_number("max_iter", self.max_iter, 1, whole=True)
        n, p = max(data.target.weight.sum(), 2), data.X.shape[1]
        self.size_ = max(int(n / (4 * np.log(n))), 2) if self.size is None else self.size
        check_number("size", self.size_, 1, whole=True)
        likelihood = CoxLikelihood(data.target, self.ties)
        n_candidates = max(p - data.unpenalized.size + data.n_screened_out, 1)
        price = np.log(n) + 2 * self.tau * np.log(n_candidates)

        chosen: Indices = np.arange(0)
        seen: set[tuple[int, ...]] = {()}
        for n_iter in range(1, self.max_iter + 1):
            self.n_iter_ = n_iter
            places = self.size_ - chosen.size if chosen.size else max(2 * self.size_ // 3, 1)
            screened = np.union1d(chosen, _best_beside(data, likelihood, chosen, places))
            self.coef_, self.converged_ = _select(data, likelihood, screened, self.ties, price)
            chosen = screened[self.coef_[screened] != 0]
            if chosen.size == self.size_ or tuple(chosen) in seen:
                break
            seen.add(tuple(chosen))

        self.selected_, self.screened_ = np.isin(np.arange(p), chosen), np.isin(np.arange(p), screened)
        self.mean_ = column_means(data.X, data.target.weight)
        self.baseline_ = estimate_baseline(likelihood, centred_risk(data.X, self.mean_, self.coef_))


def _best_beside(data: Data, likelihood: CoxLikelihood, chosen: Indices, count: int) -> Indices:
    """So many of the columns that add most to the `chosen` and the unpenalised ones."""
    present = np.union1d(chosen, data.unpenalized)
    (ratios,) = bounded_statistics([likelihood], dense_columns(data.X, present), data.X, "likelihood-ratio")
    best = ratios.best(count + present.size)
    return best[~np.isin(best, present)][:count]


def _select(data: Data, likelihood: CoxLikelihood, screened: Indices, ties: str, price: float) -> tuple[Floats, bool]:
    """SCAD's best coefficients when each `screened` column costs `price` in deviance, and whether they converged."""
    coef, columns = np.zeros(data.X.shape[1]), np.r_[screened, data.unpenalized]
    if not columns.size:
        return coef, True
    X = dense_columns(data.X, columns)
    X -= X.mean(axis=0)
    scad = CoxSCAD(cv=None, ties=ties, lambda_min_ratio=0.01, tol=1e-5)
    scad._fit(Data(X, data.target, None, np.arange(screened.size, columns.size)))
    risks = scad.coef_path_.T @ X[likelihood.order].T
    pl = np.array([likelihood.derivatives(risk + likelihood.offset)[0] for risk in risks])
    sizes = np.count_nonzero(scad.coef_path_[: screened.size], axis=0)
    coef[columns] = scad.coef_path_[:, np.argmin(price * sizes - 2 * pl)]
    return coef, scad.converged_
