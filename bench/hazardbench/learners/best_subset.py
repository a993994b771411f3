"""abess's search for the best subset of a Cox model, with the coefficients of our own fit to that subset."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hazardbench.learners.yardsticks import oracle
from hazardbench.records import Floats, Indices
from sparsehazard import Target, check_target
from sparsehazard.inputs.checks import check_number


def best_subset(
    X: Floats,
    y: NDArray[np.void],
    unpenalized: Indices | None = None,
    n_candidates: int | None = None,
    random_state: int = 0,
    max_size: int | None = None,
) -> dict[str, Any]:
    """The subset of at most `max_size` features with the least -2 pl + size * (log n + 2 log p), abess's EBIC.

    It takes no weights, since abess sorts the rows by time and leaves their weights where they were.
    """
    from abess import CoxPHSurvivalAnalysis

    target, varying = check_target(y), np.flatnonzero(np.ptp(X, axis=0) > 0)
    is_forced = np.isin(varying, () if unpenalized is None else unpenalized)
    n, p, n_forced = len(X), int(np.sum(~is_forced)), int(is_forced.sum())
    if max_size is None:  # abess's own limit, but it would count the covariates, and never try all of a few columns
        max_size = max(int(n / (np.log(np.log(max(n, 16))) * np.log(max(p, 3)))), 1)
    check_number("max_size", max_size, 1, whole=True)
    largest = min(max_size, p, int(target.event.sum()) - n_forced - 1)
    if largest < 1:
        return _refit(X, target, np.arange(0), unpenalized)

    price = np.log(n) + 2 * np.log(max(p, n_candidates or 0))
    search = CoxPHSurvivalAnalysis(
        support_size=n_forced + np.arange(largest + 1),
        always_select=np.flatnonzero(is_forced),
        ic_type="ebic",
        ic_coef=price / (np.log(n) + 2 * np.log(varying.size)),
    )
    columns = X[:, varying]
    search.fit((columns - columns.mean(axis=0)) / columns.std(axis=0), _without_ties(target, random_state))
    return _refit(X, target, varying[np.flatnonzero(search.coef_)], unpenalized)


def _refit(X: Floats, target: Target, subset: Indices, unpenalized: Indices | None) -> dict[str, Any]:
    """No more than the coefficients: the fit's errors know nothing of the search."""
    fitted = oracle(X, target, subset, unpenalized)
    return {"coef": fitted["coef"], "converged": fitted.get("converged", True)}


def _without_ties(target: Target, random_state: int) -> Floats:
    """Ranks and events. abess breaks ties by the rows' order, and would find an effect in what a file is sorted by."""
    lots = np.random.default_rng(random_state).random(len(target))
    order = np.lexsort((lots, ~target.event, target.time))
    return np.column_stack([np.argsort(order) + 1.0, target.event])
