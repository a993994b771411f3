"""CoxBMA against two independent computations of its posterior, against CoxPH, and on awkward input."""

import os
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sksurv.util import Surv

import bma_reference
from cox_cases import frozen, simulated
from sparsehazard import CoxBMA, CoxPH, InputError
from sparsehazard.estimators.bma import estimator, schedule
from sparsehazard.estimators.bma.sampler import Posterior, _standard_error


@pytest.fixture(scope="module")
def model():
    return CoxBMA().fit(*bma_reference.twelve_columns())


def test_probabilities_match_the_enumeration_of_twelve_columns(model):
    np.testing.assert_allclose(model.inclusion_probability_, frozen("bma")["enumeration"]["plain"], atol=0.02)


def test_probabilities_match_the_enumeration_with_overlapping_groups():
    model = CoxBMA(bma_reference.GROUPS, tol=0.002).fit(*bma_reference.twelve_columns())
    expected = frozen("bma")["enumeration"]
    assert model.group_names_ == tuple(bma_reference.GROUPS)
    # Closer than the groups move the probabilities, so that a group prior without effect would fail.
    np.testing.assert_allclose(model.inclusion_probability_, expected["grouped"], atol=0.012)
    np.testing.assert_allclose(model.group_probability_, expected["groups"], atol=0.02)


def test_probabilities_match_a_long_chain_at_correlation_09():
    model = CoxBMA().fit(*bma_reference.two_hundred_columns())
    np.testing.assert_allclose(model.inclusion_probability_, frozen("bma")["chain"]["mean"], atol=0.05)


def test_births_and_deaths_keep_the_posterior(monkeypatch):
    monkeypatch.setattr(schedule, "_FEW_EFFECTS", -50.0)  # so many that they outweigh all other moves
    monkeypatch.setattr(schedule, "_MANY_COLUMNS", 100)
    model = CoxBMA().fit(*bma_reference.twelve_columns())
    np.testing.assert_allclose(model.inclusion_probability_, frozen("bma")["enumeration"]["plain"], atol=0.02)


def test_chains_that_stay_apart_show_in_the_error():
    batches = np.tile([0.2, 0.2, 0.2, 0.6], (15, 1))
    assert _standard_error(batches) == pytest.approx(0.1)


def test_a_drift_of_many_small_probabilities_is_an_error():
    small = np.full(2000, 0.01)
    assert Posterior(small, small / 2, size_error=5.0, draws=None, n_rounds=16).largest_error > 0.05


def test_seeds_agree_on_a_diffuse_signal_with_few_events():
    factors, y = simulated(0, n=150, p=10, effects=[0.4] * 10)
    rng = np.random.default_rng(0)
    X = factors @ rng.normal(size=(10, 1500)) / 4 + rng.normal(size=(150, 1500))
    models = [CoxBMA(random_state=seed).fit(X, y) for seed in range(4)]
    sizes, errors = np.array([(model.model_size_, model.model_size_error_) for model in models]).T
    assert all(model.converged_ for model in models)
    assert sizes.min() > 3
    assert np.all(np.abs(sizes - sizes.mean()) < 3 * errors)


def test_a_fit_repeats_and_other_seeds_differ_by_the_stated_error(model):
    X, y = bma_reference.twelve_columns()
    np.testing.assert_array_equal(CoxBMA().fit(X, y).coef_, model.coef_)
    others = [CoxBMA(random_state=seed).fit(X, y).inclusion_probability_ for seed in range(1, 7)]
    assert 0.4 < np.linalg.norm(np.std(others, axis=0, ddof=1)) / np.linalg.norm(model.inclusion_error_) < 2.5


@pytest.mark.parametrize("fdr", [0.05, 0.3, 0.4, 0.6])
def test_fdr_selects_the_largest_set_within_the_request(model, fdr):
    chosen, null = model.with_fdr(fdr).selected_, 1 - model.inclusion_probability_
    assert null[chosen].max() <= null[~chosen].min()
    assert null[chosen].mean() <= fdr
    assert null[chosen].max() <= 1 - fdr
    runner_up = null[~chosen].min()
    assert runner_up > 1 - fdr or np.r_[null[chosen], runner_up].mean() > fdr
    np.testing.assert_array_equal(model.selected_, null <= 0.5)


def test_hopeless_columns_do_not_fill_the_allowance():
    model = CoxBMA(fdr=0.2).fit(*simulated(0, n=400, p=100, effects=[0.8, -0.8] * 4))
    assert np.flatnonzero(model.selected_).tolist() == list(range(8))


def test_with_fdr_equals_a_fit_with_fdr(model):
    fitted = CoxBMA(fdr=0.4).fit(*bma_reference.twelve_columns())
    np.testing.assert_array_equal(fitted.selected_, model.with_fdr(0.4).selected_)
    assert fitted.selected_.sum() > model.selected_.sum()


def test_pure_noise_selects_nothing():
    model = CoxBMA(fdr=0.2).fit(*simulated(0, n=300, p=500, effects=(0.0,)))
    assert not model.selected_.any()
    assert model.inclusion_probability_.sum() < 2


def test_fifty_effects_are_found_and_counted():
    model = CoxBMA(fdr=0.1).fit(*simulated(0, n=600, p=300, effects=[0.35, -0.35] * 25))
    assert model.selected_[:50].sum() >= 45
    assert model.selected_[50:].sum() <= 9
    assert model.inclusion_probability_.sum() == pytest.approx(50, abs=10)


def test_right_groups_help_and_wrong_groups_do_no_harm():
    X, y = simulated(0, n=300, p=400, effects=[0.25, -0.25] * 4)
    right = np.arange(400) // 20
    none, helped, misled = (
        CoxBMA(groups).fit(X, y).inclusion_probability_[:8].mean()
        for groups in (None, right, right.reshape(20, 20).T.ravel())
    )
    assert helped > none + 0.15
    assert misled == pytest.approx(none, abs=0.05)


@pytest.mark.parametrize("ties", ["efron", "breslow"])
def test_unpenalised_columns_agree_with_cox_under_ties_strata_entry_weights_and_offset(ties):
    X, y = simulated(1, n=400, p=3, tied=True)
    rng = np.random.default_rng(0)
    X[:, 2] = X[:, 1] + 0.2 * X[:, 2]
    options = {
        "sample_weight": rng.integers(1, 4, 400),
        "strata": X[:, 0] > 0,
        "entry": y["time"] * rng.random(400) * (rng.random(400) < 0.5),
        "offset": 0.3 * X[:, 0],
    }
    model = CoxBMA(unpenalized=[0, 1, 2], ties=ties).fit(X, y, **options)
    cox = CoxPH(ties=ties).fit(X, y, **options)
    np.testing.assert_allclose((model.coef_ - cox.coef_) / cox.standard_error_, 0, atol=0.15)
    np.testing.assert_allclose(np.diff(model.coef_interval()).ravel(), 3.92 * cox.standard_error_, rtol=0.08)
    assert not model.selected_.any()
    new = X[:20], [0.2, 1.0]
    where = {"strata": options["strata"][:20], "offset": options["offset"][:20]}
    np.testing.assert_allclose(model.predict_survival(*new, **where), cox.predict_survival(*new, **where), atol=0.02)


def test_a_covariate_that_follows_the_entry_times_gets_its_whole_interval():
    """With age as the time scale, the baseline hazard takes up nearly all that the age at entry could explain."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 2))
    entry, lived = 60 + 10 * X[:, 0], rng.exponential(3, 600) / np.exp(2.5 * X[:, 1])
    y = Surv.from_arrays(lived < 5, entry + np.minimum(lived, 5))
    cox = CoxPH().fit(X, y, entry=entry)
    model = CoxBMA(unpenalized=[0, 1]).fit(X, y, entry=entry)
    np.testing.assert_allclose((model.coef_ - cox.coef_) / cox.standard_error_, 0, atol=0.15)
    np.testing.assert_allclose(np.diff(model.coef_interval()).ravel(), 3.92 * cox.standard_error_, rtol=0.08)


def test_an_unpenalised_covariate_explains_its_proxy_away():
    X, y = simulated(2, n=300, p=10, effects=(1.0, 0.8))
    X[:, 2] = X[:, 0] + 0.3 * X[:, 2]
    assert CoxBMA().fit(X[:, 1:], y).inclusion_probability_[1] > 0.99
    assert CoxBMA(unpenalized=[0]).fit(X, y).selected_.nonzero()[0].tolist() == [1]


def test_intervals_hold_zero_where_a_column_is_in_doubt(model):
    low, high = model.coef_interval(0.9).T
    assert 0 < low[1] < model.coef_[1] < high[1]
    assert low[8] < model.coef_[8] < high[8] == 0
    assert low[2] == high[2] == 0


def test_curves_average_over_the_models(model):
    """Far along a column in doubt, the curve is a mixture of the models with it and without."""
    X = np.zeros((2, 12))
    X[1, 8] = -100
    usual, far = model.predict_survival(X, [0.5]).ravel()
    assert far == pytest.approx(usual * (1 - model.inclusion_probability_[8]), abs=0.12)


def test_copies_of_a_column_share_its_probability():
    X, y = simulated(3, n=200, p=100)
    probability = CoxBMA().fit(np.c_[X[:, [0, 0]], X], y).inclusion_probability_[:3]
    np.testing.assert_allclose(probability, probability.mean(), atol=0.04)
    assert 1 <= probability.sum() < 1.3


def test_a_separating_column_gets_a_finite_effect():
    X, y = simulated(4)
    X[:, 5] = -y["time"].argsort().argsort()
    model = CoxBMA().fit(X, y)
    assert model.converged_
    assert model.selected_[5]
    assert 3 < model.coef_[5] * X[:, 5].std() < 20


def test_only_constant_columns_give_the_empty_model():
    model = CoxBMA(fdr=1).fit(np.ones((100, 3)), simulated(5)[1])
    assert not model.coef_.any()
    assert not model.selected_.any()


def test_sparse_input_gives_the_dense_posterior():
    X, y = simulated(6, n=200, p=10)
    X *= np.abs(X) > 1
    dense, thin = (CoxBMA(unpenalized=[0]).fit(matrix, y) for matrix in (X, sparse.csr_array(X)))
    np.testing.assert_allclose(thin.inclusion_probability_, dense.inclusion_probability_, atol=0.02)
    np.testing.assert_allclose(thin.coef_, dense.coef_, atol=0.02)


@pytest.mark.usefixtures("model")  # compiled already
def test_single_precision_input_needs_less_than_twice_its_memory():
    X, y = simulated(7, n=500, p=3000)
    X = X.astype(np.float32)
    tracemalloc.start()
    CoxBMA().fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * X.nbytes


def test_a_chain_cut_short_says_so(monkeypatch):
    monkeypatch.setattr(estimator, "_LARGEST_ERROR", 0.001)
    with pytest.warns(ConvergenceWarning, match="raise max_iter"):
        model = CoxBMA(tol=0, max_iter=16).fit(*bma_reference.two_hundred_columns())
    assert not model.converged_
    assert model.n_iter_ == 16


@pytest.mark.parametrize(("name", "value"), [("fdr", 5), ("fdr", "0.1"), ("tol", -1), ("max_iter", 3), ("ties", "x")])
def test_a_bad_parameter_is_named(name, value):
    with pytest.raises(InputError, match=name):
        CoxBMA(**{name: value}).fit(*simulated(8))


@pytest.mark.skipif("HAZARDBENCH_DATA" not in os.environ, reason="needs the real cohorts in HAZARDBENCH_DATA")
def test_two_chains_agree_on_real_expression():
    stem = Path(os.environ["HAZARDBENCH_DATA"]) / "cohorts" / "tcga_ov_array_881"
    X = pd.read_csv(f"{stem}.expr.tsv.gz", sep="\t", index_col=0).T
    outcome = pd.read_csv(f"{stem}.survival.tsv", sep="\t", index_col=0)[["OS", "OS.time"]].dropna()
    X, outcome = X.align(outcome, join="inner", axis=0)
    y = Surv.from_arrays(outcome["OS"] == 1, outcome["OS.time"])
    first, second = (CoxBMA(random_state=seed).fit(X, y) for seed in (0, 1))
    np.testing.assert_allclose(first.inclusion_probability_, second.inclusion_probability_, atol=0.1)
    assert first.selected_.any()
