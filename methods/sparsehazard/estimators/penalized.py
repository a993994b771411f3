"""What the penalised Cox estimators share: a lambda path, its cross-validation, and the choice of one model."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from sparsehazard.estimators.base import SurvivalModel, centred_risk
from sparsehazard.inputs.checks import check_choice, check_number, check_vector
from sparsehazard.inputs.groups import Layout
from sparsehazard.inputs.target import Data, Target, check_target
from sparsehazard.kernels.arrays import Floats, Mask
from sparsehazard.likelihood.baseline import estimate_baseline
from sparsehazard.likelihood.cox import CoxLikelihood
from sparsehazard.solver.design import Design
from sparsehazard.solver.driver import Solver
from sparsehazard.solver.penalties import Form, Weights
from sparsehazard.tuning.folds import check_eligible, training_masks
from sparsehazard.tuning.path import CRITERIA, Path, follow_path

RULES = ("min", "1se")
MOST_LAMBDAS = 10_000


@dataclass(repr=False, eq=False, kw_only=True)
class TunedCox(SurvivalModel):
    """A Cox model chosen from a path by cross-validated partial likelihood (CVPL).

    Parameters
    ----------
    cv : int, splitter, list or None
        A number of folds, a scikit-learn splitter, (train, test) pairs, one fold id per row, or None to fit the path
        untuned and keep its last model. A split is scored on all the rows that it does not train on. A splitter sees
        only the events, so give a grouped one as `list(GroupKFold().split(X, groups=patient))`.
    criterion : {"cvpl", "pooled"}
        "cvpl" sums what each fold's held-out rows add to the log partial likelihood. "pooled" takes one such likelihood
        of all rows, each predicted by the fold that held it out. It then stands for CVPL in all that follows.
    repeats : int
        CVPL is averaged over so many draws of the folds. The first has those of `cv`.
    stratify : bool
        Whether drawn folds share the events evenly.
    random_state : int
        The seed of drawn folds.
    ties : {"efron", "breslow"}
        The rule for tied event times.
    standardize : bool
        Whether the penalty applies to standardised columns. `coef_` is on the scale of X either way.
    unpenalized : list of int or str
        Columns that are in every model, such as age and stage, by position or name.
    eligible : array of bool
        After a screen that saw the outcome, one mask of columns for each mask of `training_rows`: those that pass the
        screen on these rows alone. Without it, CVPL would reward the screen's own overfitting.
    tol : float
        A solve stops when no optimality condition is violated by more than this share of lambda.
    max_iter : int
        The most sweeps over the columns in one solve.

    Attributes
    ----------
    coef_path_ : array
        Columns by steps of the path.
    cvpl_path_, cvpl_se_path_ : array
        CVPL at each step, and its standard error.
    violation_path_, converged_path_ : array
        At each step, how far the optimality conditions are violated, and whether every fold converged.
    cvpl_, violation_ : float
        Those of the chosen step. `cvpl_` was maximised, so it is optimistic.
    converged_ : bool
        Whether every fold converged up to one step past the best.
    """

    cv: Any = 10
    criterion: str = "cvpl"
    repeats: int = 1
    stratify: bool = True
    random_state: Any = 0
    ties: str = "efron"
    standardize: bool = True
    unpenalized: Any = None
    eligible: Any = None
    tol: float = 1e-3
    max_iter: int = 2000

    def training_rows(self, y: Any, sample_weight: ArrayLike | None = None) -> Mask:
        """The rows that a fit to `y` trains on: a mask of all of them, then one for each fold."""
        return self._training(check_target(y, sample_weight))

    def _training(self, target: Target) -> Mask:
        check_number("repeats", self.repeats, 1, 100, whole=True)
        return training_masks(
            self.cv, target, stratify=self.stratify, random_state=self.random_state, repeats=self.repeats
        )

    def _likelihood(self, data: Data) -> CoxLikelihood:
        check_choice("criterion", self.criterion, CRITERIA)
        check_number("tol", self.tol, 1e-16, 1)
        check_number("max_iter", self.max_iter, 1, whole=True)
        return CoxLikelihood(data.target, self.ties, self._training(data.target))

    def _eligible(self, data: Data, likelihood: CoxLikelihood) -> Mask | None:
        return check_eligible(self.eligible, len(likelihood.weight), data)

    def _design(self, data: Data, likelihood: CoxLikelihood, layout: Layout) -> Design:
        eligible = self._eligible(data, likelihood)
        return Design(data.X, likelihood, layout, standardize=self.standardize, tol=self.tol, eligible=eligible)

    def _keep_path(self, path: Path, mean: Floats) -> None:
        self.mean_ = mean
        self.coef_path_, self.cvpl_path_, self.cvpl_se_path_ = (
            path.coef_matrix(),
            np.array(path.cvpl),
            path.standard_errors(),
        )
        self.violation_path_, self.converged_path_ = np.array(path.violations), np.array(path.solved)
        self.converged_ = path.trusted()
        if not self.converged_:
            message = f"{type(self).__name__} did not converge within max_iter={self.max_iter} in every fold"
            warnings.warn(f"{message}; converged_path_ shows where", ConvergenceWarning, stacklevel=4)

    def _model_at(self, step: int, path: Path, data: Data) -> dict[str, Any]:
        """The attributes of the model at one step of the kept path."""
        coef = self.coef_path_[:, step].copy()
        selected = coef != 0
        selected[data.unpenalized] = False
        return {
            "coef_": coef,
            "selected_": selected,
            "baseline_": estimate_baseline(path.likelihood, centred_risk(data.X, self.mean_, coef)),
            "cvpl_": float(self.cvpl_path_[step]),
            "violation_": path.violations[step],
        }


@dataclass(repr=False, eq=False, kw_only=True)
class PenalizedCox(TunedCox):
    """Minimises `-pl / n + penalty` along a path of lambda. A subclass says what the penalty is.

    It also has the parameters and attributes of `TunedCox`.

    Parameters
    ----------
    lambdas : array
        Values to solve, every one of them. By default they are evenly spaced in their logarithm, from the smallest that
        selects nothing downward, and that path ends where a fold explains 99% of its deviance.
    rule : {"min", "1se"}
        "min" keeps the best CVPL, and "1se" the largest lambda within one standard error of it.
    n_lambdas : int
        The number of values on the default path.
    lambda_min_ratio : float
        Its last value as a share of its first. By default that is 0.01 with fewer rows than columns, and else 0.0001.
        For penalties on groups it is 0.05 and 0.001, and for the adaptive lasso always 0.001.
    early_stop : bool
        Whether the default path ends once CVPL has clearly passed its peak.

    Attributes
    ----------
    lambdas_ : array
        The values solved, largest first.
    lambda_ : float
        The one chosen.
    """

    lambdas: Any = None
    rule: str = "min"
    n_lambdas: int = 100
    lambda_min_ratio: float | None = None
    early_stop: bool = True

    def _penalty(self, data: Data, likelihood: CoxLikelihood) -> tuple[Design, Form, Weights]:
        raise NotImplementedError

    def _default_ratio(self, n: int, p: int) -> float:
        return 0.01 if n < p else 1e-4

    def _grid(self, data: Data) -> Callable[[float], Floats]:
        """The lambdas to solve, given the largest useful one."""
        if self.lambdas is not None:
            given = -np.sort(-check_vector("lambdas", self.lambdas, low=0))
            check_number("the number of lambdas", given.size, 1, MOST_LAMBDAS)
            return lambda _: given
        check_number("n_lambdas", self.n_lambdas, 1, MOST_LAMBDAS, whole=True)
        ratio = self._default_ratio(*data.X.shape) if self.lambda_min_ratio is None else self.lambda_min_ratio
        check_number("lambda_min_ratio", ratio, 1e-12, 1)
        return lambda largest: largest * ratio ** np.linspace(0, 1, self.n_lambdas)

    def _fit(self, data: Data) -> None:
        check_choice("rule", self.rule, RULES)
        grid = self._grid(data)
        likelihood = self._likelihood(data)
        solver = Solver(likelihood, *self._penalty(data, likelihood), self.tol, self.max_iter)
        lambdas, complete = grid(solver.lambda_max), self.lambdas is not None
        path = follow_path(solver, lambdas, complete=complete, early_stop=self.early_stop, criterion=self.criterion)
        self._choose_from(path, solver.design.mean, data)
        self.n_iter_ = int(solver.state.sweeps.sum())

    def _choose_from(self, path: Path, mean: Floats, data: Data) -> None:
        """Keep the path and each rule's model, and become that of `rule`."""
        self._keep_path(path, mean)
        self.lambdas_ = np.array(path.values)
        steps = {rule: path.choose(rule) for rule in RULES}
        self._models = {
            rule: self._model_at(step, path, data) | {"lambda_": path.values[step]} for rule, step in steps.items()
        }
        self._set(self._models[self.rule])

    def with_rule(self, rule: str) -> Self:
        """The model that another rule picks from the same path, without fitting again."""
        check_is_fitted(self, "coef_")
        check_choice("rule", rule, RULES)
        return self._copy_with(self._models[rule] | {"rule": rule})
