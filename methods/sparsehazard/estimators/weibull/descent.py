"""The steps of SurvEMVS, for a grid of fits. The M-step is coordinate descent on -log L + sum(precision * b^2) / 2."""

from typing import NamedTuple

from sparsehazard.estimators.weibull.likelihood import FollowUp, evaluate, shape_derivatives
from sparsehazard.estimators.weibull.tiles import Tile
from sparsehazard.kernels.arrays import Floats, Indices, Mask
from sparsehazard.kernels.jit import exp, leaf

_MOST_PARTIAL_SWEEPS = 1000
_AT_A_TIME = 32
"""Columns that all fits sweep while they are in the cache."""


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


class Shortcuts(NamedTuple):
    """What a sweep may do for coefficients deep in the spike, whose prior far outweighs their likelihood."""

    deep: float
    """The precision from which they are."""
    information: float
    """That of a typical standardised column."""
    resting: Mask
    """For each fit, whether they may be left as they are."""


@leaf
def expect(coef: Floats, gain: float, log_odds: float, inclusion: Floats) -> None:
    """Set each coefficient's probability of the slab, whose log odds are gain * coef^2 + log_odds."""
    for j in range(inclusion.size):
        inclusion[j] = 1 / (1 + exp(-gain * coef[j] ** 2 - log_odds))


@leaf
def _update(tile: Tile, k: int, coef: Floats, precision: Floats, eta: Floats, expected: Floats) -> None:
    """One Newton step in one coefficient (equations 5 and 6). `eta` and `expected` have the tile's precision."""
    j, slot, real = tile.position[k], tile.slot[k], tile.values.dtype.type
    x, radius = tile.values[slot], tile.radius[slot]
    first = second = real(0)
    for i in range(x.size):
        first += expected[i] * x[i]
        second += expected[i] * x[i] * x[i]
    step = (tile.observed[slot] - first - precision[j] * coef[j]) / (second + precision[j] + 1e-300)
    step = min(max(step, -radius), radius)
    coef[j] += step
    # The series is several times as fast. Within this reach its worst error is 1e-9, or 1e-4 in single precision.
    if abs(step) < (0.01 if x.itemsize == 8 else 0.2) * radius:
        for i in range(x.size):
            change = real(step) * x[i]
            eta[i] += change
            expected[i] *= real(1) + change * (real(1) + change * (real(1 / 2) + change * real(1 / 6)))
    else:
        for i in range(x.size):
            eta[i] += step * x[i]
            expected[i] *= exp(step * x[i])


@leaf
def _update_four(
    tile: Tile, k: int, coef: Floats, precision: Floats, information: float, eta: Floats, expected: Floats
) -> bool:
    """Step in four neighbours of the sweep at once, unless the steps are large. Returns whether it did.

    `coef` and `precision` start with theirs. Deep in the spike the prior is nearly all of the curvature. The columns'
    own then need not be computed, nor their effect on each other. The gradients are exact, and so the mode is the same.
    """
    slots, real = tile.slot[k : k + 4], tile.values.dtype.type
    x0, x1, x2, x3 = tile.values[slots[0]], tile.values[slots[1]], tile.values[slots[2]], tile.values[slots[3]]
    sum0 = sum1 = sum2 = sum3 = real(0)
    for i in range(x0.size):
        sum0 += expected[i] * x0[i]
        sum1 += expected[i] * x1[i]
        sum2 += expected[i] * x2[i]
        sum3 += expected[i] * x3[i]

    def step(c: int, first: float) -> float:
        return (tile.observed[slots[c]] - first - precision[c] * coef[c]) / (information + precision[c])

    steps = step(0, sum0), step(1, sum1), step(2, sum2), step(3, sum3)
    for c in range(4):
        if abs(steps[c]) > 0.1 * tile.radius[slots[c]]:
            return False
    for c in range(4):
        coef[c] += steps[c]
    step0, step1, step2, step3 = real(steps[0]), real(steps[1]), real(steps[2]), real(steps[3])
    for i in range(x0.size):
        change = step0 * x0[i] + step1 * x1[i] + step2 * x2[i] + step3 * x3[i]
        eta[i] += change
        expected[i] += expected[i] * change * (real(1) + change * real(1 / 2))
    return True


@leaf
def _is_small(coef: Floats, precision: Floats) -> bool:
    """Whether the first four coefficients together lie within a standard deviation of their prior."""
    total = 0.0
    for c in range(4):
        total += precision[c] * coef[c] * coef[c]
    return total < 1


@leaf
def sweep(tile: Tile, fits: Fits, running: Indices, shortcuts: Shortcuts, move: Floats, expected: Floats) -> None:
    """Update each of the tile's coefficients once, in the running fits. The last two have a row for each."""
    size, origin = tile.position.size, tile.position[0]  # the positions are consecutive
    for top in range(0, size, _AT_A_TIME):
        for row, fit in enumerate(running):
            coef, precision = fits.coef[fit], fits.precision[fit]
            own_move, own_expected, is_resting = move[row], expected[row], shortcuts.resting[fit]
            for first in range(top, min(top + _AT_A_TIME, size), 4):
                if first + 4 <= size:
                    b, d = coef[origin + first :], precision[origin + first :]
                    if min(d[0], d[1], d[2], d[3]) > shortcuts.deep:
                        # A coefficient that has just left the slab is still large, and must not rest.
                        if is_resting and _is_small(b, d):
                            continue
                        if _update_four(tile, first, b, d, shortcuts.information, own_move, own_expected):
                            continue
                for k in range(first, min(first + 4, size)):
                    _update(tile, k, coef, precision, own_move, own_expected)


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
                    _update(tile, k, fits.coef[fit], fits.precision[fit], fits.eta[fit], fits.expected[fit, 0])
            if update_baseline(rows, fits, fit) < tol:
                break
