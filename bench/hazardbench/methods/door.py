"""The one door: every method, built in or not, is fitted to a split here."""

import copy
import inspect
import random
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import PredefinedSplit

from hazardbench.errors import UserError
from hazardbench.methods.reading import PARTS, Inputs, as_fit, parts_of_model
from hazardbench.records import Fit, Floats, Indices, Masks, Prepared, Replicate, Split, places_among, restrict
from sparsehazard.estimators.penalized import TunedCox

Row = Callable[[Any], Any] | None
"""Takes a fitted estimator to the fitted estimator of one row. None leaves it as it is."""

ESTIMATOR_ARGUMENTS = ("cv", "folds", "groups", "unpenalized", "random_state")
FUNCTION_ARGUMENTS = (*ESTIMATOR_ARGUMENTS, "X", "y", "time", "event", "X_test", "times", "truth")
_CURVE_POINTS = 30
_shown: set[tuple[str, int]] = set()

parameters_of = cache(lambda target: inspect.signature(target).parameters)


@dataclass(frozen=True)
class Method:
    """An estimator's class or a function. It is given those of the door's arguments that it names."""

    target: Callable[..., Any]
    params: Mapping[str, Any] = field(default_factory=dict)
    rows: Mapping[str, Row] = field(default_factory=lambda: {"": None})
    record: Sequence[str] = ()

    def call(self, **offered: Any) -> Any:
        """`params` win over what is offered. TOML has no None, so `groups = false` stands for it."""
        wanted = {k: v for k, v in offered.items() if v is not None and k in parameters_of(self.target)}
        given = {k: None if v is False and k in ESTIMATOR_ARGUMENTS else v for k, v in self.params.items()}
        return self.target(**wanted | copy.deepcopy(given))

    def tuning_rows(self, y: Any, sample_weight: Any = None, **offered: Any) -> Masks | None:
        """The rows of each fit that it will make, if it can tune on a screen that is repeated for each."""
        tunes = isinstance(self.target, type) and issubclass(self.target, TunedCox)
        return self.call(**offered).training_rows(y, sample_weight) if tunes else None


def fit_split(method: Method, replicate: Replicate, split: Split, seed: int, curves: bool) -> dict[str, Fit]:
    """Each row's fit, by the row's suffix. A user's method gets copies, and global random states of its own."""
    X = replicate.X
    if replicate.prepare:
        tuning = method.tuning_rows(replicate.y[split.train], cv=PredefinedSplit(split.folds), random_state=seed)
        prepared = replicate.prepare(split, tuning)
    else:
        prepared = Prepared(_take(X, split.train), _take(X, split.test), np.arange(X.shape[1]))
    inputs = _inputs(replicate, split, prepared, seed, curves)
    random.seed(seed)
    np.random.seed(seed)
    with warnings.catch_warnings(record=True) as raised, np.errstate():
        answers = _answers(method, inputs)
    for warning in raised:
        if (warning.filename, warning.lineno) not in _shown:  # once for each worker, not for each fit
            _shown.add((warning.filename, warning.lineno))
            warnings.showwarning(warning.message, warning.category, warning.filename, warning.lineno)
    converged = not any(issubclass(warning.category, ConvergenceWarning) for warning in raised)
    return {suffix: _widen(as_fit(parts, inputs, converged), prepared, X.shape[1]) for suffix, parts in answers.items()}


def _take(X: Floats, rows: Indices) -> Floats:
    """Neighbouring rows as a view. Only our own code, which changes no input, ever sees it."""
    return X[rows[0] : rows[-1] + 1] if rows.size and X.flags.c_contiguous and (np.diff(rows) == 1).all() else X[rows]


def _inputs(replicate: Replicate, split: Split, prepared: Prepared, seed: int, curves: bool) -> Inputs:
    y = replicate.y[split.train]
    quantiles = np.linspace(0.05, 0.95, _CURVE_POINTS)
    return Inputs(
        X=prepared.train,
        y=y,
        X_test=prepared.test,
        folds=split.folds.copy(),
        groups=restrict(replicate.groups or {}, prepared.columns) or None,
        unpenalized=places_among(np.array(replicate.unpenalized), prepared.columns) if replicate.unpenalized else None,
        eligible=prepared.eligible,
        truth=None if replicate.truth is None else replicate.truth[prepared.columns],
        times=np.unique(np.quantile(y["time"], quantiles)) if curves else None,
        random_state=seed,
    )


def _answers(method: Method, inputs: Inputs) -> dict[str, Mapping[str, Any]]:
    # A method may change its arguments, and its answer is read against the originals.
    is_ours = method.target.__module__.startswith(("sparsehazard.", "hazardbench."))
    own = inputs if is_ours else copy.deepcopy(inputs)
    offered = vars(own) | {"cv": PredefinedSplit(own.folds), "time": own.y["time"], "event": own.y["event"]}
    if isinstance(method.target, type):
        model = method.call(**{name: offered[name] for name in ESTIMATOR_ARGUMENTS}, eligible=own.eligible)
        model.fit(own.X, own.y)
        answer = {suffix: row(model) if row else model for suffix, row in method.rows.items()}
    else:
        answer = method.call(**offered)
    if not (isinstance(answer, Mapping) and answer and all(map(_is_row, answer, answer.values()))):
        answer = {"": answer}
    return {str(suffix): _parts(one, inputs, method.record) for suffix, one in answer.items()}


def _is_row(name: str, answer: Any) -> bool:
    return name not in PARTS and (isinstance(answer, Mapping) or hasattr(answer, "fit"))


def _parts(answer: Any, inputs: Inputs, record: Sequence[str]) -> Mapping[str, Any]:
    if isinstance(answer, Mapping):
        return answer
    if not hasattr(answer, "fit"):
        raise UserError(f"the method returned a {type(answer).__name__}, not a dict or a fitted estimator")
    model = getattr(answer, "best_estimator_", answer)  # A scikit-learn search shows none of its winner's parts.
    return parts_of_model(model, inputs) | {"extras": {name: _attribute(answer, name) for name in record}}


def _attribute(model: Any, name: str) -> Any:
    """`s0` is `model.s0_`, and `prior_scale[5]` is the fifth of `model.prior_scale_`."""
    attribute, _, position = name.removesuffix("]").partition("[")
    value = getattr(model, f"{attribute}_")
    return value[int(position) - 1] if position else value


def _widen(fit: Fit, prepared: Prepared, p: int) -> Fit:
    """Put a fit back on the replicate's columns. Those that the preparation dropped count as not selected."""
    parts: dict[str, Any] = {}
    for name in ("coef", "selected", "inclusion"):
        if (values := getattr(fit, name)) is not None:
            parts[name] = np.zeros(p, dtype=values.dtype)
            parts[name][prepared.columns] = values
    return replace(fit, **parts)
