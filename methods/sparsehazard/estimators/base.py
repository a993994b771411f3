"""What every estimator shares: reading its input, and predicting from log hazard ratios and a baseline."""

import copy
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from sparsehazard.errors import require
from sparsehazard.inputs.checks import check_features, check_number
from sparsehazard.inputs.columns import find_columns, fitted_names
from sparsehazard.inputs.target import Data, check_target, check_training_target
from sparsehazard.kernels.arrays import Floats, Mask, Matrix, dense_columns
from sparsehazard.likelihood.baseline import Baseline, survival_curves
from sparsehazard.likelihood.concordance import estimate_concordance
from sparsehazard.likelihood.robust import with_effective_weights


def centred_risk(X: Matrix, mean: Floats, coef: Floats) -> Floats:
    """(X - mean) @ coef, reading only the columns in use, a block at a time."""
    used = np.flatnonzero(coef)
    risk = np.zeros(X.shape[0])
    step = max(1, 2**20 // X.shape[0])
    for start in range(0, used.size, step):
        columns = used[start : start + step]
        risk += (dense_columns(X, columns) - mean[columns]) @ coef[columns]
    return risk


class SurvivalModel(BaseEstimator):
    """What every estimator has: a proportional hazards model that is linear in X.

    Attributes
    ----------
    coef_ : array
        Log hazard ratios on the scale of X, one per column. A constant column gets 0.
    selected_ : array of bool
        Marks the chosen columns. It never marks an unpenalised one, and may mark none.
    converged_ : bool
        If it is false, a `ConvergenceWarning` was raised too.
    mean_ : array
        The columns' means in the training rows.
    baseline_ : Baseline
        The cumulative hazard of a row at those means, in each stratum.
    unique_times_ : array
        The distinct training times.
    """

    coef_: Floats
    selected_: Mask
    mean_: Floats
    baseline_: Baseline
    converged_: bool

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: ArrayLike | None = None,
        *,
        strata: ArrayLike | None = None,
        entry: ArrayLike | None = None,
        offset: ArrayLike | None = None,
    ) -> Self:
        """Fit the model, and return it.

        Parameters
        ----------
        X : array, sparse matrix or data frame
            Rows by columns, of any numeric type. After fitting a frame, columns are matched by name.
        y : structured array, data frame or Target
            `Surv.from_arrays(event, time)`, a frame of those two columns, or a `Target`, which holds the arguments
            below too. Times are at least 0, and above 0 for the Weibull models.
        sample_weight : array
            Counts: a row of weight 3 stands for three rows, and one of weight 0 is left out. Sampling weights go into a
            `Target` with `sampled=True`.
        strata : array
            One label per row. Each stratum has its own baseline, so `predict_survival` then needs `strata` too.
        entry : array
            A row is at risk only after this time (left truncation).
        offset : array
            Added to the log hazard, with coefficient 1.
        """
        X = check_features(self, X, reset=True)
        require(y is not None, f"{type(self).__name__} requires y to be passed, but the target y is None")
        target = check_training_target(X.shape[0], y, sample_weight, strata, entry, offset)
        names = fitted_names(self)
        unpenalized = find_columns("unpenalized", getattr(self, "unpenalized", None), X.shape[1], names)
        self.unique_times_ = np.unique(target.time)
        n_screened_out = self._count_screened_out(X.shape[1] - unpenalized.size)
        self._fit(Data(X, with_effective_weights(target), names, unpenalized, n_screened_out))
        return self

    def _count_screened_out(self, n_penalized: int) -> int:
        """A model that counts columns has the parameter `n_candidates`: the penalised columns that a screen saw."""
        n_candidates = getattr(self, "n_candidates", None)
        if n_candidates is None:
            return 0
        check_number("n_candidates", n_candidates, 1, 1e12, whole=True)
        return max(int(n_candidates) - n_penalized, 0)

    def _fit(self, data: Data) -> None:
        """Set `coef_`, `selected_`, `mean_`, `baseline_` and `converged_`."""
        raise NotImplementedError

    def _copy_with(self, attributes: Mapping[str, Any]) -> Self:
        """Another choice from the same fit, as a model of its own."""
        return copy.copy(self)._set(attributes)

    def _set(self, attributes: Mapping[str, Any]) -> Self:
        for name, value in attributes.items():
            setattr(self, name, value)
        return self

    def predict(self, X: Any) -> Floats:
        """Risk, (x - training mean) @ coef_: higher means earlier. A frame's columns are matched by name."""
        check_is_fitted(self, "coef_")
        return centred_risk(check_features(self, X, reset=False), self.mean_, self.coef_)

    def score(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> float:
        """Harrell's C of `predict`, which holds no offset.

        A pair of rows counts as the product of their weights. A `Target` brings its strata and entry times.
        """
        risk = self.predict(X)
        require(len(y) == risk.size, f"X has {risk.size} rows and y has {len(y)}")
        return estimate_concordance(check_target(y, sample_weight), risk).value

    def predict_survival(
        self, X: Any, times: ArrayLike, *, strata: ArrayLike | None = None, offset: ArrayLike | None = None
    ) -> Floats:
        """The probability of outliving each time, as rows by times."""
        risk = self.predict(X)
        return survival_curves(self.baseline_, risk, times, strata, offset)

    def predict_survival_function(
        self, X: Any, return_array: bool = False, *, strata: ArrayLike | None = None, offset: ArrayLike | None = None
    ) -> NDArray[Any]:
        """One scikit-survival StepFunction a row, or with `return_array` their values at `unique_times_`."""
        from sksurv.functions import StepFunction

        check_is_fitted(self, "coef_")
        times = self.unique_times_
        if return_array:
            return self.predict_survival(X, times, strata=strata, offset=offset)
        times = np.union1d(0.0, times)  # a StepFunction repeats its first value before its first time
        curves = self.predict_survival(X, times, strata=strata, offset=offset)
        return np.array([StepFunction(times, curve) for curve in curves])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.target_tags.required = True
        return tags
