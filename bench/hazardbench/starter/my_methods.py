"""A method of your own. Change it, and the next run fits it again and keeps the others' results."""

from typing import Self

import numpy as np

from sparsehazard import CoxPH


class Screening:
    """A Cox model on the `top` columns that go best with the martingale residuals."""

    def __init__(self, top: int = 10) -> None:
        self.top = top

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        order = np.argsort(y["time"])
        event = y["event"][order]
        residual = event - np.cumsum(event / np.arange(len(y), 0, -1))
        strength = np.abs(residual @ X[order]) / np.maximum(X.std(axis=0), 1e-12)
        chosen = np.argsort(-strength)[: self.top]

        self.coef_ = np.zeros(X.shape[1])  # one log hazard ratio for each column
        self.coef_[chosen] = CoxPH().fit(X[:, chosen], y).coef_
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        """Risk: higher means an earlier event."""
        return X @ self.coef_
