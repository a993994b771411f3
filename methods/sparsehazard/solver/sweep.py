"""One pass of descent over a working set, on a quadratic that bounds the loss's curvature at the current point."""

from typing import NamedTuple

import numpy as np

from sparsehazard.kernels.arrays import Floats, Indices
from sparsehazard.kernels.jit import inner
from sparsehazard.solver.penalties import Weights, soft
from sparsehazard.solver.whitening import unwhiten, whiten_gradients


class WorkingSet(NamedTuple):
    """One fold's share of `Columns`: only the coefficients in play, and only the blocks that have one."""

    pool: Floats
    slot: Indices
    mean: Floats
    scale: Floats
    spread: Floats
    bounds: Indices
    sizes: Indices
    whiten: Floats
    whiten_at: Indices
    factors: Weights


class Quadratic(NamedTuple):
    """The loss near eta: -residual @ move + curvature @ move**2 / 2. `sweep` adds its steps to `move`.

    The vectors over the rows have the pool's precision.
    """

    residual: Floats
    curvature: Floats
    move: Floats
    slopes: Weights
    ridge: float
    bound: Floats
    """Each block's curvature, raised whenever a step shows it to be too low."""
    rows: Floats
    work: Floats
    """Working memory: a vector over the rows, and four over the coefficients."""


@inner
def _sums(ws: WorkingSet, j: int, model: Quadratic) -> tuple[float, float, float]:
    """For column j: minus the gradient before the sweep, the same after the steps so far, and the curvature."""
    x, real = ws.pool[ws.slot[j]], ws.pool.dtype.type
    scale, shift = real(ws.scale[j]), real(ws.mean[j] * ws.scale[j])
    start = moved = second = real(0)
    for i in range(x.size):
        centred = x[i] * scale - shift
        weighted = centred * model.curvature[i]
        start += centred * model.residual[i]
        moved += weighted * model.move[i]
        second += weighted * centred
    return np.float64(start), np.float64(start) - moved, np.float64(second)


@inner
def _block_gradients(ws: WorkingSet, first: int, model: Quadratic, start: Floats, gradient: Floats) -> None:
    """The first two of `_sums` for the columns from `first` on, which all meet the same residuals."""
    real, remaining = ws.pool.dtype.type, model.rows
    total = real(0)
    for i in range(remaining.size):
        remaining[i] = model.residual[i] - model.curvature[i] * model.move[i]
        total += remaining[i]
    for j in range(start.size):
        x, before, after = ws.pool[ws.slot[first + j]], real(0), real(0)
        for i in range(x.size):
            before += x[i] * model.residual[i]  # these sum to zero, so x needs no centring
            after += x[i] * remaining[i]
        start[j] = before * ws.scale[first + j]
        gradient[j] = (after - total * ws.mean[first + j]) * ws.scale[first + j]


@inner
def _add_column(ws: WorkingSet, j: int, step: float, out: Floats) -> None:
    x, real = ws.pool[ws.slot[j]], out.dtype.type
    scale, shift = real(step * ws.scale[j]), real(step * ws.scale[j] * ws.mean[j])
    for i in range(x.size):
        out[i] += x[i] * scale - shift


@inner
def add_predictor(ws: WorkingSet, g: int, steps: Floats, out: Floats) -> None:
    """Add to `out` the change in eta from block g's `steps`, which are overwritten."""
    start = ws.bounds[g]
    if ws.whiten_at[g] >= 0:
        unwhiten(ws.whiten[ws.whiten_at[g] :], steps)
    for j in range(steps.size):
        if steps[j] != 0.0:
            _add_column(ws, start + j, steps[j], out)


@inner
def _excess(gradient: float, coef: float, slope: float) -> float:
    """How far a coefficient is from its optimality condition."""
    return abs(soft(gradient, slope) if coef == 0.0 else gradient - np.copysign(slope, coef))


@inner
def _coordinate_steps(ws: WorkingSet, g: int, model: Quadratic, coef: Floats, pull: float) -> float:
    """Coordinate descent. Away from zero a group's norm lies under a ridge, whose strength is `pull`."""
    violation = 0.0
    for j in range(ws.bounds[g], ws.bounds[g + 1]):
        start, gradient, second = _sums(ws, j, model)
        old, slope, ridge = coef[j], model.slopes.single[j], pull + model.ridge * ws.factors.single[j]
        violation = max(violation, _excess(start - ridge * old, old, slope))
        second = max(second, 1e-12 * ws.spread[j] ** 2, 1e-300)
        coef[j] = soft(second * old + gradient, slope) / (second + ridge)
        if coef[j] != old:
            _add_column(ws, j, coef[j] - old, model.move)
    return violation


@inner
def _block_step(ws: WorkingSet, g: int, model: Quadratic, coef: Floats, norm: float) -> float:
    """A proximal gradient step on a whole block, which can take it to zero or away from it."""
    first, size = ws.bounds[g], ws.bounds[g + 1] - ws.bounds[g]
    old, slopes, slope = coef[first:], model.slopes.single[first:], model.slopes.block[g]
    start, gradient, new, steps = (model.work[0, :size], model.work[1, :size], model.work[2], model.work[3, :size])
    _block_gradients(ws, first, model, start, gradient)
    if ws.whiten_at[g] >= 0:
        whiten_gradients(ws.whiten[ws.whiten_at[g] :], start, gradient)
    pull, square = slope / norm if norm > 0.0 else 0.0, 0.0
    for j in range(size):
        square += _excess(start[j] - pull * old[j], old[j], slopes[j]) ** 2
    violation = np.sqrt(square) - (0.0 if norm > 0.0 else slope)

    for _ in range(30):
        bound, square, length = model.bound[g], 0.0, 0.0
        for j in range(size):
            new[j] = soft(bound * old[j] + gradient[j], slopes[j])
            square += new[j] ** 2
        shrink = (1.0 - slope / np.sqrt(square)) / bound if square > slope * slope else 0.0
        for j in range(size):
            new[j] *= shrink
            steps[j] = new[j] - old[j]
            length += steps[j] ** 2
        if length == 0.0:
            break
        rows, met = model.rows, 0.0
        for i in range(rows.size):
            rows[i] = 0.0
        add_predictor(ws, g, steps, rows)
        for i in range(rows.size):
            met += model.curvature[i] * rows[i] ** 2
        if met <= 1.6 * bound * length:  # any factor under 2 makes it a descent
            for i in range(rows.size):
                model.move[i] += rows[i]
            for j in range(size):
                old[j] = new[j]
            break
        model.bound[g] = met / length
    return violation / np.sqrt(size) if ws.whiten_at[g] >= 0 else violation


@inner
def sweep(ws: WorkingSet, model: Quadratic, coef: Floats) -> float:
    """Update `coef`, and return the optimality violation of the point that the sweep started from."""
    violation = 0.0
    for g in range(ws.sizes.size):
        block, square = coef[ws.bounds[g] : ws.bounds[g + 1]], 0.0
        for j in range(block.size):
            square += block[j] ** 2
        norm, slope = np.sqrt(square), model.slopes.block[g]
        # Single coordinates cope better with correlation, until the norm's own curvature outweighs the loss's.
        if ws.whiten_at[g] < 0 and slope <= norm * model.bound[g]:
            worst = _coordinate_steps(ws, g, model, coef, slope / norm if slope > 0.0 else 0.0)
        else:
            worst = _block_step(ws, g, model, coef, norm)
        violation = max(violation, worst)
    return violation
