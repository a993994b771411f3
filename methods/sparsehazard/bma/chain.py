"""The Markov chain: Metropolis-Hastings on one or two coefficients at a time, against the exact likelihood.

Around the current state, pl is close to  b'beta - beta'H beta / 2  in the two coefficients, with b from the exact
score and H a fixed guess at the information. That times the prior is a mixture of normals, from which the move draws:
so one move can add, drop, swap, split or merge effects. Most draws leave a zero at zero, and cost one dot product.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from sparsehazard.arrays import Floats, Indices, padded
from sparsehazard.bma.design import Columns, Singles, add, dot
from sparsehazard.bma.prior import (
    COVERED,
    LOG_WEIGHT,
    MEAN,
    N_COMPONENTS,
    PLAIN,
    UNPENALIZED,
    VARIANCE,
    Prior,
    accepts,
    update_prior,
)
from sparsehazard.jit import exp, leaf
from sparsehazard.likelihood import CoxLikelihood, RiskSets, Scratch, evaluate

Pair = tuple[float, float]
Symmetric = tuple[float, float, float]
"""A symmetric 2 x 2 matrix: its first diagonal entry, the one off the diagonal, and the second."""

DRAWS_PER_CYCLE = 4
NONE = -1
MOVE = np.dtype([("first", np.int32), ("second", np.int32), ("h11", float), ("h12", float), ("h22", float)])
"""Two columns and their information. A second of NONE moves one column, and a first of NONE updates the prior."""


class State(NamedTuple):
    coef: Floats
    eta: Floats
    residual: Singles
    """The gradient of pl in eta."""
    pl: Floats
    """One number."""
    included: Floats
    visits: Floats
    """For each column, the sum and the count of the estimates of its inclusion probability."""


class Trial(NamedTuple):
    """Working memory for a proposal."""

    eta: Floats
    residual: Singles
    expected: Floats
    no_vectors: Floats
    weights: Floats
    exponents: Floats


def start(likelihood: CoxLikelihood, size: int) -> tuple[State, Trial]:
    """A chain at the empty model."""
    n = likelihood.order.size
    eta, new_eta, expected = (row[:n] for row in padded(3, n))
    eta[:] = likelihood.offset
    pl, residual, _ = likelihood.derivatives(eta)
    state = State(np.zeros(size), eta, residual.astype(np.float32), np.array([pl]), *np.zeros((2, size)))
    mixture = np.empty((2, N_COMPONENTS**2))
    return state, Trial(new_eta, np.empty(n, dtype=np.float32), expected, np.empty((0, n)), *mixture)


@leaf
def _times(h: Symmetric, x: Pair) -> Pair:
    return h[0] * x[0] + h[1] * x[1], h[1] * x[0] + h[2] * x[1]


@leaf
def _quadratic(b: Pair, h: Symmetric, x: Pair) -> float:
    hx = _times(h, x)
    return x[0] * (b[0] - hx[0] / 2) + x[1] * (b[1] - hx[1] / 2)


@leaf
def _condition(b: Pair, h: Symmetric, mean: Pair, variance: Pair) -> tuple[Pair, Symmetric, float, float]:
    """Multiply independent normals by exp(quadratic). A variance may be 0.

    Returns the product's mean and covariance, and its integral as an exponent and the square of a factor.
    """
    first, second, both = 1 + variance[0] * h[0], 1 + variance[1] * h[2], variance[0] * variance[1] * h[1]
    shrink = 1 / (first * second - both * h[1])
    covariance = variance[0] * second * shrink, -both * shrink, variance[1] * first * shrink
    pull = _times(h, mean)
    slope = b[0] - pull[0], b[1] - pull[1]
    step = _times(covariance, slope)
    exponent = _quadratic(b, h, mean) + (slope[0] * step[0] + slope[1] * step[1]) / 2
    return (mean[0] + step[0], mean[1] + step[1]), covariance, exponent, shrink


@leaf
def _weigh(b: Pair, h: Symmetric, one: Floats, two: Floats, count: int, trial: Trial) -> tuple[float, float]:
    """Weigh the first `count` pairs of components. Return the log of the weights' unit, and their sum."""
    top, total = -np.inf, 0.0
    for c in range(count):
        v, u = divmod(c, N_COMPONENTS)
        mean, variance = (one[MEAN, u], two[MEAN, v]), (one[VARIANCE, u], two[VARIANCE, v])
        _, _, exponent, trial.weights[c] = _condition(b, h, mean, variance)
        trial.exponents[c] = exponent + one[LOG_WEIGHT, u] + two[LOG_WEIGHT, v]
        top = max(top, trial.exponents[c])
    for c in range(count):
        trial.weights[c] = np.sqrt(trial.weights[c]) * exp(trial.exponents[c] - top)
        total += trial.weights[c]
    return top, total


@leaf
def _draw(b: Pair, h: Symmetric, mean: Pair, variance: Pair, rng: Generator) -> Pair:
    centre, covariance, _, _ = _condition(b, h, mean, variance)
    first = np.sqrt(covariance[0]) * rng.standard_normal()
    slope = covariance[1] / covariance[0] if covariance[0] > 0.0 else 0.0
    second = slope * first + np.sqrt(max(covariance[2] - slope * covariance[1], 0.0)) * rng.standard_normal()
    return centre[0] + first, centre[1] + second


@leaf
def _linear_term(columns: Columns, j: int, k: int, residual: Singles, h: Symmetric, at: Pair) -> Pair:
    pull = _times(h, at)
    return dot(columns, j, residual) + pull[0], 0.0 if k == NONE else dot(columns, k, residual) + pull[1]


@leaf
def _kind(cover: Indices, j: int) -> int:
    return UNPENALIZED if j >= cover.size else COVERED if j != NONE and cover[j] > 0 else PLAIN


@leaf
def _make_moves(
    sets: RiskSets,
    work: Scratch,
    columns: Columns,
    prior: Prior,
    state: State,
    trial: Trial,
    moves: np.ndarray,
    groups: Indices,
    sure_gain: float,
    rng: Generator,
) -> None:
    """Make the moves in order. One that raises pl by `sure_gain` is always accepted, which only warm-up may do."""
    coef, weights = state.coef, trial.weights
    for move in moves:
        j, k, h = move["first"], move["second"], (move["h11"], move["h12"], move["h22"])
        if j == NONE:
            update_prior(prior, coef, groups, rng)
            continue
        one, two = prior.components[_kind(prior.cover, j)], prior.components[_kind(prior.cover, k)]
        count = N_COMPONENTS if k == NONE else N_COMPONENTS**2
        old = coef[j], 0.0 if k == NONE else coef[k]
        b = _linear_term(columns, j, k, state.residual, h, old)
        unit, total = _weigh(b, h, one, two, count, trial)

        chosen, left, chance_j, chance_k = 0, rng.random() * total, 0.0, 0.0
        for c in range(count):
            chosen = c if left > 0.0 else chosen
            left -= weights[c]
            chance_j += weights[c] * (c % N_COMPONENTS > 0)
            chance_k += weights[c] * (c >= N_COMPONENTS)
        v, u = divmod(chosen, N_COMPONENTS)

        # A lone effect is redrawn by its own moves, so a pair need not spend a likelihood on it.
        same = (u > 0) == (old[0] != 0.0) and (v > 0) == (old[1] != 0.0)
        if not same or (u > 0 and (v > 0 or k == NONE)):
            new = _draw(b, h, (one[MEAN, u], two[MEAN, v]), (one[VARIANCE, u], two[VARIANCE, v]), rng)
            for i in range(trial.eta.size):
                trial.eta[i] = state.eta[i]
            add(columns, j, new[0] - old[0], trial.eta)
            if k != NONE:
                add(columns, k, new[1] - old[1], trial.eta)
            pl = evaluate(sets, 0, trial.eta, work, trial.expected, trial.no_vectors, trial.no_vectors)
            for i in range(trial.eta.size):
                trial.residual[i] = sets.event_weight[0, i] - trial.expected[i]

            # The prior is a factor of both target and proposal, and cancels.
            back = _linear_term(columns, j, k, trial.residual, h, new)
            back_unit, back_total = _weigh(back, h, one, two, count, trial)
            hastings = _quadratic(back, h, old) - _quadratic(b, h, new) + unit - back_unit
            gain = pl - state.pl[0]
            if gain > sure_gain or accepts(gain + hastings + np.log(total / back_total), rng):
                state.pl[0], coef[j] = pl, new[0]
                if k != NONE:
                    coef[k] = new[1]
                for i in range(trial.eta.size):
                    state.eta[i], state.residual[i] = trial.eta[i], trial.residual[i]

        # Rao-Blackwell: the proposal's chance of an effect, corrected where the proposal was refused.
        state.included[j] += chance_j / total + (coef[j] != 0.0) - (u > 0)
        state.visits[j] += 1
        if k != NONE:
            state.included[k] += chance_k / total + (coef[k] != 0.0) - (v > 0)
            state.visits[k] += 1


@leaf
def advance(
    sets: RiskSets,
    work: Scratch,
    columns: Columns,
    prior: Prior,
    state: State,
    trial: Trial,
    cycle: np.ndarray,
    groups: Indices,
    sure_gain: float,
    rng: Generator,
    draws: Floats,
) -> None:
    """Go round the cycle until each row of `draws` holds a draw of the coefficients."""
    for d in range(len(draws)):
        part = d % DRAWS_PER_CYCLE
        moves = cycle[part * cycle.size // DRAWS_PER_CYCLE : (part + 1) * cycle.size // DRAWS_PER_CYCLE]
        _make_moves(sets, work, columns, prior, state, trial, moves, groups, sure_gain, rng)
        for j in range(state.coef.size):
            draws[d, j] = state.coef[j]
