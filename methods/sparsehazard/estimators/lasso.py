"""Penalties on single coefficients: the lasso and its relatives.

The estimators are dataclasses only so that each lists its own parameters once, and inherits the rest.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sparsehazard.errors import require
from sparsehazard.estimators.penalized import RULES, PenalizedCox
from sparsehazard.estimators.ridge.estimator import RidgeProblem
from sparsehazard.estimators.ridge.path import ridge_path
from sparsehazard.inputs.checks import check_choice, check_number, check_vector
from sparsehazard.inputs.columns import in_column_order
from sparsehazard.inputs.groups import make_layout
from sparsehazard.inputs.target import Data
from sparsehazard.kernels.arrays import Floats
from sparsehazard.likelihood.cox import CoxLikelihood
from sparsehazard.solver.design import Design
from sparsehazard.solver.driver import Solver
from sparsehazard.solver.penalties import Form, Weights, concave_form
from sparsehazard.tuning.path import follow_path


@dataclass(repr=False, eq=False, kw_only=True)
class CoxLasso(PenalizedCox):
    """The Cox lasso. With pl the log partial likelihood and n the total weight it minimises, as glmnet does,

        -pl / n + lambda * sum(penalty_factor * |b|)

    It also has the parameters and attributes of `PenalizedCox` and `TunedCox`.

    Parameters
    ----------
    penalty_factor : array
        One factor per column, all 1 by default. They are rescaled to a mean of 1, and 0 leaves a column unpenalised.
    """

    penalty_factor: Any = None

    def _factors(self, data: Data) -> Floats:
        p = data.X.shape[1]
        if self.penalty_factor is None:
            return np.ones(p)
        given = in_column_order("penalty_factor", self.penalty_factor, data.names)
        factors = check_vector("penalty_factor", given, p, low=0)
        require(factors.any(), "penalty_factor must have a positive entry")
        return factors / factors.mean()

    def _form(self) -> Form:
        return Form()

    def _with_free_columns(self, data: Data) -> Data:
        free = np.flatnonzero(self._factors(data) == 0)
        return replace(data, unpenalized=np.union1d(data.unpenalized, free))

    def _fit(self, data: Data) -> None:
        super()._fit(self._with_free_columns(data))

    def _penalty(self, data: Data, likelihood: CoxLikelihood) -> tuple[Design, Form, Weights]:
        design = self._design(data, likelihood, make_layout(data))
        factors = design.factors(single=1.0)
        np.multiply(factors.single, self._factors(data)[design.layout.column], out=factors.single)
        return design, self._form(), factors


@dataclass(repr=False, eq=False, kw_only=True)
class CoxElasticNet(CoxLasso):
    """The Cox elastic net. As glmnet does, it minimises

        -pl / n + lambda * sum(penalty_factor * (alpha * |b| + (1 - alpha) * b^2 / 2))

    It also has the parameters and attributes of `CoxLasso`, `PenalizedCox` and `TunedCox`.

    Parameters
    ----------
    alpha : float
        The lasso's share of the penalty: 0, or from 0.001 to 1. At 0 this is ridge regression tuned by folds, and the
        whole path is solved. `CoxRidge` tunes it without folds, and far sooner.
    """

    alpha: float = 0.5

    def _default_ratio(self, n: int, p: int) -> float:
        # A ridge path starts a thousand times as high as the lasso's, and glmnet's often ends before the best lambda.
        return super()._default_ratio(n, p) * (0.01 if self.alpha == 0 else 1)

    def _fit(self, data: Data) -> None:
        check_number("alpha", self.alpha, 0, 1)
        if self.alpha == 0:
            self._fit_ridge(self._with_free_columns(data))
        else:
            super()._fit(data)

    def _fit_ridge(self, data: Data) -> None:
        check_choice("rule", self.rule, RULES)
        likelihood = self._likelihood(data)
        eligible, factors = self._eligible(data, likelihood), self._factors(data)

        def problem_of(fold: int) -> RidgeProblem:
            in_fold = factors if eligible is None else np.where(eligible[fold], factors, np.inf)
            return RidgeProblem(data, likelihood, fold, standardize=self.standardize, factors=in_fold)

        path, mean = ridge_path(likelihood, problem_of, self._grid(data), self.tol, self.criterion)
        self._choose_from(path, mean, data)
        self.n_iter_ = len(path.values)

    def _penalty(self, data: Data, likelihood: CoxLikelihood) -> tuple[Design, Form, Weights]:
        check_number("alpha, unless it is 0,", self.alpha, 1e-3, 1)
        design, _, factors = super()._penalty(data, likelihood)
        return design, Form(ridge=1 / self.alpha - 1), factors._replace(single=self.alpha * factors.single)


class CoxAdaptiveLasso(CoxLasso):
    """The lasso with the factors `max|a| / |a_j|`, where a is the cross-validated lasso.

    A column with `a_j = 0` stays out. Each fold takes a from its own training rows.

    It also has the parameters and attributes of `CoxLasso`, `PenalizedCox` and `TunedCox`.
    """

    def _default_ratio(self, n: int, p: int) -> float:
        return 1e-3  # few columns are left, and their factors span orders of magnitude

    def _penalty(self, data: Data, likelihood: CoxLikelihood) -> tuple[Design, Form, Weights]:
        require(self.cv is not None, "the adaptive lasso tunes its first stage, so cv cannot be None")
        design, form, factors = super()._penalty(data, likelihood)
        first = Solver(likelihood, design, form, factors, self.tol, self.max_iter)
        lambdas = first.lambda_max * np.geomspace(1, 0.01, 100)
        path = follow_path(first, lambdas, complete=False, early_stop=True, criterion=self.criterion)
        first.solve(path.values[path.choose()])
        size = np.abs(first.state.coef) * (factors.single > 0)
        weight = np.divide(size[0].max() or 1.0, size, out=np.full(size.shape, 1e30), where=size > 0)
        return design, form, factors._replace(single=factors.single * weight)


@dataclass(repr=False, eq=False, kw_only=True)
class CoxMCP(CoxLasso):
    """The minimax concave penalty: it minimises `-pl / n + sum(MCP(|b|; lambda, gamma))`.

    The path follows one local minimum from the empty model.

    It also has the parameters and attributes of `CoxLasso`, `PenalizedCox` and `TunedCox`.

    Parameters
    ----------
    gamma : float
        Coefficients beyond gamma times lambda are not shrunk. The larger it is, the nearer the fit is to the lasso.
    """

    gamma: float = 3.0

    def _form(self) -> Form:
        return concave_form("mcp", self.gamma)


@dataclass(repr=False, eq=False, kw_only=True)
class CoxSCAD(CoxLasso):
    """The smoothly clipped absolute deviation: it minimises `-pl / n + sum(SCAD(|b|; lambda, gamma))`.

    The path follows one local minimum from the empty model.

    It also has the parameters and attributes of `CoxLasso`, `PenalizedCox` and `TunedCox`.

    Parameters
    ----------
    gamma : float
        Coefficients beyond gamma times lambda are not shrunk. It must be above 2.
    """

    gamma: float = 3.7

    def _form(self) -> Form:
        return concave_form("scad", self.gamma)
