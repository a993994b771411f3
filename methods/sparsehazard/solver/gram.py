"""Newton steps for tall data, whose sweeps take no longer with more rows.

The information of the K columns in play is R'R, so the loss's quadratic is a sum of K squares. The folds share R, and
each is solved on those K made-up rows by the usual sweeps. All folds then meet X together, twice a step. A fold for
which the steps fail is left to the sweeps on the real rows.
"""

import numpy as np
from scipy import linalg

from sparsehazard.kernels.arrays import Floats, Indices, Mask, padded
from sparsehazard.likelihood.cox import CoxLikelihood
from sparsehazard.solver.descent import Task
from sparsehazard.solver.design import Design
from sparsehazard.solver.lockstep import solve_folds
from sparsehazard.solver.penalties import Weights, penalty
from sparsehazard.solver.screening import dense_combinations
from sparsehazard.solver.state import State

_ROWS_A_COLUMN = 10
"""With fewer, the folds differ too much to share R."""
_FEWEST_COLUMNS, _FEWEST_ENTRIES = 24, 400_000
"""With fewer in play, the likelihood and not the sweeps takes the time."""
_MOST_STEPS = 6
_RIDGE = 1e-4
"""As a share of the information's diagonal. It outweighs rounding, and slows the steps without moving their end."""
_BATCH = 12


class Gram:
    """The information of the fit on all rows, at a recent point, for the columns that have been in play since."""

    def __init__(self, likelihood: CoxLikelihood, design: Design) -> None:
        self.likelihood, self.design = likelihood, design
        self._forget()

    def _forget(self) -> None:
        self.columns: Indices = np.empty(0, dtype=np.intp)
        self.information = np.empty((0, 0))
        self._extra_steps = 0

    def improve(self, task: Task, factors: Weights, state: State, folds: Indices) -> Indices:
        """Solve `folds` on their working sets if that pays, and return those that are left to solve."""
        design, n = self.design, self.design.order.size
        if n * n < _FEWEST_ENTRIES * _ROWS_A_COLUMN or design.columns.pool is not design.screening:
            return folds
        in_play = np.unique(design.layout.column[state.member[folds].any(axis=0)])
        pays = max(_FEWEST_COLUMNS, _FEWEST_ENTRIES / n) <= in_play.size <= n / _ROWS_A_COLUMN
        if not pays or not np.isfinite(state.pl[folds]).all():
            return folds
        # Forming the information again costs about one step for each fold's share of the columns.
        if self._extra_steps > 2 + self.columns.size / len(state.pl):
            self._forget()
        try:
            root = self._root(in_play, state.eta[0])
        except linalg.LinAlgError:
            return folds
        if task.momentum:
            guess = state.coef + task.momentum * (state.coef - state.earlier)
            guess[(guess * state.coef <= 0) & (factors.single > 0) | (state.coef == 0)] = 0.0
            state.earlier[folds], state.earlier_eta[folds] = state.coef[folds], state.eta[folds]
            self._move(task, factors, state, folds, in_play, guess)
        left = self._take_steps(task, factors, state, folds, in_play, root)
        state.refined[folds], state.refined_eta[folds] = state.coef[folds], state.eta[folds]
        return left

    def _root(self, columns: Indices, eta: Floats) -> Floats:
        """R for `columns`, whose lower triangular transpose this returns."""
        design, known = self.design, self.columns.size
        if not known:
            self._eta = eta.copy()
        self.columns = np.r_[self.columns, np.setdiff1d(columns, self.columns)]
        self.information = np.pad(self.information, (0, self.columns.size - known))
        scale = design.columns.scale[0, self.columns]
        for first in range(known, self.columns.size, _BATCH):
            last = min(first + _BATCH, self.columns.size)
            batch = self.columns[first:last]
            values = (design.rounded(batch) - design.columns.mean[0, batch, None]) * scale[first:last, None]
            informed = self.likelihood.derivatives(self._eta, values)[2] / design.columns.total[0]
            block = design.products_of(self.columns[:last], design.vectors(informed))[:, : batch.size]
            self.information[:last, first:last] = block * scale[:last, None]
            self.information[first:last, :first] = self.information[:first, first:last].T
        order = np.argsort(self.columns)
        at = order[np.searchsorted(self.columns, columns, sorter=order)]
        information = self.information[np.ix_(at, at)]
        information[np.diag_indices(at.size)] += _RIDGE * (information.diagonal() + 0.1 * design.columns.event_rate[0])
        return linalg.cholesky(information, lower=True) / np.where(scale[at] > 0, scale[at], 1.0)[:, None]

    def _take_steps(
        self, task: Task, factors: Weights, state: State, folds: Indices, columns: Indices, root: Floats
    ) -> Indices:
        design, likelihood = self.design, self.likelihood
        pool, slot = padded(columns.size, columns.size, np.float32), np.zeros_like(design.columns.slot)
        pool[:, : columns.size], slot[columns] = root, np.arange(columns.size)
        made_up = design.columns._replace(pool=pool, slot=slot, mean=np.zeros(design.columns.mean.shape))
        task = task._replace(momentum=0.0, squares=True)
        failed: list[int] = []
        for step in range(_MOST_STEPS + 1):
            gradient = design.products_of(columns, design.vectors(state.residual[folds]))[:, : folds.size]
            eta = np.zeros((len(state.pl), columns.size))
            eta[folds] = -linalg.solve_triangular(root, gradient, lower=True, check_finite=False).T
            model = state._replace(
                coef=state.coef.copy(),
                refined=state.coef.copy(),
                eta=eta,
                refined_eta=eta.copy(),
                earlier_eta=eta,
                residual=np.empty(eta.shape),
                pl=np.full(len(eta), -np.inf),
            )
            # One sweep measures the violation, and counts in the state's own arrays.
            solve_folds(task._replace(max_iter=1), likelihood.sets, likelihood.scratch, made_up, factors, model, folds)
            folds = folds[state.violation[folds] > task.tol[folds]]
            if not folds.size or step == _MOST_STEPS:
                break
            self._extra_steps += step > 0
            model = model._replace(violation=np.zeros(len(eta)), sweeps=np.zeros_like(state.sweeps))
            closely = task._replace(tol=task.tol / 4)
            solve_folds(closely, likelihood.sets, likelihood.scratch, made_up, factors, model, folds)
            moved = self._move(task, factors, state, folds, columns, model.coef)
            failed += folds[~moved].tolist()
            folds = folds[moved]
            if not folds.size:
                break
        return np.union1d(folds, failed).astype(np.intp)

    def _move(self, task: Task, factors: Weights, state: State, folds: Indices, columns: Indices, coef: Floats) -> Mask:
        """Move each fold to `coef` if that lowers its objective, and say whether it did."""
        design = self.design
        steps = design.effects(coef - state.coef)[np.ix_(folds, columns)]
        centre = np.sum(steps * design.columns.mean[np.ix_(folds, columns)], axis=1, keepdims=True)
        eta = dense_combinations(design.screening, columns, steps)[:, : design.order.size] - centre
        eta += state.eta[folds]

        moved, blocks = np.zeros(folds.size, dtype=bool), (design.columns.bounds, design.columns.sizes)
        slopes = Weights(np.empty(coef.shape[1]), np.empty(design.columns.sizes.size))
        for row, fold in enumerate(folds):
            weights, total = Weights(factors.single[fold], factors.block[fold]), design.columns.total[fold]
            before, after = (
                penalty(task.form, task.lam, b[fold], *blocks, weights, slopes) for b in (state.coef, coef)
            )
            pl, residual, _ = self.likelihood.derivatives(eta[row], fold=fold)
            moved[row] = after - pl / total <= before - state.pl[fold] / total
            if moved[row]:
                state.coef[fold], state.eta[fold], state.pl[fold] = coef[fold], eta[row], pl
                np.divide(residual, total, out=state.residual[fold])
        return moved
