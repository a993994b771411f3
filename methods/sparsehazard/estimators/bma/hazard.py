"""The move that draws a new baseline hazard, and scales all effects on the way.

The effects and the slab hold each other in place when they move in turn, and so do strong effects and the baseline.
This move is therefore judged by the partial likelihood itself, in which the baseline is integrated out.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from sparsehazard.estimators.bma.design import Columns, add
from sparsehazard.estimators.bma.prior import RATE, SIZE, Prior, accepts, log_restraint, log_slab
from sparsehazard.estimators.bma.state import State, Strata, Trial, adopt, clear, try_change
from sparsehazard.kernels.arrays import Floats, Indices, padded
from sparsehazard.kernels.jit import copy_into, leaf
from sparsehazard.likelihood.cox import CoxLikelihood, RiskSets, Scratch, evaluate


class Hazard(NamedTuple):
    """An event's step of the hazard is a gamma number over its denominator, where the estimate has its share."""

    drawn: RiskSets
    """With those numbers in the place of the shares."""
    share: Floats
    work: Scratch
    eta: Floats
    expected: Floats
    """A row for the chain's effects, and one for the scaled ones."""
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
def stretch(
    hazard: Hazard,
    strata: Strata,
    columns: Columns,
    prior: Prior,
    state: State,
    trial: Trial,
    effects: Indices,
    rng: Generator,
) -> None:
    """Propose to scale the `effects` together with the slab, and draw the baseline hazard anew."""
    coef, rate, size = state.coef, prior.parameters[RATE], prior.parameters[SIZE]
    reach = 0.4 * rng.random()  # strong signals need short steps, and weak ones long
    factor = np.exp(reach * rng.standard_normal())
    log_ratio = log_restraint(prior, rate, size * factor) - log_restraint(prior, rate, size)
    clear(trial.change)
    for j in effects:
        add(columns, j, (factor - 1) * coef[j], trial.change)
        log_ratio += log_slab(coef[j] * factor, size * factor) + np.log(factor) - log_slab(coef[j], size)
    is_accepted = accepts(_gain_of_change(hazard, state.eta, trial.change, rng) + log_ratio, rng)
    if is_accepted:
        prior.parameters[SIZE] *= factor
        for j in effects:
            coef[j] *= factor
        copy_into(hazard.eta, state.eta)
    clear(trial.change)
    try_change(strata, hazard.expected[int(is_accepted)], trial)  # sets each stratum's level
    adopt(state, trial)
