"""Runs the chain: warm-up, then batches until the probabilities are as precise as asked."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy import sparse

from sparsehazard.arrays import Floats
from sparsehazard.bma.chain import DRAWS_PER_CYCLE, advance, start
from sparsehazard.bma.design import Design
from sparsehazard.bma.prior import make_prior
from sparsehazard.bma.schedule import plan_cycle, plan_groups, scan
from sparsehazard.likelihood import CoxLikelihood

# Cycles, and the gain in pl that is always accepted. Far from the posterior's bulk the quadratic is poor, and
# the exact rule would refuse the very moves that lead there.
_WARM_UP = ((1, 3.0), (1, 3.0), (2, 3.0), (8, np.inf))
_BATCH_CYCLES, _SMALL_BATCH_CYCLES = 12, 72
_BATCH_ENTRIES = 240_000
"""A small X has cheap cycles, so its batches are lengthened until they scan this many entries."""
MIN_BATCHES = 16


@dataclass(frozen=True)
class Posterior:
    probability: Floats
    error: Floats
    """For each candidate: its inclusion probability, and the Monte Carlo standard error of that."""
    draws: sparse.csr_array
    """Draws by design columns."""
    n_batches: int


class _Chain:
    """A state and its current schedule."""

    def __init__(
        self, design: Design, likelihood: CoxLikelihood, membership: sparse.csr_array, rng: Generator
    ) -> None:
        self.design, self.likelihood, self.membership, self.rng = design, likelihood, membership, rng
        self.columns = design.columns
        self.prior = make_prior(membership, likelihood.sets.event_weight.sum())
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
    tol: float,
    max_batches: int,
    rng: Generator,
) -> Posterior:
    """The spread between batches gives the Monte Carlo error. `membership` is groups by candidates."""
    chain = _Chain(design, likelihood, membership, rng)
    for cycles, sure_gain in _WARM_UP:
        chain.adapt(chain.run(cycles, sure_gain)[0])

    cycles = np.clip(
        _BATCH_ENTRIES // max(np.prod(design.vectors.shape), 1), _BATCH_CYCLES, _SMALL_BATCH_CYCLES
    )
    total, squares = np.zeros((2, chain.state.coef.size))
    draws = []
    for count in range(1, max_batches + 1):
        estimate, drawn = chain.run(cycles)
        draws.append(drawn)
        total += estimate
        squares += estimate**2
        error = np.sqrt(np.maximum(squares - total**2 / count, 0.0) / (count * max(count - 1, 1)))
        if count >= MIN_BATCHES and error.max(initial=0.0) <= tol:
            break
        if count.bit_count() == 1:  # ever more rarely, so that the chain keeps its target
            chain.adapt(total / count)

    p = design.candidates.size
    return Posterior((total[:p] / count).clip(0, 1), error[:p], sparse.vstack(draws, format="csr"), count)
