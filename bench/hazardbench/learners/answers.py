"""Reading a method's answer, which is a dict of parts or a fitted estimator, into what it made of a split."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from hazardbench.errors import UserError
from hazardbench.learners.estimators import parts_of_estimator
from hazardbench.learners.task import Task
from hazardbench.records import Fit, Floats
from sparsehazard.likelihood.baseline import Baseline, estimate_baseline, survival_curves
from sparsehazard.likelihood.cox import CoxLikelihood

_PARTS = frozenset(field.name for field in fields(Fit)) - {"survival_times"}


@dataclass(frozen=True)
class Fitted:
    """One row of a method on one split."""

    task: Task
    parts: Fit
    """On the task's columns."""
    estimator: Any = None
    """What the parts were read from. `learners.estimators` reads more of it."""
    said_converged: bool = False

    @property
    def fit(self) -> Fit:
        """On the data set's features."""
        parts, widen = self.parts, self.task.widen
        by_column = {name: getattr(parts, name) for name in ("coef", "selected", "inclusion", "importance", "interval")}
        wide = {name: widen(values) for name, values in by_column.items() if values is not None}
        return replace(parts, **wide, sets=None if parts.sets is None else widen(parts.sets.T).T)

    def doubted(self, warnings: Sequence[str]) -> Self:
        """A method that warns has not converged, unless it says that it has."""
        if not warnings or self.said_converged:
            return self
        return replace(self, parts=replace(self.parts, converged=False, warning=warnings[0]))


def breslow_baseline(task: Task, train_risk: Floats) -> Baseline:
    """`train_risk` holds any offset."""
    return estimate_baseline(CoxLikelihood(task.target, "breslow"), train_risk - task.target.offset)


def read_answer(answer: Any, task: Task, record: Sequence[str]) -> dict[str, Fitted]:
    if not (isinstance(answer, Mapping) and answer and all(map(_is_row, answer, answer.values()))):
        answer = {"": answer}
    return {str(suffix): _read_row(one, task, record) for suffix, one in answer.items()}


def _is_row(name: str, answer: Any) -> bool:
    return name not in _PARTS and (isinstance(answer, Mapping) or hasattr(answer, "fit"))


def _read_row(answer: Any, task: Task, record: Sequence[str]) -> Fitted:
    estimator = None
    if hasattr(answer, "fit"):
        estimator = getattr(answer, "best_estimator_", answer)  # A search shows none of its winner's parts.
        answer = parts_of_estimator(estimator, task) | {"extras": {name: _attribute(answer, name) for name in record}}
    if not isinstance(answer, Mapping):
        raise UserError(f"the method returned a {type(answer).__name__}, not a dict or a fitted estimator")
    parts = {name: part for name, part in answer.items() if part is not None}
    return Fitted(task, _as_fit(parts, task), estimator, bool(parts.get("converged", False)))


def _attribute(model: Any, name: str) -> Any:
    """`s0` is `model.s0_`, and `prior_scale[5]` is the fifth of `model.prior_scale_`."""
    attribute, _, position = name.removesuffix("]").partition("[")
    value = getattr(model, f"{attribute}_")
    return value[int(position) - 1] if position else value


def _as_fit(parts: Mapping[str, Any], task: Task) -> Fit:
    """Check each part's shape, and work out the parts that follow from the others."""
    if strangers := set(parts) - _PARTS:
        raise UserError(f"the method returned {min(strangers)!r}, which is none of {', '.join(sorted(_PARTS))}")
    if parts.keys().isdisjoint({"coef", "selected", "inclusion", "importance", "sets", "risk"}):
        raise UserError("the method gave none of coef, selected, inclusion, importance, sets and risk")
    coef, selected, inclusion = (_array(parts, x, "column", task.X.shape[1]) for x in ("coef", "selected", "inclusion"))
    if selected is not None and not np.isin(selected, (0, 1)).all():
        raise UserError("selected must be true or false for each column, not a list of positions")
    if inclusion is not None and (inclusion.min() < -1e-9 or inclusion.max() > 1 + 1e-9):
        raise UserError("inclusion must hold probabilities, from 0 to 1")
    extras = {str(name): float(value) for name, value in parts.get("extras", {}).items()}
    if odd := [name for name in extras if not name or ":" in name]:
        raise UserError(f"extras has the name {odd[0]!r}, but a name must not be empty or hold a colon")
    if selected is None:
        selected = coef if inclusion is None else (inclusion >= 0.5).astype(float)
    mask = None if selected is None else selected != 0
    if mask is not None:
        mask[task.unpenalized] = False
    fit = Fit(coef, mask, inclusion, converged=bool(parts.get("converged", True)), extras=extras)
    fit = _with_inference(replace(fit, warning=parts.get("warning", "")), parts, task.X.shape[1])
    return _with_curves(_with_risks(fit, parts, task), parts, task)


def _with_inference(fit: Fit, parts: Mapping[str, Any], width: int) -> Fit:
    importance = _array(parts, "importance", "column", width)
    if importance is not None:
        fit = replace(fit, importance=importance - min(importance.min(), 0))  # Columns that were dropped get 0.
    if "interval" in parts:
        interval = np.array(parts["interval"], dtype=float)
        if interval.shape != (width, 2) or not (interval[:, 0] <= interval[:, 1]).all():
            raise UserError(f"interval must be {width} columns by (low, high), none missing; give (0, 0) for no effect")
        fit = replace(fit, interval=interval)
    if "sets" in parts:
        sets = np.zeros((len(parts["sets"]), width), dtype=bool)
        for mask, members in zip(sets, map(np.ravel, parts["sets"]), strict=True):
            if members.dtype == bool or not members.size or not np.isin(members, np.arange(width)).all():
                raise UserError("sets must be a list, each with the positions of one or more columns")
            mask[members.astype(np.intp)] = True
        fit = replace(fit, sets=sets)
    return fit


def _with_risks(fit: Fit, parts: Mapping[str, Any], task: Task) -> Fit:
    risk = _array(parts, "risk", "test row", len(task.X_test))
    train_risk = _array(parts, "train_risk", "training row", len(task.X))
    log_hazard = bool(parts.get("log_hazard", risk is None and fit.coef is not None))
    if risk is None and (coef := fit.coef) is not None:
        used = np.flatnonzero(coef) if np.count_nonzero(coef) < coef.size / 10 else slice(None)
        risk, train_risk = task.X_test[:, used] @ coef[used], task.X[:, used] @ coef[used]
    if not log_hazard:
        if risk is not None and "offset" in task.test_options:
            raise UserError("an offset can be added only to log hazards, and the method's risks are not said to be")
        return replace(fit, risk=risk)
    if risk is None or train_risk is None:
        raise UserError("log_hazard needs both risk and train_risk, to centre them on the training rows")
    centre = np.average(train_risk, weights=task.target.weight)
    risk = risk - centre + task.test_offset
    return replace(fit, risk=risk, train_risk=train_risk - centre + task.target.offset, log_hazard=True)


def _with_curves(fit: Fit, parts: Mapping[str, Any], task: Task) -> Fit:
    if (times := task.times) is None:
        return fit
    survival = _array(parts, "survival", "test row and time", len(task.X_test), len(times))
    if survival is None and fit.risk is not None and fit.train_risk is not None:
        strata = task.test_options.get("strata")
        survival = survival_curves(breslow_baseline(task, fit.train_risk), fit.risk, times, strata, None)
    return fit if survival is None else replace(fit, survival=survival, survival_times=times)


def _array(parts: Mapping[str, Any], name: str, each: str, *shape: int) -> Floats | None:
    if name not in parts:
        return None
    if isinstance(part := parts[name], pd.Series) and each == "column" and _is_shuffled(part.index):
        raise UserError(f"{name} must be in the order of X's columns, but its index starts {list(part.index[:3])}")
    values = np.array(part, dtype=float)
    if values.shape != shape:
        raise UserError(f"{name} has shape {values.shape}, but needs one value for each {each}: {shape}")
    if not np.isfinite(values).all():
        raise UserError(f"{name} holds missing or infinite values")
    return values


def _is_shuffled(index: pd.Index) -> bool:
    return set(index) == set(range(len(index))) and not index.is_monotonic_increasing
