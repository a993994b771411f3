"""CoxBoost against R's frozen outputs and a slow twin, and where its path ends."""

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning

from cox_cases import frozen, reference_data, simulated, slow_likelihood
from sparsehazard import CoxBoost, CoxPH, InputError


@pytest.mark.parametrize(
    ("case", "times", "options"),
    [
        ("untied", "untied", {}),
        ("tied", "tied", {}),
        ("mandatory", "tied", {"unpenalized": [0, 4]}),
        ("raw", "untied", {"standardize": False}),
    ],
)
def test_the_path_and_its_cross_validation_are_those_of_r(case, times, options):
    X, y, folds = reference_data(times)
    model, expected = CoxBoost(n_steps=40, cv=folds, **options).fit(X, y), frozen("coxboost")
    np.testing.assert_allclose(model.coef_path_.T[expected["steps"]], expected[case]["coef"], atol=1e-9)
    np.testing.assert_allclose(model.cvpl_path_, expected[case]["cvpl"], atol=1e-7)
    assert model.step_ == expected[case]["step"]


def test_strata_entry_times_offsets_and_weights_against_a_slow_twin():
    X, y = simulated(0, n=60, p=5, tied=True)
    rng = np.random.default_rng(0)
    weight, offset = rng.integers(1, 4, 60), rng.normal(size=60) / 3
    sets = {"strata": rng.integers(2, size=60), "entry": y["time"] * rng.uniform(0, 0.5, 60)}
    Z = X / np.sqrt(np.cov(X.T, fweights=weight).diagonal())

    def score(eta):
        return Z.T @ slow_likelihood(y, eta, weight=weight, **sets)[1]

    coef = np.zeros(5)
    for _ in range(8):
        eta = offset + Z @ coef
        information = np.array([(score(eta - 1e-5 * z) - score(eta + 1e-5 * z))[j] / 2e-5 for j, z in enumerate(Z.T)])
        steps = score(eta) / (information + 20)
        best = np.argmax(steps * score(eta))
        coef[best] += steps[best]
    model = CoxBoost(n_steps=8, penalty=20, cv=None).fit(X, y, weight, offset=offset, **sets)
    np.testing.assert_allclose(X @ model.coef_, Z @ coef, atol=1e-6)


def test_many_steps_reach_the_cox_model():
    X, y = simulated(1, p=4)
    model = CoxBoost(n_steps=300, penalty=50, cv=None, unpenalized=[3]).fit(X, y)
    np.testing.assert_allclose(model.coef_, CoxPH().fit(X, y).coef_, atol=1e-6)
    assert model.selected_.tolist() == [True, True, True, False]


def test_the_path_goes_on_until_cvpl_has_passed_its_peak():
    X, y = simulated(2, n=150, p=30, effects=[1.0] * 8)
    model = CoxBoost(cv=3).fit(X, y)
    assert model.n_iter_ == model.step_ + 50 > 150
    with pytest.warns(ConvergenceWarning, match="max_iter=100"):
        assert not CoxBoost(cv=3, max_iter=100).fit(X, y).converged_


def test_each_fit_keeps_to_its_eligible_columns():
    X, y = simulated(3, p=6)
    eligible = np.ones((4, 6), dtype=bool)
    eligible[:, 0] = False
    screened, dropped = CoxBoost(cv=3, eligible=eligible).fit(X, y), CoxBoost(cv=3).fit(X[:, 1:], y)
    np.testing.assert_allclose(screened.cvpl_path_, dropped.cvpl_path_)


@pytest.mark.parametrize(("name", "value"), [("penalty", 0), ("n_steps", -1), ("n_steps", 1e9), ("n_steps", 2.5)])
def test_a_bad_parameter_is_named(name, value):
    with pytest.raises(InputError, match=name):
        CoxBoost(**{name: value}).fit(*simulated(4))
