"""The estimator: selection, intervals and predictions from the sampled posterior."""

import warnings
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from sparsehazard.estimators.base import SurvivalModel, centred_risk
from sparsehazard.estimators.bma.design import in_blocks, make_design
from sparsehazard.estimators.bma.prior import make_prior
from sparsehazard.estimators.bma.sampler import MIN_ROUNDS, sample
from sparsehazard.estimators.bma.sets import credible_sets, find_stand_ins
from sparsehazard.inputs.checks import check_features, check_number
from sparsehazard.inputs.groups import make_layout
from sparsehazard.inputs.target import Data
from sparsehazard.kernels.arrays import Floats, Indices, Mask, Matrix, dense_columns
from sparsehazard.likelihood.baseline import estimate_baseline, survival_curves
from sparsehazard.likelihood.cox import CoxLikelihood
from sparsehazard.screening import column_inflation

_LARGEST_ERROR = 0.05
_CURVES = 64
"""Survival curves are averaged over this many draws, each with a baseline of its own."""


@dataclass(repr=False, eq=False)
class CoxBMA(SurvivalModel):
    """Bayesian model averaging: each column's probability of an effect, and a selection at a false discovery rate.

    It samples the partial likelihood times a spike-and-slab prior on standardised columns. The number of effects, their
    typical size, and which groups hold more than their share are learned with the coefficients. `predict` gives the
    mean log hazard.

    Parameters
    ----------
    groups : array or mapping
        One label per column, or a mapping from a name to columns, which may overlap.
    fdr : float
        Select the largest set whose mean of 1 - probability is at most this, of the columns whose probability is at
        least this. Without it, the columns with a probability of at least 0.5 are selected.
    ties : {"efron", "breslow"}
        The rule for tied event times.
    unpenalized : list of int or str
        Columns that are in every model, such as age and stage, by position or name.
    n_candidates : int
        After a screen, the number of penalised columns that it saw. The prior counts them all.
    tol : float
        Four chains run until each probability has a Monte Carlo standard error of at most this (after 40 rounds, twice
        this), and the model size a like one.
    max_iter : int
        The most rounds of all chains together. They have not converged if an error is then above what `tol` allows and
        above 0.05.
    random_state : int
        The chains' seed.

    Attributes
    ----------
    inclusion_probability_, inclusion_error_ : array
        Each column's probability of an effect, and its Monte Carlo standard error. Both are 0 for constant and
        unpenalised columns.
    model_size_, model_size_error_ : float
        The expected number of effects, and its Monte Carlo standard error.
    coef_ : array
        The posterior mean, counting 0 for the models without the column. `baseline_` belongs to it.
    coef_draws_ : sparse matrix
        Draws by columns.
    group_names_, group_probability_
        Each group's name, and the probability that it holds at least one effect.
    n_iter_ : int
        The number of rounds.
    """

    groups: Any = None
    fdr: float | None = None
    _: KW_ONLY
    ties: str = "efron"
    unpenalized: Any = None
    n_candidates: int | None = None
    tol: float = 0.02
    max_iter: int = 256
    random_state: Any = 0

    def _fit(self, data: Data) -> None:
        _check_fdr(self.fdr)
        check_number("tol", self.tol, 0)
        check_number("max_iter", self.max_iter, MIN_ROUNDS, whole=True)
        self.group_names_, membership = _membership(data, self.groups)
        likelihood = CoxLikelihood(data.target, self.ties)
        design = make_design(data, likelihood)
        rng = np.random.default_rng(self.random_state)
        members, inflation = membership[:, design.candidates], column_inflation(likelihood, data)[design.candidates]
        prior = make_prior(members, likelihood.sets.event_weight.sum(), data.n_screened_out, inflation)
        posterior = sample(design, likelihood, members, prior, self.tol, self.max_iter, rng)

        self.inclusion_probability_, self.inclusion_error_ = np.zeros((2, data.X.shape[1]))
        self.inclusion_probability_[design.candidates] = posterior.probability
        self.inclusion_error_[design.candidates] = posterior.error
        self.selected_ = _select(self.inclusion_probability_, self.fdr)
        self.coef_draws_ = draws = posterior.draws @ design.to_input
        self.coef_, self.mean_ = draws.mean(axis=0), design.mean
        self._stand_ins = find_stand_ins(design, likelihood.sets.weight[0], posterior.probability)
        # The draws are a coarser estimate than the columns' own, and must not contradict them.
        likeliest = (membership * self.inclusion_probability_).max(axis=1).toarray()
        self.group_probability_ = np.maximum((abs(draws) @ membership.T > 0).mean(axis=0), likeliest)

        self.baseline_ = estimate_baseline(likelihood, centred_risk(data.X, self.mean_, self.coef_))
        self._curve_draws = draws[np.linspace(0, draws.shape[0] - 1, _CURVES, dtype=np.intp)]
        self._baselines = [estimate_baseline(likelihood, risk) for risk in self._drawn_risks(data.X)]

        self.model_size_, self.model_size_error_ = float(posterior.probability.sum()), posterior.size_error
        error = posterior.largest_error
        self.n_iter_, self.converged_ = posterior.n_rounds, bool(error <= max(2 * self.tol, _LARGEST_ERROR))
        if not self.converged_:
            message = (
                f"CoxBMA's chains do not agree: the Monte Carlo error is up to {self.inclusion_error_.max():.2g} in a "
                f"probability, and {self.model_size_error_:.2g} in the model size; raise max_iter"
            )
            warnings.warn(message, ConvergenceWarning, stacklevel=3)

    def with_fdr(self, fdr: float | None) -> Self:
        """A fitted copy that selects at another false discovery rate. Nothing is sampled again."""
        check_is_fitted(self, "coef_")
        _check_fdr(fdr)
        return self._copy_with({"fdr": fdr, "selected_": _select(self.inclusion_probability_, fdr)})

    def credible_sets(self, coverage: float = 0.95) -> list[Indices]:
        """Small sets of column positions that each hold at least one effect with this probability.

        No two sets share a column, and any two columns of a set are correlated at 0.5 or more in absolute value,
        beyond the unpenalised columns. The set with the likeliest column comes first.
        """
        check_is_fitted(self, "coef_")
        check_number("coverage", coverage, 0.5, 0.999)
        return credible_sets(self._stand_ins, self.coef_draws_, self.inclusion_probability_, coverage)

    def coef_interval(self, level: float = 0.95) -> Floats:
        """Each column's equal-tailed credible interval, as (low, high). Models without it count as 0."""
        check_is_fitted(self, "coef_")
        check_number("level", level, 0, 1)
        draws, interval = self.coef_draws_.tocsc(), np.zeros((self.coef_.size, 2))
        for j in in_blocks(np.unique(self.coef_draws_.indices), draws.shape[0]):
            interval[j] = np.quantile(dense_columns(draws, j), [(1 - level) / 2, (1 + level) / 2], axis=0).T
        return interval

    def predict_survival(
        self, X: Any, times: ArrayLike, *, strata: ArrayLike | None = None, offset: ArrayLike | None = None
    ) -> Floats:
        """The probability of outliving each time, as rows by times: the mean of 64 draws, each with its baseline."""
        check_is_fitted(self, "coef_")
        risks = self._drawn_risks(check_features(self, X, reset=False))
        total: Any = 0.0
        for baseline, risk in zip(self._baselines, risks, strict=True):
            total += survival_curves(baseline, risk, times, strata, offset)
        return total / _CURVES

    def _drawn_risks(self, X: Matrix) -> Floats:
        """Draws by rows."""
        risks = np.zeros((_CURVES, X.shape[0]))
        for j in in_blocks(np.unique(self._curve_draws.indices), X.shape[0]):
            risks += self._curve_draws[:, j] @ (dense_columns(X, j) - self.mean_[j]).T
        return risks


def _check_fdr(fdr: float | None) -> None:
    if fdr is not None:
        check_number("fdr", fdr, 0, 1)


def _select(probability: Floats, fdr: float | None) -> Mask:
    """The columns more likely in than out, or the largest set whose expected false share is at most `fdr`.

    Certain columns leave an allowance, which is not spent on columns whose probability is under `fdr`.
    """
    if fdr is None:
        return probability >= 0.5
    ranked = np.argsort(-probability, kind="stable")[: np.count_nonzero((probability > 0) & (probability >= fdr))]
    false_share = np.cumsum(1 - probability[ranked]) / np.arange(1, ranked.size + 1)
    return np.isin(np.arange(probability.size), ranked[false_share <= fdr])


def _membership(data: Data, groups: Any) -> tuple[tuple[Any, ...], sparse.csr_array]:
    """The groups' names, and a matrix of groups by columns."""
    p = data.X.shape[1]
    if groups is None:
        return (), sparse.csr_array((0, p))
    layout = make_layout(data, groups)
    columns, starts = layout.column[layout.bounds[1] :], layout.bounds[1:] - layout.bounds[1]
    return layout.names, sparse.csr_array((np.ones(columns.size), columns, starts), shape=(len(layout.names), p))
