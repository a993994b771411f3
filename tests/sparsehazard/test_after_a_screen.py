"""Estimators that count columns, after a screen that saw the outcome."""

import numpy as np
import pytest
from sklearn.base import clone

from cox_cases import simulated
from sparsehazard import CoxBMA, InputError, StabilitySelection, SurvEMVS, UnivariateCox
from sparsehazard.preprocessing import CoxScreen

P = 2000
SELECTORS = [CoxBMA(fdr=0.05), UnivariateCox(), StabilitySelection(n_splits=10), SurvEMVS(tau=1)]
every_selector = pytest.mark.parametrize("model", SELECTORS, ids=lambda model: type(model).__name__)


def screened(model, X, y, screen, **parameters):
    """The columns kept, and the model of them."""
    kept = np.flatnonzero(screen.fit(X, y).support_)
    return kept, clone(model).set_params(**parameters).fit(X[:, kept], y)


@every_selector
@pytest.mark.parametrize("screen", [CoxScreen(0.01), CoxScreen(top=40)], ids=["threshold", "top"])
def test_screened_noise_is_not_selected(model, screen):
    counted = 0
    for seed in range(4):
        X, y = simulated(seed, n=200, p=P, effects=(0,))
        counted += screened(model, X, y, screen, n_candidates=P)[1].selected_.sum()
    assert counted <= 2


@every_selector
def test_a_screen_keeps_the_selection(model):
    X, y = simulated(0, n=300, p=P, effects=(0.7, -0.7, 0.6))
    kept, fitted = screened(model, X, y, CoxScreen(), n_candidates=P)
    assert kept[fitted.selected_].tolist() == np.flatnonzero(clone(model).fit(X, y).selected_).tolist()
    assert fitted.selected_[:3].all()


def test_probabilities_are_those_of_all_columns():
    X, y = simulated(1, n=300, p=P, effects=(0.6, -0.35, 0.3, 0.3))
    kept, fitted = screened(CoxBMA(), X, y, CoxScreen(top=100), n_candidates=P)
    whole = CoxBMA().fit(X, y).inclusion_probability_[kept]
    assert np.any((whole > 0.1) & (whole < 0.9))
    np.testing.assert_allclose(fitted.inclusion_probability_, whole, atol=0.08)


def test_what_a_screen_leaves_of_a_group_is_not_taken_for_all_of_it():
    for seed in range(4):
        X, y = simulated(seed, n=200, p=P, effects=(0,))
        kept = np.flatnonzero(CoxScreen(0.01).fit(X, y).support_)
        model = CoxBMA(kept // 200, n_candidates=P).fit(X[:, kept], y)
        assert model.inclusion_probability_.sum() < 1


def test_q_values_count_the_penalised_columns_that_the_screen_saw():
    X, y = simulated(2, n=300, p=P, effects=(0.5, 0.5, -0.5, 0.4))
    model, screen = UnivariateCox(unpenalized=[0]), CoxScreen(unpenalized=[0])
    kept, fitted = screened(model, X, y, screen, n_candidates=P - 1)
    whole = model.fit(X, y)
    assert whole.selected_.sum() >= 2
    np.testing.assert_allclose(fitted.q_value_[fitted.selected_], whole.q_value_[whole.selected_], rtol=1e-6)
    assert np.all(fitted.q_value_ >= whole.q_value_[kept] * (1 - 1e-6))


def test_a_half_counts_only_the_columns_that_pass_on_it():
    X, y = simulated(3, n=300, p=20)
    model = StabilitySelection(n_splits=5, n_candidates=P)
    rows = model.training_rows(y)
    assert rows[0].all()
    assert np.all(rows[1::2] != rows[2::2])
    eligible = np.ones((11, 20), dtype=bool)
    eligible[1:7, 0] = False
    model.set_params(eligible=eligible).fit(X, y)
    assert model.n_entries_ == 20
    np.testing.assert_allclose(model.selection_frequency_[:2], [0.4, 1])


@every_selector
def test_a_bad_count_is_named(model):
    with pytest.raises(InputError, match="n_candidates"):
        clone(model).set_params(n_candidates=0.5).fit(*simulated(0))
