"""The yardsticks: the best that a method could do, and what it must beat."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hazardbench.records import Floats
from sparsehazard.estimators.classical import CoxPH


def oracle(X: Floats, y: NDArray[np.void], truth: Floats) -> dict[str, Any]:
    coef, support = np.zeros_like(truth), truth != 0
    if not support.any():
        return {"coef": coef}
    model = CoxPH().fit(X[:, support], y)
    coef[support] = model.coef_
    return {"coef": coef, "converged": model.converged_}


def true_model(truth: Floats) -> dict[str, Any]:
    return {"coef": truth}


def empty_model(X: Floats) -> dict[str, Any]:
    return {"coef": np.zeros(X.shape[1])}
