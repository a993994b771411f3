"""The M-step of SurvEMVS: coordinate descent on -log L + sum(precision * b^2) / 2, for a grid of fits."""

from typing import NamedTuple

from sparsehazard.arrays import Floats, Indices, Mask
from sparsehazard.jit import exp, leaf
from sparsehazard.weibull.likelihood import FollowUp, evaluate, shape_derivatives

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
def _update(tile: Tile, k: int, fits: Fits, fit: int) -> None:
    """One Newton step in one coefficient (equations 5 and 6)."""
    x, j, eta, expected = tile.values[k], tile.position[k], fits.eta[fit], fits.expected[fit, 0]
    first = second = 0.0
    for i in range(x.size):
        first += expected[i] * x[i]
        second += expected[i] * x[i] * x[i]
    precision, radius = fits.precision[fit, j], tile.radius[k]
    step = (tile.observed[k] - first - precision * fits.coef[fit, j]) / (second + precision + 1e-300)
    step = min(max(step, -radius), radius)
    fits.coef[fit, j] += step
    if abs(step) < 0.01 * radius:  # most steps; the series is then right to 1e-9 and several times as fast
        for i in range(x.size):
            change = step * x[i]
            eta[i] += change
            expected[i] *= 1.0 + change * (1.0 + change * (0.5 + change / 6.0))
    else:
        for i in range(x.size):
            eta[i] += step * x[i]
            expected[i] *= exp(step * x[i])


@leaf
def sweep(tile: Tile, fits: Fits, running: Indices) -> None:
    """Update each of the tile's coefficients once. All fits use a column while it is in cache."""
    for k in range(tile.position.size):
        for fit in running:
            _update(tile, k, fits, fit)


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
                    _update(tile, k, fits, fit)
            if update_baseline(rows, fits, fit) < tol:
                break
