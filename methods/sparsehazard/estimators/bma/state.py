"""Where a chain stands, and a proposal beside it."""

from typing import NamedTuple

import numpy as np

from sparsehazard.estimators.bma.design import Singles
from sparsehazard.estimators.bma.prior import N_COMPONENTS
from sparsehazard.kernels.arrays import Floats, Indices, padded
from sparsehazard.kernels.jit import copy_into, leaf
from sparsehazard.likelihood.cox import CoxLikelihood, RiskSets, Scratch, evaluate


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
    effects: Indices


def start(likelihood: CoxLikelihood, size: int) -> tuple[State, Trial]:
    """A chain at the empty model."""
    n = likelihood.order.size
    eta, new_eta, expected = (row[:n] for row in padded(3, n))
    eta[:] = likelihood.offset
    pl, residual, _ = likelihood.derivatives(eta)
    state = State(np.zeros(size), eta, residual.astype(np.float32), np.array([pl]), *np.zeros((2, size)))
    weights, exponents = np.empty((2, N_COMPONENTS**2))
    effects = np.empty(size, dtype=np.intp)
    return state, Trial(new_eta, np.empty(n, dtype=np.float32), expected, np.empty((0, n)), weights, exponents, effects)


@leaf
def evaluate_trial(sets: RiskSets, work: Scratch, trial: Trial) -> float:
    """pl at the trial's eta. Sets its residual."""
    pl = evaluate(sets, 0, trial.eta, work, trial.expected, trial.no_vectors, trial.no_vectors)
    for i in range(trial.eta.size):
        trial.residual[i] = sets.event_weight[0, i] - trial.expected[i]
    return pl


@leaf
def adopt(state: State, trial: Trial, pl: float) -> None:
    state.pl[0] = pl
    copy_into(trial.eta, state.eta)
    copy_into(trial.residual, state.residual)
