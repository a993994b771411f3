"""scikit-learn's own checks. They make a numeric y, which a thin subclass reads as times."""

from contextlib import suppress
from unittest import SkipTest

import numpy as np
import pytest
from sklearn.utils.estimator_checks import estimator_checks_generator
from sksurv.util import Surv

import sparsehazard as sh
from sparsehazard.estimators.base import SurvivalModel

PUBLIC = [getattr(sh, name) for name in sh.__all__]
ESTIMATORS = [value for value in PUBLIC if isinstance(value, type) and issubclass(value, SurvivalModel)]


def as_outcome(y):
    if y is None:
        return None
    time = np.ravel(np.asarray(y, dtype=float))
    return Surv.from_arrays(np.ones(time.size, dtype=bool), np.abs(time) + 1)


class NumericOutcome:
    def fit(self, X, y):
        return super().fit(X, as_outcome(y))

    def score(self, X, y):
        return super().score(X, as_outcome(y))


def restore(estimator, state):
    model = wrap(estimator)()
    vars(model).update(state)
    return model


def wrap(estimator):
    members = {"__reduce__": lambda self: (restore, (estimator, vars(self)))}
    return type(estimator.__name__, (NumericOutcome, estimator), members)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning", "ignore:Casting complex")
@pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda estimator: estimator.__name__)
def test_passes_the_checks(estimator):
    checks = list(estimator_checks_generator(wrap(estimator)()))
    assert len(checks) > 30
    for model, check in checks:
        with suppress(SkipTest):  # for want of an optional package
            check(model)
