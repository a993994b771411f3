"""The moves that draw a new baseline hazard, and change the coefficients that it would hold in place.

Given the baseline, a very strong effect can hardly move, nor can that of a column which follows the entry times. These
moves are therefore judged by the partial likelihood itself, in which the baseline is integrated out.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from sparsehazard.estimators.bma.design import Columns, add
from sparsehazard.estimators.bma.prior import RATE, SIZE, UNPENALIZED_SD, Prior, accepts, log_restraint, log_slab
from sparsehazard.estimators.bma.state import State, Strata, Trial, adopt, clear, try_change
from sparsehazard.kernels.arrays import Floats, Indices, padded
from sparsehazard.kernels.jit import copy_into, leaf
from sparsehazard.likelihood.cox import CoxLikelihood, RiskSets, Scratch, evaluate

STRETCH = -2
"""In the place of a direction: scale all effects together with the slab, since each holds the other in place."""


class Directions(NamedTuple):
    """Those in which the baseline hazard holds the coefficients."""

    columns: Indices
    steps: Floats
    """Directions by those columns: the standard deviation of a random walk."""


class Hazard(NamedTuple):
    """An event's step of the hazard is a gamma number over its denominator, where the estimate has its share."""

    drawn: RiskSets
    """With those numbers in the place of the shares."""
    share: Floats
    work: Scratch
    eta: Floats
    expected: Floats
    """A row for the chain's effects, and one for the proposed ones."""
    no_vectors: Floats


def make_hazard(likelihood: CoxLikelihood) -> Hazard:
    sets, n = likelihood.sets, likelihood.order.size
    drawn = sets._replace(share=np.zeros_like(sets.share))
    return Hazard(drawn, sets.share[0], likelihood.scratch, padded(1, n)[0, :n], np.empty((2, n)), np.empty((0, n)))


@leaf
def _gain_of_change(hazard: Hazard, eta: Floats, change: Floats, rng: Generator) -> float:
    """What pl gains by the change. Sets the expected events without and with it, each under a drawn baseline."""
    share, drawn, gain = hazard.share, hazard.drawn.share[0], 0.0
    for e in range(share.size):
        if share[e] > 0.0:
            drawn[e] = max(rng.standard_gamma(share[e]), 1e-100)
    for changed in range(2):
        for i in range(eta.size):
            hazard.eta[i] = eta[i] + changed * change[i]
        expected, none = hazard.expected[changed], hazard.no_vectors
        pl = evaluate(hazard.drawn, 0, hazard.eta, hazard.work, expected, none, none)
        for e in range(share.size):
            pl += (drawn[e] - share[e]) * hazard.work.log_denominator[e]
        gain += pl if changed else -pl
    return gain


@leaf
def _propose_stretch(
    prior: Prior, coef: Floats, effects: Indices, steps: Floats, rng: Generator
) -> tuple[float, float]:
    """Set the effects' steps. Return the slab's new size, and the log Hastings ratio without the likelihood."""
    rate, size = prior.parameters[RATE], prior.parameters[SIZE]
    reach = 0.4 * rng.random()  # strong signals need short steps, and weak ones long
    factor = np.exp(reach * rng.standard_normal())
    log_ratio = log_restraint(prior, rate, size * factor) - log_restraint(prior, rate, size)
    for c, j in enumerate(effects):
        steps[c] = (factor - 1) * coef[j]
        log_ratio += log_slab(coef[j] * factor, size * factor) + np.log(factor) - log_slab(coef[j], size)
    return size * factor, log_ratio


@leaf
def _propose_walk(
    prior: Prior, coef: Floats, moved: Indices, direction: Floats, steps: Floats, rng: Generator
) -> tuple[float, float]:
    """The same for a step in one direction, which leaves a candidate without an effect alone."""
    size, length, log_ratio = prior.parameters[SIZE], rng.standard_normal(), 0.0
    for c, j in enumerate(moved):
        steps[c] = length * direction[c]
        if j >= prior.cover.size:
            log_ratio -= steps[c] * (coef[j] + steps[c] / 2) / UNPENALIZED_SD**2
        elif coef[j] != 0.0:
            log_ratio += log_slab(coef[j] + steps[c], size) - log_slab(coef[j], size)
        else:
            steps[c] = 0.0
    return size, log_ratio


@leaf
def move_with_hazard(
    hazard: Hazard,
    strata: Strata,
    columns: Columns,
    prior: Prior,
    state: State,
    trial: Trial,
    effects: Indices,
    directions: Directions,
    direction: int,
    rng: Generator,
) -> None:
    """Propose a step in one of the directions, or a `STRETCH` of the `effects`. Then draw the baseline anew."""
    coef, steps = state.coef, trial.steps
    if direction == STRETCH:
        moved = effects
        size, log_ratio = _propose_stretch(prior, coef, moved, steps, rng)
    else:
        moved = directions.columns
        size, log_ratio = _propose_walk(prior, coef, moved, directions.steps[direction], steps, rng)
    clear(trial.change)
    for c, j in enumerate(moved):
        add(columns, j, steps[c], trial.change)
    is_accepted = accepts(_gain_of_change(hazard, state.eta, trial.change, rng) + log_ratio, rng)
    if is_accepted:
        prior.parameters[SIZE] = size
        for c, j in enumerate(moved):
            coef[j] += steps[c]
        copy_into(hazard.eta, state.eta)
    clear(trial.change)
    try_change(strata, hazard.expected[int(is_accepted)], trial)  # sets each stratum's level
    adopt(state, trial)
