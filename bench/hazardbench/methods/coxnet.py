"""scikit-survival's Coxnet, tuned on the study's folds, since it has no cross-validation of its own."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sksurv.linear_model import CoxnetSurvivalAnalysis

from hazardbench.records import Floats, Indices
from sparsehazard.likelihood.cox import partial_likelihood


def coxnet(
    X: Floats, y: NDArray[np.void], folds: Indices, l1_ratio: float = 1.0, alpha_min_ratio: float = 0.05
) -> dict[str, Any]:
    """The point of the path with the best CVPL, on standardised columns."""

    def path(rows: Any, alphas: Floats | None = None) -> tuple[Floats, Floats]:
        scale = np.where(np.ptp(X[rows], axis=0), X[rows].std(axis=0), 1)
        model = CoxnetSurvivalAnalysis(l1_ratio=l1_ratio, alpha_min_ratio=alpha_min_ratio, alphas=alphas)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "all coefficients are zero")
            model.fit((X[rows] - X[rows].mean(axis=0)) / scale, y[rows])
        coefs = model.coef_ / scale[:, None]
        if alphas is not None and np.count_nonzero(coefs[:, -1]) < 10 and (rest := alphas[coefs.shape[1] :]).size:
            # Coxnet takes a few steps with little gain for the end of the path, also where it has barely begun.
            return alphas, np.hstack([coefs, path(rows, rest)[1]])
        return model.alphas_, coefs

    def gain(risk: Floats, rows: Any) -> float:
        return partial_likelihood(y, risk, ties="breslow") - partial_likelihood(y[rows], risk[rows], ties="breslow")

    alphas, coefs = path(slice(None))
    trainings = [folds != fold for fold in np.unique(folds)]
    gains = [[gain(risk, rows) for risk in (X @ path(rows, alphas)[1]).T] for rows in trainings]
    # A fold's path may saturate early, and zip keeps the points that all have.
    return {"coef": coefs[:, np.argmax([sum(point) for point in zip(*gains, strict=False)])]}
