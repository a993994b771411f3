"""The EM of gsslasso Cox, for all folds in lockstep. Equation numbers are those of Tang et al. (2019).

The M-step is a weighted lasso. Among the copies of a column in overlapping groups it puts the whole effect on the
cheapest, so it is solved on the columns themselves, and each column notes which group owns its effect.
"""

from typing import NamedTuple

import numpy as np

from sparsehazard.arrays import Floats, Indices
from sparsehazard.groups import Layout
from sparsehazard.jit import leaf
from sparsehazard.likelihood import CoxLikelihood
from sparsehazard.penalties import Form
from sparsehazard.solver.design import Design
from sparsehazard.solver.driver import Solver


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


@leaf
def _expect(
    prior: Prior,
    s0: float,
    groups: Membership,
    coef: Floats,
    theta: Floats,
    owner: Indices,
    inclusion: Floats,
    previous: Indices,
) -> float:
    """One fold's E-step (7) and update of theta (11). Returns the largest change in a theta."""
    for j in range(coef.size):
        previous[j], inclusion[j] = owner[j], -1.0
    change = 0.0
    for g in groups.by_name:
        members = groups.position[groups.bounds[g] : groups.bounds[g + 1]]
        log_spike_odds = np.log1p(-theta[g]) - np.log(theta[g]) + np.log(prior.s1 / s0)
        at_zero, total = 1.0 / (1.0 + np.exp(log_spike_odds)), 0.0
        for member in members:
            j, probability = np.uint64(member), at_zero
            if coef[j] != 0.0 and previous[j] == g:
                probability = 1.0 / (1.0 + np.exp(log_spike_odds - abs(coef[j]) * (1 / s0 - 1 / prior.s1)))
            total += probability
            if probability > inclusion[j]:
                inclusion[j], owner[j] = probability, g
        mode = (total + prior.a - 1) / (members.size + prior.a + prior.b - 2)
        mode = min(max(mode, prior.theta_low), prior.theta_high)
        change = max(change, abs(mode - theta[g]))
        theta[g] = mode
    return change


@leaf
def _reweigh(
    prior: Prior,
    s0: float,
    groups: Membership,
    folds: Indices,
    coef: Floats,
    theta: Floats,
    owner: Indices,
    inclusion: Floats,
    previous: Indices,
    spike: Floats,
    factors: Floats,
    change: Floats,
) -> None:
    """Set the folds' lasso factors to the expected 1/S (8), as multiples of each fold's `spike` for 1/s0."""
    for fold in folds:
        change[fold] = _expect(
            prior, s0, groups, coef[fold], theta[fold], owner[fold], inclusion[fold], previous
        )
        for j in range(previous.size):
            probability = inclusion[fold, j]
            factors[fold, j] = (
                0.0 if probability < 0.0 else spike[fold] * (1 - probability * (1 - s0 / prior.s1))
            )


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
        self.position = np.argsort(design.layout.column)
        by_name = np.argsort([str(name) for name in groups.names], kind="stable")
        self.groups = Membership(self.position[groups.column], groups.bounds[1:], by_name)
        # The solver divides each fold's pl by that fold's weight, and the prior must be divided with it.
        weight = likelihood.weight.sum(axis=1)
        self.total_weight, self.spike = weight[0], weight[0] / weight
        factors = design.factors(single=self.spike[:, None])
        self.lasso = Solver(likelihood, design, Form(), factors, tol, max_iter)
        self.solver = self.lasso.copy()

    def run(self, s0: float) -> tuple[Floats, Floats, Floats]:
        """Returns the inclusion probabilities, the prior scales and theta of the fit on all rows."""
        lam = 1 / (self.total_weight * s0)
        self.lasso.solve(lam)
        solver = self.solver = self.lasso.copy()
        coef, folds = solver.state.coef, solver.folds
        if not isinstance(self.start, str):
            scale = self.design.columns.scale[0]
            start = np.divide(self.start, scale, out=np.zeros(scale.size), where=scale > 0)
            solver.restart(start[self.design.layout.column], 0)
        elif self.start == "zero":
            for fold in folds:
                solver.restart(np.zeros(coef.shape[1]), fold)

        theta = np.full((folds.size, self.groups.by_name.size), np.clip(0.5, *self.prior[-2:]))
        owner, inclusion, change = self._first_owners(coef), np.empty(coef.shape), np.empty(folds.size)
        previous = np.empty(coef.shape[1], dtype=np.intp)
        for _ in range(solver.max_iter):
            _reweigh(
                self.prior, s0, self.groups, folds, coef, theta, owner, inclusion, previous, self.spike,
                solver.factors.single, change,
            )  # fmt: skip
            before = solver.state.sweeps[folds]
            solver.solve(lam, folds)
            # A fixed point: under the new weights, the first sweep found the coefficients optimal as they stood.
            moved = (solver.state.sweeps[folds] > before + 1) | (change[folds] > solver.tol)
            folds = folds[moved & solver.converged[folds]]
            if not folds.size:
                break
        solver.violation[folds] = np.inf

        probability = np.where(inclusion[0] < 0, 1.0, inclusion[0])[self.position]
        with np.errstate(divide="ignore"):
            return probability, s0 / solver.factors.single[0, self.position], theta[0]

    def _first_owners(self, coef: Floats) -> Indices:
        """A column's effect starts in whichever of its groups has the largest mean effect."""
        position, bounds, by_name = self.groups
        owner = np.zeros(coef.shape, dtype=np.intp)
        if by_name.size:
            sizes, members = np.diff(bounds), position[bounds[0] :]
            strength = np.add.reduceat(np.abs(coef[:, members]), bounds[:-1] - bounds[0], axis=1) / sizes
            for fold, values in enumerate(strength):
                ranking = by_name[np.argsort(values[by_name], kind="stable")]
                best = np.zeros(coef.shape[1], dtype=np.intp)
                np.maximum.at(best, members, np.repeat(np.argsort(ranking), sizes))
                owner[fold] = ranking[best]
        return owner
