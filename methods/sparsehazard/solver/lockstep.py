"""The kernels that `Solver` calls for all folds at once: choosing working sets, and solving on them."""

from typing import NamedTuple

import numpy as np

from sparsehazard.arrays import Floats, Indices, Mask
from sparsehazard.jit import kernel, leaf
from sparsehazard.likelihood import RiskSets, Scratch, evaluate
from sparsehazard.penalties import Form, Weights, tangent
from sparsehazard.solver.anderson import MEMORY, History
from sparsehazard.solver.descent import Points, Task, descend
from sparsehazard.solver.design import Columns
from sparsehazard.solver.sweep import Quadratic, WorkingSet, whiten_gradient


class State(NamedTuple):
    """Where each fold stands. Every array has one row or entry a fold."""

    coef: Floats
    earlier: Floats
    """The coefficients one step back along the path."""
    gradient: Floats
    """Minus the loss's gradient in each latent coefficient, to single precision."""
    member: Mask
    """The working sets."""
    visit: Indices
    visit_block: Indices
    """The order in which a sweep visits the coefficients of each block, and the blocks. One row may serve all."""
    eta: Floats
    residual: Floats
    """Minus the loss's gradient in eta, with rows in the input's order."""
    pl: Floats
    violation: Floats
    sweeps: Indices


@leaf
def store_gradients(columns: Columns, state: State, folds: Indices, products: Floats) -> None:
    """Turn each fold's products of X with its residuals into gradients of the latent coefficients."""
    for row, fold in enumerate(folds):
        gradient, scale, product = state.gradient[fold], columns.scale[fold], products[row]
        for j in range(gradient.size):
            c = np.uint64(columns.column[j])
            gradient[j] = product[c] * scale[c]
        for g in range(columns.sizes.size):
            first = columns.bounds[g]
            if columns.whiten_at[g] >= 0 and state.coef[fold, first] == 0.0:  # the others need no screening
                matrix = columns.whiten[fold, columns.whiten_at[g] :]
                whiten_gradient(matrix, gradient[first : columns.bounds[g + 1]])


@leaf
def _screen(
    columns: Columns, state: State, fold: int, slopes: Weights, reach: float, wanted: Mask, grow: bool
) -> float:
    """The largest violation outside the working set, were the slopes `reach` times what they are.

    With `grow`, the violators join the set, and their columns are marked in `wanted` unless they are in the pool.
    """
    worst = 0.0
    for g in range(columns.sizes.size):
        block = slice(columns.bounds[g], columns.bounds[g + 1])
        coef, member, column = state.coef[fold, block], state.member[fold, block], columns.column[block]
        gradient, slope = state.gradient[fold, block], slopes.single[block]
        square = outside = size = 0.0
        for j in range(coef.size):
            excess = max(abs(gradient[j]) - reach * slope[j], 0.0) ** 2
            square += excess
            outside += 0.0 if member[j] else excess
            size += abs(coef[j])
        whole = columns.whiten_at[g] >= 0
        violation = np.sqrt(outside)
        if size == 0.0 and outside > 0.0:
            violation = min(violation, np.sqrt(square) - reach * slopes.block[g])
        if violation <= 0.0:
            continue
        worst = max(worst, violation / np.sqrt(coef.size) if whole else violation)
        for j in range(coef.size if grow else 0):
            if whole or abs(gradient[j]) > reach * slope[j]:
                member[j] = True
                wanted[column[j]] = columns.slot[column[j]] < 0
    return worst


@leaf
def admit(
    form: Form,
    lam: float,
    tol: float,
    reach: float,
    columns: Columns,
    factors: Weights,
    state: State,
    folds: Indices,
    slopes: Weights,
    wanted: Mask,
    violations: Floats,
) -> None:
    """Set the folds' violations outside their working sets. Where one exceeds `tol`, the set takes in all that
    is within `reach` of violating. A negative `tol` starts each set afresh, from its non-zero coefficients."""
    for row, fold in enumerate(folds):
        coef, member = state.coef[fold], state.member[fold]
        tangent(
            form,
            lam,
            coef,
            columns.bounds,
            columns.sizes,
            Weights(factors.single[fold], factors.block[fold]),
            slopes,
        )
        if tol < 0.0:
            for j in range(coef.size):
                member[j] = coef[j] != 0.0
            for g in range(columns.sizes.size):
                if columns.whiten_at[g] >= 0:
                    block, used = member[columns.bounds[g] : columns.bounds[g + 1]], False
                    for j in range(block.size):
                        used |= block[j]
                    for j in range(block.size):
                        block[j] = used
        violations[row] = (
            0.0 if tol < 0.0 else _screen(columns, state, fold, slopes, 1.0, wanted, violations.size < 0)
        )
        if violations[row] > tol:
            _screen(columns, state, fold, slopes, reach, wanted, violations.size >= 0)


@kernel
def _aligned(n_vectors: int, length: int) -> Floats:
    """As `arrays.padded`."""
    width = (length + 31) // 32 * 32
    memory = np.zeros(n_vectors * width + 8)
    start = (8 - np.int64(memory.ctypes.data) // 8 % 8) % 8
    return memory[start : start + n_vectors * width].reshape(n_vectors, width)


@kernel
def _working_set(columns: Columns, factors: Weights, state: State, fold: int) -> tuple[Indices, WorkingSet]:
    member, visit = state.member[fold], state.visit[fold % len(state.visit)]
    k = 0
    for j in range(member.size):
        k += member[j]
    latent, slot = np.empty(k, np.intp), np.empty(k, np.intp)
    bounds, sizes, whiten_at = np.zeros(k + 1, np.intp), np.empty(k, np.intp), np.empty(k, np.intp)
    mean, scale, spread, single, block = np.empty(k), np.empty(k), np.empty(k), np.empty(k), np.empty(k)
    at = blocks = 0
    for g in state.visit_block[fold % len(state.visit)]:
        for j in visit[columns.bounds[g] : columns.bounds[g + 1]]:
            if member[j]:
                c = columns.column[j]
                latent[at], slot[at], single[at] = j, columns.slot[c], factors.single[fold, j]
                mean[at], scale[at] = columns.mean[fold, c], columns.scale[fold, c]
                spread[at] = columns.unit if columns.whiten_at[g] >= 0 else columns.spread[fold, c]
                at += 1
        if at > bounds[blocks]:
            sizes[blocks], whiten_at[blocks] = columns.sizes[g], columns.whiten_at[g]
            block[blocks] = factors.block[fold, g]
            blocks += 1
            bounds[blocks] = at
    whiten, weights = columns.whiten[fold], Weights(single, block)
    return latent, WorkingSet(
        columns.pool, slot, mean, scale, spread, bounds, sizes[:blocks], whiten, whiten_at, weights
    )


@kernel
def solve_folds(
    task: Task,
    sets: RiskSets,
    order: Indices,
    scratch: Scratch,
    columns: Columns,
    factors: Weights,
    state: State,
    folds: Indices,
) -> None:
    """Solve each of `folds` on its working set, and update its state."""
    width = columns.pool.shape[1]
    rows = _aligned(4, width)
    for fold in folds:
        latent, ws = _working_set(columns, factors, state, fold)
        k, blocks = latent.size, ws.sizes.size
        coef, earlier, eta = state.coef[fold], state.earlier[fold], state.eta[fold]
        memory = _aligned(3, width + k)
        points = Points(memory[0, : width + k], memory[1, : width + k], memory[2, : width + k])
        history = History(
            np.empty((MEMORY, k)),
            np.empty((MEMORY, width + k)),
            np.empty((MEMORY, MEMORY)),
            np.empty((MEMORY, MEMORY + 1)),
        )
        slopes, ridge = Weights(np.empty(k), np.empty(blocks)), task.lam * task.form.ridge
        model = Quadratic(
            rows[0], rows[1], rows[2], slopes, ridge, np.empty(blocks), rows[3], np.empty((4, k))
        )

        events = total = 0.0
        for i in range(order.size):
            points.current[i] = eta[i]
            events += sets.event_weight[fold, i]
            total += sets.weight[fold, i]
        for g in range(blocks):
            variance = 1e-300
            for j in range(ws.bounds[g], ws.bounds[g + 1]):
                variance += ws.spread[j] ** 2
            model.bound[g] = events / total * variance / (ws.bounds[g + 1] - ws.bounds[g])
        for at, j in enumerate(latent):
            points.current[width + at] = coef[j]
            points.trial[width + at] = coef[j] + task.momentum * (coef[j] - earlier[j])
            if task.momentum != 0.0:
                earlier[j] = coef[j]

        state.pl[fold], state.violation[fold], sweeps = descend(
            task, sets, fold, scratch, ws, model, history, points, state.pl[fold]
        )
        state.sweeps[fold] += sweeps
        for at, j in enumerate(latent):
            coef[j] = points.current[width + at]
        for i in range(order.size):
            eta[i] = points.current[i]
            state.residual[fold, order[i]] = model.residual[i]


@kernel
def all_rows_likelihood(sets: RiskSets, scratch: Scratch, eta: Floats) -> Floats:
    """pl of all rows under each fold's linear predictor."""
    values, expected, nothing = np.empty(len(eta)), np.empty(eta.shape[1]), eta[:0]
    for fold in range(len(eta)):
        values[fold] = evaluate(sets, np.int64(0), eta[fold], scratch, expected, nothing, nothing)
    return values
