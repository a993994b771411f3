"""Where the EM of SurvEMVS starts. The paper does not say, and the start decides which mode is found."""

from dataclasses import dataclass

import numpy as np

from sparsehazard.inputs.groups import make_layout
from sparsehazard.inputs.target import Data
from sparsehazard.kernels.arrays import Floats, Indices, Matrix
from sparsehazard.likelihood.cox import CoxLikelihood
from sparsehazard.solver.design import Design
from sparsehazard.solver.driver import Solver
from sparsehazard.solver.penalties import Form

CHANCE_ENTRIES = 10.0
"""About how many columns of pure noise pass the starting lasso, if X has many. If few, up to a third do."""
SPREAD = 0.5
"""The starting variance of the widest default spike, over the variance of an estimate."""
WIDEST_SPIKE = 0.02
"""The most that this ratio may come to at a mode. It is 0.015 in the paper's first scenario."""


@dataclass
class Copy:
    """The lasso's copy of X, for the EM to use up. If X is dense, `values` is (X[rows] - origin).T, padded."""

    values: Matrix
    rows: Indices
    origin: Floats


@dataclass(frozen=True)
class Start:
    copy: Copy
    mean: Floats
    scale: Floats
    """(x - mean) * scale standardises a column of X."""
    column: Indices
    """The columns that vary, in the order of the sweep: the unpenalised ones, then the most promising."""
    n_unpenalized: int
    n_candidates: int
    """The penalised columns that vary, and those that a screen dropped."""
    coef: Floats
    """Standardised, in that order."""
    sigma2: float
    theta: float

    def restore(self, coef: Floats) -> Floats:
        """Rows of coefficients like `self.coef`, as columns on X's scale and in its order."""
        restored = np.zeros((len(coef), self.mean.size))
        restored[:, self.column] = coef * self.scale[self.column]
        return restored.T


def default_v0(p: int, events: float) -> Floats:
    """The paper's grid, narrowed to keep within `WIDEST_SPIKE`.

    sigma^2 ends near 1 / (p + 3), and an estimate's variance is near 1 / events. With few columns or
    many events the paper's spikes would fit real effects, and EBIC would prefer to select nothing.
    """
    grid = np.append(np.array([0.1, 0.2, 0.5, 1, 2, 5, 10]) / max(p, 1), [0.05] if p > 500 else [])
    return grid * min(1.0, WIDEST_SPIKE * (p + 3) / (grid.max() * events))


def lasso_start(data: Data) -> Start:
    """The Cox lasso at one lambda."""
    likelihood = CoxLikelihood(data.target, "breslow")
    design = Design(data.X, likelihood, make_layout(data), standardize=True)
    solver = Solver(likelihood, design, Form(), design.factors(single=1.0), tol=1e-4, max_iter=2000)
    column, scale = design.layout.column, design.columns.scale[0]
    penalized, varies = ~np.isin(column, data.unpenalized), scale[column] > 0
    p, events = int(np.sum(penalized & varies)) + data.n_screened_out, likelihood.sets.event_weight.sum()
    solver.solve(solver.chance_lambda(CHANCE_ENTRIES / (p + 3 * CHANCE_ENTRIES)))

    # An order taken from the data makes the mode independent of the order of X's columns.
    coef, gradient = solver.state.coef[0], (design.products(solver.state.residual)[0] * scale)[column]
    order = np.lexsort((-np.abs(gradient), -np.abs(coef), penalized))
    order = order[varies[order]]
    return Start(
        copy=Copy(design.screening, design.order, design.origin),
        mean=design.mean,
        scale=scale,
        column=column[order],
        n_unpenalized=int(np.sum(varies & ~penalized)),
        n_candidates=p,
        coef=coef[order],
        sigma2=SPREAD / (default_v0(p, events).max() * events),
        theta=0.5,
    )
