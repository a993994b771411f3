"""Moving each fold's working set out of the solver's state, solving it, and moving the result back."""

import numpy as np

from sparsehazard.kernels.arrays import Floats, Indices
from sparsehazard.kernels.jit import copy_into, inner, kernel
from sparsehazard.likelihood.cox import RiskSets, Scratch
from sparsehazard.solver.anderson import MEMORY, History
from sparsehazard.solver.descent import Points, Task, descend
from sparsehazard.solver.design import Columns
from sparsehazard.solver.penalties import Weights
from sparsehazard.solver.state import State
from sparsehazard.solver.sweep import Quadratic, WorkingSet


@kernel
def _aligned(n_vectors: int, length: int, like: Floats) -> Floats:
    """As `arrays.padded`."""
    width = (length + 31) // 32 * 32
    memory = np.zeros(n_vectors * width + 16, like.dtype)
    start = -np.int64(memory.ctypes.data) % 64 // like.itemsize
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


@inner
def _take(momentum: float, state: State, fold: int, latent: Indices, width: int, points: Points) -> None:
    """Set the points that `descend` starts from. With momentum, the refined one becomes the earlier."""
    refined, earlier = state.refined_eta[fold], state.earlier_eta[fold]
    copy_into(state.eta[fold], points.current)
    for i in range(refined.size):
        points.trial[i] = refined[i] + momentum * (refined[i] - earlier[i])
    if momentum != 0.0:
        copy_into(refined, earlier)
    refined, earlier = state.refined[fold], state.earlier[fold]
    for at, j in enumerate(latent):
        points.current[width + at], points.swept[width + at] = state.coef[fold, j], refined[j]
        points.trial[width + at] = refined[j] + momentum * (refined[j] - earlier[j])
        if momentum != 0.0:
            earlier[j] = refined[j]


@kernel
def solve_folds(
    task: Task, sets: RiskSets, scratch: Scratch, columns: Columns, factors: Weights, state: State, folds: Indices
) -> None:
    """Solve each of `folds` on its working set, and update its state."""
    n, width = state.eta.shape[1], columns.pool.shape[1]
    rows = _aligned(4, width, columns.pool)
    for fold in folds:
        latent, ws = _working_set(columns, factors, state, fold)
        k, blocks = latent.size, ws.sizes.size
        memory = _aligned(4, width + k, state.eta)
        points = Points(memory[0, : width + k], memory[1, : width + k], memory[2, : width + k], memory[3, :n])
        history = History(
            np.empty((MEMORY, k)),
            np.empty((MEMORY, width + k)),
            np.empty((MEMORY, MEMORY)),
            np.empty((MEMORY, MEMORY + 1)),
        )
        slopes, ridge = Weights(np.empty(k), np.empty(blocks)), task.lam * task.form.ridge
        model = Quadratic(rows[0], rows[1], rows[2], slopes, ridge, np.empty(blocks), rows[3], np.empty((4, k)))

        for g in range(blocks):
            variance = 1e-300
            for j in range(ws.bounds[g], ws.bounds[g + 1]):
                variance += ws.spread[j] ** 2
            model.bound[g] = columns.event_rate[fold] * variance / (ws.bounds[g + 1] - ws.bounds[g])

        _take(task.momentum, state, fold, latent, width, points)
        total = columns.total[fold]
        loss, state.violation[fold], sweeps = descend(
            task, sets, fold, scratch, total, n, ws, model, history, points, -state.pl[fold] / total
        )
        state.pl[fold] = -loss * total
        state.sweeps[fold] += sweeps
        for at, j in enumerate(latent):
            state.coef[fold, j], state.refined[fold, j] = points.current[width + at], points.trial[width + at]
        copy_into(points.current[:n], state.eta[fold])
        copy_into(points.trial[:n], state.refined_eta[fold])
        copy_into(model.residual[:n], state.residual[fold])
