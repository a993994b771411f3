"""The M-step of SurvEMVS: coordinate descent on -log L + sum(precision * b^2) / 2, for a grid of fits."""

from typing import NamedTuple

from sparsehazard.estimators.weibull.likelihood import FollowUp, evaluate, shape_derivatives
from sparsehazard.kernels.arrays import Floats, Indices, Mask
from sparsehazard.kernels.jit import exp, leaf

_MOST_PARTIAL_SWEEPS = 1000


class Tile(NamedTuple):
    """Some standardised columns. Every field has one entry a column."""

    position: Indices
    values: Floats
    observed: Floats
    """The sum over the events."""
    radius: Floats
    """The trust region, 1 / max|x|. No log hazard then moves by over 1, so Newton's step always descends."""


class Fits(NamedTuple):
    """Every field has one entry a fit."""

    coef: Floats
    precision: Floats
    shape: Floats
    eta: Floats
    expected: Floats
    levels: Floats
    """As `evaluate` sets them."""
    settled: Floats
    """The log cumulative hazards, less their level, when `update_baseline` last ran."""


@leaf
def _update(tile: Tile, k: int, fits: Fits, fit: int, eta: Floats, expected: Floats) -> None:
    """One Newton step in one coefficient (equations 5 and 6). `eta` and `expected` have the tile's precision."""
    x, j, real = tile.values[k], tile.position[k], tile.values.dtype.type
    first = second = real(0)
    for i in range(x.size):
        first += expected[i] * x[i]
        second += expected[i] * x[i] * x[i]
    precision, radius = fits.precision[fit, j], tile.radius[k]
    step = (tile.observed[k] - first - precision * fits.coef[fit, j]) / (second + precision + 1e-300)
    step = min(max(step, -radius), radius)
    fits.coef[fit, j] += step
    if abs(step) < 0.01 * radius:  # most steps; the series is then right to 1e-9 and several times as fast
        for i in range(x.size):
            change = real(step) * x[i]
            eta[i] += change
            expected[i] *= real(1) + change * (real(1) + change * (real(1 / 2) + change * real(1 / 6)))
    else:
        for i in range(x.size):
            eta[i] += step * x[i]
            expected[i] *= exp(step * x[i])


@leaf
def sweep(tile: Tile, fits: Fits, running: Indices, move: Floats, expected: Floats) -> None:
    """Update each of the tile's coefficients once, in the running fits. The last two have a row for each."""
    for first in range(0, running.size, 4):  # as many as the first cache holds; their latencies overlap
        for k in range(tile.position.size):
            for row in range(first, min(first + 4, running.size)):
                _update(tile, k, fits, running[row], move[row], expected[row])


@leaf
def update_baseline(rows: FollowUp, fits: Fits, fit: int) -> float:
    """One Newton step in the shape (equation 7), and exact levels. Returns the relative change of the fit."""
    eta, shape, expected, settled = fits.eta[fit], fits.shape[fit], fits.expected[fit], fits.settled[fit]
    evaluate(rows, eta, shape, expected, fits.levels[fit])
    gradient, information = shape_derivatives(rows, shape, expected)
    shape = fits.shape[fit] = shape + min(max(gradient / max(information, 1e-300), -shape / 4), shape / 4)
    evaluate(rows, eta, shape, expected, fits.levels[fit])
    change, size = 0.0, 1.0
    for i in range(rows.weight.size):
        now = eta[i] + shape * rows.log_time[i]
        change += rows.weight[i] * abs(now - settled[i])
        size += rows.weight[i] * abs(now)
        settled[i] = now
    return change / size


@leaf
def sweep_large(rows: FollowUp, tile: Tile, large: Mask, fits: Fits, running: Indices, tol: float) -> None:
    """The partial updates: sweep the tile's `large` coefficients and the baseline until they are still."""
    for row, fit in enumerate(running):
        for _ in range(_MOST_PARTIAL_SWEEPS):
            for k in range(tile.position.size):
                if large[row, k]:
                    _update(tile, k, fits, fit, fits.eta[fit], fits.expected[fit, 0])
            if update_baseline(rows, fits, fit) < tol:
                break
