import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from scipy.special import comb
from sklearn.exceptions import ConvergenceWarning
from sksurv.util import Surv

from cox_cases import simulated, slow_likelihood
from emvs_twin import slow_em
from sparsehazard import InputError, SurvEMVS


@pytest.fixture(scope="module")
def wide():
    X, y = simulated(0, n=200, p=600, effects=(0.8, -0.7, 0.6, 0.25, -0.25))
    return X, y, SurvEMVS().fit(X, y)


@pytest.mark.parametrize(("v0", "v1", "n_unpenalized"), [(0.002, 10, 0), (0.02, 100, 0), (0.01, 500, 1)])
def test_matches_the_slow_twin_step_by_step_and_at_the_mode(v0, v1, n_unpenalized):
    X, y = simulated(1, n=120, p=150)
    model = SurvEMVS(v0=v0, v1=v1, unpenalized=range(n_unpenalized), tol=1e-11).fit(X, y)
    Z, path = (X - X.mean(axis=0)) / X.std(axis=0), model.iteration_path_.T * X.std(axis=0)
    p, score = 150 - n_unpenalized, Z.T @ slow_likelihood(y, Z @ path[0], "breslow")[1]
    order = np.lexsort((-np.abs(score), -np.abs(path[0]), np.arange(150) >= n_unpenalized))
    sigma2 = 0.5 / (SurvEMVS(unpenalized=range(n_unpenalized)).fit(X, y).v0_path_.max() * y["event"].sum())
    iterates, inclusion, parts = slow_em(Z[:, order], y, path[0, order], sigma2, v0, v1, n_unpenalized, 150)

    np.testing.assert_allclose(path[:5, order], iterates[:5], atol=1e-7)
    np.testing.assert_allclose(path[-1, order], iterates[-1], atol=1e-8)
    np.testing.assert_array_equal(model.iteration_path_[:, -1], model.coef_)
    np.testing.assert_allclose(model.inclusion_probability_[order][n_unpenalized:], inclusion, atol=1e-7)
    assert {name: getattr(model, name) for name in parts} == pytest.approx(parts)
    k = np.sum(inclusion >= 0.5)
    assert k == model.selected_.sum() > 0
    assert model.ebic_ == pytest.approx(-2 * parts["log_likelihood_"] + k * np.log(120) + np.log(comb(p, k)))


def test_the_default_grid_is_the_papers_and_finds_the_effects(wide):
    *_, model = wide
    spikes = [1 / 6000, 1 / 3000, 1 / 1200, 1 / 600, 2 / 600, 5 / 600, 10 / 600, 0.05]
    np.testing.assert_allclose(model.v0_path_, np.tile(spikes, 3))
    np.testing.assert_array_equal(model.v1_path_, np.repeat([10, 100, 500], 8))
    assert model.converged_
    assert model.selected_[:3].all()
    assert model.selected_[5:].sum() <= 2
    np.testing.assert_array_equal(model.coef_, model.coef_path_[:, model.ebic_path_.argmin()])


def test_a_pair_fitted_alone_has_the_mode_that_it_has_in_the_grid(wide):
    X, y, model = wide
    np.testing.assert_allclose(SurvEMVS(v0=model.v0_, v1=model.v1_).fit(X, y).coef_, model.coef_, atol=1e-12)


@pytest.mark.parametrize("kind", ["normal", "one factor", "skewed", "a row without weight"])
def test_the_shortcuts_in_the_spike_reach_the_modes_of_the_plain_steps(kind):
    X, y = simulated(9, n=200, p=603, effects=(0.8, -0.7, 0.6, 0.25, -0.25))
    X = {"one factor": X + 2 * X[:, -1:], "skewed": np.exp(X)}.get(kind, X)
    weight = np.arange(200) > 0 if kind == "a row without weight" else None
    quick, plain = (SurvEMVS(tol=tol).fit(X, y, weight) for tol in (1e-4, 1e-8))
    same = np.all((quick.inclusion_path_ >= 0.5) == (plain.inclusion_path_ >= 0.5), axis=0)
    assert np.count_nonzero(~same) <= 1  # A column on the spike's very edge may fall either way.
    np.testing.assert_array_equal(quick.selected_, plain.selected_)
    np.testing.assert_allclose(quick.coef_path_[:, same], plain.coef_path_[:, same], atol=1e-3)


def test_with_tau_equals_a_new_fit_and_leaves_the_model_alone(wide):
    X, y, model = wide
    before, sizes = model.coef_.copy(), []
    for tau in (0, 1):
        chosen, fitted = model.with_tau(tau), SurvEMVS(tau=tau).fit(X, y)
        assert (chosen.tau, chosen.ebic_, chosen.v0_) == (tau, fitted.ebic_, fitted.v0_)
        np.testing.assert_array_equal(chosen.predict_survival(X, [1.0]), fitted.predict_survival(X, [1.0]))
        sizes.append(chosen.selected_.sum())
    assert sizes[0] > sizes[1]
    np.testing.assert_array_equal(model.coef_, before)


def test_every_mode_of_a_wide_fit_ignores_order_and_units(wide):
    X, y, model = wide
    rng = np.random.default_rng(0)
    rows, columns, scale = rng.permutation(200), rng.permutation(600), rng.uniform(-100, 100, 600)
    days = Surv.from_arrays(y["event"], y["time"] * 365.25)
    moved = SurvEMVS().fit((X[rows][:, columns] + 50) * scale, days[rows])
    np.testing.assert_allclose(moved.coef_path_ * scale[:, None], model.coef_path_[columns], atol=1e-4)


def test_whole_weights_are_repeated_rows():
    X, y = simulated(2, n=100, p=40)
    weight = np.arange(100) % 3
    weighted = SurvEMVS(tol=1e-9).fit(X, y, weight)
    repeated = SurvEMVS(tol=1e-9).fit(X.repeat(weight, axis=0), y.repeat(weight))
    np.testing.assert_allclose(weighted.coef_path_, repeated.coef_path_, atol=1e-7)
    np.testing.assert_allclose(weighted.ebic_path_, repeated.ebic_path_)


@pytest.mark.parametrize(("n", "p"), [(500, 6), (500, 20), (3000, 60)])
def test_effects_do_not_hide_in_the_spike_when_columns_are_few(n, p):
    X, y = simulated(3, n=n, p=p, effects=(0.5, -0.5, 0.4, -0.4))
    assert np.flatnonzero(SurvEMVS().fit(X, y).selected_).tolist() == [0, 1, 2, 3]


def test_a_mode_whose_spike_is_a_ridge_is_never_chosen():
    X, y = simulated(3, n=500, p=6, effects=(0.5, -0.5, 0.4, -0.4))
    model = SurvEMVS(v0=[1e-4, 1.0], v1=10).fit(X, y)
    assert model.inclusion_path_[:, 1].max() < 0.5
    assert model.ebic_path_[1] == np.inf
    assert model.selected_[:4].all()


def test_noise_is_seldom_selected():
    sizes = [SurvEMVS(tau=1).fit(*simulated(s, n=300, p=600, effects=(0,))).selected_.sum() for s in range(10)]
    assert np.mean(sizes) < 1


def test_an_unpenalised_column_is_in_the_model_but_not_selected():
    X, y = simulated(4, n=200, p=50)
    model = SurvEMVS(unpenalized=[0, 10]).fit(X, y)
    assert np.flatnonzero(model.selected_).tolist() == [1, 2]
    assert model.inclusion_probability_[[0, 10]].tolist() == [1, 1]
    assert model.coef_[0] == pytest.approx(1, abs=0.25)


def test_too_few_iterations_are_flagged():
    with pytest.warns(ConvergenceWarning, match="max_iter=2"):
        assert not SurvEMVS(max_iter=2).fit(*simulated(5)).converged_


@pytest.mark.parametrize(
    ("options", "message"),
    [({"v0": 10, "v1": 1}, "less than v1"), ({"v0": [0.1, 0]}, "v0 is 0"), ({"tau": 2}, "tau must be")],
)
def test_a_bad_parameter_is_named(options, message):
    with pytest.raises(InputError, match=message):
        SurvEMVS(**options).fit(*simulated(6))


@pytest.mark.parametrize("kind", ["float64", "float32", "sparse"])
def test_extra_memory_is_at_most_twice_the_matrix(kind):
    X, y = simulated(7, n=2000, p=1000)
    X = sparse.csc_array(X * (X > 1)) if kind == "sparse" else X.astype(kind)
    SurvEMVS().fit(X[:100, :10], y[:100])  # compiles
    tracemalloc.start()
    SurvEMVS().fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * (X.data.nbytes + X.indices.nbytes if kind == "sparse" else X.nbytes)
