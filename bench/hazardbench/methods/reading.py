"""What a method is given, and how its answer is read into a Fit."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hazardbench.errors import UserError
from hazardbench.records import Fit, Floats, Groups, Indices, Masks
from sparsehazard.estimators.base import SurvivalModel

PARTS = frozenset(field.name for field in fields(Fit)) - {"survival_times"}


@dataclass(frozen=True)
class Inputs:
    """One split, as a method may see it. The test rows' outcomes are not here."""

    X: Floats
    y: NDArray[np.void]
    X_test: Floats
    folds: Indices
    groups: Groups | None
    unpenalized: Indices | None
    eligible: Masks | None
    truth: Floats | None
    times: Floats | None
    """Where survival curves are wanted, if a metric needs them."""
    random_state: int


def parts_of_model(model: Any, inputs: Inputs) -> dict[str, Any]:
    """Read a fitted estimator by the conventions of scikit-learn and scikit-survival. It may change its input."""
    coef: Any = getattr(model, "coef_", None)
    if np.ndim(coef) == 2 and hasattr(model, "alphas_"):
        coef = coef[:, -1]  # Coxnet predicts from the end of its path.
    parts = {"selected": getattr(model, "selected_", None), "converged": getattr(model, "converged_", None)}
    if type(model).__module__.startswith("sksurv.svm") or type(model).__name__ == "IPCRidge":
        coef = None  # These weights are not log hazard ratios.
    parts |= {"coef": coef, "inclusion": getattr(model, "inclusion_probability_", None)}
    # Our own `predict` is the centred product that `as_fit` takes, after a check of every cell of X.
    if hasattr(model, "predict") and getattr(type(model), "predict", None) is not SurvivalModel.predict:
        parts["risk"] = model.predict(inputs.X_test.copy())
        parts["log_hazard"] = getattr(model, "log_hazard_", coef is not None)
        if parts["log_hazard"]:
            parts["train_risk"] = model.predict(inputs.X.copy())
    if inputs.times is not None and hasattr(model, "predict_survival"):
        parts["survival"] = model.predict_survival(inputs.X_test.copy(), inputs.times.copy())
    elif inputs.times is not None and coef is None and hasattr(model, "predict_survival_function"):
        curves = model.predict_survival_function(inputs.X_test.copy())
        parts["survival"] = [_steps(curve.x, curve(curve.x), inputs.times, first=1) for curve in curves]
    return parts


def as_fit(answer: Mapping[str, Any], inputs: Inputs, converged: bool) -> Fit:
    """Check each part's shape, and work out the parts that follow from the others."""
    parts = {name: part for name, part in answer.items() if part is not None}
    if strangers := set(parts) - PARTS:
        raise UserError(f"the method returned {min(strangers)!r}, which is none of {', '.join(sorted(PARTS))}")
    (n, p), n_test = inputs.X.shape, len(inputs.X_test)
    coef, selected, inclusion = (_array(parts, name, "column", p) for name in ("coef", "selected", "inclusion"))
    risk, train_risk = (_array(parts, "risk", "test row", n_test), _array(parts, "train_risk", "training row", n))
    if coef is None and selected is None and inclusion is None and risk is None:
        raise UserError("the method gave none of coef, selected, inclusion and risk")
    if selected is not None and not np.isin(selected, (0, 1)).all():
        raise UserError("selected must be true or false for each column, not a list of positions")
    if inclusion is not None and (inclusion.min() < -1e-9 or inclusion.max() > 1 + 1e-9):
        raise UserError("inclusion must hold probabilities, from 0 to 1")
    extras = {str(name): float(value) for name, value in parts.get("extras", {}).items()}
    if odd := [name for name in extras if not name or ":" in name]:
        raise UserError(f"extras has the name {odd[0]!r}, but a name must not be empty or hold a colon")

    log_hazard = bool(parts.get("log_hazard", risk is None and coef is not None))
    if risk is None and coef is not None:
        used = np.flatnonzero(coef) if np.count_nonzero(coef) < p / 10 else slice(None)
        risk, train_risk = inputs.X_test[:, used] @ coef[used], inputs.X[:, used] @ coef[used]
    if log_hazard:
        if risk is None or train_risk is None:
            raise UserError("log_hazard needs both risk and train_risk, to centre them on the training rows")
        risk, train_risk = risk - train_risk.mean(), train_risk - train_risk.mean()

    survival = None
    if inputs.times is not None:
        survival = _array(parts, "survival", "test row and time", n_test, len(inputs.times))
        if survival is None and log_hazard:
            survival = _breslow(inputs.y, train_risk, risk, inputs.times)
    if selected is None:
        selected = coef if inclusion is None else (inclusion >= 0.5).astype(float)
    mask = None if selected is None else selected != 0
    if mask is not None and inputs.unpenalized is not None:
        mask[inputs.unpenalized] = False
    return Fit(
        coef=coef,
        selected=mask,
        inclusion=inclusion,
        risk=risk,
        train_risk=train_risk if log_hazard else None,
        log_hazard=log_hazard,
        survival=survival,
        survival_times=None if survival is None else inputs.times,
        converged=bool(parts.get("converged", converged)),
        extras=extras,
    )


def _array(parts: Mapping[str, Any], name: str, each: str, *shape: int) -> Floats | None:
    if name not in parts:
        return None
    values = np.array(parts[name], dtype=float)
    if values.shape != shape:
        raise UserError(f"{name} has shape {values.shape}, but needs one value for each {each}: {shape}")
    if not np.isfinite(values).all():
        raise UserError(f"{name} holds missing or infinite values")
    return values


def _breslow(y: NDArray[np.void], train_risk: Any, risk: Any, times: Floats) -> Floats:
    from sksurv.linear_model.coxph import BreslowEstimator

    shift = train_risk.max()
    hazard = BreslowEstimator().fit(train_risk - shift, y["event"], y["time"]).cum_baseline_hazard_
    return np.exp(-np.outer(np.exp(np.minimum(risk - shift, 500)), _steps(hazard.x, hazard.y, times, first=0)))


def _steps(knots: Floats, values: Floats, times: Floats, first: float) -> Floats:
    return np.append(first, values)[np.searchsorted(knots, times, side="right")]
