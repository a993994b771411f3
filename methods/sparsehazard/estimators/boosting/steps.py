"""The steps of boosting, taken in all folds together.

A step moves the column with the largest U^2 / (I + penalty), where U is its score and I its information. One product
with X gives every U. As I is at least 0, only the few columns with the largest U^2 / penalty can win, and need their I.
"""

from typing import NamedTuple

import numpy as np

from sparsehazard.kernels.arrays import Floats, Indices
from sparsehazard.kernels.jit import inner, leaf
from sparsehazard.likelihood.cox import CoxLikelihood, RiskSets, Scratch, evaluate
from sparsehazard.likelihood.newton import maximize
from sparsehazard.solver.design import Columns, Design

_ROUNDING = 1.001
"""The product with X is in single precision, so its bounds are widened by this factor."""


class Folds(NamedTuple):
    """One row or entry a fold."""

    coef: Floats
    """On the design's scale."""
    eta: Floats
    residual: Floats
    """The gradient of pl in eta."""
    pl: Floats
    penalty: Floats
    moved: Floats
    """The last step's change in its coefficient."""


@leaf
def _refresh(sets: RiskSets, work: Scratch, folds: Folds, fold: int) -> None:
    residual = folds.residual[fold]
    folds.pl[fold] = evaluate(sets, fold, folds.eta[fold], work, residual, None, None)
    for i in range(residual.size):
        residual[i] = sets.event_weight[fold, i] - residual[i]


@inner
def _read(columns: Columns, fold: int, j: int, out: Floats) -> None:
    values = columns.pool[columns.slot[j]]
    for i in range(out.size):
        out[i] = (values[i] - columns.mean[fold, j]) * columns.scale[fold, j]


@leaf
def _step(sets: RiskSets, work: Scratch, columns: Columns, folds: Folds, fold: int, bound: Floats, room: Floats) -> int:
    """Try each column whose `bound` lets it win. Return -1, or a column that must first be loaded."""
    eta, vector, product, expected = folds.eta[fold], room[0:1], room[1:2], room[2]
    winner, best, change = -1, 0.0, 0.0
    leader = 0
    for j in range(bound.size):
        if bound[j] > bound[leader]:
            leader = j
    for turn in range(-1, bound.size):
        j = leader if turn < 0 else turn  # the leader goes first, and rules most others out
        if bound[j] <= best or turn == leader:
            continue
        if columns.slot[j] < 0:
            return j
        _read(columns, fold, j, vector[0])
        evaluate(sets, fold, eta, work, expected, vector, product)
        score = information = 0.0
        for i in range(eta.size):
            score += vector[0, i] * folds.residual[fold, i]
            information += vector[0, i] * product[0, i]
        step = score / (max(information, 0.0) + folds.penalty[fold])
        if score * step > best:
            winner, best, change = j, score * step, step
    folds.moved[fold] = change
    if winner >= 0:
        _read(columns, fold, winner, vector[0])
        for i in range(eta.size):
            eta[i] += change * vector[0, i]
        folds.coef[fold, winner] += change
        _refresh(sets, work, folds, fold)
    return -1


class Booster:
    """Starts at the empty model. `penalty` has one entry a fold, and `design` a pool in double precision."""

    def __init__(self, likelihood: CoxLikelihood, design: Design, unpenalized: Indices, penalty: Floats) -> None:
        self.likelihood, self.design, self.unpenalized = likelihood, design, unpenalized
        count, (n, p) = penalty.size, design.X.shape
        eta, (pl, moved) = np.tile(likelihood.offset, (count, 1)), np.zeros((2, count))
        self.folds = Folds(np.zeros((count, p)), eta, np.empty((count, n)), pl, penalty, moved)
        self._covariates, self._room = design.exact(unpenalized).T, np.empty((3, n))
        self._to_bound = design.columns.scale * np.sqrt(_ROUNDING / penalty)[:, None]
        self._to_bound[:, unpenalized] = 0.0
        for fold in range(count):
            _refresh(likelihood.sets, likelihood.scratch, self.folds, fold)

    def boost(self) -> None:
        """Move one penalised column in each fold."""
        design, fixed = self.design, (self.likelihood.sets, self.likelihood.scratch)
        bounds = np.square(design.products(self.folds.residual) * self._to_bound)
        for fold, bound in enumerate(bounds):
            while (wanted := _step(*fixed, design.columns, self.folds, fold, bound, self._room)) >= 0:
                design.load(np.array([wanted]))

    def adjust(self) -> None:
        """One Newton step on the unpenalised columns in each fold, halved if it would lower pl."""
        for fold in range(self.folds.pl.size if self.unpenalized.size else 0):
            self._adjust(fold)

    def _adjust(self, fold: int) -> None:
        likelihood, columns, free, eta = self.likelihood, self.design.columns, self.unpenalized, self.folds.eta[fold]
        vectors = (self._covariates - columns.mean[fold, free, None]) * columns.scale[fold, free, None]

        def derivatives(change: Floats) -> tuple[float, Floats, Floats]:
            pl, residual, products = likelihood.derivatives(eta + change @ vectors, vectors, fold)
            return pl, vectors @ residual, vectors @ products.T

        events = likelihood.sets.event_weight[fold].sum() * columns.unit**2
        change = maximize(derivatives, np.zeros(free.size), events, tol=0.0, max_iter=1).coef
        eta += change @ vectors
        self.folds.coef[fold, free] += change
        _refresh(likelihood.sets, likelihood.scratch, self.folds, fold)
