"""Harrell's C in time n log n."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sparsehazard.arrays import Floats, Indices, Mask
from sparsehazard.inputs import check_outcome, check_vector
from sparsehazard.jit import leaf


@leaf
def _count_below(tree: Indices, rank: int) -> int:
    count = 0
    while rank > 0:
        count += tree[rank]
        rank -= rank & -rank
    return count


@leaf
def _concordant_share(time: Floats, event: Mask, rank: Indices, tree: Indices) -> float:
    """Rows come latest first, censored before events. A Fenwick tree holds the risks of those who lived longer."""
    doubled = pairs = entered = 0
    for i in range(time.size):
        if not event[i]:
            continue
        while time[entered] > time[i] or not event[entered]:
            node = rank[entered] + 1
            while node < tree.size:
                tree[node] += 1
                node += node & -node
            entered += 1
        doubled += _count_below(tree, rank[i]) + _count_below(tree, rank[i] + 1)
        pairs += entered
    return doubled / (2 * pairs) if pairs else np.nan


def concordance(y: Any, risk: ArrayLike) -> float:
    """The share of comparable pairs in which the higher risk has the earlier event; NaN if there is no pair.

    As in R's survival, an event and a censoring at one time are comparable, two events are not, and tied risks
    count a half.
    """
    outcome = check_outcome(y)
    order = np.lexsort((outcome.event, -outcome.time))
    rank = np.unique(check_vector("risk", risk, order.size)[order], return_inverse=True)[1]
    tree = np.zeros(order.size + 1, dtype=np.intp)
    return float(_concordant_share(outcome.time[order], outcome.event[order], rank, tree))
