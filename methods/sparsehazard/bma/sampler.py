"""Runs the chain: warm-up, then batches until the probabilities are as precise as asked."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy import sparse

from sparsehazard.arrays import Floats, Indices
from sparsehazard.bma.chain import advance, start
from sparsehazard.bma.design import Design
from sparsehazard.bma.prior import SIZE, make_prior
from sparsehazard.bma.schedule import plan_cycle, plan_groups, scan
from sparsehazard.likelihood import CoxLikelihood

# Cycles, and the gain in pl that is always accepted. Far from the posterior's bulk the quadratic is poor, and the
# exact rule would refuse the very moves that lead there.
_WARM_UP = ((1, 3.0), (1, 3.0), (2, 3.0), (8, np.inf))
_BATCH_CYCLES = 6
_DRAWS_PER_CYCLE = 4
MIN_BATCHES = 16


@dataclass(frozen=True)
class Posterior:
    probability: Floats
    error: Floats
    """For each candidate: its inclusion probability, and the Monte Carlo standard error of that."""
    draws: sparse.csr_array
    """Draws by design columns."""
    effect_size: float
    n_batches: int


class _Chain:
    def __init__(
        self, design: Design, likelihood: CoxLikelihood, membership: sparse.csr_array, rng: Generator
    ) -> None:
        self.design, self.likelihood, self.membership, self.rng = design, likelihood, membership, rng
        self.columns = design.columns
        self.prior = make_prior(membership, likelihood.sets.event_weight.sum())
        self.state, self.trial = start(likelihood, design.vectors.shape[0])
        self.moves = self.base = scan(design, likelihood)
        self.groups = np.arange(membership.shape[0])
        self.draws: list[tuple[Indices, Floats, float]] = []

    def adapt(self, probability: Floats) -> None:
        probability = probability.clip(0, 1)
        self.moves = plan_cycle(
            self.design, self.likelihood, self.base, self.state.eta, probability, self.rng
        )
        self.groups = plan_groups(self.membership, probability[: self.design.candidates.size])

    def run(self, cycles: int, sure_gain: float = np.inf) -> Floats:
        """Add to `draws`, and return these cycles' own estimate of the inclusion probabilities."""
        state = self.state
        fixed = self.likelihood.sets, self.likelihood.scratch, self.columns, self.prior, state, self.trial
        state.included[:] = state.visits[:] = 0.0
        for moves in np.array_split(self.moves, _DRAWS_PER_CYCLE) * cycles:
            advance(*fixed, moves, self.groups, sure_gain, self.rng)
            used = np.flatnonzero(state.coef != 0)
            self.draws.append((used, state.coef[used], self.prior.parameters[SIZE]))
        return state.included / state.visits


def sample(
    design: Design,
    likelihood: CoxLikelihood,
    membership: sparse.csr_array,
    tol: float,
    max_batches: int,
    rng: Generator,
) -> Posterior:
    chain = _Chain(design, likelihood, membership, rng)
    for cycles, sure_gain in _WARM_UP:
        chain.adapt(chain.run(cycles, sure_gain))
    chain.draws.clear()

    total, squares = np.zeros((2, chain.state.coef.size))
    for count in range(1, max_batches + 1):
        estimate = chain.run(_BATCH_CYCLES)
        total += estimate
        squares += estimate**2
        error = np.sqrt(np.maximum(squares - total**2 / count, 0.0) / (count * max(count - 1, 1)))
        if count >= MIN_BATCHES and error.max(initial=0.0) <= tol:
            break
        if count.bit_count() == 1 and count > 1:  # ever more rarely, so that the chain keeps its target
            chain.adapt(total / count)

    used, values, sizes = zip(*chain.draws, strict=True)
    parts = np.concatenate(values), np.concatenate(used), np.cumsum([0, *map(len, used)])
    draws = sparse.csr_array(parts, shape=(len(used), total.size))
    p = design.candidates.size
    return Posterior((total[:p] / count).clip(0, 1), error[:p], draws, float(np.median(sizes)), count)
