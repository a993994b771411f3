"""Where a chain stands, and a proposal beside it.

A chain also samples a baseline hazard. Each factor 1 / D^share of the partial likelihood is, up to a constant, the
integral of u^(share - 1) exp(-u D) over that event's step u of the hazard. Given the steps, the likelihood needs no
risk sets and no logarithms, and costs a fifth as much. Each stratum's level is integrated out again, which leaves

    sum(event_weight * eta) - sum over the strata of events * log(sum(weight * cumulative hazard * exp(eta))).

The coefficients' posterior is exactly that under the partial likelihood, with any ties, weights and entry times.
"""

from typing import NamedTuple

import numpy as np

from sparsehazard.estimators.bma.prior import N_COMPONENTS
from sparsehazard.kernels.arrays import Floats, Indices, Singles, padded
from sparsehazard.kernels.jit import exp, leaf
from sparsehazard.likelihood.cox import CoxLikelihood, Positions


class Strata(NamedTuple):
    bounds: Positions
    events: Floats
    """The weight of each stratum's events."""
    event_weight: Floats


class State(NamedTuple):
    coef: Floats
    eta: Floats
    expected: Floats
    """Each row's events under the chain's baseline hazard. A stratum expects as many as it has."""
    residual: Singles
    """The gradient of the likelihood in eta."""
    included: Floats
    visits: Floats
    """For each column, the sum and the count of the estimates of its inclusion probability."""


class Trial(NamedTuple):
    """Working memory for a proposal."""

    change: Floats
    """In eta."""
    expected: Floats
    residual: Singles
    weights: Floats
    exponents: Floats
    effects: Indices
    steps: Floats


def strata_of(likelihood: CoxLikelihood) -> Strata:
    bounds, event_weight = likelihood.sets.bounds, likelihood.sets.event_weight[0]
    return Strata(bounds, np.add.reduceat(event_weight, bounds[:-1]), event_weight)


def start(likelihood: CoxLikelihood, size: int) -> tuple[State, Trial]:
    """A chain at the empty model, and at its estimate of the baseline hazard."""
    n = likelihood.order.size
    eta, expected, new_expected = padded(3, n)[:, :n]
    residual, new_residual = padded(2, n, np.float32)  # as long as a dense column
    change = padded(1, residual.size)[0]
    eta[:] = likelihood.offset
    residual[:n] = gradient = likelihood.derivatives(eta)[1]
    expected[:] = np.maximum(likelihood.sets.event_weight[0] - gradient, 0.0)
    state = State(np.zeros(size), eta, expected, residual, *np.zeros((2, size)))
    weights, exponents = np.empty((2, N_COMPONENTS**2))
    effects, steps = np.empty(size, dtype=np.intp), np.empty(size)
    return state, Trial(change, new_expected, new_residual, weights, exponents, effects, steps)


@leaf
def clear(change: Floats) -> None:
    for i in range(change.size):
        change[i] = 0.0


@leaf
def try_change(strata: Strata, expected: Floats, trial: Trial) -> float:
    """What the likelihood gains by the trial's change, where the rows had `expected`. Sets the trial's vectors."""
    change, new, gain = trial.change, trial.expected, 0.0
    for s in range(strata.events.size):
        start, stop, events = np.uint64(strata.bounds[s]), np.uint64(strata.bounds[s + 1]), strata.events[s]
        total = 1e-300
        for i in range(start, stop):
            new[i] = expected[i] * exp(change[i])
            total += new[i]
            gain += strata.event_weight[i] * change[i]
        if events > 0.0:
            gain -= events * np.log(total / events) if total > 1e-250 else np.inf  # All its rows have underflowed.
        for i in range(start, stop):
            new[i] *= events / total
            trial.residual[i] = strata.event_weight[i] - new[i]
    return gain


@leaf
def adopt(state: State, trial: Trial) -> None:
    for i in range(state.eta.size):
        state.eta[i] += trial.change[i]
        state.expected[i] = trial.expected[i]
        state.residual[i] = trial.residual[i]


@leaf
def list_effects(coef: Floats, n_candidates: int, effects: Indices) -> int:
    """Set the first of `effects` to the candidates that have one, and return their number."""
    count = 0
    for j in range(n_candidates):
        if coef[j] != 0.0:
            effects[count] = j
            count += 1
    return count
