"""Penalties on groups of coefficients. Groups may overlap: see `groups.make_layout`."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sparsehazard.estimators.penalized import PenalizedCox
from sparsehazard.inputs.checks import check_choice, check_number
from sparsehazard.inputs.groups import make_layout
from sparsehazard.inputs.target import Data
from sparsehazard.likelihood.cox import CoxLikelihood
from sparsehazard.solver.design import Design
from sparsehazard.solver.orthonormal import OrthonormalDesign
from sparsehazard.solver.penalties import Form, Weights, concave_form


@dataclass(repr=False, eq=False)
class _GroupedCox(PenalizedCox):
    """A penalty on groups of columns."""

    groups: Any = None

    def _default_ratio(self, n: int, p: int) -> float:
        return 0.05 if n < p else 1e-3  # grpreg's

    def _groups(self, data: Data) -> Any:
        return np.arange(data.X.shape[1]) if self.groups is None else self.groups


@dataclass(repr=False, eq=False, kw_only=True)
class GroupCox(_GroupedCox):
    """Group lasso, group MCP, group SCAD or composite MCP, on grpreg's scale.

    With X centred, so that the scale of a column is immaterial, the first three minimise

        -pl / n + sum_g rho(||X_g b_g|| / sqrt(n); lambda * sqrt(rank of X_g))

    With `l = sqrt(lambda)`, and on standardised columns, composite MCP minimises

        -pl / n + sum_g MCP(sum_j MCP(|b_j|; l, gamma); l, size_g * gamma * l / 2)

    It also has the parameters and attributes of `PenalizedCox` and `TunedCox`.

    Parameters
    ----------
    groups : array or mapping
        One label per column, or a mapping from a name to columns, which may overlap. By default each column is a group.
    penalty : {"lasso", "mcp", "scad", "cmcp"}
        The function rho, or "cmcp" for composite MCP.
    gamma : float
        The smaller it is, the sooner the penalty levels off. By default it is 4 for SCAD, and else 3.
    """

    penalty: str = "lasso"
    gamma: float | None = None

    def _penalty(self, data: Data, likelihood: CoxLikelihood) -> tuple[Design, Form, Weights]:
        check_choice("penalty", self.penalty, ("lasso", "mcp", "scad", "cmcp"))
        gamma = (4.0 if self.penalty == "scad" else 3.0) if self.gamma is None else self.gamma
        form, layout = concave_form(self.penalty, gamma), make_layout(data, self._groups(data))
        if form.composite:
            design = self._design(data, likelihood, layout)
            return design, form, design.factors(single=1.0)
        orthonormal = OrthonormalDesign(data.X, likelihood, layout, self.tol, self._eligible(data, likelihood))
        return orthonormal, form, orthonormal.group_factors()


@dataclass(repr=False, eq=False, kw_only=True)
class SparseGroupCox(_GroupedCox):
    """The sparse group lasso (SGL), on glmnet's scale. It selects groups, and columns within them. It minimises

        -pl / n + lambda * (alpha * sum|b_j| + (1 - alpha) * sum_g sqrt(size_g) * ||b_g||)

    It also has the parameters and attributes of `PenalizedCox` and `TunedCox`.

    Parameters
    ----------
    groups : array or mapping
        One label per column, or a mapping from a name to columns, which may overlap. By default each column is a group.
    alpha : float
        The share of the penalty that falls on single columns, from 0 to 1.
    """

    alpha: float = 0.95

    def _penalty(self, data: Data, likelihood: CoxLikelihood) -> tuple[Design, Form, Weights]:
        check_number("alpha", self.alpha, 0, 1)
        layout = make_layout(data, self._groups(data))
        design = self._design(data, likelihood, layout)
        return design, Form(), design.factors(self.alpha, (1 - self.alpha) * np.sqrt(layout.sizes))
