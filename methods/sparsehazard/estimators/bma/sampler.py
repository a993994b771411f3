"""Runs the chain: warm-up, then rounds until the probabilities are as precise as asked."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy import sparse

from sparsehazard.estimators.bma.chain import DRAWS_PER_CYCLE, advance, start
from sparsehazard.estimators.bma.design import Design
from sparsehazard.estimators.bma.prior import Prior
from sparsehazard.estimators.bma.schedule import plan_cycle, plan_groups, scan
from sparsehazard.kernels.arrays import Floats
from sparsehazard.likelihood.cox import CoxLikelihood

# Cycles, and the gain in pl that is always accepted. Far from the posterior's bulk the quadratic is poor, and
# the exact rule would refuse the very moves that lead there.
_WARM_UP = ((1, 3.0), (1, 3.0), (2, 3.0), (8, np.inf))
_ROUND_CYCLES, _MOST_ROUND_CYCLES, _ROUND_ENTRIES = 12, 72, 240_000
"""A small X has cheap cycles, so its rounds are lengthened until they scan this many entries."""
MIN_ROUNDS, _PATIENCE = 16, 40
"""After `_PATIENCE` rounds the chain settles for twice the error that was asked."""


@dataclass(frozen=True)
class Posterior:
    probability: Floats
    error: Floats
    """For each candidate: its inclusion probability, and the Monte Carlo standard error of that."""
    draws: sparse.csr_array
    """Draws by design columns."""
    n_rounds: int


class _Chain:
    """A state and its current schedule."""

    def __init__(
        self, design: Design, likelihood: CoxLikelihood, membership: sparse.csr_array, prior: Prior, rng: Generator
    ) -> None:
        self.design, self.likelihood, self.membership, self.rng = design, likelihood, membership, rng
        self.columns = design.columns
        self.prior = prior
        self.state, self.trial = start(likelihood, design.vectors.shape[0])
        self.cycle, self.groups = scan(design), np.arange(membership.shape[0])

    def adapt(self, probability: Floats) -> None:
        probability = probability.clip(0, 1)
        self.cycle = plan_cycle(self.design, self.likelihood, self.state.eta, probability, self.rng)
        self.groups = plan_groups(self.membership, probability[: self.design.candidates.size])

    def run(self, cycles: int, sure_gain: float = np.inf) -> tuple[Floats, sparse.csr_array]:
        """These cycles' own estimate of the inclusion probabilities, and their draws."""
        state = self.state
        state.included[:] = state.visits[:] = 0.0
        draws = np.empty((cycles * DRAWS_PER_CYCLE, state.coef.size), dtype=np.float32)
        fixed = self.likelihood.sets, self.likelihood.scratch, self.columns, self.prior, state, self.trial
        advance(*fixed, self.cycle, self.groups, sure_gain, self.rng, draws)
        used = np.flatnonzero(draws != 0)  # many times faster than SciPy's own search
        entries = draws.ravel()[used], np.unravel_index(used, draws.shape)
        return state.included / state.visits, sparse.csr_array(entries, shape=draws.shape)


def sample(
    design: Design,
    likelihood: CoxLikelihood,
    membership: sparse.csr_array,
    prior: Prior,
    tol: float,
    max_rounds: int,
    rng: Generator,
) -> Posterior:
    """The spread between batches gives the Monte Carlo error. `membership` is groups by candidates."""
    chain = _Chain(design, likelihood, membership, prior, rng)
    for cycles, sure_gain in _WARM_UP:
        chain.adapt(chain.run(cycles, sure_gain)[0])

    size, n = design.vectors.shape
    cycles = min(max(_ROUND_ENTRIES // (size * n + 1), _ROUND_CYCLES), _MOST_ROUND_CYCLES)
    batches: list[Floats] = []
    draws: list[sparse.csr_array] = []
    span = 1
    while len(draws) + span <= max_rounds:
        estimates, drawn = zip(*(chain.run(cycles) for _ in range(span)), strict=True)
        batches.append(np.mean(estimates, axis=0))
        draws += drawn
        if len(batches) == 2 * MIN_ROUNDS:  # only long batches show the error of a slow drift
            batches, span = list(np.add(batches[::2], batches[1::2]) / 2), 2 * span
        if len(draws) >= MIN_ROUNDS:
            error = np.std(batches, axis=0, ddof=1) / np.sqrt(len(batches))
            if error.max(initial=0.0) <= (tol if len(draws) < _PATIENCE else 2 * tol):
                break
        if len(draws).bit_count() == 1:  # ever more rarely, so that the chain keeps its target
            chain.adapt(np.mean(batches, axis=0))

    p = design.candidates.size
    probability = np.mean(batches, axis=0)[:p].clip(0, 1)
    return Posterior(probability, error[:p], sparse.vstack(draws, format="csr"), len(draws))
