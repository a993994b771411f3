"""UnivariateCox and StabilitySelection."""

import numpy as np
import pytest
from statsmodels.stats.multitest import multipletests

from cox_cases import simulated
from sparsehazard import CoxLasso, CoxPH, StabilitySelection, UnivariateCox, make_folds

both = pytest.mark.parametrize("selector", [UnivariateCox, StabilitySelection])


@both
def test_the_selected_and_unpenalised_columns_are_refitted_together(selector):
    X, y = simulated(0, n=300, p=200)
    strata = np.arange(300) % 2
    model = selector(unpenalized=[1, 50]).fit(X, y, strata=strata)
    assert np.flatnonzero(model.selected_).tolist() == [0, 2]
    used = [0, 1, 2, 50]
    cox = CoxPH().fit(X[:, used], y, strata=strata)
    np.testing.assert_allclose(model.predict(X), cox.predict(X[:, used]), atol=1e-8)
    expected = cox.predict_survival(X[:, used], [1], strata=strata)
    np.testing.assert_allclose(model.predict_survival(X, [1], strata=strata), expected, atol=1e-8)


@both
def test_noise_gives_the_empty_model(selector):
    X, y = simulated(1, n=200, p=200, effects=(0,))
    model = selector().fit(X, y)
    assert not model.selected_.any()
    assert model.converged_
    assert model.score(X, y) == 0.5


def test_benjamini_hochberg_counts_only_the_columns_tested():
    X, y = simulated(2, n=200, p=30)
    X[:, 20:] = 1
    model = UnivariateCox(fdr=0.3).fit(X, y)
    rejected, q_value, *_ = multipletests(model.p_value_[:20], 0.3, method="fdr_bh")
    np.testing.assert_allclose(model.q_value_[:20], q_value)
    assert model.selected_.tolist() == [*rejected, *[False] * 10]


def test_more_discoveries_than_rows_still_give_calibrated_risks():
    factor, y = simulated(3, n=600, p=1, effects=(1.0,))
    X = factor * np.resize([1, -1], 400) + np.random.default_rng(0).normal(size=(600, 400))
    model = UnivariateCox().fit(X[:150], y[:150])
    assert model.selected_.sum() > 300
    slope = CoxPH().fit(model.predict(X[150:])[:, None], y[150:]).coef_[0]
    assert slope == pytest.approx(1, abs=0.3)


def test_frequencies_agree_with_separate_lassos_on_the_same_halves():
    X, y = simulated(4, n=160, p=80)
    X, y = X[np.argsort(y["time"])], np.sort(y, order="time")
    model = StabilitySelection(n_splits=10).fit(X, y)
    assert model.n_entries_ == 4
    rng, frequency = np.random.default_rng(0), np.zeros(80)
    for _ in range(10):
        half = make_folds(y["event"], 2, random_state=rng)
        for rows in (half == 0, half == 1):
            path = CoxLasso(cv=None, lambda_min_ratio=0.1).fit(X[rows], y[rows]).coef_path_
            frequency += (path[:, np.argmax(np.count_nonzero(path, axis=0) >= 4)] != 0) / 20
    assert model.selection_frequency_.sum() == pytest.approx(4)
    np.testing.assert_allclose(model.selection_frequency_, frequency, atol=0.11)
