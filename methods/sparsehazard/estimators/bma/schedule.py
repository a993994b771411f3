"""The moves of one cycle of the chain. Any schedule is valid; this one spends them where the effects are."""

import numpy as np
from numpy.random import Generator
from scipy import linalg, sparse

from sparsehazard.estimators.bma.chain import MOVE, NONE, Schedule
from sparsehazard.estimators.bma.design import Design, in_blocks
from sparsehazard.estimators.bma.hazard import STRETCH, Directions
from sparsehazard.estimators.bma.jumps import Jumps
from sparsehazard.estimators.bma.prior import UNPENALIZED_SD
from sparsehazard.estimators.bma.state import strata_of
from sparsehazard.kernels.arrays import Floats, Indices
from sparsehazard.likelihood.cox import CoxLikelihood

_SINGLE_VISITS, _CERTAIN_VISITS = 24, 3
_PAIR_VISITS = 64
_CROWD = 30
"""Visits are a cycle's, for each likely column. Beyond this many effects, the columns share them."""
_PRIOR_UPDATES, _STRETCHES = 24, 12
_HELD, _MOST_DIRECTIONS, _DIRECTION_VISITS = 0.4, 6, 6
"""The baseline holds a direction in which pl has less than this share of the information that there is given it."""
_MOST_HELD_COLUMNS = 200
_LEADER_PROBABILITY = 0.03
_PARTNER_CORRELATION = 0.3
_LIKELY = 0.2
_FEW_EFFECTS, _MOST_EFFECTS = 5.0, 50.0
"""Jumps begin where the rate exceeds the likely columns' effects by the first, and grow with it up to the second."""
_MANY_COLUMNS = 6000
_NO_DIRECTIONS = Directions(np.arange(0), np.empty((0, 0)))


def _moves(*fields: Indices | Floats | float) -> np.ndarray:
    return np.rec.fromarrays(np.broadcast_arrays(*fields), dtype=MOVE).view(np.ndarray)


def _scan(design: Design) -> np.ndarray:
    """One move for every column."""
    return _moves(np.arange(design.rough_information.size), NONE, design.rough_information, 0.0, 0.0)


def first_schedule(design: Design, rng: Generator) -> Schedule:
    """A scan in an order of the chain's own, so that chains may set out for different modes."""
    cycle = _scan(design).take(rng.permutation(design.rough_information.size))
    jumps = _plan_jumps(design, np.zeros(design.candidates.size))
    return Schedule(cycle, np.arange(0), jumps, _NO_DIRECTIONS)


def plan(
    design: Design,
    likelihood: CoxLikelihood,
    membership: sparse.csr_array,
    eta: Floats,
    probability: Floats,
    rng: Generator,
) -> Schedule:
    """A schedule for a posterior that lies around `eta`, with about this `probability` for each design column."""
    of_candidates = probability[: design.candidates.size]
    directions = _plan_directions(design, likelihood, eta, probability)
    cycle = _plan_cycle(design, likelihood, eta, probability, len(directions.steps), rng)
    return Schedule(cycle, _plan_groups(membership, of_candidates), _plan_jumps(design, of_candidates), directions)


def _plan_cycle(
    design: Design, likelihood: CoxLikelihood, eta: Floats, probability: Floats, n_directions: int, rng: Generator
) -> np.ndarray:
    """A scan, strewn with updates of the prior and of the likely columns, alone and with their correlates."""
    effort = _CROWD / max(probability.sum(), _CROWD)
    doubt = np.sqrt(probability * (1 - probability))
    visits = effort * _SINGLE_VISITS * doubt + _CERTAIN_VISITS * probability
    singles = np.repeat(np.arange(probability.size), visits.astype(np.intp))
    pair_visits = effort * _PAIR_VISITS * probability * (probability > _LEADER_PROBABILITY)
    first, second, cross = _pairs(design, likelihood, eta, pair_visits, appeal=0.15 + 2 * doubt)
    information = np.zeros(probability.size)
    for part in in_blocks(np.union1d(singles, np.r_[first, second]), eta.size):
        information[part] = _information(design, likelihood, eta, part)[0]
    limit = np.sqrt(information[first] * information[second])  # rounding must not break Cauchy-Schwarz
    further = [
        _moves(singles, NONE, information[singles], 0.0, 0.0),
        _moves(first, second, information[first], np.clip(cross, -limit, limit), information[second]),
        _moves(NONE, np.repeat([STRETCH, NONE], [_STRETCHES, _PRIOR_UPDATES - _STRETCHES]), 0.0, 0.0, 0.0),
        _moves(NONE, np.repeat(np.arange(n_directions), _DIRECTION_VISITS), 0.0, 0.0, 0.0),
    ]
    moves = np.concatenate(further)
    places = np.sort(rng.integers(probability.size + 1, size=moves.size))
    return np.insert(_scan(design), places, moves.take(rng.permutation(moves.size)))


def _information(design: Design, likelihood: CoxLikelihood, eta: Floats, chosen: Indices) -> tuple[Floats, Floats]:
    """Given the baseline hazard: the information of some columns, and the information in eta times each of them."""
    vectors, (bounds, events, event_weight) = design.dense(chosen), strata_of(likelihood)
    expected = event_weight - likelihood.derivatives(eta)[1]
    means = np.add.reduceat(vectors * expected, bounds[:-1], axis=1) / np.maximum(events, 1e-300)
    products = expected * (vectors - np.repeat(means, np.diff(bounds), axis=1))
    return np.maximum(np.vecdot(vectors, products), 1e-9), products


def _plan_directions(design: Design, likelihood: CoxLikelihood, eta: Floats, probability: Floats) -> Directions:
    """Among the unpenalised and the likeliest columns, the directions that the baseline hazard holds most."""
    likeliest = np.argsort(probability, kind="stable")[::-1][:_MOST_HELD_COLUMNS]
    chosen = likeliest[probability[likeliest] > 0.5]
    if not chosen.size:
        return _NO_DIRECTIONS
    vectors, of_prior = design.dense(chosen), np.eye(chosen.size) / UNPENALIZED_SD**2
    partial = likelihood.derivatives(eta, vectors)[2] @ vectors.T + of_prior
    given = _information(design, likelihood, eta, chosen)[1] @ vectors.T + of_prior
    share, axes = linalg.eigh(partial, given)
    held = np.flatnonzero((share > 0) & (share < _HELD))[:_MOST_DIRECTIONS]
    steps = 2.4 * axes[:, held] / np.sqrt(share[held])  # the best length for a random walk on a normal density
    return Directions(chosen, np.ascontiguousarray(steps.T))


def _pairs(
    design: Design, likelihood: CoxLikelihood, eta: Floats, budget: Floats, appeal: Floats
) -> tuple[Indices, Indices, Floats]:
    """Likely columns, partners that could stand in for them, and their cross information, for each visit.

    A column spends up to twice its `budget` on its correlates, most on the close ones with `appeal`.
    """
    spread = np.sqrt(design.rough_information) + 1e-9
    leaders = np.flatnonzero(budget)
    found = [(leaders[:0], leaders[:0], np.empty(0))]
    for part in in_blocks(leaders, max(budget.size, eta.size), 2**18):
        information, products = _information(design, likelihood, eta, part)
        crosses = products.astype(np.float32) @ design.vectors.T
        for j, own, cross in zip(part, information, crosses, strict=True):
            cross[j] = 0.0
            # A strong effect drains its own information and its correlates' alike, so measure by its own.
            correlation = np.abs(cross) / spread * (spread[j] / own)
            near = np.flatnonzero(correlation > _PARTNER_CORRELATION)
            weight = appeal[near] * np.minimum(correlation[near], 1.0) ** 3
            visits = budget[j] * weight / max(weight.sum() / 2, 1.0)
            partners = np.repeat(near, np.diff(np.rint(visits.cumsum()), prepend=0).astype(np.intp))
            found.append((np.full(partners.size, j), partners, cross[partners]))
    first, second, cross = map(np.concatenate, zip(*found, strict=True))
    return first, second, cross


def _plan_groups(membership: sparse.csr_array, probability: Floats) -> Indices:
    """Groups to draw from: each once, and as many again in proportion to its density of effects."""
    density = membership @ probability / np.maximum(membership.sum(axis=1), 1)
    extra = density.size * density / (density.sum() + 1e-300)
    return np.repeat(np.arange(density.size), 1 + extra.astype(np.intp))


def _plan_jumps(design: Design, probability: Floats) -> Jumps:
    """Jumps serve the effects that no likely column accounts for. With few columns, scans do as well."""
    p = probability.size
    settled = probability[probability > _LIKELY].sum() + _FEW_EFFECTS
    capped = np.minimum(probability, _LIKELY)
    copies = 1 + (2 * p * capped / (capped.sum() + 1e-300)).astype(np.intp)
    pool = np.repeat(np.arange(p), copies)
    share, effort = copies / max(pool.size, 1), min(p / _MANY_COLUMNS, 1.0)
    return Jumps(float(settled), effort, effort * _MOST_EFFECTS, pool, share, design.rough_information)
