"""A path that stops early chooses what the whole path chooses, also where CVPL falls before it rises."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone
from sksurv.util import Surv

from cox_cases import simulated
from sparsehazard import CoxLasso, CoxMCP, GroupCox
from sparsehazard.tuning import path, unfitted


def with_contrast(seed, n, p, correlation, size, n_others=1):
    """The first column follows the sum of the next ones, and only their difference has an effect."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p))
    others = X[:, 1 : 1 + n_others].sum(axis=1) / np.sqrt(n_others)
    X[:, 0] = correlation * others + np.sqrt(1 - correlation**2) * X[:, 0]
    time = rng.exponential(np.exp(-size * (X[:, 0] - others)))
    return X, Surv.from_arrays(time < 1.5, np.minimum(time, 1.5))


def assert_finds_the_late_peak(model, X, y):
    whole = clone(model).set_params(early_stop=False).fit(X, y)
    before = whole.cvpl_path_[: whole.cvpl_path_.argmax()]
    assert np.max(np.maximum.accumulate(before) - before) > 5  # else any rule would pass
    assert clone(model).fit(X, y).cvpl_ == pytest.approx(whole.cvpl_, abs=1e-6)


@pytest.mark.parametrize(
    "model",
    [CoxLasso(), CoxLasso(criterion="pooled"), CoxMCP(), GroupCox(np.arange(60) % 20)],
    ids=lambda model: type(model).__name__,
)
def test_a_contrast_of_two_columns(model):
    assert_finds_the_late_peak(model, *with_contrast(0, n=600, p=60, correlation=0.995, size=6))


def test_a_contrast_that_no_pair_shows():
    assert_finds_the_late_peak(CoxLasso(), *with_contrast(0, n=600, p=60, correlation=0.998, size=12, n_others=3))


@pytest.mark.parametrize("matrix", [np.asarray, sparse.csc_array])
def test_a_contrast_among_too_many_columns_to_test_all(matrix, monkeypatch):
    monkeypatch.setattr(unfitted, "_MOST_TESTED", 150)
    X, y = with_contrast(0, n=800, p=200, correlation=0.995, size=10)
    assert_finds_the_late_peak(CoxLasso(cv=5), matrix(X), y)


def test_copies_of_columns_do_not_prolong_the_path(monkeypatch):
    X, y = simulated(0, n=200, p=200)
    steps = CoxLasso().fit(np.c_[X, X], y).lambdas_.size
    monkeypatch.setattr(path, "unfitted_gain", lambda solver: 0.0)
    assert CoxLasso().fit(np.c_[X, X], y).lambdas_.size == steps
