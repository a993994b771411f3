"""The Markov chain: Metropolis-Hastings on one or two coefficients at a time, against the exact likelihood.

Around the current state, pl is close to  b'beta - beta'H beta / 2  in the two coefficients, with b from the
exact score and H a fixed guess at the information. That times the prior is a mixture of normals, from which
the move draws: so one move can add, drop, swap, split or merge effects. Most draws leave a zero at zero, and
cost one dot product.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from sparsehazard.estimators.bma.design import Columns, Singles, add, dot
from sparsehazard.estimators.bma.mixture import Pair, Symmetric, draw, quadratic, times, weigh
from sparsehazard.estimators.bma.prior import (
    COVERED,
    N_COMPONENTS,
    PLAIN,
    SIZE,
    UNPENALIZED,
    Prior,
    accepts,
    allows_size,
    log_slab,
    update_prior,
)
from sparsehazard.kernels.arrays import Floats, Indices, padded
from sparsehazard.kernels.jit import copy_into, leaf
from sparsehazard.likelihood.cox import CoxLikelihood, RiskSets, Scratch, evaluate

DRAWS_PER_CYCLE = 4
NONE = -1
MOVE = np.dtype([("first", np.int32), ("second", np.int32), ("h11", float), ("h12", float), ("h22", float)])
"""Two columns and their information. With no second one column moves, and with neither the prior does."""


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
def _linear_term(columns: Columns, j: int, k: int, residual: Singles, h: Symmetric, at: Pair) -> Pair:
    pull = times(h, at)
    return dot(columns, j, residual) + pull[0], 0.0 if k == NONE else dot(columns, k, residual) + pull[1]


@leaf
def _kind(cover: Indices, j: int) -> int:
    return UNPENALIZED if j >= cover.size else COVERED if j != NONE and cover[j] > 0 else PLAIN


@leaf
def _handicap(prior: Prior, j: int) -> float:
    return prior.handicap[j] if 0 <= j < prior.handicap.size else 0.0


@leaf
def _evaluate(sets: RiskSets, work: Scratch, trial: Trial) -> float:
    """pl at the trial's eta. Sets its residual."""
    pl = evaluate(sets, 0, trial.eta, work, trial.expected, trial.no_vectors, trial.no_vectors)
    for i in range(trial.eta.size):
        trial.residual[i] = sets.event_weight[0, i] - trial.expected[i]
    return pl


@leaf
def _adopt(state: State, trial: Trial, pl: float) -> None:
    state.pl[0] = pl
    copy_into(trial.eta, state.eta)
    copy_into(trial.residual, state.residual)


@leaf
def _stretch(
    sets: RiskSets, work: Scratch, columns: Columns, prior: Prior, state: State, trial: Trial, rng: Generator
) -> None:
    """Scale all effects together with the slab. Each holds the other in place when they move in turn."""
    effects, size = state.coef[: prior.cover.size], prior.parameters[SIZE]
    reach = 0.4 * rng.random()  # strong signals need short steps, and weak ones long
    factor = np.exp(reach * rng.standard_normal())
    if not allows_size(prior, size * factor):
        return
    copy_into(state.eta, trial.eta)
    log_ratio = 0.0
    for j in range(effects.size):
        if effects[j] != 0.0:
            add(columns, j, (factor - 1) * effects[j], trial.eta)
            stretched = log_slab(effects[j] * factor, size * factor) + np.log(factor)
            log_ratio += stretched - log_slab(effects[j], size)
    pl = _evaluate(sets, work, trial)
    if accepts(pl - state.pl[0] + log_ratio, rng):
        _adopt(state, trial, pl)
        prior.parameters[SIZE] *= factor
        for j in range(effects.size):
            effects[j] *= factor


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
    """A move that raises pl by `sure_gain` is always accepted, which only the warm-up may ask for."""
    coef, weights, exponents = state.coef, trial.weights, trial.exponents
    for move in moves:
        j, k, h = move["first"], move["second"], (move["h11"], move["h12"], move["h22"])
        if j == NONE:
            _stretch(sets, work, columns, prior, state, trial, rng)
            update_prior(prior, coef, groups, rng)
            continue
        one, two = prior.components[_kind(prior.cover, j)], prior.components[_kind(prior.cover, k)]
        handicap = _handicap(prior, j), _handicap(prior, k)
        count = N_COMPONENTS if k == NONE else N_COMPONENTS**2
        old = coef[j], 0.0 if k == NONE else coef[k]
        b = _linear_term(columns, j, k, state.residual, h, old)
        unit, total = weigh(b, h, one, two, handicap, count, weights, exponents)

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
            new = draw(b, h, one, two, chosen, rng)
            copy_into(state.eta, trial.eta)
            add(columns, j, new[0] - old[0], trial.eta)
            if k != NONE:
                add(columns, k, new[1] - old[1], trial.eta)
            pl = _evaluate(sets, work, trial)

            # The prior is a factor of both target and proposal, and cancels.
            back = _linear_term(columns, j, k, trial.residual, h, new)
            back_unit, back_total = weigh(back, h, one, two, handicap, count, weights, exponents)
            hastings = quadratic(back, h, old) - quadratic(b, h, new) + unit - back_unit
            gain = pl - state.pl[0]
            if gain > sure_gain or accepts(gain + hastings + np.log(total / back_total), rng):
                _adopt(state, trial, pl)
                coef[j] = new[0]
                if k != NONE:
                    coef[k] = new[1]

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
    draws: Singles,
) -> None:
    """Go round the cycle until each row of `draws` holds a draw of the coefficients."""
    for d in range(len(draws)):
        part = d % DRAWS_PER_CYCLE
        moves = cycle[part * cycle.size // DRAWS_PER_CYCLE : (part + 1) * cycle.size // DRAWS_PER_CYCLE]
        _make_moves(sets, work, columns, prior, state, trial, moves, groups, sure_gain, rng)
        copy_into(state.coef, draws[d])
