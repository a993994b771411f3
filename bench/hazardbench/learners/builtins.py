"""The one registry from a method's name to its estimator and its rows, for studies and for `fit` alike."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from operator import methodcaller
from typing import Any

from hazardbench.learners.adapters import Row


@dataclass(frozen=True)
class Builtin:
    target: str
    """What a study's `use` would say for it."""
    summary: str
    params: Mapping[str, Any] = field(default_factory=dict)
    rows: Mapping[str, Row] = field(default_factory=lambda: {"": None})
    """By suffix: the row `min` of `lasso` is called `lasso.min`, and the row "" has the method's own name."""
    default: str = ""
    """The suffix of the row that `fit` takes."""
    library: str = ""
    """The outside package that does its work. Its version is part of the results' key."""
    needs_truth: bool = False
    needs_true_coef: bool = False
    positive_times: bool = False
    has_signature: bool = False
    dense: bool = False
    """Whether it spreads its risk over all features, so that a new cohort may lack some."""
    in_words: str = ""
    """For a paper's methods paragraph, where the summary says too little."""


def _ours(target: str, summary: str, **params: Any) -> Builtin:
    return Builtin(f"sparsehazard:{target}", summary, params)


_RULES = {rule: methodcaller("with_rule", rule) for rule in ("min", "1se")}
_TAUS = {f"ebic{tau}": methodcaller("with_tau", tau) for tau in (0, 0.5, 1)}
_FDRS = {"": None} | {f"fdr{q}": methodcaller("with_fdr", q) for q in (0.05, 0.1, 0.2)}
_GLMNET = dict.fromkeys(_RULES)
_YARDSTICKS = "hazardbench.learners.yardsticks"

BUILTINS = {
    "auto": Builtin(
        "sparsehazard:AutoCox",
        "Dense, sparse or both, as the data say",
        has_signature=True,
        dense=True,
        in_words="a Bayesian Cox model of the features' quantile scores, in which every feature has a small effect "
        "and a few may have a large one, with the size of each kind learned from the data",
    ),
    "ridge": Builtin(
        "sparsehazard:CoxRidge",
        "Cox ridge, tuned by its evidence",
        dense=True,
        in_words="Cox ridge regression, with the penalty that Laplace's approximation of the evidence prefers",
    ),
    "lasso": Builtin("sparsehazard:CoxLasso", "Cox lasso", rows=_RULES, default="min"),
    "elastic-net": _ours("CoxElasticNet", "Cox elastic net"),
    "adaptive-lasso": _ours("CoxAdaptiveLasso", "Adaptive Cox lasso"),
    "mcp": _ours("CoxMCP", "Minimax concave penalty"),
    "scad": _ours("CoxSCAD", "Smoothly clipped absolute deviation"),
    "survemvs": Builtin(
        "sparsehazard:SurvEMVS", "Weibull EM variable selection", rows=_TAUS, default="ebic0.5", positive_times=True
    ),
    "gsslasso": _ours("GroupSpikeSlabCox", "Group spike-and-slab lasso"),
    "sgl": _ours("SparseGroupCox", "Sparse group lasso"),
    "group-lasso": _ours("GroupCox", "Group lasso", penalty="lasso"),
    "group-mcp": _ours("GroupCox", "Group MCP", penalty="mcp"),
    "group-scad": _ours("GroupCox", "Group SCAD", penalty="scad"),
    "cmcp": _ours("GroupCox", "Composite MCP", penalty="cmcp"),
    "cox-bma": Builtin("sparsehazard:CoxBMA", "Bayesian model averaging", rows=_FDRS),
    "stability": _ours("StabilitySelection", "Stability selection"),
    "univariate": _ours("UnivariateCox", "One Cox model a column, with Benjamini-Hochberg"),
    "isis": _ours("CoxISIS", "Iterative sure independence screening"),
    "coxboost": _ours("CoxBoost", "Likelihood-based boosting"),
    "best-subset": Builtin(
        "hazardbench.learners.best_subset:best_subset", "Best subset (the abess extra)", library="abess"
    ),
    "oracle": Builtin(f"{_YARDSTICKS}:oracle", "Cox model on the true support", needs_truth=True),
    "truth": Builtin(f"{_YARDSTICKS}:true_model", "The true coefficients", needs_truth=True, needs_true_coef=True),
    "covariates-only": Builtin(f"{_YARDSTICKS}:covariates_only", "Cox model of the covariates alone"),
    "empty-model": Builtin(f"{_YARDSTICKS}:empty_model", "No variable at all"),
    "coxnet": Builtin("hazardbench.learners.coxnet:coxnet", "scikit-survival's Coxnet", library="sksurv"),
    "forest": Builtin(
        "sksurv.ensemble:RandomSurvivalForest", "scikit-survival's random forest", {"min_samples_leaf": 15}
    ),
    "boosting": Builtin(
        "sksurv.ensemble:GradientBoostingSurvivalAnalysis", "scikit-survival's boosted trees", {"max_features": "sqrt"}
    ),
    "glmnet": Builtin(
        "glmstar.py", "glmstar's lasso (the glmnet extra)", rows=_GLMNET, default="min", library="glmnet"
    ),
    "r-glmnet": Builtin("glmnet.R:lasso", "R's glmnet, through Rscript", rows=_GLMNET, default="min"),
}
