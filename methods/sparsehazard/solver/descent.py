"""Solve one fold on its working set: accelerated sweeps, each accepted only if the objective does not rise."""

from typing import NamedTuple

import numpy as np

from sparsehazard.kernels.arrays import Floats
from sparsehazard.kernels.jit import copy_into, inner
from sparsehazard.likelihood.cox import RiskSets, Scratch, evaluate
from sparsehazard.solver.anderson import MEMORY, History, extrapolate
from sparsehazard.solver.penalties import Form, tangent
from sparsehazard.solver.sweep import Quadratic, WorkingSet, add_predictor, sweep


class Task(NamedTuple):
    """Minimise -pl / (total weight) + penalty at `lam`, until each fold's violation is at most its `tol`."""

    form: Form
    lam: float
    tol: Floats
    max_iter: int
    momentum: float
    """How far to continue the path's last step for a first guess."""
    squares: bool = False
    """Take eta @ eta / 2 as the loss instead, as `gram` does."""


class Points(NamedTuple):
    """Each is eta followed by the coefficients, so that a mix of points needs no product with X."""

    current: Floats
    swept: Floats
    trial: Floats
    expected: Floats
    """Each row's expected events at `trial`."""


@inner
def _keep_signs(ws: WorkingSet, model: Quadratic, like: Floats, point: Floats) -> None:
    """Zero the coefficients of `point` that an extrapolation took across a kink of the penalty, or off one."""
    width = model.move.size
    coef, like = point[width:], like[width:]
    for g in range(ws.sizes.size):
        block = slice(ws.bounds[g], ws.bounds[g + 1])
        b, sign, slopes = coef[block], like[block], model.slopes.single[block]
        steps = model.work[0, : b.size]
        for j in range(b.size):
            crossed = sign[j] == 0.0 or (slopes[j] > 0.0 and b[j] * sign[j] < 0.0)
            steps[j] = -b[j] if crossed else 0.0
            b[j] += steps[j]
        add_predictor(ws, g, steps, point)


@inner
def _loss(task: Task, sets: RiskSets, fold: int, scratch: Scratch, total: float, n: int, points: Points) -> float:
    """The loss at `points.trial`, whose first n entries are eta."""
    if not task.squares:
        return -evaluate(sets, fold, points.trial, scratch, points.expected, None, None) / total
    square = 0.0
    for i in range(n):
        square += points.trial[i] ** 2
    return square / 2


@inner
def _expand(task: Task, event_weight: Floats, total: float, n: int, points: Points, model: Quadratic) -> None:
    """Make `model` the quadratic at `points.trial`."""
    scale = 1.0 / total
    if task.squares:
        for i in range(n):
            model.residual[i], model.curvature[i], model.move[i] = -points.trial[i], 1.0, 0.0
    else:
        for i in range(n):
            model.residual[i] = (event_weight[i] - points.expected[i]) * scale
            model.curvature[i] = points.expected[i] * scale
            model.move[i] = 0.0


@inner
def descend(
    task: Task,
    sets: RiskSets,
    fold: int,
    scratch: Scratch,
    total: float,
    n: int,
    ws: WorkingSet,
    model: Quadratic,
    history: History,
    points: Points,
    loss: float,
) -> tuple[float, float, int]:
    """Improve `points.current`, which has that `loss`. First try `points.trial`, with the signs of `points.swept`.

    Returns the new loss, the violation and the number of sweeps. `model.residual` is that of the result, and
    `points.trial` is the next point that would have been tried.
    """
    current, swept, trial, _ = points
    width = model.move.size
    objective = loss + tangent(task.form, task.lam, current[width:], ws.bounds, ws.sizes, ws.factors, model.slopes)
    guessed, count, sweeps, failures, violation = True, 0, 0, 0, np.inf
    while failures < 60:
        if failures == 0:
            _keep_signs(ws, model, swept, trial)
            if sweeps == 0:
                copy_into(current, swept)
            elif violation <= task.tol[fold] or sweeps >= task.max_iter:
                break
        trial_loss = _loss(task, sets, fold, scratch, total, n, points)
        value = trial_loss + tangent(task.form, task.lam, trial[width:], ws.bounds, ws.sizes, ws.factors, model.slopes)
        if not value <= objective + 1e-13 * max(abs(objective), 1.0):  # the slack is rounding error
            for i in range(trial.size):
                trial[i] = swept[i] if guessed else (trial[i] + current[i]) / 2
            guessed, count, failures = False, 0, failures + 1
            continue
        objective, loss, failures = value, trial_loss, 0
        _expand(task, sets.event_weight[fold], total, n, points, model)
        copy_into(trial, current)
        copy_into(trial, swept)
        violation = sweep(ws, model, swept[width:])
        sweeps += 1
        for i in range(n):
            swept[i] += model.move[i]
        copy_into(swept, history.result[count % MEMORY])
        step, after, before = history.step[count % MEMORY], swept[width:], current[width:]
        for j in range(step.size):
            step[j] = (after[j] - before[j]) * ws.spread[j]
        extrapolate(history, count, trial)
        guessed, count = count > 0, count + 1
    return loss, violation, sweeps
