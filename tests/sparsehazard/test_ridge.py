"""Ridge fits against their optimality conditions and a slow evidence, with more rows and with more columns."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import minimize_scalar

import sparsehazard as sh
from cox_cases import simulated, slow_likelihood
from sparsehazard.estimators.ridge import posterior
from sparsehazard.estimators.ridge.evidence import RISK_SPREAD, RISK_VARIANCE
from sparsehazard.inputs.target import check_target
from sparsehazard.likelihood.cox import CoxLikelihood
from sparsehazard.likelihood.robust import with_effective_weights

both_shapes = pytest.mark.parametrize("p", [15, 150])


def extras(y):
    rng, n = np.random.default_rng(1), len(y)
    return {
        "sample_weight": rng.choice([0, 0.5, 1, 3], n),
        "strata": rng.integers(3, size=n),
        "entry": y["time"] * rng.uniform(0, 0.7, n),
        "offset": rng.normal(size=n),
    }


def score(X, y, coef, ties, given):
    """The gradient of pl / n in the standardised columns, and their coefficients."""
    weight = given["sample_weight"]
    centred = X - np.average(X, axis=0, weights=weight)
    sd = np.sqrt(np.average(centred**2, axis=0, weights=weight))
    gradient = slow_likelihood(y, X @ coef + given["offset"], ties, weight, given["strata"], given["entry"])[1]
    return gradient @ centred / sd / weight.sum(), coef * sd


@both_shapes
@pytest.mark.parametrize("ties", ["efron", "breslow"])
@pytest.mark.parametrize("penalty", [0.003, 2.0])
def test_a_fixed_penalty_is_on_glmnets_scale(p, ties, penalty):
    X, y = simulated(0, p=p, tied=True)
    given = extras(y)
    model = sh.CoxRidge(penalty=penalty, ties=ties, unpenalized=[1]).fit(X, y, **given)
    gradient, coef = score(X, y, model.coef_, ties, given)
    penalties = np.where(np.arange(p) == 1, 1 / (2 * given["sample_weight"].sum()), penalty)
    np.testing.assert_allclose(gradient, penalties * coef, atol=1e-7)
    assert model.selected_.sum() == p - 1


@both_shapes
def test_the_elastic_net_at_alpha_0_honours_factors_and_free_columns(p):
    X, y = simulated(0, p=p, tied=True)
    given, factors = extras(y), np.arange(p) % 3 + 1.0
    factors[0] = 0
    model = sh.CoxElasticNet(alpha=0, lambdas=0.2, cv=None, penalty_factor=factors, tol=1e-7).fit(X, y, **given)
    gradient, coef = score(X, y, model.coef_, "efron", given)
    np.testing.assert_allclose(gradient, 0.2 * factors / factors.mean() * coef, atol=1e-6)


@both_shapes
def test_cvpl_at_alpha_0_is_that_of_separate_ridge_fits(p):
    X, y = simulated(0, p=p)
    ids = np.arange(100) % 4
    etas = [X @ sh.CoxRidge(penalty=0.5).fit(X[ids != k], y[ids != k]).coef_ for k in range(4)]
    expected = sum(
        slow_likelihood(y, eta)[0] - slow_likelihood(y[ids != k], eta[ids != k])[0] for k, eta in enumerate(etas)
    )
    assert sh.CoxElasticNet(alpha=0, lambdas=0.5, cv=ids, tol=1e-7).fit(X, y).cvpl_ == pytest.approx(expected, abs=1e-4)
    tuned = sh.CoxElasticNet(alpha=0, cv=4, n_lambdas=20).fit(X, y)
    assert tuned.lambdas_[-1] < tuned.lambda_ <= tuned.with_rule("1se").lambda_


@both_shapes
def test_the_chosen_penalty_is_near_the_peak_of_a_slow_evidence(p):
    X, y = simulated(2, p=p, effects=[0.25] * 15)
    X = (X - X.mean(axis=0)) / X.std(axis=0)

    def loss(log_variance):
        variance = np.exp(log_variance)
        coef = sh.CoxRidge(penalty=1 / (len(y) * variance)).fit(X, y).coef_
        eta = X @ coef
        information = np.zeros((p, p))
        for time in y["time"][y["event"]]:
            at_risk = y["time"] >= time
            information += np.cov(X[at_risk].T, aweights=np.exp(eta[at_risk]), ddof=0)
        volume = np.linalg.slogdet(np.eye(p) + variance * information)[1]
        prior = (np.log(variance * p / RISK_VARIANCE) / RISK_SPREAD) ** 2
        return (coef @ coef / variance + volume + prior) / 2 - slow_likelihood(y, eta)[0]

    best = minimize_scalar(loss, bounds=(-9, 0), options={"xatol": 0.02})
    assert loss(-np.log(len(y) * sh.CoxRidge().fit(X, y).penalty_)) < best.fun + 0.1


@pytest.mark.parametrize("model", [sh.CoxRidge(unpenalized=0), sh.AutoCox(unpenalized=0)], ids=repr)
def test_a_rare_level_without_events_does_not_run_off(model):
    X, y = simulated(0, n=300)
    X[:, 0] = np.arange(300) == np.where(y["event"], 0, y["time"]).argmax()
    assert model.fit(X, y).converged_
    assert -3 < model.coef_[0] < 0


@pytest.mark.parametrize("model", [sh.CoxRidge(), sh.AutoCox()], ids=repr)
def test_sampling_weights_count_as_their_effective_size(model):
    X, y = simulated(0)
    weight = np.random.default_rng(0).uniform(1, 9, 100)
    sampled = replace(sh.check_target(y, 1000 * weight), sampled=True)
    effective = with_effective_weights(sampled).weight
    assert effective.sum() == pytest.approx(weight.sum() ** 2 / (weight @ weight), rel=0.2)  # Kish's size
    risk = model.fit(X, y, effective).predict(X)
    np.testing.assert_allclose(model.fit(X, sampled).predict(X), risk, atol=1e-6)
    assert np.abs(model.fit(X, y, weight).predict(X) - risk).max() > 0.05


def posterior_of(form, variance, copies=False):
    X, y = simulated(3, n=120, p=70, tied=True)
    X = np.tile(X[:, :35], 2) if copies else X
    likelihood = CoxLikelihood(check_target(y))
    found = form(likelihood, (X - X.mean(axis=0))[likelihood.order].T.copy(), np.array([0, 3, 30, 70]))
    for _ in range(3):  # so that the curvature is the mode's
        found.solve(np.array(variance), likelihood.offset, tol=1e-10)
        found._factor(fresh=True)
    return found


@pytest.mark.parametrize(("large", "tolerance"), [(500, 1e-8), (10, 1e-4)], ids=["double", "single"])
def test_both_forms_of_the_posterior_give_the_same_curvature(large, tolerance, monkeypatch):
    monkeypatch.setattr(posterior, "_LARGE", large)
    monkeypatch.setattr(posterior, "_CHUNK", 1000)
    wide, tall = (posterior_of(form, [2, 0.02, 0.1]) for form in (posterior.WidePosterior, posterior.TallPosterior))
    assert (tall._gram_error > 0) == (large == 10)
    vectors, weights = np.random.default_rng(0).normal(size=(4, 120)), np.arange(8.0).reshape(2, 4)

    def summaries(one):
        products, pulls_of = one.unexplained(vectors)
        return one.coef(), one.risk_information(), one.degrees_of_freedom(), products, pulls_of(weights)

    for ours, expected in zip(summaries(tall), summaries(wide), strict=True):
        np.testing.assert_allclose(ours, expected, atol=tolerance * np.abs(expected).max(), rtol=0)


def test_copies_under_a_flat_prior_are_not_left_to_single_precision(monkeypatch):
    monkeypatch.setattr(posterior, "_LARGE", 10)
    found = posterior_of(posterior.TallPosterior, [1e4, 1e4, 1e4], copies=True)
    np.testing.assert_allclose(found.coef()[:35], found.coef()[35:], atol=1e-5)
