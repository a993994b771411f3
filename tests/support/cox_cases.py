"""Small data sets, R's frozen outputs on one of them, and a slow Cox likelihood written from its definition."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import logsumexp
from sksurv.util import Surv

REFERENCE = Path(__file__).parents[1] / "reference"


def frozen(name):
    return json.loads((REFERENCE / f"{name}.json").read_text())


def reference_data(version="untied"):
    """X, y and the folds behind the frozen outputs."""
    table = pd.read_csv(REFERENCE / "y.csv")
    y = Surv.from_arrays(table.status == 1, table["time" if version == "untied" else "time_tied"])
    return pd.read_csv(REFERENCE / "X.csv").to_numpy(), y, table.fold.to_numpy()


def reference_groups(overlap=False):
    groups = frozen("groups")
    return {g: np.array(c) - 1 for g, c in enumerate(groups["overlap"])} if overlap else np.array(groups["group"])


def data_d():
    """Twelve rows with ties of every kind."""
    time = [1, 2, 2, 2, 3, 4, 4, 5, 6, 6, 7, 8]
    event = [1, 1, 1, 0, 1, 1, 1, 0, 1, 0, 1, 0]
    X = np.array([[2, 1, 0, 1, 1.5, -1, 0.5, 0, -0.5, 1, -2, -1], [0, 1, 1, 0, 0, 1, 0, 1, 0, 0, 1, 1]]).T
    return X, Surv.from_arrays(np.array(event) == 1, time)


def simulated(seed, n=100, p=20, effects=(1.0, -0.8, 0.6), tied=False):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p))
    time = rng.exponential(size=n) / np.exp(X[:, : len(effects)] @ np.array(effects))
    censoring = rng.exponential(3, size=n)
    observed = np.minimum(time, censoring)
    return X, Surv.from_arrays(time < censoring, np.ceil(observed * 5) / 5 if tied else observed)


def slow_likelihood(y, eta, ties="efron", weight=None, strata=None, entry=None):
    """pl and its gradient in eta, one risk set at a time."""
    event, time, n = y["event"], y["time"], len(y)
    weight = np.ones(n) if weight is None else weight
    strata = np.zeros(n) if strata is None else strata
    entry = np.full(n, -np.inf) if entry is None else entry
    counted = event & (weight > 0)
    pl, gradient = np.sum(weight * event * eta), weight * event * 1.0
    for stratum, t in set(zip(strata[counted], time[counted], strict=True)):
        tied = counted & (strata == stratum) & (time == t)
        at_risk = (strata == stratum) & (entry < t) & (time >= t) & (weight > 0)
        for k in range(tied.sum()):
            share = (weight * (1 - tied * (k / tied.sum() if ties == "efron" else 0)))[at_risk]
            terms = np.log(share) + eta[at_risk]
            pl -= weight[tied].mean() * logsumexp(terms)
            gradient[at_risk] -= weight[tied].mean() * np.exp(terms - logsumexp(terms))
    return pl, gradient


def standardized_score(X, y, coef, ties="efron"):
    """Standardised columns, their coefficients, and the gradient of pl / n in those."""
    Z = (X - X.mean(axis=0)) / X.std(axis=0)
    return Z, coef * X.std(axis=0), Z.T @ slow_likelihood(y, X @ coef, ties)[1] / len(y)
