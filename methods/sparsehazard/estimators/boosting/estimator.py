"""The estimator: a path of boosting steps, and its cross-validation."""

from dataclasses import dataclass

import numpy as np

from sparsehazard.estimators.boosting.steps import Booster
from sparsehazard.estimators.penalized import TunedCox
from sparsehazard.inputs.checks import check_number
from sparsehazard.inputs.groups import make_layout
from sparsehazard.inputs.target import Data
from sparsehazard.kernels.arrays import Floats
from sparsehazard.likelihood.cox import CoxLikelihood
from sparsehazard.solver.design import Design
from sparsehazard.tuning.path import Path

_PENALTY_PER_EVENT, _USUAL_STEPS = 9, 100  # R's defaults
_PATIENCE = 50
_MOST_STEPS = 10_000


@dataclass(repr=False, eq=False, kw_only=True)
class CoxBoost(TunedCox):
    """Componentwise likelihood-based boosting, as R's CoxBoost computes it by default.

    With U a column's score and I its information, a step adds `U / (I + penalty)` to the coefficient of the column with
    the largest `U^2 / (I + penalty)`. The `unpenalized` columns take one Newton step at the start, and another before
    each step from the second. Columns are standardised with divisor n - 1 unless `standardize` is false.

    It also has the parameters and attributes of `TunedCox`.

    Parameters
    ----------
    penalty : float
        The same in every fold. By default it is 9 times the events, so that a step goes about a tenth of the way.
    n_steps : int
        The steps to take, among which CVPL chooses. By default there are 100, and more while the best is among the last
        50.
    tol : float
        Without `n_steps`, the path ends when no fold's step moves a coefficient by this much.
    max_iter : int
        Without `n_steps`, the most steps. `converged_` is false if CVPL still rose there.

    Attributes
    ----------
    step_ : int
        The number of steps chosen, which is also its place in the paths.
    n_iter_ : int
        The number of steps taken.
    """

    penalty: float | None = None
    n_steps: int | None = None
    tol: float = 1e-4

    def _penalties(self, likelihood: CoxLikelihood) -> Floats:
        """Each fold's, on the scale of its columns in the design, whose variances have the divisor n."""
        sets = likelihood.sets
        penalty = _PENALTY_PER_EVENT * sets.event_weight[0].sum() if self.penalty is None else self.penalty
        check_number("penalty", penalty, 1e-12, 1e30)
        n = np.maximum(sets.weight.sum(axis=1), np.count_nonzero(sets.weight, axis=1))
        return penalty * (n / np.maximum(n - 1, 1) if self.standardize else np.ones(n.size))

    def _fit(self, data: Data) -> None:
        if self.n_steps is not None:
            check_number("n_steps", self.n_steps, 0, _MOST_STEPS, whole=True)
        likelihood = self._likelihood(data)
        eligible = self._eligible(data, likelihood)
        # No tolerance, since a column that wins by a rounding error would change all later steps.
        design = Design(data.X, likelihood, make_layout(data), standardize=self.standardize, tol=0, eligible=eligible)
        booster = Booster(likelihood, design, data.unpenalized, self._penalties(likelihood))
        path = Path(likelihood, data.X.shape[1], self.criterion)

        booster.adjust()
        _record(path, booster)
        most = min(self.max_iter, _MOST_STEPS) if self.n_steps is None else self.n_steps
        for step in range(1, most + 1):
            if step > 1:
                booster.adjust()
            booster.boost()
            _record(path, booster)
            if self.n_steps is None and self._is_long_enough(path, booster):
                break
        else:
            if self.n_steps is None and path.choose() == most:
                path.solved[-1] = False

        self._keep_path(path, design.mean)
        self.step_, self.n_iter_ = path.choose(), len(path.values) - 1
        self._set(self._model_at(self.step_, path, data))

    def _is_long_enough(self, path: Path, booster: Booster) -> bool:
        if np.abs(booster.folds.moved).max() * booster.design.columns.unit < self.tol:
            return True
        taken = len(path.values) - 1
        return taken >= _USUAL_STEPS and (not path.tuned or taken >= path.choose() + _PATIENCE)


def _record(path: Path, booster: Booster) -> None:
    likelihood, folds, step = booster.likelihood, booster.folds, len(path.values)
    held_out = likelihood.values(folds.eta[1:]) - folds.pl[1:]
    path.insert(step, step, folds.coef[0] * booster.design.columns.scale[0], folds.eta, held_out)
