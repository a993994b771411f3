"""The Markov chain: Metropolis-Hastings on one or two coefficients at a time, against the exact likelihood.

Around the current state, its log is close to  b'beta - beta'H beta / 2  in the two coefficients, with b from the
exact score and H a fixed guess at the information. That times the prior is a mixture of normals, from which
the move draws: so one move can add, drop, swap, split or merge effects. Most draws leave a zero at zero, and
cost one dot product.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from sparsehazard.estimators.bma.design import Columns, add, dot
from sparsehazard.estimators.bma.hazard import Directions, Hazard, move_with_hazard
from sparsehazard.estimators.bma.jumps import Jumps, jump
from sparsehazard.estimators.bma.mixture import Pair, Symmetric, draw, quadratic, times, weigh_one, weigh_pair
from sparsehazard.estimators.bma.prior import N_COMPONENTS, Prior, accepts, components_of, update_prior
from sparsehazard.estimators.bma.state import State, Strata, Trial, adopt, clear, list_effects, try_change
from sparsehazard.kernels.arrays import Indices, Singles
from sparsehazard.kernels.jit import copy_into, leaf

DRAWS_PER_CYCLE = 4
NONE = -1
MOVE = np.dtype([("first", np.int32), ("second", np.int32), ("h11", float), ("h12", float), ("h22", float)])
"""Two columns and their information. With no second one column moves.

With no first the prior does, after the baseline hazard if there is a second: a direction's number, or `STRETCH`.
"""


class Schedule(NamedTuple):
    cycle: np.ndarray
    """The moves, in order."""
    groups: Indices
    """Groups to draw from, when their enrichment is updated."""
    jumps: Jumps
    directions: Directions


@leaf
def _weigh(
    columns: Columns, prior: Prior, trial: Trial, j: int, k: int, residual: Singles, h: Symmetric, at: Pair
) -> tuple[Pair, float, float]:
    """The proposal from the point `at`: its b, the log of its weights' unit, and their sum. Sets those weights."""
    pull = times(h, at)
    one, handicap = components_of(prior, j)
    first = dot(columns, j, residual) + pull[0]
    if k == NONE:
        unit, total = weigh_one(first, h[0], one, handicap, trial.weights)
        return (first, 0.0), unit, total
    two, second_handicap = components_of(prior, k)
    b = first, dot(columns, k, residual) + pull[1]
    unit, total = weigh_pair(b, h, one, two, (handicap, second_handicap), trial.weights, trial.exponents)
    return b, unit, total


@leaf
def _move(
    strata: Strata,
    columns: Columns,
    prior: Prior,
    state: State,
    trial: Trial,
    move: np.void,
    sure_gain: float,
    rng: Generator,
) -> None:
    """A move that raises the likelihood by `sure_gain` is always accepted, which only the warm-up may ask for."""
    coef, weights = state.coef, trial.weights
    j, k, h = move["first"], move["second"], (move["h11"], move["h12"], move["h22"])
    count = N_COMPONENTS if k == NONE else N_COMPONENTS**2
    old = coef[j], 0.0 if k == NONE else coef[k]
    b, unit, total = _weigh(columns, prior, trial, j, k, state.residual, h, old)

    threshold = rng.random() * total
    if k == NONE and old[0] == 0.0 and threshold < weights[0]:  # nearly all of a scan
        state.included[j] += 1 - weights[0] / total
        state.visits[j] += 1
        return
    chosen, left, chance_j, chance_k = 0, threshold, 0.0, 0.0
    for c in range(count):
        chosen = c if left > 0.0 else chosen
        left -= weights[c]
        chance_j += weights[c] * (c % N_COMPONENTS > 0)
        chance_k += weights[c] * (c >= N_COMPONENTS)
    v, u = divmod(chosen, N_COMPONENTS)

    # A lone effect is redrawn by its own moves, so a pair need not spend a likelihood on it.
    same = (u > 0) == (old[0] != 0.0) and (v > 0) == (old[1] != 0.0)
    if not same or (u > 0 and (v > 0 or k == NONE)):
        new = draw(b, h, components_of(prior, j)[0], components_of(prior, k)[0], chosen, rng)
        clear(trial.change)
        add(columns, j, new[0] - old[0], trial.change)
        if k != NONE:
            add(columns, k, new[1] - old[1], trial.change)
        gain = try_change(strata, state.expected, trial)

        # The prior is a factor of both target and proposal, and cancels.
        back, back_unit, back_total = _weigh(columns, prior, trial, j, k, trial.residual, h, new)
        hastings = quadratic(back, h, old) - quadratic(b, h, new) + unit - back_unit
        if gain > sure_gain or accepts(gain + hastings + np.log(total / back_total), rng):
            adopt(state, trial)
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
    hazard: Hazard,
    strata: Strata,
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
        for move in cycle[part * cycle.size // DRAWS_PER_CYCLE : (part + 1) * cycle.size // DRAWS_PER_CYCLE]:
            if move["first"] != NONE:
                _move(strata, columns, prior, state, trial, move, sure_gain, rng)
                continue
            count = list_effects(state.coef, prior.cover.size, trial.effects)
            effects, direction = trial.effects[:count], move["second"]
            if direction != NONE:
                move_with_hazard(
                    hazard, strata, columns, prior, state, trial, effects, schedule.directions, direction, rng
                )
            update_prior(prior, state.coef, effects, schedule.groups, rng)
            jump(strata, columns, prior, state, trial, count, schedule.jumps, rng)
        copy_into(state.coef, draws[d])
