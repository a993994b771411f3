"""Births and deaths of effects, for a diffuse signal.

Where many columns each have a small probability, the number of effects wanders widely, by about its square root
each time that they are all replaced. A scan of all columns replaces them once. These moves do so many times as cheaply.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from sparsehazard.estimators.bma.design import Columns, add, dot
from sparsehazard.estimators.bma.mixture import draw, weigh_one
from sparsehazard.estimators.bma.prior import N_COMPONENTS, RATE, Prior, accepts, components_of
from sparsehazard.estimators.bma.state import State, Strata, Trial, adopt, clear, try_change
from sparsehazard.kernels.arrays import Floats, Indices, Singles
from sparsehazard.kernels.jit import leaf

BIRTHS_PER_DEATH = 4
"""As proposed. Most births are refused after one dot product, but every death costs a likelihood."""


class Jumps(NamedTuple):
    settled: float
    effort: float
    most: float
    """A turn proposes `effort` deaths for each unit of the prior's rate above `settled`, up to `most`."""
    pool: Indices
    """Candidates to draw a birth from."""
    share: Floats
    """Each candidate's share of the pool."""
    information: Floats


@leaf
def _weigh_birth(
    columns: Columns, prior: Prior, trial: Trial, jumps: Jumps, j: int, residual: Singles, others: int
) -> tuple[float, float]:
    """The score of column j in a model of some `others`, and the log Hastings ratio of its birth under the quadratic.

    Sets the trial's weights to the shares of the slab's components.
    """
    (table, handicap), weights = components_of(prior, j), trial.weights
    score = dot(columns, j, residual)
    unit = weigh_one(score, jumps.information[j], table, handicap, weights)[0]
    slab = 1e-300
    for c in range(1, N_COMPONENTS):
        slab += weights[c]
    for c in range(1, N_COMPONENTS):
        weights[c] /= slab
    return score, unit + np.log(slab / (BIRTHS_PER_DEATH * (others + 1) * jumps.share[j]))


@leaf
def _draw_effect(prior: Prior, trial: Trial, j: int, score: float, information: float, rng: Generator) -> float:
    """From the slab times the quadratic, after `_weigh_birth`."""
    chosen, left = 1, rng.random()
    for c in range(1, N_COMPONENTS):
        chosen = c if left > 0.0 else chosen
        left -= trial.weights[c]
    table = components_of(prior, j)[0]
    return draw((score, 0.0), (information, 0.0, 0.0), table, table, chosen, rng)[0]


@leaf
def jump(
    strata: Strata,
    columns: Columns,
    prior: Prior,
    state: State,
    trial: Trial,
    k: int,
    jumps: Jumps,
    rng: Generator,
) -> None:
    """Each move must pass two tests: one under the quadratic, and one of the quadratic's error.

    The first k of the trial's effects are the chain's.
    """
    # The count may depend on the rate, which these moves leave alone, but not on the number of effects.
    deaths = min(jumps.effort * (prior.parameters[RATE] - jumps.settled), jumps.most)
    count = int(deaths * (1 + BIRTHS_PER_DEATH))
    if count <= 0:
        return
    coef, effects = state.coef, trial.effects
    for _ in range(count):
        if rng.random() * (1 + BIRTHS_PER_DEATH) >= 1:
            j = jumps.pool[int(rng.random() * jumps.pool.size)]
            if coef[j] != 0.0:
                continue
            score, log_ratio = _weigh_birth(columns, prior, trial, jumps, j, state.residual, k)
            if not accepts(log_ratio, rng):
                continue
            effect = _draw_effect(prior, trial, j, score, jumps.information[j], rng)
            clear(trial.change)
            add(columns, j, effect, trial.change)
            gain = try_change(strata, state.expected, trial)
            if accepts(gain - effect * (score - jumps.information[j] * effect / 2), rng):
                adopt(state, trial)
                coef[j], effects[k] = effect, j
                k += 1
        elif k:
            place = int(rng.random() * k)
            j = effects[place]
            clear(trial.change)
            add(columns, j, -coef[j], trial.change)
            gain = try_change(strata, state.expected, trial)
            score, log_ratio = _weigh_birth(columns, prior, trial, jumps, j, trial.residual, k - 1)
            error = -gain - coef[j] * (score - jumps.information[j] * coef[j] / 2)
            if accepts(-log_ratio, rng) and accepts(-error, rng):
                adopt(state, trial)
                k -= 1
                coef[j], effects[place] = 0.0, effects[k]
