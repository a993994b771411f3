"""SurvEMVS: the grid of spike and slab variances, and the choice among its modes."""

import warnings
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import gammaln
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from sparsehazard.errors import require
from sparsehazard.estimators.base import SurvivalModel
from sparsehazard.estimators.weibull.em import EM
from sparsehazard.estimators.weibull.likelihood import WeibullLikelihood
from sparsehazard.estimators.weibull.start import default_v0, lasso_start
from sparsehazard.inputs.checks import check_number, check_vector
from sparsehazard.inputs.target import Data
from sparsehazard.kernels.arrays import Floats

MOST_PAIRS = 1000


@dataclass(repr=False, eq=False, kw_only=True)
class SurvEMVS(SurvivalModel):
    """Bayesian variable selection in the Weibull model, by EM (Duan et al. 2018).

    A standardised log hazard ratio is normal, with variance `sigma^2 v0` in the spike and `sigma^2 v1` in the slab. The
    EM finds a posterior mode for each pair (v0, v1), and selects the columns whose probability of the slab is at least
    0.5. With k of the p penalised columns selected, it keeps the model with the least

        EBIC = -2 log L + k log n + 2 tau log(p choose k)

    Parameters
    ----------
    v0 : float or array
        The spike's variance, or a grid. The default is the paper's (0.1, 0.2, 0.5, 1, 2, 5, 10) / p, and 0.05 if p >
        500. It is narrowed for few columns or many events.
    v1 : float or array
        The slab's variance, or a grid. Every pair with v0 < v1 is fitted.
    tau : float
        From 0, which gives BIC, to 1, which selects least.
    unpenalized : list of int or str
        Columns that are in every model, such as age and stage, by position or name.
    n_candidates : int
        After a screen, the number of penalised columns that it saw. It is then p, here and in the prior.
    tol : float
        The EM stops when an iteration changes the log cumulative hazards by less than this share.
    max_iter : int
        The most iterations for one pair.

    Attributes
    ----------
    coef_ : array
        The chosen mode. As in the paper, the columns in the spike keep their tiny coefficients, so `predict` needs
        every column.
    inclusion_probability_ : array
        Each column's probability of the slab at the mode, and 1 for an unpenalised one. It is nearly always 0 or 1, and
        is not calibrated.
    v0_, v1_, shape_, sigma2_, theta_ : float
        The chosen pair, and the estimates at its mode.
    log_likelihood_, ebic_, n_iter_, violation_
        Those of the chosen pair.
    v0_path_, v1_path_, ebic_path_, converged_path_ : array
        One value per pair, with v0 rising within each v1. EBIC is infinite for a mode whose spike has grown wider than
        an estimate's standard error.
    coef_path_, inclusion_path_ : array
        Columns by pairs: the solution path of the paper's Figure 1a.
    iteration_path_ : array or None
        For a fit of one pair, such as `SurvEMVS(v0=0.05, v1=10)`, columns by iterations from the start on (Figure 1b).
    """

    v0: Any = None
    v1: Any = (10, 100, 500)
    tau: float = 0.5
    unpenalized: Any = None
    n_candidates: int | None = None
    tol: float = 1e-4
    max_iter: int = 500

    def _pairs(self, default: Floats) -> tuple[Floats, Floats]:
        spikes = np.unique(check_vector("v0", default if self.v0 is None else self.v0, low=1e-30))
        slabs = np.unique(check_vector("v1", self.v1, low=1e-30))
        check_number("the number of pairs of v0 and v1", spikes.size * slabs.size, 1, MOST_PAIRS)
        v0, v1 = np.meshgrid(spikes, slabs)
        require(np.any(v0 < v1), "v0, the spike's variance, must be less than v1, the slab's")
        return v0[v0 < v1], v1[v0 < v1]

    def _fit(self, data: Data) -> None:
        check_number("tau", self.tau, 0, 1)
        check_number("tol", self.tol, 1e-14, 1)
        check_number("max_iter", self.max_iter, 1, whole=True)
        likelihood, start = WeibullLikelihood(data.target), lasso_start(data)
        penalized = start.column[start.n_unpenalized :]
        self.v0_path_, self.v1_path_ = self._pairs(default_v0(start.n_candidates, likelihood.rows.events.sum()))
        em = EM(data.X, likelihood, start, self.v0_path_, self.v1_path_, self.tol)
        iterates = em.run(self.max_iter)

        self.mean_, self.coef_path_ = start.mean, start.restore(em.fits.coef)
        self.iteration_path_ = None if iterates is None else start.restore(iterates)
        self.inclusion_path_ = np.zeros_like(self.coef_path_)
        self.inclusion_path_[penalized], self.inclusion_path_[data.unpenalized] = em.inclusion().T, 1.0
        self.converged_path_ = em.violation <= self.tol
        self.converged_ = bool(self.converged_path_.all())
        if not self.converged_:
            message = f"SurvEMVS did not converge within max_iter={self.max_iter}; converged_path_ shows where"
            warnings.warn(message, ConvergenceWarning, stacklevel=3)

        self._models = [self._model_at(pair, em, data) for pair in range(self.v0_path_.size)]
        p, k = start.n_candidates, np.array([model["selected_"].sum() for model in self._models])
        deviance = -2 * np.array([model["log_likelihood_"] for model in self._models])
        self._bic = deviance + k * np.log(data.target.weight.sum())
        # A spike wider than a standard error fits effects as a ridge does, and k would count none of them.
        ridge = em.sigma2[:, 0] * self.v0_path_ * likelihood.rows.events.sum() > 1
        self._bic[ridge & ~ridge.all()] = np.inf
        self._log_binomial = gammaln(p + 1) - gammaln(k + 1) - gammaln(p - k + 1)
        self._set(self._choose(self.tau))

    def _model_at(self, pair: int, em: EM, data: Data) -> dict[str, Any]:
        """The attributes of one pair's model."""
        selected = self.inclusion_path_[:, pair] >= 0.5
        selected[data.unpenalized] = False
        likelihood, shape = em.likelihood, float(em.fits.shape[pair])
        eta = em.fits.eta[pair, : likelihood.order.size]
        return {
            "coef_": self.coef_path_[:, pair],
            "selected_": selected,
            "inclusion_probability_": self.inclusion_path_[:, pair],
            "baseline_": likelihood.baseline(eta, shape),
            "log_likelihood_": likelihood.value(eta, shape),
            "shape_": shape,
            "v0_": self.v0_path_[pair].item(),
            "v1_": self.v1_path_[pair].item(),
            "sigma2_": em.sigma2[pair].item(),
            "theta_": em.theta[pair].item(),
            "n_iter_": em.n_iter[pair].item(),
            "violation_": em.violation[pair].item(),
        }

    def _choose(self, tau: float) -> dict[str, Any]:
        ebic = self._bic + 2 * tau * self._log_binomial  # equation 10, with the logarithm that it omits
        return self._models[ebic.argmin()] | {"ebic_path_": ebic, "ebic_": float(ebic.min())}

    def with_tau(self, tau: float) -> Self:
        """The model that another tau picks from the same grid, without fitting again."""
        check_is_fitted(self, "coef_")
        check_number("tau", tau, 0, 1)
        return self._copy_with(self._choose(tau) | {"tau": tau})
