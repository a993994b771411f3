"""Credible sets: a few columns that can stand in for each other, of which at least one has an effect."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from sparsehazard.estimators.bma.design import Design, in_blocks
from sparsehazard.kernels.arrays import Floats, Indices, Mask, Singles

PURITY = 0.5
"""The least absolute correlation of any two columns in a set, as in SuSiE."""
_LEAST_PROBABILITY, _MOST_COLUMNS = 0.001, 2048
"""Only such likely columns join a set. To leave one out can cost a set, but never its coverage."""


@dataclass(frozen=True)
class StandIns:
    """All that the sets need to know of X."""

    columns: Indices
    """The likely columns, likeliest first."""
    close: sparse.csr_array
    """Which two of them may share a set."""


def find_stand_ins(design: Design, weight: Floats, probability: Floats) -> StandIns:
    """`weight` is in the order of the design's rows, and `probability` in that of its candidates."""
    count = min(np.count_nonzero(probability >= _LEAST_PROBABILITY), _MOST_COLUMNS)
    likely = np.argsort(-probability, kind="stable")[:count]
    covariance = _adjusted_covariance(design, likely, weight)
    sd = np.sqrt(np.maximum(covariance.diagonal(), np.float32(1e-6)))
    covariance /= sd
    close = np.abs(covariance, out=covariance) >= PURITY * sd[:, None]
    return StandIns(design.candidates[likely], sparse.csr_array(close))


def _adjusted_covariance(design: Design, chosen: Indices, weight: Floats) -> Singles:
    """Of some candidates, beyond the unpenalised columns: what they share with those is in every model anyway."""
    share = (weight / weight.sum()).astype(np.float32)
    # The constant and the unpenalised directions are orthonormal under these weights.
    unpenalized = design.dense(np.arange(design.candidates.size, design.vectors.shape[0]))
    basis = np.vstack([np.ones(share.size), unpenalized]).astype(np.float32)
    covariance = np.zeros((chosen.size, chosen.size), dtype=np.float32)
    loadings = np.zeros((chosen.size, len(basis)), dtype=np.float32)
    for part in in_blocks(np.arange(share.size), max(chosen.size, 1), 2**18):
        rows = slice(part[0], part[-1] + 1)
        root = np.sqrt(share[rows])
        block = design.vectors[chosen, rows] * root
        covariance += block @ block.T
        loadings += block @ (basis[:, rows] * root).T
    covariance -= loadings @ loadings.T
    return covariance


def credible_sets(stand_ins: StandIns, draws: sparse.csr_array, probability: Floats, coverage: float) -> list[Indices]:
    """Grow a set from each likely column in turn, among the columns that no set has taken."""
    columns, close = stand_ins.columns, stand_ins.close
    present = sparse.csr_array((draws[:, columns] != 0).T, dtype=np.float64)
    probability = probability[columns]
    free, tried = np.ones(columns.size, dtype=bool), np.zeros(columns.size, dtype=bool)
    sets = []
    for first in np.flatnonzero(close @ probability >= coverage):
        if tried[first]:
            continue
        near = np.flatnonzero(close[[first]].toarray()[0] & free)
        near = np.r_[first, near[near != first]]
        members, reached = _grow(present[near], probability[near], close[near][:, near].toarray(), coverage)
        tried[near[members]] = True
        if reached:
            free[near[members]] = False
            sets.append(np.sort(columns[near[members]]))
    return sets


def _grow(present: sparse.csr_array, probability: Floats, close: Mask, coverage: float) -> tuple[list[int], bool]:
    """From the first column, add the one that does most for the set's probability. `present` is columns by draws.

    A column adds its own probability, times the share of its draws in which no member has an effect. The draws alone
    would favour columns that they happen to hold too often, so they only confirm that the coverage is reached.
    """
    per_draw = probability / np.maximum(present.sum(axis=1), 1)
    missed, allowed = np.ones(present.shape[1]), np.ones(probability.size, dtype=bool)
    members, best, total, gain = [], 0, 0.0, probability
    while gain[best] > 0:
        members.append(best)
        total += gain[best]
        missed[present.indices[present.indptr[best] : present.indptr[best + 1]]] = 0.0
        if min(total, 1 - missed.mean()) >= coverage:
            return members, True
        allowed &= close[best]
        gain = allowed * per_draw * (present @ missed)
        best = int(gain.argmax())
    return members, False
