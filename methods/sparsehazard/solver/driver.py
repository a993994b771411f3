"""The solver's outer loop: solve on working sets, then let one matrix product show what they missed."""

import copy
from typing import Self

import numpy as np
from scipy.special import ndtri

from sparsehazard.kernels.arrays import Floats, Indices, Mask
from sparsehazard.kernels.threads import in_parts
from sparsehazard.likelihood.cox import CoxLikelihood
from sparsehazard.solver.admission import admit, find_due, store_gradients
from sparsehazard.solver.descent import Task
from sparsehazard.solver.design import Design
from sparsehazard.solver.gram import Gram
from sparsehazard.solver.lockstep import solve_folds
from sparsehazard.solver.penalties import LINEAR, Form, Weights
from sparsehazard.solver.state import State

_OUT_OF_REACH = 1e100  # a lambda at which only unpenalised columns enter
_LONGEST_STEP = 0.8  # a longer step down would let most columns into the working sets


class Solver:
    """Minimises -pl / (total weight) + penalty in every fold of `likelihood`, from one lambda to the next.

    `factors` has a row for each fold, and may be changed between solves. A new solver stands at the model of the
    unpenalised columns alone, and `lambda_max` is the smallest lambda at which that model solves fold 0.
    """

    def __init__(
        self, likelihood: CoxLikelihood, design: Design, form: Form, factors: Weights, tol: float, max_iter: int
    ) -> None:
        self.likelihood, self.design, self.form, self.factors = likelihood, design, form, factors
        self.tol, self.max_iter = float(tol), int(max_iter)
        (n_folds, n), m = likelihood.weight.shape, design.layout.column.size
        self.folds = np.arange(n_folds)
        self.state = State(
            coef=np.zeros((n_folds, m)),
            refined=np.zeros((n_folds, m)),
            refined_eta=np.tile(likelihood.offset, (n_folds, 1)),
            earlier=np.zeros((n_folds, m)),
            earlier_eta=np.zeros((n_folds, n)),
            gradient=np.zeros((n_folds, m)),
            drift=np.zeros(n_folds),
            screened_at=np.zeros((n_folds, m)),
            screened=design.vectors(np.zeros((n_folds, n))),
            member=np.zeros((n_folds, m), dtype=bool),
            visit=np.arange(m)[None],
            visit_block=np.arange(design.layout.sizes.size)[None],
            eta=np.tile(likelihood.offset, (n_folds, 1)),
            residual=np.zeros((n_folds, n)),
            pl=np.full(n_folds, -np.inf),
            violation=np.zeros(n_folds),
            sweeps=np.zeros(n_folds, dtype=np.intp),
        )
        self._slopes = Weights(np.empty(m), np.empty(design.layout.sizes.size))
        self._wanted = np.zeros(design.X.shape[1], dtype=bool)
        self._place = np.empty(design.X.shape[1], dtype=np.intp)
        self._due = np.zeros(m, dtype=bool)
        self._gram, self._step = Gram(likelihood, design), 0.0
        self._tolerances = np.full(n_folds, self.tol)
        self.violation = np.zeros(n_folds)
        """Each fold's largest violation of the optimality conditions, as a share of lambda."""
        self._converge(_OUT_OF_REACH, 0.01 * design.columns.unit, self.folds)
        self.lam = self.lambda_max = self._find_lambda_max()
        if form.shape != LINEAR:
            self._visit_strongest_first()

    @property
    def converged(self) -> Mask:
        return self.violation <= self._tolerances

    def solve(self, lam: float, folds: Indices | None = None, *, slack: float = 1.0) -> None:
        """Move `folds` (all by default) to their solutions at `lam`. All but fold 0 may miss by `slack` times `tol`."""
        self._tolerances[1:] = self.tol * slack
        folds = self.folds if folds is None else folds
        smallest = 1e-4 * self.lambda_max
        while self.lam * _LONGEST_STEP > max(lam, smallest):
            self._advance(self.lam * 0.85, folds, max(self.lam, smallest) * max(0.01 / self.tol, 1))
        self._advance(lam, folds, min(max(lam, smallest), self.lambda_max))

    def chance_lambda(self, share: float) -> float:
        """The lambda at which about that share of columns of pure noise would enter the lasso of fold 0.

        The score of such a column, standardised, is normal with a variance near the number of events.
        """
        sets = self.likelihood.sets
        return float(-ndtri(share / 2) * np.sqrt(sets.event_weight[0].sum()) / sets.weight[0].sum())

    def copy(self) -> Self:
        """A solver at the same point, which moves on by itself."""
        twin = copy.copy(self)
        twin.state, twin.factors = copy.deepcopy((self.state, self.factors))
        twin.violation, twin._tolerances = self.violation.copy(), self._tolerances.copy()
        return twin

    def restart(self, coef: Floats, fold: int) -> None:
        """Move one fold to the given latent coefficients. Whitened blocks stay where they are."""
        design, state, layout = self.design, self.state, self.design.layout
        step = (coef - state.coef[fold]) * layout.per_latent(design.columns.whiten_at < 0)
        moved = np.flatnonzero(step)
        column = layout.column[moved]
        design.load(np.unique(column[design.columns.slot[column] < 0]))
        values = design.exact(column) - design.columns.mean[fold, column]
        state.eta[fold] += values @ (step[moved] * design.columns.scale[fold, column])
        state.coef[fold] += step
        state.refined[fold], state.refined_eta[fold] = state.coef[fold], state.eta[fold]
        state.pl[fold], self._step = -np.inf, 0.0

    def held_out(self) -> Floats:
        """Each fold's term of CVPL: pl of all rows less pl of its training rows (Tang's equation 12)."""
        return self.likelihood.values(self.state.eta[1:]) - self.state.pl[1:]

    def _advance(self, lam: float, folds: Indices, unit: float) -> None:
        step = self.lam - min(lam, self.lambda_max)
        momentum = min(step / self._step, 2.0) if step > 0 and self._step > 0 else 0.0
        if not momentum:
            self.state.earlier[:], self.state.earlier_eta[:] = self.state.refined, self.state.refined_eta
        # A strong rule: the further lambda moves, the further an idle column's gradient may have moved too.
        reach = 0.99 - 0.6 * min(step / lam, 0.25) if step > 0 and lam > 0 else 0.98
        self._converge(lam, unit, folds, reach, momentum)
        self.lam, self._step = min(lam, self.lambda_max), step

    def _converge(self, lam: float, unit: float, folds: Indices, reach: float = 1.0, momentum: float = 0.0) -> None:
        state = self.state
        unit = max(unit, self.design.resolution / self.tol)
        task = Task(self.form, float(lam), self._tolerances * unit, self.max_iter, float(momentum))
        self._admit(lam, 0.0, reach, folds)
        while folds.size:
            self._solve_folds(task, folds)
            self.design.wake(lam, state.residual, self.factors)
            self.screen(lam, folds)
            outside = self._admit(lam, self.tol * unit, reach, folds)
            self.violation[folds] = np.maximum(state.violation[folds], outside) / unit
            folds, task = folds[outside >= task.tol[folds]], task._replace(momentum=0.0)

    def _solve_folds(self, task: Task, folds: Indices) -> None:
        likelihood, columns = self.likelihood, self.design.columns
        folds = self._gram.improve(task, self.factors, self.state, folds)
        if not folds.size:
            return

        def solve(part: slice) -> None:
            scratch = likelihood.new_scratch() if part.start else likelihood.scratch
            solve_folds(task, likelihood.sets, scratch, columns, self.factors, self.state, folds[part])

        in_play = int(np.count_nonzero(self.state.member[0]))
        in_parts(solve, folds.size, 4 * folds.size * likelihood.order.size * in_play)

    def screen(self, lam: float, folds: Indices) -> None:
        """Bring up to date the gradients of the coefficients at zero that could be near their slopes at `lam`."""
        design, state, weight = self.design, self.state, self.likelihood.sets.weight
        marks = self._due, self._wanted
        find_due(self.form, float(lam), weight, design.columns, self.factors, state, folds, self._slopes, *marks)
        due, wanted = self._due.nonzero()[0], self._wanted.nonzero()[0]
        self._wanted[wanted] = False
        vectors = state.screened if folds.size == self.folds.size else design.vectors(state.residual[folds])
        self._place[wanted] = np.arange(wanted.size)
        at = self._place[design.layout.column[due]]
        store_gradients(design.columns, state, folds, due, at, design.products_of(wanted, vectors).astype(np.float64))

    def _admit(self, lam: float, tol: float, reach: float, folds: Indices) -> Floats:
        outside = np.empty(folds.size)
        columns = self.design.columns
        admit(
            self.form,
            float(lam),
            tol,
            reach,
            columns,
            self.factors,
            self.state,
            folds,
            self._slopes,
            self._wanted,
            outside,
        )
        missing = self._wanted.nonzero()[0]
        if missing.size:
            self.design.load(missing)
            self._wanted[missing] = False
        return outside

    def _visit_strongest_first(self) -> None:
        """Order decides which local minimum a sweep finds, so take it from the data and not from the input."""
        layout, strength = self.design.layout, self.state.gradient**2
        block = layout.per_latent(np.arange(layout.sizes.size))
        totals = np.array([np.bincount(block, row, layout.sizes.size) for row in strength])
        strength[:, self.design.columns.whiten_at[block] >= 0] = 0  # whitened coefficients keep their places
        visit = np.array([np.lexsort((-row, block)) for row in strength])
        visit_block = np.argsort(-totals / np.maximum(layout.sizes, 1), axis=1, kind="stable")
        self.state = self.state._replace(visit=visit, visit_block=visit_block)

    def _find_lambda_max(self) -> float:
        """Bisect on the optimality conditions, which serves every penalty."""
        design, state, first = self.design, self.state, self.folds[:1]

        def bisect(low: float, high: float, precision: float) -> float:
            while high > low * (1 + precision):
                middle = np.sqrt(low * high)
                low, high = (middle, high) if self._admit(middle, np.inf, 1.0, first)[0] > 0 else (low, middle)
            return float(high)

        least = 1e-12 * design.columns.unit
        self.screen(least, self.folds)
        rough = bisect(least, 1e12 * design.columns.unit, 1e-4)
        if design.wake(rough, state.residual, self.factors):
            return self._find_lambda_max()
        if rough < 2 * least:  # nothing is left to explain
            return design.columns.unit
        # Single precision found the columns that enter first. Their exact gradients settle the value.
        self._admit(rough, 0.0, 0.999, first)
        leading = np.flatnonzero(state.member[0])
        products = state.residual[0] @ design.exact(design.layout.column[leading])
        store_gradients(design.columns, state, first, leading, np.arange(leading.size), products[:, None])
        state.member[0, design.layout.bounds[1] :] = False
        return bisect(0.999 * rough, 1.001 * rough, 1e-10)
