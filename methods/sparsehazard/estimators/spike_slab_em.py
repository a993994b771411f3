"""The EM of gsslasso Cox, for all folds in lockstep. Equation numbers are those of Tang et al. (2019).

The M-step is a weighted lasso. Among the copies of a column in overlapping groups it puts the whole effect on the
cheapest, so it is solved on the columns themselves, and each column notes which group owns its effect.
"""

from typing import NamedTuple

import numpy as np

from sparsehazard.inputs.groups import Layout
from sparsehazard.kernels.arrays import Floats, Indices
from sparsehazard.kernels.jit import leaf
from sparsehazard.likelihood.cox import CoxLikelihood
from sparsehazard.solver.design import Design
from sparsehazard.solver.driver import Solver
from sparsehazard.solver.penalties import Form


class Prior(NamedTuple):
    s1: float
    a: float
    b: float
    theta_low: float
    theta_high: float


class Membership(NamedTuple):
    """Group g's members are position[bounds[g]:bounds[g + 1]] in the solver's coefficients."""

    position: Indices
    bounds: Indices
    by_name: Indices
    """The order in which groups are visited, so that ties do not depend on the order they were given in."""


class Posterior(NamedTuple):
    """One row a fold."""

    theta: Floats
    inclusion: Floats
    """1 for an unpenalised column."""
    owner: Indices
    change: Floats
    """The largest change in a theta at its last update."""


@leaf
def _expect(
    prior: Prior, s0: float, groups: Membership, coef: Floats, now: Posterior, fold: int, owned: Indices
) -> None:
    """One fold's E-step (7) and update of theta (11). `owned` is working memory."""
    theta, inclusion, owner = now.theta[fold], now.inclusion[fold], now.owner[fold]
    for j in range(owner.size):
        owned[j] = owner[j]
    for j in groups.position:
        inclusion[j] = -1.0
    now.change[fold] = 0.0
    for g in groups.by_name:
        members = groups.position[groups.bounds[g] : groups.bounds[g + 1]]
        log_spike_odds = np.log1p(-theta[g]) - np.log(theta[g]) + np.log(prior.s1 / s0)
        at_zero, total = 1.0 / (1.0 + np.exp(log_spike_odds)), 0.0
        for j in members:
            probability = at_zero
            if coef[j] != 0.0 and owned[j] == g:
                probability = 1.0 / (1.0 + np.exp(log_spike_odds - abs(coef[j]) * (1 / s0 - 1 / prior.s1)))
            total += probability
            if probability > inclusion[j]:
                inclusion[j], owner[j] = probability, g
        mode = (total + prior.a - 1) / (members.size + prior.a + prior.b - 2)
        mode = min(max(mode, prior.theta_low), prior.theta_high)
        now.change[fold] = max(now.change[fold], abs(mode - theta[g]))
        theta[g] = mode


class SpikeSlabEM:
    """Runs the EM at one s0 after another. `solver` holds the last result."""

    def __init__(
        self,
        likelihood: CoxLikelihood,
        design: Design,
        groups: Layout,
        prior: Prior,
        start: Floats | str,
        tol: float,
        max_iter: int,
    ) -> None:
        self.prior, self.start, self.design = prior, start, design
        self.position, free = np.argsort(design.layout.column), groups.bounds[1]
        by_name = np.argsort([str(name) for name in groups.names], kind="stable")
        self.groups = Membership(self.position[groups.column[free:]], groups.bounds[1:] - free, by_name)
        # The solver divides each fold's pl by that fold's weight, and the prior must be divided with it.
        weight = likelihood.weight.sum(axis=1, keepdims=True)
        self.total_weight = weight[0, 0]
        factors = design.factors(single=self.total_weight / weight)
        self.lasso = self.solver = Solver(likelihood, design, Form(), factors, tol, max_iter)

    def run(self, s0: float) -> tuple[Floats, Floats, Floats]:
        """Returns the inclusion probabilities, the prior scales and theta of the fit on all rows."""
        lam = 1 / (self.total_weight * s0)
        solver = self.solver = self._started(lam)
        coef, folds, spike = solver.state.coef, solver.folds, self.lasso.factors.single
        first_theta = np.clip(0.5, self.prior.theta_low, self.prior.theta_high)
        theta = np.full((folds.size, self.groups.by_name.size), first_theta)
        now = Posterior(theta, np.ones(coef.shape), self._first_owners(coef), np.empty(folds.size))
        owned = np.empty(coef.shape[1], dtype=np.intp)
        for _ in range(solver.max_iter):
            for fold in folds:
                _expect(self.prior, s0, self.groups, coef[fold], now, fold, owned)
            solver.factors.single[folds] = spike[folds] * (1 - now.inclusion[folds] * (1 - s0 / self.prior.s1))  # (8)
            before = solver.state.sweeps[folds]
            solver.solve(lam, folds)
            # A fixed point: under the new weights, the first sweep found the coefficients optimal as they stood.
            moved = (solver.state.sweeps[folds] > before + 1) | (now.change[folds] > solver.tol)
            folds = folds[moved & solver.converged[folds]]
            if not folds.size:
                break
        solver.violation[folds] = np.inf
        with np.errstate(divide="ignore"):
            return now.inclusion[0, self.position], s0 / solver.factors.single[0, self.position], theta[0]

    def _started(self, lam: float) -> Solver:
        self.lasso.solve(lam)
        solver = self.lasso.copy()
        if not isinstance(self.start, str):
            scale = self.design.columns.scale[0]
            start = np.divide(self.start, scale, out=np.zeros(scale.size), where=scale > 0)
            solver.restart(start[self.design.layout.column], 0)
        elif self.start == "zero":
            for fold in range(solver.folds.size):
                solver.restart(np.zeros(self.position.size), fold)
        return solver

    def _first_owners(self, coef: Floats) -> Indices:
        """A column's effect starts in whichever of its groups has the largest mean effect."""
        position, bounds, by_name = self.groups
        owner = np.zeros(coef.shape, dtype=np.intp)
        if by_name.size:
            sizes = np.diff(bounds)
            strength = np.add.reduceat(np.abs(coef[:, position]), bounds[:-1], axis=1) / sizes
            for fold, values in enumerate(strength):
                ranking = by_name[np.argsort(values[by_name], kind="stable")]
                best = np.zeros(coef.shape[1], dtype=np.intp)
                np.maximum.at(best, position, np.repeat(np.argsort(ranking), sizes))
                owner[fold] = ranking[best]
        return owner
