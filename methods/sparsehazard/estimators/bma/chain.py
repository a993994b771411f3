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
from sparsehazard.estimators.bma.jumps import Jumps, jump
from sparsehazard.estimators.bma.mixture import Pair, Symmetric, draw, quadratic, times, weigh
from sparsehazard.estimators.bma.prior import (
    N_COMPONENTS,
    RATE,
    SIZE,
    Prior,
    accepts,
    components_of,
    log_restraint,
    log_slab,
    update_prior,
)
from sparsehazard.estimators.bma.state import State, Trial, adopt, evaluate_trial
from sparsehazard.kernels.arrays import Indices
from sparsehazard.kernels.jit import copy_into, leaf
from sparsehazard.likelihood.cox import RiskSets, Scratch

DRAWS_PER_CYCLE = 4
NONE = -1
MOVE = np.dtype([("first", np.int32), ("second", np.int32), ("h11", float), ("h12", float), ("h22", float)])
"""Two columns and their information. With no second one column moves, and with neither the prior does."""


class Schedule(NamedTuple):
    cycle: np.ndarray
    """The moves, in order."""
    groups: Indices
    """Groups to draw from, when their enrichment is updated."""
    jumps: Jumps


@leaf
def _linear_term(columns: Columns, j: int, k: int, residual: Singles, h: Symmetric, at: Pair) -> Pair:
    pull = times(h, at)
    return dot(columns, j, residual) + pull[0], 0.0 if k == NONE else dot(columns, k, residual) + pull[1]


@leaf
def _stretch(
    sets: RiskSets, work: Scratch, columns: Columns, prior: Prior, state: State, trial: Trial, rng: Generator
) -> None:
    """Scale all effects together with the slab. Each holds the other in place when they move in turn."""
    effects, size = state.coef[: prior.cover.size], prior.parameters[SIZE]
    reach = 0.4 * rng.random()  # strong signals need short steps, and weak ones long
    factor = np.exp(reach * rng.standard_normal())
    rate = prior.parameters[RATE]
    log_ratio = log_restraint(prior, rate, size * factor) - log_restraint(prior, rate, size)
    if log_ratio == -np.inf:
        return
    copy_into(state.eta, trial.eta)
    for j in range(effects.size):
        if effects[j] != 0.0:
            add(columns, j, (factor - 1) * effects[j], trial.eta)
            stretched = log_slab(effects[j] * factor, size * factor) + np.log(factor)
            log_ratio += stretched - log_slab(effects[j], size)
    pl = evaluate_trial(sets, work, trial)
    if accepts(pl - state.pl[0] + log_ratio, rng):
        adopt(state, trial, pl)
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
    schedule: Schedule,
    sure_gain: float,
    rng: Generator,
) -> None:
    """A move that raises pl by `sure_gain` is always accepted, which only the warm-up may ask for."""
    coef, weights, exponents = state.coef, trial.weights, trial.exponents
    for move in moves:
        j, k, h = move["first"], move["second"], (move["h11"], move["h12"], move["h22"])
        if j == NONE:
            _stretch(sets, work, columns, prior, state, trial, rng)
            update_prior(prior, coef, schedule.groups, rng)
            jump(sets, work, columns, prior, state, trial, schedule.jumps, rng)
            continue
        one, first_handicap = components_of(prior, j)
        two, second_handicap = components_of(prior, k)
        handicap = first_handicap, second_handicap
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
            pl = evaluate_trial(sets, work, trial)

            # The prior is a factor of both target and proposal, and cancels.
            back = _linear_term(columns, j, k, trial.residual, h, new)
            back_unit, back_total = weigh(back, h, one, two, handicap, count, weights, exponents)
            hastings = quadratic(back, h, old) - quadratic(b, h, new) + unit - back_unit
            gain = pl - state.pl[0]
            if gain > sure_gain or accepts(gain + hastings + np.log(total / back_total), rng):
                adopt(state, trial, pl)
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
    schedule: Schedule,
    sure_gain: float,
    rng: Generator,
    draws: Singles,
) -> None:
    """Go round the cycle until each row of `draws` holds a draw of the coefficients."""
    cycle = schedule.cycle
    for d in range(len(draws)):
        part = d % DRAWS_PER_CYCLE
        moves = cycle[part * cycle.size // DRAWS_PER_CYCLE : (part + 1) * cycle.size // DRAWS_PER_CYCLE]
        _make_moves(sets, work, columns, prior, state, trial, moves, schedule, sure_gain, rng)
        copy_into(state.coef, draws[d])
