"""Does a path that stops early choose the lambda that the whole path chooses?"""

import warnings
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from sklearn.exceptions import ConvergenceWarning

import sparsehazard as sh
from speed.datasets import Dataset, simulate
from speed.timing import Row

FIRST_SEED = 10_000
"""Lower seeds were used to choose the rule."""


def varied_problem(seed: int) -> tuple[str, Any, Dataset]:
    """An estimator and a data set, from null to strong and dense signals. The estimators take turns."""
    rng = np.random.default_rng([seed, 1])
    n, p = int(rng.choice([80, 150, 300, 500])), int(rng.choice([60, 200, 600]))
    size, count = rng.choice([0.1, 0.2, 0.4, 0.8]), rng.choice([0, 3, 8, 30], p=[0.1, 0.3, 0.4, 0.2])
    data = simulate(
        seed,
        n,
        p,
        effects=tuple(size * rng.choice([-1, 1], count) * rng.uniform(0.5, 1.5, count)),
        rho=rng.choice([0, 0.5, 0.9]),
        block=int(rng.choice([10, 20])),
        exchangeable=rng.random() < 0.5,
        clustered=rng.random() < 0.5,
        censoring=rng.choice([0.2, 0.4, 0.7]),
        distinct_times=20 if rng.random() < 0.2 else None,
    )
    models = {
        "lasso": sh.CoxLasso(),
        "elastic net": sh.CoxElasticNet(),
        "adaptive lasso": sh.CoxAdaptiveLasso(),
        "MCP": sh.CoxMCP(),
        "SCAD": sh.CoxSCAD(),
        "SGL": sh.SparseGroupCox(data.groups),
        "group lasso": sh.GroupCox(data.groups),
        "group MCP": sh.GroupCox(data.groups, penalty="mcp"),
        "group SCAD": sh.GroupCox(data.groups, penalty="scad"),
        "composite MCP": sh.GroupCox(data.groups, penalty="cmcp"),
    }
    name = list(models)[seed % len(models)]
    return name, models[name].set_params(cv=data.folds), data


def compare(seed: int) -> Row:
    name, model, data = varied_problem(seed)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        lam, cvpl = model.fit(data.X, data.y).lambda_, model.cvpl_
        model.set_params(early_stop=False).fit(data.X, data.y)
    se = model.cvpl_se_path_[model.lambdas_ == model.lambda_][0]
    loss = model.cvpl_ - cvpl
    return {"seed": seed, "method": name, "same": model.lambda_ == lam, "loss": loss, "loss_in_se": loss / se}


def measure(count: int = 500) -> list[Row]:
    """Nothing is timed here, so all cores work."""
    return Parallel(n_jobs=-1)(delayed(compare)(FIRST_SEED + i) for i in range(count))
