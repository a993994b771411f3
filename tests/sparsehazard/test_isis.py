"""Iterative sure independence screening finds what a marginal screen cannot."""

import numpy as np
import pytest
from sksurv.util import Surv

from cox_cases import simulated
from sparsehazard import CoxISIS, CoxPH, InputError


def test_a_later_round_finds_an_effect_without_a_marginal_one():
    rng = np.random.default_rng(0)
    common = rng.normal(size=300)
    X = (rng.normal(size=(300, 200)) + common[:, None]) / np.sqrt(2)
    X[:, 3] = common
    time = rng.exponential(np.exp(-X[:, :4] @ [1, 1, 1, -3 / np.sqrt(2)]))
    y = Surv.from_arrays(time < 2, np.minimum(time, 2))
    assert not CoxISIS(max_iter=1).fit(X, y).screened_[3]
    model = CoxISIS().fit(X, y)
    assert model.selected_[:4].all()
    assert model.screened_.sum() == model.size_ == 13


def test_the_extended_criterion_allows_for_the_search():
    X, y = simulated(1, n=200, p=300)
    assert CoxISIS().fit(X, y).selected_.sum() > 3
    assert np.flatnonzero(CoxISIS(tau=1).fit(X, y).selected_).tolist() == [0, 1, 2]


def test_large_effects_are_those_of_the_cox_model_with_every_option():
    X, y = simulated(2, n=300, p=20, effects=(1.5, -1.5), tied=True)
    rng = np.random.default_rng(2)
    per_row = {"sample_weight": rng.integers(1, 3, 300), "strata": rng.integers(2, size=300)}
    per_row |= {"entry": y["time"] * rng.uniform(0, 0.3, 300), "offset": rng.normal(size=300) / 5}
    model = CoxISIS(unpenalized=[5], tau=2).fit(X, y, **per_row)
    assert np.flatnonzero(model.selected_).tolist() == [0, 1]
    np.testing.assert_allclose(model.coef_[[0, 1, 5]], CoxPH().fit(X[:, [0, 1, 5]], y, **per_row).coef_, atol=1e-3)


def test_constant_columns_give_the_empty_model():
    assert not CoxISIS().fit(np.ones((100, 3)), simulated(3)[1]).coef_.any()


@pytest.mark.parametrize(("name", "value"), [("size", 0), ("size", 2.5), ("tau", -1), ("max_iter", 0)])
def test_a_bad_parameter_is_named(name, value):
    with pytest.raises(InputError, match=name):
        CoxISIS(**{name: value}).fit(*simulated(4))
