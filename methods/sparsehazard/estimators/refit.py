"""Risks for a method that only selects columns."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sparsehazard.estimators.base import SurvivalModel, centred_risk
from sparsehazard.estimators.classical import CoxPH
from sparsehazard.inputs.moments import column_means, column_moments
from sparsehazard.inputs.target import Data
from sparsehazard.kernels.arrays import Mask, dense_columns
from sparsehazard.likelihood.cox import CoxLikelihood
from sparsehazard.screening import screen

EVENTS_PER_COLUMN = 10


@dataclass(repr=False, eq=False, kw_only=True)
class RefittedCox(SurvivalModel):
    """Selects columns, and fits a Cox model to them and the `unpenalized` ones.

    With fewer than ten events for each selected column that model would be mostly noise. The columns then enter as one
    score: each standardised, and weighted by the signed root of its own likelihood ratio.

    Parameters
    ----------
    ties : {"efron", "breslow"}
        The rule for tied event times.
    unpenalized : list of int or str
        Columns that are in every model, such as age and stage, by position or name.
    """

    ties: str = "efron"
    unpenalized: Any = None

    def _select(self, data: Data) -> tuple[Mask, bool]:
        """The chosen columns, and whether the fits behind the choice converged."""
        raise NotImplementedError

    def _fit(self, data: Data) -> None:
        X, target = data.X, data.target
        self.selected_, converged = self._select(data)
        self.mean_, compound = column_means(X, target.weight), np.zeros(X.shape[1])
        chosen, free = np.flatnonzero(self.selected_), data.unpenalized
        if chosen.size * EVENTS_PER_COLUMN <= target.weight @ target.event:
            free = np.union1d(free, chosen)
        else:
            likelihood, covariates = CoxLikelihood(target, self.ties), dense_columns(X, free)
            fits = screen(likelihood, covariates, lambda part: dense_columns(X, chosen[part]), chosen.size)
            scale = column_moments(X[:, chosen], target.weight[None]).inverse_sd()[0]
            compound[chosen] = np.sign(fits.coef) * np.sqrt(fits.likelihood_ratio) * scale

        columns = np.column_stack([dense_columns(X, free), centred_risk(X, self.mean_, compound)])
        model = CoxPH(ties=self.ties)
        model._fit(Data(columns, target, None, np.arange(0)))
        self.coef_ = compound * model.coef_[-1]
        self.coef_[free] = model.coef_[:-1]
        self.baseline_, self.violation_ = model.baseline_, model.violation_
        self.converged_ = converged and model.converged_
