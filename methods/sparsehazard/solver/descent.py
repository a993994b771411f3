"""Solve one fold on its working set: accelerated sweeps, each accepted only if the objective does not rise."""

from typing import NamedTuple

import numpy as np

from sparsehazard.kernels.arrays import Floats
from sparsehazard.kernels.jit import copy_into, leaf
from sparsehazard.likelihood.cox import RiskSets, Scratch, evaluate
from sparsehazard.solver.anderson import MEMORY, History, extrapolate
from sparsehazard.solver.penalties import Form, tangent
from sparsehazard.solver.sweep import Quadratic, WorkingSet, add_predictor, sweep


class Task(NamedTuple):
    """Minimise -pl / (total weight) + penalty at `lam`, until the violation is at most `tol`."""

    form: Form
    lam: float
    tol: float
    max_iter: int
    momentum: float
    """How far to continue the path's last step for a first guess."""


class Points(NamedTuple):
    """Each is eta followed by the coefficients, so that a mix of points needs no product with X."""

    current: Floats
    swept: Floats
    trial: Floats
    expected: Floats
    """Each row's expected events at `trial`."""


@leaf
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


@leaf
def descend(
    task: Task,
    sets: RiskSets,
    fold: int,
    scratch: Scratch,
    ws: WorkingSet,
    model: Quadratic,
    history: History,
    points: Points,
    pl: float,
) -> tuple[float, float, int]:
    """Improve `points.current`, whose likelihood is `pl`, trying `points.trial` first.

    Returns the new pl, the violation and the number of sweeps. `model.residual` is that of the result.
    """
    current, swept, trial, _ = points
    width, n = model.move.size, sets.weight.shape[1]
    nothing, expected = history.gram[:0], points.expected
    scale = 0.0
    for i in range(n):
        scale += sets.weight[fold, i]
    scale = 1.0 / scale

    objective = tangent(task.form, task.lam, current[width:], ws.bounds, ws.sizes, ws.factors, model.slopes)
    objective -= pl * scale
    copy_into(current, swept)
    _keep_signs(ws, model, current, trial)

    guessed, count, sweeps, failures, violation = True, 0, 0, 0, np.inf
    while failures < 60:
        trial_pl = evaluate(sets, fold, trial, scratch, expected, nothing, nothing)
        value = tangent(task.form, task.lam, trial[width:], ws.bounds, ws.sizes, ws.factors, model.slopes)
        value -= trial_pl * scale
        if not value <= objective + 1e-13 * max(abs(objective), 1.0):  # the slack is rounding error
            for i in range(trial.size):
                trial[i] = swept[i] if guessed else (trial[i] + current[i]) / 2
            guessed, count, failures = False, 0, failures + 1
            continue
        objective, pl, failures = value, trial_pl, 0
        for i in range(n):
            model.residual[i] = (sets.event_weight[fold, i] - expected[i]) * scale
            model.curvature[i] = expected[i] * scale
            model.move[i] = 0.0
        copy_into(trial, current)
        copy_into(trial, swept)
        violation = sweep(ws, model, swept[width:])
        sweeps += 1
        if violation <= task.tol or sweeps >= task.max_iter:
            break
        for i in range(n):
            swept[i] += model.move[i]
        copy_into(swept, history.result[count % MEMORY])
        step, after, before = history.step[count % MEMORY], swept[width:], current[width:]
        for j in range(step.size):
            step[j] = (after[j] - before[j]) * ws.spread[j]
        extrapolate(history, count, trial)
        _keep_signs(ws, model, swept, trial)
        guessed, count = count > 0, count + 1
    return pl, violation, sweeps
