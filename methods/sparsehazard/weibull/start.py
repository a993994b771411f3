"""Where the EM of SurvEMVS starts. The paper does not say, and the start decides which mode is found."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from sparsehazard.arrays import Floats, Indices
from sparsehazard.base import Data
from sparsehazard.groups import make_layout
from sparsehazard.likelihood import CoxLikelihood
from sparsehazard.penalties import Form
from sparsehazard.solver.design import Design
from sparsehazard.solver.driver import Solver

CHANCE_ENTRIES = 10.0
SPREAD = 0.1


@dataclass(frozen=True)
class Start:
    mean: Floats
    scale: Floats
    """(x - mean) * scale standardises a column of X."""
    column: Indices
    """The columns that vary, in the order of the sweep: the unpenalised ones, then the most promising."""
    n_unpenalized: int
    coef: Floats
    """Standardised, in that order."""
    sigma2: float
    theta: float

    def restore(self, coef: Floats) -> Floats:
        """Rows of coefficients like `self.coef`, as columns of log hazard ratios on X's scale and in its order."""
        restored = np.zeros((len(coef), self.mean.size))
        restored[:, self.column] = coef * self.scale[self.column]
        return restored.T


def lasso_start(data: Data) -> Start:
    """The Cox lasso at the lambda that about `CHANCE_ENTRIES` columns of pure noise would pass."""
    likelihood = CoxLikelihood(data.outcome, "breslow")
    design = Design(data.X, likelihood, make_layout(data), standardize=True)
    solver = Solver(likelihood, design, Form(), design.factors(single=1.0), tol=1e-4, max_iter=2000)
    column, scale = design.layout.column, design.columns.scale[0]
    penalized, varies = ~np.isin(column, data.unpenalized), scale[column] > 0
    p, events = max(np.sum(penalized & varies), 1), likelihood.sets.event_weight.sum()
    z = -ndtri(CHANCE_ENTRIES / (p + 3 * CHANCE_ENTRIES) / 2)
    solver.solve(z * np.sqrt(events) / likelihood.weight.sum())

    # An order taken from the data makes the mode independent of the order of X's columns.
    coef = solver.state.coef[0]
    order = np.lexsort((-np.abs(solver.state.gradient[0]), -np.abs(coef), penalized))
    order = order[varies[order]]
    return Start(
        mean=design.mean,
        scale=scale,
        column=column[order],
        n_unpenalized=int(np.sum(varies & ~penalized)),
        coef=coef[order],
        sigma2=SPREAD * p / events,
        theta=0.5,
    )
