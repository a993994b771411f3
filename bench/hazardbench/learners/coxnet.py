"""scikit-survival's Coxnet, tuned on the study's folds, since it has no cross-validation of its own."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sksurv.linear_model import CoxnetSurvivalAnalysis

from hazardbench.records import Floats, Indices, Masks
from sparsehazard import check_target
from sparsehazard.likelihood.cox import added_likelihood


def coxnet(
    X: Floats,
    y: NDArray[np.void],
    folds: Indices,
    unpenalized: Indices | None = None,
    eligible: Masks | None = None,
    l1_ratio: float = 1.0,
    alpha_min_ratio: float = 0.05,
) -> dict[str, Any]:
    """The point of the path with the best CVPL, on standardised columns."""
    trainings = [folds >= 0, *(folds != fold for fold in np.unique(folds))]
    penalized = np.isin(np.arange(X.shape[1]), () if unpenalized is None else unpenalized, invert=True)

    def path(fit: int, alphas: Floats | None = None) -> tuple[Floats, Floats]:
        rows = trainings[fit]
        usable = (np.ptp(X[rows], axis=0) > 0) & (True if eligible is None else eligible[fit])
        scale = np.where(usable, X[rows].std(axis=0), np.inf)
        model = CoxnetSurvivalAnalysis(l1_ratio=l1_ratio, alpha_min_ratio=alpha_min_ratio, alphas=alphas)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "all coefficients are zero")
            model.set_params(penalty_factor=penalized * 1.0).fit((X[rows] - X[rows].mean(axis=0)) / scale, y[rows])
        coefs = model.coef_ / scale[:, None]
        if alphas is not None and np.count_nonzero(coefs[:, -1]) < 10 and (rest := alphas[coefs.shape[1] :]).size:
            # Coxnet takes a few steps with little gain for the end of the path, also where it has barely begun.
            return alphas, np.hstack([coefs, path(fit, rest)[1]])
        return model.alphas_, coefs

    (alphas, coefs), target = path(0), check_target(y)
    gains = [
        added_likelihood(target, (X @ path(fit, alphas)[1]).T, trainings[fit], "breslow")
        for fit in range(1, len(trainings))
    ]
    # A fold's path may saturate early, and zip keeps the points that all have.
    return {"coef": coefs[:, np.argmax([sum(point) for point in zip(*gains, strict=False)])]}
