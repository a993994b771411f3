"""Which moves make up one cycle of the chain. Any schedule is valid; this one spends them where the effects are."""

import numpy as np
from numpy.random import Generator
from scipy import sparse

from sparsehazard.arrays import Floats, Indices
from sparsehazard.bma.chain import MOVE, NONE
from sparsehazard.bma.design import Design, in_blocks
from sparsehazard.likelihood import CoxLikelihood

_SINGLE_VISITS = 24
_PAIR_VISITS = 64
_PRIOR_UPDATES = 24
_LEADER_PROBABILITY = 0.03
_PARTNER_CORRELATION = 0.3


def _moves(*fields: Indices | Floats | float) -> np.ndarray:
    return np.rec.fromarrays(np.broadcast_arrays(*fields), dtype=MOVE).view(np.ndarray)


def scan(design: Design, likelihood: CoxLikelihood) -> np.ndarray:
    """One move for every column, strongest first. The order of X's columns then has no say in the result."""
    score = design.vectors @ likelihood.derivatives(likelihood.offset)[1].astype(np.float32)
    score[design.candidates.size :] = np.inf
    order = np.argsort(-np.abs(score), kind="stable")
    return _moves(order, NONE, design.rough_information[order], 0.0, 0.0)


def plan_cycle(
    design: Design,
    likelihood: CoxLikelihood,
    base: np.ndarray,
    eta: Floats,
    probability: Floats,
    rng: Generator,
) -> np.ndarray:
    """The scan `base`, further moves for likely columns alone and with their correlates, and prior updates."""
    order = base["first"].astype(np.intp)
    visits = _SINGLE_VISITS * np.sqrt(np.minimum(probability, 0.25) * 4) / 2
    singles = np.repeat(order, visits[order].astype(np.intp))
    first, second, cross = _pairs(design, likelihood, order, eta, probability)

    information = np.zeros(order.size)
    for part in in_blocks(np.union1d(singles, np.r_[first, second]), eta.size):
        vectors = design.dense(part)
        products = likelihood.derivatives(eta, vectors)[2]
        information[part] = np.maximum(np.vecdot(vectors, products), 0.0)
    limit = np.sqrt(information[first] * information[second])  # rounding must not break Cauchy-Schwarz
    moves = [
        base,
        _moves(singles, NONE, information[singles], 0.0, 0.0),
        _moves(first, second, information[first], np.clip(cross, -limit, limit), information[second]),
        _moves(np.full(_PRIOR_UPDATES, NONE), NONE, 0.0, 0.0, 0.0),
    ]
    cycle = np.concatenate(moves)
    return cycle.take(rng.permutation(cycle.size))


def _pairs(
    design: Design, likelihood: CoxLikelihood, order: Indices, eta: Floats, probability: Floats
) -> tuple[Indices, Indices, Floats]:
    """Likely columns, partners that could stand in for them, and their cross information: one entry a visit."""
    appeal = (0.15 + np.sqrt(probability * (1 - probability)) * 2)[order]
    rough = np.sqrt(design.rough_information[order]) + 1e-12
    found = [(order[:0], order[:0], np.empty(0))]
    leaders = np.flatnonzero(probability[order] > _LEADER_PROBABILITY)
    for part in in_blocks(leaders, max(order.size, eta.size), design.vectors.size // 8):
        vectors = design.dense(order[part])
        products = likelihood.derivatives(eta, vectors)[2]
        crosses = (design.vectors @ products.T.astype(np.float32)).T
        for leader, own, row in zip(part, np.vecdot(vectors, products), crosses, strict=True):
            if own <= 0:
                continue
            cross = row[order]
            cross[leader] = 0.0
            # A strong effect drains its own information and its correlates' alike, so measure by its own.
            correlation = np.minimum(np.abs(cross) * rough[leader] / (own * rough), 1.0)
            near = np.flatnonzero(correlation > _PARTNER_CORRELATION)
            weight = np.cumsum(appeal[near] * correlation[near] ** 3)
            scale = _PAIR_VISITS * probability[order[leader]] / max(weight[-1:].sum() / 2, 1.0)
            partners = np.repeat(near, np.diff(np.rint(scale * weight), prepend=0).astype(np.intp))
            found.append((np.full(partners.size, order[leader]), order[partners], cross[partners]))
    first, second, cross = map(np.concatenate, zip(*found, strict=True))
    return first, second, cross


def plan_groups(membership: sparse.csr_array, probability: Floats) -> Indices:
    """Groups to draw from: each once, and as many again in proportion to its density of effects."""
    density = membership @ probability / np.maximum(membership.sum(axis=1), 1)
    extra = density.size * density / (density.sum() + 1e-300)
    return np.repeat(np.arange(density.size), 1 + extra.astype(np.intp))
