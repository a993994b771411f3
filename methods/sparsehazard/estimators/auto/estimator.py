"""The estimator: its input, the rounds between the background and the large effects, and its results."""

import warnings
from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from sparsehazard.errors import InputError, require
from sparsehazard.estimators.auto.effects import LargeEffects
from sparsehazard.estimators.auto.scores import Scores
from sparsehazard.estimators.auto.signature import MOST_FEATURES, project
from sparsehazard.estimators.base import SurvivalModel
from sparsehazard.estimators.ridge.columns import column_parts
from sparsehazard.estimators.ridge.evidence import RISK_SPREAD, RISK_VARIANCE, VariancePrior
from sparsehazard.estimators.ridge.posterior import Posterior, make_posterior
from sparsehazard.inputs.checks import check_features, check_number
from sparsehazard.inputs.groups import Layout, make_layout
from sparsehazard.inputs.target import Data
from sparsehazard.kernels.arrays import Floats, Indices
from sparsehazard.likelihood.baseline import estimate_baseline
from sparsehazard.likelihood.cox import CoxLikelihood

BLOCK_SPREAD = 1.5
"""The prior standard deviation of the logarithm of a block's variance, about that of all blocks."""
COVARIATE_VARIANCE, COVARIATE_SPREAD = 0.02, 0.7
"""The prior median of the variance of the covariates' effects, and the standard deviation of its logarithm."""
MOST_BLOCKS = 30
ONE_BLOCK = "features"

_MOST_ROUNDS, _UNDAMPED_ROUNDS = 30, 6
_MOST_VARIANCE_STEPS = 3
_SWEEPS, _LAST_SWEEPS = 200, 1500


@dataclass(repr=False, eq=False, kw_only=True)
class AutoCox(SurvivalModel):
    """A Bayesian Cox model in which every feature has a small effect and a few may have a large one.

    It learns how much there is of each, takes raw values, needs no folds and gives the same fit every time.

    Parameters
    ----------
    unpenalized : list of int or str
        Covariates, by position or name. They are in every model and signature, with a prior of their own.
    groups : array or mapping
        One label per column, or a mapping from a name to columns, which may overlap. A group in which large effects
        gather raises the odds of its other members.
    blocks : array or mapping
        Kinds of measurement, in the same forms as `groups`: at most 30, without overlap. Each has its own size of small
        effects.
    ties : {"efron", "breslow"}
        The rule for tied event times.

    Attributes
    ----------
    transform_, score_mean_, score_coef_
        The risk is `(transform_.transform(X) - score_mean_) @ score_coef_`.
    coef_ : array
        For each column, the slope of the straight line that is nearest to its part of the risk.
    inclusion_probability_ : array
        Each feature's probability of a large effect.
    selected_ : array of bool
        Where that probability is over 0.5. The small effects may predict well although nothing is selected.
    block_share_ : dict
        For each block, the variance of its part of the risk, as a share of the blocks' sum. Without `blocks` the one
        name is "features".
    converged_, n_iter_
        Whether the rounds of the fit settled, and how many there were.
    """

    unpenalized: Any = None
    groups: Any = None
    blocks: Any = None
    ties: str = "efron"

    def _fit(self, data: Data) -> None:
        counted = data.target.weight > 0
        if not counted.all():  # a row without weight must not shape the scores either
            data = replace(data, X=data.X[counted], target=data.target[counted])
        layout = self._block_layout(data)
        groups = _membership(make_layout(data, self.groups), layout.column)
        likelihood = CoxLikelihood(data.target, self.ties)
        scores = Scores(data, likelihood, layout.column)
        posterior = make_posterior(likelihood, scores.Z, layout.bounds)
        effects, self.n_iter_, self.converged_ = _learn(posterior, scores, groups)
        if not self.converged_:
            warnings.warn(f"AutoCox did not settle in {_MOST_ROUNDS} rounds", ConvergenceWarning, stacklevel=3)

        coef = scores.blend(posterior.coef(), effects.coef)
        self.transform_ = scores.transform
        self.score_mean_, self.mean_ = scores.in_input_order(scores.mean), scores.in_input_order(scores.value_mean)
        self.inclusion_probability_ = scores.in_input_order(effects.probability)
        self.selected_ = self.inclusion_probability_ > 0.5
        self._is_signature = False
        self._likelihood, self._layout, self._scale, self._slope = likelihood, layout, scores.scale, scores.slope
        self._set(self._model_of(np.arange(coef.size), scores.Z, coef))
        self._projection = project(scores.Z, likelihood.sets.weight[0], coef, data.unpenalized.size)

    def _block_layout(self, data: Data) -> Layout:
        if self.blocks is None:
            layout = make_layout(data)
            return replace(layout, names=(ONE_BLOCK,) * len(layout.names))
        try:
            layout = make_layout(data, self.blocks)
        except InputError as error:
            raise InputError(f"blocks are given as groups are, and {error}") from None
        require(layout.column.size == data.X.shape[1], "a column is in more than one block; only groups may overlap")
        count = len(layout.names)
        require(count <= MOST_BLOCKS, f"{count} blocks are more than {MOST_BLOCKS}: give pathways as groups")
        return layout

    def _model_of(self, rows: Indices, Z: Any, coef: Floats) -> dict[str, Any]:
        """The attributes of the model with `coef` on `Z`, which holds these `rows` of the scores."""
        likelihood, layout = self._likelihood, self._layout
        score_coef, linear = np.zeros((2, layout.column.size))
        score_coef[layout.column[rows]] = coef * self._scale[rows]
        linear[layout.column[rows]] = coef * self._scale[rows] * self._slope[rows]
        block = np.searchsorted(layout.bounds, rows, side="right") - 1
        parts = (coef * (block == np.arange(layout.sizes.size)[:, None])) @ Z
        variance = parts[1:] ** 2 @ likelihood.sets.weight[0]
        shares: dict[Hashable, float] = dict(
            zip(layout.names, (variance / (variance.sum() or 1)).tolist(), strict=True)
        )
        baseline = estimate_baseline(likelihood, parts.sum(axis=0)[np.argsort(likelihood.order)])
        return {"score_coef_": score_coef, "coef_": linear, "block_share_": shares, "baseline_": baseline}

    def with_signature(self, k: int) -> Self:
        """The model of the covariates and at most `k` features that comes nearest to this one, without fitting again.

        `selected_` marks the features, and a larger signature holds a smaller one's. A frame needs no other feature.
        """
        check_is_fitted(self, "coef_")
        check_number("k", k, 0, MOST_FEATURES, whole=True)
        projection, n_covariates = self._projection, self._layout.bounds[1]
        rows = projection.rows[: n_covariates + k]
        model = self._model_of(rows, projection.scores[: rows.size], projection.coef(rows.size))
        selected = model["score_coef_"] != 0
        selected[self._layout.column[:n_covariates]] = False
        return self._copy_with(model | {"selected_": selected, "_is_signature": True})

    def predict(self, X: Any) -> Floats:
        """Risk, from the columns' bounded scores: higher means earlier. A frame's columns are matched by name."""
        check_is_fitted(self, "coef_")
        used = np.flatnonzero(self.score_coef_)
        if self._is_signature and isinstance(X, pd.DataFrame) and hasattr(self, "feature_names_in_"):
            idle = pd.DataFrame(0.0, X.index, np.delete(self.feature_names_in_, used))
            X = pd.concat([X.loc[:, ~X.columns.astype(str).isin(idle.columns)], idle], axis=1)
        X = check_features(self, X, reset=False)
        risk = np.zeros(X.shape[0])
        for part, values in column_parts(X, used):
            columns = used[part]
            risk += (self.transform_._map(values, columns) - self.score_mean_[columns]) @ self.score_coef_[columns]
        return risk


def _membership(groups: Layout, column: Indices) -> sparse.csr_array:
    """Groups by the scores' rows, which hold these columns."""
    rows = np.argsort(column)[groups.column]
    return sparse.csr_array((np.ones(rows.size), rows, groups.bounds), shape=(groups.sizes.size, column.size))[1:]


def _variance_prior(posterior: Posterior, scores: Scores) -> VariancePrior:
    """The covariates' block comes first. The others start from one variance a column."""
    count = len(posterior.blocks) - 1
    total = float(np.sum(scores.sd[posterior.sizes[0] :] ** 2)) or 1.0
    covariance = np.zeros((count + 1, count + 1))
    covariance[0, 0] = COVARIATE_SPREAD**2
    covariance[1:, 1:] = RISK_SPREAD**2 + BLOCK_SPREAD**2 * (np.eye(count) - 1 / max(count, 1))
    return VariancePrior(np.log([COVARIATE_VARIANCE, *[RISK_VARIANCE / total] * count]), covariance)


def _learn(posterior: Posterior, scores: Scores, groups: sparse.csr_array) -> tuple[LargeEffects, int, bool]:
    """Fit the large effects and the background in turn. Returns the effects, the rounds, and whether they settled."""
    prior, offset = _variance_prior(posterior, scores), posterior.likelihood.offset
    posterior.solve(np.exp(prior.mean), offset, tol=1e-3)
    eligible = scores.sd > 0
    eligible[posterior.blocks[0]] = False
    effects = LargeEffects(posterior, eligible, scores.normal, groups)
    for count in range(1, _MOST_ROUNDS + 1):
        before, variance = posterior.eta, posterior.variance
        # Late rounds are averaged, which stills the sampler's noise and any swing between the two parts.
        effects.update(_SWEEPS, damping=max(0, 1 - 2 / max(count - _UNDAMPED_ROUNDS + 2, 1)))
        if count == 1:  # or the background would be sized for the large effects too
            posterior.solve(variance, offset + effects.risk, tol=1e-3)
        for _ in range(_MOST_VARIANCE_STEPS):
            last = posterior.variance
            posterior.solve(prior.improve(posterior, effects.pulls), offset + effects.risk, tol=1e-3)
            if count == 1 or np.abs(np.log(posterior.variance / last)).max() < 0.7:
                break
        moved = np.std(posterior.eta - before) / max(1.0, float(np.std(before - offset)))
        settled = count > 2 and moved < 0.04 and np.abs(np.log(posterior.variance / variance)).max() < 0.2
        if settled:
            break
    effects.update(_LAST_SWEEPS, damping=0)
    posterior.solve(posterior.variance, offset + effects.risk, tol=1e-5)
    return effects, count, bool(settled and posterior.converged)
