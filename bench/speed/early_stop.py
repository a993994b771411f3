"""Does a path that stops early choose the lambda that the whole path chooses?"""

import warnings
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from sklearn.exceptions import ConvergenceWarning

import sparsehazard as sh
from speed.datasets import Contrast, Dataset, simulate
from speed.timing import Row

FIRST_SEED = 10_000
"""Lower seeds were used to choose the rule."""
SHAPES = ((80, 200), (100, 30), (150, 60), (150, 600), (250, 300), (300, 100), (500, 40), (800, 100))


def _signal(rng: np.random.Generator) -> tuple[tuple[float, ...], tuple[Contrast, ...]]:
    """Effects from null to strong and dense. Some have contrasts beside them, or a few that enter long before."""
    size, count = rng.choice([0.1, 0.2, 0.4, 0.8]), rng.choice([0, 3, 8, 20], p=[0.25, 0.3, 0.25, 0.2])
    effects = size * rng.choice([-1, 1], count) * rng.uniform(0.5, 1.5, count)
    kind = rng.choice(["plain", "contrasts", "late entrants"], p=[0.25, 0.5, 0.25])
    if kind == "late entrants":
        effects = np.r_[1.5, -1.5, rng.choice([0.15, 0.3]) * rng.choice([-1, 1], 18)]
    contrasts = tuple(
        Contrast(
            correlation=rng.choice([0.8, 0.9, 0.95, 0.98, 0.995]),
            sd=rng.choice([0.3, 0.5, 0.8, 1.2]),
            n_others=rng.choice([1, 1, 1, 2, 4]),
            suppressor=rng.random() < 0.3,
        )
        for _ in range(rng.choice([1, 1, 3]) if kind == "contrasts" else 0)
    )
    return tuple(effects), contrasts


def varied_problem(seed: int) -> tuple[str, Any, Dataset]:
    """An estimator and a data set. The estimators take turns."""
    rng = np.random.default_rng([seed, 1])
    n, p = SHAPES[rng.integers(len(SHAPES))]
    effects, contrasts = _signal(rng)
    data = simulate(
        seed,
        n,
        p,
        effects=effects,
        contrasts=contrasts,
        rho=rng.choice([0, 0.5, 0.9]),
        block=int(rng.choice([5, 10])),
        exchangeable=rng.random() < 0.5,
        clustered=rng.random() < 0.5 and len(effects) <= 15,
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
