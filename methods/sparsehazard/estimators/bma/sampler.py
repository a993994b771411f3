"""Runs the chains: warm-up, then rounds until they agree as closely as asked."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy import sparse

from sparsehazard.estimators.bma.chain import DRAWS_PER_CYCLE, Schedule, advance
from sparsehazard.estimators.bma.design import Columns, Design
from sparsehazard.estimators.bma.hazard import make_hazard
from sparsehazard.estimators.bma.prior import Prior, start_prior
from sparsehazard.estimators.bma.schedule import first_schedule, plan
from sparsehazard.estimators.bma.state import start, strata_of
from sparsehazard.kernels.arrays import Floats
from sparsehazard.likelihood.cox import CoxLikelihood

_FIRST_RATES = (1.0, 3.0, 10.0, 30.0)
"""One chain starts at each of these expected numbers of effects."""
N_CHAINS = len(_FIRST_RATES)
# Cycles after the first scan, and the gain in pl that is always accepted. Far from the posterior's bulk the
# quadratic is poor, and the exact rule would refuse the very moves that lead there.
_SURE_GAIN = 3.0
_WARM_UP = ((1, _SURE_GAIN), (2, _SURE_GAIN), (6, np.inf))
_ROUND_CYCLES, _MOST_ROUND_CYCLES, _ROUND_ENTRIES = 12, 72, 240_000
"""A small X has cheap cycles, so its rounds are lengthened until they scan this many entries."""
_MIN_BATCHES = 4
MIN_ROUNDS, _PATIENCE = N_CHAINS * _MIN_BATCHES, 40
"""Of all chains together. After `_PATIENCE` rounds they settle for twice the error that was asked."""


@dataclass(frozen=True)
class Posterior:
    probability: Floats
    error: Floats
    """For each candidate: its inclusion probability, and the Monte Carlo standard error of that."""
    size_error: float
    """That of the probabilities' sum. Many small probabilities can drift together, each within its own error."""
    draws: sparse.csr_array
    """Draws by design columns."""
    n_rounds: int

    @property
    def largest_error(self) -> float:
        """On the scale of a probability, on which 0.02 is 5% of the sum, or of 4 if that is more."""
        return max(self.error.max(initial=0.0), 0.4 * self.size_error / max(self.probability.sum(), 4.0))


class _Chain:
    """A state, with a prior and random numbers of its own."""

    def __init__(self, columns: Columns, likelihood: CoxLikelihood, prior: Prior, rng: Generator) -> None:
        self.columns, self.prior, self.rng = columns, prior, rng
        self.hazard, self.strata = make_hazard(likelihood), strata_of(likelihood)
        self.state, self.trial = start(likelihood, columns.starts.size - 1)

    def run(self, schedule: Schedule, cycles: int, sure_gain: float = np.inf) -> tuple[Floats, sparse.csr_array]:
        """These cycles' own estimate of the inclusion probabilities, and their draws."""
        state = self.state
        state.included[:] = state.visits[:] = 0.0
        draws = np.empty((cycles * DRAWS_PER_CYCLE, state.coef.size), dtype=np.float32)
        fixed = self.hazard, self.strata, self.columns, self.prior, state, self.trial
        advance(*fixed, schedule, sure_gain, self.rng, draws)
        used = np.flatnonzero(draws != 0)  # many times faster than SciPy's own search
        entries = draws.ravel()[used], np.unravel_index(used, draws.shape)
        return state.included / state.visits, sparse.csr_array(entries, shape=draws.shape)


def _standard_error(batches: Floats) -> Floats:
    """Of the mean of `batches`, which are steps by chains by quantities.

    The spread of the chains' means shows slow drifts and separate modes, but is a rough estimate. That of all the
    batches is a steady one, but too small where they are correlated. The larger serves.
    """
    steps, chains = batches.shape[:2]
    between_chains = batches.mean(axis=0).var(axis=0, ddof=1) / chains
    between_batches = batches.var(axis=(0, 1), ddof=1) / (steps * chains)
    return np.sqrt(np.maximum(between_chains, between_batches))


def sample(
    design: Design,
    likelihood: CoxLikelihood,
    membership: sparse.csr_array,
    prior: Prior,
    tol: float,
    max_rounds: int,
    rng: Generator,
) -> Posterior:
    """The chains share nothing but their schedule. `membership` is groups by candidates."""
    columns, (size, n), p = design.columns, design.vectors.shape, design.candidates.size
    streams = map(np.random.default_rng, rng.integers(2**63, size=N_CHAINS))
    priors = [start_prior(prior, rate) for rate in _FIRST_RATES]
    chains = [_Chain(columns, likelihood, own, stream) for own, stream in zip(priors, streams, strict=True)]

    def planned(probability: Floats) -> Schedule:
        eta = np.mean([chain.state.eta for chain in chains], axis=0)
        return plan(design, likelihood, membership, eta, probability.clip(0, 1), rng)

    estimates = [chain.run(first_schedule(design, rng), 1, _SURE_GAIN)[0] for chain in chains]
    for cycles, sure_gain in _WARM_UP:
        schedule = planned(np.mean(estimates, axis=0))
        estimates = [chain.run(schedule, cycles, sure_gain)[0] for chain in chains]
    schedule = planned(np.mean(estimates, axis=0))

    cycles = min(max(_ROUND_ENTRIES // (size * n + 1), _ROUND_CYCLES), _MOST_ROUND_CYCLES)
    batches, span = np.empty((0, N_CHAINS, size)), 1
    draws: list[sparse.csr_array] = []
    while len(draws) + span * N_CHAINS <= max_rounds:
        batch = np.zeros((1, N_CHAINS, size))
        for total, chain in zip(batch[0], chains, strict=True):
            for _ in range(span):
                estimate, drawn = chain.run(schedule, cycles)
                total += estimate / span
                draws.append(drawn)
        batches = np.concatenate([batches, batch])
        if len(batches) == 4 * _MIN_BATCHES:  # only long batches show the error of a slow drift
            batches, span = (batches[::2] + batches[1::2]) / 2, 2 * span
        probability = batches.mean(axis=(0, 1))
        if len(draws) >= MIN_ROUNDS:
            error, size_error = _standard_error(batches[..., :p]), _standard_error(batches[..., :p].sum(axis=2))
            stacked = sparse.vstack(draws, format="csr")
            posterior = Posterior(probability[:p].clip(0, 1), error, float(size_error), stacked, len(draws))
            if posterior.largest_error <= (tol if len(draws) < _PATIENCE else 2 * tol):
                break
        if len(draws).bit_count() == 1:  # ever more rarely, so that the chains keep their target
            schedule = planned(probability)
    return posterior
