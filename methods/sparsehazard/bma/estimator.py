"""The estimator: selection, intervals and predictions from the sampled posterior."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from sparsehazard.arrays import Floats, Mask, dense_columns
from sparsehazard.base import Data, SurvivalModel, centred_risk
from sparsehazard.baseline import estimate_baseline
from sparsehazard.bma.design import in_blocks, make_design
from sparsehazard.bma.sampler import MIN_BATCHES, sample
from sparsehazard.groups import make_layout
from sparsehazard.inputs import check_number
from sparsehazard.likelihood import CoxLikelihood

_LARGEST_ERROR = 0.05


class CoxBMA(SurvivalModel):
    def __init__(
        self,
        groups: Any = None,
        fdr: float | None = None,
        *,
        ties: str = "efron",
        unpenalized: Any = None,
        tol: float = 0.01,
        max_iter: int = 32,
        random_state: Any = 0,
    ) -> None:
        self.groups = groups
        self.fdr = fdr
        self.ties = ties
        self.unpenalized = unpenalized
        self.tol = tol
        self.max_iter = max_iter
        self.random_state = random_state

    def _fit(self, data: Data) -> None:
        _check_fdr(self.fdr)
        check_number("tol", self.tol, 0)
        check_number("max_iter", self.max_iter, MIN_BATCHES, whole=True)
        likelihood = CoxLikelihood(data.outcome, self.ties)
        design = make_design(data, likelihood)
        self.group_names_, membership = _membership(data, self.groups)
        rng = np.random.default_rng(self.random_state)
        posterior = sample(design, likelihood, membership[:, design.candidates], self.tol, self.max_iter, rng)

        self.inclusion_probability_, self.inclusion_error_ = np.zeros((2, data.X.shape[1]))
        self.inclusion_probability_[design.candidates] = posterior.probability
        self.inclusion_error_[design.candidates] = posterior.error
        self.selected_ = _select(self.inclusion_probability_, self.fdr)
        self.effect_size_, self.n_iter_ = posterior.effect_size, posterior.n_batches
        self.converged_ = bool(self.inclusion_error_.max() <= max(self.tol, _LARGEST_ERROR))
        self.coef_draws_ = posterior.draws @ design.to_input
        self.coef_, self.mean_ = self.coef_draws_.mean(axis=0), design.mean
        self.group_probability_ = (abs(self.coef_draws_) @ membership.T > 0).mean(axis=0)
        self.baseline_ = estimate_baseline(likelihood, centred_risk(data.X, self.mean_, self.coef_))

    def with_fdr(self, fdr: float | None) -> Self:
        """A fitted copy that selects at another false discovery rate. Nothing is sampled again."""
        check_is_fitted(self, "coef_")
        _check_fdr(fdr)
        return self._copy_with({"fdr": fdr, "selected_": _select(self.inclusion_probability_, fdr)})


def _check_fdr(fdr: float | None) -> None:
    if fdr is not None:
        check_number("fdr", fdr, 0, 1)


def _select(probability: Floats, fdr: float | None) -> Mask:
    """The columns more likely in than out, or the largest set whose expected false share is at most `fdr`."""
    if fdr is None:
        return probability > 0.5
    ranked = np.argsort(-probability, kind="stable")[: np.count_nonzero(probability)]
    false_share = np.cumsum(1 - probability[ranked]) / np.arange(1, ranked.size + 1)
    return np.isin(np.arange(probability.size), ranked[false_share <= fdr])


def _membership(data: Data, groups: Any) -> tuple[tuple[Any, ...], sparse.csr_array]:
    """The groups' names, and a matrix of groups by columns."""
    p = data.X.shape[1]
    if groups is None:
        return (), sparse.csr_array((0, p))
    layout = make_layout(data, groups)
    columns, starts = layout.column[layout.bounds[1] :], layout.bounds[1:] - layout.bounds[1]
    return layout.names, sparse.csr_array(
        (np.ones(columns.size), columns, starts), shape=(len(layout.names), p)
    )
