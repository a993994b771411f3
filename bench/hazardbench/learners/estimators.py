"""What is read from a fitted estimator, by the conventions of scikit-learn, scikit-survival and sparsehazard."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtri
from sklearn.base import clone

from hazardbench.learners.task import Task
from hazardbench.records import Floats, Indices
from sparsehazard.estimators.base import SurvivalModel
from sparsehazard.likelihood.baseline import Baseline
from sparsehazard.preprocessing import QuantileScores

_CVPL = "Cross-validated partial likelihood"


def parts_of_estimator(model: Any, task: Task) -> dict[str, Any]:
    """The parts that a function would return. The model may change its input, and so gets copies."""
    is_risk = getattr(model, "_predict_risk_score", True)  # Otherwise it predicts times.
    is_svm = type(model).__module__.startswith("sksurv.svm")  # Its weights are no log hazard ratios.
    coef: Any = getattr(model, "coef_", None) if is_risk and not is_svm else None
    if np.ndim(coef) == 2 and hasattr(model, "alphas_"):
        coef = coef[:, -1]  # Coxnet predicts from the end of its path.
    elif np.shape(coef) == (task.X.shape[1] + 1,) and hasattr(model, "estimators_"):
        coef = coef[1:]  # Componentwise boosting has an intercept.
    parts = {"selected": getattr(model, "selected_", None), "converged": getattr(model, "converged_", None)}
    parts |= {"coef": coef, "inclusion": getattr(model, "inclusion_probability_", None)}
    parts["importance"] = getattr(model, "importance_", None)
    if "interval" in task.wanted.parts:
        parts["interval"] = wald_intervals(model) if hasattr(model, "standard_error_") else intervals(model)
    if "sets" in task.wanted.parts:
        parts["sets"] = credible_sets(model)
    # Our own `predict` is the product that follows from `coef`, after a check of every cell of X.
    if hasattr(model, "predict") and getattr(type(model), "predict", None) is not SurvivalModel.predict:
        parts["risk"] = model.predict(task.X_test.copy()) if is_risk else -model.predict(task.X_test.copy())
        parts["log_hazard"] = getattr(model, "log_hazard_", coef is not None)
        if parts["log_hazard"]:
            parts["train_risk"] = model.predict(task.X.copy())
    if task.times is not None and hasattr(model, "predict_survival"):
        parts["survival"] = model.predict_survival(task.X_test.copy(), task.times, **task.test_options)
    elif task.times is not None and coef is None:
        parts["survival"] = step_curves(model, task.X_test, task.times)
    return parts


def step_curves(model: Any, X: Floats, times: Floats) -> Floats | None:
    """Rows by times, from an estimator that gives survival as scikit-survival's do."""
    if not (getattr(model, "_predict_risk_score", True) and hasattr(model, "predict_survival_function")):
        return None
    curves = model.predict_survival_function(X.copy())
    return np.array([np.r_[1, one(one.x)][np.searchsorted(one.x, times, side="right")] for one in curves])


def own_baseline(model: Any) -> Baseline | None:
    return model.baseline_ if isinstance(model, SurvivalModel) else None


def own_scores(model: Any) -> tuple[QuantileScores, Floats] | None:
    """The transform and the coefficients of a model that is linear in scores of its own."""
    return (model.transform_, model.score_coef_) if hasattr(model, "score_coef_") else None


def intervals(model: Any) -> Floats | None:
    """Each column's 95% interval, as (low, high)."""
    return model.coef_interval() if hasattr(model, "coef_interval") else None


def credible_sets(model: Any) -> list[Indices] | None:
    """Each set's positions among the task's columns."""
    return model.credible_sets() if hasattr(model, "credible_sets") else None


def wald_intervals(model: Any) -> Floats:
    """An effect without a standard error may be anything."""
    reach = ndtri(0.975) * np.where(np.isnan(model.standard_error_), np.inf, model.standard_error_)
    return np.c_[model.coef_ - reach, model.coef_ + reach]


def block_shares(model: Any) -> dict[str, float]:
    """Each omics block's share of the risk."""
    return getattr(model, "block_share_", {})


def tuning_folds(model: Any, task: Task) -> int:
    """The folds of one repeat of our own cross-validation, or 0 where there was none."""
    if not (hasattr(model, "cvpl_path_") and hasattr(model, "repeats")):
        return 0
    return round((len(model.training_rows(task.target)) - 1) / model.repeats)


def group_chances(model: Any) -> dict[str, dict[str, float]]:
    """Under a heading, what the model has learned of each group."""
    headings = {"group_probability_": "Posterior probability", "theta_": "Prior inclusion"}
    return {
        heading: dict(zip(model.group_names_, getattr(model, name), strict=True))
        for name, heading in headings.items()
        if hasattr(model, name) and hasattr(model, "group_names_")
    }


@dataclass(frozen=True)
class TuningPath:
    """The models that one was chosen from. Each has a value of the parameter, a score, and a line that it lies on."""

    parameter: str
    criterion: str
    values: Floats
    scores: Floats
    lines: list[str]
    coef: Floats
    """Columns by models."""
    chosen: float


def tuning_path(model: Any) -> TuningPath | None:
    if hasattr(model, "ebic_path_"):
        slabs = [f"v\u2081 = {v1:g}" for v1 in model.v1_path_]
        return TuningPath(
            "Spike variance v\u2080", "EBIC", model.v0_path_, model.ebic_path_, slabs, model.coef_path_, model.v0_
        )
    if not hasattr(model, "cvpl_path_"):
        return None
    if hasattr(model, "step_"):
        steps = np.arange(model.n_iter_ + 1.0)
        return TuningPath("Steps", _CVPL, steps, model.cvpl_path_, [""] * steps.size, model.coef_path_, model.step_)
    name, values, chosen = (
        ("Spike scale s\u2080", model.s0_grid_, model.s0_)
        if hasattr(model, "s0_")
        else ("\u03bb", model.lambdas_, model.lambda_)
    )
    return TuningPath(name, _CVPL, values, model.cvpl_path_, [""] * len(values), model.coef_path_, chosen)


def iterations(model: Any, task: Task) -> tuple[str, Floats] | None:
    """An EM's iterates at the widest spike of its narrowest slab, as columns by iterations, and a name for that."""
    if not hasattr(model, "iteration_path_"):
        return None
    v1 = model.v1_path_.min()
    v0 = model.v0_path_[model.v1_path_ == v1][-1]
    return f"v\u2080 = {v0:g}", clone(model).set_params(v0=v0, v1=v1).fit(task.X, task.target).iteration_path_
