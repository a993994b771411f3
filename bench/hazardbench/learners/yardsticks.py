"""The yardsticks: the best that a method could do, and what it must beat."""

from dataclasses import replace
from typing import Any

import numpy as np

from hazardbench.learners.estimators import wald_intervals
from hazardbench.records import Floats, Indices
from sparsehazard import Target
from sparsehazard.estimators.classical import CoxPH


def oracle(X: Floats, target: Target, support: Indices, unpenalized: Indices | None = None) -> dict[str, Any]:
    return _cox(X, target, np.union1d(support, () if unpenalized is None else unpenalized))


def true_model(X: Floats, target: Target, truth: Floats, support: Indices) -> dict[str, Any]:
    """Covariates have no true coefficients, and are fitted beside the others. A background is not selected."""
    known, selected = np.nan_to_num(truth), np.isin(np.arange(truth.size), support)
    if not (unknown := np.flatnonzero(np.isnan(truth))).size:
        return {"coef": known, "selected": selected}
    fitted = _cox(X, replace(target, offset=target.offset + X @ known), unknown)
    return {"coef": known + fitted["coef"], "selected": selected, "converged": fitted["converged"]}


def covariates_only(X: Floats, target: Target, unpenalized: Indices | None = None) -> dict[str, Any]:
    return _cox(X, target, () if unpenalized is None else unpenalized)


def empty_model(X: Floats, target: Target) -> dict[str, Any]:
    return _cox(X, target, ())


def _cox(X: Floats, target: Target, columns: Any) -> dict[str, Any]:
    coef, columns = np.zeros(X.shape[1]), np.array(columns, dtype=np.intp)
    if not columns.size:
        return {"coef": coef}
    model = CoxPH().fit(X[:, columns], target)
    coef[columns] = model.coef_
    interval = np.zeros((coef.size, 2))
    interval[columns] = wald_intervals(model)
    return {"coef": coef, "interval": interval, "converged": model.converged_}
