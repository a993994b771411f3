"""The method best-subset: abess's search, kept right with ties, covariates and screens."""

import importlib.util
from itertools import combinations

import numpy as np
import pytest
from sksurv.util import Surv

from cox_cases import simulated
from hazardbench.errors import UserError
from hazardbench.learners import resolve
from hazardbench.learners.best_subset import best_subset
from hazardbench.study import MethodSpec
from sparsehazard import CoxPH

SPEC = MethodSpec(name="m", use="best-subset")


def chosen(*data, **options):
    return np.flatnonzero(best_subset(*data, **options)["coef"]).tolist()


def test_it_finds_the_subset_that_a_full_search_finds():
    X, y = simulated(0, n=150, p=6, effects=(1.0, -0.5, 0.3, 0.15))
    subsets = [list(one) for size in range(1, 7) for one in combinations(range(6), size)]
    deviances = np.array([-2 * CoxPH().fit(X[:, one], y).log_likelihood_ for one in subsets])
    sizes, found = np.array([len(one) for one in subsets]), []
    for p in (6, 10**6):
        found.append(chosen(X, y, n_candidates=p))
        assert found[-1] == subsets[np.argmin(deviances + sizes * (np.log(150) + 2 * np.log(p)))]
    assert found[0] != found[1]


def test_the_order_of_tied_rows_is_no_effect():
    X, y = simulated(1, n=400, p=30)
    y = Surv.from_arrays(y["event"], np.where(y["time"] < 1, 1.0, 2.0))
    rows = np.lexsort((X[:, 9], y["time"]))
    coef = best_subset(X[rows], y[rows])["coef"]
    assert np.flatnonzero(coef).tolist() == [0, 1, 2]
    np.testing.assert_allclose(coef[:3], CoxPH().fit(X[:, :3], y).coef_)


def test_covariates_stay_and_constants_do_not():
    X, y = simulated(2, n=200, p=10)
    X[:, 4] = 7.0
    assert chosen(X, y, unpenalized=np.array([4, 8])) == [0, 1, 2, 8]
    assert chosen(X, y, unpenalized=np.array([8]), max_size=1) == [0, 8]
    assert chosen(X[:, :3], y) == [0, 1, 2]
    assert chosen(X[:, :1], y) == [0]
    assert chosen(X[:, [4]], y) == []


@pytest.mark.parametrize("demand", ["strata", "entry", "offset", "sample_weight"])
def test_what_abess_cannot_heed_is_refused(demand, tmp_path):
    with pytest.raises(UserError, match=demand):
        resolve(SPEC, tmp_path, [demand])


def test_a_missing_extra_is_named(monkeypatch, tmp_path):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(UserError, match=r"hazardbench\[abess\]"):
        resolve(SPEC, tmp_path)
