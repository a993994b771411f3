"""The one concordance: with weights, strata and entry times, and its standard error, in time n log n."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from sparsehazard.inputs.checks import check_vector
from sparsehazard.inputs.target import Target, check_target
from sparsehazard.kernels.arrays import Floats, Indices
from sparsehazard.kernels.jit import leaf


class Estimate(NamedTuple):
    value: float = np.nan
    standard_error: float = np.nan


@leaf
def _weight_below(tree: Floats, rank: int) -> float:
    total = 0.0
    while rank > 0:
        total += tree[rank]
        rank -= rank & -rank
    return total


@leaf
def _sweep(rank: Indices, weight: Floats, tree: Floats, lower: Floats) -> None:
    """For each item, the weight of the items before it whose risk is lower. An equal risk counts a half.

    A Fenwick tree holds the weights so far, by the rank of their risk.
    """
    for i in range(rank.size):
        lower[i] = (_weight_below(tree, rank[i]) + _weight_below(tree, rank[i] + 1)) / 2
        node = rank[i] + 1
        while node < tree.size:
            tree[node] += weight[i]
            node += node & -node


def estimate_concordance(target: Target, risk: ArrayLike, event_weight: Floats | None = None) -> Estimate:
    """The weighted share of the pairs at risk together in which the higher risk has the event, as in R's survival.

    `event_weight` has one further factor a row, for the pairs in which that row has the event. The error is the
    infinitesimal jackknife's, over patients.
    """
    share, influence = _with_influence(target, risk, event_weight)
    return Estimate(share, float(np.linalg.norm(influence)))


def concordance_difference(target: Target, risk: ArrayLike, other: ArrayLike) -> Estimate:
    """The concordance of `risk` less that of `other` on the same patients, as R's concordance(fit1, fit2) gives it."""
    (share, influence), (other_share, other_influence) = _with_influence(target, risk), _with_influence(target, other)
    return Estimate(share - other_share, float(np.linalg.norm(influence - other_influence)))


def _with_influence(target: Target, risk: ArrayLike, event_weight: Floats | None = None) -> tuple[float, Floats]:
    """The concordance, and each patient's influence on it."""
    n, events = len(target), np.flatnonzero(target.event)
    rank = np.unique(check_vector("risk", risk, n), return_inverse=True)[1]
    # Each row joins its risk set and leaves it. At one time the dying leave, then come the events, then the rest.
    row = np.concatenate([np.arange(n), np.arange(n), events])
    sign = np.repeat([1.0, -1.0, 0.0], [n, n, events.size])
    entry = np.full(n, -np.inf) if target.entry is None else target.entry
    time = np.concatenate([entry, target.time, target.time[events]])
    turn = np.concatenate([np.full(n, 2), np.where(target.event, 0, 2), np.ones(events.size, dtype=int)])
    order = np.lexsort((turn, time) if target.strata is None else (turn, time, target.strata[row]))
    row, sign = row[order], sign[order]

    def so_far(weight: Floats) -> tuple[Floats, Floats]:
        lower = np.empty(row.size)
        _sweep(rank[row], weight, np.zeros(n + 1), lower)
        return np.cumsum(weight), lower

    of_member = sign * target.weight[row]
    of_event = (sign == 0) * target.weight[row] * (1 if event_weight is None else event_weight[row])
    at_risk, lower_at_risk = so_far(of_member)
    died, lower_died = so_far(of_event)
    # A row's pairs as the event, and as the survivor: the events up to its leaving, less those up to its joining.
    whose = row if target.patient is None else np.unique(target.patient, return_inverse=True)[1][row]
    pairs = np.bincount(whose, of_event * at_risk - of_member * died)
    agreeing = np.bincount(whose, of_event * lower_at_risk - of_member * (died - lower_died))
    if pairs.sum() <= 1e-12 * of_event.sum() * target.weight.sum():
        return np.nan, np.full(pairs.size, np.nan)
    share = float(agreeing.sum() / pairs.sum())
    return share, 2 * (agreeing - share * pairs) / pairs.sum()


def concordance(
    y: Any,
    risk: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    strata: ArrayLike | None = None,
    entry: ArrayLike | None = None,
) -> float:
    """Harrell's C: the share of comparable pairs in which the higher risk has the earlier event; NaN without a pair.

    As in R's survival, an event and a censoring at one time are comparable, two events are not, and tied risks
    count a half.
    """
    return estimate_concordance(check_target(y, sample_weight, strata, entry), risk).value
