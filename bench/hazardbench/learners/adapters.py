"""One form for every method, be it an estimator, a function or a program."""

import copy
import inspect
import random
import warnings
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import PredefinedSplit

from hazardbench.cohort.steps import parse_steps
from hazardbench.errors import UserError, unknown
from hazardbench.learners.answers import Fitted, read_answer
from hazardbench.learners.task import Task
from hazardbench.plugins import Scope
from hazardbench.records import Dataset, Masks, Split
from sparsehazard.estimators.base import SurvivalModel
from sparsehazard.tuning.folds import training_masks

Row = Callable[[Any], Any] | None
"""Takes a fitted estimator to the fitted estimator of one row. None leaves it as it is."""

_OPTIONS = {"sample_weight": "weights", "strata": "strata", "entry": "entry times", "offset": "an offset"}
_REPEATED_SCREEN = "eligible"
_FOR_ALL = ("cv", "folds", "groups", "blocks", "unpenalized", "random_state", "eligible", "n_candidates")
_FOR_FUNCTIONS = ("X", "y", "time", "event", "target", "X_test", "times", "truth", "support", "weight", *_OPTIONS)
_shown: set[tuple[str, int]] = set()


def demands(data: Dataset) -> frozenset[str]:
    """What a method must take if it is to heed all of a data set."""
    repeats = any(step.is_repeated for step in parse_steps(data.prepare or ()))
    trained_on = data.target if data.external is None else data.target[~data.external]
    return frozenset([*trained_on.options, *[_REPEATED_SCREEN] * repeats])


@dataclass(frozen=True)
class Learner:
    """A function. It is given those of the arguments on offer that it names, and `params`, which win over them."""

    function: Callable[..., Any]
    params: Mapping[str, Any] = field(default_factory=dict)
    rows: Mapping[str, Row] = field(default_factory=lambda: {"": None})
    record: Sequence[str] = ()
    scope: Scope | None = None
    """That of a user's code."""
    trusted: bool = False
    """Whether it changes no argument, and so needs no copies."""
    positive_times: bool = False
    """Whether rows with a time of 0 must be kept from it."""

    on_offer = (*_FOR_ALL, *_FOR_FUNCTIONS)

    @cached_property
    def arguments(self) -> Mapping[str, inspect.Parameter]:
        return inspect.signature(self.function).parameters

    @property
    def takes(self) -> Collection[str]:
        """Those of a target's `options` that it heeds."""
        if "target" in self.arguments:
            return _OPTIONS
        return {"sample_weight" if name == "weight" else name for name in self.arguments}

    @property
    def holds_shrunk(self) -> bool:
        """Whether the covariates that need shrinking reach it as an offset. A user's function gets their columns."""
        return self.trusted and "target" in self.arguments

    def check(self, demanded: Collection[str] = ()) -> None:
        """Refuse a misspelt parameter, and data that it would get less of than there is."""
        named = {name: one for name, one in self.arguments.items() if one.kind < one.VAR_KEYWORD}
        if len(named) == len(self.arguments):
            for name in self.params.keys() - named:
                raise UserError(f"params: {unknown('parameter', name, named)}")
        for name, one in named.items():
            is_needed = one.default is one.empty and one.kind is not one.VAR_POSITIONAL
            if is_needed and name not in (*self.on_offer, *self.params):
                raise UserError(f"its argument {name!r} is neither in params nor one of {', '.join(self.on_offer)}")
        for name in sorted(set(demanded).intersection(_OPTIONS).difference(self.takes)):
            raise UserError(f"the data have {_OPTIONS[name]}, but it has no argument {name!r} to take that")
        tunes = any(name in named and self.params.get(name) is not False for name in ("cv", "folds"))
        if tunes and _REPEATED_SCREEN in demanded and _REPEATED_SCREEN not in named:
            raise UserError(
                "it tunes on folds, but has no argument 'eligible' to repeat the screen in them, and so would "
                "overfit. Give it one, or add once=true to the step screen for one screen for all methods"
            )

    def tuning_rows(self, data: Dataset, split: Split) -> Masks:
        """The training rows of each fit that it makes, all of them first."""
        return training_masks(split.folds if split.folds.any() else None, data.target[split.train])

    def fit(self, task: Task) -> dict[str, Fitted]:
        """Each row's fit, by the row's suffix."""
        if _REPEATED_SCREEN not in self.arguments:
            task = task.screened_once()
        if self.holds_shrunk:
            task = task.holding_shrunk()
        random.seed(task.split.seed)
        np.random.seed(task.split.seed)
        with self.scope or nullcontext(), warnings.catch_warnings(record=True) as raised, np.errstate():
            rows = read_answer(self._answer(self._usable(task)), task, self.record)
        for warning in raised:
            if (warning.filename, warning.lineno) not in _shown:  # once for each worker, not for each fit
                _shown.add((warning.filename, warning.lineno))
                warnings.showwarning(warning.message, warning.category, warning.filename, warning.lineno)
        doubts = [str(one.message) for one in raised if issubclass(one.category, ConvergenceWarning)]
        return {suffix: fitted.doubted(doubts) for suffix, fitted in rows.items()}

    def _usable(self, task: Task) -> Task:
        if not self.positive_times or (rows := task.target.time > 0).all():
            return task
        return replace(task, X=task.X[rows], target=task.target[rows], folds=task.folds[rows])

    def _answer(self, task: Task) -> Any:
        target = task.target
        rows = {"X": task.X, "y": target.y, "time": target.time, "event": target.event, "target": target}
        options = target.options | {"weight": target.options.get("sample_weight")}
        others = {"X_test": task.X_test, "times": task.times, "truth": task.truth, "support": task.support}
        return self._call(_for_all(task) | rows | options | others)

    def _call(self, offered: Mapping[str, Any]) -> Any:
        """TOML has no None, so `groups = false` stands for it. An argument that has no value keeps its default."""
        wanted = {name: value for name, value in offered.items() if value is not None and name in self.arguments}
        given = {name: None if value is False and name in _FOR_ALL else value for name, value in self.params.items()}
        return self.function(**self._own(wanted) | copy.deepcopy(given))

    def _own(self, values: Any) -> Any:
        return values if self.trusted else copy.deepcopy(values)


class EstimatorLearner(Learner):
    """A class with `fit(X, y)`."""

    on_offer = _FOR_ALL  # type: ignore[assignment]

    @property
    def takes(self) -> Collection[str]:
        return inspect.signature(self.function.fit).parameters  # type: ignore[attr-defined]

    @property
    def holds_shrunk(self) -> bool:
        return self.function.fit is SurvivalModel.fit  # type: ignore[attr-defined]

    def tuning_rows(self, data: Dataset, split: Split) -> Masks:
        if not hasattr(self.function, "training_rows"):
            return super().tuning_rows(data, split)
        with self.scope or nullcontext():
            model = self._call({"cv": PredefinedSplit(split.folds), "random_state": split.seed})
            return model.training_rows(data.target[split.train])

    def _answer(self, task: Task) -> Any:
        model = self._call(_for_all(task))
        X, target = self._own((task.X, task.target))
        if type(model).fit is SurvivalModel.fit:  # It reads the patients and the kind of weights too.
            model.fit(X, target)
        else:
            model.fit(X, target.y, **target.options)
        return {suffix: row(model) if row else model for suffix, row in self.rows.items()}


def _for_all(task: Task) -> dict[str, Any]:
    return {
        "cv": PredefinedSplit(task.folds),
        "folds": task.folds,
        "groups": task.groups,
        "blocks": task.blocks,
        "unpenalized": task.unpenalized if task.unpenalized.size else None,
        "random_state": task.split.seed,
        "eligible": task.eligible,
        "n_candidates": task.preparation.n_candidates,
    }


def adapt(method: Any, params: Mapping[str, Any] | None = None, **fields: Any) -> Learner:
    """A learner from a function, an estimator's class, or an estimator, whose own settings then are its params."""
    if hasattr(method, "get_params") and not isinstance(method, type):
        defaults, settings = inspect.signature(type(method)).parameters, method.get_params(deep=False)
        own = {k: v for k, v in settings.items() if k not in defaults or repr(v) != repr(defaults[k].default)}
        method, params = type(method), own | dict(params or {})
    if not callable(method):
        raise UserError(f"{method!r:.60} is neither an estimator nor a function")
    return (EstimatorLearner if isinstance(method, type) else Learner)(method, params or {}, **fields)
